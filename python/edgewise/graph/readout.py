"""Readouts: reductions, softmax and broadcasts over each graph of a batch."""

from torch import Tensor

from edgewise._kernels.sizes import differ, is_certain
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph
from edgewise.ops import edge_softmax
from edgewise.ops.arguments import EXACT
from edgewise.ops.message import edge_messages, reduce_messages, zero_masked
from edgewise.structure.membership import Membership
from edgewise.structure.schema import Etype

GroupedRows = tuple[Frame, Membership]


def node_rows(graph: DGLGraph, ntype: str | None) -> GroupedRows:
    """The features of a node type, and the graph that each row belongs to."""
    type_id = graph._graph.schema.ntype_id(ntype)
    return graph._node_frames[type_id], graph._graph.members_of_nodes(type_id)


def edge_rows(graph: DGLGraph, etype: Etype | None) -> GroupedRows:
    """The features of an edge type, and the graph that each row belongs to."""
    type_id = graph._graph.schema.etype_id(etype)
    return graph._edge_frames[type_id], graph._graph.members_of_edges(type_id)


def readout_nodes(
    graph: DGLGraph,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    ntype: str | None = None,
) -> Tensor:
    """Reduce a node feature to one row for each graph of a batch.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        op: "sum", "mean", "max" or "min". Default: "sum".
        ntype: The node type. By default, the only one.

    Returns:
        A row for each graph. A graph without nodes gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> dgl.readout_nodes(g, "x")
    tensor([ 3., 12.])
    """
    return _reduce(node_rows(graph, ntype), feat, weight, op, "readout_nodes")


def readout_edges(
    graph: DGLGraph,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    etype: Etype | None = None,
) -> Tensor:
    """Reduce an edge feature to one row for each graph of a batch.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        op: "sum", "mean", "max" or "min". Default: "sum".
        etype: The edge type. By default, the only one.

    Returns:
        A row for each graph. A graph without edges gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.edata["x"] = torch.tensor([1.0, 2.0, 4.0])
    >>> dgl.readout_edges(g, "x")
    tensor([1., 6.])
    """
    return _reduce(edge_rows(graph, etype), feat, weight, op, "readout_edges")


def sum_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """The sum of `feat`, times `weight`, over the nodes of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        ntype: The node type. By default, the only one.

    Returns:
        A row for each graph. A graph without nodes gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> dgl.sum_nodes(g, "x")
    tensor([ 3., 12.])
    """
    return _reduce(node_rows(graph, ntype), feat, weight, "sum", "sum_nodes")


def sum_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: Etype | None = None
) -> Tensor:
    """The sum of `feat`, times `weight`, over the edges of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each graph. A graph without edges gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.edata["x"] = torch.tensor([1.0, 2.0, 4.0])
    >>> dgl.sum_edges(g, "x")
    tensor([1., 6.])
    """
    return _reduce(edge_rows(graph, etype), feat, weight, "sum", "sum_edges")


def mean_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """The mean of `feat`, times `weight`, over the nodes of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        ntype: The node type. By default, the only one.

    Returns:
        A row for each graph. A graph without nodes gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> dgl.mean_nodes(g, "x")
    tensor([1.5000, 4.0000])
    """
    return _reduce(node_rows(graph, ntype), feat, weight, "mean", "mean_nodes")


def mean_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: Etype | None = None
) -> Tensor:
    """The mean of `feat`, times `weight`, over the edges of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each graph. A graph without edges gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.edata["x"] = torch.tensor([1.0, 2.0, 4.0])
    >>> dgl.mean_edges(g, "x")
    tensor([1., 3.])
    """
    return _reduce(edge_rows(graph, etype), feat, weight, "mean", "mean_edges")


def max_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """The maximum of `feat`, times `weight`, over the nodes of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        ntype: The node type. By default, the only one.

    Returns:
        A row for each graph. A graph without nodes gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> dgl.max_nodes(g, "x")
    tensor([2., 5.])
    """
    return _reduce(node_rows(graph, ntype), feat, weight, "max", "max_nodes")


def max_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: Etype | None = None
) -> Tensor:
    """The maximum of `feat`, times `weight`, over the edges of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        weight: The name of a feature that it is first multiplied by. By default there is none.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each graph. A graph without edges gets 0.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.edata["x"] = torch.tensor([1.0, 2.0, 4.0])
    >>> dgl.max_edges(g, "x")
    tensor([1., 4.])
    """
    return _reduce(edge_rows(graph, etype), feat, weight, "max", "max_edges")


def softmax_nodes(graph: DGLGraph, feat: str, *, ntype: str | None = None) -> Tensor:
    """The softmax of `feat` over the nodes of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        ntype: The node type. By default, the only one.

    Returns:
        A row for each node. Those of one graph add up to 1.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.ndata["score"] = torch.zeros(5)
    >>> dgl.softmax_nodes(g, "score")
    tensor([0.5000, 0.5000, 0.3333, 0.3333, 0.3333])
    """
    frame, members = node_rows(graph, ntype)
    return edge_softmax(members.relation(), frame[feat])


def softmax_edges(graph: DGLGraph, feat: str, *, etype: Etype | None = None) -> Tensor:
    """The softmax of `feat` over the edges of each graph.

    Args:
        graph: A batch, or one graph.
        feat: The name of the feature.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge. Those of one graph add up to 1.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.edata["score"] = torch.zeros(3)
    >>> dgl.softmax_edges(g, "score")
    tensor([1.0000, 0.5000, 0.5000])
    """
    frame, members = edge_rows(graph, etype)
    return edge_softmax(members.relation(), frame[feat])


def broadcast_nodes(graph: DGLGraph, graph_feat: Tensor, *, ntype: str | None = None) -> Tensor:
    """Give each node its graph's row of `graph_feat`.

    Args:
        graph: A batch, or one graph.
        graph_feat: A row for each graph, as (graphs, ...).
        ntype: The node type. By default, the only one.

    Returns:
        A row for each node.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> dgl.broadcast_nodes(g, torch.tensor([10.0, 20.0]))
    tensor([10., 10., 20., 20., 20.])
    """
    return _broadcast(node_rows(graph, ntype)[1], graph_feat, "broadcast_nodes")


def broadcast_edges(graph: DGLGraph, graph_feat: Tensor, *, etype: Etype | None = None) -> Tensor:
    """Give each edge its graph's row of `graph_feat`.

    Args:
        graph: A batch, or one graph.
        graph_feat: A row for each graph, as (graphs, ...).
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> dgl.broadcast_edges(g, torch.tensor([10.0, 20.0]))
    tensor([10., 20., 20.])
    """
    return _broadcast(edge_rows(graph, etype)[1], graph_feat, "broadcast_edges")


def _reduce(rows: GroupedRows, feat: str, weight: str | None, op: str, caller: str) -> Tensor:
    if op not in ("sum", "mean", "max", "min"):
        raise DGLError(f"{caller}: op must be 'sum', 'mean', 'max' or 'min', not {op!r}.")
    frame, members = rows
    value = frame[feat]
    if weight is not None:
        factor = frame[weight]
        # Rows must meet rows, whereas torch would align the last dimensions.
        while factor.dim() < value.dim():
            factor = factor.unsqueeze(1)
        while value.dim() < factor.dim():
            value = value.unsqueeze(1)
        if op == "sum" and value.dtype in EXACT and factor.dtype in EXACT:
            value = value.long()  # The products are part of the sum, and must not wrap either.
        value = value * factor
    reduced = reduce_messages(members.relation(), "copy", op, value, "e", caller=caller)
    return zero_masked(reduced, op)


def _broadcast(members: Membership, value: Tensor, caller: str) -> Tensor:
    num_graphs = members.counts.shape[0]
    # A row for one graph may come without its first dimension.
    is_bare = is_certain(num_graphs == 1) and (value.dim() == 0 or value.shape[0] != 1)
    if is_bare or value.dim() == 0 or differ(value.shape[0], num_graphs):
        if num_graphs != 1:
            raise DGLError(
                f"{caller}: graph_feat has shape {tuple(value.shape)}, but its number of rows "
                f"must match the {num_graphs} graphs."
            )
        value = value.unsqueeze(0)
    return edge_messages(members.relation(), "copy", value, "v", caller=caller)
