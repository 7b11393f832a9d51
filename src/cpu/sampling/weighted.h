#pragma once

#include <cstdint>
#include <vector>

#include "edgewise/context.h"
#include "ops/sampling_problem.h"

// Weights are stored by edge id, so each is a cache miss. This reads them once: it picks while it
// counts, and keeps the picks until there is an output for them. They are those that `Row` gives.
namespace edgewise::cpu {

class WeightedPicks {
 public:
  /// Whether the edges are drawn by weight, and not so often that a count might be refused.
  static bool suit(const CountProblem& problem);

  /// Fills in the counts of the `problem`.
  WeightedPicks(const Context& context, const CountProblem& problem);

  /// Writes the positions of all picks, end to end.
  void write(const Context& context, int64_t* positions) const;

 private:
  std::vector<std::vector<int64_t>> parts_;
};

}  // namespace edgewise::cpu
