// Sums without a sort promise the bits of sorted ones, which depend on where a compiler fuses a
// product with a sum. scripts/check-core runs these with other compilers and processors.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "edgewise/convert.h"
#include "edgewise/spmm.h"
#include "views.h"

namespace edgewise {
namespace {

constexpr std::int64_t kNodes = 40;
constexpr std::int64_t kEdges = 200;

struct Unsorted : testing::TestWithParam<Isa> {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): the test must repeat
  Ints src = Ints(kEdges);
  Ints dst = Ints(kEdges);
  Ints indptr = Ints(kNodes + 1);
  Ints indices = Ints(kEdges);
  Ints edge_ids = Ints(kEdges);
  Adjacency coo{Format::kCoo, view(src), view(dst), {}, kNodes, kNodes};
  Adjacency csc{Format::kCsc, view(indptr), view(indices), view(edge_ids), kNodes, kNodes};

  Unsorted() {
    set_isa(name_of(GetParam()));
    std::ranges::generate(src, [&] { return random() % kNodes; });
    std::ranges::generate(dst, [&] { return random() % (kNodes - 1); });
    compress({}, coo, csc);
  }

  Floats floats(std::int64_t count) {
    Floats values(count);
    std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
    return values;
  }

  void expect_sorted_bits(const Message& message, Reduce reduce, const SpmmOptions& options) const {
    const std::int64_t width = message.lhs.values.width();
    Floats got(kNodes * width);
    Floats want(got.size());
    spmm({}, csc, message, reduce, view(want, 1, width), options);
    ASSERT_TRUE(
        spmm_unsorted({}, coo, message, reduce, Target::kDst, view(got, 1, width), options));
    EXPECT_TRUE(got == want) << "at width " << width;
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Unsorted, testing::ValuesIn(supported_isas()));

TEST_P(Unsorted, SumsHaveTheBitsOfSortedOnes) {
  for (std::int64_t width = 16; width <= 320; width += 16) {
    Floats x = floats(kNodes * width);
    Floats weights = floats(kEdges);
    Floats filters = floats(kEdges * width);
    Floats scale = floats(kNodes);
    const Operand rows{view(x, 1, width), Target::kSrc};
    for (const Message& message :
         {Message{Combine::kCopy, rows, {}},
          Message{Combine::kMul, rows, Operand{view(weights), Target::kEdge}},
          Message{Combine::kMul, rows, Operand{view(filters, 1, width), Target::kEdge}}}) {
      expect_sorted_bits(message, Reduce::kSum, {});
      expect_sorted_bits(message, Reduce::kMean, {});
      expect_sorted_bits(message, Reduce::kSum, {view(scale), rows.values, {}, {}});
    }
  }
}

}  // namespace
}  // namespace edgewise
