#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "edgewise/context.h"
#include "ops/labor_row.h"
#include "ops/racing.h"
#include "ops/sampling_problem.h"
#include "ops/walking.h"

// The sampling ops, on arguments whose shapes have been checked.
namespace edgewise::cpu {

struct IdsToLabel {
  Ids ids;
  int64_t count;
  IdsOut labels;
};

/// All of its arrays have one id type.
struct RelabelProblem {
  int64_t bound;
  Ids known;
  int64_t num_known;
  std::span<const IdsToLabel> lists;
  /// Whether unknown ids get new labels, which are listed in `unique`.
  bool extends;
  IdsOut unique;
};

struct Relabelled {
  int64_t labels;
  /// The first list with an id that got no label.
  std::optional<int64_t> incomplete_list;
};

inline int64_t count_ids(const RelabelProblem& problem) {
  int64_t count = 0;
  for (const IdsToLabel& list : problem.lists) count += list.count;
  return count;
}

void run(const Context& context, const CountProblem& problem);
void run(const Context& context, const PickProblem& problem);
void run(const Context& context, const GatherProblem& problem);
void run(const Context& context, const VisitsProblem& problem);

Relabelled relabel(const Context& context, const RelabelProblem& problem);
void random_walk(const Context& context, const WalkProblem& problem,
                 std::span<const Picker> relations, Ids metapath, const double* stop);
void node2vec_walk(const Context& context, const WalkProblem& problem,
                   const SecondOrderStep& choose);
void labor(const Context& context, const LaborProblem& problem);
/// The `problem` needs no output.
Picks race(const Context& context, const char* caller, const CountProblem& problem,
           const RaceRules& rules, const AllocateIds& allocate);

}  // namespace edgewise::cpu
