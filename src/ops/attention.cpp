#include "edgewise/attention.h"

#include <algorithm>

#include "ops/backend.h"

namespace edgewise {
namespace {

void plan_dropout(const Checker& check, const Attention& given, AttentionInputs& inputs) {
  check.require(given.dropout >= 0 && given.dropout <= 1, "dropout is ", given.dropout,
                " but must lie between 0 and 1.");
  inputs.keep_scale = 1;
  if (given.dropout == 0) return;
  check.require(given.seed.has_value(), "dropout needs a seed.");
  inputs.seed = static_cast<const int64_t*>(check.matrix("seed", given.seed, DType::kInt64, 1, 1));
  inputs.drop_threshold = static_cast<std::uint32_t>(std::min(given.dropout * 0x1p32, 0x1p32 - 1));
  inputs.keep_scale = given.dropout < 1 ? 1 / (1 - given.dropout) : 0;
}

AttentionInputs plan(const Checker& check, const Adjacency& csc, const Attention& given) {
  const View& value = given.value ? *given.value : given.key;
  AttentionInputs inputs{};
  inputs.csc = check.structure(csc, {Format::kCsc});
  inputs.num_src = csc.num_src;
  const DType dtype = inputs.dtype = check.float_type("key", given.key);
  check.require(given.key.ndim == 3 && value.ndim == 3,
                "key and value must have the shape (nodes, heads, size).");
  inputs.score = given.score;
  inputs.heads = given.key.shape[1];
  inputs.key_size = given.key.shape[2];
  inputs.value_size = value.shape[2];
  check.require(inputs.heads > 0 && inputs.key_size > 0 && inputs.value_size > 0,
                "heads and sizes must be positive, but the key has shape ", given.key, '.');
  check.require(given.score != Score::kAdditive || inputs.key_size == 1,
                "additive scores take one number per head, but the key has shape ", given.key, '.');
  check.require(given.vector.has_value() == (given.score == Score::kGatV2),
                "GATv2 scores take a vector, and no others do.");

  const int64_t key_width = inputs.heads * inputs.key_size;
  inputs.query = check.matrix("query", given.query, dtype, csc.num_dst, key_width);
  inputs.key = check.matrix("key", given.key, dtype, csc.num_src, key_width);
  inputs.value = check.matrix("value", value, dtype, csc.num_src, inputs.heads * inputs.value_size);
  inputs.key_is_value = !given.value;
  inputs.vector = check.matrix("vector", given.vector, dtype, inputs.heads, inputs.key_size);
  inputs.edge_weight = check.matrix("edge_weight", given.edge_weight, dtype, csc.num_edges(), 1);
  inputs.factor = given.factor;
  plan_dropout(check, given, inputs);
  return inputs;
}

}  // namespace

void attention(const Context& context, const Adjacency& csc, const Attention& inputs,
               const std::optional<View>& bias, const AttentionOutputs& outputs) {
  const Checker check{"attention", context, kTakesRowIds};
  const AttentionInputs in = plan(check, csc, inputs);
  const DType sums = accumulator_of(in.dtype);
  const AttentionProblem problem{
      in,
      check.matrix("bias", bias, in.dtype, in.heads, in.value_size),
      check.matrix("out", outputs.out, in.dtype, csc.num_dst, in.heads * in.value_size),
      check.matrix("stats", outputs.stats, sums, csc.num_dst, 2 * in.heads),
      check.matrix("weights", outputs.weights, sums, csc.num_edges(), in.heads),
  };
  if (csc.num_dst > 0) run(check, problem);
}

void attention_backward(const Context& context, const Adjacency& csc, const Adjacency& csr,
                        const Attention& inputs, const View& stats, const View& grad_out,
                        const std::optional<View>& grad_weights,
                        const AttentionGradients& gradients) {
  const Checker check{"attention_backward", context, kTakesRowIds};
  const AttentionInputs in = plan(check, csc, inputs);
  const int64_t edges = csc.num_edges();
  check.require(
      csr.num_src == csc.num_src && csr.num_dst == csc.num_dst && csr.num_edges() == edges,
      "the two formats differ in size.");
  check.require(gradients.value.has_value() == inputs.value.has_value() &&
                    gradients.vector.has_value() == inputs.vector.has_value() &&
                    (!gradients.edge_weight || inputs.edge_weight),
                "the gradients do not match the inputs.");
  const DType sums = accumulator_of(in.dtype);
  const int64_t key_width = in.heads * in.key_size;
  const int64_t value_width = in.heads * in.value_size;
  const AttentionBackwardProblem problem{
      in,
      check.structure(csr, {Format::kCsr}),
      check.matrix("stats", stats, sums, csc.num_dst, 2 * in.heads),
      check.matrix("grad_out", grad_out, in.dtype, csc.num_dst, value_width),
      check.matrix("grad_weights", grad_weights, sums, edges, in.heads),
      check.matrix("the query's gradient", gradients.query, in.dtype, csc.num_dst, key_width),
      check.matrix("the key's gradient", gradients.key, in.dtype, csc.num_src, key_width),
      check.matrix("the value's gradient", gradients.value, in.dtype, csc.num_src, value_width),
      check.matrix("the vector's gradient", gradients.vector, in.dtype, in.heads, in.key_size),
      check.matrix("the edge weights' gradient", gradients.edge_weight, in.dtype, edges, 1),
  };
  run(check, problem);
}

}  // namespace edgewise
