// Rows that are read often are gathered from a padded copy. Under scripts/check-core's sanitizers
// these also show that no load passes its end.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "edgewise/error.h"
#include "edgewise/spmm.h"
#include "views.h"

namespace edgewise {
namespace {

constexpr std::int64_t kSources = 3;
constexpr std::int64_t kEdges = 300;

/// One destination, to which each source has as many edges.
struct Aligned : testing::TestWithParam<Isa> {
  Ints indptr{0, kEdges};
  Ints indices = Ints(kEdges);

  Aligned() {
    set_isa(name_of(GetParam()));
    std::ranges::generate(indices, [edge = 0]() mutable { return edge++ % kSources; });
  }

  Floats sum_of_counting_rows(std::int64_t width) {
    Floats x(kSources * width);
    std::iota(x.begin(), x.end(), 0.0F);
    Floats out(width);
    spmm({}, {Format::kCsc, view(indptr), view(indices), {}, kSources, 1},
         {Combine::kCopy, {view(x, 1, width), Target::kSrc}, {}}, Reduce::kSum,
         view(out, 1, width));
    return out;
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Aligned, testing::ValuesIn(supported_isas()));

TEST_P(Aligned, SumsAreRightAtEveryWidth) {
  for (std::int64_t width = 1; width <= 150; ++width) {
    Floats want(width);
    for (std::int64_t column = 0; column < width; ++column) {
      want[column] = static_cast<float>(kEdges * (column + width));
    }
    EXPECT_EQ(sum_of_counting_rows(width), want) << "at width " << width;
  }
}

TEST_P(Aligned, AnIdOutOfRangeIsCaught) {
  indices.back() = kSources;
  EXPECT_THROW(sum_of_counting_rows(41), Error);
}

}  // namespace
}  // namespace edgewise
