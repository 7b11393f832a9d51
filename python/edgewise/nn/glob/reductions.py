"""Pooling without parameters. A graph without nodes gets 0."""

from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.glob._shared import node_members
from edgewise.ops.message import reduce_messages


class _Reduction(nn.Module):
    _reducer: str

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Pool the nodes of each graph.

        Args:
            graph: A batch, or one graph.
            feat: The features of the nodes, as (nodes, ...).

        Returns:
            A row for each graph, as (graphs, ...). A graph without nodes gets 0.
        """
        members = node_members(self, graph, feat, may_be_complex=True).relation()
        caller = type(self).__name__
        return reduce_messages(members, "copy", self._reducer, feat, "e", caller=caller)


class SumPooling(_Reduction):
    r"""Pools each graph i by the sum over its nodes.

    .. math::

        r_i = \sum_{v \in i} x_v

    >>> batch = dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)])
    >>> dgl.nn.SumPooling()(batch, torch.arange(5.0))
    tensor([1., 9.])
    """

    _reducer = "sum"


class AvgPooling(_Reduction):
    r"""Pools each graph i by the mean over its nodes.

    .. math::

        r_i = \operatorname{mean}_{v \in i} x_v

    >>> batch = dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)])
    >>> dgl.nn.AvgPooling()(batch, torch.arange(5.0))
    tensor([0.5000, 3.0000])
    """

    _reducer = "mean"


class MaxPooling(_Reduction):
    r"""Pools each graph i by the maximum over its nodes.

    .. math::

        r_i = \max_{v \in i} x_v

    >>> batch = dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)])
    >>> dgl.nn.MaxPooling()(batch, torch.arange(5.0))
    tensor([1., 4.])
    """

    _reducer = "max"
