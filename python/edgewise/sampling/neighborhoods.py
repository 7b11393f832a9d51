"""Picks edges around nodes, in all relations at once. It knows a topology, and no graph."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import converts_natively
from edgewise._kernels.degree_hints import has_no_empty_row
from edgewise._kernels.sampling.neighbors import (
    Picks,
    Request,
    Rule,
    pick_all,
    pick_block,
    pick_edges,
)
from edgewise._kernels.sampling.race import Race, race_neighbors
from edgewise._kernels.sampling.relabel import NodeSet
from edgewise.features.lazy import Column, Deferred, Widened
from edgewise.random import next_key
from edgewise.sampling.arguments import excluded_by_row, format_for, read_edges, read_fanouts
from edgewise.structure.ids import check_range
from edgewise.structure.relation import Relation
from edgewise.structure.schema import EdgesByType, Fanout
from edgewise.structure.topology import Topology
from edgewise.transforms.compaction import SampledLayer, block_schema
from edgewise.transforms.extraction import Edges

# With more, such as all of a test set, each layer first finds those that its seeds have.
_MOST_SORTED_EXCLUDED = 1 << 12


class Neighborhoods:
    """The edges that may be picked around any seeds. One serves all layers of a minibatch.

    Seeds are a vector for each node type, all on the device that is to sample.

    Args:
        topology: The structure to sample.
        caller: The function's name, for errors.
        edge_dir: Pick among the edges that enter a seed ("in"), or that leave it ("out").
        weights: For each relation a weight for each edge, or None.
        replace: Whether an edge may be picked twice.
        exclude_edges: Edges that are never picked.
    """

    def __init__(
        self,
        topology: Topology,
        caller: str,
        edge_dir: str = "in",
        weights: Sequence[Tensor | None] | None = None,
        replace: bool = False,
        exclude_edges: EdgesByType | None = None,
    ) -> None:
        self._topology, self._caller = topology, caller
        self._format = format_for(edge_dir, caller)
        ends = topology.schema.ends
        # The types of each relation's (far ends, seeds).
        self.ends = ends if edge_dir == "in" else [(v, u) for u, v in ends]
        self._weights = weights or [None] * len(ends)
        self._choice = "replace" if replace else "distinct"
        self._excluded = read_edges(topology, exclude_edges, "exclude_edges", caller)
        self._excluded_pairs: dict[int, Tensor | None] = {}

    def rules(self, fanout: Fanout) -> list[Rule]:
        """How to draw `fanout` edges for each seed in each relation, with a fresh key."""
        fanouts = read_fanouts(self._topology, fanout, "fanout", self._caller)
        key = next_key(per_rank=True) if max(fanouts) > 0 else 0
        return [
            Rule(count, self._choice, key + i, self._weights[i]) for i, count in enumerate(fanouts)
        ]

    def request(self, type_id: int, seeds: Tensor, rule: Rule) -> Request:
        """A `rule` for the `seeds` of the relation `type_id`, with the edges to leave out."""
        if type_id in self._excluded:
            rule = rule._replace(excluded=self._excluded_around(seeds, type_id))
        return Request(self._topology.relations[type_id], seeds, rule)

    def picks(
        self, seeds: Sequence[Tensor], rules: Sequence[Rule], races: Sequence[Race] = ()
    ) -> list[Picks]:
        """What the `rules`, and the `races` if any, pick around the `seeds` in each relation."""
        requests, name, caller = self._requests(seeds, rules), self._format, self._caller
        if races:
            picks = [race_neighbors(each, name, races[i], caller) for i, each in requests.items()]
        else:
            picks = pick_all(list(requests.values()), name, caller)
        return self._completed(dict(zip(requests, picks, strict=True)), seeds)

    def edges(self, seeds: Sequence[Tensor], picks: Sequence[Picks]) -> list[Edges]:
        """The `picks` around the `seeds` as edges of the whole graph."""
        found = []
        for (_, seed_type), picked in zip(self.ends, picks, strict=True):
            own = picked.per_edge(seeds[seed_type])
            src, dst = (picked.nodes, own) if self._format == "csc" else (own, picked.nodes)
            found.append(Edges(src, dst, picked.edge_ids()))
        return found

    def picked_edges(self, seeds: Sequence[Tensor], rules: Sequence[Rule]) -> list[Edges]:
        """The `edges` of what the `rules` pick around the `seeds`. The CPU takes one call."""
        requests = self._requests(seeds, rules) if converts_natively(seeds[0]) else None
        if not requests:
            return self.edges(seeds, self.picks(seeds, rules))
        found = pick_edges(list(requests.values()), self._format, self._caller)
        if self._format == "csr":
            found = [(own, far, ids) for far, own, ids in found]
        by_type = dict(zip(requests, map(Edges._make, found), strict=True))
        new = seeds[0].new_empty
        return [by_type.get(i) or Edges(new(0), new(0), new(0)) for i in range(len(self.ends))]

    def layer(self, seeds: Sequence[Tensor], fanout: Fanout) -> SampledLayer:
        """`fanout` edges to each of the `seeds` in each relation, in CSC.

        Edges that leave a seed are turned round, so that messages still reach it.
        """
        topology = self._topology
        requests = self._requests(seeds, self.rules(fanout))
        sets = list(map(NodeSet, seeds, topology.node_counts))
        far_types = [self.ends[i][0] for i in requests]
        found, sources = pick_block(
            list(requests.values()), self._format, sets, far_types, self._caller
        )
        picks = self._completed(dict(zip(requests, found, strict=True)), seeds)

        schema = block_schema(topology.schema, self._format == "csr")
        nodes = [*sources, *(ids.clone() for ids in seeds)]
        counts = [ids.shape[0] for ids in nodes]
        is_narrow = topology.idtype == torch.int32
        relations, edge_ids = [], list[Column]()
        for (u, v), picked in zip(schema.ends, picks, strict=True):
            indptr = picked.offsets.int() if is_narrow else picked.offsets
            relations.append(Relation("csc", indptr, picked.nodes, None, counts[u], counts[v]))
            edge_ids.append(_unread_edge_ids(picked))
        if seeds[0].is_cuda:
            for i, request in requests.items():
                self._hint(relations[i], request)
        return SampledLayer(Topology(schema, counts, relations), nodes, edge_ids)

    def _hint(self, sampled: Relation, request: Request) -> None:
        """Notes what is known of the degrees, so that no layer has to ask the GPU."""
        rule = request.rule
        if rule.fanout > 0:
            sampled.longest_rows = {"csc": rule.fanout}
        if rule.weights is None and rule.excluded is None:
            sampled.reaches_all = has_no_empty_row(request.layouts, self._format)

    def _requests(self, seeds: Sequence[Tensor], rules: Sequence[Rule]) -> dict[int, Request]:
        """By relation, for those that can give an edge. The others need not make a format."""
        unchecked = {i for i, ids in enumerate(seeds) if ids.shape[0]}
        seeded, requests = set(unchecked), {}
        for i, (relation, rule) in enumerate(zip(self._topology.relations, rules, strict=True)):
            seed_type = self.ends[i][1]
            if seed_type in seeded and rule.fanout and relation.num_edges:
                requests[i] = self.request(i, seeds[seed_type], rule)
                unchecked.discard(seed_type)
        for i in unchecked:
            check_range(seeds[i], self._topology.node_counts[i], "nodes", self._caller)
        return requests

    def _excluded_around(self, seeds: Tensor, type_id: int) -> Tensor | None:
        """The pairs of one relation for a `Rule`. A few are sorted once, for all layers."""
        ids, relation = self._excluded[type_id], self._topology.relations[type_id]
        if ids.is_cpu and seeds.is_cpu and ids.shape[0] > _MOST_SORTED_EXCLUDED:
            return excluded_by_row(relation, ids, self._format, seeds)
        if type_id not in self._excluded_pairs:
            self._excluded_pairs[type_id] = excluded_by_row(relation, ids, self._format)
        return self._excluded_pairs[type_id]

    def _completed(self, picks: dict[int, Picks], seeds: Sequence[Tensor]) -> list[Picks]:
        """The picks of all relations, with none for those that were not asked."""
        nothing: dict[int, Picks] = {}
        for i, (_, seed_type) in enumerate(self.ends):
            if i not in picks and seed_type not in nothing:
                own = seeds[seed_type]
                offsets = own.new_zeros(own.shape[0] + 1, dtype=torch.int64)
                nothing[seed_type] = Picks(offsets, own.new_empty(0), offsets.new_empty(0), None)
        return [picks.get(i) or nothing[seed_type] for i, (_, seed_type) in enumerate(self.ends)]


def _unread_edge_ids(picks: Picks) -> Column:
    """Most models never read the edge ids, each of which costs a cache miss."""
    stored = picks.stored_ids
    if stored is None:
        return picks.edge_ids()
    is_narrower = stored.dtype != picks.nodes.dtype
    return Deferred(Widened(stored) if is_narrower else stored, picks.positions)
