#include "edgewise/traversal.h"

#include "arguments.h"
#include "edgewise/edge_lists.h"
#include "edgewise/points.h"

namespace edgewise::bindings {
namespace {

using nb::handle;

nb::bytearray bytes(const std::vector<std::int64_t>& values) {
  return nb::bytearray(values.data(), values.size() * sizeof(std::int64_t));
}

/// (ids, sizes, labels), each as the bytes of an int64 array.
nb::tuple tuple_of(const Frontiers& found) {
  return nb::make_tuple(bytes(found.ids), bytes(found.sizes), bytes(found.labels));
}

/// From (coordinates, sizes).
PointSets sets_of(handle tuple) { return {view_of(tuple[0]), view_of(tuple[1])}; }

void bind_searches(nb::module_& module) {
  module.def("breadth_first", [](handle context, handle adjacency, handle sources, bool edges) {
    return tuple_of(unlocked(breadth_first, context_of(context), adjacency_of(adjacency),
                             view_of(sources), edges));
  });
  module.def("topological", [](handle context, handle adjacency) {
    return tuple_of(unlocked(topological, context_of(context), adjacency_of(adjacency)));
  });
  module.def("depth_first",
             [](handle context, handle adjacency, handle sources, bool reverse, bool nontree) {
               return tuple_of(unlocked(depth_first, context_of(context), adjacency_of(adjacency),
                                        view_of(sources), reverse, nontree));
             });
  // The ends are (sources, barriers or None).
  module.def("hop_distances", [](handle context, handle adjacency, handle ends, handle out) {
    unlocked(hop_distances, context_of(context), adjacency_of(adjacency), view_of(ends[0]),
             optional_view(ends[1]), view_of(out));
  });
  // The rule is (weights or None, key).
  module.def("match_neighbors", [](handle context, handle adjacency, handle rule, handle out) {
    unlocked(match_neighbors, context_of(context), adjacency_of(adjacency), optional_view(rule[0]),
             nb::cast<std::uint64_t>(rule[1]), view_of(out));
  });
}

}  // namespace

void bind_traversal(nb::module_& module) {
  bind_searches(module);
  module.def("coalesce", [](handle context, handle coo, handle out) {
    return unlocked(coalesce, context_of(context), adjacency_of(coo), view_of(out[0]),
                    view_of(out[1]), view_of(out[2]), view_of(out[3]));
  });
  module.def("consecutive_edges", [](handle context, handle coo, bool backtracking) {
    return bytes(unlocked(consecutive_edges, context_of(context), adjacency_of(coo), backtracking));
  });
  module.def("nearest_points",
             [](handle context, handle points, handle queries, bool use_tree, handle out) {
               unlocked(nearest_points, context_of(context), sets_of(points), sets_of(queries),
                        use_tree, view_of(out));
             });
  module.def("farthest_points", [](handle context, handle points, handle picks) {
    unlocked(farthest_points, context_of(context), view_of(points), view_of(picks));
  });
}

}  // namespace edgewise::bindings
