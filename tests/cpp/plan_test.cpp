// The choices that both fronts leave to the core.
#include "edgewise/plan.h"

#include <gtest/gtest.h>

#include "edgewise/error.h"
#include "edgewise/op_schemas.h"
#include "edgewise/typed_product.h"

namespace edgewise::plan {
namespace {

constexpr FormatSet kAll{Format::kCoo, Format::kCsr, Format::kCsc};
constexpr std::int64_t kNodes = 1 << 16;
constexpr FeatureSize kWide{kNodes, 256 * kNodes};

std::optional<Format> format_for_dot(FormatSet made, FormatSet allowed, FeatureSize size = kWide,
                                     Target rhs = Target::kDst) {
  return sorted_format({kNodes, kNodes, 8 * kNodes, made, allowed}, size, Combine::kDot,
                       Target::kSrc, rhs);
}

TEST(Plan, LeavesOnlyLargeMatricesOfFrequentTypesToTheBlasOfAGpu) {
  const auto is_ours = [](std::int64_t side, std::int64_t rows_per_type, std::int64_t blocks) {
    return suits_typed_product(Device{0}, DType::kFloat32, side, side, rows_per_type, blocks);
  };
  EXPECT_TRUE(is_ours(128, 1000, 1));
  EXPECT_FALSE(is_ours(128, 1 << 20, 1));
  EXPECT_FALSE(is_ours(128, 1 << 20, 4));
  EXPECT_TRUE(is_ours(16, 1 << 20, 8));
}

TEST(Plan, LeavesDotProductsOfOneCacheLineUnsortedOnAGpu) {
  const auto is_sorted = [](bool is_on_gpu, std::int64_t row_bytes) {
    const RelationFacts relation{kNodes, kNodes, 8 * kNodes, kAll, kAll, is_on_gpu};
    const FeatureSize size{kNodes, row_bytes * kNodes};
    return sorted_format(relation, size, Combine::kDot, Target::kSrc, Target::kDst).has_value();
  };
  EXPECT_TRUE(is_sorted(false, 128));
  EXPECT_FALSE(is_sorted(true, 128));
  EXPECT_TRUE(is_sorted(true, 132));
}

TEST(Plan, SortsEdgesOnlyForDotProductsOfLargeNodeFeatures) {
  EXPECT_EQ(format_for_dot({Format::kCoo}, kAll), Format::kCsc);
  EXPECT_EQ(format_for_dot({Format::kCoo, Format::kCsr}, kAll), Format::kCsr);
  EXPECT_EQ(format_for_dot({Format::kCoo}, {Format::kCoo}), std::nullopt);
  EXPECT_EQ(format_for_dot(kAll, kAll, {1, kLeastSortedBytes - 1}), std::nullopt);
  EXPECT_EQ(format_for_dot(kAll, kAll, {kNodes, 64 * kNodes}), std::nullopt);
  EXPECT_EQ(format_for_dot(kAll, kAll, kWide, Target::kEdge), std::nullopt);
}

TEST(Plan, ReordersOnlyKeptRowsOfALargeSquareRelation) {
  const RelationFacts square{kNodes, kNodes, 8 * kNodes, {Format::kCoo, Format::kCsc}, kAll};
  EXPECT_TRUE(gains_from_locality(square, Format::kCsc, kWide));
  EXPECT_FALSE(gains_from_locality(square, Format::kCoo, kWide));
  EXPECT_FALSE(gains_from_locality(square, Format::kCsr, kWide));
  EXPECT_FALSE(gains_from_locality(square, Format::kCsc, {1, kLeastReorderedBytes - 1}));
  for (const std::int64_t edges : {3 * kNodes, std::int64_t{INT32_MAX} + 1}) {
    EXPECT_FALSE(gains_from_locality({kNodes, kNodes, edges, kAll, kAll}, Format::kCsc, kWide));
  }
  EXPECT_FALSE(gains_from_locality({kNodes, 9, 8 * kNodes, kAll, kAll}, Format::kCsc, kWide));
}

TEST(Plan, MapsOnTheCheaperSideOfTheSum) {
  EXPECT_TRUE(maps_before_sum(100, 100, 1000, {64, 16}));
  EXPECT_FALSE(maps_before_sum(100, 100, 1000, {16, 64}));
  // A block has far fewer destinations than sources.
  EXPECT_FALSE(maps_before_sum(1000, 100, 1000, {64, 16}));
  // Mapping first would add a backward sum for the sake of the weight.
  EXPECT_TRUE(maps_before_sum(100, 100, 1000, {64, 48}));
  EXPECT_FALSE(maps_before_sum(100, 100, 1000, {64, 48, false, true}));
}

TEST(OpSchemas, AreFoundByTheirWholeName) {
  EXPECT_TRUE(std::string_view(op_schema("spmm_extreme")).starts_with("spmm_extreme(str layout"));
  EXPECT_THROW(op_schema("spm"), Error);
}

}  // namespace
}  // namespace edgewise::plan
