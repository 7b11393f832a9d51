"""Finds a table's separator and header in its first lines."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from statistics import median_low

_SAMPLE_ROWS = 1000
_LAST_HEADER_ROW = 100


def plain(name: str) -> str:
    """The form in which names are compared: "Node ID" is node_id. NumPy starts a header with #."""
    return re.sub(r"[\s_.#-]", "", unicodedata.normalize("NFC", name)).casefold()


@dataclass
class Layout:
    separator: str
    rows: list[list[str]]  # the first ones, with blank ones
    header: int  # an index into `rows`
    recognised: bool  # whether the header has the names that were looked for

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.header + 1 :] if any(row)]

    @property
    def splits(self) -> bool:
        """Whether the separator divides the header and most rows."""
        body = self.body
        return len(self.rows[self.header]) > 1 and 2 * sum(len(r) > 1 for r in body) >= len(body)

    def merit(self) -> tuple[bool, bool, float, int]:
        regular = [len(row) == len(self.rows[self.header]) for row in self.body] or [True]
        return self.recognised, self.splits, sum(regular) / len(regular), -self.header


def find_layout(text: str, names: Collection[str], needed: int, separators: str) -> Layout | None:
    """The best reading of `text`, in which the header is a row with `needed` of `names`.

    Failing that, the header is the first row that is as wide as the table. Of equally good
    separators the first is taken. There is no layout if the text has no cells.
    """
    known = set(map(plain, names))
    layouts = [found for mark in separators if (found := _layout(text, mark, known, needed))]
    if any(layout.splits or layout.recognised for layout in layouts if layout.separator != " "):
        layouts = [layout for layout in layouts if layout.separator != " "]  # spaces are in prose
    return max(layouts, key=Layout.merit, default=None)


def _layout(text: str, separator: str, known: set[str], needed: int) -> Layout | None:
    rows = []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # a cell too long for this parser, though not for pandas
        pass
    filled = {i: row for i, row in enumerate(rows) if any(row)}
    if not filled:
        return None
    content = {i: row for i, row in filled.items() if not row[0].startswith(("#", "%"))} or filled
    widths = Counter(len(row) for row in content.values())
    width = max(widths, key=lambda count: (widths[count], count))

    # A title or a comment may have the names too, and so may a row of data below the header.
    named = [
        (2 * sum(map(bool, row)) > width, i in content, -i)
        for i, row in filled.items()
        if i < _LAST_HEADER_ROW
        and (i in content or len(row) == width)
        and len(known.intersection(map(plain, row))) >= needed
    ]
    if named:
        return Layout(separator, rows, -max(named)[-1], recognised=True)
    used = median_low(sum(map(bool, row)) for row in content.values())
    wide = (i for i, r in content.items() if len(r) >= used and sum(map(bool, r)) >= min(width, 2))
    return Layout(separator, rows, next(wide, min(content)), recognised=False)
