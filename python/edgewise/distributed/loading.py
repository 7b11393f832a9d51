"""Opens a partitioned graph by its JSON file."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch import Tensor

from edgewise._kernels.devices import on_host
from edgewise.base import EID, ETYPE, NID, NTYPE
from edgewise.distributed.dgl_parts import read_dgl_part
from edgewise.distributed.feature_files import flat_features, with_edited_features
from edgewise.distributed.graph_partition_book import (
    RangePartitionBook,
    _etype_str_to_tuple,
)
from edgewise.distributed.id_map import IdMap
from edgewise.distributed.part import Part
from edgewise.distributed.part_files import FORMAT_KEY, FORMAT_VERSION, read_original_ids, read_part
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, graph
from edgewise.structure.schema import CanonicalEtype

if TYPE_CHECKING:
    from edgewise.graphbolt import FusedCSCSamplingGraph

PartGraph: TypeAlias = "DGLGraph | FusedCSCSamplingGraph"
FileName = str | os.PathLike[str]
Named = dict[str, Tensor]
OriginalIds = tuple[Tensor, Tensor] | tuple[dict[str, Tensor], dict[CanonicalEtype, Tensor]]


class Config:
    """The JSON file that describes all parts, be it ours or DGL's."""

    def __init__(self, path: FileName, fields: dict[str, Any] | None = None) -> None:
        self.path = Path(path)
        with self._reading():
            self.fields = json.loads(self.path.read_bytes()) if fields is None else fields
            self.name, self.num_parts = self.fields["graph_name"], int(self.fields["num_parts"])
            self.is_ours = FORMAT_KEY in self.fields
            if self.is_ours and self.fields[FORMAT_KEY] != FORMAT_VERSION:
                raise DGLError(f"its format is {self.fields[FORMAT_KEY]}. Upgrade Edgewise")
            # The parts lie beside the JSON file, or beside the one that it is a link to.
            self.root = self.path.parent
            if self.path.is_symlink() and not (self.root / self.fields.get("folder", "")).exists():
                self.root = self.path.resolve().parent

    def book(self, part_id: int) -> RangePartitionBook:
        fields = self.fields
        with self._reading():
            edges, etypes = (
                {_etype_str_to_tuple("_N:_E:_N" if k == "_E" else k): v for k, v in each.items()}
                for each in (fields["edge_map"], fields["etypes"])
            )
            nodes, ntypes = fields["node_map"], fields["ntypes"]
            book = RangePartitionBook(part_id, self.num_parts, nodes, edges, ntypes, etypes)
        book.part_config = self.path.absolute()
        return book

    def part(self, part_id: int) -> Part:
        """One part, whose ids and sizes have been checked."""
        book = self.book(part_id)
        with self._reading(f"part {part_id}: "):
            read = read_part if self.is_ours else read_dgl_part
            entries = self.fields[f"part-{part_id}"]
            part = with_edited_features(read(self.root, entries, book), self.root, entries)
            for kind, ids in ((part.node_features, book.nodes), (part.edge_features, book.edges)):
                for features, count in zip(kind, ids.sizes[:, part_id].tolist(), strict=True):
                    for name, values in features.items():
                        if len(values) != count:
                            raise DGLError(f"{name!r} has {len(values)} rows, not {count}")
        return part

    def original_ids(self) -> OriginalIds:
        """See `load_original_ids`."""
        if not self.is_ours:
            raise DGLError(f"{self.path} was written by DGL, which stores no original ids.")
        book = self.book(0)

        def read(kind: str, numbering: IdMap) -> list[Tensor]:
            listed = [self.fields[f"part-{i}"][f"{kind}_ids"] for i in range(self.num_parts)]
            return [
                read_original_ids(self.root, [each[i] for each in listed], sizes, kind)
                for i, sizes in enumerate(numbering.sizes.tolist())
            ]

        with self._reading():
            nodes, edges = read("node", book.nodes), read("edge", book.edges)
        if book.is_homogeneous:
            return nodes[0], edges[0]
        by_ntype = dict(zip(book.ntypes, nodes, strict=True))
        return by_ntype, dict(zip(book.canonical_etypes, edges, strict=True))

    @contextlib.contextmanager
    def _reading(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except (DGLError, OSError, LookupError, ValueError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if type(error) is KeyError else str(error).rstrip(".")
            raise DGLError(
                f"Cannot read the partitioned graph {self.path}: {where}{cause}."
            ) from error


def load_partition_book(
    part_config: FileName, part_id: int
) -> tuple[RangePartitionBook, str, dict[str, int], dict[CanonicalEtype, int]]:
    """Read which part owns each node and edge.

    Args:
        part_config: The JSON file that `partition_graph` wrote, in Edgewise or in DGL.
        part_id: The part that the book is open at.

    Returns:
        (partition book, graph name, node type ids by name, edge type ids by name).

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> dgl.distributed.load_partition_book("parts/ring.json", 0)[1]
    'ring'
    """
    config = Config(part_config)
    book = config.book(part_id)
    return book, config.name, dict(book.schema.node_ids), dict(book.schema.edge_ids)


def load_partition_feats(
    part_config: FileName, part_id: int, load_nodes: bool = True, load_edges: bool = True
) -> tuple[Named | None, Named | None]:
    """The node and the edge features of one part, under keys of the form "type/name".

    Args:
        part_config: The JSON file that `partition_graph` wrote, in Edgewise or in DGL.
        part_id: The part's number.
        load_nodes: Whether to give the nodes' features, or else None. Default: True.
        load_edges: Whether to give the edges' features, or else None. Default: True.

    Returns:
        (node features, edge features).

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> whole.ndata["x"] = torch.ones(3)
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> dgl.distributed.load_partition_feats("parts/ring.json", 0)
    ({'_N/x': tensor([1., 1., 1.])}, {})
    """
    nodes, edges = flat_features(Config(part_config).part(part_id))
    return nodes if load_nodes else None, edges if load_edges else None


@on_host()
def load_partition(
    part_config: FileName, part_id: int, load_feats: bool = True, use_graphbolt: bool = False
) -> tuple[PartGraph, Named, Named, RangePartitionBook, str, list[str], list[CanonicalEtype]]:
    """Read one part, without joining other ranks.

    Args:
        part_config: The JSON file that `partition_graph` wrote, in Edgewise or in DGL.
        part_id: The part's number.
        load_feats: Whether to give the features, or else two empty dicts. Default: True.
        use_graphbolt: Whether the graph is a `FusedCSCSamplingGraph`, or else a `DGLGraph`.
            Default: False.

    Returns:
        (graph with its halo, node features, edge features, book, graph name, node types, edge
        types).

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> dgl.distributed.load_partition("parts/ring.json", 0)[0].num_edges()
    3
    """
    from edgewise.distributed.graphbolt_parts import fused_part  # which imports this module

    config = Config(part_config)
    part = config.part(part_id)
    features = flat_features(part) if load_feats else ({}, {})
    book = part.book
    g = fused_part(config, part_id) if use_graphbolt else with_halo(part)
    return g, *features, book, config.name, book.ntypes, book.canonical_etypes


def load_original_ids(part_config: FileName) -> OriginalIds:
    """For each node, and for each edge, the id that it had before it was partitioned.

    Both are dicts by type, unless the graph has one type of each. It needs the files of all parts.

    Args:
        part_config: The JSON file that `partition_graph` wrote.

    Returns:
        (old ids of the nodes, old ids of the edges), each indexed by the new ids.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> dgl.distributed.load_original_ids("parts/ring.json")
    (tensor([0, 1, 2]), tensor([2, 0, 1]))
    """
    return Config(part_config).original_ids()


def with_halo(part: Part) -> DGLGraph:
    """The part as a homogeneous graph. What it owns comes first, marked by "inner_node" and
    "inner_edge"; NID and EID hold the homogeneous ids in the whole graph."""
    if part.stored_graph is not None:
        return part.stored_graph
    book = part.book
    inner = book.partid2nids(book.partid)
    own = part.edges_into(inner)
    src, dst, ids = own if part.halo_edges is None else torch.cat([own, part.halo_edges], 1)
    outer = src.unique()
    nodes = torch.cat([inner, outer[book.nid2partid(outer) != book.partid]])
    ascending, order = nodes.sort()
    ends = tuple(order[torch.searchsorted(ascending, each)] for each in (src, dst))
    g = graph(ends, num_nodes=len(nodes))
    owners = book.nid2partid(nodes)
    g.ndata.update({NID: nodes, "part_id": owners, "inner_node": (owners == book.partid).byte()})
    g.edata.update({EID: ids, "inner_edge": (book.eid2partid(ids) == book.partid).byte()})
    if not book.is_homogeneous:
        g.ndata[NTYPE] = book.map_to_per_ntype(nodes)[0].int()
        g.edata[ETYPE] = book.map_to_per_etype(ids)[0].int()
    return g
