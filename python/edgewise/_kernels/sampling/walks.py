"""Random walks, on the device of their seeds. A GPU without kernels asks the CPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sampling.memory import (
    NativeRows,
    kernel_device,
    native_rows,
    native_weights,
    part_for,
    rows_for,
)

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
    arguments = ([_native(paths, kernel_device(seeds)) for paths in relations], metapath, stop)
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
    device = kernel_device(seeds)
    arguments = (_native(paths, device), part_for(paths[0], "pair keys", pairs, device), p, q)
    return _walk(core.node2vec_walk, arguments, seeds, steps, key, with_edges)


def most_visited(visits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The `k` most frequent nodes of each row, and their frequencies. Unused slots count 0."""
    given, slots = visits.to(kernel_device(visits)).contiguous(), min(k, visits.shape[1])
    nodes, counts = (given.new_empty(given.shape[0], slots) for _ in range(2))
    core.most_visited(context(given), given, nodes, counts)
    return nodes.to(visits.device), counts.to(visits.device)


def _native(paths: Paths, device: torch.device) -> tuple[NativeRows, tuple[Tensor, int] | None]:
    layouts, weights = paths
    rows = native_rows(layouts, "csr", rows_for(layouts, "csr", device))
    return rows, native_weights(weights, device)


def _walk(
    kernel: Callable[..., None],
    arguments: Sequence[object],
    seeds: Tensor,
    steps: int,
    key: int,
    with_edges: bool,
) -> Walks:
    starts = seeds.to(kernel_device(seeds))
    nodes = starts.new_empty(starts.shape[0], steps + 1)
    edges = starts.new_empty(starts.shape[0], steps) if with_edges else None
    kernel(context(starts), *arguments, (starts, key, nodes, edges))
    return nodes.to(seeds.device), None if edges is None else edges.to(seeds.device)
