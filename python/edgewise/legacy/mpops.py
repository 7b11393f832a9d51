"""`dgl.mpops`: DGL's second spelling of some ops in `dgl.ops`, which takes an edge type."""

from torch import Tensor

from edgewise.graph import DGLGraph
from edgewise.ops.message import edge_messages
from edgewise.structure.schema import Etype
from edgewise.structure.topology import topology_of

__all__ = ["copy_u", "copy_v", "u_add_v", "u_div_v", "u_dot_v", "u_mul_v", "u_sub_v"]


def copy_u(g: DGLGraph, x_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The row of each edge's source.

    Args:
        g: The graph.
        x_node: A row for each source node.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> dgl.copy_u(dgl.graph(([0], [1])), torch.tensor([8.0, 2.0]))
    tensor([8.])
    """
    return edge_messages(topology_of(g).relation(etype), "copy", x_node, "u", caller="copy_u")


def copy_v(g: DGLGraph, x_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The row of each edge's destination.

    Args:
        g: The graph.
        x_node: A row for each destination node.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> dgl.copy_v(dgl.graph(([0], [1])), torch.tensor([8.0, 2.0]))
    tensor([2.])
    """
    return edge_messages(topology_of(g).relation(etype), "copy", x_node, "v", caller="copy_v")


def u_add_v(g: DGLGraph, x_node: Tensor, y_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The source's `x_node` plus the destination's `y_node`, on each edge of the type `etype`.

    Args:
        g: The graph.
        x_node: A row for each source node.
        y_node: A row for each destination node. Its shape broadcasts with that of `x_node`.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> x = torch.tensor([[8.0], [2.0]])
    >>> dgl.u_add_v(dgl.graph(([0], [1])), x, x)
    tensor([[10.]])
    """
    return _binary("add", g, x_node, y_node, etype)


def u_sub_v(g: DGLGraph, x_node: Tensor, y_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The source's `x_node` minus the destination's `y_node`, on each edge of the type `etype`.

    Args:
        g: The graph.
        x_node: A row for each source node.
        y_node: A row for each destination node. Its shape broadcasts with that of `x_node`.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> x = torch.tensor([[8.0], [2.0]])
    >>> dgl.u_sub_v(dgl.graph(([0], [1])), x, x)
    tensor([[6.]])
    """
    return _binary("sub", g, x_node, y_node, etype)


def u_mul_v(g: DGLGraph, x_node: Tensor, y_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The source's `x_node` times the destination's `y_node`, on each edge of the type `etype`.

    Args:
        g: The graph.
        x_node: A row for each source node.
        y_node: A row for each destination node. Its shape broadcasts with that of `x_node`.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> x = torch.tensor([[8.0], [2.0]])
    >>> dgl.u_mul_v(dgl.graph(([0], [1])), x, x)
    tensor([[16.]])
    """
    return _binary("mul", g, x_node, y_node, etype)


def u_div_v(g: DGLGraph, x_node: Tensor, y_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The source's `x_node` over the destination's `y_node`, on each edge of the type `etype`.

    Args:
        g: The graph.
        x_node: A row for each source node.
        y_node: A row for each destination node. Its shape broadcasts with that of `x_node`.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> x = torch.tensor([[8.0], [2.0]])
    >>> dgl.u_div_v(dgl.graph(([0], [1])), x, x)
    tensor([[4.]])
    """
    return _binary("div", g, x_node, y_node, etype)


def u_dot_v(g: DGLGraph, x_node: Tensor, y_node: Tensor, etype: Etype | None = None) -> Tensor:
    """The source's `x_node` dot the destination's `y_node`, on each edge of the type `etype`.

    Args:
        g: The graph.
        x_node: A row for each source node.
        y_node: A row for each destination node. Its shape broadcasts with that of `x_node`.
        etype: The edge type. By default, the only one.

    Returns:
        A row for each edge.

    >>> x = torch.tensor([[8.0], [2.0]])
    >>> dgl.u_dot_v(dgl.graph(([0], [1])), x, x)
    tensor([[16.]])
    """
    return _binary("dot", g, x_node, y_node, etype)


def _binary(combine: str, g: DGLGraph, x: Tensor, y: Tensor, etype: Etype | None) -> Tensor:
    relation = topology_of(g).relation(etype)
    return edge_messages(relation, combine, x, "u", y, "v", f"u_{combine}_v")
