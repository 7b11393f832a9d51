#pragma once

#include "cpu/kernels/tasks.h"
#include "cpu/runtime/prefetch.h"
#include "cpu/simd/memory.h"

namespace edgewise::cpu {
namespace {

constexpr Isa kIsa = Isa::EDGEWISE_ISA;
constexpr int64_t kCacheLine = 64;
/// A long sum adds up parts of this many terms. Added one by one, the millions of messages of a hub
/// would lose their last digits to a total that has grown large.
constexpr int64_t kTermsInPart = 4096;
/// SpMM sums so many vectors of a row at once. In a narrower tile it sums alternate edges apart.
constexpr int kMostTileVectors = 8;
constexpr int kMostGeneralVectors = 4;  // where the second operand is a row too
constexpr int kMostAlternatingVectors = 2;

/// Asks for `count` elements, which must be at least one.
template <class T>
EDGEWISE_INLINE void prefetch(const T* first, int64_t count) {
  for (int64_t i = 0; i < count - 1; i += kCacheLine / sizeof(T)) prefetch_line(first + i);
  prefetch_line(first + count - 1);
}

/// The same without a loop.
template <int64_t kCount, Cache kCache, class T>
EDGEWISE_INLINE void prefetch(const T* first) {
  constexpr int64_t kStep = kCacheLine / sizeof(T);
  unrolled<(kCount + kStep - 2) / kStep>(
      [&](int k) EDGEWISE_LAMBDA { prefetch_line<kCache>(first + (k * kStep)); });
  prefetch_line<kCache>(first + kCount - 1);
}

/// How many edges ahead to prefetch, to keep about as many bytes in flight as a core can.
constexpr int64_t lookahead(int64_t bytes_per_edge) {
  constexpr int64_t kBytesInFlight = 160 * kCacheLine;
  if (bytes_per_edge * kMostLookahead <= kBytesInFlight) return kMostLookahead;
  return (kBytesInFlight / bytes_per_edge) + 1;
}

template <class T>
EDGEWISE_INLINE const T* row_of(const Source& source, int64_t id) {
  return reinterpret_cast<const T*>(row_address(source, id));
}

template <class T>
__attribute__((noinline)) void prefetch_for_later_row(const Rows& rows, int64_t row, const T* first,
                                                      int64_t width, int64_t count) {
  constexpr int64_t kRowsAhead = 3;
  const int64_t node = id_at(rows.nodes, smaller(row + kRowsAhead, rows.count - 1));
  if (in_range(node, rows.count)) prefetch(first + (node * width), count);
  asm volatile("");  // GCC deletes calls of a function that only prefetches.
}

/// If the rows are out of order, prefetches columns of a node matrix for a row that comes soon.
template <class T>
EDGEWISE_INLINE void fetch_later_row(const Rows& rows, int64_t row, const void* matrix,
                                     int64_t width, int64_t first, int64_t count) {
  if (rows.nodes.data == nullptr || matrix == nullptr) return;
  prefetch_for_later_row(rows, row, static_cast<const T*>(matrix) + first, width, count);
}

/// Walks edges, with the addresses of their rows in kLists sources.
template <int kLists>
struct Window {
  const Rows& rows;
  Range held{0, 0};
  Addresses lists[kLists];

  // The addresses are written before they are read, and clearing them would cost a small call
  // more than its work.
  template <class... Sources>
  EDGEWISE_INLINE explicit Window(const Rows& rows, const Sources&... sources) : rows(rows) {
    int list = 0;
    ((lists[list++].source = &sources), ...);
  }

  EDGEWISE_INLINE void move_to(int64_t row, int64_t position) {
    held = fill_window(rows, row, position, lists, kLists);
  }

  /// Calls body(slot) for the edges of a row, in order.
  template <class Body>
  EDGEWISE_INLINE void each(int64_t row, Range edges, const Body& body) {
    for (int64_t position = edges.begin; position < edges.end;) {
      if (position < held.begin || position >= held.end) [[unlikely]] {
        move_to(row, position);
      }
      int64_t slot = position - held.begin;
      position = smaller(edges.end, held.end);
      const int64_t stop = position - held.begin;
      do {
        body(slot);
      } while (++slot < stop);
    }
  }

  [[nodiscard]] EDGEWISE_INLINE int64_t position(int64_t slot) const { return held.begin + slot; }

  /// A column of the row of source `list` for the edge in a slot, or up to kMostLookahead after.
  template <class T>
  [[nodiscard]] EDGEWISE_INLINE const T* at(int list, int64_t slot, int64_t column = 0) const {
    const T* element = reinterpret_cast<const T*>(lists[list].of[slot]) + column;
    // Otherwise GCC keeps `column` plus each later offset in a register of its own, and spills.
    asm("" : "+r"(element));
    return element;
  }

  /// The same in a source that stands for an output.
  template <class T>
  [[nodiscard]] EDGEWISE_INLINE T* out(int list, int64_t slot, int64_t column = 0) const {
    return const_cast<T*>(at<T>(list, slot, column));
  }
};

}  // namespace
}  // namespace edgewise::cpu
