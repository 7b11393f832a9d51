#include "edgewise/convert.h"

#include <vector>

#include "arguments.h"
#include "edgewise/locality.h"

namespace edgewise::bindings {

namespace {

/// Views CPU vectors that are known to be contiguous and of one type. For the many short ones of a
/// batch, view_of would take longer than copying them does.
struct IdReader {
  DType dtype;
  nb::object data_ptr = nb::steal(PyUnicode_InternFromString("data_ptr"));
  nb::object nbytes = nb::steal(PyUnicode_InternFromString("nbytes"));

  View operator()(nb::handle ids) const {
    const auto length = nb::cast<std::int64_t>(ids.attr(nbytes)) / size_of(dtype);
    return {PyLong_AsVoidPtr(ids.attr(data_ptr)().ptr()), dtype, {}, 1, {length}};
  }
};

}  // namespace

void bind_convert(nb::module_& module) {
  module.def("compress", [](nb::handle context, nb::handle coo, nb::handle out) {
    return unlocked(compress, context_of(context), adjacency_of(coo), adjacency_of(out));
  });
  module.def("expand", [](nb::handle context, nb::handle compressed, nb::handle coo) {
    unlocked(expand, context_of(context), adjacency_of(compressed), adjacency_of(coo));
  });
  module.def("order_by_community", [](nb::handle context, nb::handle adjacency, nb::handle order) {
    return unlocked(order_by_community, context_of(context), adjacency_of(adjacency),
                    view_of(order));
  });
  module.def("reorder_rows", [](nb::handle context, nb::handle adjacency, nb::handle out) {
    unlocked(reorder_rows, context_of(context), adjacency_of(adjacency), adjacency_of(out));
  });
  // Each part has (sources, destinations) in `coos` and (nodes, nodes, edges) in `sizes`.
  module.def("concatenate",
             [](nb::handle context, const nb::list& coos, const nb::list& sizes, nb::handle out) {
               const Adjacency whole = adjacency_of(out);
               const IdReader read{whole.first.dtype};
               std::vector<Adjacency> parts;
               parts.reserve(coos.size());
               for (std::size_t i = 0; i < coos.size(); ++i) {
                 const nb::object coo = coos[i];
                 const nb::object size = sizes[i];
                 parts.push_back({Format::kCoo,
                                  read(coo[0]),
                                  read(coo[1]),
                                  {},
                                  nb::cast<std::int64_t>(size[0]),
                                  nb::cast<std::int64_t>(size[1])});
               }
               unlocked(concatenate, context_of(context), parts, whole);
             });
}

}  // namespace edgewise::bindings
