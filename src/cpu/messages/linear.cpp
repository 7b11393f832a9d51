#include "edgewise/linear.h"

#include <algorithm>
#include <vector>

#include "cpu/messages/dense_rows.h"

namespace edgewise {
namespace cpu {
namespace {

// Larger weights do not stay in a core's own caches.
constexpr int64_t kMostWeights = 1 << 16;
// The tiles of AVX-512 read four lines at a time, which arrive fast enough from the shared cache.
constexpr int64_t kMostWeightsInWideTiles = 1 << 19;
// Fewer leave most of a tile empty.
constexpr int64_t kLeastWeights = 64;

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

/// `addend_stride` is 0 if all rows share one addend. The addend may be `out` itself.
template <class T>
void multiply_rows(const Context& context, const Shape& shape, const std::vector<Term<T>>& terms,
                   const T* addend, int64_t addend_stride, T* out) {
  std::vector<std::vector<Line>> weights;
  weights.reserve(terms.size());
  for (const Term<T>& term : terms) weights.push_back(transposed(term.weight, term.in, shape.out));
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

/// The gradients of one call.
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
    std::vector<T*> totals;
    totals.reserve(terms_.size() + 1);
    for (const Term<T>& term : terms_) totals.push_back(term.weight_grad);
    totals.push_back(bias_grad_);
    sum_in_parts(context, shape_.rows, row_cost(shape_, terms_), totals,
                 [&](Range rows) { return of_rows(rows); });
  }

 private:
  /// For the weight of each term, and then for the bias. Also writes these rows of the inputs'
  /// gradients.
  [[nodiscard]] PartialSums<T> of_rows(Range rows) const {
    PartialSums<T> sums;
    std::vector<PaddedRows<T>> inputs;
    for (const Term<T>& term : terms_) {
      sums.emplace_back(term.weight_grad == nullptr ? 0 : shape_.out * term.in);
      inputs.emplace_back(kChunkRows, term.in);
    }
    void* const bias = sums.emplace_back(bias_grad_ == nullptr ? 0 : shape_.out).data();
    ColumnSums<T> columns(shape_.out);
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
      columns.add(shape_.dtype, grad_ + (first * shape_.out), chunk.end - first, bias);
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
  return {type_of_rows(check, result), result.rows(), result.width()};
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
