#pragma once

#include "cuda/launch.cuh"
#include "ops/racing.h"

// The two passes of `race_neighbors`, in the place of those of `pick_neighbors`.
namespace edgewise::cuda {

void count_in_race(const Launcher& launcher, const CountProblem& problem, const RaceRules& rules);
void pick_in_race(const Launcher& launcher, const PickProblem& problem, const RaceRules& rules);

}  // namespace edgewise::cuda
