"""A graph's structure without its features, addressed by type id: what `g._graph` gives."""

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.schema import CanonicalEtype, Schema
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.pairs import sorted_pairs


class HeteroGraphIndex:
    """A read-only handle on structure. `DGLGraph(...)` and `dgl.ops` accept it."""

    def __init__(
        self, schema: Schema, adjacencies: list[Adjacency], node_counts: list[int]
    ) -> None:
        self.schema = schema
        self.adjacencies = adjacencies
        self.node_counts = node_counts

    def _adjacency(self) -> Adjacency:
        return self.adjacencies[self.schema.etype_id(None)]

    def _relations(self) -> dict[CanonicalEtype, Adjacency]:
        return dict(zip(self.schema.canonical_etypes, self.adjacencies, strict=True))

    @property
    def ctx(self) -> torch.device:
        """Where the structure is."""
        return self.adjacencies[0].device

    def number_of_ntypes(self) -> int:
        """How many node types there are."""
        return len(self.node_counts)

    def number_of_etypes(self) -> int:
        """How many edge types there are."""
        return len(self.adjacencies)

    def num_nodes(self, ntype: int) -> int:
        """The number of nodes of one type."""
        return self.node_counts[ntype]

    def num_edges(self, etype: int) -> int:
        """The number of edges of one type."""
        return self.adjacencies[etype].num_edges

    number_of_nodes = num_nodes
    number_of_edges = num_edges

    def edges(self, etype: int, order: str | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """(src, dst, ids) of one relation, by "eid" (also the default) or by "srcdst"."""
        adjacency = self.adjacencies[etype]
        if order == "srcdst":
            ids = sorted_pairs(adjacency)[1].clone()
            return *adjacency.endpoints(ids), ids
        if order not in (None, "eid"):
            raise DGLError(f"edges: order must be 'eid', 'srcdst' or None, not {order!r}.")
        src, dst = adjacency.coo()
        return src, dst, adjacency.all_edge_ids()
