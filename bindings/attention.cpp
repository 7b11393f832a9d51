#include "edgewise/attention.h"

#include "arguments.h"

namespace edgewise::bindings {
namespace {

/// From a tuple of the fields in order.
Attention attention_of(nb::handle tuple) {
  return {enum_of(tuple[0], Score::kDot), view_of(tuple[1]),          view_of(tuple[2]),
          optional_view(tuple[3]),        optional_view(tuple[4]),    optional_view(tuple[5]),
          nb::cast<double>(tuple[6]),     nb::cast<double>(tuple[7]), optional_view(tuple[8])};
}

}  // namespace

void bind_attention(nb::module_& module) {
  using nb::handle;
  // `tensors` is (bias or None, out, stats, weights or None).
  module.def("attention", [](handle context, handle csc, handle inputs, handle tensors) {
    unlocked(attention, context_of(context), adjacency_of(csc), attention_of(inputs),
             optional_view(tensors[0]),
             AttentionOutputs{view_of(tensors[1]), view_of(tensors[2]), optional_view(tensors[3])});
  });
  // `given` is (stats, grad_out, grad_weights or None), and `out` holds the gradients in order.
  module.def("attention_backward", [](handle context, handle csc, handle csr, handle inputs,
                                      handle given, handle out) {
    unlocked(attention_backward, context_of(context), adjacency_of(csc), adjacency_of(csr),
             attention_of(inputs), view_of(given[0]), view_of(given[1]), optional_view(given[2]),
             AttentionGradients{view_of(out[0]), view_of(out[1]), optional_view(out[2]),
                                optional_view(out[3]), optional_view(out[4])});
  });
}

}  // namespace edgewise::bindings
