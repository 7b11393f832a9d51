#pragma once

#include <cstring>

#include "cuda/launch.cuh"
#include "cuda/numbers.cuh"

// Exchanges within a warp. All 32 threads take part in each, so a kernel that uses them keeps
// its idle threads running, and gives a loop around them the same number of turns in all threads.
namespace edgewise::cuda {

inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

__device__ inline bool any_in_warp(bool holds) { return __any_sync(kWholeWarp, holds) != 0; }

/// The value of the thread whose number differs from this one's by the bit `distance`.
template <class Value>
__device__ Value exchange(const Value& value, int distance) {
  constexpr int kWords = sizeof(Value) / sizeof(unsigned);
  unsigned words[kWords];
  memcpy(words, &value, sizeof(Value));
#pragma unroll
  for (unsigned& word : words) word = __shfl_xor_sync(kWholeWarp, word, distance);
  Value other;
  memcpy(static_cast<void*>(&other), words, sizeof(Value));
  return other;
}

/// Sums each value over `lanes` neighbouring threads. They all get the same bits.
template <class A, int N>
__device__ void sum_over_lanes(Array<A, N>& values, int lanes) {
#pragma unroll 1
  for (int distance = 1; distance < lanes; distance *= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] += exchange(values[i], distance);
  }
}

}  // namespace edgewise::cuda
