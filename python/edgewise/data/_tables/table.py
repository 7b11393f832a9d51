"""A delimited text file with a header."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from edgewise.data._tables import cells
from edgewise.data._tables.layout import find_layout, plain
from edgewise.data._tables.numbering import Numbering
from edgewise.data._tables.text import Dialect, open_text
from edgewise.errors import DGLError

_SEPARATORS = "\t;|, "  # a comma may be a decimal mark, so the others come first
_SAMPLE_CHARACTERS = 2**20
_CHUNK_BYTES = 2**25
_LONGEST_ID = 4096  # bytes


@dataclass
class Rows:
    """A table's contents. The index of `values` holds the rows' numbers in a spreadsheet."""

    source: str
    ids: pd.Index  # the distinct ids of all id columns, as typed
    codes: dict[str, np.ndarray]  # by id column, positions in `ids`
    values: pd.DataFrame

    def __len__(self) -> int:
        return len(self.values)

    def error(self, where: np.ndarray, column: str, problem: str) -> DGLError:
        """The error for the id in the first row for which `where` is true."""
        first = int(where.argmax())
        row = self.values.index[first]
        cell = pd.Series({row: self.ids[self.codes[column][first]]}, name=column)
        return cells.bad_cell(self.source, cell, row, problem)


@dataclass
class _Pass:
    """How to read a file. A pass that finds this wanting corrects it for the next."""

    ids: Sequence[str]
    values: Sequence[str]
    text: set[str]
    na_is_missing: bool
    width: int = 8  # more bytes than any id has
    blank: Sequence[int] = ()  # rows to skip
    numbers: pd.Index | None = None  # of the other rows, once some are skipped


class Table:
    """Opens a file and finds its header: the row with `needed` of `names`, else the first full one.

    `columns` has the header's names, made distinct as pandas does.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        dialect: Dialect,
        names: Collection[str],
        needed: int = 1,
    ) -> None:
        self.source = os.fspath(path)
        self._dialect = dialect
        with open_text(self.source, self._dialect) as file:
            text = file.read(_SAMPLE_CHARACTERS)
        if "\0" in text:
            raise DGLError(f"{self.source} is not a text table. Save it as CSV.")
        if len(text) == _SAMPLE_CHARACTERS:
            text = text.rpartition("\n")[0] or text
        layout = find_layout(text, names, needed, dialect.separator or _SEPARATORS)
        if layout is None:
            raise DGLError(f"{self.source} has no header: it is empty, or not a table.")
        self.separator, self.recognised = layout.separator, layout.recognised
        self.header_row = layout.header + 1
        self.header = layout.rows[layout.header]
        self._name_columns(_distinct(self.header))
        self._sample = layout.body
        self.decimal = dialect.decimal or cells.evident_mark(c for r in self._sample for c in r)

    def drop_header(self) -> None:
        """Take the header for the first row of data, and call the columns 1, 2 and so on."""
        self.header_row -= 1
        self._sample.insert(0, self.header)
        self._name_columns([str(i + 1) for i in range(len(self.columns))])

    def _name_columns(self, names: list[str]) -> None:
        self.columns = names
        self._alike = defaultdict(list)
        for name in names:
            self._alike[plain(name)].append(name)

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        for name in names:
            alike = self._alike[plain(name)]
            if self.header.count(name) > 1 or (len(alike) > 1 and name not in alike):
                raise DGLError(f"{self.source} has several columns called {name!r}. Rename one.")
            if alike:
                return name if name in alike else alike[0]
        return None

    def require(self, name: str) -> str:
        if (column := self.find(name)) is None:
            listed = ", ".join(map(cells.shown, self.columns[:20]))
            raise DGLError(
                f"{self.source} has no column {name!r}. Row {self.header_row} was taken for its "
                f"header: {listed}{', ...' if len(self.columns) > 20 else ''}."
            )
        return column

    def numbers(self, column: pd.Series) -> pd.Series | None:
        """The column as numbers with NaN for missing ones, or None if it holds anything else."""
        choices = (self._dialect.setting.format("decimal", f'"{mark}"') for mark in ".,")
        fix = f"Name the decimal mark with {' or '.join(choices)}."
        return cells.numbers(self.source, column, self.decimal, fix)

    def read(
        self,
        ids: Sequence[str],
        values: Sequence[str] = (),
        text: Collection[str] = (),
        na_is_missing: bool = False,
    ) -> Rows:
        """The rows that are not blank. Pandas types the `values` that are not named in `text`.

        An empty id is refused. An empty value is NaN; so are "NA" and its like if `na_is_missing`.
        """
        longest = max((len(cell.encode()) for c in ids for cell in self._sampled(c)), default=0)
        plan = _Pass(ids, values, {*text, *self._maybe_grouped(values)}, na_is_missing)
        plan.width = min(longest, _LONGEST_ID) // 8 * 8 + 8
        rows = None
        while rows is None:
            try:
                rows = self._read(plan)
            except pd.errors.ParserError as error:
                raise self._explain(error) from error
        for column, codes in rows.codes.items():
            if not codes.all():
                row = rows.values.index[codes.argmin()]
                raise DGLError(f"{self.source}, row {row}: the column {column!r} is empty.")
            codes -= 1
        rows.ids = rows.ids[1:]
        self._refuse_footer(rows)
        return rows

    def _refuse_footer(self, rows: Rows) -> None:
        for name, codes in rows.codes.items():
            last = rows.ids[codes[-1]] if len(rows) > 2 else ""
            is_footer = last == "```"
            if re.fullmatch(r"(?i)(grand )?(totals?|sum):?", last):
                sums = [x for _, c in rows.values.items() if (x := self.numbers(c)) is not None]
                is_footer = any(np.isclose(2 * x.iloc[-1], x.sum(), rtol=1e-3) for x in sums)
            if is_footer:
                problem = "looks like totals or a footer, not data. Delete that row."
                raise rows.error(np.arange(len(rows)) == len(rows) - 1, name, problem)

    def _sampled(self, column: str) -> list[str]:
        i = self.columns.index(column)
        return [row[i] for row in self._sample if i < len(row)]

    def _maybe_grouped(self, columns: Sequence[str]) -> list[str]:
        """The columns in which pandas would take 1.234 for a fraction, though it may not be one."""
        if self.decimal == "," or (self.decimal is None and self.separator == ";"):
            return [c for c in columns if any("." in cell for cell in self._sampled(c))]
        return []

    def _read(self, plan: _Pass) -> Rows | None:
        """None if the plan had to be changed for another pass. The first of the ids is ""."""
        numbering, width = Numbering(plan.width), plan.width
        codes: dict[str, list[np.ndarray]] = {column: [] for column in plan.ids}
        frames, blank = [], []
        for chunk in self._chunks(plan):
            if not (occupied := _occupied(chunk, {*plan.values})).all():
                blank += chunk.index[~occupied].tolist()
                chunk = chunk[occupied]
            for column in codes:
                own = np.ascontiguousarray(chunk[column].to_numpy(), f"S{width}")
                if (cut := own.view(np.uint8)[width - 1 :: width] != 0).any():
                    if width > _LONGEST_ID:
                        raise DGLError(
                            f"{self.source}, row {chunk.index[cut.argmax()]}: the id in the column "
                            f"{column!r} is longer than {_LONGEST_ID} bytes. Is a quote left open?"
                        )
                    plan.width = min(4 * width, _LONGEST_ID + 8)
                    return None
                if (found := numbering.codes(own)) is None:
                    return None
                codes[column].append(found)
            frames.append(chunk[list(plan.values)])
        frame = pd.concat(frames)

        # Blank rows turn whole numbers into floats, and chunks may each be given another type.
        if blank and plan.values and plan.numbers is None:
            plan.blank, plan.numbers = blank, frame.index
            return None
        if mixed := {name for name, column in frame.items() if _is_mixed(column)} - plan.text:
            plan.text |= mixed
            return None
        if not len(frame):
            frame = frame.astype(np.float64)

        joined = {column: np.concatenate(parts) for column, parts in codes.items()}
        typed = numbering.texts()
        stripped = np.array([name.strip() for name in typed], dtype=object)
        if stripped.tolist() != typed:
            merged, stripped = pd.factorize(stripped)
            joined = {column: merged[each] for column, each in joined.items()}
        return Rows(self.source, pd.Index(stripped, dtype=object), joined, frame)

    def _chunks(self, plan: _Pass) -> Iterator[pd.DataFrame]:
        # Pandas drops cells past the last column in some rows without a word, so there are spare
        # columns to catch them. One byte of an unwanted cell tells whether it is empty.
        widest = max(map(len, [self.columns, *self._sample]))
        spare = list(range(len(self.columns), widest + 1))
        names = [*self.columns, *spare]
        types = dict.fromkeys({*names} - {*plan.values}, "S1") | dict.fromkeys(plan.text, "object")
        first_row = self.header_row + 1
        with open_text(self.source, self._dialect) as file:
            above = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            list(islice(above, self.header_row))
            for chunk in pd.read_csv(
                file,
                sep=self.separator,
                header=None,
                names=names,
                index_col=False,
                dtype=types | dict.fromkeys(plan.ids, f"S{plan.width}"),
                keep_default_na=plan.na_is_missing,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                skiprows={row - first_row for row in plan.blank},
                low_memory=False,
                chunksize=max(_CHUNK_BYTES // (plan.width + 8 * len(names)), 1),
            ):
                if plan.numbers is None:
                    chunk.index += first_row
                else:
                    chunk.index = plan.numbers[chunk.index.to_numpy(np.int64)]
                if (excess := _occupied(chunk[spare])).any():
                    raise self._too_wide(chunk.index[excess.argmax()])
                yield chunk

    def _too_wide(self, row: int) -> DGLError:
        return DGLError(
            f"{self.source}, row {row}: there are more cells than the {len(self.columns)} of the "
            f"header. A cell that contains {self.separator!r} needs double quotes around it."
        )

    def _explain(self, error: pd.errors.ParserError) -> DGLError:
        if found := re.search(r"fields in line (\d+)", str(error)):
            return self._too_wide(self.header_row + int(found[1]))
        if found := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            row = self.header_row + int(found[1]) + 1
            return DGLError(f"{self.source}, row {row}: a quote is never closed.")
        return DGLError(f"{self.source} cannot be read: {error}")


def is_unnamed(column: str) -> bool:
    return column.startswith("Unnamed: ")


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for i, cell in enumerate(header):
        name, repeats = cell or f"Unnamed: {i}", 0
        while name in names:
            repeats += 1
            name = f"{cell}.{repeats}"
        names[name] = None
    return list(names)


def _occupied(chunk: pd.DataFrame, values: Collection[str] = ()) -> np.ndarray:
    """Which rows have something in them. The columns other than `values` hold bytes."""
    occupied = np.zeros(len(chunk), bool)
    for name, column in chunk.items():
        occupied |= column.notna().to_numpy() if name in values else column.to_numpy() != b""
        if occupied.all():
            break
    return occupied


def _is_mixed(column: pd.Series) -> bool:
    return column.dtype == object and pd.api.types.infer_dtype(column) not in ("string", "empty")
