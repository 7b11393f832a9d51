"""Tables of graphs, of their nodes and of their edges, joined by their ids."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from edgewise.cli.edge_table import EdgeTable, read_edges
from edgewise.cli.settings import Flags
from edgewise.data._tables import Table, cells, is_unnamed, positions
from edgewise.data._tables.formats import Sheet
from edgewise.data._tables.numbering import canonical_ids
from edgewise.errors import DGLError

Source = Path | Sheet
_GRAPH_IDS = ("graph_id", "graph", "graph_idx", "gid")
_NODE_IDS = ("node_id", "id", "node")


@dataclass
class Part:
    """One of the tables: its columns other than ids, and each row's graph."""

    table: Table | None
    values: pd.DataFrame
    owners: np.ndarray


@dataclass
class Listing:
    """The three tables. `ends` has rows of `nodes`, and `names` the ids' columns by flag."""

    ids: pd.Index  # of the graphs
    graphs: Part
    nodes: Part
    edges: Part
    ends: np.ndarray
    names: dict[str, str]
    note: str


def read_listing(
    graphs: Source | None,
    nodes: Source | None,
    edges: Source,
    flags: Flags,
    text: Collection[str],
    usual: dict[str, str],
) -> Listing:
    """Read and join the tables. Without one of graphs or of nodes, they are those that occur.

    Args:
        graphs: A row for each graph.
        nodes: A row for each node. Its id need be unique only within its graph.
        edges: A row for each edge. It needs no graph id if the nodes' ids are unique overall.
        flags: For the columns of ids, and the dialect.
        text: Columns to read as text, in whichever tables have them.
        usual: Names to try first for the ids' columns, as `Listing.names` has them.
    """
    dialect = flags.dialect()

    def names(flag: str, *common: str) -> list[str]:
        given = getattr(flags, flag)
        return [given] if given else [*filter(None, [usual.get(flag)]), *common]

    graph_names = names("graph_id", *_GRAPH_IDS)
    header = Table(edges, dialect, graph_names)
    key = _key(header, graph_names, "--graph-id") if nodes is None else header.find(*graph_names)
    listed = read_edges(
        edges,
        dialect,
        flags.src,
        flags.dst,
        text=[*filter(None, [key, *map(header.find, text)])],
        others=True,
        usual_ends=[usual[end] for end in ("src", "dst") if end in usual],
    )
    found = {"src": listed.ends[0], "dst": listed.ends[1]}
    values = listed.values
    if key:
        values, found["graph_id"] = values.drop(columns=key), key

    node_table = None
    if nodes is not None:
        node_table = Table(nodes, dialect, graph_names, part="nodes")
        found["graph_id"] = _key(node_table, graph_names, "--graph-id")
        found["id"] = _key(node_table, names("id", *_NODE_IDS), "--id")
        node_values = _read(node_table, [found["graph_id"], found["id"]], text)
        node_graphs, node_ids = (node_values.pop(found[flag]) for flag in ("graph_id", "id"))
    elif flags.id:
        raise DGLError("--id names a column of the table of nodes. Give --nodes too.")

    if graphs is None:
        ids = _spelt(listed.values[key] if node_table is None else node_graphs).unique()
        whole = Part(None, pd.DataFrame(index=range(len(ids))), np.arange(len(ids)))
    else:
        table = Table(graphs, dialect, [*graph_names, "id", *text])
        graph_values = _read(table, [own := _key(table, [*graph_names, "id"], "--graph-id")], text)
        ids = pd.Index(cells.texts(column := graph_values.pop(own)), dtype=object)
        _refuse(table, column, canonical_ids(ids).duplicated(), "is the id of a graph above.")
        whole = Part(table, graph_values, np.arange(len(ids)))
    if not len(ids):
        raise DGLError(f"{(whole.table or header).source} lists no graphs.")

    def owners(table: Table, column: pd.Series) -> np.ndarray:
        places = positions(ids, _spelt(column))
        home = (whole.table or node_table or header).source
        _refuse(table, column, (places < 0) | (_spelt(column) == ""), f"is no graph of {home}.")
        return places

    ends = np.stack([listed.src, listed.dst], 1)
    edge_owners = owners(listed.table, listed.values[key]) if key else None
    if node_table is None:
        assert edge_owners is not None
        count = max(len(listed.ids), 1)
        distinct, places = np.unique(edge_owners[:, None] * count + ends, return_inverse=True)
        members = Part(None, pd.DataFrame(index=range(len(distinct))), distinct // count)
        ends = places.reshape(-1, 2)
    else:
        members = Part(node_table, node_values, owners(node_table, node_graphs))
        ends = _find_nodes(members, node_ids, listed, edge_owners)
        edge_owners = members.owners[ends[:, 0]]
    return Listing(
        ids, whole, members, Part(listed.table, values, edge_owners), ends, found, listed.note
    )


def _find_nodes(
    nodes: Part, ids: pd.Series, edges: EdgeTable, owners: np.ndarray | None
) -> np.ndarray:
    """The rows of the `edges`' ends among the `nodes`. `owners` has their graphs, if known."""
    assert nodes.table is not None
    codes, distinct = pd.factorize(_spelt(ids))
    keys = pd.Index(codes if owners is None else nodes.owners * len(distinct) + codes)
    advice = f" If each graph has its own ids, {edges.table.source} needs the graphs' column too."
    problem = f"is the id of a node above.{advice * (owners is None)}"
    _refuse(nodes.table, ids, keys.duplicated(), problem)

    ends = []
    for name, end in zip(edges.ends, (edges.src, edges.dst), strict=True):
        found = positions(distinct, edges.ids)[end]
        rows = keys.get_indexer(found if owners is None else owners * len(distinct) + found)
        column = pd.Series(edges.ids[end], edges.values.index, name=name)
        problem = f"is no node of that row's graph in {nodes.table.source}."
        _refuse(edges.table, column, (found < 0) | (rows < 0), problem)
        ends.append(rows)
    apart = nodes.owners[ends[0]] != nodes.owners[ends[1]]
    _refuse(edges.table, column, apart, "is in another graph than the edge's other end.")
    return np.stack(ends, 1)


def _key(table: Table, names: Sequence[str], flag: str) -> str:
    if (column := table.find(*names)) is None:
        raise DGLError(
            f"{table.source} has no column {names[0]!r}. Name it with {flag}. {table.listing()}"
        )
    return column


def _read(table: Table, keys: list[str], text: Collection[str]) -> pd.DataFrame:
    """The named columns, with the ids in `keys` as text."""
    names = [name for name in table.columns if name not in keys and not is_unnamed(name)]
    rows = table.read(keys, names, [name for name in names if name in map(table.find, text)])
    return rows.values.assign(**{key: rows.ids[rows.codes[key]] for key in keys})


def _spelt(column: pd.Series) -> pd.Index:
    return canonical_ids(pd.Index(cells.texts(column), dtype=object))


def _refuse(table: Table, column: pd.Series, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise cells.bad_cell(table.source, column, column.index[wrong.argmax()], problem)
