#include <cstring>
#include <vector>

#include "arguments.h"
#include "edgewise/dropout.h"
#include "edgewise/edge_softmax.h"
#include "edgewise/linear.h"
#include "edgewise/mean_layer.h"
#include "edgewise/perceptron.h"
#include "edgewise/sddmm.h"
#include "edgewise/spmm.h"
#include "edgewise/typed_product.h"
#include "edgewise/typed_sum.h"

namespace edgewise::bindings {
namespace {

/// From (the edges by pair, the pairs by type, the pairs' nodes, scales or None).
TypedPairs pairs_of(nb::handle tuple) {
  return {adjacency_of(tuple[0]), adjacency_of(tuple[1]), view_of(tuple[2]),
          optional_view(tuple[3])};
}

/// From (x, weight, the gradient of x, that of the weight), any of which may be None.
TermGradients gradients_of(nb::handle tuple) {
  return {optional_view(tuple[0]), optional_view(tuple[1]), optional_view(tuple[2]),
          optional_view(tuple[3])};
}

/// From (x, the (activation, slope) of each layer, the weight and bias of each, hidden or None).
Perceptron perceptron_of(nb::handle tuple) {
  Perceptron network{view_of(tuple[0]), {}, optional_view(tuple[3])};
  const nb::object parameters = tuple[2];
  for (const nb::handle after : tuple[1]) {
    const std::size_t at = 2 * network.layers.size();
    network.layers.push_back(
        {view_of(parameters[at]),
         optional_view(parameters[at + 1]),
         {enum_of(after[0], Activation::Kind::kSilu), nb::cast<double>(after[1])}});
  }
  return network;
}

/// Whether the kernel can take `x` and the weight and bias of each layer.
bool operands_fit(nb::handle x, nb::handle parameters) {
  const std::optional<View> rows = view_if_possible(x);
  if (!rows) return false;
  Perceptron network{*rows, {}, {}};
  for (std::size_t at = 0; at < nb::len(parameters); at += 2) {
    const std::optional<View> weight = view_if_possible(parameters[at]);
    const bool has_bias = !parameters[at + 1].is_none();
    const std::optional<View> bias = has_bias ? view_if_possible(parameters[at + 1]) : std::nullopt;
    if (!weight || has_bias != bias.has_value()) return false;
    network.layers.push_back({*weight, bias, {}});
  }
  return fits_perceptron(network);
}

}  // namespace

void bind_messages(nb::module_& module) {
  using nb::handle;
  // `options` is (scale, addend, lhs winners, rhs winners), each of which may be None.
  module.def("spmm", [](handle context, handle adjacency, handle message, handle reduce, handle out,
                        handle options) {
    unlocked(spmm, context_of(context), adjacency_of(adjacency), message_of(message),
             enum_of(reduce, Reduce::kMin), view_of(out),
             SpmmOptions{optional_view(options[0]), optional_view(options[1]),
                         optional_view(options[2]), optional_view(options[3])});
  });
  // `how` is (the reducer, the end to sum onto), and `out` is (the sums, a scale, an addend).
  module.def("spmm_unsorted",
             [](handle context, handle adjacency, handle message, handle how, handle out) {
               return unlocked(spmm_unsorted, context_of(context), adjacency_of(adjacency),
                               message_of(message), enum_of(how[0], Reduce::kMin),
                               enum_of(how[1], Target::kDst), view_of(out[0]),
                               SpmmOptions{optional_view(out[1]), optional_view(out[2]), {}, {}});
             });
  // `tensors` is (values, winners, columns or None, order or None).
  module.def("scatter_winners", [](handle context, handle tensors, handle out) {
    unlocked(scatter_winners, context_of(context), view_of(tensors[0]), view_of(tensors[1]),
             optional_view(tensors[2]), view_of(out), optional_view(tensors[3]));
  });
  module.def("sddmm", [](handle context, handle adjacency, handle message, handle out) {
    unlocked(sddmm, context_of(context), adjacency_of(adjacency), message_of(message),
             view_of(out));
  });
  module.def("suits_typed_product", [](handle rows, std::int64_t in, std::int64_t out,
                                       std::int64_t rows_per_type, std::int64_t blocks) {
    const View view = view_of(rows);
    return suits_typed_product(view.device, view.dtype, in, out, rows_per_type, blocks);
  });
  module.def("typed_product", [](handle context, handle types, handle a, handle matrices,
                                 bool transposed, handle out) {
    unlocked(typed_product, context_of(context), adjacency_of(types), view_of(a), view_of(matrices),
             transposed, view_of(out));
  });
  module.def("typed_outer", [](handle context, handle types, handle a, handle b, handle out) {
    unlocked(typed_outer, context_of(context), adjacency_of(types), view_of(a), view_of(b),
             view_of(out));
  });
  module.def("typed_sum", [](handle context, handle pairs, handle values, handle matrices,
                             bool transposed, handle out) {
    unlocked(typed_sum, context_of(context), pairs_of(pairs), view_of(values), view_of(matrices),
             transposed, view_of(out));
  });
  module.def("typed_sum_outer",
             [](handle context, handle pairs, handle values, handle rows, handle out) {
               unlocked(typed_sum_outer, context_of(context), pairs_of(pairs), view_of(values),
                        view_of(rows), view_of(out));
             });
  // `words` holds a twister's, and gets the later ones. The result is how many of those are used.
  module.def("draw_mask", [](handle words, int used, double chance, handle mask) {
    const Buffer state = buffer_of(words);
    Twister twister{{}, used};
    if (state.device.is_cuda() || state.bytes != sizeof twister.words) {
      throw nb::value_error("no state of a twister");
    }
    std::memcpy(twister.words.data(), state.data, sizeof twister.words);
    twister = draw_mask(twister, chance, buffer_of(mask));
    std::memcpy(state.data, twister.words.data(), sizeof twister.words);
    return twister.used;
  });
  module.def("apply_mask",
             [](handle context, handle values, handle mask, double scale, handle out) {
               unlocked(apply_mask, context_of(context), view_of(values), buffer_of(mask), scale,
                        view_of(out));
             });
  module.def("suits_linear", suits_linear);
  // `sum` is (terms, addend or None), and each term is (x, weight).
  module.def("linear", [](handle context, handle sum, handle out) {
    std::vector<LinearTerm> terms;
    for (const handle term : nb::list(sum[0]))
      terms.push_back({view_of(term[0]), view_of(term[1])});
    unlocked(linear, context_of(context), terms, optional_view(sum[1]), view_of(out));
  });
  // `sum` is (terms, the gradient of the bias or None).
  module.def("linear_gradients", [](handle context, handle grad, handle sum) {
    std::vector<TermGradients> terms;
    for (const handle term : nb::list(sum[0])) terms.push_back(gradients_of(term));
    unlocked(linear_gradients, context_of(context), view_of(grad), terms, optional_view(sum[1]));
  });
  module.def("suits_mean_layer", suits_mean_layer);
  // `own` is (x, weight, bias or None), and each of the `ways` is (edges, x, weight, mean or None).
  module.def("mean_layer", [](handle context, handle own, handle ways, handle out) {
    std::vector<MeanTerm> terms;
    for (const handle way : ways) {
      terms.push_back(
          {adjacency_of(way[0]), {view_of(way[1]), view_of(way[2])}, optional_view(way[3])});
    }
    unlocked(mean_layer, context_of(context), LinearTerm{view_of(own[0]), view_of(own[1])},
             optional_view(own[2]), terms, view_of(out));
  });
  // `own` is (a term, the gradient of the bias or None), and each of the `ways` is (edges, a term,
  // whether it maps first).
  module.def("mean_layer_gradients", [](handle context, handle grad, handle own, handle ways) {
    std::vector<MeanTermGradients> terms;
    for (const handle way : ways) {
      terms.push_back({adjacency_of(way[0]), gradients_of(way[1]), nb::cast<bool>(way[2])});
    }
    unlocked(mean_layer_gradients, context_of(context), view_of(grad), gradients_of(own[0]), terms,
             optional_view(own[1]));
  });
  module.def("fits_perceptron", operands_fit);
  module.def("perceptron", [](handle context, handle network, handle out) {
    unlocked(perceptron, context_of(context), perceptron_of(network), view_of(out));
  });
  // `found` has a tensor or None for x, and then for each weight and bias.
  module.def("perceptron_gradients", [](handle context, handle network, handle grad, handle found) {
    std::vector<LayerGradients> layers;
    for (std::size_t at = 1; at < nb::len(found); at += 2) {
      layers.push_back({optional_view(found[at]), optional_view(found[at + 1])});
    }
    unlocked(perceptron_gradients, context_of(context), perceptron_of(network), view_of(grad),
             layers, optional_view(found[0]));
  });
  module.def("edge_softmax", [](handle context, handle adjacency, handle scores, handle out) {
    unlocked(edge_softmax, context_of(context), adjacency_of(adjacency), view_of(scores),
             view_of(out));
  });
  module.def("edge_softmax_backward",
             [](handle context, handle adjacency, handle softmax, handle grad, handle out) {
               unlocked(edge_softmax_backward, context_of(context), adjacency_of(adjacency),
                        view_of(softmax), view_of(grad), view_of(out));
             });
}

}  // namespace edgewise::bindings
