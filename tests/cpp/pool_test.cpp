#include "cpu/runtime/pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#ifdef __SANITIZE_THREAD__
// By default the race detector ends a forked child that starts a thread.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "die_after_fork=0";
}
#endif

namespace edgewise::cpu {
namespace {

/// Adds up the numbers below 1000, each on whichever thread takes it.
int shared_sum(int helpers) {
  std::atomic<int> next;
  std::atomic<int> sum;
  run_with_helpers(helpers, [&] {
    for (int number = next++; number < 1000; number = next++) sum += number;
  });
  return sum;
}

/// Returns once `helpers` others have run beside this thread. Gives how many were new to that.
int meet(int helpers) {
  std::latch all(helpers + 1);
  std::atomic<int> newcomers;
  run_with_helpers(helpers, [&] {
    thread_local bool has_met = false;
    newcomers += has_met ? 0 : 1;
    has_met = true;
    all.arrive_and_wait();
  });
  return newcomers;
}

TEST(Pool, KeepsItsThreads) {
  constexpr int kHelpers = 8;  // No other test asks for more, so these are all that there are.
  meet(kHelpers);
  for (int call = 0; call < 20; ++call) EXPECT_EQ(meet(kHelpers), 0);
}

TEST(Pool, ServesSeveralCallersAndNestedCalls) {
  std::vector<std::thread> callers(3);
  for (std::thread& caller : callers) {
    caller = std::thread([] {
      for (int call = 0; call < 100; ++call) {
        run_with_helpers(call % 3, [] { EXPECT_EQ(shared_sum(2), 499500); });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST(Pool, StartsAnewInAForkedChild) {
  meet(2);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    meet(2);
    _exit(shared_sum(2) == 499500 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace edgewise::cpu
