#include "cpu/kernels/edges.h"
#include "cpu/simd/math.h"

// SpMM with one number per message, where tiles and windows would cost more than the work.
namespace edgewise::cpu {
namespace {

template <class T, class Id, class Fold>
EDGEWISE_INLINE void each_row(const SpmmProblem& problem, const Operands& operands, Range range,
                              bool multiplies, Real<T> start, const Fold& fold) {
  const Rows rows = problem.rows;
  const Source lhs = operands.lhs;
  const Source rhs = operands.rhs;
  const bool averages = problem.reduce == Reduce::kMean;
  const auto* offsets = static_cast<const Id*>(rows.offsets.data);
  const auto* scale = static_cast<const T*>(problem.scale);
  const auto* addend = static_cast<const T*>(problem.addend);
  const int64_t addend_stride = problem.addend_stride;
  T* const out = static_cast<T*>(problem.out);
  const auto operand = [](const Source& source, int64_t position) EDGEWISE_LAMBDA {
    const auto* ids = static_cast<const Id*>(source.input.ids.data);
    const int64_t id = ids != nullptr ? ids[position] : position;
    return load_one(static_cast<const T*>(source.input.data) +
                    checked(id, source.input.rows, source.fault));
  };

  // The right operand is usually on the edges, and so read out of order and only once.
  const auto fetch_later = [&](const Source& source, int64_t position) EDGEWISE_LAMBDA {
    const auto* ids = static_cast<const Id*>(source.input.ids.data);
    if (ids == nullptr) return;
    const int64_t id = ids[smaller(position + (2 * kMostLookahead), rows.edges - 1)];
    if (in_range(id, source.input.rows)) prefetch(static_cast<const T*>(source.input.data) + id, 1);
  };

  for (int64_t row = range.begin; row < range.end; ++row) {
    const Range edges =
        positions({{offsets, sizeof(Id) == 8}, rows.count, rows.edges}, row, lhs.fault);
    const int64_t node = node_of(rows, row, lhs.fault);
    Real<T> result = 0;
    if (edges.begin < edges.end) {
      // In parts and with alternate edges apart, as in the narrow tiles of spmm.cpp, which must
      // give the same bits.
      for (int64_t begin = edges.begin; begin < edges.end; begin += kTermsInPart) {
        const int64_t end = smaller(begin + kTermsInPart, edges.end);
        Real<T> part = start;
        Real<T> other = start;
        for (int64_t at = begin; at < end; ++at) {
          if (multiplies) fetch_later(rhs, at);
          const Real<T> next =
              fold(other, multiplies ? operand(lhs, at) * operand(rhs, at) : operand(lhs, at));
          other = part;
          part = next;
        }
        part = fold(part, other);
        result = begin == edges.begin ? part : fold(part, result);
      }
      if (averages) result /= static_cast<Real<T>>(edges.end - edges.begin);
      if (scale != nullptr) result *= load_one(scale + node);
    }
    if (addend != nullptr) result += load_one(addend + (node * addend_stride));
    store_first(out + node, splat<T>(result), 1);
  }
}

template <class T, class Id>
void reduce_rows(const SpmmProblem& problem, const Operands& operands, Range rows) {
  using R = Real<T>;
  const auto add = [](R sum, R value) EDGEWISE_LAMBDA { return sum + value; };
  const auto larger = [](R best, R value) EDGEWISE_LAMBDA {
    if (__builtin_isnan(value)) [[unlikely]] {
      return value;
    }
    return value > best ? value : best;
  };
  const auto lesser = [](R best, R value) EDGEWISE_LAMBDA {
    if (__builtin_isnan(value)) [[unlikely]] {
      return value;
    }
    return value < best ? value : best;
  };
  const bool multiplies = problem.messages.combine == Combine::kMul;
  if (problem.reduce == Reduce::kMax) {
    each_row<T, Id>(problem, operands, rows, multiplies, -kInfinity<T>, larger);
  } else if (problem.reduce == Reduce::kMin) {
    each_row<T, Id>(problem, operands, rows, multiplies, kInfinity<T>, lesser);
  } else if (multiplies) {
    each_row<T, Id>(problem, operands, rows, true, 0, add);
  } else {
    each_row<T, Id>(problem, operands, rows, false, 0, add);
  }
}

}  // namespace

template <>
void spmv_rows<kIsa>(const SpmmProblem& problem, const Operands& operands, Range rows) {
  with_float_type(problem.messages.dtype, [&]<class T>(T) {
    (problem.rows.offsets.wide ? reduce_rows<T, int64_t>
                               : reduce_rows<T, std::int32_t>)(problem, operands, rows);
  });
}

}  // namespace edgewise::cpu
