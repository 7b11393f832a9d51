"""The graphs of `--dataset`, with their own features and splits."""

import numpy as np
import pandas as pd
import scipy.sparse

from edgewise.cli.columns import Columns, Encoded
from edgewise.cli.columns.features import Counts
from edgewise.cli.nodes.edges import EdgeFormat, EdgeSet
from edgewise.cli.nodes.graph import Problem
from edgewise.cli.nodes.schema import Schema, assemble
from edgewise.cli.settings import Settings
from edgewise.cli.splits import Split
from edgewise.cli.targets import Classes
from edgewise.data import CitationGraphDataset, KarateClubDataset
from edgewise.errors import DGLError


def read_dataset(settings: Settings) -> tuple[Problem, Schema]:
    """The data set that `settings` name, and how tables like it are to be read."""
    name = settings.dataset or "karate"
    if name != "karate":
        g = CitationGraphDataset(name, raw_dir=settings.data_dir, verbose=False)[0]
        features = scipy.sparse.csr_array(g.ndata["feat"].numpy())
        split = Split(*(g.ndata[f"{part}_mask"].numpy() for part in Split._fields))
    elif settings.data_dir:
        raise DGLError("train: the karate club has no files. With --data-dir, name a --dataset.")
    else:
        # The club comes with labels only, so each member is a feature of their own.
        g = KarateClubDataset()[0]
        features = scipy.sparse.eye_array(g.num_nodes(), format="csr")
        turn = np.arange(g.num_nodes()) % 4
        split = Split(turn == 0, turn == 1, turn >= 2)

    counts = Counts(["feat"], [features.shape[1]], [1.0] * features.shape[1])
    schema = Schema(
        {"": "id"}, {"": Columns([counts])}, [EdgeFormat(["", ""], ends=["src", "dst"])]
    )
    ids = pd.Index([str(i) for i in range(g.num_nodes())], dtype=object)
    src, dst = (end.numpy() for end in g.edges())
    edges = EdgeSet(("", ""), src, dst, np.ones(len(src)))
    encoded = {"": Encoded(*counts.weigh(features))}
    graph = assemble({"": ids}, encoded, [edges], schema, settings.torch_device())

    labels = g.ndata["label"].numpy()
    target = Classes([str(i) for i in range(labels.max() + 1)])
    print(f"Data: {name}, {g.num_nodes():,} nodes, {g.num_edges():,} edges")
    return Problem(graph, target, target.one_hot(labels), split, settings), schema
