#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/messages/products.h"
#include "cpu/runtime/call.h"

// The products of a linear map and of its gradients, on one chunk of its rows. Each fetches the
// rows that follow, so that those arrive from memory while it computes.
namespace edgewise::cpu {

inline constexpr int64_t kChunkRows = 48;

/// The width of a row that is read in whole vectors.
template <class T>
int64_t padded(int64_t width) {
  constexpr int64_t kLanes = kMaxVectorBytes / sizeof(T);
  return (width + kLanes - 1) / kLanes * kLanes;
}

/// A matrix that a product reads down its columns. It is cut in strips, since the rows of a wide
/// one would all fall in the same few sets of the cache.
template <class T>
class Strips {
 public:
  explicit Strips(int64_t width) : width_(width), stride_(std::min(padded<T>(width), kColumns)) {}

  /// Takes `count` dense rows. They are copied unless they are one strip of whole vectors.
  Strips& assign(const T* rows, int64_t count) {
    source_ = data_ = rows;
    count_ = count;
    if (stride_ == width_) return *this;
    T* copy = make_room();
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t first = 0; first < width_; first += kColumns) {
        std::copy_n(rows + (i * width_) + first, std::min(kColumns, width_ - first),
                    copy + offset_of(first) + (i * stride_));
      }
    }
    return *this;
  }

  /// Takes dense `columns` of `count` numbers each.
  void assign_transposed(const T* columns, int64_t count) {
    count_ = count;
    T* copy = make_room();
    for (int64_t first = 0; first < width_; first += padded<T>(1)) {
      const int64_t size = std::min(padded<T>(1), width_ - first);
      for (int64_t i = 0; i < count; ++i) {
        T* line = copy + offset_of(first) + (i * stride_);
        for (int64_t j = 0; j < size; ++j) line[j] = columns[((first + j) * count) + i];
      }
    }
  }

  [[nodiscard]] int64_t rows() const { return count_; }
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] int64_t stride() const { return stride_; }
  [[nodiscard]] const T* column(int64_t index) const { return data_ + offset_of(index); }

  /// As many rows again, after those that `assign` took.
  [[nodiscard]] Upcoming next_rows() const {
    const int64_t bytes = count_ * width_ * int64_t{sizeof(T)};
    return {source_, bytes, bytes};
  }

 private:
  static constexpr int64_t kColumns = kStripBytes / sizeof(T);

  [[nodiscard]] int64_t offset_of(int64_t column) const {
    return (column / kColumns * kColumns * count_) + (column % kColumns);
  }

  T* make_room() {
    const int64_t strips = (width_ + kColumns - 1) / kColumns;
    memory_.resize(lines_for(strips * count_ * stride_ * int64_t{sizeof(T)}));
    T* room = reinterpret_cast<T*>(memory_.data());
    data_ = room;
    return room;
  }

  int64_t width_;
  int64_t stride_;
  int64_t count_ = 0;
  const T* source_ = nullptr;
  const T* data_ = nullptr;
  std::vector<Line> memory_;
};

/// Where each of the first `count` rows of a matrix starts.
template <class Pointer, class T>
std::array<Pointer, kChunkRows> starts_of(T* matrix, int64_t stride, int64_t count) {
  std::array<Pointer, kChunkRows> starts;
  for (int64_t row = 0; row < count; ++row) starts[row] = matrix + (row * stride);
  return starts;
}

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
  const bool adds = addend.rows != nullptr;
  const int64_t depth = right.rows();
  const int64_t width = right.width();
  const auto addends = starts_of<const void*>(addend.rows, addend.stride, adds ? count : 0);
  run_product({kWideFloat<T>,
               count,
               depth,
               width,
               starts_of<const void*>(left, depth, count).data(),
               1,
               right.column(0),
               right.stride(),
               starts_of<void*>(out, width, count).data(),
               adds ? addends.data() : nullptr,
               {later(left, depth), later(addend.rows, addend.stride),
                later(out, addend.rows == out ? 0 : width)}});
}

/// Adds `grad.T @ x` to `sums`, which is what a chunk gives to the gradient of a weight.
template <class T>
void add_weight_gradient(const Strips<T>& grad, const Strips<T>& x, T* sums) {
  const int64_t groups = (grad.width() + kChunkRows - 1) / kChunkRows;
  std::array<const void*, kChunkRows> left{};
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = group * kChunkRows;
    const int64_t count = std::min(kChunkRows, grad.width() - first);
    for (int64_t i = 0; i < count; ++i) left[i] = grad.column(first + i);
    const auto share_of = [&](Upcoming all) {
      const int64_t bytes = all.bytes / grad.width();
      return Upcoming{all.data, all.offset + (first * bytes), count * bytes};
    };
    const auto totals = starts_of<void*>(sums + (first * x.width()), x.width(), count);
    run_product({kWideFloat<T>,
                 count,
                 x.rows(),
                 x.width(),
                 left.data(),
                 grad.stride(),
                 x.column(0),
                 x.stride(),
                 totals.data(),
                 totals.data(),
                 {share_of(x.next_rows()), share_of(grad.next_rows())}});
  }
}

/// Adds the rows of `grad` to `sums`, which is what a chunk gives to the gradient of a bias.
template <class T>
void add_bias_gradient(const Strips<T>& grad, T* sums) {
  std::array<T, kChunkRows> ones;
  ones.fill(1);
  const void* const left = ones.data();
  void* const total = sums;
  run_product({kWideFloat<T>, 1, grad.rows(), grad.width(), &left, 1, grad.column(0), grad.stride(),
               &total, &total});
}

}  // namespace edgewise::cpu
