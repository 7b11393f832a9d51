#include "edgewise/plan.h"

#include "arguments.h"
#include "edgewise/op_schemas.h"

namespace edgewise::bindings {
namespace {

using nb::handle;
using std::int64_t;

plan::FormatSet format_set_of(handle numbers) {
  plan::FormatSet formats;
  for (const handle number : numbers) formats.add(enum_of(number, Format::kCsc));
  return formats;
}

/// From (sources, destinations, edges, the formats that are made, those that are allowed, on a
/// GPU).
plan::RelationFacts facts_of(handle tuple) {
  return {nb::cast<int64_t>(tuple[0]), nb::cast<int64_t>(tuple[1]), nb::cast<int64_t>(tuple[2]),
          format_set_of(tuple[3]),     format_set_of(tuple[4]),     nb::cast<bool>(tuple[5])};
}

/// From (rows, bytes).
plan::FeatureSize feature_size_of(handle tuple) {
  return {nb::cast<int64_t>(tuple[0]), nb::cast<int64_t>(tuple[1])};
}

}  // namespace

void bind_plan(nb::module_& module) {
  module.attr("LEAST_SORTED_BYTES") = plan::kLeastSortedBytes;
  module.attr("LEAST_REORDERED_BYTES") = plan::kLeastReorderedBytes;
  module.attr("USES_BEFORE_REORDERING") = plan::kUsesBeforeReordering;
  module.attr("LEAST_HUGE_PAGE_ELEMENTS") = plan::kLeastHugePageElements;
  module.attr("RELATION_ARGUMENTS") = kRelationArguments;
  module.def("op_schema", [](const char* name) { return op_schema(name); });
  module.def("sorted_format",
             [](handle relation, handle lhs, handle combine, handle lhs_target,
                handle rhs_target) -> nb::object {
               const auto format = plan::sorted_format(
                   facts_of(relation), feature_size_of(lhs), enum_of(combine, Combine::kDot),
                   enum_of(lhs_target, Target::kDst), enum_of(rhs_target, Target::kDst));
               return format ? nb::cast(static_cast<int>(*format)) : nb::none();
             });
  module.def("gains_from_locality", [](handle relation, handle format, handle gathered) {
    return plan::gains_from_locality(facts_of(relation), enum_of(format, Format::kCsc),
                                     feature_size_of(gathered));
  });
  module.def("maps_before_sum", [](int64_t num_src, int64_t num_dst, int64_t num_edges,
                                   int64_t in_size, int64_t out_size, bool input_needs_gradient,
                                   bool weight_needs_gradient) {
    return plan::maps_before_sum(num_src, num_dst, num_edges,
                                 {in_size, out_size, input_needs_gradient, weight_needs_gradient});
  });
}

}  // namespace edgewise::bindings
