"""What a graph holds, and its types and sizes. The other parts of DGLGraph build on this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise.graph.frame import Frame
from edgewise.graph.index import HeteroGraphIndex
from edgewise.graph.partition import Partition
from edgewise.graph.schema import CanonicalEtype, Etype, Schema
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.ids import as_ids, check_range

if TYPE_CHECKING:
    import networkx
    from typing_extensions import Self


class GraphCore:
    """Types, structure, features and batch sizes, each indexed by type id.

    Copies of a graph share these lists and dicts, so they are replaced and never changed.
    """

    _schema: Schema
    _adjacencies: list[Adjacency]
    _node_frames: list[Frame]
    _edge_frames: list[Frame]
    _node_partitions: dict[int, Partition]  # empty unless the graph is a batch
    _edge_partitions: dict[int, Partition]

    def _fill(
        self,
        schema: Schema,
        adjacencies: list[Adjacency],
        node_frames: list[Frame],
        edge_frames: list[Frame] | None = None,
    ) -> Self:
        """Become the unbatched graph with these parts, which are trusted to agree."""
        if edge_frames is None:
            edge_frames = [Frame(each.num_edges, each.device) for each in adjacencies]
        self._schema = schema
        self._adjacencies = adjacencies
        self._node_frames = node_frames
        self._edge_frames = edge_frames
        self._node_partitions = {}
        self._edge_partitions = {}
        return self

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _adjacency(self, etype: Etype | None = None) -> Adjacency:
        return self._adjacencies[self._schema.etype_id(etype)]

    def _relations(self) -> dict[CanonicalEtype, Adjacency]:
        return dict(zip(self._schema.canonical_etypes, self._adjacencies, strict=True))

    def _ids(self, data: Any, count: int | None, name: str, caller: str) -> Tensor:
        """A user's ids as a tensor for this graph, all below `count` if that is given."""
        first = self._adjacencies[0]
        ids = as_ids(data, first.idtype, first.device, name, caller)
        if count is not None:
            check_range(ids, count, name, caller)
        return ids

    def _arange(self, count: int) -> Tensor:
        return torch.arange(count, dtype=self.idtype, device=self.device)

    @property
    def _graph(self) -> HeteroGraphIndex:
        counts = [frame.num_rows for frame in self._node_frames]
        return HeteroGraphIndex(self._schema, self._adjacencies, counts)

    @property
    def idtype(self) -> torch.dtype:
        """The type of node and edge ids: torch.int32 or torch.int64."""
        return self._adjacencies[0].idtype

    @property
    def device(self) -> torch.device:
        """Where the structure and the features are."""
        return self._adjacencies[0].device

    @property
    def is_block(self) -> bool:
        """Whether source and destination nodes are separate sets, as `create_block` makes."""
        return self._schema.is_block

    @property
    def is_homogeneous(self) -> bool:
        """Whether there is one node type and one edge type."""
        return len(self._node_frames) == 1 and len(self._edge_frames) == 1

    @property
    def is_unibipartite(self) -> bool:
        """Whether no node type both sends and receives edges."""
        return self._schema.is_unibipartite

    @property
    def ntypes(self) -> list[str]:
        """The node types, by id."""
        return list(self._schema.ntypes)

    @property
    def srctypes(self) -> list[str]:
        """The source node types of a unibipartite graph; otherwise all node types."""
        return list(self._schema.src_ids)

    @property
    def dsttypes(self) -> list[str]:
        """The destination node types of a unibipartite graph; otherwise all node types."""
        return list(self._schema.dst_ids)

    @property
    def etypes(self) -> list[str]:
        """The names of the edge types, by id."""
        return [etype[1] for etype in self._schema.canonical_etypes]

    @property
    def canonical_etypes(self) -> list[CanonicalEtype]:
        """The edge types as (source type, name, destination type), by id."""
        return list(self._schema.canonical_etypes)

    def to_canonical_etype(self, etype: Etype | None) -> CanonicalEtype:
        """The (source type, name, destination type) of an edge type. A triple stays as it is."""
        if isinstance(etype, tuple):
            return etype
        return self._schema.canonical_etypes[self._schema.etype_id(etype)]

    def get_ntype_id(self, ntype: str | None) -> int:
        """The position of a node type in `ntypes`."""
        return self._schema.ntype_id(ntype)

    def get_ntype_id_from_src(self, ntype: str | None) -> int:
        """The position of a source node type in `ntypes`."""
        return self._schema.side_id("src", ntype)

    def get_ntype_id_from_dst(self, ntype: str | None) -> int:
        """The position of a destination node type in `ntypes`."""
        return self._schema.side_id("dst", ntype)

    def get_etype_id(self, etype: Etype | None) -> int:
        """The position of an edge type in `etypes`."""
        return self._schema.etype_id(etype)

    def metagraph(self) -> networkx.MultiDiGraph:
        """A networkx graph with a node for each node type and an edge for each edge type."""
        import networkx

        types = networkx.MultiDiGraph()
        types.add_edges_from((u, v, name, {}) for u, name, v in self._schema.canonical_etypes)
        return types

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of one type, or of all types."""
        if ntype is None:
            return sum([frame.num_rows for frame in self._node_frames])
        return self._node_frames[self._schema.ntype_id(ntype)].num_rows

    def num_src_nodes(self, ntype: str | None = None) -> int:
        """The number of source nodes of one type, or of all source types."""
        if ntype is None:
            return sum([self._node_frames[i].num_rows for i in self._schema.src_ids.values()])
        return self._node_frames[self._schema.side_id("src", ntype)].num_rows

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        """The number of destination nodes of one type, or of all destination types."""
        if ntype is None:
            return sum([self._node_frames[i].num_rows for i in self._schema.dst_ids.values()])
        return self._node_frames[self._schema.side_id("dst", ntype)].num_rows

    def num_edges(self, etype: Etype | None = None) -> int:
        """The number of edges of one type, or of all types."""
        if etype is None:
            return sum([adjacency.num_edges for adjacency in self._adjacencies])
        return self._adjacency(etype).num_edges

    number_of_nodes = num_nodes
    number_of_src_nodes = num_src_nodes
    number_of_dst_nodes = num_dst_nodes
    number_of_edges = num_edges
