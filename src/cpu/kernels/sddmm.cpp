#include "cpu/kernels/combine.h"
#include "cpu/kernels/heads.h"

namespace edgewise::cpu {
namespace {

// Past this much of a row the hardware's own prefetcher has taken over.
constexpr int64_t kMostPrefetchedBytes = 1024;

/// Calls body(lhs row, rhs row, output row) for each edge.
template <class T, class Body>
EDGEWISE_INLINE void for_each_edge(const SddmmProblem& problem, const Operands& operands,
                                   Range rows, int64_t out_width, const Body& body) {
  const Reader<T> lhs{operands.lhs};
  const Reader<T> rhs{operands.rhs};
  const Ids edge_ids = problem.edge_ids;
  const Fault fault = operands.lhs.fault;
  const int64_t count = problem.rows.edges;
  T* const out = static_cast<T*>(problem.out);
  const int64_t lhs_count = smaller(lhs.source.input.width, kMostPrefetchedBytes / sizeof(T));
  const int64_t rhs_count = smaller(rhs.source.input.width, kMostPrefetchedBytes / sizeof(T));
  const int64_t distance = lookahead((lhs_count + rhs_count) * sizeof(T));
  const bool flat = problem.rows.offsets.data == nullptr;

  for (int64_t row = rows.begin; row < (flat ? rows.begin + 1 : rows.end); ++row) {
    const Range edges = flat ? rows : positions(problem.rows, row, fault);
    for (int64_t position = edges.begin; position < edges.end; ++position) {
      const int64_t ahead = smaller(position + distance, count - 1);
      lhs.prefetch(ahead, 0, lhs_count);
      rhs.prefetch(ahead, 0, rhs_count);
      int64_t edge = position;
      if (edge_ids.data != nullptr) {
        prefetch_row(out, read(edge_ids, ahead), out_width, 0, 1);
        edge = checked(read(edge_ids, position), count, fault);
      }
      body(lhs.at(row, position), rhs.present() ? rhs.at(row, position) : nullptr,
           out + (edge * out_width));
    }
  }
}

/// With kNarrow a message is one run that fits in a vector.
template <class T, bool kNarrow>
void elementwise(const SddmmProblem& problem, const Operands& operands, Range rows) {
  const Broadcast& broadcast = problem.messages.broadcast;
  const int64_t groups = broadcast.groups;
  const int64_t inner = broadcast.inner;
  const bool lhs_scalar = broadcast.lhs_scalar;
  const bool rhs_scalar = broadcast.rhs_scalar;
  const Combine combine = problem.messages.combine;
  const auto vector = [&](const T* lhs, const T* rhs, int64_t first) EDGEWISE_LAMBDA {
    if (combine == Combine::kCopy) return load(lhs + first);
    Vec<T> message;
    combine_runs<T, 1>(combine, lhs, lhs_scalar, rhs, rhs_scalar, first, &message);
    return message;
  };
  const auto write = [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
    if constexpr (kNarrow) {
      store_first(out, vector(lhs, rhs, 0), inner);
    } else {
      for (int64_t group = 0; group < groups; ++group, out += inner) {
        const T* left = lhs + operands.starts[group].lhs;
        const T* right = rhs + operands.starts[group].rhs;
        int64_t first = 0;
        for (; first + kLanes<T> <= inner; first += kLanes<T>) {
          store(out + first, vector(left, right, first));
        }
        if (first < inner) store_first(out + first, vector(left, right, first), inner - first);
      }
    }
  };
  for_each_edge<T>(problem, operands, rows, groups * inner, write);
}

template <class T, int kVectors>
void dot(const SddmmProblem& problem, const Operands& operands, Range rows) {
  const int64_t groups = problem.messages.broadcast.groups;
  const Run<T, kVectors> run(problem.messages.broadcast.inner);
  if (groups == 1) {
    for_each_edge<T>(problem, operands, rows, 1,
                     [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
                       const auto product = [&](int64_t, int64_t first) EDGEWISE_LAMBDA {
                         return load(lhs + first) * load(rhs + first);
                       };
                       store_first(out, run.sums(1, product), 1);
                     });
    return;
  }
  for_each_edge<T>(
      problem, operands, rows, groups, [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
        for (int64_t group = 0; group < groups; group += kLanes<T>) {
          const GroupStart* starts = operands.starts + group;
          const auto product = [&](int64_t i, int64_t first) EDGEWISE_LAMBDA {
            return load(lhs + starts[i].lhs + first) * load(rhs + starts[i].rhs + first);
          };
          store_first(out + group, run.sums(smaller(groups - group, kLanes<T>), product),
                      groups - group);
        }
      });
}

}  // namespace

template <>
void sddmm_rows<kIsa>(const SddmmProblem& problem, const Operands& operands, Range rows) {
  const Broadcast& broadcast = problem.messages.broadcast;
  with_float_type(problem.messages.dtype, [&]<class T>(T) {
    if (problem.messages.combine == Combine::kDot) {
      with_run_length<T>(broadcast.inner,
                         [&](auto vectors) { dot<T, vectors.value>(problem, operands, rows); });
    } else {
      const bool narrow = broadcast.groups == 1 && broadcast.inner <= kLanes<T>;
      (narrow ? elementwise<T, true> : elementwise<T, false>)(problem, operands, rows);
    }
  });
}

}  // namespace edgewise::cpu
