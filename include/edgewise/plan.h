#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "edgewise/adjacency.h"
#include "edgewise/message.h"

// The choices between ways to compute one result. The Python and libtorch fronts own the memory,
// and both ask here. Each choice depends on sizes alone.
namespace edgewise::plan {

/// Some of COO, CSR and CSC.
class FormatSet {
 public:
  constexpr FormatSet() = default;
  constexpr FormatSet(std::initializer_list<Format> formats) {
    for (const Format format : formats) add(format);
  }

  constexpr void add(Format format) { bits_ |= bit(format); }
  [[nodiscard]] constexpr bool contains(Format format) const { return (bits_ & bit(format)) != 0; }

 private:
  static constexpr unsigned bit(Format format) { return 1U << static_cast<unsigned>(format); }

  unsigned bits_ = 0;
};

/// What a choice needs to know of a relation.
struct RelationFacts {
  std::int64_t num_src = 0;
  std::int64_t num_dst = 0;
  std::int64_t num_edges = 0;
  FormatSet made;     ///< the formats that exist now
  FormatSet allowed;  ///< those that the relation may keep
  bool is_on_gpu = false;
};

/// The size of a tensor of features.
struct FeatureSize {
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
};

/// Smaller features stay cached, so `sorted_format` gives nothing and a caller need not ask.
inline constexpr std::int64_t kLeastSortedBytes = 1 << 22;

/// CSR or CSC, if an SDDMM on `relation` gains from reading one end's row once for all of its
/// edges. Otherwise take COO, which writes its results in order, or else the format at hand.
/// The message is `lhs combine rhs`, with operands on these targets and a left one of size `lhs`.
std::optional<Format> sorted_format(const RelationFacts& relation, FeatureSize lhs, Combine combine,
                                    Target lhs_target, Target rhs_target);

/// Smaller features stay cached in any order, so a caller need not ask `gains_from_locality`.
inline constexpr std::int64_t kLeastReorderedBytes = 1 << 23;

/// The order costs about one op and saves a third of each later one, so it is made only after this
/// many ops that would have gained from it. A graph that is used once never pays.
inline constexpr std::int64_t kUsesBeforeReordering = 2;

/// Whether an op on the CPU that reads `relation` in `format`, and gathers node features of size
/// `gathered`, may gain from taking the rows by community. See locality.h.
bool gains_from_locality(const RelationFacts& relation, Format format, FeatureSize gathered);

/// Faulting in the small pages of a fresh CPU tensor with this many elements takes about as long
/// as the product or gather that fills it. See `advise_huge_pages` in system.h.
inline constexpr std::int64_t kLeastHugePageElements = 1 << 20;

/// A linear map that a layer may apply before or after its sum over neighbours.
struct LinearMap {
  std::int64_t in_size = 0;
  std::int64_t out_size = 0;
  bool input_needs_gradient = false;
  bool weight_needs_gradient = false;
};

/// Whether `map` costs less on the `num_src` sources, before the sum over `num_edges` edges, than
/// on the `num_dst` destinations after it.
bool maps_before_sum(std::int64_t num_src, std::int64_t num_dst, std::int64_t num_edges,
                     const LinearMap& map);

}  // namespace edgewise::plan
