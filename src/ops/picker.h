#pragma once

#include <functional>
#include <span>
#include <vector>

#include "edgewise/neighbors.h"
#include "ops/check.h"
#include "ops/sampling_problem.h"

// The checks that picks, walks and gathers share. A GPU may read their inputs from pinned memory.
namespace edgewise {

void* bytes_of(const Checker& check, const char* name, const Buffer& buffer);

Picker picker_of(const Checker& check, const Adjacency& adjacency, const PickRule& rule);

/// The context against which to check an input that may be on the host.
Context host_or(const Context& context, Device device);

/// The checked `requests`, each without its output.
std::vector<CountProblem> count_problems(const Checker& check,
                                         std::span<const PickRequest> requests);

using PickAll = std::function<void(std::span<const PickProblem>)>;

/// `pick_neighbors` on the CPU, which leaves it to `pick_all` to run the problem of each request.
Picks pick_on_cpu(const Checker& check, std::span<const PickRequest> requests,
                  const AllocateIds& allocate, const PickAll& pick_all);

/// No memory holds more int64 picks, and their size in bytes cannot wrap.
constexpr int64_t most_picks(DType idtype) {
  return idtype == DType::kInt64 ? 0xFFFF'FFFF'FFFF : INT32_MAX;
}

[[noreturn]] void refuse_count(const char* caller, DType idtype);
[[noreturn]] void refuse_seed(const char* caller, const PickRequest& request, int64_t node,
                              int64_t fault);

}  // namespace edgewise
