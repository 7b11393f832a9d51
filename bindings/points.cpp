#include "edgewise/points.h"

#include "arguments.h"
#include "edgewise/radius.h"
#include "new_tensor.h"

namespace edgewise::bindings {
namespace {

using nb::handle;

/// From (coordinates, sizes).
PointSets sets_of(handle tuple) { return {view_of(tuple[0]), view_of(tuple[1])}; }

/// From (points, sizes, cells, periodic, radius, p, self_loop, max_neighbors, with_lengths).
RadiusQuery query_of(handle tuple) {
  return {view_of(tuple[0]),        optional_view(tuple[1]),          optional_view(tuple[2]),
          optional_view(tuple[3]),  nb::cast<double>(tuple[4]),       nb::cast<double>(tuple[5]),
          nb::cast<bool>(tuple[6]), nb::cast<std::int64_t>(tuple[7]), nb::cast<bool>(tuple[8])};
}

/// Whether these are contiguous floats on the CPU: points in space, and three lattice vectors.
bool are_one_crystal(handle points, handle cell) {
  const auto fits = [](const View& view) {
    return !view.device.is_cuda() && view.ndim == 2 && view.width() == 3 &&
           (view.dtype == DType::kFloat32 || view.dtype == DType::kFloat64);
  };
  const View vectors = view_if_possible(cell).value_or(View{});
  return fits(vectors) && vectors.rows() == 3 && fits(view_if_possible(points).value_or(View{}));
}

/// (sources, destinations, shifts, a column of lengths) on the CPU, or None if torch is too old.
nb::object pairs_in_new_tensors(handle context, handle tuple) {
  if (!NewTensor::is_possible()) return nb::none();
  const RadiusQuery query = query_of(tuple);
  std::array<NewTensor, 4> outputs;
  std::size_t made = 0;
  std::int64_t pairs = 0;
  const AllocateVector allocate = [&](DType dtype, std::int64_t count) {
    View like{nullptr, dtype, {}, made < 2 ? 1 : 2, {count, 1}};
    if (made == 0) pairs = count;
    if (made == 2) like.shape = {pairs, query.cells ? query.points.width() : 0};
    return outputs.at(made++).allocate(like);
  };
  unlocked(radius_pairs, context_of(context), query, allocate);
  return nb::make_tuple(outputs[0].release(), outputs[1].release(), outputs[2].release(),
                        outputs[3].release());
}

}  // namespace

void bind_points(nb::module_& module) {
  module.def("nearest_points",
             [](handle context, handle points, handle queries, bool use_tree, handle out) {
               unlocked(nearest_points, context_of(context), sets_of(points), sets_of(queries),
                        use_tree, view_of(out));
             });
  module.def("farthest_points", [](handle context, handle points, handle picks) {
    unlocked(farthest_points, context_of(context), view_of(points), view_of(picks));
  });
  // `make(whether it holds ids, count)` makes an output and keeps it alive.
  module.def("radius_pairs", [](handle context, handle query, handle make) {
    unlocked(radius_pairs, context_of(context), query_of(query), allocator_of(make));
  });
  module.def("are_one_crystal", are_one_crystal);
  module.def("radius_pairs_on_cpu", pairs_in_new_tensors);
  module.def("close_pairs", [](handle context, handle points, double radius, handle make) {
    unlocked(close_pairs, context_of(context), view_of(points), radius, allocator_of(make));
  });
}

}  // namespace edgewise::bindings
