"""Reads the tables of edges, and joins them with the nodes' features into one graph."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
import torch

from edgewise.cli.columns import Columns, Encoded
from edgewise.cli.edge_table import KnownNodes, read_edges
from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.graph import NodeGraph
from edgewise.cli.settings import Flags
from edgewise.data._tables import Table, cells
from edgewise.errors import DGLError

_MOST_RELATIONS = 32


@dataclass
class Schema:
    """How a run's tables are read. Without types, all nodes have the type ""."""

    # For each type that has a table. The labelled one is first.
    id_columns: dict[str, str] = field(default_factory=dict)
    columns: dict[str, Columns] = field(default_factory=dict)
    # For each table of edges.
    edge_types: list[list[str]] = field(default_factory=list)
    typical_weights: list[float | None] = field(default_factory=list)
    relation_names: list[list[str] | None] = field(default_factory=list)
    # The flags that were given.
    directed: bool = False
    src: str | None = None
    dst: str | None = None
    weight: str | None = None
    relation: str | None = None

    def stored(self) -> Stored:
        """What `load` makes this schema from."""
        columns = {name: each.stored().settings for name, each in self.columns.items()}
        return Stored({**vars(self), "columns": columns})

    @classmethod
    def load(cls, stored: Stored) -> "Schema":
        """The schema that was `stored`."""
        columns = {name: Columns.load(Stored(s)) for name, s in stored.settings["columns"].items()}
        return cls(**{**stored.settings, "columns": columns})


class EdgeSet(NamedTuple):
    """The edges of one relation. Each end is numbered within its type."""

    types: tuple[str, str]
    src: np.ndarray
    dst: np.ndarray
    weight: np.ndarray


def edge_files(flags: Flags) -> list[tuple[list[str], Path]]:
    """The files of `--edges` in `flags`, each after the types of its two ends."""
    files = []
    for types, path in flags.tables("edges"):
        if len(types) == 1 or len(types) > 3:
            raise DGLError(f"--edges {':'.join(types)}={path}: write SOURCE:TARGET=FILE.")
        files.append((list(types or ("", "")), path))  # A name may stand between the two.
    return sorted(files, key=lambda file: file[0])


def read_edge_sets(
    flags: Flags, nodes: dict[str, KnownNodes], schema: Schema, is_training: bool
) -> tuple[list[EdgeSet], list[str]]:
    """The relations in the tables of edges, and a line about each table.

    Args:
        flags: Name the files, and may name other columns than the `schema` does.
        nodes: The nodes by type. Those that edges add are added here.
        schema: How the tables are read.
        is_training: Whether to fill in the `schema`, rather than follow it.
    """
    files, sets, notes = edge_files(flags), [], []
    if not is_training and [types for types, _ in files] != schema.edge_types:
        wanted = (":".join(types).strip(":") for types in schema.edge_types)
        listed = " ".join(f"--edges {types}{'=' * bool(types)}FILE" for types in wanted)
        raise DGLError(f"predict: the model needs {listed}.")
    for i, (types, path) in enumerate(files):
        weight, relation = flags.weight or schema.weight, flags.relation or schema.relation
        ends = (flags.src, flags.dst) if flags.src or flags.dst else (schema.src, schema.dst)
        if len(files) > 1 or types[0]:
            table = Table(path, flags.dialect(), ())
            weight, relation = (name and table.find(name) for name in (weight, relation))
            ends = ends if any(ends) else _named_after(table, types[0], types[-1])
        if not is_training:
            weight = _as_trained(flags, "weight", schema, schema.typical_weights[i : i + 1])
            relation = _as_trained(flags, "relation", schema, schema.relation_names[i : i + 1])

        for name in (types[0], types[-1]):
            nodes.setdefault(name, KnownNodes(pd.Index([], dtype=object), "", may_add=True))
        source, target = nodes[types[0]], nodes[types[-1]]
        other = None if source is target else target
        listed = _read_edges(
            path, flags.dialect(), *ends, source, dst_nodes=other, weight=weight, relation=relation
        )
        source.ids, target.ids = listed.ids, listed.dst_ids
        notes.append(f"Edges{f' in {path}' * (len(files) > 1)}: {listed.note}")

        weights = np.ones(len(listed.src)) if listed.weight is None else listed.weight
        if (weights < 0).any():
            raise DGLError(
                f"{path}: the column {weight!r} has a negative weight, {weights.min():g}. Put the "
                "negative edges into a table of their own, and give --edges for each."
            )
        if is_training:
            typical = float(np.median(weights[weights > 0])) if weights.any() else 1.0
            schema.edge_types.append(types)
            schema.typical_weights.append(typical if weight else None)
            schema.relation_names.append(sorted(listed.relations) if relation else None)
        weights = weights / (schema.typical_weights[i] if weight else 1.0)
        for rows in _by_relation(path, listed, schema.relation_names[i] if relation else None):
            sets.append(
                EdgeSet((types[0], types[-1]), listed.src[rows], listed.dst[rows], weights[rows])
            )
    return sets, notes


def _read_edges(*arguments: Any, **more: Any) -> Any:
    if any(more.values()):
        raise DGLError("Weights and types of edges cannot be read yet.")
    listed: Any = read_edges(*arguments)
    listed.src, listed.dst = (end.numpy() for end in listed.g.edges())
    listed.dst_ids, listed.weight = listed.ids, None
    return listed


def _named_after(table: Table, source: str, target: str) -> tuple[str | None, str | None]:
    """Columns such as author_id and paper_id are the ends, in whichever order they stand."""
    src, dst = (table.find(f"{name}_id", name) if name else None for name in (source, target))
    return (None, None) if source == target else (src, dst)


def _as_trained(flags: Flags, name: str, schema: Schema, learnt: list) -> str | None:
    """The column for `--weight` or `--relation`, if this table had one in training."""
    if getattr(schema, name) is None:
        flags.refuse(name, because="the model was trained without it")
    return (getattr(flags, name) or getattr(schema, name)) if any(learnt) else None


def _by_relation(path: Path, listed: Any, names: list[str] | None) -> list[np.ndarray | slice]:
    if names is None:
        return [slice(None)]
    if not 0 < len(names) <= _MOST_RELATIONS:
        raise DGLError(f"{path} has {len(names):,} relations. It needs 1 to {_MOST_RELATIONS}.")
    places = pd.Index(names, dtype=object).get_indexer(listed.relations)
    if (places < 0).any():
        unknown = cells.shown(listed.relations[places.argmin()])
        raise DGLError(f"{path}: the model did not learn the relation {unknown}. Train again.")
    return [places[listed.relation] == i for i in range(len(names))]


def assemble(
    ids: dict[str, pd.Index],
    features: dict[str, Encoded],
    sets: list[EdgeSet],
    schema: Schema,
    device: torch.device,
) -> NodeGraph:
    """One graph of all types of node.

    Args:
        ids: The nodes by type, with the labelled type first.
        features: Those of the types that have a table.
        sets: The edges.
        schema: Says whether they are directed.
        device: Where the models run.
    """
    sizes = [len(each) for each in ids.values()]
    start, size = dict(zip(ids, np.cumsum([0, *sizes]), strict=False)), sum(sizes)
    relations, arrivals = [], []
    for (source, target), src, dst, weight in sets:
        src, dst = src + start[source], dst + start[target]
        # A loop would show a node its own label. The models see its own features anyway.
        kept = (src != dst) & (weight > 0)
        matrix = scipy.sparse.csr_array((weight[kept], (dst[kept], src[kept])), (size, size))
        if source == target and not schema.directed:  # whether it lists each edge once or twice
            matrix = matrix.maximum(matrix.T)
        relations.append(scipy.sparse.csr_array(matrix))
        arrivals.append(target)
        if source != target and not schema.directed:
            relations.append(scipy.sparse.csr_array(matrix.T))
            arrivals.append(source)
    incoming = [i for i, name in enumerate(arrivals) if name == next(iter(ids))]

    blocks = [
        features.get(name) or Columns().encode(None, pd.DataFrame(index=range(len(each))))
        for name, each in ids.items()
    ]
    words = scipy.sparse.csr_array(scipy.sparse.block_diag([block.words for block in blocks]))
    dense = scipy.linalg.block_diag(*(block.dense for block in blocks)).reshape(size, -1)
    return NodeGraph(ids, dense, words, relations, incoming, device)
