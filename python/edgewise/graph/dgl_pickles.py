"""Stands in for the classes that the original DGL's pickles name, and translates their states."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.files import FORMAT_NAMES, read_pickled_structure
from edgewise.base import is_all
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph.batch_sizes import check_counts
from edgewise.graph.core import GraphCore
from edgewise.graph.data_views import DataView, TypedDataView
from edgewise.graph.frame import Frame, Scheme
from edgewise.graph.index import HeteroGraphIndex
from edgewise.graph.partition import Partition
from edgewise.graph.stored import ORIGIN, check_idtypes, stored_adjacency, stored_schema
from edgewise.structure.adjacency import FORMATS, Adjacency

# The rest of a graph's attributes are its user's.
_OWN_ATTRIBUTES = {
    "_graph", "_ntypes", "_etypes", "_canonical_etypes", "_is_unibipartite", "_srctypes_invmap",
    "_dsttypes_invmap", "_etypes_invmap", "_etype2canonical", "_node_frames", "_edge_frames",
    "_batch_num_nodes", "_batch_num_edges",
}  # fmt: skip


class HeteroPickleStates:
    """A graph's structure as DGL pickles it: a version, bytes that describe it, and its arrays."""

    def __setstate__(self, state: tuple[int, bytes, list[Tensor]]) -> None:
        self.state = state


class PickledIndex(HeteroGraphIndex):
    """`g._graph` from one of DGL's pickles. Its types have numbers for names."""

    def __setstate__(self, structure: HeteroPickleStates) -> None:
        version, description, arrays = structure.state
        counts, relations = read_pickled_structure(bytes(description), version)
        lengths = [2 if FORMAT_NAMES[number] == "coo" else 3 for *_, number in relations]
        if sum(lengths) != len(arrays):
            raise DGLError(f"{ORIGIN} is corrupt: it has {len(arrays)} arrays, not {sum(lengths)}.")
        adjacencies: list[Adjacency] = []
        rest = iter(arrays)
        for (u, v, number), length in zip(relations, lengths, strict=True):
            tensors: list[Any] = [next(rest) for _ in range(length)]
            if length == 3 and tensors[2].numel() == 0:
                tensors[2] = None
            formats = {FORMAT_NAMES[number]: tensors}
            adjacencies.append(stored_adjacency(formats, counts[u], counts[v], FORMATS))
        check_idtypes(adjacencies)
        ntypes = [str(i) for i in range(len(counts))]
        etypes = [(u, str(i), v) for i, (u, v, _) in enumerate(relations)]
        self.schema = stored_schema(ntypes, etypes, None, ORIGIN)
        self.adjacencies, self.node_counts = adjacencies, counts


def new_object(cls: Any) -> Any:
    """How DGL's pickles begin each object that wraps one of its native ones."""
    return object.__new__(PickledIndex if cls is HeteroGraphIndex else cls)


class Column:
    """A feature as DGL pickles it."""

    storage: Tensor
    index: Tensor | None = None

    def tensor(self, device: torch.device) -> Tensor:
        """The feature's rows, which the earliest versions left to be gathered."""
        return (self.storage if self.index is None else self.storage[self.index.long()]).to(device)


class HeteroNodeDataView(DataView):
    """A pickled `g.ndata`, which turns into our view of the same features as it is opened."""

    _fields = ("_ntype", "_ntid", "_nodes")

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        graph, of_edges = state[1]["_graph"], isinstance(self, HeteroEdgeDataView)
        names, type_ids, rows = (state[1][field] for field in self._fields)
        view: Any
        if isinstance(type_ids, list):
            view = TypedDataView(graph, of_edges, dict(zip(names, type_ids, strict=True)))
        else:
            ids = None if is_all(rows) else graph._ids(rows, None, "the ids", "unpickling")
            view = DataView(graph, of_edges, type_ids, ids)
        self.__class__, self.__dict__ = type(view), vars(view)


class HeteroEdgeDataView(HeteroNodeDataView):
    """A pickled `g.edata`."""

    _fields = ("_etype", "_etid", "_edges")


def scheme_from_pickle(shape: Sequence[int], dtype: str) -> Scheme:
    """A scheme whose dtype is given by name."""
    return Scheme(tuple(shape), getattr(torch, dtype))


def restore_from_dgl(graph: GraphCore, state: dict[str, Any], is_block: bool) -> dict[str, Any]:
    """Fill a graph from the attributes that it had in DGL 0.5 or later. Returns the user's own."""
    index = state["_graph"]
    if len(state["_ntypes"]) != len(index.node_counts):
        raise DGLError(f"{ORIGIN} is corrupt: its node types and their names differ in number.")
    names = zip(state["_etypes"], index.schema.ends, strict=True)
    sources = len(state["_srctypes_invmap"]) if is_block else None
    schema = stored_schema(state["_ntypes"], [(u, e, v) for e, (u, v) in names], sources, ORIGIN)
    edge_counts = [adjacency.num_edges for adjacency in index.adjacencies]
    graph._fill(
        schema,
        index.adjacencies,
        _frames(state["_node_frames"], index.node_counts, index.ctx),
        _frames(state["_edge_frames"], edge_counts, index.ctx),
    )
    graph._node_partitions = _partitions(
        graph, state.get("_batch_num_nodes"), schema.ntypes, index.node_counts
    )
    graph._edge_partitions = _partitions(
        graph, state.get("_batch_num_edges"), schema.canonical_etypes, edge_counts
    )
    return {name: value for name, value in state.items() if name not in _OWN_ATTRIBUTES}


def _frames(pickled: Sequence[Any], counts: Sequence[int], device: torch.device) -> list[Frame]:
    """Each of `pickled` has our class but DGL's attributes."""
    frames = []
    for each, count in zip(pickled, counts, strict=True):
        initializers = {**each._initializers, None: each._default_initializer}
        frame = Frame(count, device, None, {k: v for k, v in initializers.items() if v} or None)
        frame.assign(
            {k: v.tensor(device) if isinstance(v, Column) else v for k, v in each._columns.items()}
        )
        frames.append(frame)
    return frames


def _partitions(
    graph: GraphCore, sizes: Mapping[Any, Any] | None, types: Sequence[Any], totals: Sequence[int]
) -> dict[int, Partition]:
    # DGL stores a batch of one for any graph that was asked for its sizes.
    if not sizes or all(len(counts) == 1 for counts in sizes.values()):
        return {}
    partitions = {}
    try:
        for i, (name, total) in enumerate(zip(types, totals, strict=True)):
            if name in sizes:
                counts = graph._ids(sizes[name], None, "the sizes", "unpickling")
                check_counts(counts, total, "unpickling")
                partitions[i] = Partition(counts, total)
    except DGLError as error:  # DGL checks none, and some of its transforms leave stale ones.
        warnings.warn(f"{error} The graph opens without them.", DGLWarning, stacklevel=2)
        return {}
    return partitions
