// The op table reaches only the deterministic path of scatter_winners, and not its corners.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "call.h"
#include "cuda/backend.h"

namespace edgewise::cuda {
namespace {

/// The sum of terms that all go to the second of two outputs.
template <class T>
T scattered(const std::vector<T>& terms, bool deterministic) {
  shim::Call call;
  call.context.deterministic = deterministic;
  const std::vector<std::int32_t> winners(terms.size(), 1);
  std::vector<T> out(2, 7);
  run(call.context, ScatterProblem{sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64,
                                   terms.data(),
                                   {winners.data(), false},
                                   {},
                                   std::ssize(terms),
                                   1,
                                   out.data(),
                                   2,
                                   1});
  EXPECT_EQ(out[0], 0);
  return out[1];
}

template <class T>
class Scatter : public testing::Test {};
using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(Scatter, Floats);

TYPED_TEST(Scatter, BothPathsAddEveryKindOfNumber) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  for (const bool deterministic : {false, true}) {
    EXPECT_EQ(scattered<T>({}, deterministic), 0);
    EXPECT_EQ(scattered<T>({1.5, -4, 0, 0.25}, deterministic), -2.25);
    EXPECT_EQ(scattered<T>({Limits::max(), -Limits::max() / 2}, deterministic), Limits::max() / 2);
    EXPECT_EQ(scattered<T>({Limits::max(), Limits::max()}, deterministic), Limits::infinity());
    EXPECT_EQ(scattered<T>({Limits::denorm_min(), Limits::denorm_min()}, deterministic),
              2 * Limits::denorm_min());
    EXPECT_EQ(scattered<T>({3, -Limits::infinity()}, deterministic), -Limits::infinity());
    EXPECT_TRUE(
        std::isnan(scattered<T>({Limits::infinity(), 3, -Limits::infinity()}, deterministic)));
    EXPECT_TRUE(std::isnan(scattered<T>({3, Limits::quiet_NaN()}, deterministic)));
  }
}

TYPED_TEST(Scatter, TheDeterministicSumIsAccurateAndTheSameInAnyOrder) {
  using T = TypeParam;
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
  std::lognormal_distribution<T> size(0, 3);
  std::vector<T> terms(4096);
  long double exact = 0;
  for (T& term : terms) exact += term = size(random);
  const T sum = scattered(terms, true);
  EXPECT_LE(std::abs(sum - exact), exact * std::numeric_limits<T>::epsilon());
  std::ranges::shuffle(terms, random);
  EXPECT_EQ(scattered(terms, true), sum);
}

}  // namespace
}  // namespace edgewise::cuda
