#include "cpu/kernels/edges.h"

// SpMM without sorting: each edge adds its message to the output's row. A row gets its terms in the
// order of the edges' ids, as it does from a format that was sorted.
namespace edgewise::cpu {
namespace {

static_assert(int64_t{kMostAlternatingVectors} * kVectorBytes <= kMostSpareBytes);

/// The sums so far. In the columns of a narrow last tile, `spmm_rows` adds alternate edges apart.
/// There every second term of a row goes to `odd`.
template <class T>
struct Sums {
  T* out;
  T* odd;
  std::int32_t* counts;
  int64_t width;
  int64_t odd_width;
};

template <class T>
int64_t alternating_columns(const PushProblem& problem) {
  const int64_t tile =
      (problem.has_wide_factors ? kMostGeneralVectors : kMostTileVectors) * kLanes<T>;
  const int64_t last = ((problem.width - 1) % tile) + 1;
  return last <= kMostAlternatingVectors * kLanes<T> ? last : 0;
}

/// Adds message(column) to the row of `receiver`, vector by vector.
template <class T, class Message>
EDGEWISE_INLINE void add(const Sums<T>& sums, int64_t receiver, const Message& message) {
  const int64_t in_turn = sums.width - sums.odd_width;
  T* const row = sums.out + (receiver * sums.width);
  for (int64_t at = 0; at < in_turn; at += kLanes<T>) store(row + at, load(row + at) + message(at));
  T* const choices[] = {row + in_turn, sums.odd + (receiver * sums.odd_width)};
  T* const rest = choices[sums.counts[receiver]++ % 2];
  for (int64_t at = 0; at < sums.odd_width; at += kLanes<T>) {
    store(rest + at, load(rest + at) + message(in_turn + at));
  }
}

/// Calls send(sender, edge) for all edges in order.
template <class Send>
EDGEWISE_INLINE void for_edges(const PushProblem& problem, Fault fault, const Send& send) {
  const Rows& rows = problem.rows;
  if (rows.offsets.data == nullptr) {
    for (int64_t edge = 0; edge < rows.edges; ++edge) {
      send(checked(id_at(problem.senders, edge), problem.num_senders, fault), edge);
    }
    return;
  }
  for (int64_t sender = 0; sender < rows.count; ++sender) {
    const Range edges = positions(rows, sender, fault);
    for (int64_t edge = edges.begin; edge < edges.end; ++edge) send(sender, edge);
  }
}

/// With kVectors, rows are known to have so many. Loops of unknown length would cost more than the
/// sums.
template <class T, bool kHasWideFactors, int kVectors = 0>
void add_messages(const PushProblem problem, Sums<T> sums, Fault fault) {
  constexpr int64_t kEdgesAhead = 8;
  if constexpr (kVectors > 0) {
    sums.width = kVectors * kLanes<T>;
    sums.odd_width = kVectors <= kMostAlternatingVectors ? sums.width : 0;
  }
  const auto receiver_of = [&](int64_t edge) EDGEWISE_LAMBDA {
    return checked(id_at(problem.receivers, edge), problem.num_receivers, fault);
  };
  const auto* const factors = static_cast<const T*>(problem.factors);
  for_edges(problem, fault, [&](int64_t sender, int64_t edge) EDGEWISE_LAMBDA {
    const int64_t later = receiver_of(smaller(edge + kEdgesAhead, problem.rows.edges - 1));
    prefetch(sums.out + (later * sums.width), sums.width);
    const T* values = static_cast<const T*>(problem.values) +
                      ((problem.has_edge_values ? edge : sender) * sums.width);
    const int64_t owner = problem.has_edge_factors ? edge : sender;
    if constexpr (kHasWideFactors) {
      const T* others = factors + (owner * sums.width);
      add(sums, receiver_of(edge), [=](int64_t at) EDGEWISE_LAMBDA {
        Vec<T> product = load(values + at) * load(others + at);
        asm("" : "+m"(product));  // `spmm_rows` rounds this product before it adds it.
        return product;
      });
    } else {
      const T factor = factors == nullptr ? 1 : factors[owner];
      add(sums, receiver_of(edge),
          [=](int64_t at) EDGEWISE_LAMBDA { return load(values + at) * factor; });
    }
  });
}

/// The loop for rows of this `width` and at most a number as their factor.
template <class T, int kVectors = kMostTileVectors>
auto* loop_for(int64_t width) {
  if constexpr (kVectors == 0) {
    return &add_messages<T, false>;
  } else {
    return width == kVectors * kLanes<T> ? &add_messages<T, false, kVectors>
                                         : loop_for<T, kVectors / 2>(width);
  }
}

/// Makes results of the sums, in the steps that `spmm_rows` takes.
template <class T>
void finish(const PushProblem problem, const Sums<T> sums) {
  const int64_t in_turn = sums.width - sums.odd_width;
  const auto* const scale = static_cast<const T*>(problem.scale);
  const auto* const addend = static_cast<const T*>(problem.addend);
  for (int64_t row = 0; row < problem.num_receivers; ++row) {
    T* const out = sums.out + (row * sums.width);
    const auto count = static_cast<T>(sums.counts[row] > 0 ? sums.counts[row] : 1);
    for (int64_t at = 0; at < sums.width; at += kLanes<T>) {
      Vec<T> sum = load(out + at);
      if (at >= in_turn) sum += load(sums.odd + (row * sums.odd_width) + (at - in_turn));
      if (problem.averages) sum /= count;
      if (scale != nullptr) sum *= scale[row];
      if (addend != nullptr) sum += load(addend + (row * problem.addend_stride) + at);
      store(out + at, sum);
    }
  }
}

/// The functions above take copies, so that the compiler knows that no store changes them.
template <class T>
bool push(const PushProblem& problem, std::int32_t* counts, void* spare, Fault fault) {
  if (problem.width % kLanes<T> != 0) return false;
  const Sums<T> sums{static_cast<T*>(problem.out), static_cast<T*>(spare), counts, problem.width,
                     alternating_columns<T>(problem)};
  __builtin_memset(sums.out, 0, problem.num_receivers * sums.width * sizeof(T));
  __builtin_memset(sums.odd, 0, problem.num_receivers * sums.odd_width * sizeof(T));
  (problem.has_wide_factors ? &add_messages<T, true> : loop_for<T>(sums.width))(problem, sums,
                                                                                fault);
  for (int64_t row = 0; row < problem.num_receivers; ++row) {
    if (counts[row] > kTermsInPart) return false;
  }
  if (sums.odd_width > 0 || problem.averages || problem.scale != nullptr ||
      problem.addend != nullptr) {
    finish(problem, sums);
  }
  return true;
}

}  // namespace

template <>
bool push_rows<kIsa>(const PushProblem& problem, std::int32_t* counts, void* spare, Fault fault) {
  return (problem.dtype == DType::kFloat64 ? push<double> : push<float>)(problem, counts, spare,
                                                                         fault);
}

}  // namespace edgewise::cpu
