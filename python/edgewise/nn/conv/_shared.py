"""What several convolutions have in common."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.plan import maps_before_sum
from edgewise._kernels.structure_ops import require_in_edges
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._dropout import dropped
from edgewise.nn.utils import Identity
from edgewise.ops.arguments import check_features, relation_of

Features = Tensor | tuple[Tensor, Tensor]
Size = int | tuple[int, int]
Activation = Callable[[Tensor], Tensor] | None


class NeedsInEdges(nn.Module):
    """A layer whose output means nothing for a node without incoming edges."""

    _allow_zero_in_degree = False

    def set_allow_zero_in_degree(self, set_value: bool) -> None:
        """Whether to give such nodes the bias alone, rather than refuse the graph.

        Args:
            set_value: True to accept such graphs.
        """
        self._allow_zero_in_degree = set_value

    def _checked(self, relation: Layouts, out: Tensor) -> Tensor:
        if self._allow_zero_in_degree:
            return out
        return require_in_edges(
            relation,
            out,
            f"{type(self).__name__}: the graph has 0-in-degree nodes, whose output would ignore "
            "their own features. Add self-loops with dgl.add_self_loop(g), or accept that with "
            "layer.set_allow_zero_in_degree(True).",
        )


def layer_inputs(
    layer: nn.Module, graph: DGLGraph, feat: Features, dropout: Activation = None
) -> tuple[Layouts, Tensor, Tensor]:
    """The graph's relation, with the dense features of its sources and of its destinations."""
    caller = type(layer).__name__
    relation = relation_of(graph, caller)
    src = _dense(feat[0] if isinstance(feat, tuple) else feat)
    check_features(relation, src, "u", caller)
    if dropout is not None:
        src = dropped(dropout, src)
    if not isinstance(feat, tuple):
        return relation, src, src[: relation.num_dst] if graph.is_block else src
    dst = _dense(feat[1])
    if not (dst is None or isinstance(dst, Tensor)):
        check_features(relation, dst, "v", caller)
    return relation, src, dst if dropout is None or dst is None else dropped(dropout, dst)


def is_sparse(features: object) -> bool:
    return isinstance(features, Tensor) and features.layout != torch.strided


def _dense(features: Tensor) -> Tensor:
    return features.to_dense() if is_sparse(features) else features


def without_lone_head(features: Features) -> Features:
    """`squeeze_lone_head` of a tensor, or of both of a pair."""
    if isinstance(features, tuple):
        return squeeze_lone_head(features[0]), squeeze_lone_head(features[1])
    return squeeze_lone_head(features)


def squeeze_lone_head(features: Tensor) -> Tensor:
    """(rows, 1, size), which a layer with one head gives, as (rows, size)."""
    lone = isinstance(features, Tensor) and features.ndim == 3 and features.shape[1] == 1
    return features.squeeze(1) if lone else features


def size_taken(module: nn.Module) -> int | None:
    """How many features a linear map takes. Of a module that a user put there, we cannot tell."""
    return module.in_features if type(module) is nn.Linear else None


def check_input_size(
    layer: nn.Module,
    features: Tensor,
    size: int | None,
    most_dims: float = math.inf,
    per: str = "node",
) -> None:
    if not 2 <= features.ndim <= most_dims or (size is not None and features.shape[-1] != size):
        raise DGLError(
            f"{type(layer).__name__}: the layer takes {size or 'a row of'} features per {per}, "
            f"but its input has shape {tuple(features.shape)}."
        )


def check_rows(
    layer: nn.Module, relation: Layouts, features: Tensor, target: str, size: int | None = None
) -> None:
    """One row for each source ("u"), destination ("v") or edge ("e"), of `size` if given."""
    check_features(relation, features, target, type(layer).__name__)
    if size is not None:
        check_input_size(layer, features, size, per="edge" if target == "e" else "node")


def optional_edge_input(
    layer: nn.Module, relation: Layouts, features: Tensor | None, size: int
) -> Tensor | None:
    """The edge features of a layer that was made for `size` of them, which may be none."""
    caller = type(layer).__name__
    if size:
        check_features(relation, features, "e", caller)
        assert features is not None
        check_input_size(layer, features, size, per="edge")
        return features
    if features is not None and features.numel():
        raise DGLError(
            f"{caller}: edge_feat was passed to a layer that has no weights for it. "
            "Make the layer with edge_feat_size, or leave edge_feat out."
        )
    return None


def check_one_node_set(layer: nn.Module, graph: DGLGraph) -> None:
    """For a layer that needs of each source what a graph says of its destinations only."""
    if graph.is_block or len(graph.ntypes) > 1:
        raise DGLError(
            f"{type(layer).__name__}: the sources and the destinations must be the same nodes. "
            "Pass a homogeneous graph, such as a subgraph, rather than a block or bipartite graph."
        )


def transforms_first(
    relation: Layouts, features: Tensor, out_size: int, learns: bool, edge_weight: Tensor | None
) -> bool:
    """Whether a linear map costs less before the sum over neighbours than after it."""
    in_size = features.shape[-1]
    # A weight for each feature does not commute with the map, and belongs to the narrower side.
    per_feature = (
        isinstance(edge_weight, Tensor) and edge_weight.ndim > 1 and edge_weight.shape[-1] != 1
    )
    if (
        per_feature or is_tracing()
    ):  # Comparing a traced graph's sizes would tie the program to them.
        return in_size > out_size
    recording = torch.is_grad_enabled()
    return maps_before_sum(
        relation, in_size, out_size, recording and features.requires_grad, recording and learns
    )


def residual_map(in_size: int, out_size: int, bias: bool) -> nn.Module:
    return Identity() if in_size == out_size else nn.Linear(in_size, out_size, bias=bias)


def reset_for_relu(*parts: nn.Module | Tensor | None) -> None:
    """Glorot's normal distribution with the gain of ReLU for weights, and zeros for biases."""
    for part in parts:
        if isinstance(part, nn.Linear):
            reset_for_relu(part.weight)
            if part.bias is not None:
                nn.init.zeros_(part.bias)
        elif isinstance(part, Tensor):
            nn.init.xavier_normal_(part, gain=nn.init.calculate_gain("relu"))


def optional_bias(size: int, wanted: bool) -> nn.Parameter | None:
    return nn.Parameter(torch.zeros(size)) if wanted else None


def add_scalar(layer: nn.Module, name: str, value: float, learnt: bool) -> None:
    """Gives the layer a parameter or a buffer that holds one number."""
    scalar = torch.tensor([float(value)])
    if learnt:
        layer.register_parameter(name, nn.Parameter(scalar))
    else:
        layer.register_buffer(name, scalar)


def activate(activation: Activation | Literal[False], x: Tensor) -> Tensor:
    """Programs turn an activation off with None or with False."""
    return x if activation is None or activation is False else activation(x)
