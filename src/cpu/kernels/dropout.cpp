#include "cpu/kernels/dropout.h"

#include "cpu/kernels/edges.h"

namespace edgewise::cpu {
namespace {

using Words = LanesOf<std::uint32_t, float>;
using Pairs = LanesOf<std::uint64_t, double>;

template <class Vector>
EDGEWISE_INLINE Vector read(const void* from) {
  Vector values;
  __builtin_memcpy(&values, from, sizeof values);
  return values;
}

/// Replaces the twister's words by the next ones.
void twist(std::uint32_t* words) {
  constexpr int kMiddle = 397;
  // The new words follow the old, since the recurrence reads both.
  std::uint32_t line[2 * kTwisterWords];
  __builtin_memcpy(line, words, sizeof line / 2);
  for (int at = 0; at < kTwisterWords; at += kLanes<float>) {
    const Words joined =
        (read<Words>(line + at) & 0x80000000U) | (read<Words>(line + at + 1) & 0x7FFFFFFFU);
    const Words next =
        read<Words>(line + at + kMiddle) ^ (joined >> 1U) ^ (-(joined & 1U) & 0x9908B0DFU);
    __builtin_memcpy(line + kTwisterWords + at, &next, sizeof next);
    __builtin_memcpy(words + at, &next, sizeof next);
  }
}

/// The draws that the words stand for.
void temper(const std::uint32_t* words, std::uint32_t* draws) {
  for (int at = 0; at < kTwisterWords; at += kLanes<float>) {
    auto bits = read<Words>(words + at);
    bits ^= bits >> 11U;
    bits ^= (bits << 7U) & 0x9D2C5680U;
    bits ^= (bits << 15U) & 0xEFC60000U;
    bits ^= bits >> 18U;
    __builtin_memcpy(draws + at, &bits, sizeof bits);
  }
}

/// Writes a byte for each of `count` pairs of `draws`, and may write those of a vector more.
void compare(const std::uint32_t* draws, int64_t count, std::uint64_t threshold,
             std::uint8_t* bytes) {
  constexpr std::uint64_t kFraction = (std::uint64_t{1} << 53U) - 1;
  for (int64_t at = 0; at < count; at += kLanes<double>) {
    const auto pairs = read<Pairs>(draws + (2 * at));
    const Pairs numbers = ((pairs << 32U) | (pairs >> 32U)) & kFraction;
    const auto below =
        __builtin_convertvector((numbers - threshold) >> 63U, LanesOf<std::uint8_t, double>);
    __builtin_memcpy(bytes + at, &below, sizeof below);
  }
}

/// A copy of `problem`, so that the compiler knows that no store changes it.
template <class T>
void mask_as(const Masking problem, Range range) {
  using Bytes = LanesOf<std::uint8_t, T>;
  const Vec<T> scale = splat<T>(static_cast<Real<T>>(problem.scale));
  const auto write = [&](int64_t at, int64_t count) EDGEWISE_LAMBDA {
    Bytes bytes{};
    __builtin_memcpy(&bytes, problem.mask + at, count);
    const Vec<T> factors = keep<T>(-__builtin_convertvector(bytes, Mask<T>), scale);
    const Vec<T> values = load_first(static_cast<const T*>(problem.values) + at, count);
    store_first(static_cast<T*>(problem.out) + at, values * factors, count);
  };
  int64_t at = range.begin;
  for (; at + kLanes<T> <= range.end; at += kLanes<T>) write(at, kLanes<T>);
  if (at < range.end) write(at, range.end - at);
}

}  // namespace

template <>
int draw_bytes<kIsa>(std::uint32_t* words, int used, std::uint64_t threshold, std::uint8_t* mask,
                     int64_t count) {
  // Before the draws is room for the last of the round before, which may have been left over.
  std::uint32_t room[1 + kTwisterWords + kLanes<float>] = {};
  std::uint32_t* const draws = room + 1;
  std::uint8_t bytes[(kTwisterWords / 2) + kLanes<double>];
  temper(words, draws);
  for (int64_t done = 0;;) {
    const int64_t pairs = smaller((kTwisterWords - used) / 2, count - done);
    compare(draws + used, pairs, threshold, bytes);
    __builtin_memcpy(mask + done, bytes, pairs);
    used += static_cast<int>(2 * pairs);
    done += pairs;
    if (done == count) return used;
    room[0] = draws[kTwisterWords - 1];
    used -= kTwisterWords;
    twist(words);
    temper(words, draws);
  }
}

template <>
void mask_values<kIsa>(const Masking& problem, Range range) {
  with_float_type(problem.dtype, [&]<class T>(T) { mask_as<T>(problem, range); });
}

}  // namespace edgewise::cpu
