"""One file of a CSV data set: its ids, and its features as a parser makes them."""

import contextlib
import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from edgewise.data._csv_meta import Graphs, Meta
from edgewise.data._tables import Dialect, Table, cells
from edgewise.data._tables.formats import Sheet
from edgewise.data._tables.text import Text
from edgewise.data.csv_dataset_base import DefaultDataParser, Parser
from edgewise.errors import DGLError, DGLWarning

_SETTING = "`{}: {}` in meta.yaml"
_MOST_COMMAS = 5  # in one number
_PAIR = r"[-+]?\d+(?:\.\d{3})*,\d*(?:[eE][-+]?\d+)?"  # that may be one number too


class File:
    """A table whose header has been found. `read` fills `rows` and `features`.

    `ids` are the columns for `id_fields`. `graph_column` is None if the file has none.
    """

    def __init__(
        self, folder: Path, meta: Meta, entry: Graphs, id_fields: Sequence[str], keeps_spaces: bool
    ) -> None:
        self._meta, self.keeps_spaces = meta, keeps_spaces
        table, self._is_as_named = _open(folder / entry.file_name, meta, id_fields, keeps_spaces)
        self._table = table
        self.ids = [
            field if field in table.columns else table.require(field) for field in id_fields
        ]
        self._graph_field = field = entry.graph_id_field
        self.graph_column = field if field in table.columns else None
        if field and not self.graph_column:
            with contextlib.suppress(DGLError):  # Several columns that are like it are features.
                self.graph_column = table.find(field)

    def read(self, parser: Parser | None, has_graphs: bool) -> None:
        """Unless the data set `has_graphs`, a column such as GraphID is a feature, as in DGL."""
        table = self._table
        if not has_graphs and self.graph_column != self._graph_field:
            self.graph_column = None
        keys = [c for c in table.columns if c in self.ids or c == self.graph_column]
        others = [column for column in table.columns if column not in keys]
        self.rows = table.read(keys, others, na_is_missing=True, check_footer=False)
        self.features = self._parse(parser)

    def refuse_footer(self) -> None:
        """Raise if the last row looks like totals."""
        self._table.refuse_footer(self.rows)

    def _parse(self, parser: Parser | None) -> dict[str, Tensor]:
        frame, source = self.rows.values, self.rows.source
        # A parser that was written for DGL expects the text of a file that DGL can read.
        if parser is None or self._meta.decimal or not self._is_as_named:
            columns = {name: self._numbers(column) for name, column in frame.items()}
            frame = pd.DataFrame(columns, index=frame.index)
        if parser is None:
            frame.attrs["source"] = source
            parsed: object = DefaultDataParser()(frame)
        else:
            parsed = parser(frame.reset_index(drop=True))
        if not isinstance(parsed, Mapping):
            raise DGLError(f"{source}: the parser must return a dict, not {type(parsed).__name__}.")
        return {name: self._tensor(name, value) for name, value in parsed.items()}

    def _numbers(self, column: pd.Series) -> pd.Series:
        """Text that spells numbers becomes them, unless DGL reads vectors there."""
        if not cells.is_text(column) or self._holds_vectors(column):
            return column
        numbers = self._table.numbers(column)
        return column if numbers is None else numbers

    def _holds_vectors(self, column: pd.Series) -> bool:
        """To DGL, "1,5" and "35,175.5" are pairs. The cells' form decides, and not their digits."""
        text, decimal = cells.filled(column), self._meta.decimal
        commas = text.iloc[0].count(",") if len(text) else 0
        if not commas or decimal == ",":
            return False
        if commas > _MOST_COMMAS:
            return True
        are_grouped = text.str.fullmatch(rf"-?\d{{1,3}}(?:,\d{{3}}){{{commas}}}(?:\.\d+)?").all()
        if decimal == ".":
            return not all("." in cells.marks(cell) for cell in text.unique())
        # Between other separators than commas, 1.234,5 is how a number is written.
        pair = _PAIR if self._table.separator == "," else r"-?\d+,\d+"
        if not are_grouped and not text.str.fullmatch(pair).all():
            return False  # if they are no numbers either, the parser takes them for vectors
        if are_grouped:
            fix = _SETTING.format("decimal", '"."') + " for one number, or brackets for a vector."
        else:
            fix = _SETTING.format("decimal", '","') + ' for one number, or "." for a vector.'
        problem = f"may be one number or several. Write {fix}"
        doubt = cells.bad_cell(self.rows.source, column, text.index[0], problem)
        is_padded = text.str.contains(r",0\d+(?:,|$)").any()  # DGL cannot read 1,05
        if is_padded and not self._is_as_named:
            return False
        if is_padded or not self._is_as_named:
            raise doubt
        if are_grouped or self._table.separator != "," or text.str.contains(".", regex=False).any():
            warnings.warn(f"{doubt} It is read as a vector.", DGLWarning, stacklevel=2)
        return True

    def _tensor(self, name: str, value: object) -> Tensor:
        source = self.rows.source
        try:
            tensor = value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
        except (TypeError, ValueError) as error:
            raise DGLError(f"{source}: the feature {name!r} is not an array of numbers.") from error
        if tensor.shape[:1] != (len(self.rows),):
            raise DGLError(
                f"{source} has {len(self.rows)} rows, but the parser's {name!r} has the shape "
                f"{tuple(tensor.shape)}."
            )
        if tensor.dtype != torch.float64 or _are_large_integers_with_gaps(tensor):
            return tensor
        return tensor.float()


def _are_large_integers_with_gaps(values: Tensor) -> bool:
    """An empty cell turns a column of times or ids into floats, and float32 would round them."""
    if not (gaps := values.isnan()).any():
        return False
    known = values[~gaps]
    return known.equal(known.round()) and not known.equal(known.float().double())


def _open(
    path: Path, meta: Meta, id_fields: Sequence[str], keeps_spaces: bool
) -> tuple[Table, bool]:
    """The table, and whether it has the separator that meta.yaml names.

    A spreadsheet may have saved the file with another.
    """
    needed = len(set(id_fields))
    found = Dialect(None, meta.decimal, meta.encoding, _SETTING, keeps_spaces=keeps_spaces)
    as_named = dataclasses.replace(found, separator=meta.separator, usual_decimal=".")
    try:
        table = Table(path, as_named, id_fields, needed)
    except DGLError:
        # DGL reads CSV under any suffix, and many programs save it as .xls.
        with contextlib.suppress(DGLError):
            table = Table(Sheet(Text(str(path), as_named)), as_named, id_fields, needed)
            if table.recognised:
                return table, True
        raise
    if table.recognised:
        return table, True
    table = Table(path, found, id_fields, needed)
    return table, table.separator == meta.separator
