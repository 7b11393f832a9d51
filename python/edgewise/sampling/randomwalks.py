"""Random walks along edges. A walk that ends early is padded with -1."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.sampling import walks
from edgewise._kernels.uploads import vector_on
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import node_frames_of
from edgewise.random import next_key
from edgewise.sampling.arguments import read_weights, sampling_device
from edgewise.structure.ids import Ids, as_count, as_ids, check_range
from edgewise.structure.pairs import sorted_pairs
from edgewise.structure.schema import Etype
from edgewise.structure.topology import topology_of

__all__ = ["node2vec_random_walk", "pack_traces", "random_walk"]


def random_walk(
    g: DGLGraph,
    nodes: Ids,
    *,
    metapath: Sequence[Etype] | None = None,
    length: int | None = None,
    prob: str | None = None,
    restart_prob: float | Tensor | None = None,
    return_eids: bool = False,
) -> tuple[Tensor, ...]:
    """Walk from each of some nodes.

    Args:
        g: The graph.
        nodes: Where the walks start.
        metapath: The edge type of each step. A graph with several types needs it. By default, the
            only edge type.
        length: The number of steps, if there is no metapath. It has no default.
        prob: An edge feature of weights, or a mask. By default all edges are as likely.
        restart_prob: The probability that a walk ends before a step: one, or one for each step. By
            default it is 0.
        return_eids: Whether to give the edges too. Default: False.

    Returns:
        The nodes of each walk, its edges if asked for, and the node type at each place.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> dgl.sampling.random_walk(g, [0], length=5)[0]
    tensor([[0, 1, 2, 3, 0, 1]])
    """
    caller = "random_walk"
    if metapath is None and not g.is_homogeneous:
        raise DGLError(f"{caller}: a graph with several types needs a metapath.")
    if metapath is None and length is None:
        raise DGLError(f"{caller}: give either a length or a metapath.")
    topology = topology_of(g, caller)
    path = [] if metapath is None else [topology.schema.etype_id(etype) for etype in metapath]
    types = _node_types(g, path)
    seeds = _seeds(g, nodes, types[0], caller)
    weights, used = read_weights(g, prob, caller), {i: n for n, i in enumerate(set(path or [0]))}
    if metapath is None:
        steps = torch.zeros(as_count(length, "length", caller), dtype=torch.int64, device="cpu")
        kinds = seeds.new_zeros(len(steps) + 1)
    else:
        steps = torch.tensor([used[i] for i in path], dtype=torch.int64, device="cpu")
        kinds = vector_on(types, seeds.device).to(seeds.dtype)
    traces, edges = walks.random_walk(
        [(topology.relations[i], weights[i]) for i in used],
        steps,
        _stop_probabilities(restart_prob, len(steps)),
        seeds,
        next_key(per_rank=True),
        return_eids,
    )
    return (traces, kinds) if edges is None else (traces, edges, kinds)


def node2vec_random_walk(
    g: DGLGraph,
    nodes: Ids,
    p: float,
    q: float,
    walk_length: int,
    prob: str | None = None,
    return_eids: bool = False,
) -> Any:
    """The nodes of node2vec's walks (Grover and Leskovec, 2016).

    Args:
        g: A graph with one node type and one edge type.
        nodes: Where the walks start.
        p: Divides the weight of an edge that leads back to the last node.
        q: Divides the weight of an edge to a node that has no edge to the last node.
        walk_length: The number of steps.
        prob: An edge feature of weights, or a mask. By default all edges are as likely.
        return_eids: Whether to give (nodes, edges). Default: False.

    Returns:
        The nodes, as (walks, walk_length + 1), padded with -1. With `return_eids`, a pair of those
        and the edges.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> dgl.sampling.node2vec_random_walk(g, [0], p=1, q=1, walk_length=5)
    tensor([[0, 1, 2, 3, 0, 1]])
    """
    caller = "node2vec_random_walk"
    if not g.is_homogeneous:
        raise DGLError(f"{caller}: the graph must have one node type and one edge type.")
    if not (0 < p < math.inf and 0 < q < math.inf):
        raise DGLError(f"{caller}: p and q must be positive and finite, but are {p} and {q}.")
    steps, seeds = as_count(walk_length, "walk_length", caller), _seeds(g, nodes, 0, caller)
    paths = topology_of(g).relations[0], read_weights(g, prob, caller)[0]
    pairs = sorted_pairs(paths[0])[0]
    traces, edges = walks.node2vec_walk(
        paths, pairs, float(p), float(q), seeds, steps, next_key(per_rank=True), return_eids
    )
    return traces if edges is None else (traces, edges)


def pack_traces(traces: Tensor, types: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Join walks without their padding.

    Args:
        traces: The nodes that `random_walk` gave.
        types: The node types that it gave.

    Returns:
        (nodes, their types, each walk's length, each walk's offset).

    >>> traces, types = dgl.sampling.random_walk(dgl.graph(([0], [1])), [0, 1], length=3)
    >>> nodes, _, lengths, _ = dgl.sampling.pack_traces(traces, types)
    >>> nodes, lengths
    (tensor([0, 1, 1]), tensor([2, 1]))
    """
    if traces.dim() != 2 or types.shape != traces.shape[1:]:
        raise DGLError(
            f"pack_traces: traces has shape {tuple(traces.shape)} and types "
            f"{tuple(types.shape)}, but they must be (walks, places) and (places,)."
        )
    walked = (traces < 0).cumsum(1) == 0
    lengths = walked.sum(1)
    return traces[walked], types.expand_as(traces)[walked], lengths, lengths.cumsum(0) - lengths


def _node_types(g: DGLGraph, path: list[int]) -> list[int]:
    ends, etypes = topology_of(g).schema.ends, g.canonical_etypes
    if not path and len(g.ntypes) > 1:
        raise DGLError("random_walk: the metapath is empty, so the type of the nodes is unknown.")
    for step, (i, j) in enumerate(pairwise(path), 1):
        if ends[i][1] != ends[j][0]:
            raise DGLError(
                f"random_walk: step {step} of the metapath, {etypes[j]}, does not start at the "
                f"node type at which {etypes[i]} ends."
            )
    return [ends[path[0]][0] if path else 0, *(ends[i][1] for i in path)]


def _seeds(g: DGLGraph, nodes: Ids, node_type: int, caller: str) -> Tensor:
    seeds = as_ids(nodes, g.idtype, sampling_device(g, nodes), "nodes", caller)
    check_range(seeds, node_frames_of(g)[node_type].num_rows, "nodes", caller)
    return seeds


def _stop_probabilities(restart_prob: float | Tensor | None, steps: int) -> Tensor:
    given = 0 if restart_prob is None else restart_prob
    stop = torch.as_tensor(given, dtype=torch.float64, device="cpu").detach()
    if stop.dim() > 1 or (stop.dim() == 1 and stop.shape[0] < steps):
        raise DGLError(
            f"random_walk: restart_prob has shape {tuple(stop.shape)}, but must be a number or "
            f"have one for each of the {steps} steps."
        )
    if not bool(((stop >= 0) & (stop <= 1)).all()):
        raise DGLError("random_walk: the probabilities in restart_prob must be from 0 to 1.")
    return (stop[:steps] if stop.dim() else stop.expand(steps)).contiguous()
