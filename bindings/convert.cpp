#include "edgewise/convert.h"

#include <vector>

#include "arguments.h"

namespace edgewise::bindings {

void bind_convert(nb::module_& module) {
  module.def("compress", [](nb::handle context, nb::handle coo, nb::handle out) {
    return unlocked(compress, context_of(context), adjacency_of(coo), adjacency_of(out));
  });
  module.def("expand", [](nb::handle context, nb::handle compressed, nb::handle coo) {
    unlocked(expand, context_of(context), adjacency_of(compressed), adjacency_of(coo));
  });
  module.def("concatenate", [](nb::handle context, const nb::list& given, nb::handle coo) {
    std::vector<Adjacency> parts;
    parts.reserve(given.size());
    for (const nb::handle part : given) parts.push_back(adjacency_of(part));
    unlocked(concatenate, context_of(context), parts, adjacency_of(coo));
  });
}

}  // namespace edgewise::bindings
