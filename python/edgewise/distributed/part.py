"""One part of a graph: its nodes, the edges that enter them, and their features."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.sampling.neighbors import Rule, pick
from edgewise.distributed.graph_partition_book import RangePartitionBook
from edgewise.distributed.id_map import part_of
from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.relation import Relation

FeaturesByType = list[dict[str, Tensor]]  # by type id


class Part(NamedTuple):
    """A relation's sources are numbered as in the whole graph, which needs no table of the halo.

    Its destinations and edges are numbered from the part's first of their type.
    """

    book: RangePartitionBook
    relations: list[Relation]
    node_features: FeaturesByType
    edge_features: FeaturesByType
    halo_edges: Tensor | None = None
    """Homogeneous (source, destination, id) of the edges that extend the halo past one hop."""
    stored_graph: DGLGraph | None = None
    """The part with its halo, where DGL wrote that."""

    def first_node(self, relation: int) -> int:
        """The id of a relation's first destination."""
        return int(self.book.nodes.bounds(self.book.schema.ends[relation][1])[self.book.partid])

    def first_edge(self, relation: int) -> int:
        return int(self.book.edges.bounds(relation)[self.book.partid])

    def picked(self, relation: int, places: Tensor, rule: Rule) -> list[Tensor]:
        """(sources, destinations, ids) of the edges that a rule picks for the part's nodes."""
        picks = pick(self.relations[relation], "csc", places, rule, "sample_neighbors")
        destinations = picks.per_edge(places + self.first_node(relation))
        return [picks.nodes, destinations, picks.edge_ids() + self.first_edge(relation)]

    def endpoints(self, relation: int, places: Tensor) -> list[Tensor]:
        """(sources, destinations) of some of the part's edges."""
        own = self.relations[relation]
        if own.layout == "csc":  # In id order, so that no COO is needed.
            indptr, sources, _ = own.csc()
            src, dst = sources[places], part_of(indptr, places)
        else:
            src, dst = own.endpoints(places)
        return [src, dst + self.first_node(relation)]

    def out_degrees(self, relation: int, nodes: Tensor) -> Tensor:
        """How many of the part's edges leave each of these nodes."""
        own = self.relations[relation]
        sources = own.plan("sorted sources", lambda: own.csc().indices.sort().values)
        return torch.searchsorted(sources, nodes, right=True) - torch.searchsorted(sources, nodes)

    def out_edges(self, relation: int, nodes: Tensor) -> list[Tensor]:
        """(sources, destinations, ids) of the part's edges that leave these nodes."""
        picks = pick(self.relations[relation], "csr", nodes, Rule(), "sample_neighbors")
        destinations = picks.nodes + self.first_node(relation)
        return [picks.per_edge(nodes), destinations, picks.edge_ids() + self.first_edge(relation)]

    def edges_into(self, nodes: Tensor) -> Tensor:
        """Homogeneous (source, destination, id) of the edges into those of `nodes` that it owns."""
        book = self.book
        types, ids = book.map_to_per_ntype(nodes[book.nid2partid(nodes) == book.partid])
        found = []
        for i, (u, v) in enumerate(book.schema.ends):
            src, dst, edges = self.picked(i, ids[types == v] - self.first_node(i), Rule())
            ends = book.nodes.to_homogeneous(src, u), book.nodes.to_homogeneous(dst, v)
            found.append(torch.stack([*ends, book.edges.to_homogeneous(edges, i)]))
        return torch.cat(found, 1)
