#pragma once

#include "ops/picking.h"

// One step of a walk. The CPU and CUDA back ends both run this, and so take the same walks.
// A step gives the position of the edge to take, or -1, and sets `fault` if it meets a PickFault.
// It reads the node's edges as `Edges`: a Row, or what surveys and draws as one does. That is made
// from the picker, the node and `more`.
namespace edgewise {

struct WalkProblem {
  Ids seeds;
  int64_t walks;
  int64_t steps;
  std::uint64_t key;
  IdsOut nodes;
  /// Null if they are not wanted.
  IdsOut edges;
};

struct Walker {
  Random random{0, 0};
  /// -1 once the walk has ended.
  int64_t node = -1;
  int64_t previous = -1;
  int64_t position = -1;
};

EDGEWISE_HOST_DEVICE inline Walker start_walk(const WalkProblem& problem, int64_t walk) {
  const Walker walker{Random(problem.key, walk), id_at(problem.seeds, walk)};
  set_id(problem.nodes, walk * (problem.steps + 1), walker.node);
  return walker;
}

/// Moves a walker along the edge at its `position`, and writes that down.
EDGEWISE_HOST_DEVICE inline void advance(const WalkProblem& problem, const Neighbours& graph,
                                         int64_t walk, int64_t step, Walker& walker) {
  const bool ended = walker.position < 0;
  walker.previous = walker.node;
  walker.node = ended ? -1 : id_at(graph.nodes, walker.position);
  set_id(problem.nodes, (walk * (problem.steps + 1)) + step + 1, walker.node);
  if (problem.edges.data == nullptr) return;
  set_id(problem.edges, (walk * problem.steps) + step,
         ended ? -1 : id_at(graph.edge_ids, walker.position));
}

/// A step by the weights alone, unless the walk ends first, which it does with the chance `stop`.
template <class Edges = Row, class... More>
EDGEWISE_HOST_DEVICE int64_t plain_step(const Picker& graph, double stop, Walker& walker,
                                        int64_t& fault, More&... more) {
  int64_t position = -1;
  if (stop > 0 && walker.random.unit() < stop) return position;
  const Edges row(graph, walker.node, more...);
  const Row::Survey found = row.survey();
  if (found.eligible < 0) fault = found.eligible;
  row.draw(walker.random, found, 1, &position);
  return position;
}

/// One step of node2vec. The three factors are scaled so that the largest is 1.
class SecondOrderStep {
 public:
  SecondOrderStep(const Picker& graph, const int64_t* pairs, double p, double q)
      : graph_(graph),
        pairs_(pairs),
        near_(std::fmin(std::fmin(p, q), 1.0)),
        back_(near_ / p),
        away_(near_ / q) {}

  [[nodiscard]] EDGEWISE_HOST_DEVICE const Neighbours& graph() const { return graph_.graph; }
  [[nodiscard]] EDGEWISE_HOST_DEVICE const Picker& picker() const { return graph_; }

  template <class Edges = Row, class... More>
  EDGEWISE_HOST_DEVICE int64_t operator()(Walker& walker, int64_t step, int64_t& fault,
                                          More&... more) const {
    const Edges row(graph_, walker.node, more...);
    const Row::Survey found = row.survey();
    if (found.eligible < 0) fault = found.eligible;
    const double lower = near_ < away_ ? near_ : away_;
    const double higher = near_ < away_ ? away_ : near_;
    for (int proposal = 0; proposal < kProposals; ++proposal) {
      int64_t position = -1;
      row.draw(walker.random, found, 1, &position);
      if (step == 0 || position < 0) return position;
      const int64_t next = id_at(graph_.graph.nodes, position);
      const double variate = walker.random.unit();
      // Between the factors that are possible, the edge has to be looked up.
      if (next != walker.previous && variate < lower) return position;
      if (next != walker.previous && variate >= higher) continue;
      if (variate < factor(next, walker.previous)) return position;
    }
    return weigh_all(row, walker);
  }

 private:
  // After this many rejections a step weighs every edge, so that no p or q can stall it.
  static constexpr int kProposals = 32;

  [[nodiscard]] EDGEWISE_HOST_DEVICE double factor(int64_t next, int64_t previous) const {
    if (next == previous) return back_;
    const Row row(graph_, next);
    if (row.begin() == row.end()) return away_;
    const int64_t pair = (next * graph_.graph.rows.count) + previous;
    const int64_t at =
        first_not(row.begin(), row.end(), [&](int64_t i) { return pairs_[i] < pair; });
    return at < row.end() && pairs_[at] == pair ? near_ : away_;
  }

  EDGEWISE_HOST_DEVICE int64_t weigh_all(const Row& row, Walker& walker) const {
    int64_t chosen = -1;
    double total = 0;
    for (int64_t position = row.begin(); position < row.end(); ++position) {
      if (row.weight(position) <= 0) continue;
      const double weight =
          row.weight(position) * factor(id_at(graph_.graph.nodes, position), walker.previous);
      total += weight;
      if (walker.random.unit() * total <= weight) chosen = position;
    }
    return chosen;
  }

  Picker graph_;
  const int64_t* pairs_;
  double near_;
  double back_;
  double away_;
};

[[noreturn]] void refuse_walk(const char* op, int64_t node, int64_t fault);

}  // namespace edgewise
