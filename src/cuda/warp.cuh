#pragma once

#include <cstring>

#include "cuda/launch.cuh"
#include "cuda/numbers.cuh"

// Exchanges within a warp. All 32 threads take part in each, so a kernel that uses them keeps
// its idle threads running, and gives a loop around them the same number of turns in all threads.
namespace edgewise::cuda {

inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

__device__ inline bool any_in_warp(bool holds) { return __any_sync(kWholeWarp, holds) != 0; }

__device__ inline int lane_index() { return static_cast<int>(threadIdx.x % kWarp); }

/// A bit for each thread of the warp.
__device__ inline unsigned lanes_where(bool holds) { return __ballot_sync(kWholeWarp, holds); }

/// The first of these `lanes`.
__device__ inline int lowest_lane(unsigned lanes) { return __popc(~lanes & (lanes - 1)); }

__device__ inline int highest_lane(unsigned lanes) {
  return kWarp - 1 - __clz(static_cast<int>(lanes));
}

/// How many of these `lanes` come before this thread's.
__device__ inline int count_before(unsigned lanes) {
  return __popc(lanes & ((1U << (threadIdx.x % kWarp)) - 1));
}

/// Applies `shuffle` to each 32 bits of a value.
template <class Value, class Shuffle>
__device__ Value shuffled(Value value, const Shuffle& shuffle) {
  static_assert(sizeof(Value) % sizeof(unsigned) == 0);
  unsigned words[sizeof(Value) / sizeof(unsigned)];
  memcpy(words, &value, sizeof(Value));
#pragma unroll
  for (unsigned& word : words) word = shuffle(word);
  memcpy(static_cast<void*>(&value), words, sizeof(Value));
  return value;
}

/// The value of one thread, which all must agree on.
template <class Value>
__device__ Value from_lane(int lane, const Value& value) {
  return shuffled(value, [lane](unsigned word) { return __shfl_sync(kWholeWarp, word, lane); });
}

/// The value of the thread whose number differs from this one's in the bits of `distance`.
template <class Value>
__device__ Value exchange(const Value& value, int distance) {
  return shuffled(
      value, [distance](unsigned word) { return __shfl_xor_sync(kWholeWarp, word, distance); });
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

template <class Number>
__device__ Number sum_over_warp(Number value) {
  for (int distance = 1; distance < kWarp; distance *= 2) value += exchange(value, distance);
  return value;
}

/// The sum of this thread's value and those before it.
__device__ inline double sum_so_far(double value) {
  double of_group = value;
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const double other = exchange(of_group, distance);
    if ((lane_index() & distance) != 0) value += other;
    of_group += other;
  }
  return value;
}

}  // namespace edgewise::cuda
