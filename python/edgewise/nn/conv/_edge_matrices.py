"""Ways to reduce `x[u] @ matrix(f[e])` over each node's edges without a matrix for each edge."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from edgewise.fusion import switch
from edgewise.nn._stock import is_stock, is_stock_linear, stock
from edgewise.nn._typed_rows import rows_to, typed_product
from edgewise.nn.conv._messages import Messages

_ACTIVATIONS = (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Softplus, nn.Tanh, nn.Sigmoid)
for _kind in _ACTIVATIONS:
    stock(_kind.forward)

_LEAST_EDGES_PER_KIND = 8


def reduce_products(
    edges: Messages,
    reducer: str,
    x: Tensor,
    network: Callable[[Tensor], Tensor],
    f: Tensor,
    size: int,
) -> Tensor | None:
    """The "sum" or "mean" of those products, or None if the matrices have to be made after all.

    Args:
        edges: The relation.
        reducer: "sum" or "mean".
        x: (sources, in_feats).
        network: Maps each edge's features to `in_feats * size` numbers.
        f: The features of the edges.
        size: The columns of each matrix.
    """
    relation = edges.relation
    if not relation.is_plain(x, f) or not switch.may_fuse(relation):
        return None
    if relation.num_edges * x.shape[1] * size < switch.LEAST_ELEMENTS or not relation.num_edges:
        return None
    *before, last = network if is_stock(network, nn.Sequential) and len(network) else [network]
    if not is_stock_linear(last) or last.out_features != x.shape[1] * size:
        return None
    if not isinstance(f, Tensor) or f.ndim != 2 or len(f) != relation.num_edges:
        return None
    if torch.is_autocast_enabled(x.device.type) or x.dtype != last.weight.dtype or x.itemsize < 4:
        return None
    # An activation that comes first might write to `f`.
    is_rowwise = all(map(is_stock_linear, before[:1])) and all(map(_is_rowwise, before))
    if is_rowwise and (kinds := _kinds(f)) is not None:
        examples, ids = kinds
        matrices = network(examples).view(len(examples), x.shape[1], size)
        types = rows_to(ids, len(examples))
        return edges.reduce(
            reducer, typed_product(types, edges.gather(x, "u"), matrices, edges.caller), "e"
        )
    has_fewer_nodes = relation.num_dst * switch.LEAST_EDGES_PER_NODE <= relation.num_edges
    if not has_fewer_nodes or relation.num_dst * last.in_features > relation.num_edges * size:
        return None
    for module in before:
        f = module(f)
    return _through_outer_products(edges, reducer, x, f, last)


def _is_rowwise(module: object) -> bool:
    return is_stock_linear(module) or any(is_stock(module, kind) for kind in _ACTIVATIONS)


def _kinds(f: Tensor) -> tuple[Tensor, Tensor] | None:
    """The distinct rows, and which of them each edge has, if they are few: bond types, say."""
    if f.requires_grad or not f.is_cpu or not f.is_floating_point():  # A GPU would have to wait.
        return None
    columns = torch.arange(2, f.shape[1] + 2, dtype=torch.float64, device=f.device)
    keys = (f.double() * columns.sqrt().sin()).sum(1)
    distinct, ids = keys.unique(return_inverse=True)
    if len(distinct) * _LEAST_EDGES_PER_KIND > len(f):
        return None
    rows = torch.arange(len(f), device=f.device)
    examples = f[ids.new_empty(len(distinct)).scatter_(0, ids, rows)]
    return (examples, ids) if torch.equal(examples.index_select(0, ids), f) else None


def _through_outer_products(
    edges: Messages, reducer: str, x: Tensor, hidden: Tensor, last: nn.Linear
) -> Tensor:
    """Each matrix is linear in `hidden`, so `last` can wait until the edges have been reduced."""
    hidden = hidden.reshape(len(hidden), 1, last.in_features)
    outer = edges.reduce(reducer, x.unsqueeze(2), "u", hidden)
    weight = last.weight.reshape(x.shape[1], -1, last.in_features).transpose(1, 2)
    out = outer.flatten(1) @ weight.flatten(0, 1)
    if last.bias is None:
        return out
    return out.addmm(edges.reduce(reducer, x, "u"), last.bias.reshape(x.shape[1], -1))
