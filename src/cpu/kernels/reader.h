#pragma once

#include "cpu/kernels/tasks.h"
#include "cpu/simd/memory.h"

namespace edgewise::cpu {
namespace {

constexpr Isa kIsa = Isa::EDGEWISE_ISA;
constexpr int64_t kCacheLine = 64;

/// Asks for `count` elements of a matrix, from column `first` of a row that need not exist.
template <class T>
EDGEWISE_INLINE void prefetch_row(const T* matrix, int64_t row, int64_t width, int64_t first,
                                  int64_t count) {
  // Arithmetic on a pointer would have to stay in range.
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(matrix) +
                                 (((static_cast<std::uintptr_t>(row) * width) + first) * sizeof(T));
  const int64_t last = (count - 1) * int64_t{sizeof(T)};
  // NOLINTBEGIN(performance-no-int-to-ptr)
#pragma GCC unroll 4
  for (int64_t offset = 0; offset < last; offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + offset));
  }
  __builtin_prefetch(reinterpret_cast<const void*>(address + last));
  // NOLINTEND(performance-no-int-to-ptr)
}

/// How many edges ahead to prefetch, to keep about as many lines in flight as a core can.
EDGEWISE_INLINE int64_t lookahead(int64_t bytes_per_edge) {
  return bytes_per_edge > 2 * kCacheLine ? 8 : 24;
}

/// Finds the rows of a Source. Copy one into each loop, so that stores cannot seem to change it.
template <class T>
struct Reader {
  Source source;

  [[nodiscard]] EDGEWISE_INLINE bool present() const { return source.input.width != 0; }

  [[nodiscard]] EDGEWISE_INLINE int64_t id(int64_t row, int64_t position) const {
    return source.input.at_row ? row : read(source.input.ids, position);
  }

  /// The branch that finds the padded tail also catches bad ids, at no further cost.
  [[nodiscard]] EDGEWISE_INLINE const T* operator[](int64_t id) const {
    if (in_range(id, source.tail_start)) [[likely]] {
      return static_cast<const T*>(source.input.data) + (id * source.input.width);
    }
    if (!in_range(id, source.input.rows)) [[unlikely]] {
      raise(source.fault);
      id = source.tail_start;
    }
    return static_cast<const T*>(source.tail) + ((id - source.tail_start) * source.input.width);
  }

  [[nodiscard]] EDGEWISE_INLINE const T* at(int64_t row, int64_t position) const {
    return (*this)[id(row, position)];
  }

  /// Prefetches `count` elements from `first` on, for the edge at a valid position.
  EDGEWISE_INLINE void prefetch(int64_t position, int64_t first, int64_t count) const {
    if (!source.prefetch) return;
    prefetch_row(static_cast<const T*>(source.input.data), read(source.input.ids, position),
                 source.input.width, first, count);
  }
};

}  // namespace
}  // namespace edgewise::cpu
