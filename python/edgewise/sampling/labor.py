"""Layer-neighbour sampling (Balin and Çatalyürek, 2023)."""

import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.devices import Device, tensor_of
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.labor import LaborRule, labor
from edgewise._kernels.sampling.neighbors import Picks
from edgewise._kernels.sampling.race import Race
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.random import next_key
from edgewise.sampling.arguments import read_fanouts, read_seeds, read_weights, sampling_device
from edgewise.sampling.frontier import frontier
from edgewise.sampling.neighborhoods import Neighborhoods
from edgewise.structure.ids import Ids
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.structure.topology import topology_of

__all__ = ["sample_labors"]

_TYPE_STRIDE = 0x9E3779B97F4A7C15  # keeps the keys of node types apart from nearby seeds


def sample_labors(
    g: DGLGraph,
    nodes: NodesByType,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    importance_sampling: int = 0,
    random_seed: Ids | None = None,
    seed2_contribution: float = 0,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: EdgesByType | None = None,
    output_device: Device | None = None,
) -> tuple[DGLGraph, list[Tensor]]:
    """Like `sample_neighbors` and as precise, but the seeds tend to draw the same neighbours.

    Each neighbour has one random variate, so `fanout` is only a mean.

    Args:
        g: The graph.
        nodes: Ids, or a dict of them by node type.
        fanout: The mean number of edges for each node and relation, or a dict by edge type.
        edge_dir: Among the edges that enter a node ("in"), or that leave it ("out"). Default: "in".
        prob: An edge feature of weights, or a mask. By default all edges are as likely.
        importance_sampling: Rounds that make the neighbours fewer still; -1 for all that help.
            Default: 0.
        random_seed: One or two numbers that fix each neighbour's variate. By default they are drawn
            anew.
        seed2_contribution: Moves the variates from the first number's (0) to the second's (1).
            Default: 0.
        copy_ndata: Keep the node features. Default: True.
        copy_edata: Keep the edge features, and the old edge ids in `EID`. Default: True.
        exclude_edges: Edges that are never drawn. By default there are none.
        output_device: Where the result goes. By default, where it was sampled.

    Returns:
        The graph, and for each relation the weight to give each edge in a mean over its seed's
        edges. That is empty where all weights would be 1.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampled, weights = dgl.sampling.sample_labors(g, [2], fanout=5)
    >>> sampled.edges()
    (tensor([1]), tensor([2]))
    """
    caller = "sample_labors"
    keys = _keys(random_seed)
    rounds = max(-1, min(operator.index(importance_sampling), 2**31))
    if not 0 <= seed2_contribution <= 1:
        raise DGLError(f"{caller}: seed2_contribution must be from 0 to 1: {seed2_contribution}.")
    topology, given = topology_of(g, caller), read_weights(g, prob, caller)
    around = Neighborhoods(topology, caller, edge_dir, given, exclude_edges=exclude_edges)
    seeds = read_seeds(topology, nodes, sampling_device(g, nodes), caller)
    fanouts = read_fanouts(topology, fanout, "fanout", caller)
    rules = [
        rule if count else rule._replace(fanout=0)
        for rule, count in zip(around.rules(-1), fanouts, strict=True)
    ]
    labor_rules = []
    for count, (far, _) in zip(fanouts, around.ends, strict=True):
        own = [(key + far * _TYPE_STRIDE) % 2**64 for key in keys]
        next_own = own[1] if len(own) > 1 else None
        labor_rules.append(LaborRule(count, rounds, own[0], next_own, float(seed2_contribution)))
    if prob is None and not rounds:
        # Each edge can be judged on its own, which spares a list of all candidates.
        picks = around.picks(seeds, rules, [Race(thinning=rule) for rule in labor_rules])
        importances = [seeds[0].new_empty(0, dtype=torch.float32) for _ in picks]
    else:
        counts = [topology.node_counts[far] for far, _ in around.ends]
        picks, importances = _chosen(around.picks(seeds, rules), counts, given, labor_rules)
    edges = around.edges(seeds, picks)
    for i, members in topology.edge_members.items():  # as `frontier` orders the edges of a batch
        if len(importances[i]) and (order := members.grouping(edges[i].ids)) is not None:
            importances[i] = importances[i][order]
    sampled = frontier(g, edges, copy_ndata, copy_edata).to(output_device)
    return sampled, [importance.to(sampled.device) for importance in importances]


def _chosen(
    candidates: Sequence[Picks],
    node_counts: Sequence[int],
    given: Sequence[Tensor | None],
    rules: Sequence[LaborRule],
) -> tuple[list[Picks], list[Tensor]]:
    """The picks among each relation's `candidates`, and their importances."""
    picks, importances = [], []
    for own, count, weights, rule in zip(candidates, node_counts, given, rules, strict=True):
        dtype = torch.float32
        if weights is not None:
            dtype = weights.dtype if weights.is_floating_point() else dtype
            weights = gather_rows(weights, own.edge_ids())
        picked, importance = labor(own, count, weights, rule)
        picks.append(picked)
        importances.append(
            (importance if rule.rounds or weights is not None else importance[:0]).to(dtype)
        )
    return picks, importances


def _keys(random_seed: Ids | None) -> list[int]:
    given = [] if random_seed is None else tensor_of(random_seed).reshape(-1).tolist()
    if len(given) > 2 or not all(isinstance(key, int) for key in given):
        raise DGLError(f"sample_labors: random_seed must be one or two integers: {random_seed!r}.")
    return given or [next_key(per_rank=True)]
