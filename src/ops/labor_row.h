#pragma once

#include <cfloat>
#include <cmath>
#include <numbers>

#include "edgewise/labor.h"
#include "ops/ids.h"
#include "ops/random.h"

// Layer-neighbour sampling in one row, for the CPU and CUDA back ends.
//
// An edge t -> s is picked when t's variate is at most c_s * pi_t. The scale c_s makes the variance
// of the row's weighted mean that of neighbour sampling with the same fan-out.
namespace edgewise {

/// A uniform variate for each node. With two keys it turns smoothly from one variate to the other.
struct NodeVariates {
  std::uint64_t key;
  bool has_next_key;
  std::uint64_t next_key;
  double progress;

  [[nodiscard]] EDGEWISE_HOST_DEVICE double of(int64_t node) const {
    if (!has_next_key) return Random(key, node).unit();
    const double angle = progress * std::numbers::pi / 2;
    const double blend = (std::cos(angle) * normal(Random(key, node))) +
                         (std::sin(angle) * normal(Random(next_key, node)));
    return std::erfc(-blend / std::numbers::sqrt2) / 2;
  }

  EDGEWISE_HOST_DEVICE static double normal(Random random) {
    const double radius = std::sqrt(-2 * std::log(random.unit()));
    return radius * std::cos(2 * std::numbers::pi * random.unit());
  }
};

inline NodeVariates variates_of(const LaborRule& rule) {
  return {rule.key, rule.next_key.has_value(), rule.next_key.value_or(0), rule.progress};
}

/// A LaborRule and its candidates, as plain data.
struct LaborProblem {
  int64_t fanout;
  /// At most this many rounds of importance sampling.
  int64_t rounds;
  bool until_converged;
  NodeVariates variates;
  Rows rows;
  Ids nodes;
  Ids labels;
  const double* weights;
  /// Holds pi for each edge, then the probability of picking it, and in the end the result.
  double* importances;
};

inline constexpr int64_t kMostLaborRounds = 100;

/// Whether the expected number of nodes has all but stopped falling.
inline bool has_converged(double now, double before) {
  constexpr double kLeastGain = 1e-4;
  return now >= before * (1 - kLeastGain);
}

/// The `Team` is the threads that share the row. Each has a `lane()` below `kLanes`, and they all
/// get the same result from `sum` and `largest`.
template <class Team>
class LaborRow {
 public:
  EDGEWISE_HOST_DEVICE LaborRow(const LaborProblem& problem, int64_t begin, int64_t end)
      : problem_(&problem),
        chances_(problem.importances),
        first_(begin + Team::lane()),
        end_(end),
        degree_(static_cast<double>(end - begin)) {
    if (problem.weights == nullptr || begin == end) return;
    double own = 0;
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) {
      own = own < problem.weights[edge] ? problem.weights[edge] : own;
    }
    largest_ = Team::largest(own);
  }

  EDGEWISE_HOST_DEVICE void start() const {
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) chances_[edge] = weight(edge);
    scale(problem_->weights == nullptr);
  }

  /// A node is sampled with the `highest` probability among its edges, so the others may as well
  /// rise to that, which lets the scale of the row fall.
  EDGEWISE_HOST_DEVICE void rise_to(const double* highest) const {
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) {
      const int64_t label = id_at(problem_->labels, edge);
      if (label >= 0 && label < problem_->rows.edges) chances_[edge] = highest[label];
    }
    scale(false);
  }

  EDGEWISE_HOST_DEVICE void pick() const {
    const LaborProblem problem = *problem_;
    double picks = 0;
    double total = 0;
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) {
      const double chance = chances_[edge];
      const bool is_picked =
          chance >= 1 || problem.variates.of(id_at(problem.nodes, edge)) < chance;
      // The outcome cannot be predicted, so it is a factor and not a branch.
      const auto picked = static_cast<double>(is_picked);
      total += chances_[edge] = picked * weight(edge) / (chance < DBL_MIN ? DBL_MIN : chance);
      picks += picked;
    }
    picks = Team::sum(picks);
    total = Team::sum(total);
    const double factor = total > 0 ? picks / total : 0;
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) chances_[edge] *= factor;
  }

 private:
  static constexpr int kMostScaleSteps = 64;

  EDGEWISE_HOST_DEVICE static double at_most_one(double value) { return value < 1 ? value : 1; }

  /// Relative to the row's largest, so that the squares neither overflow nor vanish.
  [[nodiscard]] EDGEWISE_HOST_DEVICE double weight(int64_t edge) const {
    return problem_->weights == nullptr ? 1 : problem_->weights[edge] / largest_;
  }

  /// Solves sum(w^2 / min(1, c pi)) = sum(w^2) + sum(w)^2 (1/fanout - 1/degree) for c, and
  /// multiplies pi by it. Each step is exact unless it caps further edges at 1.
  EDGEWISE_HOST_DEVICE void scale(bool is_uniform) const {
    const auto fanout = static_cast<double>(problem_->fanout);
    if (fanout < 0 || degree_ <= fanout || is_uniform) {
      const double chance = fanout < 0 ? 1 : at_most_one(fanout / degree_);
      for (int64_t edge = first_; edge < end_; edge += Team::kLanes) chances_[edge] = chance;
      return;
    }
    double sum = 0;
    double squares = 0;
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) {
      sum += weight(edge);
      squares += weight(edge) * weight(edge);
    }
    sum = Team::sum(sum);
    const double target = Team::sum(squares) + (sum * sum * ((1 / fanout) - (1 / degree_)));
    double factor = 0;
    for (int step = 0; step < kMostScaleSteps; ++step) {
      double capped = 0;
      double free = 0;
      for (int64_t edge = first_; edge < end_; edge += Team::kLanes) {
        const double square = weight(edge) * weight(edge);
        if (factor * chances_[edge] >= 1) {
          capped += square;
        } else if (square > 0) {
          free += square / chances_[edge];
        }
      }
      free = Team::sum(free);
      const double next = free / (target - Team::sum(capped));
      if (!(next > factor)) break;
      factor = next;
    }
    for (int64_t edge = first_; edge < end_; edge += Team::kLanes) {
      chances_[edge] = at_most_one(factor * chances_[edge]);
    }
  }

  const LaborProblem* problem_;
  double* chances_;
  int64_t first_;
  int64_t end_;
  double degree_;
  double largest_ = 1;
};

}  // namespace edgewise
