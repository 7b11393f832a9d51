"""Puts a graph's structure in shared memory, where other processes find it by name.

The memory holds a mark, the length of a description in JSON, that description, and all ids.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.parts import G, blank_frames, set_parts
from edgewise.graph.storage import restricted
from edgewise.structure import named_memory
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Schema
from edgewise.structure.topology import Topology

if TYPE_CHECKING:
    from edgewise.graph.dglgraph import DGLGraph

_MARK = b"ew-graph"
_HEAD = len(_MARK) + 8


def in_shared_memory(g: G, name: str, formats: str | Sequence[str]) -> G:
    """See `DGLGraph.shared_memory`."""
    if g.device.type != "cpu":
        raise DGLError(f"shared_memory: the graph is on {g.device}, but must be on the CPU.")
    shared = restricted(g, formats)
    shared.create_formats_()
    topology = shared._graph
    text, arrays = _description(topology), list(_arrays(topology))
    head = _MARK + len(text).to_bytes(8, "little") + text
    size = len(head) + sum(each.nbytes for each in arrays)
    with named_memory.creating(name, size, "shared_memory") as memory:
        memory.numpy()[: len(head)] = memoryview(head)
        torch.cat(arrays, out=memory[len(head) :].view(g.idtype))
    relations = _topology_in(memory, name).relations
    return set_parts(
        shared,
        topology.with_relations(relations),
        [frame.blank() for frame in g._node_frames],
        [frame.blank() for frame in g._edge_frames],
    )


def hetero_from_shared_memory(name: str) -> DGLGraph:
    """The structure that a running process has shared with `g.shared_memory(name)`, not copied.

    Args:
        name: The name that it was given.

    Returns:
        A graph without features.

    >>> import os
    >>> shared = dgl.graph(([0], [1])).shared_memory(f"path-{os.getpid()}")
    >>> dgl.hetero_from_shared_memory(f"path-{os.getpid()}").edges()
    (tensor([0]), tensor([1]))
    """
    from edgewise.graph.dglgraph import from_topology  # which imports this module

    topology = _topology_in(named_memory.attach(name, "hetero_from_shared_memory"), name)
    return from_topology(topology, blank_frames(topology.node_counts, topology))


def _arrays(topology: Topology) -> Iterator[Tensor]:
    for relation in topology.relations:
        for tensors in relation.formats.values():
            yield from (each for each in tensors if each is not None)


def _description(topology: Topology) -> bytes:
    schema = topology.schema
    lengths = [
        {k: [None if t is None else len(t) for t in v] for k, v in relation.formats.items()}
        for relation in topology.relations
    ]
    described = {
        "types": [schema.ntypes, schema.canonical_etypes, schema.num_srctypes],
        "node_counts": topology.node_counts,
        "is_narrow": topology.idtype == torch.int32,
        "allowed": topology.relations[0].allowed,
        "lengths": lengths,
    }
    text = json.dumps(described).encode()
    return text + b" " * (-len(text) % 8)  # so that the ids are aligned


def _topology_in(memory: Tensor, name: str) -> Topology:
    head = memory[:_HEAD].numpy().tobytes()
    if not head.startswith(_MARK):
        raise DGLError(f"hetero_from_shared_memory: {name!r} holds an array, not a graph.")
    start = _HEAD + int.from_bytes(head[len(_MARK) :], "little")
    described = json.loads(memory[_HEAD:start].numpy().tobytes())
    ntypes, etypes, num_srctypes = described["types"]
    schema, counts = (
        Schema(ntypes, list(map(tuple, etypes)), num_srctypes),
        described["node_counts"],
    )
    ids = memory[start:].view(torch.int32 if described["is_narrow"] else torch.int64)
    sizes = [n for own in described["lengths"] for ns in own.values() for n in ns if n is not None]
    arrays, allowed, relations = iter(ids.split(sizes)), tuple(described["allowed"]), []
    for (u, v), own in zip(schema.ends, described["lengths"], strict=True):
        formats = {k: [None if n is None else next(arrays) for n in ns] for k, ns in own.items()}
        relations.append(Relation.from_formats(formats, counts[u], counts[v], allowed))
    return Topology(schema, counts, relations)
