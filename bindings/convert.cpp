#include "edgewise/convert.h"

#include <algorithm>
#include <vector>

#include "arguments.h"
#include "edgewise/error.h"
#include "edgewise/interleave.h"
#include "edgewise/locality.h"

namespace edgewise::bindings {

namespace {

/// Copies the pieces end to end into `whole`. Returns false if one of them does not fit it, or is
/// not a tensor that can be viewed; the caller then leaves the work, or the error, to torch.
bool concatenate_rows(nb::handle context, const nb::list& pieces, nb::handle whole) {
  const std::optional<View> out = view_if_possible(whole);
  if (!out || out->device.is_cuda()) return false;
  const std::int64_t row_bytes = out->width() * size_of(out->dtype);
  std::int64_t done = 0;
  std::vector<Buffer> buffers;
  buffers.reserve(pieces.size());
  for (const nb::handle tensor : pieces) {
    const std::optional<View> piece = view_if_possible(tensor);
    if (!piece || piece->data == nullptr || row_bytes == 0) return false;
    const bool fits =
        piece->dtype == out->dtype && piece->device == out->device && piece->ndim == out->ndim &&
        piece->rows() <= out->rows() - done &&
        std::equal(piece->shape.begin() + 1, piece->shape.end(), out->shape.begin() + 1);
    if (!fits) return false;
    buffers.push_back({piece->data, piece->rows() * row_bytes, piece->device});
    done += piece->rows();
  }
  if (done != out->rows()) return false;
  unlocked(join_pieces, context_of(context), buffers, Buffer{out->data, done * row_bytes, {}});
  return true;
}

/// (least, greatest) of some ids on the CPU. Torch takes microseconds to say as much of a few.
nb::tuple id_extremes(nb::handle tensor) {
  const View ids = view_of(tensor);
  const std::int64_t count = ids.rows() * ids.width();
  const bool is_wide = ids.dtype == DType::kInt64;
  if (ids.device.is_cuda() || count == 0 || (!is_wide && ids.dtype != DType::kInt32)) {
    throw Error("id_extremes: there must be one or more int32 or int64 ids on the CPU.");
  }
  const auto extremes = [count](const auto* values) {
    auto least = values[0];
    auto greatest = values[0];
    for (std::int64_t i = 1; i < count; ++i) {
      least = std::min(least, values[i]);
      greatest = std::max(greatest, values[i]);
    }
    return nb::make_tuple(least, greatest);
  };
  return is_wide ? extremes(static_cast<const std::int64_t*>(ids.data))
                 : extremes(static_cast<const std::int32_t*>(ids.data));
}

}  // namespace

void bind_convert(nb::module_& module) {
  module.def("compress", [](nb::handle context, nb::handle coo, nb::handle out) {
    return unlocked(compress, context_of(context), adjacency_of(coo), adjacency_of(out));
  });
  module.def("expand", [](nb::handle context, nb::handle compressed, nb::handle coo) {
    unlocked(expand, context_of(context), adjacency_of(compressed), adjacency_of(coo));
  });
  module.def("measure_rows",
             [](nb::handle context, nb::handle compressed, nb::handle rows, nb::handle offsets) {
               return unlocked(measure_rows, context_of(context), adjacency_of(compressed),
                               view_of(rows), view_of(offsets));
             });
  // The outputs are (offsets, far ends, edge ids or None).
  module.def("copy_rows",
             [](nb::handle context, nb::handle compressed, nb::handle rows, nb::handle out) {
               unlocked(copy_rows, context_of(context), adjacency_of(compressed), view_of(rows),
                        view_of(out[0]), view_of(out[1]), optional_view(out[2]));
             });
  // The outputs are (offsets, far ends, values).
  module.def("copy_rows_with_values", [](nb::handle context, nb::handle compressed, nb::handle rows,
                                         nb::handle values, nb::handle out) {
    unlocked(copy_rows_with_values, context_of(context), adjacency_of(compressed), view_of(rows),
             view_of(out[0]), view_of(out[1]), EdgeValues{view_of(values), view_of(out[2])});
  });
  module.def("inverse_degrees", [](nb::handle context, nb::handle adjacency, bool of_sources,
                                   bool roots, nb::handle out) {
    unlocked(inverse_degrees, context_of(context), adjacency_of(adjacency), of_sources, roots,
             view_of(out));
  });
  module.def("order_by_community", [](nb::handle context, nb::handle adjacency, nb::handle order) {
    return unlocked(order_by_community, context_of(context), adjacency_of(adjacency),
                    view_of(order));
  });
  module.def("reorder_rows", [](nb::handle context, nb::handle adjacency, nb::handle out) {
    unlocked(reorder_rows, context_of(context), adjacency_of(adjacency), adjacency_of(out));
  });
  // `a` and `b` are (rows, the lengths of their runs).
  module.def("interleave_runs", [](nb::handle context, nb::handle a, nb::handle b,
                                   std::int64_t row_bytes, nb::handle out) {
    unlocked(interleave_runs, context_of(context), Runs{buffer_of(a[0]), view_of(a[1])},
             Runs{buffer_of(b[0]), view_of(b[1])}, row_bytes, buffer_of(out));
  });
  module.def("id_extremes", id_extremes);
  module.def("concatenate_rows", concatenate_rows);
  // Each part has (sources, destinations) in `coos` and (nodes, nodes, edges) in `sizes`.
  module.def("concatenate",
             [](nb::handle context, const nb::list& coos, const nb::list& sizes, nb::handle out) {
               const Adjacency whole = adjacency_of(out);
               std::vector<Adjacency> parts;
               parts.reserve(coos.size());
               for (std::size_t i = 0; i < coos.size(); ++i) {
                 const nb::object coo = coos[i];
                 const nb::object size = sizes[i];
                 parts.push_back({Format::kCoo,
                                  view_of(coo[0]),
                                  view_of(coo[1]),
                                  {},
                                  nb::cast<std::int64_t>(size[0]),
                                  nb::cast<std::int64_t>(size[1])});
               }
               unlocked(concatenate, context_of(context), parts, whole);
             });
}

}  // namespace edgewise::bindings
