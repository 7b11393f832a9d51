"""Writes the commands' tables, and reads them again."""

import sys
from pathlib import Path

import pandas as pd
import typer

from edgewise.data._tables import Dialect, Table, table_bytes
from edgewise.io.atomic import atomic


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """Write `table` as the suffix of `path` says, whole or not at all, or to standard output."""
    contents = table_bytes(table, path or "")
    if path is None:
        show(contents)
        return
    with atomic(path) as temporary:
        temporary.write_bytes(contents)


def show(contents: bytes) -> None:
    """Write the `contents` of a UTF-8 file to standard output. In a notebook that takes text."""
    typer.echo(
        contents if hasattr(sys.stdout, "buffer") else contents.decode("utf-8-sig"), nl=False
    )


def read_written(path: Path) -> pd.DataFrame:
    """The cells of a table that `write_table` wrote to `path`, as text."""
    table = Table(path, Dialect())
    return table.read((), table.columns, table.columns).values
