"""Graphs and their labels in DGL's file format."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence

from torch import Tensor

from edgewise._kernels.files import FORMAT_NAMES, FileName, read_graphs, write_graphs
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.io.records import GraphBuilder, record_of


def save_graphs(
    filename: FileName,
    g_list: DGLGraph | Iterable[DGLGraph],
    labels: Mapping[str, Tensor] | None = None,
    formats: str | Sequence[str] | None = None,
) -> None:
    """Write graphs, their features and a dict of further tensors to a file that DGL reads too.

    An existing file is replaced only once the new one is whole.

    Args:
        filename: The file to write. Missing folders are made.
        g_list: One graph or several, on any device.
        labels: Further tensors by name, such as a row for each graph. By default there are none.
        formats: The sparse formats to store, among "coo", "csr" and "csc". By default it is the one
            that each graph was made in.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.save_graphs("graphs.bin", [g, g], {"y": torch.tensor([0, 1])})
    """
    graphs = list(g_list) if isinstance(g_list, Iterable) else [g_list]
    for graph in graphs:
        if not isinstance(graph, DGLGraph):
            raise DGLError(
                "save_graphs: g_list must be a DGLGraph or a list of them, "
                f"but holds a {type(graph).__name__}."
            )
    if not (labels is None or isinstance(labels, Mapping)):
        raise DGLError(
            f"save_graphs: labels must be a dict of tensors, not a {type(labels).__name__}."
        )
    wanted = list(dict.fromkeys([formats] if isinstance(formats, str) else formats or ()))
    if any(name not in FORMAT_NAMES for name in wanted):
        raise DGLError(f"save_graphs: formats must be among {FORMAT_NAMES}, not {formats!r}.")
    write_graphs(filename, len(graphs), (record_of(g, wanted) for g in graphs), labels or {})


def load_graphs(
    filename: FileName, idx_list: Iterable[int] | None = None
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    """Read the graphs and the labels of a file, onto the CPU.

    Args:
        filename: A file that `save_graphs` wrote, in Edgewise or in DGL.
        idx_list: The positions of the graphs to read; as in DGL, an empty list picks all. The
            labels are always whole. By default all graphs are read.

    Returns:
        (a list of the graphs, a dict of the labels).

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.save_graphs("graphs.bin", [g, g], {"y": torch.tensor([0, 1])})
    >>> graphs, labels = dgl.load_graphs("graphs.bin")
    >>> len(graphs), labels
    (2, {'y': tensor([0, 1])})
    """
    try:
        indices = [] if idx_list is None else [operator.index(i) for i in idx_list]
    except TypeError:
        raise DGLError(
            f"load_graphs: idx_list must be a list of integers, not {idx_list!r:.60}."
        ) from None
    name = os.fsdecode(filename)

    def choose(count: int) -> Iterable[int]:
        for index in indices:
            if not 0 <= index < count:
                raise DGLError(
                    f"load_graphs: {index} in idx_list is out of bounds. "
                    f"The number of graphs in {name} is {count}."
                )
        return indices or range(count)

    return read_graphs(filename, choose, GraphBuilder(name))


def load_labels(filename: FileName) -> dict[str, Tensor]:
    """Read the labels of a file that `save_graphs` wrote, and none of its graphs.

    Args:
        filename: The file of graphs.

    Returns:
        The labels by name.

    >>> dgl.save_graphs("graphs.bin", [dgl.graph(([0], [1]))], {"y": torch.tensor([1])})
    >>> dgl.data.utils.load_labels("graphs.bin")
    {'y': tensor([1])}
    """
    return read_graphs(filename, lambda _: (), lambda _: None)[1]
