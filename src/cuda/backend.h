#pragma once

#include "edgewise/context.h"
#include "ops/problem.h"

namespace edgewise::cuda {

inline constexpr bool kCompiled = EDGEWISE_CUDA_VERSION > 0;

void run(const Context& context, const SpmmProblem& problem);
void run(const Context& context, const ScatterProblem& problem);
void run(const Context& context, const SddmmProblem& problem);
void run(const Context& context, const SoftmaxProblem& problem);
void run(const Context& context, const AttentionProblem& problem);
void run(const Context& context, const AttentionBackwardProblem& problem);

/// As edgewise::cuda_problem.
const char* problem(int device_index);

}  // namespace edgewise::cuda
