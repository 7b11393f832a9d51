#include "edgewise/blocks.h"

#include <algorithm>
#include <cstddef>
#include <memory>

#include "cpu/sampling/sampling.h"
#include "cuda/sampling.h"
#include "ops/backend.h"
#include "ops/picker.h"
#include "ops/sampling_outputs.h"

namespace edgewise {
namespace {

/// Room for the known nodes of a set that grows, and then for its new ones.
class Growth {
 public:
  // How many there will be is not known yet, and untouched pages cost nothing.
  Growth(const NodeSet& set, int64_t num_ids)
      : idtype_(set.known.dtype),
        ids_(new std::byte[(set.known.rows() + std::min(set.bound, num_ids)) * size_of(idtype_)]) {}

  [[nodiscard]] IdsOut ids() const { return {ids_.get(), idtype_ == DType::kInt64}; }

  /// The first `count` of them, in an array of the caller's.
  [[nodiscard]] View nodes(const Checker& check, const AllocateIds& allocate, int64_t count) const {
    const View nodes = new_ids(check, allocate, idtype_, count);
    const int bytes = size_of(idtype_);
    cpu::for_ranges(check.context, count, 0, [&](cpu::Range range) {
      std::copy(ids_.get() + (range.begin * bytes), ids_.get() + (range.end * bytes),
                static_cast<std::byte*>(nodes.data) + (range.begin * bytes));
    });
    return nodes;
  }

 private:
  DType idtype_;
  std::unique_ptr<std::byte[]> ids_;  // NOLINT(*-avoid-c-arrays)
};

Ids known_ids(const Checker& check, const NodeSet& set) {
  const Ids known = check.ids("an array of known ids", set.known, set.known.rows());
  check.require(set.bound >= 0, "a bound is negative.");
  check.require(known.wide || set.known.rows() <= INT32_MAX, "int32 cannot count the known ids.");
  return known;
}

/// Runs the `problems` and numbers their far ends. Returns the nodes of each of the `seeds`' types.
std::vector<View> pick_sources(const Checker& check, std::span<const PickProblem> problems,
                               std::span<const NodeSet> seeds, std::span<const int64_t> far_types,
                               const AllocateIds& allocate) {
  if (!cpu::numbers_while_picking(check.context, problems) ||
      !std::ranges::all_of(seeds, &NodeSet::grows)) {
    std::vector<IdList> lists;
    for (std::size_t i = 0; i < problems.size(); ++i) {
      cpu::run(check.context, problems[i]);
      const DType idtype = seeds[far_types[i]].known.dtype;
      const View nodes{problems[i].nodes.data, idtype, {}, 1, {problems[i].slots.edges}};
      lists.push_back({far_types[i], nodes, nodes});
    }
    return renumber(check.context, seeds, lists, allocate).nodes;
  }
  std::vector<int64_t> counts(seeds.size());
  for (std::size_t i = 0; i < problems.size(); ++i) counts[far_types[i]] += problems[i].slots.edges;
  std::vector<Growth> growths;
  std::vector<cpu::RelabelProblem> sets;
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    const NodeSet& set = seeds[i];
    const IdsOut room = growths.emplace_back(set, counts[i]).ids();
    sets.push_back({set.bound, known_ids(check, set), set.known.rows(), {}, true, room, {}});
  }
  counts = cpu::pick_and_number(check.context, problems, far_types, sets);
  std::vector<View> sources;
  sources.reserve(seeds.size());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    sources.push_back(growths[i].nodes(check, allocate, counts[i]));
  }
  return sources;
}

}  // namespace

Numbering renumber(const Context& context, std::span<const NodeSet> sets,
                   std::span<const IdList> lists, const AllocateIds& allocate) {
  const Checker check{"renumber", context};
  std::vector<std::vector<cpu::IdsToLabel>> lists_of(sets.size());
  std::vector<std::vector<int64_t>> places_of(sets.size());
  for (int64_t place = 0; place < std::ssize(lists); ++place) {
    const IdList& list = lists[place];
    check.require(cpu::in_range(list.set, std::ssize(sets)), "list ", place, " names no set.");
    const DType idtype = sets[list.set].known.dtype;
    const int64_t count = list.ids.rows();
    const Ids ids = check.ids("a list of ids", list.ids, count);
    check.require(list.ids.dtype == idtype, "the id types differ.");
    void* numbers = check.matrix("an output of numbers", list.numbers, idtype, count, 1);
    lists_of[list.set].push_back({ids, count, {numbers, ids.wide}});
    places_of[list.set].push_back(place);
  }
  if (uses_cuda(check)) {
    for (const NodeSet& set : sets) known_ids(check, set);
    if constexpr (cuda::kCompiled)
      return cuda::renumber(context, sets, lists, checked(check, allocate));
  }

  Numbering result;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const NodeSet& set = sets[i];
    cpu::RelabelProblem problem{
        set.bound, known_ids(check, set), set.known.rows(), lists_of[i], set.grows, {}, {}};
    if (set.grows) {
      const Growth growth(set, cpu::count_ids(problem));
      problem.unique = growth.ids();
      result.nodes.push_back(growth.nodes(check, allocate, cpu::relabel(context, problem).labels));
      continue;
    }
    result.nodes.push_back(set.known);
    if (lists_of[i].empty()) continue;
    if (const auto list = cpu::relabel(context, problem).incomplete_list) {
      const int64_t place = places_of[i][*list];
      result.incomplete_list = std::min(place, result.incomplete_list.value_or(place));
    }
  }
  return result;
}

Block sample_block(const Context& context, const char* caller,
                   std::span<const PickRequest> requests, std::span<const NodeSet> seeds,
                   std::span<const int64_t> far_types, const AllocateIds& allocate) {
  const Checker check{caller, context};
  check.require(far_types.size() == requests.size(), "each request needs the type of its far end.");
  for (const NodeSet& set : seeds) known_ids(check, set);
  for (const int64_t type : far_types) {
    check.require(cpu::in_range(type, std::ssize(seeds)), "a far end's type names no set.");
    check.require(seeds[type].known.dtype == requests.front().seeds.dtype, "the id types differ.");
  }
  if (uses_cuda(check)) {
    if constexpr (cuda::kCompiled) {
      const std::vector<CountProblem> counts = count_problems(check, requests);
      return cuda::sample_layer(context, {caller, requests, counts, seeds, far_types},
                                checked(check, allocate));
    }
  }
  Block block;
  block.picks = pick_on_cpu(check, requests, allocate, [&](std::span<const PickProblem> problems) {
    block.sources = pick_sources(check, problems, seeds, far_types, allocate);
  });
  return block;
}

}  // namespace edgewise
