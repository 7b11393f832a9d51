"""Puts the features, or the edges, of several types or graphs end to end."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from edgewise._kernels.concatenate import concatenate_rows
from edgewise._kernels.huge_pages import advise_huge_pages
from edgewise._kernels.sizes import is_certain
from edgewise._kernels.torch_private import is_tracing
from edgewise.base import NID, NTYPE
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, MissingFeatureError, Scheme
from edgewise.structure.ids import check_fits
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation
from edgewise.structure.schema import Schema
from edgewise.structure.topology import Members, Topology


def stack_features(
    frames: Sequence[Frame], names: Iterable[str] | None, caller: str, rows: int
) -> dict[str, Tensor]:
    """Concatenate the named features, or all. Frames without rows need not agree with the rest.

    Args:
        frames: The features to join.
        names: Which of them, or None for all.
        caller: The function's name, for errors.
        rows: The number of rows in all frames.
    """
    filled = [frame.columns for frame in _with_rows(frames)]
    if not filled:
        columns = {name: value for frame in frames for name, value in frame.columns.items()}
        return columns if names is None else {k: columns[k] for k in names if k in columns}
    if names is None:
        lengths = list(map(len, filled))
        # Any other difference shows as a missing name.
        names = filled[0] | filled[lengths.index(max(lengths))]
    return {name: _stack_feature(name, filled, rows, caller) for name in names}


def stack_frames(frames: Sequence[Frame], names: Iterable[str] | None, caller: str) -> Frame:
    """The rows of all frames, with the features that `stack_features` gives."""
    total = sum(frame.num_rows for frame in frames)
    return Frame(total, frames[0].device, stack_features(frames, names, caller, total))


def combine_frames(
    frames: Sequence[Frame], ids: Sequence[int], col_names: Iterable[str] | None = None
) -> Frame:
    """Concatenate `frames[i]` for i in `ids`: the named features, or those that they all have."""
    chosen = [frames[i] for i in ids]
    if col_names is None:
        filled = _with_rows(chosen) or chosen
        col_names = [name for name in filled[0] if all(name in frame for frame in filled)]
    return stack_frames(chosen, col_names, "combining types")


def label_rows(
    stacked: Frame,
    frames: Sequence[Frame],
    type_ids: Sequence[int],
    idtype: torch.dtype,
    store_type: bool = True,
) -> None:
    """Record the id and the type that each row of `stacked` had in `frames`."""
    counts = [frames[i].num_rows for i in type_ids]
    if is_tracing():  # Tracers lose writes to the pieces of a tensor.
        ids = [torch.arange(count, dtype=idtype, device=stacked.device) for count in counts]
        stacked[NID] = torch.cat(ids)
        if store_type:
            types = [torch.full_like(own, i) for i, own in zip(type_ids, ids, strict=True)]
            stacked[NTYPE] = torch.cat(types).long()
        return
    stacked[NID], pieces = _in_pieces(counts, idtype, stacked.device)
    for count, piece in zip(counts, pieces, strict=True):
        torch.arange(count, out=piece, device=piece.device)
    if store_type:
        stacked[NTYPE], pieces = _in_pieces(counts, torch.int64, stacked.device)
        for i, piece in zip(type_ids, pieces, strict=True):
            piece.fill_(i)


def stack_relations(
    topology: Topology,
    edge_types: Sequence[int],
    src_types: Sequence[int],
    dst_types: Sequence[int],
    caller: str,
) -> Relation:
    """Several relations as one, between the concatenated source and destination types."""

    def starts(types: Sequence[int]) -> tuple[dict[int, int], int]:
        *firsts, total = accumulate((topology.node_counts[i] for i in types), initial=0)
        check_fits(total, topology.idtype, "nodes", caller)
        return dict(zip(types, firsts, strict=True)), total

    (src_starts, num_src), (dst_starts, num_dst) = starts(src_types), starts(dst_types)
    counts = [topology.relations[i].num_edges for i in edge_types]
    check_fits(sum(counts), topology.idtype, "edges", caller)

    def shifted(end: int, firsts: dict[int, int]) -> Tensor:
        parts = [
            (topology.relations[i].coo()[end], firsts[topology.schema.ends[i][end]])
            for i in edge_types
        ]
        if is_tracing():
            return torch.cat([ids + first for ids, first in parts]).to(topology.idtype)
        whole, pieces = _in_pieces(counts, topology.idtype, topology.device)
        for (ids, first), piece in zip(parts, pieces, strict=True):
            torch.add(ids, first, out=piece)
        return whole

    src, dst = shifted(0, src_starts), shifted(1, dst_starts)
    allowed = topology.relations[edge_types[0]].allowed
    return Relation.from_edges(src, dst, num_src, num_dst, allowed)


def stack_topology(
    topology: Topology,
    schema: Schema,
    node_types: Sequence[Sequence[int]],
    edge_types: Sequence[int],
    caller: str,
) -> Topology:
    """A structure of one relation, whose types join several of another's.

    Args:
        topology: The other structure. A batch stays one unless joining types interleaves it.
        schema: The names of the result's types.
        node_types: The old node types in each new one: one list, or sources and destinations.
        edge_types: The old edge types.
        caller: The function's name, for errors.
    """

    def stacked(members: Members, groups: Sequence[Sequence[int]]) -> Members:
        return {
            new: members[types[0]]
            if len(types) == 1 and members[types[0]].scattered is None
            else Membership.from_owners(
                torch.cat([members[i].owners() for i in types]), members[types[0]].counts.shape[0]
            )
            for new, types in enumerate(groups)
            if all(i in members for i in types)
        }

    relation = stack_relations(topology, edge_types, node_types[0], node_types[-1], caller)
    counts = [relation.num_src, relation.num_dst][: len(node_types)]
    return Topology(schema, counts, [relation]).with_members(
        stacked(topology.node_members, node_types), stacked(topology.edge_members, [edge_types])
    )


def _with_rows(frames: Sequence[Frame]) -> list[Frame]:
    if is_tracing():
        return [frame for frame in frames if not is_certain(frame.num_rows == 0)]
    return [frame for frame in frames if frame.num_rows]


def _in_pieces(
    counts: list[int], dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, list[Tensor]]:
    """An empty vector, and its parts of these lengths. Filling those saves a `cat`."""
    whole = torch.empty(sum(counts), dtype=dtype, device=device)
    advise_huge_pages(whole)
    ends = zip(accumulate(counts), counts, strict=True)
    return whole, [whole[end - count : end] for end, count in ends]


def _stack_feature(name: str, filled: list[dict[str, Tensor]], rows: int, caller: str) -> Tensor:
    values = [columns[name] for columns in filled if name in columns]
    if len(values) != len(filled):
        raise MissingFeatureError(
            f"{caller}: feature {name!r} is missing from {len(filled) - len(values)} of the "
            f"{len(filled)} graphs or types to join. Set it on all of them, or leave it out."
        )
    if (joined := concatenate_rows(values, rows)) is not None:
        return joined
    try:
        if len({value.dtype for value in values}) == 1:
            return torch.cat(values)
    except RuntimeError:  # Leaving the shapes to torch halves the time for small graphs.
        if len(set(map(Scheme.of, values))) == 1:
            raise
    first, other, *_ = dict.fromkeys(map(Scheme.of, values))
    raise DGLError(
        f"{caller}: the shape and dtype of feature {name!r} must match throughout, "
        f"but it has both {first} and {other}."
    )
