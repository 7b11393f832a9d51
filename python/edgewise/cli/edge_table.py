"""A user's table of edges."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import torch

from edgewise.data._tables import Dialect, Table, cells, is_unnamed
from edgewise.data._tables.numbering import positions
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, graph

_FEW = 6
_USUAL_NAMES = [
    *(
        (start + tail, end + tail)
        for start, end in (("src", "dst"), ("source", "target"), ("source", "destination"))
        for tail in ("_id", "", "_node")
    ),
    *((f"from{tail}", f"to{tail}") for tail in ("", "_id", "_node", "_node_id")),
    *((f"{stem}1", f"{stem}2") for stem in ("id", "node")),
    ("src", "dest"),
    ("source", "dest"),
    ("head", "tail"),
]


@dataclass
class KnownNodes:
    ids: pd.Index
    home: str  # says where they come from
    may_add: bool


@dataclass
class EdgeTable:
    g: DGLGraph
    ids: pd.Index  # of the graph's nodes
    note: str


def read_edges(
    path: Path,
    dialect: Dialect,
    src: str | None,
    dst: str | None,
    nodes: KnownNodes | None = None,
) -> EdgeTable:
    """The edges as they are listed. Without `nodes`, their ends are the nodes."""
    named = {name for name in (src, dst) if name is not None and not name.isdigit()}
    table = Table(path, dialect, named or sum(_USUAL_NAMES, ()), len(named) or 2)
    columns = _ends(table, src, dst)
    if table.title.startswith("%%MatrixMarket"):
        raise DGLError(
            f"{table.source} is a Matrix Market file, whose first numbers are sizes. Delete its "
            "rows down to those, and the rest is a table of edges."
        )
    # A first row that names nodes is an edge. SNAP's lists, among many, have no header.
    numbered_by_pandas = table.header == ["", *map(str, range(len(table.header) - 1))]
    certain = table.recognised or numbered_by_pandas
    doubtful = [] if certain else [table.header[table.columns.index(c)] for c in columns]
    rows = None
    if not any(map(cells.marks, doubtful)) and not (nodes and nodes.ids.isin(doubtful).any()):
        rows = table.read(columns)
    if headless := rows is None or rows.ids.isin(doubtful).any():
        places = [table.columns.index(column) for column in columns]
        table.drop_header()
        columns = [table.columns[place] for place in places]
    if rows is None or headless:
        rows = table.read(columns)
    if table.recognised and not named:
        _refuse_edges_above(table, columns, rows.ids)

    ids, ends = rows.ids, [rows.codes[column] for column in columns]
    if nodes is not None:
        found = positions(nodes.ids, rows.ids)
        new = found < 0
        if new.any() and not nodes.may_add:
            first = min((0, 1), key=lambda i: (not new[ends[i]].any(), new[ends[i]].argmax()))
            problem = f"is not in {nodes.home}. To add such nodes, give --add-nodes."
            if not table.recognised and len(table.columns) > 2:
                problem += " If the edges' ends are in other columns, give --src and --dst."
            raise rows.error(new[ends[first]], columns[first], problem)
        found[new] = range(len(nodes.ids), len(nodes.ids) + new.sum())
        ids, ends = nodes.ids.append(rows.ids[new]), [found[end] for end in ends]
    g = graph(tuple(torch.from_numpy(end).long() for end in ends), num_nodes=len(ids))
    return EdgeTable(g, ids, _describe(table, columns, headless, rows.ids))


def _refuse_edges_above(table: Table, columns: list[str], ids: pd.Index) -> None:
    """In a graph of words, an edge such as head,tail looks like a header."""
    places = [table.columns.index(column) for column in columns]
    for number, row in enumerate(table.above, 1):
        if len(row) == len(table.header) and all(row[place] in ids for place in places):
            raise DGLError(
                f"{table.source}: row {table.header_row} looks like the header, but row {number} "
                "above it looks like an edge. Give the names in the real header to --src and --dst."
            )


def _describe(table: Table, columns: list[str], headless: bool, ids: pd.Index) -> str:
    """How the table was understood, so that a wrong guess shows."""
    notes = ["from column {} to column {}".format(*(columns if headless else map(repr, columns)))]
    if headless:
        notes.append(f"no header, edges start in row {table.header_row + 1}")
    elif table.header_row > 1:
        notes.append(f"the header is row {table.header_row}")
    if unused := [repr(c) for c in table.columns if c not in columns and not is_unnamed(c)]:
        notes.append(f"not used: {', '.join(unused)}")
    # A second header or a row of units has been taken for an edge, perhaps.
    words = [*islice((name for name in ids.tolist() if not name.isdigit()), _FEW + 1)]
    if 0 < len(words) <= _FEW and 2 * len(words) < len(ids):
        notes.append(f"all ids are numbers but {', '.join(map(cells.shown, words))}")
    return "; ".join(notes)


def _ends(table: Table, src: str | None, dst: str | None) -> list[str]:
    if src is None and dst is None:
        for pair in _USUAL_NAMES:
            if len(found := [column for name in pair if (column := table.find(name))]) == 2:
                return found
    given = [None if name is None else _column(table, name) for name in (src, dst)]
    free = [column for column in table.columns if column not in given and not is_unnamed(column)]
    ends = [column or (free.pop(0) if free else "") for column in given]
    if not all(ends) or ends[0] == ends[1]:
        raise DGLError(
            f"{table.source}: edges need two columns, one for each end. Row {table.header_row} was "
            f"taken for the header: {', '.join(map(cells.shown, table.columns[:20]))}."
        )
    return ends


def _column(table: Table, name: str) -> str:
    """A column by its place, counted from 1, or by its name."""
    places = {str(i + 1): column for i, column in enumerate(table.columns)}
    if name == "0" and table.header[:3] == ["", "0", "1"]:
        raise DGLError(
            f"{table.source}: numbers count the columns from 1, so '0' and '1' are 2 and 3."
        )
    return places.get(name) or table.require(name)
