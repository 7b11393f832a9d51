// Runs the threads of a block as fibers, each until it ends or has to meet the others.
//
// This file is compiled without sanitizers, which would take a jump between stacks for an unwind.

#include "threads.h"

#include <cuda_runtime.h>
#include <ucontext.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <span>
#include <vector>

// Callers must not assume what a function that switches fibers leaves in registers or memory.
#ifdef __clang__
#define SHIM_OPAQUE [[gnu::noinline]]
#else
#define SHIM_OPAQUE [[gnu::noipa]]
#endif

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {
namespace {

constexpr std::size_t kStackBytes = std::size_t{256} << 10U;

/// What __builtin_setjmp saves. Unlike swapcontext, it makes no system call.
using Continuation = std::array<void*, 5>;

enum class State : std::uint8_t { kMeetsWarp, kMeetsBlock, kDone };

struct Fiber {
  std::vector<char> stack;
  Continuation continuation{};
  State state = State::kDone;
  std::source_location site;
  unsigned word = 0;
  int argument = 0;
  /// The words of its warp's last meeting, kept by the warp's first fiber.
  std::array<unsigned, kWarp> words{};
};

std::array<Fiber, kMaxThreads> fibers;
Continuation scheduler;
const std::function<void()>* kernel = nullptr;

[[noreturn, gnu::noinline]] void jump(Continuation& to) { __builtin_longjmp(to.data(), 1); }

SHIM_OPAQUE void pause(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  if (__builtin_setjmp(fiber.continuation.data()) == 0) jump(scheduler);
}

void run_kernels() {
  while (true) {
    (*kernel)();
    pause(State::kDone);
  }
}

[[gnu::noinline]] void start(Fiber& fiber) {
  fiber.stack.resize(kStackBytes);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.data();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, run_kernels, 0);
  setcontext(&context);
}

SHIM_OPAQUE void resume(Fiber& fiber) {
  threadIdx.x = &fiber - fibers.data();
  if (__builtin_setjmp(scheduler.data()) != 0) return;
  if (fiber.stack.empty()) start(fiber);
  jump(fiber.continuation);
}

[[noreturn]] void stop(const char* fault, std::source_location site) {
  std::cerr << "CUDA shim: " << fault << " at " << site.file_name() << ':' << site.line()
            << " in block " << blockIdx.x << '\n';
  std::abort();
}

void require_agreement(std::span<Fiber> group, const char* fault) {
  const Fiber& first = group.front();
  for (const Fiber& fiber : group) {
    if (fiber.state != first.state || fiber.site.line() != first.site.line() ||
        fiber.argument != first.argument) {
      stop(fault, first.state == State::kDone ? fiber.site : first.site);
    }
  }
}

/// Runs a warp until it ends or comes to a barrier.
void run_warp(std::span<Fiber> warp) {
  const auto meets_warp = [](const Fiber& fiber) { return fiber.state == State::kMeetsWarp; };
  while (true) {
    for (Fiber& fiber : warp) resume(fiber);
    if (std::ranges::none_of(warp, meets_warp)) return;
    require_agreement(warp, "divergent shuffle");
    std::ranges::transform(warp, warp.front().words.begin(), &Fiber::word);
  }
}

void run_block(std::span<Fiber> block) {
  const auto done = [](const Fiber& fiber) { return fiber.state == State::kDone; };
  while (true) {
    for (std::size_t first = 0; first < block.size(); first += kWarp) {
      run_warp(block.subspan(first, kWarp));
    }
    if (std::ranges::all_of(block, done)) return;
    require_agreement(block, "divergent barrier");
  }
}

void meet(State state, unsigned word, int argument, std::source_location site) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.word = word;
  fiber.argument = argument;
  fiber.site = site;
  pause(state);
}

}  // namespace

const unsigned* meet_warp(unsigned mask, unsigned word, int argument, std::source_location site) {
  if (mask != ~0U) stop("partial mask", site);
  if (argument < 0 || argument >= kWarp) stop("shuffle beyond the warp", site);
  meet(State::kMeetsWarp, word, argument, site);
  return fibers[threadIdx.x - (threadIdx.x % kWarp)].words.data();
}

void meet_block(std::source_location site) { meet(State::kMeetsBlock, 0, 0, site); }

void run_grid(dim3 grid, unsigned threads, const std::function<void()>& thread) {
  static std::mutex one_grid_at_a_time;
  const std::scoped_lock lock(one_grid_at_a_time);
  kernel = &thread;
  gridDim = grid;
  blockDim = threads;
  // A GPU promises no order of blocks. Changing it each time exposes results that depend on one.
  static bool backwards = false;
  backwards = !backwards;
  const std::uint64_t blocks = std::uint64_t{grid.x} * grid.y * grid.z;
  for (std::uint64_t turn = 0; turn < blocks; ++turn) {
    const std::uint64_t index = backwards ? blocks - 1 - turn : turn;
    blockIdx = dim3(index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y);
    run_block(std::span(fibers).first(threads));
  }
}

}  // namespace shim
