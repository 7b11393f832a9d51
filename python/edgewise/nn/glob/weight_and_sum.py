"""A sum of node features with a learnt gate on each node."""

from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.glob._shared import node_members
from edgewise.ops.message import reduce_messages


class WeightAndSum(nn.Module):
    r"""Pools each graph i by a sum over its nodes, with a learnt gate on each.

    .. math::

        r_i = \sum_{v \in i} \operatorname{sigmoid}(w \cdot x_v + b) x_v

    Args:
        in_feats: Features of each node.

    >>> batch = dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)])
    >>> dgl.nn.WeightAndSum(4)(batch, torch.ones(5, 4)).shape
    torch.Size([2, 4])
    """

    def __init__(self, in_feats: int) -> None:
        super().__init__()
        self.in_feats = in_feats
        self.atom_weighting = nn.Sequential(nn.Linear(in_feats, 1), nn.Sigmoid())

    def forward(self, g: DGLGraph, feats: Tensor) -> Tensor:
        """Pool the nodes of each graph.

        Args:
            g: A batch, or one graph.
            feats: The features of the nodes, as (nodes, in_feats).

        Returns:
            A row for each graph, as (graphs, in_feats).
        """
        members = node_members(self, g, feats).relation()
        weight = self.atom_weighting(feats)
        return reduce_messages(members, "mul", "sum", feats, "u", weight, "e", "WeightAndSum")
