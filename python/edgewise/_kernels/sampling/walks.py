"""Random walks. They run on the CPU, and their results go to the device of the seeds."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sampling.memory import native_rows, native_weights, rows_for

_CPU = torch.device("cpu")

Paths = tuple[Layouts, Tensor | None]  # a relation and its weights
Walks = tuple[Tensor, Tensor | None]  # nodes and edges


def random_walk(
    relations: Sequence[Paths],
    metapath: Tensor,
    stop: Tensor,
    seeds: Tensor,
    key: int,
    with_edges: bool,
) -> Walks:
    """See edgewise/walks.h."""
    arguments = ([_native(paths) for paths in relations], metapath, stop)
    return _walk(core.random_walk, arguments, seeds, metapath.shape[0], key, with_edges)


def node2vec_walk(
    paths: Paths,
    pairs: Tensor,
    p: float,
    q: float,
    seeds: Tensor,
    steps: int,
    key: int,
    with_edges: bool,
) -> Walks:
    """See edgewise/walks.h."""
    if not pairs.is_cpu:
        pairs = paths[0].real_plan("pair keys for cpu", pairs.cpu)
    return _walk(core.node2vec_walk, (_native(paths), pairs, p, q), seeds, steps, key, with_edges)


def most_visited(visits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The `k` most frequent nodes of each row, and their frequencies. Unused slots count 0."""
    given = visits.cpu().contiguous()
    nodes, counts = (given.new_empty(given.shape[0], min(k, given.shape[1])) for _ in range(2))
    core.most_visited(context(given), given, nodes, counts)
    return nodes.to(visits.device), counts.to(visits.device)


def _native(paths: Paths) -> tuple[Any, ...]:
    layouts, weights = paths
    return native_rows(layouts, "csr", rows_for(layouts, "csr", _CPU)), native_weights(
        weights, _CPU
    )


def _walk(
    kernel: Callable[..., None],
    arguments: Sequence[Any],
    seeds: Tensor,
    steps: int,
    key: int,
    with_edges: bool,
) -> Walks:
    starts = seeds.cpu()
    nodes = starts.new_empty(starts.shape[0], steps + 1)
    edges = starts.new_empty(starts.shape[0], steps) if with_edges else None
    kernel(context(starts), *arguments, (starts, key, nodes, edges))
    return nodes.to(seeds.device), None if edges is None else edges.to(seeds.device)
