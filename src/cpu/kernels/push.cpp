#include "cpu/kernels/edges.h"

// SpMM without sorting: each edge adds its message to the output's row. A row gets its terms in the
// order of the edges' ids, as it does from a format that was sorted.
namespace edgewise::cpu {
namespace {

/// Whether the columns are whole vectors, whose terms `spmm_rows` adds one after the other.
template <class T>
bool is_summed_in_turn(int64_t width) {
  const int64_t last_tile = ((width - 1) % (kMostTileVectors * kLanes<T>)) + 1;
  return width % kLanes<T> == 0 && last_tile > kMostAlternatingVectors * kLanes<T>;
}

/// out = update(out, values), for two rows.
template <class T, class Update>
EDGEWISE_INLINE void update_row(T* out, const T* values, int64_t width, const Update& update) {
  for (int64_t at = 0; at < width; at += kLanes<T>) {
    store(out + at, update(load(out + at), load(values + at)));
  }
}

/// The problem is a copy, so that the compiler knows that no store changes it.
template <class T>
bool push(const PushProblem problem, std::int32_t* counts, Fault fault) {
  constexpr int64_t kEdgesAhead = 8;
  const int64_t width = problem.width;
  if (!is_summed_in_turn<T>(width)) return false;
  const Rows& rows = problem.rows;
  for (int64_t edge = 0; edge < rows.edges; ++edge) {
    const int64_t receiver = checked(id_at(problem.receivers, edge), problem.num_receivers, fault);
    if (++counts[receiver] > kTermsInPart) return false;
  }

  auto* const out = static_cast<T*>(problem.out);
  const auto* const factors = static_cast<const T*>(problem.factors);
  const auto row_for = [&](int64_t edge) EDGEWISE_LAMBDA {
    return out + (checked(id_at(problem.receivers, edge), problem.num_receivers, fault) * width);
  };
  const auto send = [&](int64_t sender, int64_t edge) EDGEWISE_LAMBDA {
    prefetch(row_for(smaller(edge + kEdgesAhead, rows.edges - 1)), width);
    const T factor = factors == nullptr ? 1 : factors[problem.has_edge_factors ? edge : sender];
    update_row(row_for(edge), static_cast<const T*>(problem.values) + (sender * width), width,
               [=](Vec<T> sum, Vec<T> value) EDGEWISE_LAMBDA { return sum + (value * factor); });
  };
  __builtin_memset(out, 0, problem.num_receivers * width * sizeof(T));
  if (rows.offsets.data == nullptr) {
    for (int64_t edge = 0; edge < rows.edges; ++edge) {
      send(checked(id_at(problem.senders, edge), problem.num_senders, fault), edge);
    }
  } else {
    for (int64_t sender = 0; sender < rows.count; ++sender) {
      const Range edges = positions(rows, sender, fault);
      for (int64_t edge = edges.begin; edge < edges.end; ++edge) send(sender, edge);
    }
  }
  for (int64_t row = 0; row < problem.num_receivers && problem.scale != nullptr; ++row) {
    const T scale = static_cast<const T*>(problem.scale)[row];
    update_row(out + (row * width), out + (row * width), width,
               [=](Vec<T> sum, Vec<T>) EDGEWISE_LAMBDA { return sum * scale; });
  }
  return true;
}

}  // namespace

template <>
bool push_rows<kIsa>(const PushProblem& problem, std::int32_t* counts, Fault fault) {
  return (problem.dtype == DType::kFloat64 ? push<double> : push<float>)(problem, counts, fault);
}

}  // namespace edgewise::cpu
