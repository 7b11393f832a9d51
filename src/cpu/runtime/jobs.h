#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "edgewise/context.h"

// Small ops gain little from a second thread: waking it, and moving the rows between the two
// caches, costs much of what it saves. Ops that do not depend on each other can have a thread each.
namespace edgewise::cpu {

/// Ops that write nothing which another job reads or writes.
struct Job {
  /// The work that threads can share, in elements.
  std::int64_t shared = 0;
  /// The work that one thread does, however many there are.
  std::int64_t serial = 0;
  std::function<void(const Context&)> run;
};

/// Runs the `jobs` in turn, or side by side on a thread each if that should end sooner.
void run_jobs(const Context& context, std::vector<Job> jobs);

}  // namespace edgewise::cpu
