#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "cuda/addresses.cuh"

// How the elements of a row are dealt to the lanes of a team, and read and written by them.
namespace edgewise::cuda {

/// The elements in the widest load, of 16 bytes.
template <class T>
inline constexpr int kVector = 16 / sizeof(T);

/// The elements that a lane holds where registers are scarce, or loads cannot be vectors.
template <class T>
inline constexpr int kShortVector = std::min(kVector<T>, 4);

/// Elements as they lie in memory. Widening them only on use keeps loads in flight.
template <class T, int N>
struct alignas(sizeof(T) * std::min(N, kVector<T>)) Pack {
  T items[N];

  __device__ Wide<T> operator[](int index) const { return widen(items[index]); }

  /// Results are the first to leave the cache, which so keeps the rows that are still being read.
  __device__ void stream_to(T* address) const {
    if constexpr (N % kVector<T> == 0) {
#pragma unroll
      for (int i = 0; i < N; i += kVector<T>) {
        int4 vector;
        memcpy(&vector, items + i, sizeof(vector));
        __stcs(reinterpret_cast<int4*>(address + i), vector);
      }
    } else {
      *reinterpret_cast<Pack*>(address) = *this;
    }
  }
};

/// The N columns of one lane: `first`, `first + step`, ..., as far as they are below `end`.
/// Packed columns are adjacent and aligned, and move as one vector.
template <int N, bool kPacked>
struct Columns {
  int first;
  int step;
  int end;

  __device__ int operator[](int i) const { return first + i * (kPacked ? 1 : step); }
  [[nodiscard]] __device__ bool has(int i) const { return (kPacked ? first : (*this)[i]) < end; }

  [[nodiscard]] __device__ Columns below(int64_t limit) const {
    return {first, step, static_cast<int>(limit)};
  }

  /// Missing columns read as 0.
  template <class T>
  __device__ Pack<T, N> load(const T* row) const {
    Pack<T, N> pack{};
    if constexpr (kPacked) {
      if (has(0)) pack = *reinterpret_cast<const Pack<T, N>*>(row + first);
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (has(i)) pack.items[i] = row[(*this)[i]];
      }
    }
    return pack;
  }

  template <class T, int kRows>
  [[nodiscard]] __device__ Array<Pack<T, N>, kRows> gather(
      const Matrix<const T>& matrix, const Array<unsigned, kRows>& rows) const {
    Array<Pack<T, N>, kRows> packs{};
    if (has(0)) {
#pragma unroll
      for (int k = 0; k < kRows; ++k) packs[k] = load(matrix[rows[k]]);
    }
    return packs;
  }

  template <class T>
  __device__ void store(T* row, const Array<Wide<T>, N>& values) const {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      pack.items[i] = narrow<T>(values[i]);
      if (!kPacked && has(i)) row[(*this)[i]] = pack.items[i];
    }
    if (kPacked && has(0)) pack.stream_to(row + first);
  }
};

/// Deals rows of `groups` runs of `size` elements, such as attention heads. A run gets
/// `2^group_bits` lanes, and is cut in `parts` if they cannot hold it at once. What a team holds
/// at once, some runs or one part of each, is a tile.
struct Layout {
  int groups;
  int size;
  int per_lane;
  /// Whether a lane's columns are adjacent. If not, those of neighbouring lanes are.
  bool adjacent;
  int group_bits;
  int parts;
  int lane_bits;

  Layout(int groups, int size, int per_lane, bool adjacent, int max_group_lanes = kWarp)
      : groups(groups),
        size(size),
        per_lane(per_lane),
        adjacent(adjacent),
        group_bits(bits_for(std::min(divide_up(size, per_lane), max_group_lanes))),
        parts(divide_up(size, per_lane << group_bits)),
        lane_bits(std::min(group_bits + bits_for(groups), bits_for(kWarp))) {}

  /// The exponent of the first power of two that reaches `count`.
  static int bits_for(int64_t count) {
    return static_cast<int>(std::bit_width<std::uint64_t>(std::max<int64_t>(count, 1) - 1));
  }

  /// The same lanes and columns, for runs of which only the first `elements` matter.
  [[nodiscard]] Layout cut_to(int elements) const {
    Layout layout = *this;
    layout.size = elements;
    layout.parts = divide_up(elements, per_lane << group_bits);
    return layout;
  }

  /// The tiles that hold one part of every run.
  [[nodiscard]] int group_tiles() const { return divide_up(groups, 1 << (lane_bits - group_bits)); }

  [[nodiscard]] __device__ int group_lanes() const { return 1 << group_bits; }

  /// The run of a lane. In the last tile it can lie past the end.
  [[nodiscard]] __device__ int group(int group_tile, int lane) const {
    return (group_tile << (lane_bits - group_bits)) + (lane >> group_bits);
  }

  template <int N, bool kPacked>
  [[nodiscard]] __device__ Columns<N, kPacked> columns(int part, int lane, int end) const {
    const int start = (part << group_bits) * per_lane;
    const int place = lane & (group_lanes() - 1);
    if (kPacked || adjacent) return {start + place * per_lane, 1, end};
    return {start + place, group_lanes(), end};
  }
};

}  // namespace edgewise::cuda
