"""Whole layer steps in one pass over the edges."""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import aggregate as aggregate_kernel
from edgewise._kernels import attention as attention_kernel
from edgewise._kernels.layouts import Layouts
from edgewise.errors import DGLError
from edgewise.ops.arguments import (
    Graph,
    check_choice,
    check_features,
    check_tensor,
    common_type,
    relation_of,
    require_floats,
)
from edgewise.ops.message import reduce_messages


def attention(
    g: Graph | Layouts,
    query: Tensor,
    key: Tensor,
    value: Tensor | None = None,
    *,
    score: str = "dot",
    vector: Tensor | None = None,
    scale: float | None = None,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    edge_weight: Tensor | None = None,
    bias: Tensor | None = None,
    get_attention: bool = False,
) -> Any:
    """Multi-head attention over each node's incoming edges, with nothing stored per edge.

    For each head, `out[v] = bias + sum of weight[e] * value[u]` over the edges e = u -> v, where
    `weight = edge_weight * dropout(softmax of the scores into v)`.

    Args:
        g: A graph with one relation.
        query: The queries, as (destinations, heads, K).
        key: The keys, as (sources, heads, K).
        value: The values, as (sources, heads, D). By default, the keys.
        score: "dot" is `scale * key[u] . query[v]`. "additive" is `leaky_relu(key[u] + query[v])`,
            with K = 1. "gatv2" is `vector . leaky_relu(key[u] + query[v])`. Default: "dot".
        vector: For "gatv2", which has no default, a tensor of (heads, K).
        scale: For "dot". It defaults to 1 / sqrt(K).
        negative_slope: The slope of `leaky_relu` below 0. Default: 0.2.
        dropout: The probability of dropping each weight. It follows torch's random state, and
            applies whenever it is not 0. Default: 0.0.
        edge_weight: A factor for each edge, as (edges,). It defaults to 1.
        bias: Added to the result, as (heads, D). It defaults to 0.
        get_attention: Whether to return the weights too. Default: False.

    Returns:
        The result, as (destinations, heads, D). With `get_attention`, a pair of that and the
        weights, as (edges, heads, 1).

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> x = torch.ones(3, 4, 8)
    >>> dgl.ops.attention(g, x, x).shape
    torch.Size([3, 4, 8])
    """
    caller = "attention"
    relation = relation_of(g, caller)
    check_choice(score, ("dot", "additive", "gatv2"), "score", caller)
    if not 0 <= dropout <= 1:
        raise DGLError(f"{caller}: dropout must lie between 0 and 1, but is {dropout}.")
    if (vector is None) == (score == "gatv2"):
        raise DGLError(f"{caller}: the score 'gatv2' needs a vector, and no other takes one.")
    if scale is not None and score != "dot":
        raise DGLError(f"{caller}: only the score 'dot' takes a scale, not {score!r}.")
    given = {
        "query": query,
        "key": key,
        "value": None if value is key else value,
        "vector": vector,
        "edge_weight": edge_weight,
        "bias": bias,
    }
    _check_attention_shapes(relation, given, score)
    if edge_weight is not None:
        given["edge_weight"] = edge_weight.reshape(relation.num_edges)
    tensors = _in_one_float_type(given, caller)

    factor = (
        negative_slope if score != "dot" else int(key.shape[2]) ** -0.5 if scale is None else scale
    )
    seed = torch.randint(2**62, (1,), device=key.device) if dropout else None
    options = (score, float(factor), float(dropout), bool(get_attention))
    out, _, weights = attention_kernel.attention(relation, *tensors, seed, *options)
    return (out, weights.to(out.dtype).unsqueeze(2)) if get_attention else out


def _check_attention_shapes(relation: Layouts, given: dict[str, Any], score: str) -> None:
    caller = "attention"
    for name, target in (("key", "u"), ("query", "v"), ("value", "u"), ("edge_weight", "e")):
        if given[name] is not None or name in ("key", "query"):
            check_features(relation, given[name], target, caller, name)
    key = given["key"]
    value = key if given["value"] is None else given["value"]
    if key.ndim != 3 or value.ndim != 3 or 0 in (*key.shape[1:], value.shape[2]):
        raise DGLError(
            f"{caller}: key and value must have the shape (nodes, heads, size) with positive heads "
            f"and size, but have {tuple(key.shape)} and {tuple(value.shape)}."
        )
    heads, size = key.shape[1], 1 if score == "additive" else key.shape[2]
    wanted = {
        "key": (relation.num_src, heads, size),
        "query": (relation.num_dst, heads, size),
        "value": (relation.num_src, heads, value.shape[2]),
        "vector": (heads, size),
        "bias": (heads, value.shape[2]),
    }
    if given["edge_weight"] is not None:
        wanted["edge_weight"] = (relation.num_edges, *[1] * (given["edge_weight"].ndim - 1))
    for name, shape in wanted.items():
        if (tensor := given[name]) is None:
            continue
        check_tensor(tensor, name, caller)
        if tensor.shape != shape or tensor.device != key.device:
            raise DGLError(
                f"{caller}: {name} must have the shape {shape} on {key.device}, "
                f"but has {tuple(tensor.shape)} on {tensor.device}."
            )


def aggregate(
    relation: Layouts,
    features: Tensor,
    caller: str,
    *,
    src_power: float = 0.0,
    dst_power: float = 0.0,
    edge_weight: Tensor | None = None,
    addend: Tensor | None = None,
) -> Tensor:
    """`addend + in_degree ** dst_power * sum(edge_weight * out_degree ** src_power * features)`.

    A degree of 0 counts as 1. `edge_weight` broadcasts as in `u_mul_e`, and `addend` as in torch.
    """
    check_features(relation, features, "u", caller)
    if edge_weight is not None:
        check_features(relation, edge_weight, "e", caller, "edge_weight")
    given = {"the input": features, "edge_weight": edge_weight, "the layer": addend}
    features, edge_weight, addend = _in_one_float_type(given, caller)
    sizes = features.shape[1:]
    is_scalar = edge_weight is None or (
        edge_weight.ndim <= features.ndim and edge_weight.shape[1:].numel() == 1
    )
    if not is_scalar:
        scaled = aggregate_kernel.scale_by_degree(relation, features, "u", src_power)
        out = reduce_messages(relation, "mul", "sum", scaled, "u", edge_weight, "e", caller)
        out = aggregate_kernel.scale_by_degree(relation, out, "v", dst_power)
        return out if addend is None else out + addend

    if edge_weight is not None:
        edge_weight = edge_weight.reshape(relation.num_edges, 1)
    if addend is not None and addend.ndim < features.ndim:
        addend = addend.expand(1, *sizes)
    if features.ndim != 2:
        features = features.reshape(features.shape[0], sizes.numel())
        addend = None if addend is None else addend.reshape(addend.shape[0], sizes.numel())
    out = aggregate_kernel.aggregate(
        relation, features, edge_weight, addend, dst_power, src_power, "v"
    )
    return out if len(sizes) == 1 else out.view(out.shape[0], *sizes)


def _in_one_float_type(given: dict[str, Any], caller: str) -> list[Any]:
    present = {name: tensor for name, tensor in given.items() if tensor is not None}
    dtype = common_type(list(present.values()), list(present), caller)
    tensors = [t if t is None or t.dtype == dtype else t.to(dtype) for t in given.values()]
    require_floats(tensors[0], "this layer", caller)
    return tensors
