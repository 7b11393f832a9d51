#include "cuda/launch.cuh"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "call.h"
#include "edgewise/error.h"

namespace edgewise::cuda {
namespace {

int current_device() {
  int device = -1;
  cudaGetDevice(&device);
  return device;
}

template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

struct CountTiles {
  std::vector<int>* visits;

  void operator()() const {
    if (thread_index() == 0 && tile_index() < std::ssize(*visits)) ++(*visits)[tile_index()];
  }
};

/// Sums `edges` numbers into one row.
struct SumOfOneRow {
  std::array<int64_t, 2> offsets{};
  std::vector<float> values;
  float out = 0;
  SpmmProblem problem{};

  explicit SumOfOneRow(int64_t edges) : offsets{0, edges}, values(edges, 1) {
    problem.rows = {{offsets.data(), true}, 1, edges};
    problem.messages.dtype = DType::kFloat32;
    problem.messages.lhs = {values.data(), edges, 1, false, {}};
    problem.messages.broadcast.groups = problem.messages.broadcast.inner = 1;
    problem.out = &out;
  }
};

TEST(Launch, RunsOnTheContextsDeviceAndRestoresTheCallers) {
  const shim::Call call;
  SumOfOneRow sum(1000);
  run(call.context, sum.problem);
  EXPECT_EQ(sum.out, 1000);
  EXPECT_EQ(current_device(), 0);
}

TEST(Launch, AFailureNamesTheOpAndRestoresTheDevice) {
  shim::Call call;
  call.context.stream = nullptr;
  const SumOfOneRow sum(3);
  EXPECT_EQ(
      error_of([&] { run(call.context, sum.problem); }),
      "spmm: CUDA failed on cuda:1 with cudaErrorInvalidResourceHandle: refused by the shim.");
  EXPECT_EQ(current_device(), 0);
}

TEST(Launch, WorkspaceNeedsAnAllocator) {
  shim::Call call;
  const SumOfOneRow sum(1000);
  call.context.allocate = nullptr;
  EXPECT_EQ(error_of([&] { run(call.context, sum.problem); }),
            "spmm: it needs workspace, but the context has no allocator.");
  call.context.allocate = [](std::size_t) { return nullptr; };
  EXPECT_TRUE(error_of([&] { run(call.context, sum.problem); }).starts_with("spmm: could not get"));
}

TEST(Launch, SizesPastTheLimitsAreRefused) {
  const shim::Call call;
  SumOfOneRow wide(1);
  wide.problem.messages.broadcast.inner = (1 << 28) + 1;
  EXPECT_EQ(error_of([&] { run(call.context, wide.problem); }),
            "spmm: a row has 268435457 elements; the limit on a GPU is 268435456.");

  SumOfOneRow many(1);
  many.problem.messages.lhs.ids = many.problem.rows.offsets;
  many.problem.messages.lhs.rows = (int64_t{1} << 32) + 1;
  EXPECT_EQ(error_of([&] { run(call.context, many.problem); }),
            "spmm: ids number 4294967297 nodes or edges; the limit on a GPU is 4294967296.");

  EXPECT_EQ(error_of([&] {
              Launcher("op", call.context).launch({int64_t{1} << 36, kWarp}, CountTiles{});
            }),
            "op: the work needs 2147483648 blocks; the limit on a GPU is 2147483647.");
}

TEST(Launch, HasMoreTilesThanAGridIsHigh) {
  const shim::Call call;
  std::vector<int> visits(65537);
  Launcher("op", call.context).launch({1, kWarp, std::ssize(visits)}, CountTiles{&visits});
  EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
}

TEST(Problem, NamesTheErrorOfADeviceThatDoesNotExist) {
  EXPECT_EQ(problem(1), nullptr);
  EXPECT_STREQ(problem(shim::kDevices), "cudaErrorInvalidDevice: refused by the shim");
  EXPECT_EQ(current_device(), 0);
}

}  // namespace
}  // namespace edgewise::cuda
