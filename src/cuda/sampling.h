#pragma once

#include <span>

#include "edgewise/blocks.h"
#include "edgewise/context.h"
#include "ops/labor_row.h"
#include "ops/racing.h"
#include "ops/sampling_problem.h"
#include "ops/walking.h"

// The sampling ops, on arguments whose shapes have been checked.
namespace edgewise::cuda {

/// The arguments of `sample_block`, or with no `seeds` those of `pick_neighbors`.
struct LayerProblem {
  const char* caller;
  std::span<const PickRequest> requests;
  /// One for each request, without its output.
  std::span<const CountProblem> counts;
  std::span<const NodeSet> seeds;
  std::span<const int64_t> far_types;
  /// For `race_neighbors`, which has one request.
  const RaceRules* race = nullptr;
};

void run(const Context& context, const CountProblem& problem);
void run(const Context& context, const PickProblem& problem);
void run(const Context& context, const GatherProblem& problem);
void run(const Context& context, const VisitsProblem& problem);

Block sample_layer(const Context& context, const LayerProblem& problem,
                   const AllocateIds& allocate);
Numbering renumber(const Context& context, std::span<const NodeSet> sets,
                   std::span<const IdList> lists, const AllocateIds& allocate);

/// The relations, the metapath and `stop` are in the host's memory.
void random_walk(const Context& context, const WalkProblem& problem,
                 std::span<const Picker> relations, Ids metapath, const double* stop);
void node2vec_walk(const Context& context, const WalkProblem& problem,
                   const SecondOrderStep& choose);
void labor(const Context& context, const LaborProblem& problem);

}  // namespace edgewise::cuda
