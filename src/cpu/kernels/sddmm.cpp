#include "cpu/kernels/combine.h"
#include "cpu/kernels/heads.h"

namespace edgewise::cpu {
namespace {

// Past this much of a row the hardware's own prefetcher has taken over.
constexpr int64_t kMostPrefetchedBytes = 1024;

enum List : std::uint8_t { kLhs, kRhs, kOut };

struct Task {
  const SddmmProblem& problem;
  const Operands& operands;
  const Source& out;
  Range rows;
};

/// Calls body(lhs row, rhs row, output row) for each edge. With kNarrow no row exceeds a vector.
template <class T, bool kNarrow, class Body>
EDGEWISE_INLINE void for_each_edge(const Task& task, const Body& body) {
  const Source& lhs = task.operands.lhs;
  const Source& rhs = task.operands.rhs.row_bytes != 0 ? task.operands.rhs : lhs;
  const auto scattered_part = [](const Source& source) -> int64_t {
    if (source.input.ids.data == nullptr) return 0;
    return smaller(source.row_bytes, kMostPrefetchedBytes) / sizeof(T);
  };
  const int64_t lhs_count = scattered_part(lhs);
  const int64_t rhs_count = scattered_part(task.operands.rhs);
  const int64_t ahead = lookahead((lhs_count + rhs_count) * sizeof(T));

  const Rows& rows = task.problem.rows;
  const bool flat = rows.offsets.data == nullptr;
  Window<3> window(rows, lhs, rhs, task.out);
  for (int64_t row = task.rows.begin; row < (flat ? task.rows.begin + 1 : task.rows.end); ++row) {
    window.each(
        row, flat ? task.rows : positions(rows, row, lhs.fault), [&](int64_t slot) EDGEWISE_LAMBDA {
          if constexpr (kNarrow) {
            prefetch(window.at<T>(kLhs, slot + ahead), 1);
            prefetch(window.at<T>(kRhs, slot + ahead), 1);
          } else {
            if (lhs_count > 0) prefetch(window.at<T>(kLhs, slot + ahead), lhs_count);
            if (rhs_count > 0) prefetch(window.at<T>(kRhs, slot + ahead), rhs_count);
          }
          prefetch(window.at<T>(kOut, slot + ahead), 1);
          body(window.at<T>(kLhs, slot), window.at<T>(kRhs, slot), window.out<T>(kOut, slot));
        });
  }
}

/// With kNarrow a message is one run that fits in a vector.
template <class T, bool kNarrow>
void elementwise(const Task& task) {
  const Broadcast& broadcast = task.problem.messages.broadcast;
  const GroupStart* starts = task.operands.starts;
  const int64_t groups = broadcast.groups;
  const int64_t inner = broadcast.inner;
  const bool lhs_scalar = broadcast.lhs_scalar;
  const bool rhs_scalar = broadcast.rhs_scalar;
  const Combine combine = task.problem.messages.combine;
  const auto vector = [&](const T* lhs, const T* rhs, int64_t first) EDGEWISE_LAMBDA {
    if (combine == Combine::kCopy) return load(lhs + first);
    Vec<T> message;
    combine_runs<T, 1>(combine, lhs, lhs_scalar, rhs, rhs_scalar, first, &message);
    return message;
  };
  for_each_edge<T, kNarrow>(task, [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
    if constexpr (kNarrow) {
      store_first(out, vector(lhs, rhs, 0), inner);
    } else {
      // A vector that passes the end of its run is stored whole where the next run overwrites it.
      int64_t room = groups * inner;
      for (int64_t group = 0; group < groups; ++group, out += inner, room -= inner) {
        const T* left = lhs + starts[group].lhs;
        const T* right = rhs + starts[group].rhs;
        for (int64_t first = 0; first < inner; first += kLanes<T>) {
          store_first(out + first, vector(left, right, first), room - first);
        }
      }
    }
  });
}

template <class T, int kVectors>
void dot(const Task& task) {
  const int64_t groups = task.problem.messages.broadcast.groups;
  const Run<T, kVectors> run(task.problem.messages.broadcast.inner);
  if (groups == 1) {
    for_each_edge<T, kVectors == 1>(task, [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
      const auto product = [&](int64_t, int64_t first)
                               EDGEWISE_LAMBDA { return load(lhs + first) * load(rhs + first); };
      store_first(out, run.sums(1, product), 1);
    });
    return;
  }
  for_each_edge<T, false>(task, [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
    for (int64_t group = 0; group < groups; group += kLanes<T>) {
      const GroupStart* starts = task.operands.starts + group;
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
void sddmm_rows<kIsa>(const SddmmProblem& problem, const Operands& operands, const Source& out,
                      Range rows) {
  const Task task{problem, operands, out, rows};
  const Broadcast& broadcast = problem.messages.broadcast;
  with_float_type(problem.messages.dtype, [&]<class T>(T) {
    if (problem.messages.combine == Combine::kDot) {
      with_run_length<T>(broadcast.inner, [&](auto vectors) { dot<T, vectors.value>(task); });
    } else {
      const bool narrow = broadcast.groups == 1 && broadcast.inner <= kLanes<T>;
      (narrow ? elementwise<T, true> : elementwise<T, false>)(task);
    }
  });
}

}  // namespace edgewise::cpu
