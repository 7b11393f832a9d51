#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "cpu/sampling/running_sums.h"
#include "cpu/sampling/sampling.h"

namespace edgewise::cpu {
namespace {

// This many walks take each step together, so that their cache misses overlap.
constexpr int64_t kParty = 64;

/// `graph_of(step)` is the relation of a step, and `choose` is a step as in walking.h.
template <class GraphOf, class Choose>
void walk(const char* op, const Context& context, const WalkProblem& problem,
          const GraphOf& graph_of, const Choose& choose) {
  const int64_t steps = problem.steps;
  const auto walk_party = [&](int64_t first, int64_t size) {
    std::array<Walker, kParty> party;
    for (int64_t i = 0; i < size; ++i) party[i] = start_walk(problem, first + i);
    for (int64_t step = 0; step < steps; ++step) {
      const Neighbours& graph = graph_of(step);
      for (int64_t i = 0; i < size; ++i) prefetch(graph.rows.offsets, party[i].node);
      for (int64_t i = 0; i < size; ++i) {
        int64_t fault = 0;
        party[i].position = party[i].node < 0 && step > 0 ? -1 : choose(party[i], step, fault);
        if (fault != 0) refuse_walk(op, party[i].node, fault);
        prefetch(graph.nodes, party[i].position);
      }
      for (int64_t i = 0; i < size; ++i) advance(problem, graph, first + i, step, party[i]);
    }
  };
  for_ranges(context, problem.walks, steps * kRandomRead, [&](Range range) {
    for (int64_t first = range.begin; first < range.end; first += kParty) {
      walk_party(first, std::min(kParty, range.end - first));
    }
  });
}

}  // namespace

void random_walk(const Context& context, const WalkProblem& problem,
                 std::span<const Picker> relations, Ids metapath, const double* stop) {
  const auto graph_of = [&](int64_t step) -> const Neighbours& {
    return relations[id_at(metapath, step)].graph;
  };
  std::vector<std::unique_ptr<KnownSums>> known;
  for (const Picker& each : relations) {
    known.push_back(each.weights.given ? std::make_unique<KnownSums>() : nullptr);
  }
  const auto choose = [&](Walker& walker, int64_t step, int64_t& fault) {
    const int64_t type = id_at(metapath, step);
    if (!known[type]) return plain_step(relations[type], stop[step], walker, fault);
    return plain_step<SummedRow>(relations[type], stop[step], walker, fault, *known[type]);
  };
  walk("random_walk", context, problem, graph_of, choose);
}

void node2vec_walk(const Context& context, const WalkProblem& problem,
                   const SecondOrderStep& choose) {
  const auto graph_of = [&](int64_t /*step*/) -> const Neighbours& { return choose.graph(); };
  if (!choose.picker().weights.given) {
    walk("node2vec_walk", context, problem, graph_of, choose);
    return;
  }
  KnownSums known;
  walk("node2vec_walk", context, problem, graph_of,
       [&](Walker& walker, int64_t step, int64_t& fault) {
         return choose.operator()<SummedRow>(walker, step, fault, known);
       });
}

void run(const Context& context, const VisitsProblem& problem) {
  const int64_t width = problem.width;
  const int64_t slots = problem.slots;
  if (slots == 0) return;
  for_ranges(context, problem.rows, width * kRandomRead, [&](Range range) {
    std::vector<int64_t> sorted(width);
    std::vector<int64_t> best(slots);
    std::vector<int64_t> ranks(slots);
    for (int64_t row = range.begin; row < range.end; ++row) {
      for (int64_t i = 0; i < width; ++i) sorted[i] = id_at(problem.visits, (row * width) + i);
      // Descending, so that the higher node wins a tie, as in DGL.
      std::ranges::sort(sorted, std::greater{});
      const auto run_at = [&](int64_t start) {
        return first_not(start, width, [&](int64_t i) { return sorted[i] == sorted[start]; }) -
               start;
      };
      int64_t distinct = 0;
      for (int64_t i = 0; i < width && sorted[i] >= 0; i += run_at(i)) ++distinct;
      Shortlist list(best.data(), ranks.data(), std::min(slots, distinct));
      for (int64_t i = 0; i < width && sorted[i] >= 0; i += run_at(i)) list.offer(i, -run_at(i));
      list.sort();
      for (int64_t slot = 0; slot < slots; ++slot) {
        const bool used = slot < list.size();
        set_id(problem.nodes, (row * slots) + slot, used ? sorted[best[slot]] : -1);
        set_id(problem.counts, (row * slots) + slot, used ? run_at(best[slot]) : 0);
      }
    }
  });
}

}  // namespace edgewise::cpu
