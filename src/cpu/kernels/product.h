#pragma once

#include <cstdint>

#include "edgewise/system.h"
#include "edgewise/view.h"

namespace edgewise::cpu {

/// The width of a strip of a right factor. Every instruction set's tile divides it.
inline constexpr std::int64_t kStripBytes = 256;

/// Memory that will be needed soon. It starts `offset` bytes after `data`, and need not exist.
struct Upcoming {
  const void* data = nullptr;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
};

/// Where the rows of a matrix start: as `listed`, or else `spacing` elements apart from `first` on.
template <class Element>
struct Starts {
  Element* const* listed = nullptr;
  Element* first = nullptr;
  std::int64_t spacing = 0;
};

/// `out[i][j] = sum over k of left[i][k * step] * right[k * stride + j]`, in float32 or float64.
/// With more `columns` than `stride`, the right factor is strips of kStripBytes, one after another.
struct Product {
  DType dtype;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  Starts<const void> left;
  std::int64_t step;
  const void* right;  // whole vectors are loaded, so each of its rows is padded to the widest
  std::int64_t stride;
  Starts<void> out;
  Starts<const void> addend = {};  // none, or a row to add to each of `out`, which may be that
  // Fetched a few lines before each tile. More at once would stall the arithmetic.
  Upcoming upcoming[3] = {};
};

template <Isa>
void multiply(const Product& product);

}  // namespace edgewise::cpu
