"""Li et al., "Gated Graph Sequence Neural Networks", 2016."""

from typing import Any

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.glob._shared import node_partition
from edgewise.ops import edge_softmax
from edgewise.ops.message import reduce_messages


class GlobalAttentionPooling(nn.Module):
    """`r[i] = sum of softmax(gate_nn(x))[v] * feat_nn(x[v])` over the nodes v of graph i.

    >>> pool = GlobalAttentionPooling(torch.nn.Linear(5, 1))
    >>> pool(dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)]), torch.ones(5, 5)).shape
    torch.Size([2, 5])
    """

    def __init__(self, gate_nn: nn.Module, feat_nn: nn.Module | None = None) -> None:
        super().__init__()
        self.gate_nn = gate_nn
        self.feat_nn = feat_nn

    def forward(self, graph: DGLGraph, feat: Tensor, get_attention: bool = False) -> Any:
        """Maps (nodes, *, D) to (graphs, *, D'). `get_attention` adds weights, (nodes, *, 1)."""
        members, caller = node_partition(self, graph, feat).relation(), type(self).__name__
        gate = self.gate_nn(feat)
        if gate.ndim < 2 or gate.shape[-1] != 1:
            raise DGLError(
                f"{caller}: the output of gate_nn must have size 1 in its last dimension, "
                f"but has shape {tuple(gate.shape)}."
            )
        value = feat if self.feat_nn is None else self.feat_nn(feat)
        weight = edge_softmax(members, gate)
        out = reduce_messages(members, "mul", "sum", value, "u", weight, "e", caller)
        return (out, weight) if get_attention else out
