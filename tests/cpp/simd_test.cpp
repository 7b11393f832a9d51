#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "cpu/simd/math.h"
#include "cpu/simd/memory.h"

namespace edgewise::cpu {
namespace {

template <class T>
void expect_accurate_exp(double least) {
  constexpr int kSteps = 100'000;
  for (int step = 0; step <= kSteps; ++step) {
    const auto x = static_cast<T>(least * step / kSteps);
    const long double want = std::exp(static_cast<long double>(x));
    ASSERT_LE(std::abs(exp_nonpositive<T>(splat<T>(x))[0] - want),
              2 * std::numeric_limits<T>::epsilon() * want)
        << x;
  }
  EXPECT_EQ(exp_nonpositive<T>(splat<T>(0))[0], 1);
  EXPECT_EQ(exp_nonpositive<T>(splat<T>(kLowest<T>))[0], 0);
  EXPECT_EQ(exp_nonpositive<T>(splat<T>(-kInfinity<T>))[0], 0);
  EXPECT_TRUE(std::isnan(exp_nonpositive<T>(splat<T>(std::numeric_limits<T>::quiet_NaN()))[0]));
}

TEST(Simd, ExpIsWithinItsBound) {
  expect_accurate_exp<float>(-87);
  expect_accurate_exp<double>(-708);
}

template <class T>
std::uint16_t narrowed(float value) {
  T out{};
  store_first(&out, splat<T>(value), 1);
  return out.bits;
}

template <class T>
float widened(unsigned bits) {
  const T value{static_cast<std::uint16_t>(bits)};
  return load_first(&value, 1)[0];
}

template <class T>
void expect_rounding_to_nearest_even(unsigned infinity, unsigned fraction_bits, int bias) {
  const auto value_of = [&](unsigned bits) {
    const int exponent = static_cast<int>(bits >> fraction_bits);
    const unsigned one = 1U << fraction_bits;
    return std::ldexp((bits % one) + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
  };
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const auto value = static_cast<float>(value_of(bits));
    const auto middle = static_cast<float>((value_of(bits) + value_of(bits + 1)) / 2);
    ASSERT_EQ(widened<T>(bits | 0x8000U), -value);
    ASSERT_EQ(narrowed<T>(-value), bits | 0x8000U);
    ASSERT_EQ(narrowed<T>(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(narrowed<T>(middle), bits + (bits % 2));
    ASSERT_EQ(narrowed<T>(std::nextafter(middle, kInfinity<float>)), bits + 1);
  }
  EXPECT_EQ(widened<T>(infinity), kInfinity<float>);
  EXPECT_EQ(narrowed<T>(kInfinity<float>), infinity);
  EXPECT_TRUE(std::isnan(widened<T>(narrowed<T>(bit_cast<float>(0xFFFFFFFFU)))));
}

TEST(Simd, EveryShortFloatConvertsExactly) {
  expect_rounding_to_nearest_even<Half>(0x7C00, 10, 15);
  expect_rounding_to_nearest_even<BFloat16>(0x7F80, 7, 127);
}

TEST(Simd, LaneSumsAndPartialStoresTakeAnyCount) {
  constexpr int kCount = kLanes<float>;
  Vec<float> vectors[kCount];
  for (int i = 0; i < kCount; ++i)
    vectors[i] = lane_numbers<float, float>() * static_cast<float>(i);
  for (int count = 1; count <= kCount; ++count) {
    float out[kCount + 1] = {};
    store_first(out, lane_sums<float>(vectors, count), count);
    for (int i = 0; i <= kCount; ++i)
      EXPECT_EQ(out[i], i < count ? i * kCount * (kCount - 1) / 2 : 0);
  }
}

TEST(Simd, PartialLoadsTakeAnyCount) {
  constexpr int kCount = kLanes<float>;
  float numbers[kCount];
  store(numbers, lane_numbers<float, float>() + 1);
  for (int count = 1; count <= kCount; ++count) {
    const int reach = std::max(2, static_cast<int>(std::bit_ceil<unsigned>(count)));
    for (int i = 0; i < kCount; ++i) {
      EXPECT_EQ(load_first(numbers, count)[i], i < count ? i + 1 : 0);
      EXPECT_EQ(load_few(numbers, count)[i], i < reach ? i + 1 : 0);
    }
  }
}

}  // namespace
}  // namespace edgewise::cpu
