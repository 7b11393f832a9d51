"""Shows and restricts how a graph is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.parts import G, set_parts
from edgewise.structure.relation import FORMATS, Relation
from edgewise.structure.topology import Topology

if TYPE_CHECKING:
    from edgewise.graph.dglgraph import DGLGraph

_Labelled = tuple[str, str, str, Tensor]


def format_report(topology: Topology) -> dict[str, list[str]]:
    """The allowed formats of `topology`, as "created" or "not created"."""
    relations = topology.relations
    allowed = relations[0].allowed
    made = [name for name in allowed if all(name in each.made() for each in relations)]
    return {"created": made, "not created": [name for name in allowed if name not in made]}


def restricted(g: G, formats: str | Sequence[str]) -> G:
    """A copy of `g` that may store only these `formats`."""
    wanted = [formats] if isinstance(formats, str) else list(formats)
    if not wanted or any(name not in FORMATS for name in wanted):
        raise DGLError(f"formats: choose one or more of {FORMATS}, not {formats!r}.")
    allowed = tuple(name for name in FORMATS if name in wanted)
    relations = [relation.restricted(allowed) for relation in g._graph.relations]
    return set_parts(g.local_var(), g._graph.with_relations(relations))


def create_formats(topology: Topology) -> None:
    """Create every format that `topology` allows."""
    for relation in topology.relations:
        for name in relation.allowed:
            getattr(relation, name)()


def format_tensors(relation: Relation, fmt: str) -> tuple[Tensor, ...]:
    """See `DGLGraph.adj_tensors`."""
    if fmt not in FORMATS:
        raise DGLError(f"adj_tensors: the format must be one of {FORMATS}, not {fmt!r}.")
    relation.require((fmt,), "adj_tensors")
    return relation.stored(fmt)


def held_tensors(g: DGLGraph) -> Iterator[_Labelled]:
    """Every tensor that `g` keeps alive, as (kind, type, name, tensor)."""
    topology, schema = g._graph, g._graph.schema
    ntypes = schema.ntypes if len(schema.node_ids) > 1 else [""] * len(schema.ntypes)
    etypes = [":".join(e) if len(schema.ends) > 1 else "" for e in schema.canonical_etypes]
    for etype, relation in zip(etypes, topology.relations, strict=True):
        yield from ((kind, etype, name, tensor) for kind, name, tensor in relation.held())
    for relation_set in topology.relation_sets.values():
        yield from (("plan", "", "relations as a set", tensor) for tensor in relation_set.held())
    for owners, by_type in ((ntypes, topology.node_members), (etypes, topology.edge_members)):
        for i, members in by_type.items():
            held = [members.counts, members.scattered]
            if members.cached is not None:
                held += [tensor for *_, tensor in members.cached.held()]
            yield from (("plan", owners[i], "batch", t) for t in held if t is not None)
    for i, frame in enumerate(g._node_frames):
        view = "ndata"
        if schema.num_srctypes is not None:
            view = "srcdata" if i < schema.num_srctypes else "dstdata"
        yield from (("feature", ntypes[i], f"{view}[{k!r}]", v) for k, v in frame.held())
    for etype, frame in zip(etypes, g._edge_frames, strict=True):
        yield from (("feature", etype, f"edata[{k!r}]", v) for k, v in frame.held())
