#include "cpu/kernels/combine.h"
#include "cpu/kernels/heads.h"

namespace edgewise::cpu {
namespace {

// Past this much of a row the hardware's own prefetcher has taken over.
constexpr int64_t kMostPrefetchedBytes = 1024;

// A smaller operand stays in the L2 cache.
constexpr int64_t kLeastPrefetchedBytes = 256 << 10;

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
    if (source.input.rows * source.row_bytes < kLeastPrefetchedBytes) return 0;
    return smaller(source.row_bytes, kMostPrefetchedBytes) / sizeof(T);
  };
  const int64_t lhs_count = scattered_part(lhs);
  const int64_t rhs_count = scattered_part(task.operands.rhs);
  const int64_t ahead = lookahead((lhs_count + rhs_count) * sizeof(T));

  const Rows& rows = task.problem.rows;
  const bool flat = rows.offsets.data == nullptr;
  Window<3> window(rows, lhs, rhs, task.out);
  for (int64_t row = task.rows.begin; row < (flat ? task.rows.begin + 1 : task.rows.end); ++row) {
    unrolled<2>([&](int k) EDGEWISE_LAMBDA {
      const Input& input = (k == 0 ? lhs : rhs).input;
      if (input.at_row) fetch_later_row<T>(rows, row, input.data, input.width, 0, input.width);
    });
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

/// For COO and messages that fit in a vector, where a window would cost more than the work.
template <class T, Combine kCombine, class Id>
__attribute__((noinline)) void short_messages(const Task& task) {
  const Broadcast& broadcast = task.problem.messages.broadcast;
  const Source lhs = task.operands.lhs;
  const Source rhs = task.operands.rhs;
  const int64_t width = broadcast.inner;
  const auto operand = [](const Source& source, int64_t edge) EDGEWISE_LAMBDA {
    const auto* ids = static_cast<const Id*>(source.input.ids.data);
    return row_of<T>(source, ids != nullptr ? ids[edge] : edge);
  };
  const auto write = [&](auto loads_one, bool lhs_scalar, bool rhs_scalar) EDGEWISE_LAMBDA {
    const int64_t end = task.rows.end;
    T* out = static_cast<T*>(task.problem.out) + (task.rows.begin * width);
    for (int64_t edge = task.rows.begin; edge < end; ++edge, out += width) {
      Vec<T> left;
      Vec<T> right{};
      load_run<T, 1>(operand(lhs, edge), lhs_scalar, &left);
      if (kCombine != Combine::kCopy) load_run<T, 1>(operand(rhs, edge), rhs_scalar, &right);
      // The next edges overwrite whatever passes the end of this one.
      store_first(out, combine<kCombine>(left, right), loads_one ? 1 : (end - edge) * width);
    }
  };
  if (width == 1) {
    write(std::true_type{}, true, true);
  } else {
    write(std::false_type{}, broadcast.lhs_scalar, broadcast.rhs_scalar);
  }
}

template <class T, Combine kCombine>
__attribute__((noinline)) void elementwise(const Task& task) {
  const Broadcast& broadcast = task.problem.messages.broadcast;
  const GroupStart* starts = task.operands.starts;
  const int64_t groups = broadcast.groups;
  const int64_t inner = broadcast.inner;
  if (groups == 1 && inner <= kLanes<T> && task.problem.rows.offsets.data == nullptr) {
    const bool wide = task.operands.lhs.input.ids.wide;
    (wide ? short_messages<T, kCombine, int64_t> : short_messages<T, kCombine, std::int32_t>)(task);
    return;
  }
  const bool lhs_scalar = kCombine != Combine::kCopy && broadcast.lhs_scalar;
  const bool rhs_scalar = kCombine != Combine::kCopy && broadcast.rhs_scalar;
  const int64_t last = (vectors_in<T>(inner) - 1) * kLanes<T>;
  for_each_edge<T, false>(task, [&](const T* lhs, const T* rhs, T* out) EDGEWISE_LAMBDA {
    int64_t room = groups * inner;
    for (int64_t group = 0; group < groups; ++group, out += inner, room -= inner) {
      const T* left = lhs + starts[group].lhs;
      const T* right = rhs + starts[group].rhs;
      const auto write = [&](const auto& vector) EDGEWISE_LAMBDA {
#pragma GCC unroll 2
        for (int64_t at = 0; at < last; at += kLanes<T>) store(out + at, vector(at));
        return vector(last);
      };
      Vec<T> tail;
      if (lhs_scalar) {
        const Vec<T> one = splat<T>(load_one(left));
        tail = write([&](int64_t at)
                         EDGEWISE_LAMBDA { return combine<kCombine>(one, load(right + at)); });
      } else if (rhs_scalar) {
        const Vec<T> one = splat<T>(load_one(right));
        tail = write([&](int64_t at)
                         EDGEWISE_LAMBDA { return combine<kCombine>(load(left + at), one); });
      } else {
        tail = write([&](int64_t at) EDGEWISE_LAMBDA {
          return combine<kCombine>(load(left + at), load(right + at));
        });
      }
      // The next run overwrites whatever passes the end of this one.
      store_first(out + last, tail, room - last);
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
    } else if (problem.messages.combine == Combine::kCopy) {
      elementwise<T, Combine::kCopy>(task);
    } else {
      with_arithmetic(problem.messages.combine, [&](auto how) { elementwise<T, how.value>(task); });
    }
  });
}

}  // namespace edgewise::cpu
