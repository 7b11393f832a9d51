"""A folder of the TU collection (Morris et al., 2020), as tables of graphs, nodes and edges."""

from pathlib import Path

import numpy as np
import pandas as pd

from edgewise.data._files import read_numbers
from edgewise.data._tables import Dialect
from edgewise.data._tables.formats import Sheet, as_sheet
from edgewise.data._tables.text import Text
from edgewise.errors import DGLError


def read_tu_folder(folder: Path, regression: bool) -> tuple[Sheet, Sheet, Sheet]:
    """The graphs' columns other than their ids are labels. With `regression`, attributes are."""
    found = [*folder.glob("*_A.txt")] or [*folder.glob("*/*_A.txt")]
    if len(found) != 1:
        raise DGLError(f"{folder} is no TU folder: it has {len(found)} files like NAME_A.txt.")
    stem = str(found[0]).removesuffix("_A.txt")

    def columns(part: str, count: int) -> pd.DataFrame:
        """An optional file, which has a row for each of so many things."""
        if not (path := Path(f"{stem}_{part}.txt")).exists():
            return pd.DataFrame(index=range(count))
        numbers = read_numbers(path, np.float64)
        if len(numbers) != count:
            raise DGLError(f"{path} has {len(numbers):,} rows, but should have {count:,}.")
        name = part.partition("_")[2].removesuffix("s")
        names = [f"{name} {i + 1}" for i in range(numbers.shape[1])]
        return pd.DataFrame(numbers, columns=names if len(names) > 1 else [name]).convert_dtypes()

    def features(thing: str, count: int) -> list[pd.DataFrame]:
        kinds = "kind" + columns(f"{thing}_labels", count).astype(str)  # They measure nothing.
        return [
            kinds.rename(columns=lambda name: name.replace("label", "kind")),
            columns(f"{thing}_attributes", count),
        ]

    def sheet(source: str, *frames: pd.DataFrame) -> Sheet:
        return as_sheet(Text(source, Dialect()), pd.concat(frames, axis=1))

    indicator = f"{stem}_graph_indicator.txt"
    owners = read_numbers(Path(indicator), columns=1)[:, 0]
    if not len(owners) or owners.max() - owners.min() >= len(owners):
        raise DGLError(f"{indicator} does not number the graphs one by one.")
    first = min(owners.min(), 1)  # a few people count from 0
    graphs = pd.DataFrame({"graph_id": np.arange(owners.min(), owners.max() + 1)})
    nodes = pd.DataFrame({"graph_id": owners, "node_id": np.arange(len(owners)) + first})
    edges = pd.DataFrame(read_numbers(found[0], columns=2), columns=["src", "dst"])
    has_attributes = Path(f"{stem}_graph_attributes.txt").exists()
    part = "graph_attributes" if regression and has_attributes else "graph_labels"
    return (
        sheet(f"{stem}_{part}.txt", graphs, columns(part, len(graphs))),
        sheet(indicator, nodes, *features("node", len(nodes))),
        sheet(str(found[0]), edges, *features("edge", len(edges))),
    )
