"""One layer of a sample."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise._kernels.sampling.relabel import locate
from edgewise.errors import DGLError
from edgewise.features.lazy import Column, value_of
from edgewise.graphbolt.compaction import Formats
from edgewise.graphbolt.csc import CSCFormatBase, expand_indptr
from edgewise.graphbolt.placement import PINNED, all_pinned, described, move_attributes
from edgewise.graphbolt.type_keys import Key, Tensors, ends_of, etype_str_to_tuple, keyed, unkeyed
from edgewise.structure.ids import as_ids, id_bound
from edgewise.structure.schema import CanonicalEtype

Pairs = Tensor | tuple[Tensor, Tensor]
"""A row (source, destination) for each edge, or the sources and the destinations."""

_Subgraph = TypeVar("_Subgraph", bound="SampledSubgraph")
_PARTS = ("sampled_csc", "original_column_node_ids", "original_row_node_ids", "original_edge_ids")


class PyGLayerData(NamedTuple):
    """The arguments of one of PyG's layers."""

    x: tuple[Tensor, Tensor]
    edge_index: Tensor
    size: tuple[int, int]


class PyGLayerHeteroData(NamedTuple):
    """The same by type."""

    x: tuple[dict[str, Tensor], dict[str, Tensor]]
    edge_index: dict[CanonicalEtype, Tensor]
    size: dict[CanonicalEtype, tuple[int, int]]


class SampledSubgraph:
    """The edges from some sources (rows) to some destinations (columns). Each part may be a dict.

    Attributes:
        sampled_csc: The edges.
        original_column_node_ids: The id in the graph of each destination, or None.
        original_row_node_ids: The same for the sources. If None, the edges hold those ids.
        original_edge_ids: The id in the graph of each edge, or None.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> graph.in_subgraph(torch.tensor([1])).original_edge_ids
    tensor([0])
    """

    sampled_csc: Formats
    original_column_node_ids: Tensors | None = None
    original_row_node_ids: Tensors | None = None
    original_edge_ids: Tensors | None = None

    def lazy_edge_ids(self) -> dict[Key, Column]:
        """`original_edge_ids` by type. Those that have not been looked up yet stay so."""
        return dict(keyed(self.original_edge_ids))

    def exclude_edges(
        self, edges: Pairs | Mapping[str, Pairs], assume_num_node_within_int32: bool = True
    ) -> SampledSubgraph:
        """A subgraph with the same nodes, and no edge between any of some pairs of them.

        Args:
            edges: A row (source, destination) of original ids for each pair, or a dict of them by
                edge type.
            assume_num_node_within_int32: A hint. Ids of any size work. Default: True.

        Returns:
            A new subgraph.
        """
        formats, pairs = keyed(self.sampled_csc), rows_by_type(edges)
        if unknown := [etype for etype in pairs if (etype is None) != (None in formats)]:
            raise DGLError(
                f"exclude_edges: the subgraph has the edge types {list(formats)}, "
                f"but the edges to exclude have {unknown}."
            )
        rows, columns = keyed(self.original_row_node_ids), keyed(self.original_column_node_ids)
        ids = keyed(self.original_edge_ids)
        for etype in formats.keys() & pairs.keys():
            csc, (src, dst) = formats[etype], ends_of(etype)
            kept = _other_edges(csc, rows.get(src), columns.get(dst), pairs[etype])
            indptr = torch.searchsorted(kept, csc.indptr.long()).to(csc.indptr.dtype)
            formats[etype] = CSCFormatBase(indptr, csc.indices.index_select(0, kept))
            if etype in ids:
                ids[etype] = ids[etype].index_select(0, kept)
        return SampledSubgraphImpl(
            unkeyed(formats),
            self.original_column_node_ids,
            self.original_row_node_ids,
            unkeyed(ids) if ids else None,
        )

    def to_pyg(self, x: Tensors) -> PyGLayerData | PyGLayerHeteroData:
        """This subgraph as the arguments of a layer of PyG.

        Args:
            x: The features of the sources, or a dict of them by node type.

        Returns:
            ((source features, destination features), edge_index, size).
        """
        if isinstance(self.sampled_csc, CSCFormatBase) and isinstance(x, Tensor):
            count = len(self.sampled_csc.indptr) - 1
            return PyGLayerData((x, x[:count]), edge_index(self.sampled_csc), (len(x), count))
        if isinstance(self.sampled_csc, CSCFormatBase) or isinstance(x, Tensor):
            raise DGLError("to_pyg: x must be a dict by node type just if the subgraph has types.")
        own, edges, sizes = {}, {}, {}
        for name, csc in self.sampled_csc.items():
            src, _, dst = etype = etype_str_to_tuple(name)
            own[dst] = x[dst][: len(csc.indptr) - 1]
            edges[etype], sizes[etype] = edge_index(csc), (len(x[src]), len(own[dst]))
        return PyGLayerHeteroData((x, own), edges, sizes)

    def to(self: _Subgraph, device: Device, non_blocking: bool = False) -> _Subgraph:
        """Move this subgraph, and return it.

        Args:
            device: Where to, or "pinned".
            non_blocking: Whether the call may return before the copies are done. Default: False.

        Returns:
            This object.
        """
        move_attributes(self, device, non_blocking)
        return self

    def pin_memory(self: _Subgraph) -> _Subgraph:
        """Move this subgraph to pinned memory, and return it."""
        return self.to(PINNED)

    def is_pinned(self) -> bool:
        """Whether all of it is in pinned memory."""
        return all_pinned({name: getattr(self, name) for name in _PARTS})

    def __repr__(self) -> str:
        return described(self, {name: getattr(self, name) for name in _PARTS})


class SampledSubgraphImpl(SampledSubgraph):
    """A `SampledSubgraph` of given parts, each of which is a dict for a graph with types.

    Args:
        sampled_csc: The edges. None by default.
        original_column_node_ids: The id in the graph of each destination. None by default.
        original_row_node_ids: The same for the sources. By default the edges hold those ids.
        original_edge_ids: The id in the graph of each edge. None by default.

    >>> import dgl.graphbolt as gb
    >>> edges = gb.CSCFormatBase(torch.tensor([0, 2, 3]), torch.tensor([7, 9, 7]))
    >>> gb.SampledSubgraphImpl(edges, torch.tensor([4, 9])).sampled_csc.indices
    tensor([7, 9, 7])
    """

    def __init__(
        self,
        sampled_csc: Formats | None = None,
        original_column_node_ids: Tensors | None = None,
        original_row_node_ids: Tensors | None = None,
        original_edge_ids: Column | Mapping[str, Column] | None = None,
    ) -> None:
        self.sampled_csc = {} if sampled_csc is None else sampled_csc
        self.original_column_node_ids = original_column_node_ids
        self.original_row_node_ids = original_row_node_ids
        self._edge_ids: dict[Key, Column] = keyed(original_edge_ids)

    @property
    def original_edge_ids(self) -> Tensors | None:
        """Most models never read these, so they are looked up when first asked for."""
        ids = {etype: value_of(own) for etype, own in self._edge_ids.items()}
        return unkeyed(ids) if ids else None

    @original_edge_ids.setter
    def original_edge_ids(self, ids: Tensors | None) -> None:
        self._edge_ids = dict(keyed(ids))

    def lazy_edge_ids(self) -> dict[Key, Column]:
        """`original_edge_ids` by type. Those that have not been looked up yet stay so."""
        return self._edge_ids

    def to(self, device: Device, non_blocking: bool = False) -> SampledSubgraphImpl:
        """Move this subgraph, and return it.

        Args:
            device: Where to, or "pinned".
            non_blocking: Whether the call may return before the copies are done. Default: False.

        Returns:
            This object.
        """
        is_on_host = all(csc.indices.is_cpu for csc in keyed(self.sampled_csc).values())
        if not (is_on_host and str(device) == "cpu"):
            self._edge_ids = dict(keyed(self.original_edge_ids))
        return super().to(device, non_blocking)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_edge_ids": keyed(self.original_edge_ids)}


def edge_index(csc: CSCFormatBase) -> Tensor:
    """The sources of `csc` above its destinations, as PyG has them."""
    columns = expand_indptr(csc.indptr, torch.int64, output_size=len(csc.indices))
    return torch.stack([csc.indices.long(), columns])


def as_rows(pairs: Pairs) -> Tensor:
    """The `pairs` with a row (source, destination) for each."""
    rows = torch.stack(tuple(pairs), 1) if isinstance(pairs, (tuple, list)) else pairs
    if rows.dim() != 2 or rows.shape[1] != 2:
        raise DGLError(
            f"Expected a row (source, destination) for each edge, but got the shape "
            f"{tuple(rows.shape)}."
        )
    return rows


def rows_by_type(pairs: Pairs | Mapping[str, Pairs]) -> dict[Key, Tensor]:
    """`as_rows` for each type of `pairs`."""
    given: dict[Key, Pairs] = keyed(pairs)
    return {etype: as_rows(own) for etype, own in given.items()}


def _other_edges(
    csc: CSCFormatBase, rows: Tensor | None, columns: Tensor | None, pairs: Tensor
) -> Tensor:
    """The places of the edges that join none of the `pairs`."""
    like = csc.indices
    if columns is None:
        columns = torch.arange(len(csc.indptr) - 1, device=like.device)
    # Nodes are numbered by the first pair that has them, so that keys are small whatever the ids.
    own_src, src = _numbers(pairs[:, 0], like if rows is None else rows, like)
    own_dst, dst = _numbers(pairs[:, 1], columns, like)
    src = src if rows is None else src.index_select(0, like)
    suspects = (src >= 0).nonzero().squeeze(1)
    dst = dst[torch.searchsorted(csc.indptr.long(), suspects, right=True) - 1]
    suspects, dst = suspects[dst >= 0], dst[dst >= 0]
    keys = src[suspects].long() * len(pairs) + dst
    kept = torch.ones_like(like, dtype=torch.bool)
    kept[suspects[torch.isin(keys, own_src.long() * len(pairs) + own_dst)]] = False
    return kept.nonzero().squeeze(1)


def _numbers(ends: Tensor, nodes: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """The first place in `ends` of each of `ends`, and of each of `nodes` or else -1."""
    caller = "exclude_edges"
    ends, nodes = (as_ids(ids, torch.int64, like.device, "edges", caller) for ids in (ends, nodes))
    bound = max(id_bound(ids, "edges", caller) for ids in (ends, nodes))
    return locate(ends, ends, bound), locate(ends, nodes, bound)
