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

/// The addend may be `out` itself.
template <class T>
void multiply_rows(const Context& context, const Shape& shape, const std::vector<Term<T>>& terms,
                   Addend<T> addend, T* out) {
  std::vector<Strips<T>> weights;
  weights.reserve(terms.size());
  for (const Term<T>& term : terms) {
    weights.emplace_back(Strips<T>::of_weight(shape.out)).assign_transposed(term.weight, term.in);
  }
  for_ranges(context, shape.rows, row_cost(shape, terms), [&](Range range) {
    for (int64_t first = range.begin; first < range.end; first += kChunkRows) {
      const int64_t count = std::min(kChunkRows, range.end - first);
      T* results = out + (first * shape.out);
      Addend<T> added{addend.rows + (first * addend.stride), addend.stride};
      for (std::size_t i = 0; i < terms.size(); ++i, added = {results, shape.out}) {
        multiply_chunk(terms[i].x + (first * terms[i].in), count, weights[i], added, results);
      }
    }
  });
}

/// The gradients of one call.
template <class T>
class Gradients {
 public:
  Gradients(const Shape& shape, const T* grad, const std::vector<Term<T>>& terms, T* bias_grad)
      : shape_(shape), grad_(grad), terms_(terms), bias_grad_(bias_grad) {
    weights_.reserve(terms.size());
    for (const Term<T>& term : terms) {
      weights_.push_back(Strips<T>::of_weight(term.in));
      if (term.x_grad != nullptr) weights_.back().assign(term.weight, shape.out);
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
    std::vector<Strips<T>> inputs;
    for (const Term<T>& term : terms_) {
      sums.emplace_back(term.weight_grad == nullptr ? 0 : shape_.out * term.in);
      inputs.push_back(Strips<T>::of_chunks(term.in));
    }
    sums.emplace_back(bias_grad_ == nullptr ? 0 : shape_.out);
    const bool has_sums = !std::ranges::all_of(sums, [](const auto& each) { return each.empty(); });
    auto grads = Strips<T>::of_chunks(shape_.out);
    for (int64_t first = rows.begin; first < rows.end; first += kChunkRows) {
      const int64_t count = std::min(kChunkRows, rows.end - first);
      const T* grad = grad_ + (first * shape_.out);
      if (has_sums) grads.assign(grad, count);
      for (std::size_t i = 0; i < terms_.size(); ++i) {
        const Term<T>& term = terms_[i];
        const int64_t start = first * term.in;
        if (term.weight_grad != nullptr) {
          add_weight_gradient(grads, inputs[i].assign(term.x + start, count), sums[i].data());
        }
        if (term.x_grad != nullptr)
          multiply_chunk(grad, count, weights_[i], {}, term.x_grad + start);
      }
      if (bias_grad_ != nullptr) add_bias_gradient(grads, sums.back().data());
    }
    return sums;
  }

  Shape shape_;
  const T* grad_;
  std::vector<Term<T>> terms_;
  T* bias_grad_;
  std::vector<Strips<T>> weights_;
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
    cpu::multiply_rows(context, shape, checked,
                       {static_cast<const T*>(added), addend && !shared ? shape.out : 0},
                       static_cast<T*>(results));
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
