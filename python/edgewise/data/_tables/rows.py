"""Reads the rows below a table's header, in chunks."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from edgewise.data._tables import cells
from edgewise.data._tables.numbering import LongNumbering, Numbering
from edgewise.data._tables.text import Text
from edgewise.errors import DGLError

_CHUNK_BYTES = 2**25
_LONG_ID = 4096  # bytes. Beyond this, padding all ids to one width would take too much memory.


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
class RowReader:
    """A pass over the file that finds these settings wanting corrects them for the next."""

    file: Text
    separator: str
    is_padded: bool  # whether spaces after a separator mean nothing
    header_row: int
    columns: Sequence[str]
    widest: int  # the most cells in one of the first rows
    narrowest: int  # and the fewest that a whole row may have
    ids: Sequence[str]
    values: Sequence[str]
    text: set[str]
    na_is_missing: bool
    decimal: str | None  # without one, pandas' fractions cannot be trusted
    width: int = 8  # more bytes than any id has, unless there are long ones
    blank: Sequence[int] = ()  # rows to skip
    numbers: pd.Index | None = None  # of the other rows, once some are skipped

    @property
    def source(self) -> str:
        return self.file.source

    def read(self, longest_id: int) -> Rows:
        """`longest_id` is a first guess, in bytes."""
        self.width = min(longest_id, _LONG_ID) // 8 * 8 + 8
        rows = None
        while rows is None:
            try:
                rows = self._pass()
            except pd.errors.ParserError as error:
                raise self._explain(error) from error
        for column, codes in rows.codes.items():
            if not codes.all():
                row = rows.values.index[codes.argmin()]
                raise DGLError(f"{self.source}, row {row}: the column {column!r} is empty.")
            codes -= 1
        rows.ids = rows.ids[1:]
        return rows

    def _pass(self) -> Rows | None:
        """None if another pass is needed. The first of the ids is ""."""
        numbering = LongNumbering() if self._has_long_ids else Numbering(self.width)
        codes: dict[str, list[np.ndarray]] = {column: [] for column in self.ids}
        frames, blank = [], []
        for chunk in self._chunks():
            if not (occupied := _occupied(chunk, {*self.values})).all():
                blank += chunk.index[~occupied].tolist()
                chunk = chunk[occupied]
            for column in codes:
                own = self._whole_ids(chunk[column])
                if own is None or (found := numbering.codes(own)) is None:
                    return None
                codes[column].append(found)
            frames.append(chunk[list(self.values)])
        frame = pd.concat(frames)

        # Blank rows turn whole numbers into floats, and chunks may each be given another type.
        if blank and self.values and self.numbers is None:
            self.blank, self.numbers = blank, frame.index
            return None
        if mixed := {name for name, column in frame.items() if self._is_text(column)} - self.text:
            self.text |= mixed
            return None
        if not len(frame):
            frame = frame.astype(np.float64)

        joined = {column: np.concatenate(parts) for column, parts in codes.items()}
        typed = numbering.texts()
        keeps_spaces = self.file.dialect.keeps_spaces
        stripped = np.array(typed if keeps_spaces else [*map(str.strip, typed)], dtype=object)
        if stripped.tolist() != typed:
            merged, stripped = pd.factorize(stripped)
            joined = {column: merged[each] for column, each in joined.items()}
        return Rows(self.source, pd.Index(stripped, dtype=object), joined, frame)

    @property
    def _has_long_ids(self) -> bool:
        return self.width > _LONG_ID

    def _whole_ids(self, column: pd.Series) -> np.ndarray | None:
        """The ids as bytes. If `width` has cut one short, it grows, and the result is None."""
        if self._has_long_ids:
            if (runs_on := column.map(lambda cell: len(cell) > _LONG_ID and b"\n" in cell)).any():
                raise DGLError(
                    f"{self.source}, row {runs_on.idxmax()}: the id in the column {column.name!r} "
                    "runs on over many lines. Is a quote left open?"
                )
            return column.to_numpy()
        ids = np.ascontiguousarray(column.to_numpy(), f"S{self.width}")
        if ids.view(np.uint8)[self.width - 1 :: self.width].any():
            self.width *= 4
            return None
        return ids

    def _is_text(self, column: pd.Series) -> bool:
        """Whether a column must be read as text, though pandas has given it a type."""
        has_fractions = column.dtype.kind == "f" and column.notna().any()
        return _is_mixed(column) or (has_fractions and self.decimal is None)

    def _chunks(self) -> Iterator[pd.DataFrame]:
        # Pandas drops cells past the last column in some rows without a word, so there are spare
        # columns to catch them. One byte of an unwanted cell tells whether it is empty.
        spare = list(range(len(self.columns), self.widest + 1))
        names = [*self.columns, *spare]
        types = dict.fromkeys({*names} - {*self.values}, "S1") | dict.fromkeys(self.text, "object")
        types |= dict.fromkeys(self.ids, f"S{self.width}")
        converters = dict.fromkeys(self.ids, str.encode) if self._has_long_ids else {}
        first_row = self.header_row + 1
        last_row = self.header_row
        with self.file.open() as file:
            list(islice(self._split(file), self.header_row))
            for chunk in pd.read_csv(
                body := _KeepingLastLine(file),
                sep=self.separator,
                decimal=self.decimal or ".",
                header=None,
                names=names,
                index_col=False,
                dtype={name: kind for name, kind in types.items() if name not in converters},
                converters=converters,
                keep_default_na=self.na_is_missing,
                na_values=[""],
                skipinitialspace=self.is_padded,
                skip_blank_lines=False,
                skiprows={row - first_row for row in self.blank},
                low_memory=False,
                chunksize=max(_CHUNK_BYTES // (self.width + 8 * len(names)), 1),
            ):
                if self.numbers is None:
                    chunk.index += first_row
                else:
                    chunk.index = self.numbers[chunk.index.to_numpy(np.int64)]
                if (excess := _occupied(chunk[spare])).any():
                    raise self._too_wide(chunk.index[excess.argmax()])
                last_row += len(chunk)
                yield chunk
        # After a line break within quotes, the last line is only a part of the last row.
        if body.last_line.strip() and body.last_line.count('"') % 2 == 0:
            short = re.sub(rf'"[^"]*"|[^ "{re.escape(self.separator)}]+', "x", body.last_line)
            count = len(next(self._split([short])))  # The csv module refuses long cells.
            if count < self.narrowest:
                raise DGLError(
                    f"{self.source}, row {last_row}: the file is cut off, after {count} of this "
                    f"row's {self.narrowest} cells. If the row is whole, end it with a line break."
                )

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.is_padded)

    def _too_wide(self, row: int) -> DGLError:
        separator = self.file.dialect.separator or self.separator
        return DGLError(
            f"{self.source}, row {row}: there are more cells than the {len(self.columns)} of the "
            f"header. A cell that contains {separator!r} needs double quotes around it, and a "
            "column of row names needs a cell in the header."
        )

    def _explain(self, error: pd.errors.ParserError) -> DGLError:
        if found := re.search(r"fields in line (\d+)", str(error)):
            return self._too_wide(self.header_row + int(found[1]))
        if found := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            row = self.header_row + int(found[1]) + 1
            return DGLError(f"{self.source}, row {row}: a quote is never closed.")
        return DGLError(f"{self.source} cannot be read: {error}")


class _KeepingLastLine(io.TextIOBase):
    """`last_line` is what has been read since the last line break."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self.last_line = file, ""

    def read(self, size: int | None = -1) -> str:
        text = self._file.read(-1 if size is None else size)
        self.last_line = (self.last_line + text).rpartition("\n")[2]
        return text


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
