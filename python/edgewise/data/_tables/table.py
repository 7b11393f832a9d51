"""A table in a file: its header and its columns."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from edgewise.data._tables import cells, dates, layout
from edgewise.data._tables.formats import Part, Sheet, read_sheets
from edgewise.data._tables.rows import RowReader, Rows
from edgewise.data._tables.text import Dialect
from edgewise.errors import DGLError

_SAMPLE_CHARACTERS = 2**20


class Table:
    """Opens a file and finds its header: the row with `needed` of `names`, else the first full one.

    `columns` has the header's names, made distinct as pandas does, and `sample` the first rows
    below it. `recognised` says whether the header has the names.

    Args:
        path: The file, whose suffix says what format it has, or a table in memory.
        dialect: What the user said about its text.
        names: Names that the header may have.
        needed: How many of them it must have.
        part: Which table to take from a graph file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | Sheet,
        dialect: Dialect,
        names: Collection[str] = (),
        needed: int = 1,
        part: Part = "edges",
    ) -> None:
        self.source = path.text.source if isinstance(path, Sheet) else os.fspath(path)
        self._dialect = dialect
        sheets = [path] if isinstance(path, Sheet) else read_sheets(self.source, dialect, part)
        if len(sheets) > 1:
            fitting = [sheet for sheet in sheets if self._open(sheet, names, needed)]
            called = [sheet for sheet in fitting or sheets if sheet.name.strip().lower() == part]
            fitting = called or fitting
            if len(fitting) != 1:
                raise DGLError(
                    f"{self.source} has the sheets {[sheet.name for sheet in sheets]}. Save the "
                    "one that is meant as a file of its own."
                )
            sheets = fitting
        if not sheets:
            raise DGLError(f"{self.source} has no header: it is empty.")
        self.recognised = self._open(sheets[0], names, needed)

    def _open(self, sheet: Sheet, names: Collection[str], needed: int) -> bool:
        """Look at the first rows, and say whether the header has the names."""
        self.sheet = sheet
        with sheet.text.open() as file:
            text = file.read(_SAMPLE_CHARACTERS)
        if len(text) == _SAMPLE_CHARACTERS:
            text = text.rpartition("\n")[0] or text
        if sheet.text.converted is None:
            self._refuse_other_formats(text)
        self.separator = sheet.text.dialect.mark or layout.sniff_separator(text, names, needed)
        is_exact = self._dialect.separator == " " and _has_single_spaces(text)
        self._is_padded = not (is_exact or self._dialect.keeps_spaces)
        rows = layout.first_rows(text, self.separator, self._is_padded)
        if not any(map(any, [*rows, sheet.header or []])):
            raise DGLError(f"{self.source} has no header: it is empty, or not a table.")
        if sheet.header is None:
            place, recognised = layout.find_header(rows, names, needed)
            self.above, self.header = rows[:place], rows[place]
        else:
            place, recognised = -1, True
            self.above, self.header = [], sheet.header
        self.header_row = place + 1
        self.sample = [row for row in rows[place + 1 :] if any(row)]
        if self.separator in ";|" and not (recognised or sheet.text.dialect.mark):
            self._refuse_commas_too(text)
        if _has_row_names(text, self.header, self.sample):
            self.header = ["", *self.header]
        self._name_columns(_distinct(self.header))
        self._decimal = self._dialect.decimal or self._dialect.usual_decimal
        return recognised

    def _refuse_other_formats(self, text: str) -> None:
        if "\0" in text:
            raise DGLError(f"{self.source} is not a text table. Save it as CSV.")
        starts = {"%%MatrixMarket": ".mtx", '{"': ".jsonl", '[{"': ".json", "<?xml": ".graphml"}
        for start, suffix in starts.items():
            if text.startswith(start):
                raise DGLError(f"{self.source} is no CSV. If it is a {suffix} file, name it so.")

    def _refuse_commas_too(self, text: str) -> None:
        """Raise if the table might as well be divided by commas. One between digits is no sign."""
        bare = (cell for cell in self.header if f'"{cell}"' not in text)
        in_header = any(re.search(r"(?<!\d),|,(?!\d)", cell) for cell in bare)
        if in_header and 2 * sum("," in "".join(row) for row in self.sample) >= len(self.sample):
            marks = self.separator, ","
            choices = (self._dialect.setting.format("separator", f'"{mark}"') for mark in marks)
            raise DGLError(
                f"{self.source}: both {self.separator!r} and ',' divide its header. Name the "
                f"separator with {' or '.join(choices)}."
            )

    def header_is_data(self, keys: Sequence[str]) -> bool:
        """Whether the header looks like the rows below it. `keys` are the columns of ids."""
        if self.recognised or self.header == ["", *map(str, range(len(self.header) - 1))]:
            return False  # the latter is pandas' header for columns without names
        first = dict(zip(self.columns, self.header, strict=True))
        numbers = [cell for cell in self.header if cells.marks(cell)]
        are_names = len(numbers) > 1 and numbers == [*map(str, range(len(numbers)))]
        if any(cells.marks(first[key]) for key in keys) or (numbers and not are_names):
            return True
        if any(
            cell and cell not in numbers and cell in self.sampled(c) for c, cell in first.items()
        ):
            return True
        return all(
            "0" in _form(first[key]) and _form(first[key]) in map(_form, self.sampled(key))
            for key in keys
        )

    def drop_header(self) -> dict[str, str]:
        """Take the header for the first row of data. Returns the new names, "1", "2" and so on."""
        renamed = {name: str(i + 1) for i, name in enumerate(self.columns)}
        self.header_row -= 1
        self.sample.insert(0, self.header)
        self.header = list(renamed.values())
        self._name_columns(self.header)
        return renamed

    def _name_columns(self, names: list[str]) -> None:
        self.columns = names
        self._alike = defaultdict(list)
        for name in names:
            for spelling in layout.spellings(name):
                self._alike[spelling].append(name)

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        for name in names:
            alike = self._alike[layout.plain(name)]
            if self.header.count(name) > 1 or (len(alike) > 1 and name not in alike):
                raise DGLError(f"{self.source} has several columns called {name!r}. Rename one.")
            if alike:
                return name if name in alike else alike[0]
        return None

    def at(self, place: str) -> str | None:
        """The column in this place, counted from 1, if that is a place."""
        is_place = re.fullmatch(r"[1-9][0-9]{0,8}", place) and int(place) <= len(self.columns)
        return self.columns[int(place) - 1] if is_place else None

    def require(self, name: str) -> str:
        """The column with this name, or else in this place."""
        if (column := self.find(name) or self.at(name)) is None:
            raise DGLError(f"{self.source} has no column {name!r}. {self.listing()}")
        return column

    def listing(self) -> str:
        """A sentence that names the columns, for messages."""
        listed = ", ".join(map(cells.shown, self.columns[:20])) + ", ..." * (len(self.columns) > 20)
        if self.header_row > len(self.above):
            return f"Row {self.header_row} was taken for its header: {listed}."
        return f"Its columns are {listed}."

    def sampled(self, column: str) -> list[str]:
        """The column's cells in the first rows."""
        i = self.columns.index(column)
        return [row[i] for row in self.sample if i < len(row)]

    def numbers(self, column: pd.Series) -> pd.Series | None:
        """The column as numbers with NaN for missing ones, or None if it holds anything else."""
        choices = (self._dialect.setting.format("decimal", f'"{mark}"') for mark in ".,")
        fix = f"Name the decimal mark with {' or '.join(choices)}."
        is_named = self._dialect.decimal is not None
        decimal = self._decimal
        if decimal is None and cells.is_text(column) and self._point_is_decimal():
            decimal = None if column.str.contains(",", na=False).any() else "."
        return cells.numbers(self.source, column, decimal, fix, is_named)

    def quantities(self, column: pd.Series) -> np.ndarray:
        """The column as finite float64 numbers, with NaN for missing ones. All else is refused."""
        if (numbers := self.numbers(column)) is None:
            typed = cells.filled(column).map(cells.marks)
            row = max((typed.str.contains(mark, regex=False) for mark in ".,"), key=sum).idxmin()
            raise cells.bad_cell(self.source, column, row, "is not a number.")
        values = numbers.to_numpy(np.float64, na_value=np.nan)
        if (infinite := np.isinf(values)).any():
            row = column.index[infinite.argmax()]
            raise cells.bad_cell(self.source, column, row, "is infinite.")
        return values

    def times(self, column: pd.Series) -> np.ndarray:
        """Numbers as they are and dates as seconds, in float64, with NaN for missing ones."""
        if cells.is_text(column) and not all(map(cells.marks, cells.filled(column)[:10])):
            return dates.read(self.source, column).to_numpy(np.float64)
        return self.quantities(column)

    def read(
        self,
        ids: Sequence[str] = (),
        values: Sequence[str] = (),
        text: Collection[str] = (),
        na_is_missing: bool = False,
        check_footer: bool = True,
    ) -> Rows:
        """The rows that are not blank. Pandas types the `values` that are not named in `text`.

        An empty id is refused. An empty value is NaN; so are "NA" and its like if `na_is_missing`.
        Without `check_footer`, the caller must see to a last row of totals.
        """
        if both := [column for column in values if column in ids]:
            raise DGLError(f"{self.source}: the column {both[0]!r} holds ids, and nothing else.")
        longest = max((len(cell.encode()) for c in ids for cell in self.sampled(c)), default=0)
        named = max(i + 1 for i, name in enumerate(self.header) if name)
        rows = RowReader(
            self.sheet.text,
            self.separator,
            self._is_padded,
            self.header_row,
            self.columns,
            widest=max(map(len, [self.columns, *self.sample])),
            narrowest=min([named, *map(len, self.sample[:-1])]),
            ids=ids,
            values=list(dict.fromkeys(values)),
            text=set(text),
            na_is_missing=na_is_missing,
            decimal=self._decimal or ("." if self._point_is_decimal() else None),
        ).read(longest)
        if check_footer:
            self.refuse_footer(rows)
        return rows

    def refuse_footer(self, rows: Rows) -> None:
        """Raise if the last of `rows` looks like totals."""
        for name, codes in rows.codes.items():
            last = rows.ids[codes[-1]] if len(rows) > 2 else ""
            is_footer = last == "```"
            if re.fullmatch(r"(?i)(grand )?(totals?|sum):?", last):
                sums = [x for _, c in rows.values.items() if (x := self.numbers(c)) is not None]
                is_footer = any(np.isclose(2 * x.iloc[-1], x.sum(), rtol=1e-3) for x in sums)
            if is_footer:
                problem = "looks like totals or a footer, not data. Delete that row."
                raise rows.error(np.arange(len(rows)) == len(rows) - 1, name, problem)

    def _point_is_decimal(self) -> bool:
        """Whether 1.234 is a fraction, as it is to pandas. Among decimal commas it may not be."""
        if self.separator in ",;":
            return self.separator == ","
        return not any("," in c and cells.marks(c) == "," for row in self.sample for c in row)


def is_unnamed(column: str) -> bool:
    return column.startswith("Unnamed: ")


def _form(cell: str) -> str:
    """What u17 and u4 have in common."""
    return re.sub(r"\d+", "0", cell)


def _has_single_spaces(text: str) -> bool:
    """Whether one space divides cells, so that two stand for an empty cell and not for padding."""
    rows = [row for row in layout.first_rows(text, " ", is_padded=False) if any(row)]
    return len({*map(len, rows)}) == 1 and all(rows[0][1:]) and all(row[0] for row in rows[1:])


def _has_row_names(text: str, header: list[str], rows: list[list[str]]) -> bool:
    """R names the rows, in quotes, and gives that column no cell in the header."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    names = [row[0] for row in rows]
    # Quoted ids look the same where each row ends in a separator.
    are_names = len({*names}) == len(names) and any(row[-1] for row in rows)
    return (are_names or all(map(str.isdigit, names))) and f'\n"{names[0]}"' in text


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for i, cell in enumerate(header):
        name, repeats = cell or f"Unnamed: {i}", 0
        while name in names:
            repeats += 1
            name = f"{cell}.{repeats}"
        names[name] = None
    return list(names)
