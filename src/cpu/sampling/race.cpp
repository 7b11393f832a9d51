#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "cpu/sampling/sampling.h"
#include "cpu/sampling/weights.h"
#include "ops/picker.h"

namespace edgewise::cpu {
namespace {

constexpr int64_t kTasksPerThread = 8;
constexpr int64_t kRowsAhead = 4;

/// Picks for one seed after another, and keeps its workspace between them.
class Track {
 public:
  Track(const char* caller, const Picker& picker, const RaceRules& rules,
        std::vector<int64_t>& picks)
      : caller_(caller), picker_(&picker), rules_(&rules), picks_(&picks) {}

  void pick(int64_t seed, int64_t node) {
    const int64_t fanout = picker_->fanout;
    if (!in_range(node, picker_->graph.rows.count)) {
      fail(caller_, "nodes holds the id ", node,
           ", which is out of range: ids must be from 0 to below ", picker_->graph.rows.count, '.');
    }
    const RaceRow row(*picker_, *rules_, seed, node);
    Random random(picker_->key, seed);
    if (fanout == 0 || draw_blindly(row, random)) return;
    if (fanout >= 0 && (row.replaces() || row.end() - row.begin() > fanout)) {
      run(row, node, random);
    } else {
      for_eligible(row, node, [&](int64_t position, double) { picks_->push_back(position); });
    }
  }

 private:
  [[noreturn]] void refuse(int64_t node, int64_t fault) const {
    if (fault == kBadStructure) fail(caller_, "the graph's ids were changed in place.");
    fail(caller_, "node ", node, " has an edge whose probability is negative, NaN or infinite.");
  }

  /// Calls visit(position, weight) for each edge that takes part.
  template <class Visit>
  void for_eligible(const RaceRow& row, int64_t node, const Visit& visit) {
    const auto enter = [&](int64_t position) {
      const double weight = row.weight(position);
      if (weight < 0) refuse(node, static_cast<int64_t>(weight));
      if (weight > 0) visit(position, weight);
    };
    if (row.chance() < 1) {
      for (const int64_t position : thinned(row)) enter(position);
    } else {
      for (int64_t position = row.begin(); position < row.end(); ++position) enter(position);
    }
  }

  /// The positions that outlast the thinning. Which do cannot be predicted, so this has no branch.
  std::span<const int64_t> thinned(const RaceRow& row) {
    const NodeVariates variates = rules_->variates;
    const Ids nodes = picker_->graph.nodes;
    const double chance = row.chance();
    const int64_t end = row.end();
    survivors_.resize(std::max<std::size_t>(survivors_.size(), end - row.begin()));
    int64_t* next = survivors_.data();
    for (int64_t position = row.begin(); position < end; ++position) {
      *next = position;
      next += variates.of(id_at(nodes, position)) < chance ? 1 : 0;
    }
    return {survivors_.data(), next};
  }

  /// Whether that found enough eligible edges.
  bool draw_blindly(const RaceRow& row, Random& random) {
    const int64_t draws = row.blind_draws();
    if (draws == 0) return false;
    const int64_t start = std::ssize(*picks_);
    picks_->resize(start + picker_->fanout);
    for (int64_t draw = 0, done = 0; draw < draws; ++draw) {
      const int64_t position = row.begin() + random.below(row.end() - row.begin());
      if (row.weight(position) > 0) done = row.accept(position, picks_->data() + start, done);
      if (done == picker_->fanout) return true;
    }
    picks_->resize(start);
    return false;
  }

  /// Only those who are among the first after one lap can win, however many laps they then run.
  [[gnu::flatten]] void run(const RaceRow& row, int64_t node, Random& random) {
    const int64_t fanout = picker_->fanout;
    const int64_t most = std::min(fanout, row.end() - row.begin());
    leaders_.resize(most);
    ranks_.resize(most);
    runners_.clear();
    Shortlist list(leaders_.data(), ranks_.data(), most);
    int64_t eligible = 0;
    if (picker_->weights.given) fetch_weights(*picker_, Row(*picker_, node));
    for_eligible(row, node, [&](int64_t position, double weight) {
      ++eligible;
      Runner runner = row.line_up(position, weight, random);
      if (!list.takes(rank_of(row.soonest_finish(runner)))) return;
      row.run_lap(runner);
      list.offer(std::ssize(runners_), rank_of(runner.finish));
      runners_.push_back(runner);
    });
    leaders_.resize(list.size());
    if (!row.replaces()) {
      eligible > fanout ? list.sort() : list.sort_by_position();
      for (const int64_t leader : leaders_) picks_->push_back(runners_[leader].position);
    } else if (eligible > 0) {
      run_laps(row);
    }
  }

  void run_laps(const RaceRow& row) {
    const auto is_later = [&](int64_t a, int64_t b) {
      return runners_[a].finish > runners_[b].finish;
    };
    std::ranges::make_heap(leaders_, is_later);
    const std::size_t start = picks_->size();
    picks_->resize(start + picker_->fanout);
    for (std::size_t slot = start; slot < picks_->size(); ++slot) {
      std::ranges::pop_heap(leaders_, is_later);
      Runner& winner = runners_[leaders_.back()];
      (*picks_)[slot] = winner.position;
      row.run_lap(winner);
      std::ranges::push_heap(leaders_, is_later);
    }
  }

  const char* caller_;
  const Picker* picker_;
  const RaceRules* rules_;
  std::vector<int64_t>* picks_;
  // Those who have led at some time, and the places among them of those who still do.
  std::vector<Runner> runners_;
  std::vector<int64_t> leaders_;
  std::vector<int64_t> ranks_;
  std::vector<int64_t> survivors_;
};

}  // namespace

Picks race(const Context& context, const char* caller, const CountProblem& problem,
           const RaceRules& rules, const AllocateIds& allocate) {
  const Picker& picker = problem.picker;
  const Rows& rows = picker.graph.rows;
  const int64_t seeds = problem.num_seeds;
  Picks picks;
  picks.offsets = allocate(DType::kInt64, seeds + 1);
  auto* const ends = static_cast<int64_t*>(picks.offsets.data);

  const int64_t work = seeds * kRandomRead * (1 + (rows.edges / (rows.count + 1)));
  const int64_t tasks = task_count(work, context.threads * kTasksPerThread);
  const bool reads_edge_ids =
      picker.weights.given || picker.num_excluded > 0 || rules.of_edges.times != nullptr;
  std::vector<std::vector<int64_t>> parts(tasks);
  parallel_for(context.threads, tasks, [&](int64_t task) {
    Track track(caller, picker, rules, parts[task]);
    const Range own = even_part(seeds, task, tasks);
    for (int64_t seed = own.begin; seed < own.end; ++seed) {
      const auto later_node = [&](int64_t ahead) {
        return id_at(problem.seeds, std::min(seed + ahead, own.end - 1));
      };
      prefetch(rows.offsets, later_node(2 * kRowsAhead));
      if (const int64_t node = later_node(kRowsAhead); in_range(node, rows.count)) {
        const int64_t begin = id_at(rows.offsets, node);
        prefetch(picker.graph.nodes, begin);
        prefetch(picker.graph.nodes, id_at(rows.offsets, node + 1));
        if (reads_edge_ids) prefetch(picker.graph.edge_ids, begin);
      }
      const int64_t before = std::ssize(parts[task]);
      track.pick(seed, id_at(problem.seeds, seed));
      ends[seed + 1] = std::ssize(parts[task]) - before;
    }
  });
  ends[0] = 0;
  std::partial_sum(ends, ends + seeds + 1, ends);

  const int64_t total = picks.counts.emplace_back(ends[seeds]);
  const DType idtype = problem.seeds.wide ? DType::kInt64 : DType::kInt32;
  if (total > most_picks(idtype)) refuse_count(caller, idtype);
  picks.positions = allocate(DType::kInt64, total);
  picks.nodes = allocate(idtype, total);
  auto* const positions = static_cast<int64_t*>(picks.positions.data);
  const IdsOut nodes{picks.nodes.data, problem.seeds.wide};
  parallel_for(context.threads, tasks, [&](int64_t task) {
    int64_t slot = ends[even_part(seeds, task, tasks).begin];
    for (const int64_t position : parts[task]) {
      positions[slot] = position;
      set_id(nodes, slot++, id_at(picker.graph.nodes, position));
    }
  });
  return picks;
}

}  // namespace edgewise::cpu
