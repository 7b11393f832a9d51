"""The stage that finds the edges which would give a batch of edges away."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.devices import tensor_of
from edgewise.errors import DGLError
from edgewise.structure.schema import EdgesByType, Etype
from edgewise.structure.topology import Topology

_CALLER = "find_exclude_eids"

ReverseEtypes = Mapping[Any, Etype]
"""For each edge type, the one that holds its edges turned round under the same ids."""


def with_reverse_ids(
    topology: Topology, edges: Mapping[int, Tensor], reverse_eids: EdgesByType
) -> dict[int, Tensor]:
    """The checked `edges` by type id, and with each edge e the edge `reverse_eids[e]`."""
    given = reverse_eids if isinstance(reverse_eids, Mapping) else {None: reverse_eids}
    tables = {topology.schema.etype_id(etype): table for etype, table in given.items()}
    reverses = []
    for type_id, ids in edges.items():
        table = tensor_of(tables.get(type_id, ()))
        may_lack = len(ids) and len(table) < topology.edge_counts[type_id]
        if may_lack and int(ids.max()) >= len(table):
            raise DGLError(
                f"{_CALLER}: reverse_eids has length {len(table)} for "
                f"{topology.schema.canonical_etypes[type_id]}, "
                f"so it does not hold the reverse of edge {int(ids.max())}."
            )
        reverses.append((type_id, table.index_select(0, ids.to(table.device))))
    return _joined(topology, edges, reverses)


def with_reverse_types(
    topology: Topology, edges: Mapping[int, Tensor], reverse_etypes: ReverseEtypes
) -> dict[int, Tensor]:
    """The checked `edges` by type id, and the same ids in each one's `reverse_etypes`."""
    type_id = topology.schema.etype_id
    reverses = [
        (type_id(other), edges[type_id(etype)])
        for etype, other in reverse_etypes.items()
        if type_id(etype) in edges
    ]
    return _joined(topology, edges, reverses)


def _joined(
    topology: Topology, edges: Mapping[int, Tensor], reverses: list[tuple[int, Tensor]]
) -> dict[int, Tensor]:
    found, counts = dict(edges), topology.edge_counts
    for i, given in reverses:
        name = f"the reverse edges in {topology.schema.canonical_etypes[i]}"
        ids = topology.ids(given, counts[i], name, _CALLER)
        found[i] = torch.cat([found[i], ids]) if i in found else ids
    return found
