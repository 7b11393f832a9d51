"""Gives the nodes of a sample numbers from 0."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from edgewise._kernels.sampling.relabel import NodeSet, renumber
from edgewise.errors import DGLError
from edgewise.graphbolt.csc import CSCFormatBase, expand_indptr
from edgewise.graphbolt.type_keys import Key, Tensors, ends_of, keyed, unkeyed
from edgewise.structure.ids import as_ids, id_bound

Formats = CSCFormatBase | dict[str, CSCFormatBase]


def unique_and_compact(
    nodes: list[Tensor] | Mapping[str, list[Tensor]],
) -> tuple[Tensors, list[Tensor] | dict[str, list[Tensor]]]:
    """Renumber the ids in some lists from 0.

    Args:
        nodes: Vectors of ids, or a dict of such lists by node type.

    Returns:
        (the distinct ids in order of appearance, each list as places among them).

    >>> import dgl.graphbolt as gb
    >>> gb.unique_and_compact([torch.tensor([9, 4]), torch.tensor([4, 7])])
    (tensor([9, 4, 7]), [tensor([0, 1]), tensor([1, 2])])
    """
    unique, places = {}, {}
    for ntype, lists in keyed(nodes).items():
        unique[ntype], places[ntype] = numbered(lists[0][:0], lists, "unique_and_compact")
    return unkeyed(unique), unkeyed(places)


def unique_and_compact_csc_formats(
    csc_formats: Formats, unique_dst_nodes: Tensors
) -> tuple[Tensors, Formats]:
    """Renumber the sources of some edges, so that the destinations come first.

    Args:
        csc_formats: The edges, or a dict of them by edge type.
        unique_dst_nodes: Their destinations, or a dict of them by node type.

    Returns:
        (the destinations and then the other sources, the edges with sources as places in that).

    >>> import dgl.graphbolt as gb
    >>> edges = gb.CSCFormatBase(torch.tensor([0, 2, 3]), torch.tensor([7, 9, 7]))
    >>> nodes, compacted = gb.unique_and_compact_csc_formats(edges, torch.tensor([4, 9]))
    >>> nodes, compacted.indices
    (tensor([4, 9, 7]), tensor([2, 1, 2]))
    """
    return deduplicated(csc_formats, unique_dst_nodes, overwrite=False)


def deduplicated(
    csc_formats: Formats, dst_nodes: Tensors, overwrite: bool
) -> tuple[Tensors, Formats]:
    """`unique_and_compact_csc_formats`. With `overwrite` it may use the memory of the edges."""
    caller, formats = "unique_and_compact_csc_formats", keyed(csc_formats)
    nodes, compacted = {}, dict(formats)
    for ntype, known in destinations(formats, keyed(dst_nodes), caller).items():
        etypes = [etype for etype in formats if ends_of(etype)[0] == ntype]
        nodes[ntype], places = numbered(
            known, [formats[each].indices for each in etypes], caller, overwrite
        )
        for etype, indices in zip(etypes, places, strict=True):
            compacted[etype] = CSCFormatBase(formats[etype].indptr, indices)
    return unkeyed(nodes), unkeyed(compacted)


def compact_csc_format(
    csc_formats: Formats, dst_nodes: Tensors, dst_timestamps: Tensors | None = None
) -> tuple[Tensors, Formats] | tuple[Tensors, Formats, Tensors]:
    """Like `unique_and_compact_csc_formats`, but each edge gets a source of its own.

    Args:
        csc_formats: The edges, or a dict of them by edge type.
        dst_nodes: Their destinations, or a dict of them by node type.
        dst_timestamps: A time for each destination. If given, the result ends with a time for each
            source: that of the destination of its edge. By default there are no times.

    Returns:
        (the destinations and then the source of each edge, the edges with sources as places in
        that).

    >>> import dgl.graphbolt as gb
    >>> edges = gb.CSCFormatBase(torch.tensor([0, 2, 3]), torch.tensor([7, 9, 7]))
    >>> nodes, compacted = gb.compact_csc_format(edges, torch.tensor([4, 9]))
    >>> nodes, compacted.indices
    (tensor([4, 9, 7, 9, 7]), tensor([2, 3, 4]))
    """
    formats = keyed(csc_formats)
    nodes = destinations(formats, keyed(dst_nodes), "compact_csc_format")
    compacted = {}
    for etype, csc in formats.items():
        ntype, indices = ends_of(etype)[0], csc.indices
        start = len(nodes[ntype])
        places = torch.arange(start, start + len(indices), device=indices.device)
        compacted[etype] = CSCFormatBase(csc.indptr, places.to(indices.dtype))
        nodes[ntype] = torch.cat([nodes[ntype], indices])
    if dst_timestamps is None:
        return unkeyed(nodes), unkeyed(compacted)
    return unkeyed(nodes), unkeyed(compacted), handed_down(csc_formats, dst_timestamps)


def handed_down(csc_formats: Formats, values: Tensors) -> Tensors:
    """The `values` of the destinations, for each node that `compact_csc_format` lists."""
    given = keyed(values)
    found = dict(given)
    for etype, csc in keyed(csc_formats).items():
        src, dst = ends_of(etype)
        if len(csc.indices):
            own = expand_indptr(csc.indptr, None, given[dst].to(csc.indptr.device))
            found[src] = torch.cat([found.get(src, own[:0]).to(own.device), own])
    return unkeyed(found)


def destinations(
    formats: dict[Key, CSCFormatBase], given: dict[Key, Tensor], caller: str
) -> dict[Key, Tensor]:
    """The `given` destinations, for every node type, with the id type and device of the edges."""
    if (None in formats) != (None in given):
        raise DGLError(
            f"{caller}: the {'nodes' if None in formats else 'edges'} are in a dict by type, so "
            f"the {'edges' if None in formats else 'nodes'} must be too. For a graph without "
            "types, call from_dglgraph with is_homogeneous=True."
        )
    nodes = dict(given)
    for etype, csc in formats.items():
        like, ends = csc.indices, ends_of(etype)
        for ntype in ends:
            nodes[ntype] = as_ids(
                nodes.get(ntype, like[:0]), like.dtype, like.device, "ids", caller
            )
        if len(csc.indptr) != len(nodes[ends[1]]) + 1:
            raise DGLError(
                f"{caller}: there are {len(nodes[ends[1]])} destinations, so indptr must have "
                f"one entry more, but has {len(csc.indptr)}."
            )
    return nodes


def numbered(
    known: Tensor, lists: Sequence[Tensor], caller: str, overwrite: bool = False
) -> tuple[Tensor, list[Tensor]]:
    """(`known` and then the other ids of the `lists`, each list as places in that)."""
    idtype = torch.int32 if known.dtype == torch.int32 else torch.int64
    known, *lists = (as_ids(ids, idtype, known.device, "ids", caller) for ids in (known, *lists))
    bound = max(id_bound(ids, "ids", caller) for ids in (known, *lists))
    nodes, places, _ = renumber([NodeSet(known, bound)], [(0, ids) for ids in lists], overwrite)
    return nodes[0], places
