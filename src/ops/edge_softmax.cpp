#include "edgewise/edge_softmax.h"

#include "ops/backend.h"

namespace edgewise {
namespace {

void either_pass(const Checker& check, const Adjacency& adjacency, const View& values,
                 const View* grad, const View& out) {
  const Neighbours structure = check.structure(adjacency, {Format::kCsc, Format::kCsr});
  const DType dtype = check.float_type("the input", values);
  const int64_t edges = structure.rows.edges;
  const int64_t width = values.width();
  const auto on_edges = [&](const char* name, const View& view) {
    return Input{check.matrix(name, view, dtype, edges, width), edges, width, false,
                 structure.edge_ids};
  };
  const SoftmaxProblem problem{structure.rows, dtype, on_edges("the input", values),
                               grad != nullptr ? on_edges("grad", *grad) : Input{},
                               check.matrix("out", out, dtype, edges, width)};
  if (edges > 0 && width > 0) run(check, problem);
}

}  // namespace

void edge_softmax(const Context& context, const Adjacency& adjacency, const View& scores,
                  const View& out) {
  either_pass({"edge_softmax", context, kTakesRowIds}, adjacency, scores, nullptr, out);
}

void edge_softmax_backward(const Context& context, const Adjacency& adjacency, const View& softmax,
                           const View& grad, const View& out) {
  either_pass({"edge_softmax_backward", context, kTakesRowIds}, adjacency, softmax, &grad, out);
}

}  // namespace edgewise
