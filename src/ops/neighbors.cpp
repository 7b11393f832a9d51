#include "edgewise/neighbors.h"

#include <algorithm>
#include <bit>
#include <forward_list>
#include <numeric>
#include <optional>
#include <vector>

#include "cpu/sampling/sampling.h"
#include "cpu/sampling/weighted.h"
#include "cuda/sampling.h"
#include "ops/backend.h"
#include "ops/picker.h"
#include "ops/picking.h"
#include "ops/sampling_outputs.h"

namespace edgewise {
namespace {

WeightArray weight_array(const Checker& check, const std::optional<Weights>& weights) {
  if (!weights) return {};
  return {true, weights->type, bytes_of(check, "the array of weights", weights->values),
          weights->values.bytes / size_of(weights->type)};
}

/// The memory of a picker's ExcludedIndex. Both tables are mostly empty.
class ExcludedTables {
 public:
  explicit ExcludedTables(Picker& picker)
      : runs_(slots_for(kRunsPerEdge * picker.num_excluded, picker.graph.rows.count)),
        bits_(slots_for(picker.num_excluded, (picker.graph.rows.edges / 64) + 1)) {
    const ExcludedIndex index{runs_.data(), runs_.size() - 1, bits_.data(),
                              (64 * bits_.size()) - 1};
    for (int64_t i = 0; i < picker.num_excluded; ++i) {
      const int64_t edge = picker.excluded[(2 * i) + 1];
      bits_[(static_cast<std::uint64_t>(edge) & index.edge_mask) / 64] |= bit_of(edge);
      ExcludedRun& run = runs_[static_cast<std::uint64_t>(picker.excluded[2 * i]) & index.row_mask];
      const auto place = static_cast<std::uint32_t>(i);
      run = {run.end == 0 ? place : run.begin, place + 1};
    }
    picker.index = index;
  }

 private:
  static constexpr int64_t kRunsPerEdge = 8;

  static std::size_t slots_for(int64_t wanted, int64_t most) {
    return std::bit_ceil<std::uint64_t>(std::min(wanted, most));
  }

  std::vector<ExcludedRun> runs_;
  std::vector<std::uint64_t> bits_;
};

/// Turns the counts of each request, which follow a free slot, into offsets. Returns their sums.
std::vector<int64_t> add_up(const Checker& check, std::span<const PickRequest> requests,
                            std::span<const CountProblem> problems, int64_t* slot) {
  const DType idtype = requests.front().seeds.dtype;
  std::vector<int64_t> sums;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    int64_t sum = *slot++ = 0;
    for (int64_t seed = 0; seed < problems[i].num_seeds; ++seed) {
      const int64_t count = *slot;
      if (count < 0) refuse_seed(check.op, requests[i], id_at(problems[i].seeds, seed), count);
      if (count > most_picks(idtype) - sum) refuse_count(check.op, idtype);
      *slot++ = sum += count;
    }
    sums.push_back(sum);
  }
  return sums;
}

}  // namespace

void refuse_count(const char* caller, DType idtype) {
  fail(caller, "the number of sampled edges overflows ", idtype, '.');
}

void refuse_seed(const char* caller, const PickRequest& request, int64_t node, int64_t fault) {
  if (fault == kBadSeed && node < 0) fail(caller, "nodes holds the negative id ", node, '.');
  if (fault == kBadSeed) {
    fail(caller, "nodes holds the id ", node, ", which is out of range: ids must be less than ",
         request.adjacency.first.rows() - 1, '.');
  }
  const char* cause = "an edge whose probability is negative, NaN or infinite";
  if (request.rule.choice >= Choice::kLargest) cause = "an edge whose weight is NaN";
  if (fault == kBadTags) {
    cause = "tag offsets that do not end at its degree. Sort the graph by tag again";
  } else if (fault == kBadStructure) {
    cause = "offsets out of range: the id tensors of the graph were changed in place";
  }
  fail(caller, "node ", node, " has ", cause, '.');
}

Context host_or(const Context& context, Device device) {
  return {device.is_cuda() ? context.device : device, 1, nullptr, false, {}};
}

void* bytes_of(const Checker& check, const char* name, const Buffer& buffer) {
  check.require(!buffer.device.is_cuda() || buffer.device == check.context.device, name, " is on ",
                buffer.device, " but the call runs on ", check.context.device, '.');
  check.require(buffer.bytes == 0 || (buffer.bytes > 0 && buffer.data != nullptr), name,
                " has no memory.");
  return buffer.data;
}

Picker picker_of(const Checker& check, const Adjacency& adjacency, const PickRule& rule) {
  const Context place = host_or(check.context, adjacency.second.device);
  const Neighbours graph =
      Checker{check.op, place}.structure(adjacency, {Format::kCsc, Format::kCsr});
  const WeightArray weights = weight_array(check, rule.weights);
  Picker picker{graph, weights, rule.fanout, rule.choice, rule.key, {}, nullptr, 0};
  check.require(rule.fanout >= -1, "the fan-out must be -1 or more, but is ", rule.fanout, '.');
  check.require(weights.given || (rule.choice < Choice::kLargest && !rule.tag_offsets),
                "this rule needs weights.");
  if (rule.tag_offsets) {
    const Context tags_place = host_or(check.context, rule.tag_offsets->device);
    picker.tag_offsets = Checker{check.op, tags_place}.ids(
        "the array of tag offsets", *rule.tag_offsets, graph.rows.count, weights.size + 1);
  } else if (weights.given) {
    check.require(weights.size == graph.rows.edges, "there are ", weights.size, " weights for ",
                  graph.rows.edges, " edges.");
  }
  if (rule.excluded) {
    picker.num_excluded = rule.excluded->rows();
    picker.excluded = static_cast<const int64_t*>(check.matrix(
        "the array of excluded edges", *rule.excluded, DType::kInt64, picker.num_excluded, 2));
  }
  return picker;
}

std::vector<CountProblem> count_problems(const Checker& check,
                                         std::span<const PickRequest> requests) {
  check.require(!requests.empty(), "there is no relation to sample.");
  const DType idtype = requests.front().seeds.dtype;
  std::vector<CountProblem> problems;
  for (const auto& [adjacency, seeds, rule] : requests) {
    const bool widens = !check.context.device.is_cuda() && idtype == DType::kInt64;
    check.require(seeds.dtype == idtype && (widens || adjacency.second.dtype == idtype),
                  "the id types differ.");
    problems.push_back({picker_of(check, adjacency, rule),
                        check.ids("an array of seeds", seeds, seeds.rows()), seeds.rows(),
                        nullptr});
  }
  return problems;
}

Picks pick_on_cpu(const Checker& check, std::span<const PickRequest> requests,
                  const AllocateIds& allocate, const PickAll& pick_all) {
  std::vector<CountProblem> problems = count_problems(check, requests);
  const DType idtype = requests.front().seeds.dtype;
  int64_t slots = 0;
  for (const CountProblem& problem : problems) slots += problem.num_seeds + 1;
  Picks picks;
  picks.offsets = new_ids(check, allocate, DType::kInt64, slots);
  auto* const offsets = static_cast<int64_t*>(picks.offsets.data);
  int64_t* next = offsets;
  std::forward_list<ExcludedTables> tables;
  std::vector<std::optional<cpu::WeightedPicks>> picked;
  picked.reserve(problems.size());
  for (CountProblem& problem : problems) {
    const int64_t excluded = problem.picker.num_excluded;
    if (excluded > 0 && excluded <= INT32_MAX) tables.emplace_front(problem.picker);
    problem.counts = next + 1;
    next += problem.num_seeds + 1;
    if (cpu::WeightedPicks::suit(problem)) {
      picked.emplace_back(std::in_place, check.context, problem);
    } else {
      picked.emplace_back();
      run(check, problem);
    }
  }
  picks.counts = add_up(check, requests, problems, offsets);

  const int64_t total = std::reduce(picks.counts.begin(), picks.counts.end());
  picks.positions = new_ids(check, allocate, DType::kInt64, total);
  picks.nodes = new_ids(check, allocate, idtype, total);
  std::vector<PickProblem> picking;
  int64_t start = 0;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    const CountProblem& counted = problems[i];
    const int64_t count = picks.counts[i];
    picking.push_back({counted.picker,
                       counted.seeds,
                       {{counted.counts - 1, true}, counted.num_seeds, count},
                       static_cast<int64_t*>(picks.positions.data) + start,
                       {slice(picks.nodes, start, count).data, idtype == DType::kInt64},
                       picked[i].has_value()});
    if (auto& own = picked[i]) {
      own->write(check.context, picking.back().positions);
      own.reset();
    }
    start += count;
  }
  pick_all(picking);
  return picks;
}

Picks pick_neighbors(const Context& context, const char* caller,
                     std::span<const PickRequest> requests, const AllocateIds& allocate) {
  const Checker check{caller, context};
  if (uses_cuda(check)) {
    if constexpr (cuda::kCompiled) {
      return cuda::sample_layer(context,
                                {caller, requests, count_problems(check, requests), {}, {}},
                                checked(check, allocate))
          .picks;
    }
  }
  return pick_on_cpu(check, requests, allocate, [&](std::span<const PickProblem> problems) {
    for (const PickProblem& problem : problems) cpu::run(context, problem);
  });
}

}  // namespace edgewise
