#include "cpu/runtime/jobs.h"

#include <algorithm>
#include <atomic>

#include "cpu/runtime/parallel.h"

namespace edgewise::cpu {
namespace {

// About a millisecond. Longer ops share well, and must notice an interrupt.
constexpr int64_t kMostWorkOfAJob = 1 << 22;
// What each further thread adds to the speed of a small op.
constexpr double kGainOfAThread = 0.5;

int64_t work_of(const Job& job) { return job.shared + job.serial; }

bool gain_side_by_side(int threads, const std::vector<Job>& jobs) {
  int64_t total = 0;
  int64_t longest = 0;
  double in_turn = 0;
  for (const Job& job : jobs) {
    const auto helpers = static_cast<double>(task_count(job.shared, threads) - 1);
    in_turn += static_cast<double>(job.serial) +
               (static_cast<double>(job.shared) / (1 + (kGainOfAThread * helpers)));
    total += work_of(job);
    longest = std::max(longest, work_of(job));
  }
  const int64_t side_by_side = std::max(longest, total / task_count(total, threads));
  return longest <= kMostWorkOfAJob && static_cast<double>(side_by_side) < in_turn;
}

}  // namespace

void run_jobs(const Context& context, std::vector<Job> jobs) {
  if (!gain_side_by_side(context.threads, jobs)) {
    for (const Job& job : jobs) job.run(context);
    return;
  }
  std::ranges::sort(jobs, std::greater{}, work_of);
  Context alone = context;
  alone.threads = 1;
  std::atomic<std::size_t> next;
  parallel_for(context.threads, std::min<int64_t>(context.threads, std::ssize(jobs)), [&](int64_t) {
    for (std::size_t i = next++; i < jobs.size(); i = next++) jobs[i].run(alone);
  });
}

}  // namespace edgewise::cpu
