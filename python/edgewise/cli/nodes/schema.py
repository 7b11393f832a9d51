"""How a run's tables are read, and how they are joined into one graph."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
import torch

from edgewise.cli.columns import Columns, Encoded
from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.edges import EdgeFormat, EdgeSet
from edgewise.cli.nodes.graph import NodeGraph


@dataclass
class Schema:
    """Without types, all nodes have the type ""."""

    id_columns: dict[str, str]  # for each type that has a table, with the labelled one first
    columns: dict[str, Columns]  # for the same types
    edges: list[EdgeFormat]
    directed: bool = False

    def stored(self) -> Stored:
        """What `load` makes this schema from."""
        columns = {name: each.stored().settings for name, each in self.columns.items()}
        return Stored({**vars(self), "columns": columns, "edges": [*map(asdict, self.edges)]})

    @classmethod
    def load(cls, stored: Stored) -> "Schema":
        """The schema that was `stored`."""
        settings = stored.settings
        columns = {name: Columns.load(Stored(each)) for name, each in settings["columns"].items()}
        edges = [EdgeFormat(**each) for each in settings["edges"]]
        return cls(settings["id_columns"], columns, edges, settings["directed"])


def assemble(
    ids: dict[str, pd.Index],
    features: dict[str, Encoded],
    sets: list[EdgeSet],
    schema: Schema,
    device: torch.device,
) -> NodeGraph:
    """One graph of all types of node.

    Args:
        ids: The nodes by type, with the labelled type first.
        features: Those of the types that have a table.
        sets: The edges.
        schema: Says whether they are directed.
        device: Where the models run.
    """
    sizes = [len(each) for each in ids.values()]
    start, size = dict(zip(ids, np.cumsum([0, *sizes]), strict=False)), sum(sizes)
    relations, arrivals = [], []
    for (source, target), src, dst, weight in sets:
        src, dst = src + start[source], dst + start[target]
        # A loop would show a node its own label. The models see its own features anyway.
        kept = (src != dst) & (weight > 0)
        matrix = scipy.sparse.csr_array((weight[kept], (dst[kept], src[kept])), (size, size))
        if source == target and not schema.directed:  # whether it lists each edge once or twice
            matrix = matrix.maximum(matrix.T)
        relations.append(scipy.sparse.csr_array(matrix))
        arrivals.append(target)
        if source != target and not schema.directed:
            relations.append(scipy.sparse.csr_array(matrix.T))
            arrivals.append(source)
    incoming = [i for i, name in enumerate(arrivals) if name == next(iter(ids))]

    blocks = [
        features.get(name) or Columns().encode(None, pd.DataFrame(index=range(len(each))))
        for name, each in ids.items()
    ]
    words = scipy.sparse.csr_array(scipy.sparse.block_diag([block.words for block in blocks]))
    dense = scipy.linalg.block_diag(*(block.dense for block in blocks)).reshape(size, -1)
    return NodeGraph(ids, dense, words, relations, incoming, device)
