"""A graph's structure without its features."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Protocol

import torch
from torch import Tensor

from edgewise._kernels.devices import is_capturing
from edgewise._kernels.sizes import arange
from edgewise._kernels.validate import are_few_good_ids
from edgewise.errors import DGLError
from edgewise.structure.ids import Ids, as_ids, check_range
from edgewise.structure.membership import Membership, one_member
from edgewise.structure.pairs import sorted_pairs
from edgewise.structure.relation import Relation
from edgewise.structure.relation_set import RelationSet
from edgewise.structure.schema import CanonicalEtype, Etype, Schema

Members = dict[int, Membership]

# A program that picks other relations on each step must not fill the memory with their sets.
_MOST_SETS = 16


class Topology:
    """Types, node counts, edges and batch sizes, each indexed by type id.

    It never changes, so copies of a graph share it. It is also what DGL programs know as
    `g._graph`, which `DGLGraph(...)` and `dgl.ops` accept.

    Args:
        schema: The names of the types.
        node_counts: The number of nodes of each node type.
        relations: The edges of each edge type, which are trusted to fit those counts.
        node_members: For a batch, the graph that each node belongs to.
        edge_members: The same for edges.
    """

    # What stands for it among a program's inputs. See `graph.flattening`.
    as_tensors: list[Tensor] | None = None

    def __init__(
        self,
        schema: Schema,
        node_counts: list[int],
        relations: list[Relation],
        node_members: Members | None = None,
        edge_members: Members | None = None,
    ) -> None:
        self.schema = schema
        self.node_counts = node_counts
        self.relations = relations
        self.node_members = node_members or {}
        self.edge_members = edge_members or {}
        self.idtype = relations[0].idtype
        self.device = relations[0].device
        # Batch sizes that a program has set, but that do not add up, by "nodes" or "edges" and
        # type id. Programs often copy old counts to a graph with other edges, and never use them.
        self.misfits: Mapping[tuple[str, int], Tensor] = {}
        self.relation_sets: dict[tuple[int, ...], RelationSet] = {}

    @property
    def edge_counts(self) -> list[int]:
        """The number of edges of each edge type."""
        return [relation.num_edges for relation in self.relations]

    def count_side(self, side: str, ntype: str | None) -> int:
        """The number of nodes of the type `ntype`, or of all, on the `side` "src" or "dst"."""
        if ntype is not None:
            return self.node_counts[self.schema.side_id(side, ntype)]
        type_ids = self.schema.src_ids if side == "src" else self.schema.dst_ids
        return sum([self.node_counts[i] for i in type_ids.values()])

    def relation(self, etype: Etype | None = None) -> Relation:
        """The edges of the type `etype`, which may be left out if there is only one."""
        return self.relations[self.schema.etype_id(etype)]

    def by_etype(self) -> dict[CanonicalEtype, Relation]:
        """Every relation under its (source type, name, destination type)."""
        return dict(zip(self.schema.canonical_etypes, self.relations, strict=True))

    def relation_set(self, type_ids: tuple[int, ...]) -> RelationSet:
        """The relations of the edge types `type_ids` as a set, which is kept for the next call."""
        if (found := self.relation_sets.get(type_ids)) is None:
            relations = [self.relations[i] for i in type_ids]
            with torch.inference_mode(False):
                found = RelationSet.of_relations(relations, [self.schema.ends[i] for i in type_ids])
            if is_capturing(self.device):
                return found
            # Replaced, not changed, since other threads may be reading it.
            recent = list(self.relation_sets.items())[1 - _MOST_SETS :]
            self.relation_sets = dict([*recent, (type_ids, found)])
        return found

    def ids(self, data: Ids, count: int | None, name: str, caller: str) -> Tensor:
        """A user's ids as a tensor of this graph's id type, on its device.

        Args:
            data: What the user gave.
            count: If given, every id must be below it.
            name: The argument's name, for errors.
            caller: The function's name, for errors.
        """
        if (
            count is not None
            and self.device.type == "cpu"
            and are_few_good_ids(data, self.idtype, count)
        ):
            return data
        ids = as_ids(data, self.idtype, self.device, name, caller)
        if count is not None:
            check_range(ids, count, name, caller)
        return ids

    def arange(self, count: int) -> Tensor:
        """The ids from 0 to `count` - 1."""
        return arange(count, self.idtype, self.device)

    # Batches

    @property
    def batch_size(self) -> int:
        """The number of graphs. Any graph that is not a batch counts as a batch of one."""
        for members in self.node_members.values():
            return members.counts.shape[0]
        for (kind, _), counts in self.misfits.items():
            if kind == "nodes":
                return counts.shape[0]
        return 1

    def members_of_nodes(self, type_id: int) -> Membership:
        """The graph that each node of the type `type_id` belongs to."""
        if type_id in self.node_members:
            return self.node_members[type_id]
        return self._one_graph("nodes", type_id, self.node_counts[type_id])

    def members_of_edges(self, type_id: int) -> Membership:
        """The graph that each edge of the type `type_id` belongs to."""
        if type_id in self.edge_members:
            return self.edge_members[type_id]
        return self._one_graph("edges", type_id, self.relations[type_id].num_edges)

    def batch_sizes(self, kind: str, type_id: int) -> Tensor:
        """How many "nodes" or "edges" of a type each graph is said to have."""
        if (kind, type_id) in self.misfits:
            return self.misfits[kind, type_id]
        return (self.members_of_nodes if kind == "nodes" else self.members_of_edges)(type_id).counts

    def _one_graph(self, kind: str, type_id: int, total: int) -> Membership:
        if (kind, type_id) in self.misfits:
            raise DGLError(
                f"This call needs to know each graph's {kind}, but the sizes that were given to "
                f"set_batch_num_{kind} add up to {int(self.misfits[kind, type_id].sum())}, and "
                f"must match the graph's {total}."
            )
        return one_member(total, self.idtype, self.device)

    # Changed copies

    def with_members(self, nodes: Members, edges: Members) -> Topology:
        """The same structure as a batch with these `nodes` and `edges`.

        Batch sizes describe runs of rows. So if the rows of any type have come in an order that
        interleaves their graphs, the result is one graph. An operation that is free to choose the
        order groups its rows first, with `Membership.grouping`.
        """
        if any(members.is_interleaved for members in (*nodes.values(), *edges.values())):
            nodes, edges = {}, {}
        return Topology(self.schema, self.node_counts, self.relations, nodes, edges)

    def with_relations(self, relations: list[Relation]) -> Topology:
        """The same batch with other `relations`, which have as many edges in each graph."""
        members = self.node_members, self.edge_members
        changed = Topology(self.schema, self.node_counts, relations, *members)
        changed.misfits = self.misfits
        return changed

    def mapped(self, convert: Callable[[Tensor], Tensor]) -> Topology:
        """The same structure, with each stored tensor moved or cast by `convert`."""
        moved = Topology(
            self.schema,
            self.node_counts,
            [relation.mapped(convert) for relation in self.relations],
            {i: members.mapped(convert) for i, members in self.node_members.items()},
            {i: members.mapped(convert) for i, members in self.edge_members.items()},
        )
        moved.misfits = {key: convert(counts) for key, counts in self.misfits.items()}
        return moved

    # What DGL programs ask of `g._graph`

    @property
    def ctx(self) -> torch.device:
        """The device."""
        return self.device

    def number_of_ntypes(self) -> int:
        """How many node types there are."""
        return len(self.node_counts)

    def number_of_etypes(self) -> int:
        """How many edge types there are."""
        return len(self.relations)

    def num_nodes(self, ntype: int) -> int:
        """The number of nodes whose type has the id `ntype`."""
        return self.node_counts[ntype]

    def num_edges(self, etype: int) -> int:
        """The number of edges whose type has the id `etype`."""
        return self.relations[etype].num_edges

    number_of_nodes = num_nodes
    number_of_edges = num_edges

    def edges(self, etype: int, order: str | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """(sources, destinations, ids) of one relation.

        Args:
            etype: The edge type's id.
            order: "eid", which is the default, or "srcdst".
        """
        relation = self.relations[etype]
        if order == "srcdst":
            ids = sorted_pairs(relation)[1].clone()
            return *relation.endpoints(ids), ids
        if order not in (None, "eid"):
            raise DGLError(f"edges: order must be 'eid', 'srcdst' or None, not {order!r}.")
        src, dst = relation.coo()
        return src, dst, relation.all_edge_ids()


class Graph(Protocol):
    """A graph, as the layers below `DGLGraph` see it."""

    _graph: Topology


def topology_of(graph: Graph | Topology, caller: str = "") -> Topology:
    """The structure of `graph`. Anything but a graph is refused in the name of `caller`."""
    if hasattr(graph, "_graph"):
        return graph._graph  # noqa: SLF001
    if not isinstance(graph, Topology):
        prefix = f"{caller}: expected" if caller else "Expected"
        raise DGLError(f"{prefix} a graph, but got {type(graph).__name__}.")
    return graph
