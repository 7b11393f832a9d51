"""Which two columns of a table hold the ends of its edges."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations, pairwise

from edgewise.data._tables import Table, cells, dates, is_unnamed, layout
from edgewise.errors import DGLError

USUAL_NAMES = [
    ("start_id", "end_id"),  # Neo4j's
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
    ("head_id", "tail_id"),
    ("subject", "object"),
    ("start_node", "end_node"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("origin", "destination"),
]
_EDGE_IDS = ("edge_id", "eid", "link_id")
_USERS = ("user", "customer", "client", "buyer", "visitor", "reviewer", "student", "author")
_ITEMS: tuple[str, ...] = (
    "item",
    "product",
    "sku",
    "movie",
    "film",
    "video",
    "song",
    "track",
    "artist",
    "game",
)
_ITEMS += ("book", "article", "paper", "course", "business")
_COLUMNS_COMPARED = 8


def subject_of(column: str) -> str:
    """What the ids in a `column` are of, by its name: "user", "item", or the name without "id"."""
    stem = layout.plain(column).removesuffix("id")
    return "user" if stem in _USERS else "item" if stem in _ITEMS else stem


def are_two_kinds(src: str, dst: str) -> bool:
    """Whether the names of the ends' columns, `src` and `dst`, say that each has ids of its own.

    They do for a user and an item, and for two of Neo4j's id spaces, as in `:START_ID(Actor)`.
    """
    spaces = {
        found[1] for end in (src, dst) if (found := re.search(r":(?:START|END)_ID(\(.+\))?$", end))
    }
    return len(spaces) == 2 or {subject_of(src), subject_of(dst)} == {"user", "item"}


def column_of(table: Table, name: str) -> str:
    """A column by its place, counted from 1, or by its name."""
    if name == "0" and table.header[:3] == ["", "0", "1"]:
        raise DGLError(
            f"{table.source}: numbers count the columns from 1, so '0' and '1' are 2 and 3."
        )
    return table.at(name) or table.require(name)


def find_ends(
    table: Table, src: str | None, dst: str | None, taken: Collection[str], usual: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The ends' columns and, if those are merely the first two, the others that might be.

    Args:
        table: The table of edges.
        src: The sources' column, if the user named it.
        dst: The destinations' column, likewise.
        taken: Columns that have another use.
        usual: A pair of names to try before the usual ones, or none.
    """
    given = [None if name is None else column_of(table, name) for name in (src, dst)]
    for pair in [usual] * bool(usual) + [*USUAL_NAMES] if None in given else ():
        found = [column for name in pair if (column := table.find(name)) and column not in taken]
        fits = len({*found}) == 2 and all(g in (None, f) for g, f in zip(given, found, strict=True))
        if fits and not _holds_dates(table.sampled(found[0])):
            return found, []
    if len({*map(subject_of, usual)}) == 2 and given == [None, None]:
        # A table that calls the ends a little otherwise may have them the other way round, too.
        others = [column for column in table.columns if column not in taken]
        alike = [[c for c in others if subject_of(c) == subject_of(name)] for name in usual]
        given = [columns[0] if len(columns) == 1 else None for columns in alike]
    used = {*given, *taken, table.find(*_EDGE_IDS)}
    free = [column for column in table.columns if column not in used and not is_unnamed(column)]
    ends = [column or (free.pop(0) if free else "") for column in given]
    if not all(ends) or ends[0] == ends[1]:
        raise DGLError(
            f"{table.source}: edges need two columns, one for each end. {table.listing()}"
        )
    return ends, free if None in given else []


def check_ends(table: Table, ends: list[str], others: list[str], bipartite: bool) -> None:
    """Refuse the first two columns as the ends where the first rows speak against them."""
    if not others or len(table.sample) < 2:
        return
    names = [*ends, *others][:_COLUMNS_COMPARED]
    columns = {name: table.sampled(name) for name in names}
    advice = f"Name the ends' columns with --src and --dst. {table.listing()}"
    if _is_matrix(table, [*columns.values()], len(ends) + len(others)):
        problem = "this looks like a matrix. Save it with a row for each edge, or as Matrix Market."
        advice = f"If its rows are edges, {advice[0].lower()}{advice[1:]}"
    elif len({len(row) for row in table.sample}) > 2:
        problem = "its rows differ in length, like lists of neighbours, but each must be one edge."
    elif rival := _rival(columns, bipartite):
        problem = "the edges may run from column {!r} to {!r}, or from {!r} to {!r}."
        problem = problem.format(*ends, *rival)
        if rival[0] == ends[0] and not bipartite:
            problem += f" If they are triples, train with --relation {ends[1]}."
    elif fractions := [name for name in ends if _kind(columns[name]) in ("fraction", "date")]:
        problem = f"the column {fractions[0]!r} holds fractions or dates, and hardly ids."
    else:
        return
    raise DGLError(f"{table.source}: {problem} {advice}")


def _is_matrix(table: Table, columns: list[list[str]], width: int) -> bool:
    """A matrix has numbers in every column but perhaps the first, which may name the rows."""
    if any(_kind(column) in ("text", "date") for column in columns[1:]):
        return False
    if [row[0] for row in table.sample[:2]] == table.header[1:3] and table.header[1:3] != [
        "2",
        "3",
    ]:
        return True
    is_square = width in (len(table.sample), len(table.sample) + 1)
    zeros = [[not cell.strip("0.") for cell in column] for column in columns[1:]]
    are_bits = all(re.fullmatch(r"|[01](\.0*)?", cell) for column in columns[1:] for cell in column)
    if width == 3:  # mostly two ends and a weight
        return is_square and (are_bits or all(any(column) for column in zeros))
    is_square = is_square and (_kind(columns[0]) != "text" or width > len(table.sample))
    return is_square or are_bits or all(3 * sum(column) > len(column) for column in zeros)


def _rival(columns: dict[str, list[str]], bipartite: bool) -> tuple[str, str] | None:
    """Another pair of columns that fits as well as the first two."""
    first, second, third = list(columns)[:3]
    values = {name: set(column) - {""} for name, column in columns.items()}
    kinds = {name: _kind(column) for name, column in columns.items()}

    def shared(one: str, other: str) -> float:
        """The two ends of edges draw on the same ids."""
        return len(values[one] & values[other]) / max(len(values[one] | values[other]), 1)

    # The edges' own ids or times come first.
    leading = columns[first]
    could_be_ends = kinds[third] in ("whole", "text") and (
        bipartite or kinds[second] == kinds[third]
    )
    if len(values[first]) == len(leading) and could_be_ends:
        is_serial = kinds[first] != "whole" or all(
            float(a or 0) < float(b or 0) for a, b in pairwise(leading)
        )
        is_apart = is_serial and shared(first, second) < 0.5 and len(leading) > 2
        if is_apart or shared(second, third) >= max(shared(first, second), 0.01):
            return second, third
    # A relation stands between the ends.
    if kinds[second] == "text" and could_be_ends | (kinds[third] == "whole" == kinds[first]):
        is_word = 2 * len(values[second]) <= min(len(values[first]), len(values[third]))
        if is_word and not shared(first, second):
            return first, third
    for pair in () if bipartite else combinations(columns, 2):
        new, old = {*pair} - {first, second}, {first, second} - {*pair}
        are_ids = new and kinds[pair[0]] == kinds[pair[1]] in ("whole", "text")
        if not are_ids or shared(*pair) <= 2 * shared(first, second):
            continue
        # Weights and ratings are few, and may be equal to ids by chance.
        if min(len(values[name]) for name in new) >= min(len(values[name]) for name in old):
            return pair
    return None


def _kind(column: list[str]) -> str:
    filled = [cell for cell in column if cell and cell.lower() not in cells.MISSING]
    if len(filled) == sum(map(bool, column)) and all(
        re.fullmatch(r"-?[0-9]+(\.0+)?", cell) for cell in filled
    ):
        return "whole"
    if all(map(cells.marks, filled)):
        return "fraction"
    return "date" if _holds_dates(filled) else "text"


def _holds_dates(column: list[str]) -> bool:
    return any(column) and dates.look_like_dates(filter(None, column))
