"""The separator and the header of a table, from its first lines."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from statistics import median_low

_SAMPLE_ROWS = 1000
_LAST_HEADER_ROW = 100
_SEPARATORS = "\t;|,"
_COMMENTS = ("#", "%")


def plain(name: str) -> str:
    """The form in which names are compared: "Node ID" is node_id. NumPy starts a header with #."""
    return re.sub(r"[\s_.#~-]", "", unicodedata.normalize("NFC", name)).casefold()


def spellings(column: str) -> set[str]:
    """The plain names of a column. Neo4j's `key:START_ID(User)` is both key and start_id."""
    typed = re.fullmatch(
        r"(.*):(?:(ID|START_ID|END_ID|LABEL|TYPE)(?:\(.*\))?|\w+(?:\[\])?)", column
    )
    return {plain(name) for name in (column, *(typed.groups() if typed else ())) if name}


def separators(text: str, names: Collection[str], needed: int) -> list[str]:
    """What divides the header: the line with `needed` of `names`, else the first divided one.

    There are several if the header leaves it open.
    """
    lines = [line for line in text.split("\n", _LAST_HEADER_ROW)[:_LAST_HEADER_ROW] if line.strip()]
    lines = [line for line in lines if not line.startswith(_COMMENTS)] or lines
    known = set(map(plain, names))
    for line in lines:
        for mark in _SEPARATORS:
            if mark in line and _has_names(line.replace('"', "").split(mark), known, needed):
                return [mark]
    lines = [re.sub('"[^"]*"', "x", line) for line in lines]
    usual = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines)]
    if any(_has_names([line], known, needed) for line in lines):  # one column
        return [","]
    for line in lines:
        if found := [mark for mark in usual if mark in line]:
            # No cell holds a tab, and beside another mark the comma of 1,5 is a number's.
            beside_text = re.search(r"(?<!\d),|,(?!\d)", line)
            return found if beside_text and "\t" not in found else found[:1]
    return [" " if 2 * sum(" " in line.strip() for line in lines) > len(lines) else ","]


def first_rows(text: str, separator: str, is_padded: bool) -> list[list[str]]:
    """Up to 1,000 rows, with the blank ones."""
    rows = []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=is_padded)
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # a cell too long for this parser, though not for pandas
        pass
    return rows


def find_header(rows: list[list[str]], names: Collection[str], needed: int) -> tuple[int, bool]:
    """The header's place, and whether it has `needed` of `names`. Some row must have a cell.

    Failing the names, the header is the first row that is as wide as the table.
    """
    known = set(map(plain, names))
    filled = {i: row for i, row in enumerate(rows) if any(row)}
    content = {i: row for i, row in filled.items() if not row[0].startswith(_COMMENTS)} or filled
    widths = Counter(len(row) for row in content.values())
    width = max(widths, key=lambda count: (widths[count], count))

    # A title or a comment may have the names too, and so may a row of data below the header.
    named = [
        (2 * sum(map(bool, row)) > width, i in content, -i)
        for i, row in filled.items()
        if i < _LAST_HEADER_ROW
        and (i in content or len(row) == width)
        and _has_names(row, known, needed)
    ]
    if named:
        return -max(named)[-1], True
    used = median_low(sum(map(bool, row)) for row in content.values())
    wide = (i for i, r in content.items() if len(r) >= used and sum(map(bool, r)) >= min(width, 2))
    return next(wide, min(content)), False


def _has_names(row: Iterable[str], known: set[str], needed: int) -> bool:
    # Rows of data may hold thousands of numbers, which are passed over quickly.
    words = (cell for cell in map(str.strip, row) if cell in known or cell.strip("0123456789.-"))
    return len(known & {name for cell in words for name in spellings(cell)}) >= needed
