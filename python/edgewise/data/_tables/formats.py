"""Tables in other formats than delimited text.

A library reads each, and the result is handed on as CSV, so that ids, numbers and errors are the
same in every format.
"""

import datetime
import io
import json
from dataclasses import dataclass, replace
from typing import IO, Any, Literal

import numpy as np
import pandas as pd

from edgewise.data._tables.files import open_bytes
from edgewise.data._tables.text import Dialect, Text
from edgewise.errors import DGLError

Part = Literal["nodes", "edges"]

_MOST_MATRIX_NODES = 50_000_000
_FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "a spreadsheet"),
    **dict.fromkeys([".jsonl", ".ndjson"], "JSON Lines"),
    ".json": "a JSON list of objects",
    ".mtx": "Matrix Market",
    ".gml": "GML",
    ".graphml": "GraphML",
}


@dataclass
class Sheet:
    """A table's text, and what its format says besides."""

    text: Text
    header: list[str] | None = None  # if the format names the columns, and the text does not
    name: str = ""  # in a workbook
    nodes: tuple[pd.Index, pd.Index] | None = None  # all that may be a source, or a destination
    is_undirected: bool = False


def read_sheets(source: str, dialect: Dialect, part: Part) -> list[Sheet]:
    """The file's tables, by its suffix. Of a graph file, that is the `part`."""
    with open_bytes(source) as (file, suffix):
        if suffix not in _FORMATS:
            return [Sheet(Text(source, dialect))]
        contents = io.BytesIO(file.read())
    kind = _FORMATS[suffix]
    try:
        return _read(Text(source, dialect), contents, kind, part)
    except ImportError as error:
        fix = "pip install 'edgewise[tables]'" if suffix not in (".xls", ".ods") else error
        raise DGLError(f"{source}: reading {kind} needs another package: {fix}") from error
    except Exception as error:  # every library has its own
        raise DGLError(f"{source} cannot be read as {kind}: {error}") from error


def _read(file: Text, contents: IO[bytes], kind: str, part: Part) -> list[Sheet]:
    if kind == "a spreadsheet":
        book = pd.read_excel(contents, None, header=None, dtype=object, na_filter=False)
        return [Sheet(_as_csv(file, grid), name=name) for name, grid in book.items() if grid.size]
    if kind == "Parquet":
        frame = pd.read_parquet(contents, dtype_backend="numpy_nullable")
        if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
            frame = frame.reset_index(
                names=[n or "" for n in frame.index.names], allow_duplicates=True
            )
        return [as_sheet(file, frame)]
    if kind == "Matrix Market":
        return [_matrix(file, contents)]
    if kind in ("GML", "GraphML"):
        return [_graph(file, contents, kind, part)]
    # pandas' own reader would round large ids in a column with gaps.
    with Text(file.source, replace(file.dialect, separator=None)).open() as text:
        lines = kind == "JSON Lines"
        rows = [_json_line(*each) for each in enumerate(text, 1)] if lines else json.load(text)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError('each row must be an object, such as {"src": 1, "dst": 2}.')
    return [as_sheet(file, pd.DataFrame(rows, dtype=object))]


def _json_line(number: int, line: str) -> object:
    try:
        return json.loads(line.strip() or "{}")
    except json.JSONDecodeError as error:
        raise ValueError(f"row {number}, character {error.pos + 1}: {error.msg}.") from error


def _matrix(file: Text, contents: IO[bytes]) -> Sheet:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array, tril

    data = contents.read()
    height, width, _, _, _, symmetry = mminfo(io.BytesIO(data))
    if max(height, width) > _MOST_MATRIX_NODES:
        raise ValueError(f"it is {height:,} by {width:,}, but the limit is {_MOST_MATRIX_NODES:,}.")
    matrix = coo_array(mmread(io.BytesIO(data)))
    if is_undirected := symmetry == "symmetric":
        matrix = tril(matrix)  # as the file lists it
    frame = pd.DataFrame(
        {"source": matrix.row + 1, "target": matrix.col + 1, "weight": matrix.data}
    )
    rows, columns = (pd.Index([*map(str, range(1, n + 1))], dtype=object) for n in (height, width))
    return replace(as_sheet(file, frame), nodes=(rows, columns), is_undirected=is_undirected)


def _graph(file: Text, contents: IO[bytes], kind: str, part: Part) -> Sheet:
    import networkx as nx

    if kind == "GraphML":
        g = nx.read_graphml(contents)
    else:
        g = nx.parse_gml(contents.read().decode(file.dialect.encoding or "utf-8-sig"), label="id")
        labels = nx.get_node_attributes(g, "label")
        if len({*labels.values()}) == len(g):  # then they are the names by which people know them
            g = nx.relabel_nodes(g, {node: g.nodes[node].pop("label") for node in labels})
    if part == "nodes":
        keys, rows = ["id"], list(g.nodes(data=True))
    else:
        keys, rows = ["source", "target"], list(g.edges(data=True))
    defaults = g.graph.get("node_default" if part == "nodes" else "edge_default", {})
    ids = pd.DataFrame([row[:-1] for row in rows], columns=keys, dtype=object)
    attributes = pd.DataFrame([defaults | row[-1] for row in rows], dtype=object)
    nodes = pd.Index([str(node).strip() for node in g], dtype=object)
    attributes = attributes.rename(columns={key: f"{key}.1" for key in keys})
    sheet = as_sheet(file, pd.concat([ids, attributes], axis=1))
    return replace(sheet, nodes=(nodes, nodes), is_undirected=not g.is_directed())


def as_sheet(file: Text, frame: pd.DataFrame) -> Sheet:
    """The `frame` that was read from `file`."""
    return Sheet(_as_csv(file, frame), [str(name).strip() for name in frame.columns])


def _as_csv(file: Text, frame: pd.DataFrame) -> Text:
    decimal = file.dialect.decimal or "."

    def as_cell(value: Any) -> Any:
        if isinstance(value, np.ndarray):  # NumPy would leave out the middle of a long one
            return [
                each.tolist() if isinstance(each, np.ndarray) else each for each in value.tolist()
            ]
        if isinstance(value, datetime.timedelta):
            value = value.total_seconds()
        if isinstance(value, float) and not np.isnan(value):
            return str(value).replace(".", decimal)
        return value

    columns = {
        place: pd.Series([*map(as_cell, column)], column.index, dtype=object)
        if column.dtype == object
        or column.dtype.kind == "m"
        or (column.dtype.kind == "f" and decimal != ".")
        else column
        for place, (_, column) in enumerate(frame.items())
    }
    out = io.BytesIO()
    # With both characters as the line's end, a cell that holds either is quoted.
    pd.DataFrame(columns).to_csv(out, header=False, index=False, lineterminator="\r\n")
    return Text(file.source, replace(file.dialect, separator=","), out.getvalue())
