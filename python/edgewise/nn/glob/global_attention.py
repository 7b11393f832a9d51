"""Li et al., "Gated Graph Sequence Neural Networks", 2016."""

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._networks import apply_network
from edgewise.nn._precision import widened
from edgewise.nn.glob._shared import node_members
from edgewise.ops import edge_softmax
from edgewise.ops.message import reduce_messages


class GlobalAttentionPooling(nn.Module):
    r"""Pools each graph i by a sum over its nodes, with learnt weights that add up to 1.

    .. math::

        r_i = \sum_{v \in i} \operatorname{softmax}_{v \in i}(
        \text{gate\_nn}(x_v)) \text{feat\_nn}(x_v)

    Paper: Li et al., "Gated Graph Sequence Neural Networks", 2016.

    Args:
        gate_nn: Maps each node's features to one score.
        feat_nn: Maps the features before they are added. By default they stay as they are.

    >>> pool = dgl.nn.GlobalAttentionPooling(torch.nn.Linear(5, 1))
    >>> pool(dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)]), torch.ones(5, 5)).shape
    torch.Size([2, 5])
    """

    def __init__(self, gate_nn: nn.Module, feat_nn: nn.Module | None = None) -> None:
        super().__init__()
        self.gate_nn = gate_nn
        self.feat_nn = feat_nn

    def forward(
        self, graph: DGLGraph, feat: Tensor, get_attention: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Pool the nodes of each graph.

        Args:
            graph: A batch, or one graph.
            feat: The features of the nodes, as (nodes, ..., size).
            get_attention: Whether to return the attention weights too. Default: False.

        Returns:
            A row for each graph. With `get_attention`, a pair of that and the attention weights, as
            (nodes, ..., 1).
        """
        members, caller = node_members(self, graph, feat).relation(), type(self).__name__
        gate = self.gate_nn(feat)
        if gate.ndim < 2 or gate.shape[-1] != 1:
            raise DGLError(
                f"{caller}: the output of gate_nn must have size 1 in its last dimension, "
                f"but has shape {tuple(gate.shape)}."
            )
        value = feat if self.feat_nn is None else apply_network(self.feat_nn, feat)
        weight = edge_softmax(members, widened(gate))  # In a large graph, too small for float16.
        out = reduce_messages(members, "mul", "sum", widened(value), "u", weight, "e", caller)
        out = out.to(torch.promote_types(value.dtype, gate.dtype))
        return (out, weight.to(gate.dtype)) if get_attention else out
