#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "cpu/messages/products.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "ops/check.h"

// What the products of very many rows with small weights share.
namespace edgewise::cpu {

// The rows of one tile of the product, and those that a tile of the gradient sums at a time.
inline constexpr int64_t kStepRows = 6;
inline constexpr int64_t kChunkRows = 48;

/// The type of `rows`, which must suit these products.
inline DType type_of_rows(const Checker& check, const View& rows) {
  check.require_cpu();
  check.require(rows.width() > 0, "the weights are empty.");
  return wide_float_type(check, "the rows", rows);
}

/// The width of a row that is read in whole vectors.
template <class T>
int64_t padded(int64_t width) {
  constexpr int64_t kLanes = kMaxVectorBytes / sizeof(T);
  return (width + kLanes - 1) / kLanes * kLanes;
}

/// Rows as the right factor of a product, which is read in whole vectors.
template <class T>
class PaddedRows {
 public:
  PaddedRows(int64_t most_rows, int64_t width)
      : width_(width),
        stride_(padded<T>(width)),
        memory_(aligned_bytes(stride_ == width_ ? 0 : most_rows * stride_ * int64_t{sizeof(T)})) {}

  [[nodiscard]] int64_t stride() const { return stride_; }

  /// The `rows` themselves if they are whole vectors, and otherwise a copy until the next call.
  const T* of(const T* rows, int64_t count) {
    if (stride_ == width_) return rows;
    T* copy = reinterpret_cast<T*>(memory_.data());
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(rows + (i * width_), width_, copy + (i * stride_));
    }
    return copy;
  }

 private:
  int64_t width_;
  int64_t stride_;
  std::vector<Line> memory_;
};

/// Asks for some `rows` of a matrix. A few at a time arrive while a product runs.
template <class T>
void fetch_rows(const T* matrix, int64_t width, Range rows) {
  constexpr int64_t kLine = 64 / sizeof(T);
  for (int64_t at = rows.begin * width; at < rows.end * width; at += kLine) {
    prefetch(matrix, at, sizeof(T));
  }
}

/// A `weight` of `out` rows as `in` padded rows of `out` elements.
template <class T>
std::vector<Line> transposed(const T* weight, int64_t in, int64_t out) {
  const int64_t stride = padded<T>(out);
  std::vector<Line> memory = aligned_bytes(in * stride * int64_t{sizeof(T)});
  T* copy = reinterpret_cast<T*>(memory.data());
  for (int64_t first = 0; first < out; first += padded<T>(1)) {
    for (int64_t i = 0; i < in; ++i) {
      for (int64_t j = first; j < std::min(first + padded<T>(1), out); ++j) {
        copy[(i * stride) + j] = weight[(j * in) + i];
      }
    }
  }
  return memory;
}

/// Where each of some `rows` of a matrix starts, if there is a matrix.
template <class Pointer, int64_t kMostRows = kStepRows, class T>
std::array<Pointer, kMostRows> starts_of(T* matrix, int64_t stride, Range rows) {
  std::array<Pointer, kMostRows> starts{};
  for (int64_t row = rows.begin; row < rows.end && matrix != nullptr; ++row) {
    starts[row - rows.begin] = matrix + (row * stride);
  }
  return starts;
}

/// Adds up the columns of at most kChunkRows rows.
template <class T>
class ColumnSums {
 public:
  explicit ColumnSums(int64_t width) : width_(width), rows_(kChunkRows, width) { ones_.fill(1); }

  void add(DType dtype, const T* rows, int64_t count, void* sums) {
    const void* const all = ones_.data();
    run_product(
        {dtype, 1, count, width_, &all, 1, rows_.of(rows, count), rows_.stride(), &sums, &sums});
  }

 private:
  int64_t width_;
  PaddedRows<T> rows_;
  std::array<T, kChunkRows> ones_{};
};

/// What some rows add to the gradient of each parameter. One that is not wanted is empty.
template <class T>
using PartialSums = std::vector<std::vector<T>>;

/// Fills the `totals` that are not null with the sums of `of_rows(Range)` over parts of the rows.
/// Those are added in order, and the parts do not depend on the thread count.
template <class T, class OfRows>
void sum_in_parts(const Context& context, int64_t rows, int64_t row_cost,
                  const std::vector<T*>& totals, const OfRows& of_rows) {
  // Few parts leave threads idle, and many take long to add up.
  constexpr int64_t kMostParts = 64;
  const auto wanted = static_cast<std::uint64_t>(std::sqrt(rows / 16));
  const auto parts =
      std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(wanted)), 1, kMostParts);
  std::vector<PartialSums<T>> sums(parts);
  parallel_for(static_cast<int>(task_count(rows * row_cost, context.threads)), parts,
               [&](int64_t part) { sums[part] = of_rows(even_part(rows, part, parts)); });
  for (std::size_t i = 0; i < totals.size(); ++i) {
    T* total = totals[i];
    if (total == nullptr) continue;
    for_ranges(context, std::ssize(sums.front()[i]), parts, [&](Range range) {
      std::fill(total + range.begin, total + range.end, T{0});
      for (const PartialSums<T>& part : sums) {
        for (int64_t at = range.begin; at < range.end; ++at) total[at] += part[i][at];
      }
    });
  }
}

}  // namespace edgewise::cpu
