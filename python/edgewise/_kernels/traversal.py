"""Searches along the edges of a square relation. They run on the CPU, wherever the graph is."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.devices import CPU
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sampling.memory import native_rows, rows_for, within_reach


class Frontiers(NamedTuple):
    """Int64 ids on the CPU, in consecutive groups. A depth-first search labels them too."""

    ids: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray


def breadth_first(graph: Layouts, sources: Tensor, reverse: bool, edges: bool) -> Frontiers:
    """The nodes by their distance from `sources`, or the edges that first reach them."""
    return _frontiers(core.breadth_first(*_on_cpu(graph, reverse), sources.cpu(), bool(edges)))


def topological(graph: Layouts, reverse: bool) -> Frontiers:
    """The nodes by the length of the longest path to them."""
    return _frontiers(core.topological(*_on_cpu(graph, reverse)))


def depth_first(
    graph: Layouts, sources: Tensor, reverse: bool, back_steps: bool, nontree_steps: bool
) -> Frontiers:
    """The edges of one search from each source, step by step."""
    steps = bool(back_steps), bool(nontree_steps)
    return _frontiers(core.depth_first(*_on_cpu(graph, reverse), sources.cpu(), *steps))


def hop_distances(graph: Layouts, sources: Tensor, barriers: Tensor | None = None) -> Tensor:
    """The fewest edges from each source to every node, avoiding that source's barrier, or -1."""
    out = torch.empty(sources.shape[0], graph.num_src, dtype=torch.int64, device=CPU)
    ends = sources.cpu(), None if barriers is None else barriers.cpu()
    core.hop_distances(*_on_cpu(graph, False), ends, out)
    return out.to(graph.device)


def match_neighbors(graph: Layouts, weights: Tensor | None, key: int) -> Tensor:
    """The lower id of each node's pair in a random greedy matching."""
    out = torch.empty(graph.num_src, dtype=graph.idtype, device=CPU)
    weights = None if weights is None else within_reach(weights, CPU).double()
    core.match_neighbors(*_on_cpu(graph, False), (weights, key), out)
    return out.to(graph.device)


def _on_cpu(graph: Layouts, reverse: bool) -> tuple[Any, Any]:
    name = "csc" if reverse else "csr"
    rows = rows_for(graph, name, CPU)
    return context(rows.indptr), native_rows(graph, name, rows)


def _frontiers(buffers: tuple[bytearray, ...]) -> Frontiers:
    return Frontiers(*[np.frombuffer(buffer, np.int64) for buffer in buffers])
