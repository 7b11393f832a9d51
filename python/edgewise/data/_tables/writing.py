"""Writes a table in the format that its name asks for."""

import importlib.util
import io
import os
import re
from pathlib import PurePath
from typing import Any

import pandas as pd

from edgewise.data._tables import cells
from edgewise.errors import DGLError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_PACKAGES = {".parquet": "pyarrow", ".pq": "pyarrow", ".xlsx": "openpyxl"}
_NOT_WRITTEN = {".xls", ".xlsm", ".ods", ".mtx", ".gml", ".graphml", ".feather", ".tar", ".zst"}
_NOT_WRITTEN |= {".npy", ".npz", ".pt", ".pkl", ".h5", ".html", ".xml"}
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767


def check_writable(name: str | os.PathLike[str]) -> None:
    """Refuse a name whose format cannot be written, before the work is done."""
    suffix, compression = _format(name)
    if suffix in _NOT_WRITTEN or (compression and suffix in _PACKAGES):
        raise DGLError(
            f"{name}: tables are written as .csv, .tsv, .jsonl or .json, which may be compressed, "
            "or as .parquet or .xlsx."
        )
    if suffix in _PACKAGES and importlib.util.find_spec(_PACKAGES[suffix]) is None:
        raise DGLError(f"{name}: writing it needs another package: pip install 'edgewise[tables]'")


def table_bytes(frame: pd.DataFrame, name: str | os.PathLike[str] = "") -> bytes:
    """The contents of a file with this name. It is CSV unless the suffix names another format."""
    check_writable(name)
    suffix, compression = _format(name)
    out = io.BytesIO()
    if suffix in (".parquet", ".pq"):
        frame.to_parquet(out, index=False)
    elif suffix == ".xlsx":
        _write_workbook(frame, out, name)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        lines = suffix != ".json"
        frame.to_json(
            out, orient="records", lines=lines, double_precision=15, compression=compression
        )
    else:
        guarded = frame.apply(lambda c: c.map(_as_text) if cells.is_text(c) else c)
        guarded = guarded.rename(columns=_as_text)
        words = (cell for _, c in guarded.items() if cells.is_text(c) for cell in c.unique())
        is_ascii = all(str(cell).isascii() for cell in (*guarded.columns, *words))
        guarded.to_csv(
            out,
            sep="\t" if suffix in (".tsv", ".tab") else ",",
            index=False,
            lineterminator="\n",
            # Excel garbles UTF-8 without the mark, and some programs trip over it.
            encoding="ascii" if is_ascii else "utf-8-sig",
            compression=compression,
        )
    return out.getvalue()


def _format(name: str | os.PathLike[str]) -> tuple[str, dict[str, str] | None]:
    """The format's suffix, and pandas' option for the compression."""
    path = PurePath(name)
    if (method := _COMPRESSIONS.get(path.suffix.lower())) is None:
        return path.suffix.lower(), None
    suffix = PurePath(path.stem).suffix.lower()
    inner = {"archive_name": path.stem + ("" if suffix else ".csv")} if method == "zip" else {}
    return suffix, {"method": method, **inner}


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run what starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if is_formula and not re.fullmatch(r"[-+]\d+(\.\d+)?", cell) else cell


def _write_workbook(frame: pd.DataFrame, out: io.BytesIO, name: str | os.PathLike[str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) > _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise DGLError(
            f"{name}: a sheet holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} cells, but the "
            f"table has {len(frame):,} of {frame.shape[1]:,}. Write .csv or .parquet."
        )
    rows = [frame.columns.tolist(), *frame.astype(object).where(frame.notna(), None).to_numpy()]
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _EXCEL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise DGLError(f"{name}: a sheet cannot hold {cells.shown(text)}. Write .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        return cell

    for row in rows:
        sheet.append([as_cell(value) for value in row])
    book.save(out)
