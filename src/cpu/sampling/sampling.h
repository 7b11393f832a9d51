#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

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
  /// If given with `extends`, it is called before a list is read. False ends the numbering.
  std::function<bool(int64_t list)> await;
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

/// The part of `run` for some `seeds`, on this thread.
void pick_some(const PickProblem& problem, Range seeds);

Relabelled relabel(const Context& context, const RelabelProblem& problem);

/// Whether `pick_and_number` pays.
bool numbers_while_picking(const Context& context, std::span<const PickProblem> problems);
/// Runs the `problems`, and replaces the far ends of each with their labels in the set of its far
/// type. All `sets` extend, and come without lists. Returns the number of labels of each.
std::vector<int64_t> pick_and_number(const Context& context, std::span<const PickProblem> problems,
                                     std::span<const int64_t> far_types,
                                     std::span<const RelabelProblem> sets);

void random_walk(const Context& context, const WalkProblem& problem,
                 std::span<const Picker> relations, Ids metapath, const double* stop);
void node2vec_walk(const Context& context, const WalkProblem& problem,
                   const SecondOrderStep& choose);
void labor(const Context& context, const LaborProblem& problem);
/// The `problem` needs no output.
Picks race(const Context& context, const char* caller, const CountProblem& problem,
           const RaceRules& rules, const AllocateIds& allocate);

}  // namespace edgewise::cpu
