"""Which part owns each node and edge."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edgewise.distributed.constants import DEFAULT_ETYPE, DEFAULT_NTYPE
from edgewise.distributed.id_map import IdMap, checked_ids, part_of
from edgewise.errors import DGLError
from edgewise.structure.ids import Ids
from edgewise.structure.schema import (
    CanonicalEtype,
    Etype,
    Schema,
)


def _etype_tuple_to_str(c_etype: CanonicalEtype) -> str:
    return ":".join(c_etype)


def _etype_str_to_tuple(c_etype: str) -> CanonicalEtype:
    if c_etype.count(":") != 2:
        raise DGLError(f"{c_etype!r} is not an edge type of the form 'source:name:destination'.")
    source, name, destination = c_etype.split(":")
    return source, name, destination


class RangePartitionBook:
    """Each part owns one range of the nodes of each type, and the edges that enter them.

    Where a method's type is left out, its ids are homogeneous: they number all types together.

    Args:
        part_id: The part that the book is open at.
        num_parts: The number of parts.
        node_map: For each node type, its homogeneous (start, stop) in each part.
        edge_map: The same for each edge type.
        ntypes: The id of each node type.
        etypes: The id of each edge type.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> book = dgl.distributed.load_partition_book("parts/ring.json", 0)[0]
    >>> book.nid2partid([0, 2])
    tensor([0, 0])
    """

    part_config: Path | None = None
    """The JSON file that it was read from."""

    def __init__(
        self,
        part_id: int,
        num_parts: int,
        node_map: Mapping[str, Any],
        edge_map: Mapping[CanonicalEtype, Any],
        ntypes: Mapping[str, int],
        etypes: Mapping[CanonicalEtype, int],
    ) -> None:
        self.ntypes = sorted(ntypes, key=ntypes.__getitem__)
        self.canonical_etypes = sorted(etypes, key=etypes.__getitem__)
        self.etypes = [name for _, name, _ in self.canonical_etypes]
        self.schema = Schema(self.ntypes, self.canonical_etypes)
        self.is_homogeneous = len(ntypes) == len(etypes) == 1
        self.nodes = IdMap({name: node_map[name] for name in self.ntypes})
        self.edges = IdMap({name: edge_map[name] for name in self.canonical_etypes})
        if not self.nodes.sizes.shape[1] == self.edges.sizes.shape[1] == num_parts:
            raise DGLError(f"The ranges of ids are not those of {num_parts} parts.")
        self.partid = self._checked(part_id)

    def num_partitions(self) -> int:
        """The number of parts."""
        return self.nodes.sizes.shape[1]

    def metadata(self) -> list[dict[str, int]]:
        """How many nodes and edges each part owns."""
        sizes = zip(self.nodes.sizes.sum(0).tolist(), self.edges.sizes.sum(0).tolist(), strict=True)
        return [{"machine_id": i, "num_nodes": n, "num_edges": e} for i, (n, e) in enumerate(sizes)]

    def to_canonical_etype(self, etype: Etype) -> CanonicalEtype:
        """Spell out an edge type.

        Args:
            etype: The edge type, as its name or as (source type, name, destination type).

        Returns:
            (source type, name, destination type).
        """
        return self.canonical_etypes[self.schema.etype_id(etype)]

    def node_bounds(self, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """The first node of each part, and the number of all.

        Args:
            ntype: The node type. Default: "_N".

        Returns:
            A vector with one number more than there are parts.
        """
        untyped = ntype == DEFAULT_NTYPE and ntype not in self.ntypes
        return self.nodes.bounds(None if untyped else self.schema.ntype_id(ntype))

    def edge_bounds(self, etype: Etype = DEFAULT_ETYPE) -> Tensor:
        """The first edge of each part, and the number of all.

        Args:
            etype: The edge type, as its name or as (source type, name, destination type). Default:
                ("_N", "_E", "_N").

        Returns:
            A vector with one number more than there are parts.
        """
        untyped = etype in (DEFAULT_ETYPE, "_E") and "_E" not in self.etypes
        return self.edges.bounds(None if untyped else self.schema.etype_id(etype))

    def nid2partid(self, nids: Ids, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """The part that owns each node.

        Args:
            nids: Node ids in the whole graph.
            ntype: The node type. Default: "_N".

        Returns:
            The number of a part for each id.
        """
        return _owners(self.node_bounds(ntype), nids, "nid2partid")

    def eid2partid(self, eids: Ids, etype: Etype = DEFAULT_ETYPE) -> Tensor:
        """The part that owns each edge.

        Args:
            eids: Edge ids in the whole graph.
            etype: The edge type, as its name or as (source type, name, destination type). Default:
                ("_N", "_E", "_N").

        Returns:
            The number of a part for each id.
        """
        return _owners(self.edge_bounds(etype), eids, "eid2partid")

    def partid2nids(self, partid: int, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """The nodes that a part owns.

        Args:
            partid: The number of the part.
            ntype: The node type. Default: "_N".

        Returns:
            Their ascending ids in the whole graph.
        """
        return torch.arange(*self._range(self.node_bounds(ntype), partid))

    def partid2eids(self, partid: int, etype: Etype = DEFAULT_ETYPE) -> Tensor:
        """The edges that a part owns.

        Args:
            partid: The number of the part.
            etype: The edge type, as its name or as (source type, name, destination type). Default:
                ("_N", "_E", "_N").

        Returns:
            Their ascending ids in the whole graph.
        """
        return torch.arange(*self._range(self.edge_bounds(etype), partid))

    def nid2localnid(self, nids: Ids, partid: int, ntype: str = DEFAULT_NTYPE) -> Tensor:
        """The places of nodes among those of their part.

        Args:
            nids: Node ids in the whole graph.
            partid: The number of the part.
            ntype: The node type. Default: "_N".

        Returns:
            A place, counted from 0, for each id.
        """
        return _places(*self._range(self.node_bounds(ntype), partid), nids, "nid2localnid")

    def eid2localeid(self, eids: Ids, partid: int, etype: Etype = DEFAULT_ETYPE) -> Tensor:
        """The places of edges among those of their part.

        Args:
            eids: Edge ids in the whole graph.
            partid: The number of the part.
            etype: The edge type, as its name or as (source type, name, destination type). Default:
                ("_N", "_E", "_N").

        Returns:
            A place, counted from 0, for each id.
        """
        return _places(*self._range(self.edge_bounds(etype), partid), eids, "eid2localeid")

    def map_to_per_ntype(self, ids: Ids) -> tuple[Tensor, Tensor]:
        """Find the type of each homogeneous id.

        Args:
            ids: Ids that number all types together.

        Returns:
            (type ids, ids within each type).
        """
        return self.nodes(ids)

    def map_to_per_etype(self, ids: Ids) -> tuple[Tensor, Tensor]:
        """Find the type of each homogeneous id.

        Args:
            ids: Ids that number all types together.

        Returns:
            (type ids, ids within each type).
        """
        return self.edges(ids)

    def map_to_homo_nid(self, ids: Ids, ntype: str) -> Tensor:
        """The homogeneous ids of nodes of one type.

        Args:
            ids: Ids within the type.
            ntype: The node type.

        Returns:
            Ids that number all types together.
        """
        return self.nodes.to_homogeneous(ids, self.schema.ntype_id(ntype))

    def map_to_homo_eid(self, ids: Ids, etype: Etype) -> Tensor:
        """The homogeneous ids of edges of one type.

        Args:
            ids: Ids within the type.
            etype: The edge type, as its name or as (source type, name, destination type).

        Returns:
            Ids that number all types together.
        """
        return self.edges.to_homogeneous(ids, self.schema.etype_id(etype))

    def shared_memory(self, graph_name: str) -> None:
        """Does nothing: the book is a few numbers for each part, and every rank has its own.

        Args:
            graph_name: A hint of the name to share it under.
        """

    def _checked(self, part: int) -> int:
        if not 0 <= part < self.num_partitions():
            raise DGLError(f"Part {part} does not exist among {self.num_partitions()}.")
        return part

    def _range(self, bounds: Tensor, part: int) -> tuple[int, int]:
        return int(bounds[self._checked(part)]), int(bounds[part + 1])


GraphPartitionBook = RangePartitionBook


class PartitionPolicy:
    """How a tensor's rows are divided among the parts.

    Args:
        policy_str: What the rows are: "node~TYPE", or "edge~SOURCE:NAME:DESTINATION".
        partition_book: The graph's book.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> dgl.distributed.PartitionPolicy("node~_N", g.get_partition_book()).get_size()
    3
    """

    def __init__(self, policy_str: str, partition_book: RangePartitionBook) -> None:
        kind, _, name = policy_str.partition("~")
        if kind not in ("node", "edge"):
            raise DGLError(f"PartitionPolicy: {policy_str!r} must start with 'node~' or 'edge~'.")
        self.policy_str = policy_str
        self.partition_book = partition_book
        self.part_id = partition_book.partid
        self.is_node = kind == "node"
        self.type_name: Any = name or DEFAULT_NTYPE
        if self.is_node:
            self.bounds = partition_book.node_bounds(self.type_name)
        else:
            self.type_name = _etype_str_to_tuple(name) if name else DEFAULT_ETYPE
            self.bounds = partition_book.edge_bounds(self.type_name)

    @staticmethod
    def of_each_type(book: RangePartitionBook) -> tuple[list[PartitionPolicy], ...]:
        """Make a policy for each type.

        Args:
            book: The graph's book.

        Returns:
            (those of the node types, those of the edge types).
        """
        edges = map(_etype_tuple_to_str, book.canonical_etypes)
        return (
            [PartitionPolicy(f"node~{name}", book) for name in book.ntypes],
            [PartitionPolicy(f"edge~{name}", book) for name in edges],
        )

    def get_size(self) -> int:
        """The number of all rows."""
        return int(self.bounds[-1])

    def get_part_size(self) -> int:
        """The number of rows in this rank's part."""
        return int(self.bounds.diff()[self.part_id])

    def to_local(self, id_tensor: Ids) -> Tensor:
        """The places of rows among those of this rank's part.

        Args:
            id_tensor: The ids of the rows in the whole tensor.

        Returns:
            A place, counted from 0, for each id.
        """
        start, stop = self.bounds[self.part_id : self.part_id + 2].tolist()
        return _places(start, stop, id_tensor, "to_local")

    def to_partid(self, id_tensor: Ids) -> Tensor:
        """The part that owns each row.

        Args:
            id_tensor: The ids of the rows in the whole tensor.

        Returns:
            The number of a part for each id.
        """
        return _owners(self.bounds, id_tensor, "to_partid")


def _owners(bounds: Tensor, ids: Ids, caller: str) -> Tensor:
    return part_of(bounds, checked_ids(ids, int(bounds[-1]), caller))


def _places(start: int, stop: int, ids: Ids, caller: str) -> Tensor:
    ids = checked_ids(ids, stop, caller)
    if len(ids) and ids.min() < start:
        raise DGLError(f"{caller}: the part owns the ids {start} to {stop - 1}, not {ids.min()}.")
    return ids - start
