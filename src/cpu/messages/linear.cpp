#include "edgewise/linear.h"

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

namespace edgewise {
namespace cpu {
namespace {

// Larger weights do not stay in a core's own caches.
constexpr int64_t kMostWeights = 1 << 16;
// The tiles of AVX-512 read four lines at a time, which arrive fast enough from the shared cache.
constexpr int64_t kMostWeightsInWideTiles = 1 << 19;
// Fewer leave most of a tile empty.
constexpr int64_t kLeastWeights = 64;
// The rows of one tile of the product, and those that a tile of the gradient sums at a time.
constexpr int64_t kStepRows = 6;
constexpr int64_t kChunkRows = 48;
constexpr int64_t kMostParts = 64;

/// The rows of a result, and its gradient's.
struct Shape {
  DType dtype;
  int64_t rows;
  int64_t out;
};

/// A checked term. Whatever is absent or not wanted is null.
template <class T>
struct Term {
  int64_t in;
  const T* x;
  const T* weight;
  T* x_grad;
  T* weight_grad;
};

/// What one row of all the products costs, in elements.
template <class T>
int64_t row_cost(const Shape& shape, const std::vector<Term<T>>& terms) {
  int64_t cost = shape.out;
  for (const Term<T>& term : terms) cost += term.in + (term.in * shape.out / kProductsPerElement);
  return cost;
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

/// The term's weight as `in` padded rows of `out` elements.
template <class T>
std::vector<Line> transposed(const Term<T>& term, int64_t out) {
  const int64_t stride = padded<T>(out);
  std::vector<Line> memory = aligned_bytes(term.in * stride * int64_t{sizeof(T)});
  T* copy = reinterpret_cast<T*>(memory.data());
  for (int64_t first = 0; first < out; first += padded<T>(1)) {
    for (int64_t i = 0; i < term.in; ++i) {
      for (int64_t j = first; j < std::min(first + padded<T>(1), out); ++j) {
        copy[(i * stride) + j] = term.weight[(j * term.in) + i];
      }
    }
  }
  return memory;
}

/// Where each of some `rows` of a matrix starts, if there is a matrix.
template <class Pointer, class T>
std::array<Pointer, kStepRows> starts_of(T* matrix, int64_t stride, Range rows) {
  std::array<Pointer, kStepRows> starts{};
  for (int64_t row = rows.begin; row < rows.end && matrix != nullptr; ++row) {
    starts[row - rows.begin] = matrix + (row * stride);
  }
  return starts;
}

/// `addend_stride` is 0 if all rows share one addend. The addend may be `out` itself.
template <class T>
void multiply_rows(const Context& context, const Shape& shape, const std::vector<Term<T>>& terms,
                   const T* addend, int64_t addend_stride, T* out) {
  std::vector<std::vector<Line>> weights;
  weights.reserve(terms.size());
  for (const Term<T>& term : terms) weights.push_back(transposed(term, shape.out));
  for_ranges(context, shape.rows, row_cost(shape, terms), [&](Range range) {
    for (int64_t first = range.begin; first < range.end; first += kStepRows) {
      const Range rows{first, std::min(first + kStepRows, range.end)};
      const Range later{first + (2 * kStepRows), first + (3 * kStepRows)};
      fetch_rows(addend, addend_stride, later);
      fetch_rows(out, shape.out, later);
      const auto results = starts_of<void*>(out, shape.out, rows);
      const auto addends = starts_of<const void*>(addend, addend_stride, rows);
      const void* const* added = addend == nullptr ? nullptr : addends.data();
      for (std::size_t i = 0; i < terms.size(); ++i, added = results.data()) {
        const Term<T>& term = terms[i];
        fetch_rows(term.x, term.in, later);
        run_product({shape.dtype, rows.end - first, term.in, shape.out,
                     starts_of<const void*>(term.x, term.in, rows).data(), 1, weights[i].data(),
                     padded<T>(shape.out), results.data(), added});
      }
    }
  });
}

/// Adds what a `chunk` of rows gives to the gradient of the term's weight, which is at `sums`.
template <class T>
void add_weight_gradient(const Shape& shape, const Term<T>& term, const T* grad, Range chunk,
                         PaddedRows<T>& inputs, T* sums) {
  const int64_t count = chunk.end - chunk.begin;
  const T* right = inputs.of(term.x + (chunk.begin * term.in), count);
  const int64_t steps = (shape.out + kStepRows - 1) / kStepRows;
  for (int64_t step = 0; step < steps; ++step) {
    const Range share = even_part(kChunkRows, step, steps);
    const Range later{chunk.end + share.begin, chunk.end + share.end};
    fetch_rows(term.x, term.in, later);
    fetch_rows(grad, shape.out, later);
    const Range lines{step * kStepRows, std::min((step + 1) * kStepRows, shape.out)};
    const auto totals = starts_of<void*>(sums, term.in, lines);
    run_product({shape.dtype, lines.end - lines.begin, count, term.in,
                 starts_of<const void*>(grad + (chunk.begin * shape.out), 1, lines).data(),
                 shape.out, right, inputs.stride(), totals.data(), totals.data()});
  }
}

/// Writes a `chunk` of the gradient of the term's `x`. The rows of `weight` are padded.
template <class T>
void write_input_gradient(const Shape& shape, const Term<T>& term, const T* grad, Range chunk,
                          const T* weight) {
  for (int64_t first = chunk.begin; first < chunk.end; first += kStepRows) {
    const Range rows{first, std::min(first + kStepRows, chunk.end)};
    const Range later{first + (2 * kStepRows), first + (3 * kStepRows)};
    fetch_rows(grad, shape.out, later);
    fetch_rows(term.x_grad, term.in, later);
    run_product({shape.dtype, rows.end - first, shape.out, term.in,
                 starts_of<const void*>(grad, shape.out, rows).data(), 1, weight,
                 padded<T>(term.in), starts_of<void*>(term.x_grad, term.in, rows).data(), nullptr});
  }
}

/// The gradients of one call. The rows are cut into parts, each with its own sums for the weights
/// and the bias. Those are added in order, and the parts do not depend on the thread count.
template <class T>
class Gradients {
 public:
  Gradients(const Shape& shape, const T* grad, const std::vector<Term<T>>& terms, T* bias_grad)
      : shape_(shape), grad_(grad), terms_(terms), bias_grad_(bias_grad) {
    for (const Term<T>& term : terms) {
      const bool is_read = term.x_grad != nullptr;
      PaddedRows<T>& room = padded_weights_.emplace_back(is_read ? shape.out : 0, term.in);
      weights_.push_back(is_read ? room.of(term.weight, shape.out) : nullptr);
    }
  }

  void compute(const Context& context) {
    // Few parts leave threads idle, and many take long to add up.
    const auto wanted = static_cast<std::uint64_t>(std::sqrt(shape_.rows / 16));
    const auto parts = std::clamp<int64_t>(std::bit_floor(wanted), 1, kMostParts);
    const int64_t work = shape_.rows * row_cost(shape_, terms_);
    std::vector<Sums> sums(parts);
    parallel_for(static_cast<int>(task_count(work, context.threads)), parts,
                 [&](int64_t part) { sums[part] = of_rows(even_part(shape_.rows, part, parts)); });
    for (std::size_t i = 0; i <= terms_.size(); ++i) {
      T* total = i < terms_.size() ? terms_[i].weight_grad : bias_grad_;
      if (total == nullptr) continue;
      for_ranges(context, std::ssize(sums.front()[i]), parts, [&](Range range) {
        std::fill(total + range.begin, total + range.end, T{0});
        for (const Sums& part : sums) {
          for (int64_t at = range.begin; at < range.end; ++at) total[at] += part[i][at];
        }
      });
    }
  }

 private:
  /// For the weight of each term, and then for the bias. One that is not wanted is empty.
  using Sums = std::vector<std::vector<T>>;

  /// Also writes these rows of the inputs' gradients.
  [[nodiscard]] Sums of_rows(Range rows) const {
    Sums sums;
    std::vector<PaddedRows<T>> inputs;
    for (const Term<T>& term : terms_) {
      sums.emplace_back(term.weight_grad == nullptr ? 0 : shape_.out * term.in);
      inputs.emplace_back(kChunkRows, term.in);
    }
    void* const bias = sums.emplace_back(bias_grad_ == nullptr ? 0 : shape_.out).data();
    PaddedRows<T> grads(kChunkRows, shape_.out);
    const std::vector<T> ones(kChunkRows, 1);
    const void* const all = ones.data();
    for (int64_t first = rows.begin; first < rows.end; first += kChunkRows) {
      const Range chunk{first, std::min(first + kChunkRows, rows.end)};
      for (std::size_t i = 0; i < terms_.size(); ++i) {
        if (terms_[i].weight_grad != nullptr) {
          add_weight_gradient(shape_, terms_[i], grad_, chunk, inputs[i], sums[i].data());
        }
        if (terms_[i].x_grad != nullptr) {
          write_input_gradient(shape_, terms_[i], grad_, chunk, weights_[i]);
        }
      }
      if (bias_grad_ == nullptr) continue;
      const int64_t count = chunk.end - first;
      run_product({shape_.dtype, 1, count, shape_.out, &all, 1,
                   grads.of(grad_ + (first * shape_.out), count), grads.stride(), &bias, &bias});
    }
    return sums;
  }

  Shape shape_;
  const T* grad_;
  std::vector<Term<T>> terms_;
  T* bias_grad_;
  std::vector<PaddedRows<T>> padded_weights_;
  std::vector<const T*> weights_;
};

Shape shape_of(const Checker& check, const View& result) {
  check.require_cpu();
  const DType dtype = check.float_type("the result", result);
  check.require(dtype == DType::kFloat32 || dtype == DType::kFloat64,
                "the rows must be float32 or float64.");
  check.require(result.width() > 0, "the weights are empty.");
  return {dtype, result.rows(), result.width()};
}

template <class T>
Term<T> checked_term(const Checker& check, const Shape& shape, const TermGradients& given) {
  check.require(given.x || given.weight, "a term has no operand.");
  check.require((given.x || !given.weight_grad) && (given.weight || !given.x_grad),
                "the gradient of one operand needs the other.");
  const int64_t in = given.x.value_or(given.weight.value_or(View{})).width();
  check.require(in > 0, "the weights are empty.");
  const auto matrix = [&](const char* name, const std::optional<View>& view, int64_t rows) {
    return static_cast<T*>(check.matrix(name, view, shape.dtype, rows, in));
  };
  T* x_grad = matrix("x_grad", given.x_grad, shape.rows);
  advise_huge_pages(x_grad, shape.rows * in * sizeof(T));
  return {in, matrix("x", given.x, shape.rows), matrix("weight", given.weight, shape.out), x_grad,
          matrix("weight_grad", given.weight_grad, shape.out)};
}

}  // namespace
}  // namespace cpu

bool suits_linear([[maybe_unused]] int64_t in, [[maybe_unused]] int64_t out) {
#ifdef __x86_64__
  const int64_t most =
      current_isa() == Isa::kAvx512 ? cpu::kMostWeightsInWideTiles : cpu::kMostWeights;
  return __builtin_cpu_is("amd") && current_isa() != Isa::kBaseline && std::min(in, out) > 0 &&
         in <= most / out && in * out >= cpu::kLeastWeights;
#else
  return false;
#endif
}

void linear(const Context& context, std::span<const LinearTerm> terms,
            const std::optional<View>& addend, const View& out) {
  const Checker check{"linear", context};
  const cpu::Shape shape = cpu::shape_of(check, out);
  check.require(!terms.empty(), "there is no term.");
  const bool shared = addend && addend->ndim == 1;
  const void* added = check.matrix("addend", addend, shape.dtype, shared ? shape.out : shape.rows,
                                   shared ? 1 : shape.out);
  void* results = check.matrix("out", out, shape.dtype, shape.rows, shape.out);
  advise_huge_pages(results, shape.rows * shape.out * size_of(shape.dtype));
  cpu::with_wide_float(shape.dtype, [&]<class T>(T) {
    std::vector<cpu::Term<T>> checked;
    for (const auto& [x, weight] : terms) {
      checked.push_back(cpu::checked_term<T>(check, shape, {x, weight, {}, {}}));
    }
    cpu::multiply_rows(context, shape, checked, static_cast<const T*>(added),
                       shared ? 0 : shape.out, static_cast<T*>(results));
  });
}

void linear_gradients(const Context& context, const View& grad,
                      std::span<const TermGradients> terms, const std::optional<View>& bias_grad) {
  const Checker check{"linear_gradients", context};
  const cpu::Shape shape = cpu::shape_of(check, grad);
  const void* grads = check.matrix("grad", grad, shape.dtype, shape.rows, shape.out);
  void* bias = check.matrix("bias_grad", bias_grad, shape.dtype, shape.out, 1);
  cpu::with_wide_float(shape.dtype, [&]<class T>(T) {
    std::vector<cpu::Term<T>> checked;
    for (const TermGradients& term : terms) {
      checked.push_back(cpu::checked_term<T>(check, shape, term));
    }
    cpu::Gradients<T>(shape, static_cast<const T*>(grads), checked, static_cast<T*>(bias))
        .compute(context);
  });
}

}  // namespace edgewise
