#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "edgewise/adjacency.h"
#include "edgewise/linear.h"

// GraphSAGE's step over the relations that reach one node type, on the CPU in float32 and float64.
// It is `linear` and `spmm` in turn, to the last bit. On a small graph, a caller in Python would
// spend longer between those ops than in them.
//
// The edges may come in any format. Those that are not grouped by the end that a sum goes to are
// summed as they are if `spmm_unsorted` can, and are otherwise sorted for the one call.
namespace edgewise {

/// Whether these ops pay for a map of so many `rows`, from `in` to `out` elements.
bool suits_mean_layer(std::int64_t rows, std::int64_t in, std::int64_t out);

/// One relation, and the map of its sources' rows.
struct MeanTerm {
  Adjacency edges;
  LinearTerm map;
  /// Receives the mean of the rows, which is then mapped. Without it, the map comes first.
  std::optional<View> mean;
};

/// `out = bias + own + the sum of each term's mapped mean`. `own.x` may have more rows than `out`,
/// of which the first are the destinations'.
void mean_layer(const Context& context, const LinearTerm& own, const std::optional<View>& bias,
                std::span<const MeanTerm> terms, const View& out);

/// The gradients that are wanted of one term.
struct MeanTermGradients {
  Adjacency edges;
  /// `x` is the mean, unless the map came first. `x_grad` is that of the sources in either case.
  TermGradients map;
  bool maps_first = false;
};

/// The gradients of `mean_layer`. `own.x_grad` gets zeros after the destinations' rows. It may be
/// the `x_grad` of one term instead, which then gets the sum of both. No other results may overlap,
/// since the terms may get a thread each.
void mean_layer_gradients(const Context& context, const View& grad, const TermGradients& own,
                          std::span<const MeanTermGradients> terms,
                          const std::optional<View>& bias_grad);

}  // namespace edgewise
