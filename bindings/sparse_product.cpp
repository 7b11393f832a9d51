#include "edgewise/sparse_product.h"

#include "arguments.h"

namespace edgewise::bindings {
namespace {

using nb::handle;

/// From (adjacency, values).
SparseMatrix matrix_of(handle tuple) { return {adjacency_of(tuple[0]), view_of(tuple[1])}; }

}  // namespace

void bind_sparse_product(nb::module_& module) {
  module.def("count_product", [](handle context, handle a, handle b, handle counts) {
    unlocked(count_product, context_of(context), adjacency_of(a), adjacency_of(b), view_of(counts));
  });
  module.def("list_product", [](handle context, handle a, handle b, handle c) {
    unlocked(list_product, context_of(context), adjacency_of(a), adjacency_of(b), adjacency_of(c));
  });
  module.def("multiply", [](handle context, handle a, handle b, handle c) {
    unlocked(multiply, context_of(context), matrix_of(a), matrix_of(b), matrix_of(c));
  });
  module.def("multiply_back", [](handle context, handle a, handle b, handle c) {
    unlocked(multiply_back, context_of(context), matrix_of(a), matrix_of(b), matrix_of(c));
  });
}

}  // namespace edgewise::bindings
