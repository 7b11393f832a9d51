#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/adjacency.h"
#include "edgewise/context.h"

namespace edgewise {

/// How one head scores the edge u -> v. `leaky` has the slope `Attention::factor` below zero.
enum class Score : std::uint8_t {
  kAdditive,  ///< leaky(key[u] + query[v]), with one number per head
  kGatV2,     ///< vector . leaky(key[u] + query[v])
  kDot,       ///< factor * key[u] . query[v]
};

/// out[v] = bias + the sum over edges e = u -> v of weight[e] * value[u], for each head, where
/// weight = edge_weight * dropout(softmax of the scores over the edges into v).
struct Attention {
  Score score = Score::kAdditive;
  View query;                       ///< (destinations, heads, key size)
  View key;                         ///< (sources, heads, key size)
  std::optional<View> value;        ///< (sources, heads, value size); the key when absent
  std::optional<View> vector;       ///< (heads, key size); for kGatV2 alone
  std::optional<View> edge_weight;  ///< (edges)
  double factor = 1;
  double dropout = 0;
  /// One int64 on the device; needed with dropout. The mask depends only on it, edge id and head.
  std::optional<View> seed;
};

struct AttentionOutputs {
  View out;  ///< (destinations, heads, value size)
  /// (destinations, 2, heads) in the accumulator type, for the backward pass: the largest score,
  /// and the reciprocal of the sum of exp(score - largest).
  View stats;
  std::optional<View> weights;  ///< (edges, heads) in the accumulator type
};

/// Each gradient has the shape and type of its input, and is present when that input is.
struct AttentionGradients {
  View query;
  View key;
  std::optional<View> value;
  std::optional<View> vector;
  std::optional<View> edge_weight;  ///< may be left out
};

/// Scores, softmax, dropout and aggregation in one pass. `bias` is (heads, value size).
void attention(const Context& context, const Adjacency& csc, const Attention& inputs,
               const std::optional<View>& bias, const AttentionOutputs& outputs);

/// Recomputes the weights from `stats`, so nothing of size edges x features is kept.
/// `grad_weights` is the gradient of AttentionOutputs::weights, in its type.
void attention_backward(const Context& context, const Adjacency& csc, const Adjacency& csr,
                        const Attention& inputs, const View& stats, const View& grad_out,
                        const std::optional<View>& grad_weights,
                        const AttentionGradients& gradients);

}  // namespace edgewise
