#include "cuda/far_ends.cuh"
#include "cuda/hubs.cuh"
#include "cuda/race.cuh"

// A warp takes each seed, and looks at 32 of its edges or draws at a time. Its first lane keeps
// the picks.
namespace edgewise::cuda {
namespace {

constexpr int kRaceBlock = 2 * kWarp;

/// The edges that take part, or a PickFault. Counting may stop once there are `enough`.
__device__ int64_t count_runners(const RaceRow& row, int64_t enough) {
  int64_t count = 0;
  for (int64_t first = row.begin(); first < row.end() && count < enough; first += kWarp) {
    const int64_t position = first + lane_index();
    const double weight = position < row.end() ? row.weight(position) : 0;
    if (any_in_warp(weight < 0)) {
      return any_in_warp(weight == static_cast<double>(kBadWeight)) ? kBadWeight : kBadStructure;
    }
    count += __popc(lanes_where(weight > 0));
  }
  return count;
}

struct CountRunners {
  [[maybe_unused]] static constexpr int kRegisters = 128;

  CountProblem problem;
  RaceRules rules;

  __device__ void operator()() const {
    const int64_t seed = thread_index() / kWarp;
    if (seed >= problem.num_seeds) return;
    const int64_t count = count_for(seed, id_at(problem.seeds, seed));
    if (lane_index() == 0) problem.counts[seed] = count;
  }

  [[nodiscard]] __device__ int64_t count_for(int64_t seed, int64_t node) const {
    const Picker& picker = problem.picker;
    if (node < 0 || node >= picker.graph.rows.count) return kBadSeed;
    if (picker.fanout == 0) return 0;
    const RaceRow row(picker, rules, seed, node);
    const bool reads_all = picker.fanout < 0 || picker.weights.given;
    const int64_t runners = count_runners(row, reads_all ? INT64_MAX : picker.fanout);
    if (runners <= 0 || picker.fanout < 0) return runners;
    return row.replaces() ? picker.fanout : min(runners, picker.fanout);
  }
};

/// Whether blind draws found `count` eligible edges.
__device__ bool draw_blindly(const RaceRow& row, Random random, int64_t count, int64_t* out) {
  const int64_t draws = row.blind_draws();
  const auto drawn = [&](int64_t draw) {
    return row.begin() + random.after(draw).below(row.end() - row.begin());
  };
  int64_t done = 0;
  for (int64_t first = 0; first < draws && done < count; first += kWarp) {
    const int64_t draw = first + lane_index();
    unsigned hits = lanes_where(draw < draws && row.weight(drawn(draw)) > 0);
    for (; lane_index() == 0 && hits != 0 && done < count; hits &= hits - 1) {
      done = row.accept(drawn(first + lowest_lane(hits)), out, done);
    }
    done = from_lane(0, done);
  }
  return done == count;
}

/// Lists the `count` laps that end first. The first lane is shown only those runners that beat the
/// worst on its list, which soon are few.
__device__ int64_t take_winners(const RaceRow& row, Random random, int64_t count, int64_t* out,
                                int64_t* ranks) {
  const bool keeps_list = lane_index() == 0;
  Shortlist list(out, ranks, count);
  int64_t worst = INT64_MAX;
  for (int64_t first = row.begin(); first < row.end(); first += kWarp) {
    const int64_t position = first + lane_index();
    const double weight = position < row.end() ? row.weight(position) : 0;
    const unsigned runners = lanes_where(weight > 0);
    Random luck = random.after(count_before(runners));
    random = random.after(__popc(runners));
    const Runner own = weight > 0 ? row.start(position, weight, luck) : Runner{0, 0, 0, luck};
    const bool has_chance = weight > 0 && rank_of(own.finish) <= worst;
    for (unsigned left = lanes_where(has_chance); left != 0; left &= left - 1) {
      Runner runner = from_lane(lowest_lane(left), own);
      while (keeps_list && list.takes(rank_of(runner.finish))) {
        list.offer(runner.position, rank_of(runner.finish));
        if (!row.replaces()) break;
        row.run_lap(runner);
      }
    }
    worst = from_lane(0, keeps_list && list.size() == count ? ranks[0] : INT64_MAX);
  }
  if (keeps_list) list.sort();
  return from_lane(0, list.size());
}

struct PickRunners {
  [[maybe_unused]] static constexpr int kRegisters = 128;

  PickProblem problem;
  RaceRules rules;
  int64_t* ranks;

  __device__ void operator()() const {
    const int64_t seed = thread_index() / kWarp;
    if (seed >= problem.slots.count) return;
    int64_t begin = 0;
    const int64_t count = slots_of(problem.slots, seed, begin);
    if (count == 0) return;
    const Picker& picker = problem.picker;
    const RaceRow row(picker, rules, seed, id_at(problem.seeds, seed));
    const Random random(picker.key, seed);
    int64_t* out = problem.positions + begin;
    const bool is_full = count == picker.fanout;
    if (is_full && draw_blindly(row, random, count, out)) return;
    __syncwarp();  // Other lanes may now overwrite what the first one has drawn.
    const bool has_losers = is_full && (row.replaces() || count_runners(row, count + 1) > count);
    const int64_t done =
        has_losers ? take_winners(row, random.after(row.blind_draws()), count, out, ranks + begin)
                   : take_all(row, count, out);
    for (int64_t slot = done + lane_index(); slot < count; slot += kWarp) out[slot] = -1;
  }
};

}  // namespace

void count_in_race(const Launcher& launcher, const CountProblem& problem, const RaceRules& rules) {
  launcher.launch({problem.num_seeds * kWarp, kRaceBlock}, CountRunners{problem, rules});
}

void pick_in_race(const Launcher& launcher, const PickProblem& problem, const RaceRules& rules) {
  auto* ranks = launcher.allocate<int64_t>(problem.picker.fanout < 0 ? 0 : problem.slots.edges);
  launcher.launch({problem.slots.count * kWarp, kRaceBlock}, PickRunners{problem, rules, ranks});
  launcher.launch({problem.slots.edges}, WriteNodes{problem});
}

}  // namespace edgewise::cuda
