"""Many graphs, in the three forms that the models learn from."""

import hashlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse
import torch

from edgewise.cli.settings import Settings
from edgewise.cli.splits import Split
from edgewise.cli.targets import Target
from edgewise.graph import DGLGraph, graph

FINGERPRINT_SIZE = 2048


@dataclass
class Graphs:
    """The graphs lie one after another, with the nodes numbered within each."""

    node_counts: np.ndarray  # [graphs]
    edge_counts: np.ndarray  # [graphs]
    ends: np.ndarray  # [edges, 2]
    node_features: np.ndarray  # [nodes, width]
    edge_features: np.ndarray  # [edges, width]
    descriptors: np.ndarray  # [graphs, width]: numbers on any scale, or NaN
    fingerprints: scipy.sparse.csr_array  # [graphs, kinds * FINGERPRINT_SIZE]: counts

    def __len__(self) -> int:
        return len(self.node_counts)

    def digests(self) -> np.ndarray:
        """A number for each graph, by its descriptors and fingerprints. Stored runs rely on it."""
        counts = self.fingerprints.sorted_indices()
        found = []
        for descriptors, (start, end) in zip(
            self.descriptors, pairwise(counts.indptr), strict=True
        ):
            row = np.concatenate([descriptors, counts.indices[start:end], counts.data[start:end]])
            found.append(hashlib.blake2b(row.astype("<f4").tobytes(), digest_size=8).digest())
        return np.frombuffer(b"".join(found), "<i8")

    def batch(self, rows: np.ndarray) -> DGLGraph:
        """The graphs in these `rows` as one, whose nodes and edges have the feature "x"."""
        nodes, edges = _members(self.node_counts, rows), _members(self.edge_counts, rows)
        sizes, edge_counts = self.node_counts[rows], self.edge_counts[rows]
        ends = self.ends[edges] + np.repeat(sizes.cumsum() - sizes, edge_counts)[:, None]
        g = graph(tuple(torch.from_numpy(ends.T.copy())), num_nodes=len(nodes))
        g.set_batch_num_nodes(torch.from_numpy(sizes))
        g.set_batch_num_edges(torch.from_numpy(edge_counts))
        g.ndata["x"] = torch.from_numpy(self.node_features[nodes]).float()
        g.edata["x"] = torch.from_numpy(self.edge_features[edges]).float()
        return g


@dataclass
class Inputs:
    """The user's graphs, in the user's order."""

    graphs: Graphs
    keys: dict[str, np.ndarray]  # the columns that name them in a table of results
    usable: np.ndarray  # false for a molecule that could not be read


@dataclass
class Problem:
    """Graphs with their labels `y`, and what the user asked for."""

    graphs: Graphs
    target: Target
    y: np.ndarray
    split: Split
    settings: Settings

    def validation_error(self, predictions: np.ndarray) -> float:
        """The loss of `predictions` for the validation graphs."""
        return self.target.error(predictions, self.y[self.split.val])


def fit_scaling(descriptors: np.ndarray) -> np.ndarray:
    """The mean and the scale, by the training graphs' `descriptors`, that `scaled` needs."""
    values = np.ma.masked_invalid(np.arcsinh(descriptors, dtype=np.float64))
    deviation = values.std(0).filled(0)
    return np.stack([values.mean(0).filled(0), np.where(deviation > 1e-9, deviation, np.inf)])


def scaled(descriptors: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """The `descriptors` on one scale. They may span many magnitudes, and have outliers."""
    values = (np.arcsinh(descriptors) - scaling[0]) / scaling[1]
    return np.nan_to_num(values).clip(-4, 4).astype(np.float32)


def _members(counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The places of all that the `rows` have, where each row has so many."""
    ends, taken = counts.cumsum()[rows], counts[rows]
    return np.arange(taken.sum()) + np.repeat(ends - taken.cumsum(), taken)
