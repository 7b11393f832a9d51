#include "arguments.h"

namespace edgewise::bindings {

void bind_files(nb::module_& /*module*/) {}

}  // namespace edgewise::bindings
