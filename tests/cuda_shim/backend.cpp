// Takes the place of the CPU back end: every problem goes to the CUDA kernels, under the shim.

#include "cpu/messages/backend.h"

#include <stdexcept>

#include "call.h"
#include "cpu/sampling/sampling.h"
#include "cuda/backend.h"
#include "cuda/sampling.h"
#include "edgewise/spmm.h"
#include "ops/typed_problem.h"

namespace edgewise::cpu {
namespace {

template <class Problem>
void run_on_shim(const Problem& problem) {
  shim::Call call;
  cuda::run(call.context, problem);
}

}  // namespace

void run(const Context& /*context*/, const SpmmProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const ScatterProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const SddmmProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const SoftmaxProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const AttentionProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const AttentionBackwardProblem& problem) {
  run_on_shim(problem);
}
void run(const Context& /*context*/, const CountProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const PickProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const GatherProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const TypedProductProblem& problem) { run_on_shim(problem); }
void run(const Context& /*context*/, const TypedOuterProblem& problem) { run_on_shim(problem); }

// The kernels pick for all seeds at once, and the far ends are numbered afterwards.
bool numbers_while_picking(const Context& /*context*/, std::span<const PickProblem> /*problems*/) {
  return false;
}
std::vector<int64_t> pick_and_number(const Context& /*context*/,
                                     std::span<const PickProblem> /*problems*/,
                                     std::span<const int64_t> /*far_types*/,
                                     std::span<const RelabelProblem> /*sets*/) {
  throw std::logic_error("pick_and_number was called without numbers_while_picking.");
}

}  // namespace edgewise::cpu

// A GPU sorts for every sum, so this leaves all of them to the kernels.
bool edgewise::spmm_unsorted(const Context& /*context*/, const Adjacency& /*adjacency*/,
                             const Message& /*message*/, Reduce /*reduce*/, Target /*onto*/,
                             const View& /*out*/, const SpmmOptions& /*options*/) {
  return false;
}
