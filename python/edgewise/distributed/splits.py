"""Divides the training nodes or edges among the ranks."""

from collections.abc import Callable

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from edgewise._kernels.devices import tensor_of
from edgewise.distributed.constants import DEFAULT_NTYPE
from edgewise.distributed.dist_context import current
from edgewise.distributed.dist_tensor import DistTensor
from edgewise.distributed.graph_partition_book import RangePartitionBook
from edgewise.distributed.id_map import part_of
from edgewise.errors import DGLError
from edgewise.structure.schema import Etype

_Mask = DistTensor | ArrayLike


def node_split(
    nodes: _Mask,
    partition_book: RangePartitionBook | None = None,
    ntype: str = DEFAULT_NTYPE,
    rank: int | None = None,
    force_even: bool = True,
    node_trainer_ids: Tensor | DistTensor | None = None,
) -> Tensor:
    """One rank's share of the nodes that the mask `nodes` sets, mostly from its own part.

    Args:
        nodes: A boolean for each node.
        partition_book: Which part owns each node. By default, that of the latest DistGraph.
        ntype: The node type. Default: "_N".
        rank: Whose share. By default, this rank's.
        force_even: Whether shares differ by at most one node. Otherwise each lies within its part.
            Default: True.
        node_trainer_ids: For each node, which of its part's ranks gets it. By default, they share
            the part evenly.

    Returns:
        The ascending ids of the share.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.node_split(torch.tensor([True, False, True]), g.get_partition_book())
    tensor([0, 2])
    """
    bounds = _bounds(nodes, partition_book, lambda book: book.node_bounds(ntype), "node_split")
    return _share(nodes, bounds, rank, force_even, node_trainer_ids, "node_split")


def edge_split(
    edges: _Mask,
    partition_book: RangePartitionBook | None = None,
    etype: Etype = "_E",
    rank: int | None = None,
    force_even: bool = True,
    edge_trainer_ids: Tensor | DistTensor | None = None,
) -> Tensor:
    """One rank's share of the edges that a mask sets, mostly from its own part.

    Args:
        edges: A boolean for each edge.
        partition_book: Which part owns each edge. By default, that of the latest DistGraph.
        etype: The edge type, as its name or as (source type, name, destination type). Default:
            "_E".
        rank: Whose share. By default, this rank's.
        force_even: Whether shares differ by at most one edge. Otherwise each lies within its part.
            Default: True.
        edge_trainer_ids: For each edge, which of its part's ranks gets it. By default, they share
            the part evenly.

    Returns:
        The ascending ids of the share.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.edge_split(torch.tensor([True, False, True]), g.get_partition_book())
    tensor([0, 2])
    """
    bounds = _bounds(edges, partition_book, lambda book: book.edge_bounds(etype), "edge_split")
    return _share(edges, bounds, rank, force_even, edge_trainer_ids, "edge_split")


def _bounds(
    mask: _Mask,
    book: RangePartitionBook | None,
    bounds_in: Callable[[RangePartitionBook], Tensor],
    caller: str,
) -> Tensor:
    if isinstance(mask, DistTensor):
        return mask.part_policy.bounds
    if (book := book or current().book) is None:
        raise DGLError(f"{caller}: give the partition_book, or make the DistGraph first.")
    bounds, shape = bounds_in(book), tuple(tensor_of(mask).shape)
    if shape != (int(bounds[-1]),):
        raise DGLError(f"{caller}: the mask must have {bounds[-1]} entries, but has shape {shape}.")
    return bounds


def _share(
    mask: _Mask,
    bounds: Tensor,
    rank: int | None,
    even: bool,
    trainer_ids: Tensor | DistTensor | None,
    caller: str,
) -> Tensor:
    session = current()
    rank = session.cluster.rank if rank is None else rank
    if not 0 <= rank < session.cluster.size:
        raise DGLError(f"{caller}: rank {rank} does not exist among {session.cluster.size}.")
    ids = mask.nonzero() if isinstance(mask, DistTensor) else tensor_of(mask).nonzero()[:, 0]
    ids, per_part = ids.cpu(), session.ranks_per_part(len(bounds) - 1)
    part, place = divmod(rank, per_part)
    if even:
        shares = ids.tensor_split(session.cluster.size)
        ids = torch.cat(shares[part * per_part : (part + 1) * per_part])
    else:
        ids = ids[part_of(bounds, ids) == part]
    if trainer_ids is not None and per_part > 1:
        wanted = trainer_ids[ids]
        if not even:
            return ids[wanted % per_part == place]
        ids = ids[wanted.argsort(stable=True)]
    return ids.tensor_split(per_part)[place]
