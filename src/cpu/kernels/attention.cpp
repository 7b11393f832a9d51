#include "cpu/kernels/attention.h"

namespace edgewise::cpu {
namespace {

template <class T, Score kScore, int kVectors>
void attend(const AttentionProblem& problem, const AttentionSources& sources, void* scratch,
            int64_t first_head, Range rows) {
  using R = Real<T>;
  using V = Vec<T>;
  const AttentionInputs& in = problem.inputs;
  const Heads<T, kScore, kVectors> heads(in, sources, first_head);
  const Neighbours csc = in.csc;
  enum List : std::uint8_t { kKey, kValue };
  Window<2> window(csc.rows, sources.key, sources.value);
  const Fault fault = sources.key.fault;
  const int64_t ahead = heads.ahead();
  const bool key_is_value = in.key_is_value;
  R* const weights = static_cast<R*>(problem.weights);
  const bool per_edge = heads.drops || heads.edge_weight != nullptr || weights != nullptr;
  V* __restrict const sums = static_cast<V*>(scratch);
  const auto edge_at = [&](int64_t position) EDGEWISE_LAMBDA {
    return checked(id_at(csc.edge_ids, position), csc.rows.edges, fault);
  };

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range edges = positions(csc.rows, row, fault);
    const int64_t node = node_of(csc.rows, row, fault);
    heads.fetch(heads.keys, csc.rows, row, in.query);
    heads.fetch(heads.values, csc.rows, row, problem.out);
    const T* query = row_of<T>(sources.query, node) + heads.key_start();
    V largest = splat<T>(kLowest<T>);
    V total{};
    heads.clear(heads.values, sums);
    window.each(row, edges, [&](int64_t slot) EDGEWISE_LAMBDA {
      if (!key_is_value)
        heads.fetch(heads.keys, window.at<T>(kKey, slot + ahead, heads.key_start()));
      V gain;
      const V score = heads.scores(window.at<T>(kKey, slot, heads.key_start()), query, gain);

      // Online softmax. Either the sums so far shrink or the new weight does, so one exp serves.
      const Mask<T> rises = score > largest;
      const V ratio = exp_nonpositive<T>(rises ? largest - score : score - largest);
      const V shrink = rises ? ratio : 1;
      V weight = rises ? 1 : ratio;
      largest = rises ? score : largest;
      total = (total * shrink) + weight;
      if (per_edge) {
        const int64_t edge = edge_at(window.position(slot));
        weight *= heads.dropout(edge) * heads.weight_of(edge);
        if (weights != nullptr)
          store_lanes(weights + (edge * in.heads) + first_head, score, heads.count);
      }
      const T* value = window.at<T>(kValue, slot, heads.value_start());
      const T* later = window.at<T>(kValue, slot + ahead, heads.value_start());
      const Lanes<T> shrinks(shrink);
      const Lanes<T> factors(weight);
      heads.each(heads.values, later, [&](int64_t head, int64_t k, int64_t at) EDGEWISE_LAMBDA {
        sums[k] = (sums[k] * shrinks[head]) + (load(value + at) * factors[head]);
      });
    });

    const V reciprocal = edges.begin < edges.end ? 1 / total : V{};
    finish_row(heads, problem, sources, node, sums, largest, reciprocal);

    if (weights == nullptr) continue;
    for (int64_t position = edges.begin; position < edges.end; ++position) {
      const int64_t edge = edge_at(position);
      R* at = weights + (edge * in.heads) + first_head;
      const V softmax = exp_nonpositive<T>(load_lanes(at, heads.count) - largest) * reciprocal;
      store_lanes(at, softmax * heads.dropout(edge) * heads.weight_of(edge), heads.count);
    }
  }
}

}  // namespace

template <>
void attention_rows<kIsa>(const AttentionProblem& problem, const AttentionSources& sources,
                          AttentionScratch scratch, Range rows) {
  with_heads(problem.inputs, [&]<class T, Score kScore, int kVectors> {
    for (int64_t head = 0; head < problem.inputs.heads; head += kLanes<T>) {
      attend<T, kScore, kVectors>(problem, sources, scratch.sums, head, rows);
    }
  });
}

}  // namespace edgewise::cpu
