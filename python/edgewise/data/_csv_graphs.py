"""Joins the files of a CSV data set into graphs."""

import contextlib
import functools
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgewise.data._csv_files import File
from edgewise.data._csv_meta import Meta
from edgewise.data._tables.numbering import positions
from edgewise.data.csv_dataset_base import EdgeParsers, NodeParsers, Parser
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, heterograph

_Type = TypeVar("_Type", str, tuple[str, str, str])


def read_graphs(
    folder: Path,
    meta: Meta,
    node_parser: NodeParsers | None = None,
    edge_parser: EdgeParsers | None = None,
    graph_parser: Parser | None = None,
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    """The graphs, and their own features with a row for each."""
    parsers = node_parser, edge_parser, graph_parser
    try:
        return _read_graphs(folder, meta, *parsers, keeps_spaces=False)
    except _RepeatedNameError:  # "Apple" and "Apple " may be two nodes, as they are to DGL.
        return _read_graphs(folder, meta, *parsers, keeps_spaces=True)


class _RepeatedNameError(DGLError):
    """Two nodes have one id, which is no number, once the spaces around it are dropped."""


def _read_graphs(
    folder: Path,
    meta: Meta,
    node_parser: NodeParsers | None,
    edge_parser: EdgeParsers | None,
    graph_parser: Parser | None,
    keeps_spaces: bool,
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    open_file = functools.partial(File, folder, meta, keeps_spaces=keeps_spaces)
    node_parsers = _by_type(node_parser, [e.ntype for e in meta.node_data], "ndata_parser")
    edge_parsers = _by_type(edge_parser, [e.etype for e in meta.edge_data], "edata_parser")
    node_files = {e.ntype: open_file(e, [e.node_id_field]) for e in meta.node_data}
    edge_files = {e.etype: open_file(e, [e.src_id_field, e.dst_id_field]) for e in meta.edge_data}
    has_graphs = bool(meta.graph_data) or all(
        file.graph_column for file in (*node_files.values(), *edge_files.values())
    )
    for ntype, file in node_files.items():
        file.read(node_parsers[ntype], has_graphs)
    data, items = {}, None
    if entry := meta.graph_data:
        listed = open_file(entry, [entry.graph_id_field])
        listed.read(graph_parser, has_graphs)
        listed.refuse_footer()
        rows, [column] = listed.rows, listed.ids
        if not len(rows):
            raise DGLError(f"{rows.source} lists no graphs.")
        items, distinct = pd.factorize(rows.codes[column])  # a graph may be listed again
        graph_ids = _Ids(rows.ids[distinct], entry.file_name)
        data = {k: v.unsqueeze(-1).flatten(1) for k, v in listed.features.items()}
    else:
        used = {name for file in node_files.values() for name in _graphs_named(file)}
        graph_ids = _Ids(pd.Index(sorted(used) or ["0"], dtype=object), "the node files", sort=True)

    nodes = {ntype: _Nodes(file, graph_ids) for ntype, file in node_files.items()}
    edges = {}
    for e in meta.edge_data:
        file = edge_files.pop(e.etype)
        file.read(edge_parsers[e.etype], has_graphs)
        graph = graph_ids.of_rows(file)
        places = {ntype: nodes[ntype].ids.find(file.rows.ids) for ntype in set(e.etype[::2])}
        ends = [
            nodes[ntype].numbers(file, column, places[ntype], graph)
            for ntype, column in zip(e.etype[::2], file.ids, strict=True)
        ]
        order = np.argsort(graph, kind="stable") if len(graph_ids) > 1 else None
        sizes = np.bincount(graph, minlength=len(graph_ids))
        edges[e.etype] = _Parts(order, sizes.tolist()), ends, file.features

    for ntype, file in node_files.items():
        if not nodes[ntype].last_has_edges:  # With edges, a node may well be called "total".
            file.refuse_footer()

    counts = {ntype: each.parts.sizes for ntype, each in nodes.items()}
    pairs = {
        etype: list(zip(*(parts.split(torch.from_numpy(end)) for end in ends), strict=True))
        for etype, (parts, ends, _) in edges.items()
    }
    graphs = [
        heterograph({e: p[i] for e, p in pairs.items()}, {n: int(c[i]) for n, c in counts.items()})
        for i in range(len(graph_ids))
    ]
    for ntype, file in node_files.items():
        nodes[ntype].parts.deal(file.features, [g.nodes[ntype].data for g in graphs])
    for etype, (parts, _, features) in edges.items():
        parts.deal(features, [g.edges[etype].data for g in graphs])
    return (graphs if items is None else [graphs[i] for i in items]), data


@dataclass
class _Parts:
    """How the rows of a file are shared out among the graphs."""

    order: np.ndarray | None
    sizes: list[int]

    def split(self, tensor: Tensor) -> list[Tensor]:
        if self.order is None:
            return [tensor]
        # A view would take all graphs' rows along when one graph is pickled.
        parts = tensor[torch.from_numpy(self.order)].split(self.sizes)
        return [part.clone() for part in parts] if len(parts) > 1 else list(parts)

    def deal(
        self, features: dict[str, Tensor], frames: Sequence[MutableMapping[str, Tensor]]
    ) -> None:
        for name, tensor in features.items():
            for frame, part in zip(frames, self.split(tensor), strict=True):
                frame[name] = part


class _Ids:
    """Distinct ids. If they are distinct numbers they sort and match as numbers, as in DGL."""

    def __init__(self, typed: pd.Index, home: str, sort: bool = False) -> None:
        self.home = home
        numbers = None
        with contextlib.suppress(ValueError, TypeError):
            numbers = pd.to_numeric(typed)
        self.order = np.arange(len(typed))  # where each id was in `typed`
        if sort and numbers is None:
            self.order[:] = sorted(range(len(typed)), key=typed.tolist().__getitem__)
        elif sort and numbers is not None:
            self.order = numbers.argsort(kind="stable")
            numbers = numbers[self.order]
        self._typed, self.are_numbers = typed[self.order], numbers is not None
        self._numbers = numbers if numbers is not None and numbers.is_unique else None

    def __len__(self) -> int:
        return len(self._typed)

    def find(self, typed: pd.Index) -> np.ndarray:
        """The position of each, or -1."""
        found = positions(self._typed, typed)
        if self._numbers is not None and (lost := found < 0).any():
            numbers = pd.to_numeric(typed[lost], errors="coerce")
            exact = abs(numbers) < 2**53  # beyond that, different ids can be the same float
            found[lost] = np.where(exact, self._numbers.get_indexer(numbers), -1)
        return found

    def of_rows(self, file: File) -> np.ndarray:
        """The position of each row's graph, where these are the ids of graphs."""
        if (column := file.graph_column) is None:
            [graph] = [0] if len(self) == 1 else self.find(pd.Index(["0"], dtype=object))
            if graph < 0:
                raise DGLError(f"{file.rows.source} needs a column that names each row's graph.")
            return np.broadcast_to(np.int64(graph), len(file.rows))
        found = self.find(file.rows.ids)[file.rows.codes[column]]
        if (unknown := found < 0).any():
            raise file.rows.error(unknown, column, f"is not the id of a graph in {self.home}.")
        return found


class _Nodes:
    """The nodes of one type, numbered within each graph in the order of their ids."""

    def __init__(self, file: File, graph_ids: _Ids) -> None:
        rows, [column] = file.rows, file.ids
        codes, used = pd.factorize(rows.codes[column])
        self.ids = _Ids(rows.ids[used], Path(rows.source).name, sort=True)
        self._several = len(graph_ids) > 1
        graph = graph_ids.of_rows(file)
        places = self.ids.order.argsort()[codes]
        self._last, self.last_has_edges = places[-1] if len(places) else -1, False
        keys = graph * len(self.ids) + places
        if (repeated := pd.Index(keys).duplicated()).any():
            error = rows.error(repeated, column, "is the id of a node above. Ids must be unique.")
            if self.ids.are_numbers or file.keeps_spaces:
                raise error
            raise _RepeatedNameError(error)
        order = np.argsort(keys)
        sizes = np.bincount(graph, minlength=len(graph_ids))
        self._keys, self._starts = pd.Index(keys[order]), sizes.cumsum() - sizes
        self.parts = _Parts(order, sizes.tolist())

    def numbers(
        self, edges: File, column: str, places: np.ndarray, graph: np.ndarray
    ) -> np.ndarray:
        """The node in each row of `column`. `places` has the place in `ids` of the file's ids."""
        found = places[edges.rows.codes[column]]
        self.last_has_edges |= bool((found == self._last).any())
        if self._several:
            within = self._keys.get_indexer(graph * len(self.ids) + found) - self._starts[graph]
            found = np.where(found < 0, -1, within)
        if (unknown := found < 0).any():
            whose = " of that row's graph" if self._several else ""
            problem = f"is not the id of a node{whose} in {self.ids.home}."
            edges.refuse_footer()
            raise edges.rows.error(unknown, column, problem)
        return found


def _graphs_named(file: File) -> list[str]:
    column = file.graph_column
    return file.rows.ids[pd.unique(file.rows.codes[column])].tolist() if column else []


def _by_type(
    parser: Parser | Mapping[_Type, Parser] | None, types: list[_Type], argument: str
) -> dict[_Type, Parser | None]:
    if not isinstance(parser, Mapping):
        return dict.fromkeys(types, parser)
    if unknown := [key for key in parser if key not in types]:
        raise DGLError(f"CSVDataset: {argument} names {unknown[0]!r}, but the types are {types}.")
    return {key: parser.get(key) for key in types}
