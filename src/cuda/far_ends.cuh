#pragma once

#include "cuda/launch.cuh"
#include "ops/picking.h"

namespace edgewise::cuda {

/// Reads the far end of each pick, with a thread for each, since that may have to cross the bus.
struct WriteNodes {
  PickProblem problem;

  __device__ void operator()() const {
    const Rows& slots = problem.slots;
    if (thread_index() < min(slots.edges, id_at(slots.offsets, slots.count))) {
      write_node(problem, thread_index());
    }
  }
};

}  // namespace edgewise::cuda
