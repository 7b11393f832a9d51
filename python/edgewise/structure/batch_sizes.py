"""Reads and checks the sizes of the graphs in a batch, as users and files give them."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from torch import Tensor

from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.structure.ids import Ids
from edgewise.structure.membership import Membership
from edgewise.structure.schema import EdgesByType, NodesByType
from edgewise.structure.topology import Members, Topology

_Key = TypeVar("_Key")


def with_node_sizes(topology: Topology, sizes: NodesByType) -> Topology:
    """`topology` as a batch whose graphs have `sizes` consecutive nodes."""
    find_type, current = topology.schema.ntype_id, topology.node_members
    nodes = _read(topology, sizes, find_type, topology.node_counts, current, "set_batch_num_nodes")
    return _with_sizes(topology, "nodes", nodes)


def with_edge_sizes(topology: Topology, sizes: EdgesByType) -> Topology:
    """`topology` as a batch whose graphs have `sizes` consecutive edges."""
    find_type, current = topology.schema.etype_id, topology.edge_members
    edges = _read(topology, sizes, find_type, topology.edge_counts, current, "set_batch_num_edges")
    return _with_sizes(topology, "edges", edges)


def check_counts(counts: Tensor, total: int, caller: str) -> None:
    """Refuse `counts` that do not divide `total` rows among the graphs of a batch."""
    if (found := checked_sum(counts, caller)) != total:
        raise DGLError(
            f"{caller}: the sizes add up to {found}, but must match the graph's {total}."
        )


def checked_sum(counts: Tensor, caller: str) -> int:
    """The sum of the sizes of a batch, none of which may be negative."""
    sizes = counts.tolist()
    if min(sizes, default=0) < 0:
        raise DGLError(f"{caller}: a graph cannot have the negative size {min(sizes)}.")
    return sum(sizes)


def _with_sizes(topology: Topology, kind: str, given: Members) -> Topology:
    """Sizes that do not add up are set aside, and refused by the first call that needs them."""
    totals = topology.node_counts if kind == "nodes" else topology.edge_counts
    misfits = {key: counts for key, counts in topology.misfits.items() if key[0] != kind}
    if not is_tracing():
        misfits |= {(kind, i): each.counts for i, each in given.items() if each.total != totals[i]}
    fitting = {i: each for i, each in given.items() if (kind, i) not in misfits}
    if kind == "nodes":
        batch = topology.with_members(fitting, topology.edge_members)
    else:
        batch = topology.with_members(topology.node_members, fitting)
    batch.misfits = misfits
    return batch


def _read(
    topology: Topology,
    given: Ids | Mapping[_Key, Ids],
    find_type: Callable[[_Key | None], int],
    totals: list[int],
    current: Members,
    caller: str,
) -> Members:
    members = {}
    for key, sizes in given.items() if isinstance(given, Mapping) else [(None, given)]:
        type_id = find_type(key)
        counts = topology.ids(sizes, None, "the sizes", caller).clone()
        total = totals[type_id]
        if not is_tracing():
            total = checked_sum(counts, caller)
            # Restating the sizes must not forget where a stored batch has its rows.
            if type_id in current and current[type_id].counts.equal(counts):
                members[type_id] = current[type_id]
                continue
        members[type_id] = Membership(counts, total)
    lengths = [each.counts.shape[0] for each in members.values()]
    if any(length != lengths[0] for length in lengths):
        raise DGLError(f"{caller}: the types disagree on the number of graphs: {lengths}.")
    return members
