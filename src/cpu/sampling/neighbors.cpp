#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/sampling/sampling.h"
#include "cpu/sampling/uniform.h"
#include "cpu/sampling/weights.h"
#include "ops/picking.h"

namespace edgewise::cpu {
namespace {

// The problem is a copy so that the compiler knows that no store changes it.
void pick_range(const PickProblem problem, Range seeds) {  // NOLINT(performance-*)
  const Picker& picker = problem.picker;
  std::vector<int64_t> ranks;
  int64_t picked = 0;
  int64_t read_up_to = INT64_MAX;
  // Far ends are fetched as soon as they are picked, and read once they have had time to arrive.
  const auto write_nodes = [&](int64_t end) {
    for (; read_up_to < end; ++read_up_to) write_node(problem, read_up_to);
  };
  for (int64_t seed = seeds.begin; seed < seeds.end; ++seed) {
    int64_t begin = 0;
    const int64_t count = slots_of(problem.slots, seed, begin);
    if (count == 0) continue;
    if (uses_ranks(picker)) ranks.resize(std::max<std::size_t>(ranks.size(), count));
    int64_t* out = problem.positions + begin;
    row_of(picker, problem.seeds, seed, seeds.end)
        .pick(Random(picker.key, seed), count, out, ranks.data());
    read_up_to = std::min(read_up_to, begin);
    picked = begin + count;
    for (int64_t slot = begin; slot < picked; ++slot) {
      prefetch(picker.graph.nodes, problem.positions[slot]);
      write_nodes(slot - (2 * kLookahead));
    }
  }
  write_nodes(picked);
}

/// `pick_range` where every edge is taken, so that the far ends are read in runs.
void take_range(const PickProblem problem, Range seeds) {  // NOLINT(performance-*)
  constexpr int64_t kRowsAhead = 8;
  const Picker& picker = problem.picker;
  for (int64_t seed = seeds.begin; seed < seeds.end; ++seed) {
    const Row later(picker, id_at(problem.seeds, std::min(seed + kRowsAhead, seeds.end - 1)));
    prefetch(picker.graph.nodes, later.begin());
    prefetch(picker.graph.nodes, later.end() - 1);
    int64_t slot = 0;
    const int64_t count = slots_of(problem.slots, seed, slot);
    const Row row = row_of(picker, problem.seeds, seed, seeds.end);
    for (int64_t at = row.begin(); at < row.begin() + count; ++at, ++slot) {
      problem.positions[slot] = at < row.end() ? at : -1;
      set_id(problem.nodes, slot, at < row.end() ? id_at(picker.graph.nodes, at) : -1);
    }
  }
}

/// `pick_range` where the positions are known.
void follow_range(const PickProblem problem, Range seeds) {  // NOLINT(performance-*)
  const int64_t end = id_at(problem.slots.offsets, seeds.end);
  for (int64_t slot = id_at(problem.slots.offsets, seeds.begin); slot < end; ++slot) {
    prefetch(problem.picker.graph.nodes, problem.positions[std::min(slot + kLookahead, end - 1)]);
    write_node(problem, slot);
  }
}

}  // namespace

void run(const Context& context, const CountProblem& problem) {
  for_ranges(context, problem.num_seeds, seed_cost(problem.picker), [&](Range seeds) {
    const Picker picker = problem.picker;
    if (is_small_uniform(picker, problem.seeds)) {
      count_uniformly(problem, seeds);
      return;
    }
    for (int64_t seed = seeds.begin; seed < seeds.end; ++seed) {
      problem.counts[seed] = row_of(picker, problem.seeds, seed, seeds.end).count();
    }
  });
}

void pick_some(const PickProblem& problem, Range seeds) {
  const Picker& picker = problem.picker;
  const bool takes_all = picker.fanout < 0 && !picker.weights.given && picker.num_excluded == 0 &&
                         picker.choice < Choice::kLargest;
  if (problem.has_positions) {
    follow_range(problem, seeds);
  } else if (is_small_uniform(picker, problem.seeds)) {
    pick_uniformly(problem, seeds);
  } else {
    (takes_all ? take_range : pick_range)(problem, seeds);
  }
}

void run(const Context& context, const PickProblem& problem) {
  if (problem.slots.edges == 0) return;
  for_row_ranges(context, problem.slots,
                 problem.has_positions ? kRandomRead : seed_cost(problem.picker),
                 [&](Range seeds) { pick_some(problem, seeds); });
}

}  // namespace edgewise::cpu
