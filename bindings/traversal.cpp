#include "arguments.h"

namespace edgewise::bindings {

void bind_traversal(nb::module_& /*module*/) {}

}  // namespace edgewise::bindings
