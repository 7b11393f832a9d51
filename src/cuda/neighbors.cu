#include "cuda/far_ends.cuh"
#include "cuda/hubs.cuh"
#include "cuda/sampling.h"

// A thread picks for one seed, and a warp for a hub whose every edge has to be looked at. Uniform
// picks read two offsets and nothing else, so the far ends, which may have to cross the bus, are
// read afterwards with a thread for each.
namespace edgewise::cuda {
namespace {

// Small blocks spread the few seeds of a first layer over all multiprocessors.
constexpr int kSeedBlock = 64;

/// With `kLanes` threads for each seed, of which each launch takes its own kind.
template <int kLanes>
struct Count {
  CountProblem problem;

  __device__ void operator()() const {
    const int64_t seed = thread_index() / kLanes;
    if (seed >= problem.num_seeds) return;
    const int64_t node = id_at(problem.seeds, seed);
    const Row row(problem.picker, node);
    const bool is_shared = problem.picker.fanout != 0 && is_weighted_hub(problem.picker, row);
    if constexpr (kLanes == 1) {
      if (!is_shared) problem.counts[seed] = row.count();
    } else if (is_shared) {
      const int64_t count = row.count(WeightedHub(problem.picker, node).survey());
      if (lane_index() == 0) problem.counts[seed] = count;
    }
  }
};

template <int kLanes>
struct Pick {
  [[maybe_unused]] static constexpr int kRegisters = 128;

  PickProblem problem;
  int64_t* all_ranks;
  bool has_warps;

  __device__ void operator()() const {
    const int64_t seed = thread_index() / kLanes;
    if (seed >= problem.slots.count) return;
    int64_t begin = 0;
    const int64_t count = slots_of(problem.slots, seed, begin);
    if (count == 0) return;
    const int64_t node = id_at(problem.seeds, seed);
    const Row row(problem.picker, node);
    const Random random(problem.picker.key, seed);
    int64_t* ranks = all_ranks == nullptr ? nullptr : all_ranks + begin;
    const bool is_shared = has_warps && is_for_warp(problem.picker, row, count);
    if constexpr (kLanes == 1) {
      if (!is_shared) row.pick(random, count, problem.positions + begin, ranks);
    } else if (is_shared) {
      pick_from_hub(problem.picker, node, random, count, problem.positions + begin, ranks);
    }
  }
};

}  // namespace

void run(const Context& context, const CountProblem& problem) {
  const Launcher launcher("pick_neighbors", context);
  launcher.launch({problem.num_seeds, kSeedBlock}, Count<1>{problem});
  if (!problem.picker.weights.given) return;
  launcher.launch({problem.num_seeds * kWarp, kSeedBlock}, Count<kWarp>{problem});
}

void run(const Context& context, const PickProblem& problem) {
  const Launcher launcher("pick_neighbors", context);
  const Picker& picker = problem.picker;
  const int64_t seeds = problem.slots.count;
  auto* ranks = launcher.allocate<int64_t>(uses_ranks(picker) ? problem.slots.edges : 0);
  const bool has_warps = picker.weights.given || picker.fanout < 0;
  launcher.launch({seeds, kSeedBlock}, Pick<1>{problem, ranks, has_warps});
  if (has_warps) launcher.launch({seeds * kWarp, kSeedBlock}, Pick<kWarp>{problem, ranks, true});
  launcher.launch({problem.slots.edges}, WriteNodes{problem});
}

}  // namespace edgewise::cuda
