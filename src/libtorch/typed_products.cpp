// Products of rows with the matrix of their type, for exported models. The products are torch's.
#include "fail.h"
#include "primitives.h"

namespace edgewise::detail {
namespace {

/// Calls `visit(type, its rows)` for each type that has rows.
void for_each_type(const Relation& relation,
                   const std::function<void(int64_t, const Tensor&)>& visit) {
  const Arrays csc = relation.arrays(Format::kCsc);
  const Tensor order = csc.edge_ids.defined()
                           ? csc.edge_ids.to(at::kLong)
                           : at::arange(csc.second.size(0), csc.second.options().dtype(at::kLong));
  const Tensor indptr = csc.first.to(at::kCPU, at::kLong);
  const auto* starts = indptr.data_ptr<int64_t>();
  for (int64_t type = 0; type + 1 < indptr.size(0); ++type) {
    if (starts[type] < starts[type + 1])
      visit(type, order.slice(0, starts[type], starts[type + 1]));
  }
}

void check_typed_shape(const char* op, const Tensor& tensor, int64_t dims, int64_t rows) {
  if (tensor.dim() != dims || tensor.size(0) != rows) {
    refuse(op, "an operand of shape ", tensor.sizes(), " must have ", dims, " dimensions and ",
           rows, " rows.");
  }
}

}  // namespace

Tensor typed_mm(const RelationPtr& relation, const Tensor& a, const Tensor& b) {
  check_typed_shape("typed_mm", a, 2, relation->count(Target::kEdge));
  check_typed_shape("typed_mm", b, 3, relation->count(Target::kDst));
  const Tensor out = at::empty({a.size(0), b.size(2)}, a.options());
  for_each_type(*relation, [&](int64_t type, const Tensor& rows) {
    out.index_copy_(0, rows, a.detach().index_select(0, rows).mm(b.detach()[type]));
  });
  const auto rule = [=](const Tensors& saved, const Tensors& grads) {
    return Tensors{saved[1].defined() ? typed_mm(relation, grads[0], saved[1].mT()) : Tensor(),
                   saved[0].defined() ? typed_outer(relation, saved[0], grads[0]) : Tensor()};
  };
  return differentiable({out}, {a, b}, {only_if(is_tracked(b), a), only_if(is_tracked(a), b)},
                        rule)[0];
}

Tensor typed_outer(const RelationPtr& relation, const Tensor& a, const Tensor& b) {
  check_typed_shape("typed_outer", a, 2, relation->count(Target::kEdge));
  check_typed_shape("typed_outer", b, 2, relation->count(Target::kEdge));
  const Tensor out = at::zeros({relation->count(Target::kDst), a.size(1), b.size(1)}, a.options());
  for_each_type(*relation, [&](int64_t type, const Tensor& rows) {
    out[type].copy_(a.detach().index_select(0, rows).t().mm(b.detach().index_select(0, rows)));
  });
  const auto rule = [=](const Tensors& saved, const Tensors& grads) {
    return Tensors{saved[1].defined() ? typed_mm(relation, saved[1], grads[0].mT()) : Tensor(),
                   saved[0].defined() ? typed_mm(relation, saved[0], grads[0]) : Tensor()};
  };
  return differentiable({out}, {a, b}, {only_if(is_tracked(b), a), only_if(is_tracked(a), b)},
                        rule)[0];
}

}  // namespace edgewise::detail
