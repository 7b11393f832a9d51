"""Numbers and vectors from columns of text, whose index holds their rows in the file."""

import ast
import io
import re
from typing import Any

import numpy as np
import pandas as pd

from edgewise.errors import DGLError

MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?"})
"""What people write, in any case, in place of a number that they do not have."""

_THOUSANDS = {".": ",", ",": "."}  # by the decimal mark
_SPACES = " '\u00a0\u202f\u2019"  # and apostrophes: all of these group digits somewhere
# pandas skips a thousands separator wherever it stands, and would read 1,5 as 15.
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(inf|(?=[{mark}]?\d)([1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+|\d*)"
        rf"([{mark}]\d*)?(e[-+]?\d+)?)",
        re.ASCII | re.IGNORECASE,
    )
    for mark, thousands in _THOUSANDS.items()
}
_PLAINLY = str.maketrans("\u2212", "-", _SPACES)


def bad_cell(source: str, column: pd.Series, row: int, problem: str) -> DGLError:
    cell = shown(column.fillna("")[row] if is_text(column) else column[row])
    return DGLError(f"{source}, row {row}: {cell} in the column {column.name!r} {problem}")


def shown(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O"


def texts(column: pd.Series) -> pd.Series:
    """The cells without the space around them and with their accents composed. Empty is ""."""
    return column.astype("string").fillna("").str.strip().str.normalize("NFC").astype(object)


def canonical(column: pd.Series) -> pd.Series:
    """`texts`, with one spelling for equal numbers: 1.0 is 1, and 2.50 is 2.5. 007 stays."""
    cells = texts(column)
    fractions = (cell for cell in cells.unique() if re.fullmatch(r"-?(0|[1-9]\d*)\.\d*0", cell))
    shorter = {cell: cell.rstrip("0").removesuffix(".") for cell in fractions}
    return cells.map(lambda cell: shorter.get(cell, cell)).astype(object) if shorter else cells


def filled(column: pd.Series) -> pd.Series:
    """The cells of a column of text that are neither empty nor a word for "missing"."""
    cells = column.dropna().astype(str).str.strip()
    return cells[~cells.str.lower().isin(MISSING | {""})]


def marks(cell: str) -> str:
    """The decimal marks under which the cell is a number."""
    return "".join(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell))


def numbers(
    source: str, column: pd.Series, decimal: str | None, fix: str, is_named: bool = False
) -> pd.Series | None:
    """The column as numbers with NaN for missing ones, or None if it holds anything else.

    `decimal` settles how 1,234 and 1.234 are read where the column itself leaves that open.
    If the user named it, a number with the other mark is refused.
    """
    if not is_text(column):
        return column
    cells = filled(column)
    distinct = cells.unique().tolist()
    possible = [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, distinct))]
    if not possible:
        return None
    if is_named and decimal not in possible:
        row = cells.map(lambda cell: str(decimal) in marks(cell)).idxmin()
        raise bad_cell(source, column, row, f"is no number with the decimal mark {decimal!r}.")
    mark = decimal if decimal in possible else possible[0]
    if len(possible) > 1 and decimal is None and (open_ := cells.str.contains("[.,]")).any():
        problem = f"may have a decimal mark or a thousands separator. {fix}"
        raise bad_cell(source, column, open_.idxmax(), problem)
    lines = io.StringIO("\n".join(["values", *cells]).translate(_PLAINLY))
    options: dict[str, Any] = {"decimal": mark, "thousands": _THOUSANDS[mark]}
    values = pd.read_csv(lines, sep=";", low_memory=False, **options)["values"]
    if is_text(values):  # There are no cells, or whole numbers beyond 64 bits.
        lines.seek(0)
        values = pd.read_csv(lines, sep=";", dtype=np.float64, **options)["values"]
    return values.set_axis(cells.index).rename(column.name).reindex(column.index)


def vectors(source: str, column: pd.Series) -> np.ndarray:
    """An array with a row for each cell, from text such as "1,2", "[1 2]" or "[[1,2],[3,4]]"."""
    if (negative := column.astype(str).str.fullmatch(r"\([\d.]+\)")).any():
        raise bad_cell(source, column, negative.idxmax(), "may be negative. Write it with a sign.")
    flat = [re.sub(r"(?s)^[\[(](.*)[\])]$", r"\1", str(cell).strip()) for cell in column]
    whole = not any(re.search(r"[^\d\s,+-]", cell) for cell in flat)
    try:
        if all(map(str.strip, flat)):
            return np.loadtxt(
                (cell.replace("\n", " ") for cell in flat),
                dtype=np.int64 if whole else np.float64,
                delimiter="," if "," in flat[0] else None,
                comments=None,
                ndmin=2,
            )
    except ValueError:  # nested, boolean or wrong: the slow way says which
        pass
    arrays: list[np.ndarray] = []
    for row, cell in column.items():
        array = _literal(cell)
        if array is None:
            raise bad_cell(source, column, row, "is neither a number nor a list of numbers.")
        if arrays and array.shape != arrays[0].shape:
            problem = f"has the shape {array.shape}, but the cells above have {arrays[0].shape}."
            raise bad_cell(source, column, row, problem)
        arrays.append(array)
    return np.stack(arrays)


def _literal(cell: object) -> np.ndarray | None:
    try:
        array = np.array(ast.literal_eval(str(cell).strip()))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return array if array.dtype.kind in "biufc" else None
