"""Descriptors and fingerprints of any graphs, from their edges and features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components

from edgewise.cli.columns.encoder import Encoded
from edgewise.cli.graphs.collection import FINGERPRINT_SIZE, Graphs
from edgewise.ops import segment_reduce

_WORD_BUCKETS = 128
_ROUNDS = 3
_DEGREE_BOUNDS = [1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64]
_MOST_VALUES = 16


@dataclass
class Elements:
    """Nodes or edges, in the order of their graphs."""

    owners: np.ndarray  # each one's graph
    features: np.ndarray
    discrete: np.ndarray  # the columns of `features` that tell kinds apart, rather than measure


def as_dense(encoded: Encoded) -> np.ndarray:
    """All the features of a table's rows. Where there are many words, several share a column."""
    words = encoded.words.tocoo()
    shape = words.shape[0], min(words.shape[1], _WORD_BUCKETS)
    folded = scipy.sparse.coo_array((words.data, (words.row, words.col % _WORD_BUCKETS)), shape)
    return np.hstack([encoded.dense, folded.toarray()])


def discrete_columns(features: np.ndarray) -> np.ndarray:
    """The places of the columns that have few values."""
    return np.flatnonzero(pd.DataFrame(features).nunique().to_numpy() <= _MOST_VALUES)


def assemble(nodes: Elements, edges: Elements, ends: np.ndarray, own: np.ndarray) -> Graphs:
    """The graphs. `ends` are places among the `nodes`, and `own` has the graphs' own features."""
    count, (src, dst) = len(own), ends.T
    node_counts, edge_counts = (np.bincount(x.owners, minlength=count) for x in (nodes, edges))
    shape = (len(nodes.owners),) * 2
    adjacency = scipy.sparse.csr_array((np.ones(len(src), np.float32), (dst, src)), shape)
    degrees = np.stack([np.bincount(end, minlength=shape[0]) for end in (dst, src)], 1)
    triangles = _triangles(adjacency)
    clustering = 2 * triangles / (degrees[:, 0] * (degrees[:, 0] - 1)).clip(1)
    x = np.column_stack([nodes.features, np.log1p(degrees), clustering]).astype(np.float32)
    around = (adjacency @ x / degrees[:, :1].clip(1)).astype(np.float32)

    _, component = connected_components(adjacency, directed=False)
    first_of_each = np.unique(component, return_index=True)[1]
    components = np.bincount(nodes.owners[first_of_each], minlength=count)
    bands = np.digitize(degrees[:, 0], _DEGREE_BOUNDS)
    in_band = (bands[:, None] == np.arange(len(_DEGREE_BOUNDS) + 1)).astype(np.float32)
    descriptors = [
        *(node_counts, edge_counts, components, edge_counts / (node_counts**2).clip(1)),
        edge_counts / 2 - node_counts + components,  # independent cycles
        np.bincount(nodes.owners, triangles, count),
        *_pooled(node_counts, x, "sum", "mean", "max", "min"),
        *_pooled(node_counts, (x - around) ** 2, "mean"),
        *_pooled(node_counts, in_band, "mean"),
        *_pooled(edge_counts, edges.features, "sum", "mean", "max"),
        own,
    ]
    kinds = _hashed(nodes.features[:, nodes.discrete]), _hashed(edges.features[:, edges.discrete])
    with_bands = kinds[0] + bands.astype(np.uint64), np.zeros_like(kinds[1])
    fingerprints = [_subtrees(nodes.owners, count, ends, *each) for each in (kinds, with_bands)]
    return Graphs(
        node_counts,
        edge_counts,
        ends - (node_counts.cumsum() - node_counts)[edges.owners, None],
        x,
        np.hstack([edges.features, np.ones((len(ends), 1), np.float32)]),
        np.column_stack(descriptors),
        scipy.sparse.csr_array(scipy.sparse.hstack(fingerprints)),
    )


def _pooled(counts: np.ndarray, features: np.ndarray, *reducers: str) -> list[np.ndarray]:
    sizes, values = torch.from_numpy(counts), torch.from_numpy(features)
    pools = (segment_reduce(sizes, values, reducer).numpy() for reducer in reducers)
    return [np.where(counts[:, None] > 0, pool, 0) for pool in pools]


def _triangles(adjacency: scipy.sparse.csr_array) -> np.ndarray:
    """How many each node is in. With edges that lead to the higher degree, hubs cost little."""
    simple = scipy.sparse.coo_array((adjacency + adjacency.T) > 0)
    rank = np.bincount(simple.row, minlength=simple.shape[0]).argsort(kind="stable").argsort()
    leads_up = rank[simple.row] < rank[simple.col]
    ends = simple.row[leads_up], simple.col[leads_up]
    up = scipy.sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), simple.shape)
    lowest_to_highest, middle_to_highest = (up @ up) * up, (up.T @ up) * up
    return lowest_to_highest.sum(0) + lowest_to_highest.sum(1) + middle_to_highest.sum(1)


def _subtrees(
    owners: np.ndarray, count: int, ends: np.ndarray, colours: np.ndarray, edge_colours: np.ndarray
) -> scipy.sparse.csr_array:
    """Each graph's counts of Weisfeiler-Lehman colours (Shervashidze et al., 2011)."""
    rounds = [_mixed(colours)]
    for _ in range(_ROUNDS):
        received = _mixed(~rounds[-1])
        np.add.at(received, ends[:, 1], _mixed(rounds[-1][ends[:, 0]] ^ edge_colours))
        rounds.append(_mixed(received))
    places = np.tile(owners, len(rounds)), (np.concatenate(rounds) % FINGERPRINT_SIZE).astype(int)
    ones = np.ones(len(places[0]), np.float32)
    return scipy.sparse.csr_array((ones, places), (count, FINGERPRINT_SIZE))


def _hashed(features: np.ndarray) -> np.ndarray:
    colours = np.zeros(len(features), np.uint64)
    for column in features.T:
        colours = _mixed(colours + np.rint(100 * column).astype(np.int64).view(np.uint64))
    return colours


def _mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64. Stored models rely on its values, so it is not left to a library's version."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
