#include <cstdint>

#include "edgewise/plan.h"

namespace edgewise::plan {
namespace {

// Narrower rows are read too quickly to repay the sort within one dot product.
constexpr std::int64_t kLeastSortedRowBytes = 128;
// On a GPU, reading one more cache line for an edge costs less than writing out of order.
constexpr std::int64_t kLeastSortedRowBytesOnGpu = 129;
// Narrower rows share cache lines with those of other communities.
constexpr std::int64_t kLeastReorderedRowBytes = 32;
// With fewer edges per node, too few rows are read twice to make up for writing out of order.
constexpr std::int64_t kLeastReorderedDegree = 4;
// Gathering one element along an edge takes about as long as this many dense multiply-adds.
constexpr double kGatherCost = 8;

bool is_large(FeatureSize size, std::int64_t least_bytes, std::int64_t least_row_bytes) {
  return size.bytes >= least_bytes && size.bytes / least_row_bytes >= size.rows;
}

}  // namespace

std::optional<Format> sorted_format(const RelationFacts& relation, FeatureSize lhs, Combine combine,
                                    Target lhs_target, Target rhs_target) {
  const std::int64_t least_row_bytes =
      relation.is_on_gpu ? kLeastSortedRowBytesOnGpu : kLeastSortedRowBytes;
  if (combine != Combine::kDot || lhs_target == Target::kEdge || rhs_target == Target::kEdge ||
      !is_large(lhs, kLeastSortedBytes, least_row_bytes)) {
    return std::nullopt;
  }
  for (const FormatSet choices : {relation.made, relation.allowed}) {
    if (choices.contains(Format::kCsc)) return Format::kCsc;
    if (choices.contains(Format::kCsr)) return Format::kCsr;
  }
  return std::nullopt;
}

bool gains_from_locality(const RelationFacts& relation, Format format, FeatureSize gathered) {
  // A format that the relation does not keep gets no second copy. That copy has int32 ids.
  return is_large(gathered, kLeastReorderedBytes, kLeastReorderedRowBytes) &&
         format != Format::kCoo && relation.made.contains(format) &&
         relation.num_src == relation.num_dst &&
         relation.num_dst <= relation.num_edges / kLeastReorderedDegree &&
         relation.num_edges <= INT32_MAX;
}

bool maps_before_sum(std::int64_t num_src, std::int64_t num_dst, std::int64_t num_edges,
                     const LinearMap& map) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  // Only a sum whose input needs a gradient has a backward pass.
  const double sums_after = map.input_needs_gradient ? 2 : 1;
  const double sums_before = map.input_needs_gradient || map.weight_needs_gradient ? 2 : 1;
  const double products = sums_after + (map.weight_needs_gradient ? 1 : 0);
  const double per_node = real(map.in_size) * real(map.out_size) * products;
  const double per_column = kGatherCost * real(num_edges);
  return per_column * real(map.out_size) * sums_before + per_node * real(num_src) <=
         per_column * real(map.in_size) * sums_after + per_node * real(num_dst);
}

}  // namespace edgewise::plan
