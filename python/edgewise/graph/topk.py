"""The k largest or smallest rows of each graph of a batch."""

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_onnx_exporting
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.readout import GroupedRows, edge_rows, node_rows
from edgewise.structure.ids import as_count
from edgewise.structure.padding import Padding
from edgewise.structure.schema import Etype


def topk_nodes(
    graph: DGLGraph,
    feat: str,
    k: int,
    *,
    descending: bool = True,
    sortby: int | None = None,
    ntype: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Take the top values of a node feature in each graph.

    Args:
        graph: A graph or a batch.
        feat: The node feature, a matrix.
        k: How many to take. A graph with fewer nodes is padded with zeros.
        descending: Whether the top values are the largest, rather than the smallest. Default: True.
        sortby: The column by which whole rows are ranked. By default each column is ranked on its
            own.
        ntype: The node type. By default, the only one.

    Returns:
        The values, as (graphs, k, width), and their ids within their graphs.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.ndata["x"] = torch.tensor([[1.0], [2.0], [5.0], [4.0], [3.0]])
    >>> values, ids = dgl.topk_nodes(g, "x", k=1)
    >>> values.flatten(), ids.flatten()
    (tensor([2., 5.]), tensor([1, 0]))
    """
    return _topk(node_rows(graph, ntype), feat, k, descending, sortby, "topk_nodes")


def topk_edges(
    graph: DGLGraph,
    feat: str,
    k: int,
    *,
    descending: bool = True,
    sortby: int | None = None,
    etype: Etype | None = None,
) -> tuple[Tensor, Tensor]:
    """Like `topk_nodes`, for an edge feature.

    Args:
        graph: A graph or a batch.
        feat: The edge feature, a matrix.
        k: How many to take. A graph with fewer edges is padded with zeros.
        descending: Whether the top values are the largest, rather than the smallest. Default: True.
        sortby: The column by which whole rows are ranked. By default each column is ranked on its
            own.
        etype: The edge type. By default, the only one.

    Returns:
        The values, as (graphs, k, width), and their ids within their graphs.

    >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0, 0], [1, 2]))])
    >>> g.edata["x"] = torch.tensor([[1.0], [2.0], [5.0]])
    >>> values, ids = dgl.topk_edges(g, "x", k=1)
    >>> values.flatten(), ids.flatten()
    (tensor([1., 5.]), tensor([0, 1]))
    """
    return _topk(edge_rows(graph, etype), feat, k, descending, sortby, "topk_edges")


def _topk(
    rows: GroupedRows, feat: str, k: int, descending: bool, sortby: int | None, caller: str
) -> tuple[Tensor, Tensor]:
    frame, members = rows
    value, k = frame[feat], as_count(k, "k", caller)
    if value.dim() != 2:
        raise DGLError(f"{caller}: {feat!r} must be a matrix, but has shape {tuple(value.shape)}.")
    width = value.shape[1]
    if sortby is not None and not -width <= sortby < width:
        raise DGLError(f"{caller}: sortby={sortby} is out of range for {width} columns.")
    if (order := members.order()) is not None:
        value = value.index_select(0, order)

    # Lay the keys out as (graphs, slots, columns). A stable sort keeps the padding last.
    padding = Padding(members.counts, members.total, k)
    keys = value.detach() if sortby is None else value.detach()[:, sortby, None]
    padded = padding.pad(keys, _last(keys.dtype, descending)).transpose(1, 2).contiguous()
    if is_onnx_exporting():  # It has no stable sort, but its TopK is stable.
        ids = padded.topk(k, 2, largest=descending).indices.transpose(1, 2)
    else:
        order = padded.argsort(dim=2, descending=descending, stable=True)
        # Torch 2.4 cannot export a view whose strides depend on the sizes of the graphs.
        ids = order.index_select(2, torch.arange(k, device=order.device)).transpose(1, 2)

    # Row 0 stands for the padding.
    chosen = (ids + padding.starts[:, None, None] + 1) * (
        ids < padding.counts[:, None, None]
    ).long()
    with_zeros = torch.cat([value.new_zeros(1, width), value])
    top = with_zeros[chosen, torch.arange(width, device=value.device)]
    return top.contiguous(), (ids if sortby is None else ids[..., 0]).contiguous()


def _last(dtype: torch.dtype, descending: bool) -> float:
    """A value that nothing sorts after."""
    if dtype.is_floating_point:
        return -torch.inf if descending else torch.inf if is_onnx_exporting() else torch.nan
    if dtype == torch.bool:
        return not descending
    return torch.iinfo(dtype).min if descending else torch.iinfo(dtype).max
