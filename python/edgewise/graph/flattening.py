"""A graph as a list of tensors, which is how torch's tracers and transforms take their arguments.

docs/serving.md gives the order of the tensors. Exported programs store it, so it never changes.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels import sizes
from edgewise._kernels import torch_private as private
from edgewise._kernels.examples import SEPARATORS, Claims, set_example_apart
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, zero_initializer
from edgewise.graph.dglgraph import DGLBlock, DGLGraph, from_topology
from edgewise.graph.pickling import users_own
from edgewise.structure.batch_sizes import checked_sum
from edgewise.structure.ids import are_ids, are_shape_specifications
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS, CanonicalEtype, Schema
from edgewise.structure.topology import Topology


class Outline(NamedTuple):
    """What a graph has besides its tensors. A traced program serves the graphs of one outline.

    The node types and then the edge types each have a frame, and `features`, `scattered` and
    `initializers` number them in that order.
    """

    ntypes: tuple[str, ...]
    etypes: tuple[CanonicalEtype, ...]
    num_srctypes: int | None
    features: tuple[tuple[str, ...], ...]
    attributes: tuple[str, ...] = ()
    scattered: tuple[int, ...] = ()
    initializers: tuple[tuple[int, str | None, Any], ...] = ()

    def count_structure(self) -> int:
        """How many of the tensors come before the features."""
        return 3 * len(self.etypes) + 2 * len(self.ntypes) + len(self.scattered)

    def names(self) -> list[str]:
        """A name for each tensor."""
        nodes = list(self.ntypes)
        if self.num_srctypes is not None:
            nodes = [f"{'src' if i < self.num_srctypes else 'dst'}{n}" for i, n in enumerate(nodes)]
        nodes = [f"_{name}".removesuffix("_N").rstrip("_") for name in nodes]
        edges = ["" if len(self.etypes) == 1 else "_" + "_".join(each) for each in self.etypes]
        frames = [f"ndata{name}" for name in nodes] + [f"edata{name}" for name in edges]
        names = [
            *[f"{end}{name}" for name in edges for end in ("src", "dst")],
            *[f"nodes{name}" for name in nodes],
            *[f"batch_num_nodes{name}" for name in nodes],
            *[f"batch_num_edges{name}" for name in edges],
            *[f"graph_of_{frames[i]}" for i in self.scattered],
            *[f"{frames[i]}_{name}" for i, own in enumerate(self.features) for name in own],
            *self.attributes,
        ]
        if len(set(names)) < len(names):
            return [f"{name}_{i}" for i, name in enumerate(names)]
        return names


# A topology is found again from the first of its tensors, and with it what it has cached.
_topologies: weakref.WeakValueDictionary[int, Topology] = weakref.WeakValueDictionary()


def flatten(g: DGLGraph) -> tuple[list[Any], Outline]:
    """The tensors of `g`, and the outline that makes a graph of them again."""
    if (hollow := getattr(g, "_hollow", None)) is not None:
        return list(hollow[0]), hollow[1]
    set_example_apart()
    topology, frames = g._graph, [*g._node_frames, *g._edge_frames]
    schema, attributes = topology.schema, users_own(vars(g))
    features = tuple([tuple(sorted(frame.columns, key=str)) for frame in frames])
    members = _memberships(topology)
    outline = Outline(
        tuple(schema.ntypes),
        tuple(schema.canonical_etypes),
        schema.num_srctypes,
        features,
        tuple(attributes),
        tuple([i for i, each in enumerate(members) if each and each.scattered is not None]),
        tuple(
            [
                (i, name, initializer)
                for i, frame in enumerate(frames)
                for name, initializer in (frame.initializers or {}).items()
                if initializer is not zero_initializer or len(frame.initializers or ()) > 1
            ]
        ),
    )
    values = [frame[name] for frame, own in zip(frames, features, strict=True) for name in own]
    return [*_structure_of(topology), *values, *attributes.values()], outline


def unflatten(values: Iterable[Any], outline: Outline) -> Any:
    """The graph that `flatten` took apart, or one like it of other tensors.

    Torch also maps other things over a graph. Specifications of shapes give the list that
    `torch.export` expects, and anything else an object that is good only for flattening again.
    """
    values = list(values)
    count = outline.count_structure()
    if not are_ids(values[:count]):
        if are_shape_specifications(values):
            return values
        hollow: Any = object.__new__(DGLGraph if outline.num_srctypes is None else DGLBlock)
        hollow._hollow = values, outline
        return hollow
    topology = _topology_from(values[:count], outline)
    rest = iter(values[count:])
    frames = []
    for rows, names in zip(
        topology.node_counts + topology.edge_counts, outline.features, strict=True
    ):
        frames.append(Frame(rows, topology.device))
        frames[-1].assign({name: next(rest) for name in names})
    for i, name, initializer in outline.initializers:
        frames[i].set_initializer(initializer, name)
    g = from_topology(topology, frames[: len(outline.ntypes)], frames[len(outline.ntypes) :])
    for name in outline.attributes:
        setattr(g, name, next(rest))
    return g


def _memberships(topology: Topology) -> list[Membership | None]:
    return [
        *[topology.node_members.get(i) for i in range(len(topology.node_counts))],
        *[topology.edge_members.get(i) for i in range(len(topology.relations))],
    ]


def _separate(g: DGLGraph, claims: Claims) -> None:
    """Gives `g` an alias of each of its tensors that another part of an example has."""
    if hasattr(g, "_hollow") or not g._graph.relations[0].has_plain_ids:
        return
    if not claims.take_all(_structure_of(g._graph)):
        g._graph = g._graph.mapped(Tensor.detach)
        claims.take_all(_structure_of(g._graph))
    frames = [*g._node_frames, *g._edge_frames]
    claims.insist_on(frames, "graph", "g.clone()")
    for frame in frames:
        for name, value in list(frame.items()):
            frame.columns[name] = claims.own(value, f"the feature {name!r}")
    for name, value in users_own(vars(g)).items():
        setattr(g, name, claims.own(value, f"the graph's attribute {name!r}"))


def _structure_of(topology: Topology) -> list[Tensor]:
    """Torch flattens a graph several times, and tells its tensors by their identity."""
    if topology.as_tensors is not None:
        return topology.as_tensors
    if private.is_dynamo_tracing() or not topology.relations[0].has_plain_ids:
        return _tensors_of(topology, [ids for each in topology.relations for ids in each.coo()])
    with private.outside_transforms(), torch.inference_mode(False):
        ends = [ids for each in topology.relations for ids in each.as_inputs()]
        topology.as_tensors = tensors = _tensors_of(topology, ends)
    nodes = tensors[len(ends) :]
    for relation, (u, v) in zip(topology.relations, topology.schema.ends, strict=True):
        relation.sized_inputs = nodes[u], nodes[v], relation.as_inputs()[1]
    _topologies[id(nodes[0])] = topology
    return tensors


def _tensors_of(topology: Topology, ends: list[Tensor]) -> list[Tensor]:
    members = _memberships(topology)
    kinds = [("nodes", i) for i in range(len(topology.node_counts))]
    kinds += [("edges", i) for i in range(len(topology.relations))]
    return [
        *ends,
        # Only the size of a tensor can vary from call to call of an exported program.
        *[ends[0].new_zeros((count, 0)) for count in topology.node_counts],
        *[
            topology.batch_sizes(*kind).clone() if each is None else each.counts
            for each, kind in zip(members, kinds, strict=True)
        ],
        *[each.scattered for each in members if each and each.scattered is not None],
    ]


def _topology_from(tensors: Sequence[Tensor], outline: Outline) -> Topology:
    num_ends, num_ntypes = 2 * len(outline.etypes), len(outline.ntypes)
    known = None if private.is_tracing() else _topologies.get(id(tensors[num_ends]))
    if known is not None and list(map(id, tensors)) == list(map(id, known.as_tensors or ())):
        return known
    schema = HOMOGENEOUS
    if outline[:3] != (("_N",), (("_N", "_E", "_N"),), None):
        schema = Schema(outline.ntypes, outline.etypes, outline.num_srctypes)
    counts = [nodes.shape[0] for nodes in tensors[num_ends : num_ends + num_ntypes]]
    relations = []
    for i, (u, v) in enumerate(schema.ends):
        src, dst = tensors[2 * i].contiguous(), tensors[2 * i + 1].contiguous()
        if sizes.differ(src.shape[0], dst.shape[0]):
            raise DGLError(f"The graph has {src.shape[0]} sources but {dst.shape[0]} destinations.")
        relations.append(Relation("coo", src, dst, None, counts[u], counts[v]))
    totals = counts + [each.num_edges for each in relations]
    batch = tensors[num_ends + num_ntypes :]
    owners = dict(zip(outline.scattered, batch[len(totals) :], strict=True))
    members = {
        i: Membership(batch[i], total, owners.get(i))
        for i, total in enumerate(totals)
        if not sizes.is_certain(batch[i].shape[0] == 1)
    }
    misfits = {}
    if private.is_plain(*tensors) and not tensors[0].is_meta:
        for relation in relations:
            relation.validate("A graph from tensors")
        for i, total in enumerate(totals):
            if checked_sum(batch[i], "A graph from tensors") != total:
                misfits[("nodes", i) if i < num_ntypes else ("edges", i - num_ntypes)] = batch[i]
                members.pop(i, None)
    nodes = {i: each for i, each in members.items() if i < num_ntypes}
    edges = {i - num_ntypes: each for i, each in members.items() if i >= num_ntypes}
    topology = Topology(schema, counts, relations, nodes, edges)
    topology.misfits = misfits
    if not relations[0].has_plain_ids:
        topology.as_tensors = list(tensors)
    return topology


def _to_json(outline: Outline) -> dict[str, Any]:
    if outline.initializers:
        raise DGLError(
            "A program whose graph has an initializer cannot be saved. "
            "Call set_n_initializer or set_e_initializer inside forward."
        )
    return {**outline._asdict(), "names": outline.names()}


def _from_json(stored: dict[str, Any]) -> Outline:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, (list, tuple)) else value

    return Outline(*[frozen(stored[field]) for field in Outline._fields])


for _kind in (DGLGraph, DGLBlock):
    SEPARATORS[_kind] = _separate
    private.register_container(
        _kind, f"dgl.{_kind.__name__}", flatten, unflatten, Outline.names, _to_json, _from_json
    )
