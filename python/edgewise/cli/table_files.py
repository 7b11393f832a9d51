"""Writes the commands' tables, and reads them again."""

import re
from pathlib import Path

import pandas as pd
import typer

from edgewise.io.atomic import atomic


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write `table` to `path`, whole or not at all, or to standard output."""
    text = table.map(_as_text).rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
    # Excel garbles UTF-8 without the mark, and some programs trip over it.
    contents = text.encode("ascii" if text.isascii() else "utf-8-sig")
    if path is None:
        typer.echo(contents, nl=False)
        return
    with atomic(path) as temporary:
        temporary.write_bytes(contents)


def read_written(path: Path) -> pd.DataFrame:
    """The cells of a table that `write_table` wrote to `path`, as text."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def _as_text(cell: object) -> object:
    """A spreadsheet would run what starts like a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")):
        return cell if re.fullmatch(r"[-+]\d+(\.\d+)?", cell) else "'" + cell
    return cell


def canonical(column: pd.Series) -> pd.Series:
    """The cells of `column` as text, with 1.0 written as 1."""
    from edgewise.data._tables import cells

    return cells.texts(column).str.replace(r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2", regex=True)
