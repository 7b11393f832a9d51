#include "cpu/runtime/parallel.h"

#include <unistd.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "cpu/runtime/interrupts.h"
#include "cpu/runtime/pool.h"

namespace edgewise::cpu {
namespace {

// About 20 microseconds: less is not worth waking a thread for.
constexpr int64_t kLeastTaskWork = 1 << 16;
// What finding an edge's operands costs, in elements.
constexpr int64_t kEdgeOverhead = 16;
// Writing a row costs about as much as reading two.
constexpr int64_t kEdgesPerRow = 2;
// Enough to even out the threads; more would make them fault on the same output pages.
constexpr int64_t kTasksPerThread = 8;

// About a quarter of a second: an interrupt is noticed only between tasks.
constexpr int64_t kMostTaskWork = 1 << 29;

#ifdef _OPENMP
const pid_t kLoadingProcess = getpid();

/// Runs work(a thread's number) on each of `threads` threads, from the pool that torch uses too.
void run_team(int threads, const std::function<void(int)>& work) {
  const auto team = [&] {
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num());
  };
  // After a fork, libgomp waits forever for the forking thread's old team. A new thread has none.
  if (getpid() == kLoadingProcess) {
    team();
  } else {
    std::thread(team).join();
  }
}
#else
void run_team(int threads, const std::function<void(int)>& work) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> helpers;
  run_with_helpers(threads - 1,
                   [&] { work(std::this_thread::get_id() == caller ? 0 : ++helpers); });
}
#endif

/// The tasks that one thread takes first, on a cache line of their own.
struct alignas(64) Queue {
  std::atomic<int64_t> next;
  int64_t end = 0;
};

}  // namespace

void parallel_for(int threads, int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1) {
    task(0);
    return;
  }
  Interrupts interrupts;
  const auto run_task = [&](int64_t index) {
    interrupts.poll();
    task(index);
  };
  if (threads <= 1 || count < 1) {
    for (int64_t index = 0; index < count; ++index) run_task(index);
    return;
  }
  std::exception_ptr error;
  std::atomic<bool> failed;
  // Each thread starts on the part of the rows that torch's loops give it, and so finds in its own
  // cache what the op before has written. Then it helps the others.
  std::vector<Queue> queues(std::min<int64_t>(threads, count));
  for (int64_t i = 0; i < std::ssize(queues); ++i) {
    const Range own = even_part(count, i, std::ssize(queues));
    queues[i].next.store(own.begin, std::memory_order_relaxed);
    queues[i].end = own.end;
  }
  run_team(threads, [&](int thread) {
    try {
      for (std::size_t turn = 0; turn < queues.size(); ++turn) {
        Queue& queue = queues[(thread + turn) % queues.size()];
        while (!failed && queue.next < queue.end) {
          if (const int64_t index = queue.next++; index < queue.end) run_task(index);
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

int64_t task_count(int64_t work, int64_t limit) {
  return std::max<int64_t>(1, std::min(work / kLeastTaskWork, limit));
}

Range even_part(int64_t total, int64_t index, int64_t count) {
  const auto start = [&](int64_t part) {
    return (total / count * part) + std::min(part, total % count);
  };
  return {start(index), start(index + 1)};
}

Range row_part(const Rows& rows, int64_t index, int64_t count) {
  if (rows.offsets.data == nullptr) return even_part(rows.edges, index, count);
  if (count == 1) return {0, rows.count};
  // Rows are split by edge count: one hub can hold most of the work.
  const auto first_row_from = [&](int64_t work) {
    Range range{0, rows.count};
    while (range.begin < range.end) {
      const int64_t row = range.begin + ((range.end - range.begin) / 2);
      if (std::clamp<int64_t>(id_at(rows.offsets, row), 0, rows.edges) + (kEdgesPerRow * row) <
          work) {
        range.begin = row + 1;
      } else {
        range.end = row;
      }
    }
    return range.begin;
  };
  const Range work = even_part(rows.edges + (kEdgesPerRow * rows.count), index, count);
  return {first_row_from(work.begin), first_row_from(work.end)};
}

int64_t work_in(const Rows& rows, int64_t width) {
  return (rows.edges + rows.count) * (width + kEdgeOverhead);
}

void for_row_ranges(const Context& context, const Rows& rows, int64_t width,
                    const std::function<void(Range)>& task) {
  const int64_t work = work_in(rows, width);
  const int64_t limit = context.threads > 1 ? context.threads * kTasksPerThread : 1;
  const int64_t count = task_count(work, std::max(limit, work / kMostTaskWork));
  parallel_for(context.threads, count, [&](int64_t index) { task(row_part(rows, index, count)); });
}

}  // namespace edgewise::cpu
