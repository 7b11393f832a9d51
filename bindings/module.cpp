#include <new>
#include <stdexcept>

#include "arguments.h"
#include "edgewise/error.h"

namespace nb = nanobind;

namespace {

constexpr const char* kTooLarge =
    "There is not enough memory for this call's result or workspace. Check the sizes asked for, "
    "and that node ids count from 0 without large gaps.";

void raise_in_python(const std::exception_ptr& thrown, void* python_type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const edgewise::Error& error) {
    // The message may name a file whose name is not UTF-8.
    const nb::object text = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
    PyErr_SetObject(static_cast<PyObject*>(python_type), text.ptr());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, kTooLarge);
  } catch (const std::length_error&) {
    PyErr_SetString(PyExc_MemoryError, kTooLarge);
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::object dgl_error = nb::module_::import_("edgewise.errors").attr("DGLError");
  nb::register_exception_translator(raise_in_python, dgl_error.release().ptr());
  edgewise::bindings::bind_system(module);
  edgewise::bindings::bind_convert(module);
  edgewise::bindings::bind_id_arrays(module);
  edgewise::bindings::bind_messages(module);
  edgewise::bindings::bind_attention(module);
  edgewise::bindings::bind_sampling(module);
  edgewise::bindings::bind_traversal(module);
  edgewise::bindings::bind_edge_lists(module);
  edgewise::bindings::bind_points(module);
  edgewise::bindings::bind_plan(module);
  edgewise::bindings::bind_sparse_product(module);
  edgewise::bindings::bind_files(module);
}
