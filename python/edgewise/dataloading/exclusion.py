"""Keeps the edges that a minibatch predicts out of the neighbourhoods that it sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch

from edgewise._kernels.devices import Device
from edgewise.base import EID
from edgewise.dataloading.typed_ids import as_given, edges_by_id, edges_by_type, outline_of
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of
from edgewise.pipeline.exclude import ReverseEtypes, with_reverse_ids, with_reverse_types
from edgewise.pipeline.nested import to_device
from edgewise.structure.schema import EdgesByType
from edgewise.structure.topology import topology_of
from edgewise.transforms import edge_subgraph

Exclusion = str | Callable[[Any], EdgesByType | None]
"""The name of a kind of exclusion, or a function of a batch's edge ids."""


def check_exclusion(
    exclude: Exclusion | None,
    reverse_eids: EdgesByType | None,
    reverse_etypes: ReverseEtypes | None,
    caller: str,
) -> None:
    """Refuse an unknown kind of exclusion, or one without its table."""
    if not (callable(exclude) or exclude in (None, "self", "reverse_id", "reverse_types")):
        raise DGLError(
            f"{caller}: exclude must be None, 'self', 'reverse_id', 'reverse_types' or a "
            f"function, not {exclude!r}."
        )
    if exclude == "reverse_id" and reverse_eids is None:
        raise DGLError(f"{caller}: exclude='reverse_id' needs reverse_eids.")
    if exclude == "reverse_types" and reverse_etypes is None:
        raise DGLError(f"{caller}: exclude='reverse_types' needs reverse_etypes.")


def find_exclude_eids(
    g: DGLGraph,
    seed_edges: EdgesByType,
    exclude: Exclusion | None,
    reverse_eids: EdgesByType | None = None,
    reverse_etypes: ReverseEtypes | None = None,
    output_device: Device | None = None,
) -> EdgesByType | None:
    """The edges to leave out of the neighbourhoods of a batch of edges.

    Args:
        g: The graph.
        seed_edges: The batch: ids, or a dict of them by type. The result has the same form.
        exclude: Which edges, as `as_edge_prediction_sampler` describes.
        reverse_eids: For "reverse_id", the reverse of each edge. It has no default.
        reverse_etypes: For "reverse_types", the reverse of each relation. It has no default.
        output_device: Where the result goes. By default it stays where it is.

    Returns:
        Edge ids, in the form of `seed_edges`, or None if nothing is excluded.

    >>> g = dgl.graph(([0, 1], [1, 0]))
    >>> dgl.dataloading.find_exclude_eids(g, torch.tensor([0]), "reverse_id", torch.tensor([1, 0]))
    tensor([0, 1])
    """
    caller = "find_exclude_eids"
    check_exclusion(exclude, reverse_eids, reverse_etypes, caller)
    if exclude is None:
        return None
    if callable(exclude):
        return to_device(exclude(seed_edges), output_device)
    edges = edges_by_id(g, seed_edges, caller)
    if exclude == "reverse_id" and reverse_eids is not None:
        edges = with_reverse_ids(outline_of(g), edges, reverse_eids)
    elif exclude == "reverse_types" and reverse_etypes is not None:
        edges = with_reverse_types(outline_of(g), edges, reverse_etypes)
    return to_device(as_given(g, edges, seed_edges), output_device)


class EidExcluder:
    """Removes from a subgraph the edges that have the ids `exclude_eids` in its parent.

    Args:
        exclude_eids: The edges' ids in the parent, or a dict of them by type. None removes nothing.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> dgl.dataloading.EidExcluder(torch.tensor([0]))(g.subgraph([0, 1, 2])).edata[dgl.EID]
    tensor([1])
    """

    def __init__(self, exclude_eids: EdgesByType | None) -> None:
        self._excluded = exclude_eids

    def __call__(self, frontier: DGLGraph) -> DGLGraph:
        """The subgraph `frontier` without those edges. `EID` still holds the parent's ids."""
        if self._excluded is None:
            return frontier
        given = self._excluded if isinstance(self._excluded, Mapping) else {None: self._excluded}
        topology = topology_of(frontier)
        kept = {etype: each.all_edge_ids() for etype, each in topology.by_etype().items()}
        for etype, ids in given.items():
            ids = topology.ids(ids, None, "exclude_eids", "EidExcluder")
            dropped = torch.isin(edge_frames_of(frontier)[frontier.get_etype_id(etype)][EID], ids)
            kept[frontier.to_canonical_etype(etype)] = (~dropped).nonzero().squeeze(1)
        return edge_subgraph(frontier, kept, relabel_nodes=False, store_ids=False)


class SpotTarget:
    """An `exclude` function that spares edges between two nodes of high in-degree.

    Zhu et al., "Pitfalls in Link Prediction with Graph Neural Networks", 2024.

    Args:
        g: A graph with one node type and one edge type.
        exclude: What to leave out for the other edges: "self", "reverse_id" or "reverse_types".
        degree_threshold: The least in-degree that counts as high. Default: 10.
        reverse_eids: For "reverse_id", the reverse of each edge. It has no default.
        reverse_etypes: For "reverse_types", the reverse of each relation. It has no default.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> exclude = dgl.dataloading.SpotTarget(g, "self", degree_threshold=10)
    >>> links = dgl.dataloading.as_edge_prediction_sampler(sampler, exclude)
    """

    def __init__(
        self,
        g: DGLGraph,
        exclude: str,
        degree_threshold: int = 10,
        reverse_eids: EdgesByType | None = None,
        reverse_etypes: ReverseEtypes | None = None,
    ) -> None:
        check_exclusion(exclude, reverse_eids, reverse_etypes, "SpotTarget")
        if not g.is_homogeneous:
            raise DGLError("SpotTarget: the graph must have one node type and one edge type.")
        self.g = g
        self.exclude = exclude
        self.degree_threshold = degree_threshold
        self.reverse_eids = reverse_eids
        self.reverse_etypes = reverse_etypes

    def __call__(self, seed_edges: EdgesByType) -> EdgesByType | None:
        """The edges to leave out for the `seed_edges` that have an end of low degree."""
        (ids,) = edges_by_type(self.g, seed_edges, "SpotTarget").values()
        relation = topology_of(self.g).relation()
        least = torch.minimum(*(relation.degrees("v")[end] for end in relation.endpoints(ids)))
        ids = ids[least < self.degree_threshold]
        return find_exclude_eids(self.g, ids, self.exclude, self.reverse_eids, self.reverse_etypes)
