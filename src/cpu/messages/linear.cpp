#include "edgewise/linear.h"

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/messages/products.h"
#include "cpu/runtime/call.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "ops/check.h"

namespace edgewise {
namespace cpu {
namespace {

// Larger weights do not stay in a core's own caches.
constexpr int64_t kMostWeights = 1 << 16;
// Fewer leave most of a tile empty.
constexpr int64_t kLeastWeights = 64;
// The rows of one tile of the product, and those that a tile of the gradient sums at a time.
constexpr int64_t kStepRows = 6;
constexpr int64_t kChunkRows = 48;
// How many multiply-adds take as long as copying one element.
constexpr int64_t kProductsPerElement = 8;
// The gradients are summed part by part, so the parts must not depend on the thread count.
constexpr int64_t kMostParts = 64;
constexpr int64_t kLeastPartRows = 8 * kChunkRows;

struct Shape {
  DType dtype;
  int64_t rows;
  int64_t in;
  int64_t out;

  [[nodiscard]] int64_t row_cost() const { return (in * out / kProductsPerElement) + in + out; }
};

/// Rows as the right factor of a product, which is read in whole vectors.
template <class T>
class PaddedRows {
 public:
  PaddedRows(int64_t most_rows, int64_t width)
      : width_(width),
        stride_((width + kLanes - 1) / kLanes * kLanes),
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
  static constexpr int64_t kLanes = kMaxVectorBytes / sizeof(T);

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

/// `addend_stride` is 0 if all rows share one addend.
template <class T>
void multiply_rows(const Context& context, const Shape& shape, const T* x, const T* weight,
                   const T* addend, int64_t addend_stride, T* out) {
  PaddedRows<T> padded(shape.in, shape.out);
  const T* right = padded.of(weight, shape.in);
  for_ranges(context, shape.rows, shape.row_cost(), [&](Range range) {
    std::array<const void*, kStepRows> left{};
    std::array<void*, kStepRows> results{};
    for (int64_t first = range.begin; first < range.end; first += kStepRows) {
      const int64_t count = std::min(kStepRows, range.end - first);
      for (int64_t i = 0, row = first; i < count; ++i, ++row) {
        left[i] = x + (row * shape.in);
        results[i] = out + (row * shape.out);
        if (addend != nullptr) {
          std::copy_n(addend + (row * addend_stride), shape.out, out + (row * shape.out));
        }
      }
      const Range later{first + (2 * kStepRows), first + (3 * kStepRows)};
      fetch_rows(x, shape.in, later);
      fetch_rows(addend, addend_stride, later);
      fetch_rows(out, shape.out, later);
      run_product({shape.dtype, count, shape.in, shape.out, left.data(), 1, right, padded.stride(),
                   results.data(), addend != nullptr});
    }
  });
}

/// Adds the gradients that `rows` give to `sums`: those of the weights, then those of the bias.
template <class T>
void add_gradients(const Shape& shape, const T* x, const T* grad, Range rows, bool with_bias,
                   T* sums) {
  PaddedRows<T> inputs(kChunkRows, shape.in);
  PaddedRows<T> grads(kChunkRows, shape.out);
  std::array<const void*, kStepRows> columns{};
  std::array<void*, kStepRows> results{};
  const std::vector<T> ones(kChunkRows, 1);
  const void* const all = ones.data();
  void* const bias = sums + (shape.out * shape.in);
  const int64_t steps = (shape.out + kStepRows - 1) / kStepRows;
  for (int64_t first = rows.begin; first < rows.end; first += kChunkRows) {
    const int64_t count = std::min(kChunkRows, rows.end - first);
    const T* own = grad + (first * shape.out);
    const T* right = inputs.of(x + (first * shape.in), count);
    for (int64_t step = 0; step < steps; ++step) {
      const Range share = even_part(kChunkRows, step, steps);
      const Range later{first + kChunkRows + share.begin, first + kChunkRows + share.end};
      fetch_rows(x, shape.in, later);
      fetch_rows(grad, shape.out, later);
      const int64_t lines = std::min(kStepRows, shape.out - (step * kStepRows));
      for (int64_t i = 0, line = step * kStepRows; i < lines; ++i, ++line) {
        columns[i] = own + line;
        results[i] = sums + (line * shape.in);
      }
      run_product({shape.dtype, lines, count, shape.in, columns.data(), shape.out, right,
                   inputs.stride(), results.data(), true});
    }
    if (with_bias) {
      run_product({shape.dtype, 1, count, shape.out, &all, 1, grads.of(own, count), grads.stride(),
                   &bias, true});
    }
  }
}

template <class T>
void sum_gradients(const Context& context, const Shape& shape, const T* x, const T* grad,
                   T* weight_grad, T* bias_grad) {
  const int64_t weights = shape.out * shape.in;
  const int64_t parts = std::clamp<int64_t>(shape.rows / kLeastPartRows, 1, kMostParts);
  std::vector<std::vector<T>> sums(parts);
  parallel_for(context.threads, parts, [&](int64_t part) {
    sums[part].resize(weights + shape.out);
    add_gradients(shape, x, grad, even_part(shape.rows, part, parts), bias_grad != nullptr,
                  sums[part].data());
  });
  std::vector<T>& total = sums.front();
  for (int64_t part = 1; part < parts; ++part) {
    std::ranges::transform(total, sums[part], total.begin(), std::plus{});
  }
  std::copy_n(total.data(), weights, weight_grad);
  if (bias_grad != nullptr) std::copy_n(total.data() + weights, shape.out, bias_grad);
}

Shape shape_of(const Checker& check, const View& x, const View& out) {
  check.require_cpu();
  check.require(check.float_type("x", x) == DType::kFloat32 || x.dtype == DType::kFloat64,
                "the rows must be float32 or float64.");
  check.require(check.float_type("the result", out) == x.dtype, "the types of the rows differ.");
  check.require(x.width() > 0 && out.width() > 0, "the weights are empty.");
  return {x.dtype, x.rows(), x.width(), out.width()};
}

}  // namespace
}  // namespace cpu

bool suits_linear([[maybe_unused]] int64_t in, [[maybe_unused]] int64_t out) {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && current_isa() != Isa::kBaseline && std::min(in, out) > 0 &&
         in <= cpu::kMostWeights / out && in * out >= cpu::kLeastWeights;
#else
  return false;
#endif
}

void linear(const Context& context, const View& x, const View& weight,
            const std::optional<View>& addend, const View& out) {
  const Checker check{"linear", context};
  const cpu::Shape shape = cpu::shape_of(check, x, out);
  const bool shared = addend && addend->rows() == 1;
  const void* left = check.matrix("x", x, shape.dtype, shape.rows, shape.in);
  const void* right = check.matrix("weight", weight, shape.dtype, shape.in, shape.out);
  const void* added =
      check.matrix("addend", addend, shape.dtype, shared ? 1 : shape.rows, shape.out);
  void* results = check.matrix("out", out, shape.dtype, shape.rows, shape.out);
  advise_huge_pages(results, shape.rows * shape.out * size_of(shape.dtype));
  cpu::with_wide_float(shape.dtype, [&]<class T>(T) {
    cpu::multiply_rows(context, shape, static_cast<const T*>(left), static_cast<const T*>(right),
                       static_cast<const T*>(added), shared ? 0 : shape.out,
                       static_cast<T*>(results));
  });
}

void linear_gradients(const Context& context, const View& x, const View& grad,
                      const View& weight_grad, const std::optional<View>& bias_grad) {
  const Checker check{"linear_gradients", context};
  const cpu::Shape shape = cpu::shape_of(check, x, grad);
  const void* inputs = check.matrix("x", x, shape.dtype, shape.rows, shape.in);
  const void* grads = check.matrix("grad", grad, shape.dtype, shape.rows, shape.out);
  void* weights = check.matrix("weight_grad", weight_grad, shape.dtype, shape.out, shape.in);
  void* bias = check.matrix("bias_grad", bias_grad, shape.dtype, 1, shape.out);
  cpu::with_wide_float(shape.dtype, [&]<class T>(T) {
    cpu::sum_gradients(context, shape, static_cast<const T*>(inputs), static_cast<const T*>(grads),
                       static_cast<T*>(weights), static_cast<T*>(bias));
  });
}

}  // namespace edgewise
