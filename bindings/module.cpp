#include "arguments.h"
#include "edgewise/error.h"

namespace nb = nanobind;

namespace {

void raise_as_dgl_error(const std::exception_ptr& thrown, void* python_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const edgewise::Error& error) {
    // The message may name a file whose name is not UTF-8.
    const nb::object text = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    PyErr_SetObject(static_cast<PyObject*>(python_type), text.ptr());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::object dgl_error = nb::module_::import_("edgewise.errors").attr("DGLError");
  nb::register_exception_translator(raise_as_dgl_error, dgl_error.release().ptr());
  edgewise::bindings::bind_system(module);
  edgewise::bindings::bind_convert(module);
  edgewise::bindings::bind_messages(module);
  edgewise::bindings::bind_attention(module);
  edgewise::bindings::bind_sampling(module);
  edgewise::bindings::bind_traversal(module);
  edgewise::bindings::bind_files(module);
}
