"""Subgraphs whose size has a bound that does not grow with the fan-out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from edgewise import random
from edgewise._kernels.devices import Device
from edgewise.base import NID
from edgewise.dataloading.shadow import ShaDowKHopSampler
from edgewise.dataloading.typed_ids import nodes_by_type, outline_of
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.requests import FeatureNames
from edgewise.structure.ids import as_count
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType


class CappedNeighborSampler(ShaDowKHopSampler):
    """Like ShaDowKHopSampler, but each hop starts from, and adds, at most `fixed_k` new nodes.

    Args:
        fanouts: For each hop, how many neighbours: a number, or a dict by edge type.
        fixed_k: How many of the sampled neighbours a hop keeps. They are drawn uniformly.
        upsample_rare_types: Whether a node type's share follows the square root of its number of
            candidates instead.
        replace: Whether an edge may be drawn twice. Default: False.
        prob: An edge feature of weights. By default all edges are as likely.
        prefetch_node_feats: Node features for the loader to fetch ahead of their use: a list, or a
            dict of lists by type. By default, none.
        prefetch_edge_feats: The same for edges. By default, none.
        output_device: Where the minibatch goes. By default, where it was sampled.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.CappedNeighborSampler([5], fixed_k=1, upsample_rare_types=False)
    >>> sampler.sample(g, torch.tensor([2]))[2].num_nodes()
    2
    """

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        fixed_k: int,
        upsample_rare_types: bool,
        replace: bool = False,
        prob: str | None = None,
        prefetch_node_feats: FeatureNames | None = None,
        prefetch_edge_feats: FeatureNames | None = None,
        output_device: Device | None = None,
    ) -> None:
        super().__init__(
            fanouts, replace, prob, prefetch_node_feats, prefetch_edge_feats, output_device
        )
        self.fixed_k = as_count(fixed_k, "fixed_k", "CappedNeighborSampler")
        self.upsample_rare_types = upsample_rare_types

    def _reach(
        self, g: DGLGraph, nodes: NodesByType, exclude_eids: EdgesByType | None
    ) -> NodesByType:
        given = nodes_by_type(g, nodes, "CappedNeighborSampler")
        reached = frontier = {
            ntype: given.get(ntype, outline_of(g).arange(0)) for ntype in g.ntypes
        }
        for fanout in reversed(self.fanouts):
            block = self._hop(g, frontier, fanout, exclude_eids)
            found = {ntype: block.srcnodes[ntype].data[NID] for ntype in block.srctypes}
            frontier = self._cap({t: ids[~torch.isin(ids, reached[t])] for t, ids in found.items()})
            reached = {t: torch.cat([ids, frontier.get(t, ids[:0])]) for t, ids in reached.items()}
        return reached

    def _cap(self, candidates: dict[str, Tensor]) -> dict[str, Tensor]:
        counts = [len(ids) for ids in candidates.values()]
        if sum(counts) <= self.fixed_k:
            return candidates
        # The first to finish an exponential race are a weighted sample without replacement.
        times = np.random.default_rng(random.next_key(per_rank=True)).exponential(size=sum(counts))
        if self.upsample_rare_types:
            times *= np.repeat(np.sqrt(counts), counts)
        kept = torch.zeros(len(times), dtype=torch.bool, device="cpu")
        kept[torch.from_numpy(np.argpartition(times, self.fixed_k)[: self.fixed_k])] = True
        masks = dict(zip(candidates, kept.split(counts), strict=True))
        return {ntype: ids[masks[ntype].to(ids.device)] for ntype, ids in candidates.items()}
