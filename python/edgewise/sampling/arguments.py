"""Reads the arguments that the samplers share."""

import operator
from collections.abc import Mapping

import torch
from torch import Tensor

from edgewise._kernels.backend import context, converts_natively, core
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of
from edgewise.graph.placement import answering_device
from edgewise.structure.ids import as_ids
from edgewise.structure.relation import Relation
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.structure.topology import Topology
from edgewise.transforms.extraction import by_type


def format_for(edge_dir: str, caller: str) -> str:
    """The format whose rows hold the edges that enter, or leave, each node."""
    if edge_dir not in ("in", "out"):
        raise DGLError(f"{caller}: edge_dir must be 'in' or 'out', not {edge_dir!r}.")
    return "csc" if edge_dir == "in" else "csr"


def read_seeds(
    topology: Topology, nodes: NodesByType, device: torch.device, caller: str
) -> list[Tensor]:
    """The seeds of each node type, on `device`. Their range is not checked."""
    schema, idtype = topology.schema, topology.idtype
    given = by_type(nodes, schema.ntypes, schema.ntype_id, "nodes", caller)
    seeds = [torch.empty(0, dtype=idtype, device=device)] * len(schema.ntypes)
    for i, ids in given.items():
        seeds[i] = as_ids(ids, idtype, device, "nodes", caller)
    return seeds


def read_edges(
    topology: Topology, edges: EdgesByType | None, name: str, caller: str
) -> dict[int, Tensor]:
    """Checked edge ids by the id of their type, for the types that were given."""
    if edges is None:
        return {}
    schema, counts = topology.schema, topology.edge_counts
    given = by_type(edges, schema.canonical_etypes, schema.etype_id, name, caller)
    return {i: topology.ids(ids, counts[i], name, caller) for i, ids in given.items()}


def sampling_device(g: DGLGraph, nodes: NodesByType) -> torch.device:
    """The graph's device; but a pinned graph is sampled by the GPU that holds the seeds."""
    return answering_device(g, nodes)


def read_fanouts(topology: Topology, fanout: Fanout, name: str, caller: str) -> list[int]:
    """The fan-out of each relation, from one number or a dict by edge type."""
    etypes = topology.schema.canonical_etypes
    if not isinstance(fanout, Mapping):
        return [_fanout(fanout, name, caller)] * len(etypes)
    given = by_type(fanout, etypes, topology.schema.etype_id, name, caller)
    if missing := [etype for i, etype in enumerate(etypes) if i not in given]:
        raise DGLError(f"{caller}: {name} must be given for each edge type, but lacks {missing}.")
    return [_fanout(given[i], name, caller) for i in range(len(etypes))]


def read_weights(g: DGLGraph, name: str | None, caller: str) -> list[Tensor | None]:
    """The edge feature of each relation as a vector, or None where it has no such feature."""
    if name is None:
        return [None] * len(edge_frames_of(g))
    if not isinstance(name, str):
        raise DGLError(f"{caller}: give the name of an edge feature, not a {type(name).__name__}.")
    if not any(name in frame for frame in edge_frames_of(g)):
        raise DGLError(f"{caller}: the edge feature {name!r} does not exist.")
    weights = [frame.get(name) for frame in edge_frames_of(g)]
    for each in weights:
        if each is not None and (each.numel() != each.shape[0] or each.is_complex()):
            raise DGLError(
                f"{caller}: the feature {name!r} must hold one real weight for each edge, but is "
                f"{each.dtype} of shape {tuple(each.shape)}."
            )
    return [None if each is None else each.reshape(-1) for each in weights]


def excluded_by_row(
    relation: Relation, ids: Tensor, name: str, seeds: Tensor | None = None
) -> Tensor | None:
    """Ascending pairs (row, edge), so that a row without excluded edges is never searched.

    Pairs of other rows than the `seeds`, if those are given, may be left out.
    """
    if not ids.shape[0]:
        return None
    rows = relation.plan(f"rows of {name}", lambda: relation.coo()[name == "csc"])
    if converts_natively(ids):
        pairs = ids.new_empty(ids.shape[0], 2, dtype=torch.int64)
        count = core.pair_with_rows(context(ids), (rows, ids.contiguous(), seeds), pairs)
        return pairs if count == ids.shape[0] else pairs[:count]
    ids = ids.unique()
    rows, order = rows.index_select(0, ids).sort(stable=True)
    return torch.stack([rows, ids.index_select(0, order)], 1).long()


def _fanout(value: float, name: str, caller: str) -> int:
    try:
        number = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        number = int(value) if isinstance(value, float) and value.is_integer() else -2
    if not -1 <= number < 2**63:
        raise DGLError(f"{caller}: {name} must be an integer from 0, or -1 for all: {value!r}.")
    return number
