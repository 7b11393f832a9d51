"""What a run keeps of its training graph, and how it knows that graph again."""

import numpy as np
import pandas as pd

from edgewise.cli.model_file import Stored
from edgewise.cli.nodes.graph import Known, NodeGraph
from edgewise.data._tables import positions

_LANDMARKS = 1000


def remember(graph: NodeGraph, known: Known) -> Stored:
    """The ids of `graph`, its `known` labels, and some of its edges."""
    edges = np.stack(graph.merged.nonzero(), 1)
    arrays = {
        "labelled": np.flatnonzero(known.is_labelled),
        "labels": known.labels[known.is_labelled],
        "landmarks": edges[:: len(edges) // _LANDMARKS + 1],
    }
    return Stored({"ids": {name: ids.tolist() for name, ids in graph.ids.items()}}, arrays)


def recall(data: Stored, graph: NodeGraph) -> Known | None:
    """What the `data` from `remember` says about `graph`, which may have grown or changed.

    None if it is another graph, where the same ids mean other nodes.
    """
    parts, start = [], 0
    for name, ids in graph.ids.items():
        found = positions(ids, pd.Index(data.settings["ids"][name], dtype=object))
        parts.append(np.where(found < 0, -1, found + start))
        start += len(ids)
    now = np.concatenate(parts)  # the number in `graph` of each node of the training graph

    if len(landmarks := now[data.arrays["landmarks"]]):
        u, v = landmarks[(landmarks >= 0).all(1)].T
        kept = np.count_nonzero(graph.merged[u, v] + graph.merged[v, u]) if len(u) else 0
        if 2 * kept <= len(u):
            return None
    labelled, labels = now[data.arrays["labelled"]], data.arrays["labels"]
    known = Known.nothing(graph.size, labels.shape[1])
    known.labels[labelled[labelled >= 0]] = labels[labelled >= 0]
    known.is_labelled[labelled[labelled >= 0]] = True
    known.places[now[now >= 0]] = np.flatnonzero(now >= 0)
    return known
