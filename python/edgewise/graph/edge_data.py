"""Reads the forms in which users give edges, and checks them."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels import sizes
from edgewise._kernels.devices import Device, default_device, require_device
from edgewise._kernels.torch_private import is_jit_tracing, is_tracing
from edgewise.errors import DGLError
from edgewise.structure.ids import Ids, as_count, as_ids, check_fits, check_idtype, id_bound
from edgewise.structure.relation import FORMATS, Relation
from edgewise.structure.schema import Schema
from edgewise.structure.topology import Topology

if TYPE_CHECKING:
    import networkx

EdgeData = tuple[Ids, ...] | tuple[str, Sequence[Ids | None]] | Sequence[tuple[int, int]]
"""(sources, destinations), (format, its arrays), or a list of pairs."""


class _Edges(NamedTuple):
    layout: str
    arrays: Sequence[Any]
    shape: tuple[int, int] = (0, 0)  # node counts that the data states beyond its ids


def read_topology(
    schema: Schema,
    data: Sequence[EdgeData],
    node_counts: Sequence[int | None],
    idtype: torch.dtype | None,
    device: Device | None,
    caller: str,
) -> Topology:
    """The structure with the edges `data` of each type. None in `node_counts` infers a size."""
    relations = [_recognise(each, caller) for each in data]
    tensors = [array for each in relations for array in each.arrays if isinstance(array, Tensor)]
    if idtype is None:
        narrow = [t.dtype == torch.int32 for t in tensors if not t.is_floating_point()]
        idtype = torch.int32 if narrow and all(narrow) else torch.int64
    check_idtype(idtype, caller)
    device = _common_device(tensors, caller) if device is None else _usable(device, caller)
    relations = [_as_tensors(each, idtype, device, caller) for each in relations]

    counts = [0 if n is None else as_count(n, "the number of nodes", caller) for n in node_counts]
    if is_tracing():
        for i, given in enumerate(node_counts):
            if given is None:
                counts[i] = _traced_count(relations, schema, i, idtype, device)
    else:
        for each, ends in zip(relations, schema.ends, strict=True):
            for i, needed in zip(ends, _bounds(each, caller), strict=True):
                if node_counts[i] is None:
                    counts[i] = max(counts[i], needed)
                elif needed > counts[i]:
                    kind = "" if schema.ntypes[i] == "_N" else f" of type {schema.ntypes[i]!r}"
                    raise DGLError(
                        f"{caller}: node {needed - 1}{kind} is out of range, since the number of "
                        f"nodes is given as {counts[i]}. Ids must be less than that."
                    )
        check_fits(max(counts), idtype, "nodes", caller)
    sized = zip(relations, schema.ends, strict=True)
    made = [_relation(each, counts[u], counts[v], caller) for each, (u, v) in sized]
    return Topology(schema, counts, made)


def networkx_edges(nx_graph: "networkx.Graph", numbers: dict[Any, int]) -> np.ndarray:
    """The edges of a directed networkx graph as rows of two node numbers."""
    ends = (numbers[node] for edge in nx_graph.edges() for node in edge)
    return np.fromiter(ends, np.int64).reshape(-1, 2)


def _recognise(data: Any, caller: str) -> _Edges:
    if isinstance(data, tuple) and len(data) == 2:
        if not isinstance(data[0], str):
            return _Edges("coo", data)
        layout, arrays = data
        if layout not in FORMATS or len(arrays) != (2 if layout == "coo" else 3):
            raise DGLError(
                f"{caller}: the format {layout!r} with {len(arrays)} arrays is invalid. Give "
                "('coo', (src, dst)), or 'csr' or 'csc' with (indptr, indices, edge_ids)."
            )
        return _Edges(layout, arrays)
    if isinstance(data, (list, tuple)):
        with contextlib.suppress(TypeError, ValueError):  # then the items are not pairs
            sources, destinations = zip(*data, strict=True) if data else ((), ())
            return _Edges("coo", (sources, destinations))
    if hasattr(data, "tocoo"):
        matrix = data.tocoo()
        return _Edges("coo", (matrix.row, matrix.col), matrix.shape)
    if hasattr(data, "to_directed"):
        numbers = {node: i for i, node in enumerate(sorted(data))}
        edges = networkx_edges(data.to_directed(as_view=True), numbers)
        return _Edges("coo", list(edges.T), (len(numbers), len(numbers)))
    raise DGLError(
        f"{caller}: cannot read edges from this {type(data).__name__}. "
        "Give a tuple (sources, destinations) or a list of pairs."
    )


def _usable(device: Device, caller: str) -> torch.device:
    return torch.device(device) if is_tracing() else require_device(device, caller)


def _common_device(tensors: list[Tensor], caller: str) -> torch.device:
    # An empty tensor stands for no ids, wherever it is.
    tensors = [tensor for tensor in tensors if not sizes.is_certain(tensor.numel() == 0)] or tensors
    for tensor in tensors:
        if tensor.device != tensors[0].device:
            raise DGLError(
                f"{caller}: the ids are on both {tensors[0].device} and {tensor.device}. "
                "Choose one with device=."
            )
    return tensors[0].device if tensors else default_device()


def _as_tensors(edges: _Edges, idtype: torch.dtype, device: torch.device, caller: str) -> _Edges:
    names = ("src", "dst") if edges.layout == "coo" else ("indptr", "indices", "edge_ids")
    arrays = [
        as_ids(() if array is None and name == "edge_ids" else array, idtype, device, name, caller)
        for name, array in zip(names, edges.arrays, strict=True)
    ]
    num_edges = arrays[1].shape[0]
    if edges.layout == "coo" and sizes.differ(arrays[0].shape[0], num_edges):
        raise DGLError(
            f"{caller}: there are {arrays[0].shape[0]} sources and {num_edges} destinations, "
            "but their lengths must match."
        )
    if edges.layout != "coo" and arrays[0].shape[0] == 0:
        raise DGLError(f"{caller}: indptr is empty, but must start with the offset 0.")
    check_fits(num_edges, idtype, "edges", caller)
    return _Edges(edges.layout, arrays, edges.shape)


def _bounds(edges: _Edges, caller: str) -> tuple[int, int]:
    """The fewest source and destination nodes that these edges fit."""
    first, second = edges.arrays[:2]
    if edges.layout == "coo":
        num_src, num_dst = id_bound(first, "src", caller), id_bound(second, "dst", caller)
        return max(num_src, edges.shape[0]), max(num_dst, edges.shape[1])
    rows, columns = first.shape[0] - 1, id_bound(second, "indices", caller)
    return (rows, columns) if edges.layout == "csr" else (columns, rows)


def _traced_count(
    relations: list[_Edges], schema: Schema, type_id: int, idtype: torch.dtype, device: torch.device
) -> int:
    """How many nodes of one type the ids imply, as a size that the traced program computes."""
    stated, ids = [0], []
    for each, ends in zip(relations, schema.ends, strict=True):
        for side in (0, 1):
            if ends[side] != type_id:
                continue
            stated.append(each.shape[side])
            if each.layout == ("csr", "csc")[side]:
                stated.append(each.arrays[0].shape[0] - 1)
            else:
                ids.append(each.arrays[side if each.layout == "coo" else 1] + 1)
    return sizes.largest(torch.cat([sizes.as_tensor(stated, idtype, device), *ids]))


def _relation(edges: _Edges, num_src: int, num_dst: int, caller: str) -> Relation:
    if edges.layout == "coo":
        return Relation.from_edges(edges.arrays[0], edges.arrays[1], num_src, num_dst)
    indptr, indices, edge_ids = edges.arrays
    missing = (num_src if edges.layout == "csr" else num_dst) + 1 - indptr.shape[0]
    if not sizes.is_certain(missing == 0):
        indptr = torch.cat([indptr, indptr[-1:].expand(missing)])
    if is_jit_tracing():  # It cannot tell ids that were left out from those of no edges.
        count = indices.shape[0]
        edge_ids = torch.cat([edge_ids, sizes.arange(count, indices.dtype, indices.device)])[:count]
    elif edge_ids.shape[0] == 0:
        edge_ids = None
    relation = Relation(edges.layout, indptr, indices, edge_ids, num_src, num_dst)
    if not is_tracing():
        relation.validate(caller)
    return relation
