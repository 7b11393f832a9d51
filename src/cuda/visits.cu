#include "cuda/sampling.h"
#include "cuda/warp.cuh"

// Each row counts its visits in a hash table. A warp then takes the best of what is left in it,
// once for each slot, so the result does not depend on where a node landed in the table.
namespace edgewise::cuda {
namespace {

/// Open addressing, at most half full. Row r has the entries from r times `size` on.
struct Tables {
  int64_t size;
  Word* nodes;
  unsigned* counts;
};

struct CountVisits {
  VisitsProblem problem;
  Tables tables;

  __device__ void operator()() const {
    const int64_t row = thread_index() / problem.width;
    if (row >= problem.rows) return;
    const int64_t visited = id_at(problem.visits, thread_index());
    if (visited < 0) return;
    const auto node = static_cast<Word>(visited);
    for (int64_t at = Random(0, node).below(tables.size);; at = at + 1 < tables.size ? at + 1 : 0) {
      const int64_t entry = (row * tables.size) + at;
      const Word holder = atomicCAS(tables.nodes + entry, kNothing, node);
      if (holder != kNothing && holder != node) continue;
      atomicAdd(tables.counts + entry, 1U);
      return;
    }
  }
};

struct Visited {
  int64_t count;
  int64_t node;

  /// The higher node wins a tie, as on the CPU.
  [[nodiscard]] __device__ bool beats(const Visited& other) const {
    return count != other.count ? count > other.count : node > other.node;
  }
};

struct TakeMostVisited {
  VisitsProblem problem;
  Tables tables;

  __device__ void operator()() const {
    const int64_t row = thread_index() / kWarp;
    if (row >= problem.rows) return;
    Visited last{INT64_MAX, 0};
    for (int64_t slot = 0; slot < problem.slots; ++slot) {
      if (last.count > 0) last = best_after(row, last);
      if (lane_index() != 0) continue;
      set_id(problem.nodes, (row * problem.slots) + slot, last.node);
      set_id(problem.counts, (row * problem.slots) + slot, last.count);
    }
  }

  /// An empty entry reads as no visits to the node -1, which is also the result if none is left.
  [[nodiscard]] __device__ Visited best_after(int64_t row, const Visited& last) const {
    Visited best{0, -1};
    for (int64_t at = lane_index(); at < tables.size; at += kWarp) {
      const int64_t entry = (row * tables.size) + at;
      const Visited own{tables.counts[entry], static_cast<int64_t>(tables.nodes[entry])};
      if (last.beats(own) && own.beats(best)) best = own;
    }
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const Visited other = exchange(best, distance);
      if (other.beats(best)) best = other;
    }
    return best;
  }
};

}  // namespace

void run(const Context& context, const VisitsProblem& problem) {
  const Launcher launcher("most_visited", context);
  const int64_t size = int64_t{2} * launcher.narrow_width(problem.width);
  const Tables tables{size, launcher.allocate_ones<Word>(problem.rows * size),
                      launcher.allocate<unsigned>(problem.rows * size)};
  launcher.zero(tables.counts, problem.rows * size);
  launcher.launch({problem.rows * problem.width}, CountVisits{problem, tables});
  launcher.launch({problem.rows * kWarp}, TakeMostVisited{problem, tables});
}

}  // namespace edgewise::cuda
