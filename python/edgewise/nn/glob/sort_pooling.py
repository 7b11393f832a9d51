"""Zhang et al., "An End-to-End Deep Learning Architecture for Graph Classification", 2018."""

from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.topk import topk_nodes


class SortPooling(nn.Module):
    r"""Sorts each node's features, and joins the k rows of a graph with the largest last entry.

    .. math::

        r = \operatorname{sort}(x_{v_1}) \| \dots \| \operatorname{sort}(x_{v_k})

        \max x_{v_1} \ge \max x_{v_2} \ge \dots

    A graph with fewer than k nodes is padded with zeros.

    Paper: Zhang et al., "An End-to-End Deep Learning Architecture for Graph Classification", 2018.

    Args:
        k: How many nodes of each graph to keep.

    >>> dgl.nn.SortPooling(k=2)(dgl.rand_graph(3, 1), torch.tensor([[1, 0], [2, 5], [4, 3]]))
    tensor([[2, 5, 3, 4]])
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Pool the nodes of each graph.

        Args:
            graph: A batch, or one graph.
            feat: The features of the nodes, as (nodes, size).

        Returns:
            A row for each graph, as (graphs, k * size).
        """
        with graph.local_scope():
            graph.ndata["feat"] = feat.sort(-1).values
            return topk_nodes(graph, "feat", self.k, sortby=-1)[0].flatten(1)
