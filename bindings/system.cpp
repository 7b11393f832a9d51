#include "edgewise/system.h"

#include "arguments.h"
#include "edgewise/interrupt.h"

namespace edgewise::bindings {
namespace {

nb::list isa_names(bool (*wanted)(Isa)) {
  nb::list names;
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (wanted(isa)) names.append(name_of(isa));
  }
  return names;
}

nb::dict describe_build() {
  const BuildInfo build = build_info();
  nb::dict info;
  info["compiler"] = build.compiler;
  info["openmp"] = build.openmp;
  info["isas"] = isa_names(is_compiled);
  info["cuda"] = build.cuda_version;
  info["cuda_architectures"] = nb::str(build.cuda_architectures).attr("split")();
  return info;
}

void run_signal_handlers() {
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void bind_system(nb::module_& module) {
  set_interrupt_check(run_signal_handlers);
  module.def("build_info", describe_build);
  module.def("isa", [] { return name_of(current_isa()); });
  module.def("set_isa", set_isa);
  module.def("supported_isas", [] { return isa_names(is_supported); });
  module.def("cuda_problem", [](int device_index) {
    const char* problem = unlocked(cuda_problem, device_index);
    return problem != nullptr ? problem : "";
  });
  module.def("advise_huge_pages", [](nb::handle tensor) {
    const View view = view_of(tensor);
    if (view.device.is_cuda()) return;
    advise_huge_pages(view.data, view.rows() * view.width() * size_of(view.dtype));
  });
}

}  // namespace edgewise::bindings
