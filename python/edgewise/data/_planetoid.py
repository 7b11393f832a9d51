"""Reads the Planetoid format.

`allx` and `ally` hold the features and one-hot labels of the first nodes, and `x` and `y` those of
the training nodes, which come first of all. `tx` and `ty` hold the test nodes' in the order of
`test.index`. `graph` maps each node to its neighbours.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edgewise.data._pickles import read_pickle
from edgewise.errors import DGLError

_TABLES = ("x", "y", "tx", "ty", "allx", "ally")
_VALIDATION_NODES = 500  # those after the training nodes
_MOST_ENTRIES = 2**31  # of the dense features: a damaged shape must not fill the memory


class Planetoid(NamedTuple):
    src: torch.Tensor
    dst: torch.Tensor
    ndata: dict[str, torch.Tensor]
    num_classes: int


def file_names(name: str) -> list[str]:
    return [f"ind.{name}.{part}" for part in (*_TABLES, "graph", "test.index")]


def read(folder: Path, name: str) -> Planetoid:
    *table_files, graph_file, test_file = (folder / file for file in file_names(name))
    neighbours = _read_graph(graph_file)
    count = len(neighbours)
    x, y, tx, ty, allx, ally = tables = [_read_table(file, count) for file in table_files]
    if not (
        len(x) == len(y) <= len(allx) == len(ally) <= count - len(tx)
        and len(tx) == len(ty)
        and x.shape[1] == tx.shape[1] == allx.shape[1]
        and y.shape[1] == ty.shape[1] == ally.shape[1]
    ):
        shapes = ", ".join(f"{n} {tuple(t.shape)}" for n, t in zip(_TABLES, tables, strict=True))
        raise DGLError(
            f"The files ind.{name}.* in {folder} do not belong together: {count} nodes, {shapes}."
        )
    test = _read_test_ids(test_file, len(tx), range(len(allx), count))

    # Citeseer has nodes in neither table. They get no words and class 0, and are in no split.
    features = torch.zeros(count, allx.shape[1], dtype=torch.float32)
    labels = torch.zeros(count, dtype=torch.int64)
    features[: len(allx)], features[test] = allx, tx
    labels[: len(allx)], labels[test] = ally.argmax(1), ty.argmax(1)
    totals = features.sum(1, keepdim=True)
    features *= torch.where(totals == 0, 0, totals.reciprocal())

    nodes = torch.arange(count)
    ndata = {
        "train_mask": nodes < len(y),
        "val_mask": (len(y) <= nodes) & (nodes < min(len(y) + _VALIDATION_NODES, len(allx))),
        "test_mask": torch.isin(nodes, test),
        "label": labels,
        "feat": features,
    }
    src = torch.tensor([u for u, row in enumerate(neighbours) for _ in row], dtype=torch.int64)
    dst = torch.tensor([v for row in neighbours for v in row], dtype=torch.int64)
    return Planetoid(src, dst, ndata, ally.shape[1])


def _read_graph(path: Path) -> list[dict[int, None]]:
    """Each node's distinct neighbours, in the order in which either end first names the tie."""
    lists = read_pickle(path)
    if not isinstance(lists, dict) or not all(isinstance(row, list) for row in lists.values()):
        raise DGLError(f"{path} does not map nodes to lists of neighbours.")
    neighbours: list[dict[int, None]] = [{} for _ in lists]
    for u, row in lists.items():
        for node in (u, *row):
            if type(node) is not int or not 0 <= node < len(lists):
                raise DGLError(f"{path} has {len(lists)} nodes, but names a node {node!r}.")
        for v in row:
            neighbours[u][v] = neighbours[v][u] = None
    return neighbours


def _read_table(path: Path, count: int) -> torch.Tensor:
    table = read_pickle(path)
    shape: tuple[int, ...] = getattr(table, "shape", ())
    if len(shape) != 2 or shape[1] == 0:
        raise DGLError(f"{path} does not hold a matrix.")
    if max(shape[0], count) * shape[1] > _MOST_ENTRIES:
        raise DGLError(f"{path} has the shape {shape}, past the limit of 2**31 entries.")
    dense = table if isinstance(table, np.ndarray) else table.toarray()
    return torch.from_numpy(dense.astype(np.float32))


def _read_test_ids(path: Path, wanted: int, allowed: range) -> torch.Tensor:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise DGLError(f"{path} cannot be read as UTF-8 text: {error}.") from error
    ids: dict[int, int] = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line:
            continue
        if not (line.isdecimal() and len(line) < 19 and int(line) in allowed):
            raise DGLError(
                f"{path}, line {number}: {line[:40]!r} is not the id of a test node, "
                f"a whole number from {allowed.start} to {allowed.stop - 1}."
            )
        if (first := ids.setdefault(int(line), number)) != number:
            raise DGLError(f"{path}, line {number}: node {line} is already on line {first}.")
    if len(ids) != wanted:
        raise DGLError(f"{path} lists {len(ids)} nodes, but there are features for {wanted}.")
    return torch.tensor(list(ids), dtype=torch.int64)
