#pragma once

#include "cuda/warp.cuh"
#include "ops/picking.h"

// A warp goes through a long row 32 edges at a time, and gets what one thread would.
namespace edgewise::cuda {

#ifndef EDGEWISE_SMALL_CHUNKS
inline constexpr int64_t kLeastHubDegree = 64;
#else
inline constexpr int64_t kLeastHubDegree = 16;
#endif

__device__ inline bool is_hub(const Row& row) { return row.end() - row.begin() >= kLeastHubDegree; }

/// Whether a warp surveys the row and draws from it, as a WeightedHub.
__device__ inline bool is_weighted_hub(const Picker& picker, const Row& row) {
  return picker.weights.given && is_hub(row);
}

/// A Row with weights, of which all threads of a warp call each method, and get the same results.
class WeightedHub : public Row {
 public:
  __device__ WeightedHub(const Picker& picker, int64_t node) : Row(picker, node) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): templates take either class
  [[nodiscard]] __device__ Survey survey() const {
    const Survey own = survey_part(lane_index(), kWarp);
    if (any_in_warp(own.eligible < 0)) return {kBadWeight, 0};
    const int64_t eligible = sum_over_warp(own.eligible);
    return checked({eligible, sum_over_warp(own.total_weight)});
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  __device__ int64_t draw(Random& random, Survey found, int64_t count, int64_t* out) const {
    if (found.eligible <= 0) return 0;
    // The warp holds the 32 edges from `first` on. Each thread knows the weights up to its own.
    int64_t first = begin() - kWarp;
    bool is_eligible = false;
    double passed = 0;
    // The last eligible edge so far, which serves if rounding puts a target past the end.
    int64_t last = -1;
    double above = 1;
    for (int64_t i = 0; i < count; ++i) {
      above = next_above(random, above, count - i);
      const double target = (1 - above) * found.total_weight;
      unsigned reaching = lanes_where(is_eligible && passed > target);
      while (reaching == 0 && first + kWarp < end()) {
        first += kWarp;
        const double own = first + lane_index() < end() ? weight(first + lane_index()) : 0;
        const double before = from_lane(kWarp - 1, passed);
        passed = before + sum_so_far(own);
        is_eligible = own > 0;
        if (const unsigned lanes = lanes_where(is_eligible)) last = first + highest_lane(lanes);
        reaching = lanes_where(is_eligible && passed > target);
      }
      out[i] = reaching != 0 ? first + lowest_lane(reaching) : last;
    }
    return count;
  }
};

/// Whether `pick_from_hub` serves. The other methods read no more edges than they draw.
__device__ inline bool is_for_warp(const Picker& picker, const Row& row, int64_t count) {
  const Row::Method method = row.method(count);
  if (method == Row::Method::kDraws) return is_weighted_hub(picker, row);
  return is_hub(row) && (method == Row::Method::kAll || method == Row::Method::kRace ||
                         method == Row::Method::kBest);
}

/// Lists the edges with a positive weight, of a Row or a RaceRow.
template <class Edges>
__device__ int64_t take_all(const Edges& row, int64_t count, int64_t* out) {
  int64_t done = 0;
  for (int64_t first = row.begin(); first < row.end(); first += kWarp) {
    const int64_t position = first + lane_index();
    const bool is_taken = position < row.end() && row.weight(position) > 0;
    const unsigned taken = lanes_where(is_taken);
    const int64_t slot = done + count_before(taken);
    if (is_taken && slot < count) out[slot] = position;
    done += __popc(taken);
  }
  return min(done, count);
}

/// The lanes rank the edges. The first lane keeps the shortlist, and is shown only those edges
/// that beat the worst on it, which soon are few.
__device__ inline int64_t take_best(const Row& row, Random random, int64_t count, int64_t* out,
                                    int64_t* ranks) {
  const bool races = row.method(count) == Row::Method::kRace;
  const bool keeps_list = lane_index() == 0;
  Shortlist list(out, ranks, count);
  int64_t worst = INT64_MAX;
  for (int64_t first = row.begin(); first < row.end(); first += kWarp) {
    const int64_t position = first + lane_index();
    int64_t rank = 0;
    bool runs = position < row.end();
    if (races) {
      const double rate = runs ? row.weight(position) : 0;
      runs = rate > 0;
      const unsigned runners = lanes_where(runs);
      if (runs) rank = rank_of(Row::time_in_race(random.after(count_before(runners)).unit(), rate));
      random = random.after(__popc(runners));
    } else {
      runs = runs && row.rank_by_weight(position, rank);
    }
    for (unsigned left = lanes_where(runs && rank <= worst); left != 0; left &= left - 1) {
      const int lane = lowest_lane(left);
      const int64_t offered = from_lane(lane, rank);
      if (keeps_list) list.offer(first + lane, offered);
    }
    worst = from_lane(0, keeps_list && list.size() == count ? ranks[0] : INT64_MAX);
  }
  if (keeps_list) races ? list.sort_by_position() : list.sort();
  return from_lane(0, list.size());
}

/// As `Row::pick`.
__device__ inline void pick_from_hub(const Picker& picker, int64_t node, Random random,
                                     int64_t count, int64_t* out, int64_t* ranks) {
  const Row row(picker, node);
  int64_t done = 0;
  if (row.method(count) == Row::Method::kDraws) {
    const WeightedHub hub(picker, node);
    done = hub.draw(random, hub.survey(), count, out);
  } else if (row.method(count) == Row::Method::kAll) {
    done = take_all(row, count, out);
  } else {
    done = take_best(row, random, count, out, ranks);
  }
  for (int64_t slot = done + lane_index(); slot < count; slot += kWarp) out[slot] = -1;
}

}  // namespace edgewise::cuda
