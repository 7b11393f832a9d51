#include "cpu/kernels/short_rows.h"

#include "cpu/kernels/edges.h"

// A loop over each row's two or three edges would mostly wait for mispredicted branches. This is
// one loop over all edges, which stores its sums after each, and clears them by a mask when a row
// ends.
namespace edgewise::cpu {
namespace {

constexpr int kMostVectors = 4;

/// A copy of `problem`, so that the compiler knows that no store changes it.
template <class T, int kVectors>
void sum_columns(const ShortRows problem, Range rows, int64_t column, T* out, int64_t stride) {
  constexpr int64_t kAhead = lookahead(int64_t{kVectors} * kVectorBytes);
  const Source values = problem.values;
  const auto* scales = static_cast<const T*>(problem.scales);
  Vec<T> sums[kVectors] = {};
  Vec<T> earlier[kVectors] = {};  // the row's parts before this one
  int64_t row = rows.begin;
  const int64_t end = id_at(problem.offsets, rows.end);
  for (int64_t edge = id_at(problem.offsets, row); edge < end; ++edge) {
    const int64_t later = smaller(edge + kAhead, problem.edges - 1);
    const T* later_terms = row_of<T>(values, id_at(values.input.ids, later)) + column;
    prefetch<kVectors * kLanes<T>, Cache::kSecond>(later_terms);
    if (scales != nullptr) cpu::prefetch(scales, id_at(problem.edge_ids, later), sizeof(T));
    if (edge % kTermsInPart == 0) [[unlikely]] {
      unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
        earlier[k] += sums[k];
        sums[k] = Vec<T>{};
      });
    }
    const T* terms = row_of<T>(values, id_at(values.input.ids, edge)) + column;
    const T scale =
        scales == nullptr
            ? 1
            : scales[checked(id_at(problem.edge_ids, edge), problem.edges, values.fault)];
    T* total = out + ((row - rows.begin) * stride) + column;
    const Integer<T> is_last = edge + 1 == id_at(problem.offsets, row + 1);
    const Mask<T> goes_on = Mask<T>{} + (is_last - 1);
    unrolled<kVectors>([&](int k) EDGEWISE_LAMBDA {
      sums[k] += load(terms + (k * kLanes<T>)) * scale;
      store(total + (k * kLanes<T>), earlier[k] + sums[k]);
      sums[k] = keep<T>(goes_on, sums[k]);
      earlier[k] = keep<T>(goes_on, earlier[k]);
    });
    row += is_last;
  }
}

/// Takes kVectors of the columns, or fewer if they end sooner.
template <class T, int kVectors>
void sum_up_to(const ShortRows& problem, Range rows, int64_t column, T* out, int64_t stride) {
  if constexpr (kVectors > 1) {
    if (column + ((kVectors - 1) * kLanes<T>) >= problem.values.input.width) {
      sum_up_to<T, kVectors - 1>(problem, rows, column, out, stride);
      return;
    }
  }
  sum_columns<T, kVectors>(problem, rows, column, out, stride);
}

template <class T>
void sum_all_columns(const ShortRows& problem, Range rows, void* out, int64_t stride) {
  const int64_t width = problem.values.input.width;
  for (int64_t column = 0; column < width; column += kMostVectors * kLanes<T>) {
    sum_up_to<T, kMostVectors>(problem, rows, column, static_cast<T*>(out), stride);
  }
}

}  // namespace

template <>
void sum_short_rows<kIsa>(const ShortRows& problem, Range rows, void* out, int64_t stride) {
  (problem.dtype == DType::kFloat64 ? sum_all_columns<double>
                                    : sum_all_columns<float>)(problem, rows, out, stride);
}

}  // namespace edgewise::cpu
