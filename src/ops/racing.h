#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "ops/labor_row.h"
#include "ops/picking.h"

// The race in one row. The CPU and CUDA back ends both run this, and so pick the same edges.
namespace edgewise {

/// A checked Period. Without `times`, it admits everything.
struct TimeFilter {
  DType dtype;
  const void* times;
  int64_t count;
  const void* before;
  const void* after;

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool has_integers() const {
    return dtype == DType::kInt32 || dtype == DType::kInt64;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool admits(int64_t seed, int64_t id) const {
    if (has_integers()) return is_within(seed, id_at({times, dtype == DType::kInt64}, id));
    if (dtype == DType::kFloat64) return is_within(seed, static_cast<const double*>(times)[id]);
    return is_within<double>(seed, static_cast<const float*>(times)[id]);
  }

  template <class Time>
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_within(int64_t seed, Time time) const {
    return time < static_cast<const Time*>(before)[seed] &&
           (after == nullptr || time > static_cast<const Time*>(after)[seed]);
  }
};

/// A checked Race.
struct RaceRules {
  TimeFilter of_nodes;
  TimeFilter of_edges;
  /// The fan-out of the rule that thins the rows, or -1.
  int64_t thinned_to;
  NodeVariates variates;
  bool shares_luck;
  double progress;
  std::uint64_t next_key;
};

/// An edge that takes part, and the time at which it ends its latest lap.
struct Runner {
  double finish;
  int64_t position;
  double weight;
  Random luck;
};

/// The edges of one seed.
class RaceRow {
 public:
  EDGEWISE_HOST_DEVICE RaceRow(const Picker& picker, const RaceRules& rules, int64_t seed,
                               int64_t node)
      : picker_(&picker), rules_(&rules), seed_(seed), row_(picker, node) {
    if (rules.thinned_to < 0) return;
    const auto degree = static_cast<double>(row_.survey().eligible);
    if (degree > 0) chance_ = static_cast<double>(rules.thinned_to) / degree;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t begin() const { return row_.begin(); }
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t end() const { return row_.end(); }

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool replaces() const {
    return picker_->choice == Choice::kWithReplacement && picker_->fanout >= 0;
  }

  /// That an edge outlasts the thinning, which it does if its far end's variate is lower.
  [[nodiscard]] EDGEWISE_HOST_DEVICE double chance() const { return chance_; }

  /// 0 for an edge that does not take part, and a PickFault for one that is at fault.
  [[nodiscard]] EDGEWISE_HOST_DEVICE double weight(int64_t position) const {
    const Neighbours& graph = picker_->graph;
    int verdict = judge(rules_->of_edges, graph.edge_ids, position);
    if (verdict > 0) verdict = judge(rules_->of_nodes, graph.nodes, position);
    if (verdict <= 0) return verdict;
    if (chance_ < 1 && rules_->variates.of(id_at(graph.nodes, position)) >= chance_) return 0;
    const double given = row_.weight(position);
    return given >= 0 && given <= DBL_MAX ? given : static_cast<double>(kBadWeight);
  }

  /// How many uniform draws to try before a race, whose scan of a long row they spare. They treat
  /// all eligible edges alike, so that giving up after these favours none.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t blind_draws() const {
    const int64_t draws = (end() - begin()) / kEdgesPerDraw;
    const int64_t fanout = picker_->fanout;
    const bool are_alike = !picker_->weights.given && !rules_->shares_luck;
    return are_alike && fanout > 0 && fanout <= draws && fanout <= kMostBlindPicks ? draws : 0;
  }

  /// Adds a blind draw to the `done` picks, unless it is a forbidden repeat. Returns their number.
  EDGEWISE_HOST_DEVICE int64_t accept(int64_t position, int64_t* picks, int64_t done) const {
    for (int64_t i = 0; i < done && !replaces(); ++i) {
      if (picks[i] == position) return done;
    }
    picks[done] = position;
    return done + 1;
  }

  /// An edge after its first lap. Unless luck is shared, it takes one draw from `random`.
  EDGEWISE_HOST_DEVICE Runner start(int64_t position, double weight, Random& random) const {
    Runner runner = line_up(position, weight, random);
    run_lap(runner);
    return runner;
  }

  /// `start` without the lap.
  EDGEWISE_HOST_DEVICE Runner line_up(int64_t position, double weight, Random& random) const {
    return {0, position, weight,
            rules_->shares_luck ? luck_of_node(id_at(picker_->graph.nodes, position))
                                : Random(random.bits(), 0)};
  }

  /// No more than the time of a runner's first lap, but without a logarithm.
  [[nodiscard]] EDGEWISE_HOST_DEVICE double soonest_finish(Runner runner) const {
    const double variate = runner.luck.unit();
    return only_order_counts() ? -variate : (1 - variate) / runner.weight;
  }

  /// A lap takes an exponential time, so each runner wins in proportion to its weight. With
  /// replacement the winner goes on running.
  EDGEWISE_HOST_DEVICE void run_lap(Runner& runner) const {
    const double variate = runner.luck.unit();
    runner.finish += only_order_counts() ? -variate : -std::log(variate) / runner.weight;
  }

 private:
  static constexpr int64_t kEdgesPerDraw = 8;
  // Blind draws are compared with all earlier ones.
  static constexpr int64_t kMostBlindPicks = 64;

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool only_order_counts() const {
    return !picker_->weights.given && !replaces();
  }

  /// 1 if the filter admits the edge, 0 if not, or kBadStructure.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int judge(const TimeFilter& filter, Ids ids,
                                               int64_t position) const {
    if (filter.times == nullptr) return 1;
    const int64_t id = id_at(ids, position);
    if (id < 0 || id >= filter.count) return kBadStructure;
    return filter.admits(seed_, id) ? 1 : 0;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Random luck_of_node(int64_t node) const {
    Random luck(picker_->key, node);
    if (rules_->progress <= 0) return luck.after(1);
    if (luck.unit() >= rules_->progress) return luck;
    Random next(rules_->next_key, node);
    next.unit();  // which will decide when the node moves on from that key
    return next;
  }

  const Picker* picker_;
  const RaceRules* rules_;
  int64_t seed_;
  Row row_;
  double chance_ = 1;
};

}  // namespace edgewise
