#include "edgewise/id_arrays.h"

#include "arguments.h"

namespace edgewise::bindings {

void bind_id_arrays(nb::module_& module) {
  module.def("lay_out_runs", [](nb::handle context, nb::handle lengths, nb::handle offsets,
                                nb::handle rows) {
    unlocked(lay_out_runs, context_of(context), view_of(lengths), view_of(offsets), view_of(rows));
  });
  module.def(
      "repeat_ids", [](nb::handle context, nb::handle values, nb::handle offsets, nb::handle out) {
        unlocked(repeat_ids, context_of(context), view_of(values), view_of(offsets), view_of(out));
      });
  module.def("count_in_runs",
             [](nb::handle context, nb::handle lengths, nb::handle rows, nb::handle counts) {
               return unlocked(count_in_runs, context_of(context), view_of(lengths), view_of(rows),
                               view_of(counts));
             });
  module.def("has_empty_row", [](nb::handle context, nb::handle offsets) {
    return unlocked(has_empty_row, context_of(context), view_of(offsets));
  });
  module.def("draw_ids",
             [](nb::handle context, std::uint64_t key, std::int64_t bound, nb::handle out) {
               unlocked(draw_ids, context_of(context), key, bound, view_of(out));
             });
  // What is `given` is (the row of each edge, some edges, the wanted rows or None).
  module.def("pair_with_rows", [](nb::handle context, nb::handle given, nb::handle out) {
    return unlocked(pair_with_rows, context_of(context), view_of(given[0]), view_of(given[1]),
                    optional_view(given[2]), view_of(out));
  });
}

}  // namespace edgewise::bindings
