#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "cpu/messages/products.h"
#include "cpu/runtime/call.h"

// The products of a linear map and of its gradients, on one chunk of its rows. Each fetches the
// rows that follow, so that those arrive from memory while it computes.
namespace edgewise::cpu {

inline constexpr int64_t kChunkRows = 48;

/// Writes `rows` dense rows of `width` numbers as columns, into rows that are `stride` apart.
template <class T>
void transpose(const T* from, int64_t rows, int64_t width, T* to, int64_t stride) {
  // The compiler turns a whole square of this size in registers.
  constexpr int64_t kSide = 16 / sizeof(T);
  const int64_t whole_rows = rows / kSide * kSide;
  const int64_t whole_width = width / kSide * kSide;
  for (int64_t row = 0; row < whole_rows; row += kSide) {
    for (int64_t column = 0; column < whole_width; column += kSide) {
      T square[kSide][kSide];
      for (int64_t i = 0; i < kSide; ++i) {
        std::memcpy(square[i], from + ((row + i) * width) + column, sizeof square[i]);
      }
      for (int64_t j = 0; j < kSide; ++j) {
        for (int64_t i = 0; i < kSide; ++i) to[((column + j) * stride) + row + i] = square[i][j];
      }
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_width : 0; column < width; ++column) {
      to[(column * stride) + row] = from[(row * width) + column];
    }
  }
}

/// A matrix that a product reads down its columns. A wide one is cut in strips, since its rows
/// would all fall in the same few sets of the cache.
template <class T>
class Strips {
 public:
  /// For a weight, which many chunks read.
  static Strips of_weight(int64_t width) { return {width, kStripBytes}; }
  /// For one chunk after another. A copy must then pay within the chunk.
  static Strips of_chunks(int64_t width) { return {width, 2 * kStripBytes}; }

  /// Takes `count` dense rows. They are copied unless they are one strip of whole vectors.
  Strips& assign(const T* rows, int64_t count) {
    source_ = data_ = rows;
    count_ = count;
    if (stride_ == width_) return *this;
    T* copy = make_room();
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t first = 0; first < width_; first += stride_) {
        std::copy_n(rows + (i * width_) + first, std::min(stride_, width_ - first),
                    copy + (first * count) + (i * stride_));
      }
    }
    return *this;
  }

  /// Takes dense `columns` of `count` numbers each.
  void assign_transposed(const T* columns, int64_t count) {
    count_ = count;
    T* copy = make_room();
    for (int64_t first = 0; first < width_; first += stride_) {
      transpose(columns + (first * count), std::min(stride_, width_ - first), count,
                copy + (first * count), stride_);
    }
  }

  [[nodiscard]] int64_t rows() const { return count_; }
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] int64_t stride() const { return stride_; }
  /// The strip that starts with this `column`.
  [[nodiscard]] const T* strip(int64_t column) const { return data_ + (column * count_); }

  /// As many rows again, after those that `assign` took.
  [[nodiscard]] Upcoming next_rows() const {
    const int64_t bytes = count_ * width_ * int64_t{sizeof(T)};
    return {source_, bytes, bytes};
  }

 private:
  Strips(int64_t width, int64_t most_uncut_bytes) : width_(width), stride_(padded<T>(width)) {
    if (stride_ * int64_t{sizeof(T)} > most_uncut_bytes) stride_ = kStripBytes / sizeof(T);
  }

  T* make_room() {
    const int64_t strips = (width_ + stride_ - 1) / stride_;
    const int64_t lines = lines_for(strips * count_ * stride_ * int64_t{sizeof(T)});
    if (lines > lines_) {
      // What stood in the padding might be subnormal, which is slow to multiply.
      memory_ = padded<T>(width_) == width_ ? std::make_unique_for_overwrite<Line[]>(lines)
                                            : std::make_unique<Line[]>(lines);
      lines_ = lines;
    }
    T* room = reinterpret_cast<T*>(memory_.get());
    data_ = room;
    return room;
  }

  int64_t width_;
  int64_t stride_;
  int64_t count_ = 0;
  const T* source_ = nullptr;
  const T* data_ = nullptr;
  std::unique_ptr<Line[]> memory_;
  int64_t lines_ = 0;
};

/// Rows to add to a product. The `stride` is 0 for a bias, and the `rows` are null for none.
template <class T>
struct Addend {
  const T* rows = nullptr;
  int64_t stride = 0;
};

/// `out = left @ right + addend` for `count` dense rows. The addend may be `out` itself.
template <class T>
void multiply_chunk(const T* left, int64_t count, const Strips<T>& right, Addend<T> addend,
                    T* out) {
  constexpr int64_t kRowsAhead = 12;
  const auto later = [&](const T* rows, int64_t width) {
    const int64_t bytes = width * int64_t{sizeof(T)};
    return Upcoming{rows, kRowsAhead * bytes, count * bytes};
  };
  const int64_t depth = right.rows();
  const int64_t width = right.width();
  run_product({.dtype = kWideFloat<T>,
               .rows = count,
               .depth = depth,
               .columns = width,
               .left = {.first = left, .spacing = depth},
               .step = 1,
               .right = right.strip(0),
               .stride = right.stride(),
               .out = {.first = out, .spacing = width},
               .addend = {.first = addend.rows, .spacing = addend.stride},
               .upcoming = {later(left, depth), later(addend.rows, addend.stride),
                            later(out, addend.rows == out ? 0 : width)}});
}

/// Adds `grad.T @ x` to `sums`, which is what a chunk gives to the gradient of a weight.
template <class T>
void add_weight_gradient(const Strips<T>& grad, const Strips<T>& x, T* sums) {
  for (int64_t first = 0; first < grad.width(); first += grad.stride()) {
    const int64_t count = std::min(grad.stride(), grad.width() - first);
    const auto share_of = [&](Upcoming all) {
      const int64_t bytes = all.bytes / grad.width();
      return Upcoming{all.data, all.offset + (first * bytes), count * bytes};
    };
    T* totals = sums + (first * x.width());
    run_product({.dtype = kWideFloat<T>,
                 .rows = count,
                 .depth = x.rows(),
                 .columns = x.width(),
                 .left = {.first = grad.strip(first), .spacing = 1},
                 .step = grad.stride(),
                 .right = x.strip(0),
                 .stride = x.stride(),
                 .out = {.first = totals, .spacing = x.width()},
                 .addend = {.first = totals, .spacing = x.width()},
                 .upcoming = {share_of(x.next_rows()), share_of(grad.next_rows())}});
  }
}

/// Adds the rows of `grad` to `sums`, which is what a chunk gives to the gradient of a bias.
template <class T>
void add_bias_gradient(const Strips<T>& grad, T* sums) {
  std::array<T, kChunkRows> ones;
  ones.fill(1);
  run_product({.dtype = kWideFloat<T>,
               .rows = 1,
               .depth = grad.rows(),
               .columns = grad.width(),
               .left = {.first = ones.data()},
               .step = 1,
               .right = grad.strip(0),
               .stride = grad.stride(),
               .out = {.first = sums},
               .addend = {.first = sums}});
}

}  // namespace edgewise::cpu
