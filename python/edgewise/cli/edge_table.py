"""A user's table of edges."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from edgewise.cli.edge_ends import USUAL_NAMES, are_two_kinds, check_ends, column_of, find_ends
from edgewise.data._tables import Dialect, Table, cells, is_unnamed, positions
from edgewise.data._tables.formats import Sheet
from edgewise.data._tables.numbering import canonical_ids
from edgewise.data._tables.rows import Rows
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, graph, heterograph

_FEW = 6


@dataclass
class KnownNodes:
    """The ids that an end may have."""

    ids: pd.Index
    home: str  # says where they come from
    may_add: bool


@dataclass
class EdgeTable:
    """Edges in the file's order. Each array has an entry for each."""

    table: Table
    ends: list[str]  # their columns
    src: np.ndarray  # positions in `ids`
    dst: np.ndarray  # positions in `dst_ids`
    ids: pd.Index
    dst_ids: pd.Index  # `ids` itself, unless the ends have ids of their own
    values: pd.DataFrame  # its index holds the rows' numbers
    others: list[str]  # the columns of `values` that were not asked for by name
    note: str  # how the table was understood
    relation: np.ndarray | None = None  # positions in `relations`
    relations: pd.Index | None = None
    time: np.ndarray | None = None
    weight: np.ndarray | None = None

    @cached_property
    def g(self) -> DGLGraph:
        """The graph. It has the node types "src" and "dst" if the ends have ids of their own."""
        pairs = torch.from_numpy(self.src), torch.from_numpy(self.dst)
        if self.dst_ids is self.ids:
            return graph(pairs, num_nodes=len(self.ids))
        counts = {"src": len(self.ids), "dst": len(self.dst_ids)}
        return heterograph({("src", "to", "dst"): pairs}, counts)

    def merged_ends(self) -> str | None:
        """A sentence that says so, if two kinds of thing with equal ids have become one node."""
        if self.dst_ids is not self.ids or not are_two_kinds(*self.ends):
            return None
        if not (is_both := np.isin(self.src, self.dst)).any():
            return None
        shared = cells.shown(self.ids[self.src[is_both.argmax()]])
        return (
            f"{self.table.source}: {self.ends[0]!r} and {self.ends[1]!r} are different things, "
            f"though both have the id {shared}."
        )


def read_edges(
    path: Path | Sheet,
    dialect: Dialect,
    src: str | None,
    dst: str | None,
    nodes: KnownNodes | None = None,
    *,
    bipartite: bool = False,
    dst_nodes: KnownNodes | None = None,
    relation: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    values: Sequence[str] = (),
    text: Sequence[str] = (),
    others: bool = False,
    ignore: Collection[str] = (),
    usual_ends: Sequence[str] = (),
) -> EdgeTable:
    """The edges as they are listed. A column is given by its name, or by its place from 1.

    Args:
        path: The file.
        dialect: What the user said about its text.
        src: The sources' column. By default it is found, or the table is refused.
        dst: The destinations' column, likewise.
        nodes: The nodes, or the sources if `bipartite`. By default they are the file's.
        bipartite: Whether sources and destinations are different nodes, even with equal ids.
        dst_nodes: The destinations. It implies `bipartite`.
        relation: The column of the edges' types.
        time: The column of their times, as numbers or dates.
        weight: The column of their weights.
        values: More columns to read.
        text: More columns to read as text.
        others: Whether to read all other named columns too.
        ignore: Columns that are neither read as `others` nor taken for an end.
        usual_ends: Two names to try for the ends before the usual ones.
    """
    bipartite = bipartite or dst_nodes is not None
    asked = [name for name in (relation, time, weight, *values, *text) if name is not None]
    named = {name for name in (src, dst, *asked) if name is not None and not name.isdigit()}
    usual = [name for name in (*sum(USUAL_NAMES, ()), *usual_ends) if not name.isdigit()]
    table = Table(path, dialect, named or usual, len(named) or 2)

    def choose(first_tried: Sequence[str]) -> tuple[list[str], list[str]]:
        taken = [column_of(table, name) for name in (*asked, *ignore)]
        return find_ends(table, src, dst, taken, first_tried)

    ends, rivals = choose(() if any(map(str.isdigit, usual_ends)) else usual_ends)
    if headless := _starts_with_an_edge(table, ends, [nodes, dst_nodes]):
        table.drop_header()
        ends, rivals = choose(usual_ends)
    check_ends(table, ends, rivals, bipartite)

    column = {name: column_of(table, name) for name in (*asked, *ignore)}
    rest = [c for c in table.columns if c not in (*ends, *column.values()) and not is_unnamed(c)]
    wanted = [column[name] for name in asked] + (rest if others else [])
    rows = table.read(ends, wanted, [column[name] for name in (*text, relation) if name])
    _refuse_second_header(rows, ends)
    if table.recognised and not named:
        _refuse_edges_above(table, ends, rows.ids)

    hint = " If the edges' ends are in other columns, give --src and --dst." * bool(rivals)
    listed = table.sheet.nodes or (None, None)
    if bipartite:
        ids, [sources] = _number(rows, ends[:1], nodes, listed[0], hint)
        dst_ids, [destinations] = _number(rows, ends[1:], dst_nodes, listed[1], hint)
    else:
        sizes = [len(each) for each in table.sheet.nodes or ()]
        if len({*sizes}) > 1:
            raise DGLError(
                f"{table.source}: the matrix is {sizes[0]:,} by {sizes[1]:,}, so its "
                "rows and columns are different nodes. Give --bipartite."
            )
        ids, [sources, destinations] = _number(rows, ends, nodes, listed[0], hint)
        dst_ids = ids

    note = _describe(table, ends, [] if others else rest, headless, rows.ids)
    edges = EdgeTable(
        table, ends, sources, destinations, ids, dst_ids, rows.values, rest if others else [], note
    )
    if relation is not None:
        kinds = cells.canonical(rows.values[column[relation]])
        _refuse_gaps(rows, column[relation], (kinds == "").to_numpy())
        edges.relation, names = pd.factorize(kinds)
        edges.relations = pd.Index(names, dtype=object)
    if time is not None:
        edges.time = table.times(rows.values[column[time]])
        _refuse_gaps(rows, column[time], np.isnan(edges.time))
    if weight is not None:
        edges.weight = table.quantities(rows.values[column[weight]])
        _refuse_gaps(rows, column[weight], np.isnan(edges.weight))
    return edges


def _starts_with_an_edge(table: Table, ends: list[str], known: list[KnownNodes | None]) -> bool:
    """A first row that names nodes is an edge. SNAP's lists, among many, have no header."""
    if table.header_is_data(ends):
        return True
    first = [table.header[table.columns.index(column)] for column in ends]
    if table.recognised or any(map(cells.marks, first)):
        return False
    if any(nodes.ids.isin(first).any() for nodes in known if nodes):
        return True
    if any(cell in table.sampled(column) for cell in first for column in ends):
        return True
    # Above ids that are all numbers, words are names. Otherwise only the whole file can tell.
    are_numbers = all(cell.isdigit() for column in ends for cell in table.sampled(column))
    return not are_numbers and bool(table.read(ends).ids.isin(first).any())


def _number(
    rows: Rows, columns: list[str], known: KnownNodes | None, listed: pd.Index | None, hint: str
) -> tuple[pd.Index, list[np.ndarray]]:
    """The nodes that these columns share, and each row's position among them, by column.

    `listed` has the nodes that a graph file declares, with those that have no edge.
    """
    used = np.zeros(len(rows.ids), bool)
    for column in columns:
        used[rows.codes[column]] = True
    ids = known.ids if known else listed if listed is not None else rows.ids[:0]
    found = positions(ids, rows.ids)
    new = used & (found < 0)
    if known and new.any() and not known.may_add:
        unknown = {column: new[rows.codes[column]] for column in columns}
        first = min(columns, key=lambda c: (not unknown[c].any(), unknown[c].argmax()))
        problem = f"is not in {known.home}. To add such nodes, give --add-nodes.{hint}"
        raise rows.error(unknown[first], first, problem)
    added = rows.ids[new]
    codes = np.arange(len(added))
    if not (spelt := canonical_ids(added)).equals(added):
        codes, added = pd.factorize(spelt)
    found[new] = len(ids) + codes
    all_ids = ids.append(added).astype(object)
    return all_ids, [found[rows.codes[column]] for column in columns]


def _refuse_gaps(rows: Rows, column: str, gaps: np.ndarray) -> None:
    if gaps.any():
        row = rows.values.index[gaps.argmax()]
        raise DGLError(f"{rows.source}, row {row}: the column {column!r} has no value.")


def _refuse_edges_above(table: Table, columns: list[str], ids: pd.Index) -> None:
    """In a graph of words, an edge such as head,tail looks like a header."""
    places = [table.columns.index(column) for column in columns]
    for number, row in enumerate(table.above, 1):
        if len(row) == len(table.header) and all(row[place] in ids for place in places):
            raise DGLError(
                f"{table.source}: row {table.header_row} looks like the header, but row {number} "
                "above it looks like an edge. Give the names in the real header to --src and --dst."
            )


def _refuse_second_header(rows: Rows, ends: Sequence[str]) -> None:
    """Raise for the header again, as in joined files, or for units above numbered nodes."""
    src, dst = (rows.codes[end] for end in ends)
    # Numbered columns, as in a table without a header, say nothing about the ids.
    names = [-1 if end.isdigit() else rows.ids.get_indexer([end])[0] for end in ends]
    suspects = (src == names[0]) & (dst == names[1])
    if not suspects.any() and len(rows.ids) > 2 * _FEW:
        suspects[0] = {*_first_words(rows.ids, 3)} == {src[0], dst[0]}
    if suspects.any() and not suspects.all():
        own = src[suspects.argmax()], dst[suspects.argmax()]
        rows_with_these_ids = np.isin(src, own) | np.isin(dst, own)
        if np.array_equal(rows_with_these_ids, suspects):
            problem = "looks like a second header or a unit, not a node. Delete that row."
            raise rows.error(suspects, ends[0], problem)


def _first_words(ids: pd.Index, count: int) -> list[int]:
    """The places of the first `count` ids that are no whole numbers."""
    return [*islice((i for i, name in enumerate(ids.tolist()) if not name.isdigit()), count)]


def _describe(
    table: Table, columns: list[str], unused: list[str], headless: bool, ids: pd.Index
) -> str:
    """How the table was understood, so that a wrong guess shows."""
    notes = ["from column {} to column {}".format(*(columns if headless else map(repr, columns)))]
    if headless:
        notes.append(f"no header, edges start in row {table.header_row + 1}")
    elif table.header_row > 1:
        notes.append(f"the header is row {table.header_row}")
    if table.sheet.is_undirected:
        notes.append("undirected, with each edge listed once")
    if unused:
        notes.append(f"not used: {', '.join(map(repr, unused))}")
    # A note in the table has been taken for an edge, perhaps.
    words = ids[_first_words(ids, _FEW + 1)]
    if 0 < len(words) <= _FEW and 2 * len(words) < len(ids):
        notes.append(f"all ids are numbers but {', '.join(map(cells.shown, words))}")
    return "; ".join(notes)
