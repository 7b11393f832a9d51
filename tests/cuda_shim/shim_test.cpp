// The shim has to notice the faults that it is trusted to rule out.

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "cuda/columns.cuh"
#include "cuda/warp.cuh"
#include "threads.h"

namespace edgewise::cuda {
namespace {

void run_block(const std::function<void()>& thread) { shim::run_grid(1, 2 * kWarp, thread); }

TEST(Shim, ShufflesWithinWarpsAndSharesWithinBlocks) {
  std::vector<float> seen(std::size_t{2} * kWarp);
  run_block([&] {
    __shared__ std::array<float, 2> totals;
    Array<float, 1> sum{{static_cast<float>(threadIdx.x)}};
    sum_over_lanes(sum, kWarp);
    totals.at(threadIdx.x / kWarp) = sum[0];
    __syncthreads();
    seen[threadIdx.x] = totals.at(1 - (threadIdx.x / kWarp));
  });
  EXPECT_EQ(seen.front(), (32 + 63) * 16);
  EXPECT_EQ(seen.back(), (0 + 31) * 16);
}

TEST(ShimDeathTest, AThreadLeavesBeforeAShuffle) {
  EXPECT_DEATH(run_block([] {
                 if (threadIdx.x != 37) exchange(1.0F, 1);
               }),
               "divergent shuffle");
}

TEST(ShimDeathTest, ThreadsShuffleOverDifferentDistances) {
  EXPECT_DEATH(run_block([] { exchange(1.0F, threadIdx.x < 8 ? 1 : 2); }), "divergent shuffle");
}

TEST(ShimDeathTest, AMaskLeavesThreadsOut) {
  EXPECT_DEATH(run_block([] { __shfl_xor_sync(0xFFFFU, 0, 1); }), "partial mask");
}

TEST(ShimDeathTest, AWarpSkipsABarrier) {
  EXPECT_DEATH(run_block([] {
                 if (threadIdx.x < kWarp) __syncthreads();
               }),
               "divergent barrier");
}

TEST(ShimDeathTest, AVectorIsMisalignedOrOutOfBounds) {
  std::vector<float> row(6);
  const auto load = [&](int first) {
    run_block([&] { row[0] = Columns<4, true>{first, 1, 8}.load(row.data())[0]; });
  };
  const auto store = [&](int first) {
    run_block([&] { Columns<4, true>{first, 1, 8}.store(row.data(), {}); });
  };
  EXPECT_DEATH(load(1), "misaligned address");
  EXPECT_DEATH(store(1), "misaligned address");
  EXPECT_DEATH(load(4), "heap-buffer-overflow");
  EXPECT_DEATH(store(4), "heap-buffer-overflow");
}

}  // namespace
}  // namespace edgewise::cuda
