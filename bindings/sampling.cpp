#include <vector>

#include "arguments.h"
#include "edgewise/blocks.h"
#include "edgewise/gather.h"
#include "edgewise/labor.h"
#include "edgewise/neighbors.h"
#include "edgewise/race.h"
#include "edgewise/relabel.h"
#include "edgewise/walks.h"

namespace edgewise::bindings {
namespace {

using nb::handle;
using std::int64_t;
using std::uint64_t;

/// From (tensor, type) or None.
std::optional<Weights> weights_of(handle tuple) {
  if (tuple.is_none()) return std::nullopt;
  return Weights{buffer_of(tuple[0]), enum_of(tuple[1], WeightType::kInt64)};
}

/// From (fan-out, choice, key, weights, tag offsets or None, excluded pairs or None).
PickRule rule_of(handle tuple) {
  return {nb::cast<int64_t>(tuple[0]),  enum_of(tuple[1], Choice::kSmallest),
          nb::cast<uint64_t>(tuple[2]), weights_of(tuple[3]),
          optional_view(tuple[4]),      optional_view(tuple[5])};
}

/// From (fan-out, rounds, key, next key or None, progress).
LaborRule labor_rule_of(handle tuple) {
  const nb::object next_key = tuple[3];
  return {nb::cast<int64_t>(tuple[0]), nb::cast<int64_t>(tuple[1]), nb::cast<uint64_t>(tuple[2]),
          next_key.is_none() ? std::nullopt : std::optional(nb::cast<uint64_t>(next_key)),
          nb::cast<double>(tuple[4])};
}

/// From (times, before, after or None), or None.
std::optional<Period> period_of(handle tuple) {
  if (tuple.is_none()) return std::nullopt;
  return Period{view_of(tuple[0]), view_of(tuple[1]), optional_view(tuple[2])};
}

/// From (period of nodes, period of edges, whether luck is shared, progress, next key, thinning
/// or None).
Race race_of(handle tuple) {
  const nb::object thinning = tuple[5];
  return {period_of(tuple[0]),
          period_of(tuple[1]),
          nb::cast<bool>(tuple[2]),
          nb::cast<double>(tuple[3]),
          nb::cast<uint64_t>(tuple[4]),
          thinning.is_none() ? std::nullopt : std::optional(labor_rule_of(thinning))};
}

/// From (adjacency, weights).
Paths paths_of(handle tuple) { return {adjacency_of(tuple[0]), weights_of(tuple[1])}; }

/// From (seeds, key, nodes, edges or None).
Walks walks_of(handle tuple) {
  return {view_of(tuple[0]), nb::cast<uint64_t>(tuple[1]), view_of(tuple[2]),
          optional_view(tuple[3])};
}

/// From (adjacency, seeds, rule).
PickRequest request_of(handle tuple) {
  return {adjacency_of(tuple[0]), view_of(tuple[1]), rule_of(tuple[2])};
}

std::vector<PickRequest> requests_of(const nb::list& given) {
  std::vector<PickRequest> requests;
  requests.reserve(given.size());
  for (const handle each : given) requests.push_back(request_of(each));
  return requests;
}

/// From a list of (known ids, bound, whether it grows).
std::vector<NodeSet> sets_of(const nb::list& given) {
  std::vector<NodeSet> sets;
  for (const handle each : given) {
    sets.push_back({view_of(each[0]), nb::cast<int64_t>(each[1]), nb::cast<bool>(each[2])});
  }
  return sets;
}

nb::list counts_of(const Picks& picks) {
  nb::list counts;
  for (const int64_t count : picks.counts) counts.append(count);
  return counts;
}

void bind_blocks(nb::module_& module) {
  module.def("sample_block", [](handle context, const char* caller, const nb::list& requests,
                                const nb::list& seeds, const nb::list& far, handle make) {
    std::vector<int64_t> far_types;
    for (const handle type : far) far_types.push_back(nb::cast<int64_t>(type));
    return counts_of(unlocked(sample_block, context_of(context), caller, requests_of(requests),
                              sets_of(seeds), far_types, allocator_of(make))
                         .picks);
  });
  // Each list is (set, ids, numbers). The result is the first incomplete one, or -1.
  module.def(
      "renumber", [](handle context, const nb::list& sets, const nb::list& given, handle make) {
        std::vector<IdList> lists;
        for (const handle each : given) {
          lists.push_back({nb::cast<int64_t>(each[0]), view_of(each[1]), view_of(each[2])});
        }
        return unlocked(renumber, context_of(context), sets_of(sets), lists, allocator_of(make))
            .incomplete_list.value_or(-1);
      });
}

void bind_neighbors(nb::module_& module) {
  module.def("pick_neighbors",
             [](handle context, const char* caller, const nb::list& requests, handle make) {
               const auto pick = [](const auto&... given) { return pick_neighbors(given...); };
               return counts_of(unlocked(pick, context_of(context), caller, requests_of(requests),
                                         allocator_of(make)));
             });
  module.def("pick_edges",
             [](handle context, const char* caller, const nb::list& requests, handle make) {
               return counts_of(unlocked(pick_edges, context_of(context), caller,
                                         requests_of(requests), allocator_of(make))
                                    .picks);
             });
  module.def("race_neighbors",
             [](handle context, const char* caller, handle request, handle race, handle make) {
               return counts_of(unlocked(race_neighbors, context_of(context), caller,
                                         request_of(request), race_of(race), allocator_of(make)));
             });
  // The candidates are (offsets, nodes, labels or None, weights or None).
  module.def("labor", [](handle context, handle candidates, handle rule, handle out) {
    unlocked(labor, context_of(context),
             Candidates{view_of(candidates[0]), view_of(candidates[1]),
                        optional_view(candidates[2]), optional_view(candidates[3])},
             labor_rule_of(rule), view_of(out));
  });
}

void bind_walks(nb::module_& module) {
  module.def("random_walk",
             [](handle context, const nb::list& given, handle metapath, handle stop, handle walks) {
               std::vector<Paths> relations;
               for (const handle paths : given) relations.push_back(paths_of(paths));
               unlocked(random_walk, context_of(context), relations, view_of(metapath),
                        view_of(stop), walks_of(walks));
             });
  module.def("node2vec_walk",
             [](handle context, handle paths, handle pairs, double p, double q, handle walks) {
               unlocked(node2vec_walk, context_of(context), paths_of(paths), view_of(pairs), p, q,
                        walks_of(walks));
             });
  module.def("most_visited", [](handle context, handle visits, handle nodes, handle counts) {
    unlocked(most_visited, context_of(context), view_of(visits), view_of(nodes), view_of(counts));
  });
}

}  // namespace

void bind_sampling(nb::module_& module) {
  bind_neighbors(module);
  bind_blocks(module);
  bind_walks(module);
  // The outputs are (labels, unique ids or None).
  module.def("relabel", [](handle context, int64_t bound, handle known, handle ids, handle out) {
    return unlocked(relabel, context_of(context), bound, view_of(known), view_of(ids),
                    view_of(out[0]), optional_view(out[1]));
  });
  module.def("gather_rows",
             [](handle context, handle source, int64_t rows, handle ids, handle out) {
               unlocked(gather_rows, context_of(context), buffer_of(source), rows, view_of(ids),
                        buffer_of(out));
             });
}

}  // namespace edgewise::bindings
