"""Balin and Catalyurek, "Layer-Neighbor Sampling" (LABOR), 2023."""

from __future__ import annotations

import os
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise import random
from edgewise._kernels.devices import Device
from edgewise.base import NID
from edgewise.dataloading.neighbor_sampler import as_layers, create_format
from edgewise.dataloading.sampler import (
    BlockBatch,
    BlockSampler,
    block_batch,
)
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of
from edgewise.ops.arguments import check_choice
from edgewise.pipeline.items import current_ticket
from edgewise.pipeline.requests import FeatureNames
from edgewise.sampling.blocks import frontier_block
from edgewise.structure.ids import as_count
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.transforms.repeats import without_repeats


class LaborSampler(BlockSampler):
    """Samples neighbours as NeighborSampler does, but prefers those that other seeds chose too.

    With `prob` or `importance_sampling`, each block's edge feature "edge_weights" makes a weighted
    mean unbiased.

    Args:
        fanouts: For each layer, the mean number of neighbours, or a dict of them by edge type.
        edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out"). Default:
            "in".
        prob: An edge feature of weights. By default all edges are as likely.
        importance_sampling: Rounds that make the neighbours fewer still; -1 for all that help.
            Default: 0.
        layer_dependency: Whether a node has one random number in all layers. Default: False.
        batch_dependency: The numbers change gradually, and are new after so many batches. Default:
            1.
        prefetch_node_feats: Features of the first block's sources for the loader to fetch ahead of
            their use: a list, or a dict of lists by type. By default, none.
        prefetch_labels: The same for the last block's destinations. By default, none.
        prefetch_edge_feats: The same for every block's edges. By default, none.
        output_device: Where the minibatch goes. By default, where it was sampled.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.LaborSampler([5, 5])
    >>> input_nodes, output_nodes, blocks = sampler.sample(g, torch.tensor([2]))
    >>> input_nodes, len(blocks)
    (tensor([2, 1, 0]), 2)
    """

    _drawn: tuple[int, int] | None = None  # (process, key) of the direct calls that have no seed

    def __init__(
        self,
        fanouts: Sequence[Fanout],
        edge_dir: str = "in",
        prob: str | None = None,
        importance_sampling: int = 0,
        layer_dependency: bool = False,
        batch_dependency: int = 1,
        prefetch_node_feats: FeatureNames | None = None,
        prefetch_labels: FeatureNames | None = None,
        prefetch_edge_feats: FeatureNames | None = None,
        output_device: Device | None = None,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        check_choice(edge_dir, ("in", "out"), "edge_dir", "LaborSampler")
        if as_count(batch_dependency, "batch_dependency", "LaborSampler") == 0:
            raise DGLError("LaborSampler: batch_dependency must be at least 1.")
        self.fanouts = as_layers(fanouts, "LaborSampler")
        self.edge_dir = edge_dir
        self.prob = prob
        self.importance_sampling = importance_sampling
        self.layer_dependency = layer_dependency
        self.batch_dependency = batch_dependency
        self.set_seed()

    def set_seed(self, random_seed: int | Tensor | None = None) -> None:
        """Restart the random numbers.

        Args:
            random_seed: Samplers with the same one choose the same neighbours. By default they
                draw as any other sampler does.
        """
        self._calls = 0
        self._key = None if random_seed is None else int(random_seed)
        self._drawn = None

    def sample_blocks(
        self, g: DGLGraph, seed_nodes: NodesByType, exclude_eids: EdgesByType | None = None
    ) -> BlockBatch:
        """Sample the layers around some nodes.

        Args:
            g: The graph.
            seed_nodes: The output nodes: ids, or a dict of them by type.
            exclude_eids: Edges to leave out. By default there are none.

        Returns:
            (input nodes, output nodes, blocks), with a block for each layer.
        """
        key, step = self._key_and_step()
        period, offset = divmod(step, self.batch_dependency)
        periods = (period, period + 1) if self.batch_dependency > 1 else (period,)

        nodes, blocks = seed_nodes, []
        for depth, fanout in enumerate(reversed(self.fanouts)):
            layer = 0 if self.layer_dependency else depth
            frontier, importances = g.sample_labors(
                without_repeats(nodes),
                fanout,
                edge_dir=self.edge_dir,
                prob=self.prob,
                importance_sampling=self.importance_sampling,
                random_seed=torch.tensor([_derived(key, p, layer) for p in periods]),
                seed2_contribution=offset / self.batch_dependency,
                exclude_edges=exclude_eids,
            )
            if self.prob is not None or self.importance_sampling != 0:
                for frame, weights in zip(edge_frames_of(frontier), importances, strict=True):
                    given = len(weights) == frame.num_rows  # not for a relation without `prob`
                    frame["edge_weights"] = weights if given else weights.new_ones(frame.num_rows)
            if self.edge_dir == "out":
                frontier = frontier.reverse(copy_edata=True)
            blocks.append(frontier_block(frontier, nodes))
            nodes = blocks[-1].srcdata[NID]
        return block_batch(seed_nodes, blocks[::-1], self.output_device)

    def prepare_graph(self, g: DGLGraph) -> None:
        """Make the one format of `g` that is read.

        Args:
            g: The graph.
        """
        create_format(g, "csc" if self.edge_dir == "in" else "csr")

    def _key_and_step(self) -> tuple[int, int]:
        """The key that a run of batches shares, and this batch's place in the run."""
        # Each worker has its own copy of this object, so a loader counts the batches.
        ticket, calls = current_ticket(), self._calls
        self._calls += 1
        if self._key is not None:
            return self._key, calls if ticket is None else ticket.step
        if self.batch_dependency == 1:
            return random.next_key(per_rank=True), 0
        if ticket is not None:
            return _derived(ticket.key, -1), ticket.number
        if self._drawn is None or self._drawn[0] != os.getpid():
            self._drawn = os.getpid(), random.next_key(per_rank=True)
        return self._drawn[1], calls


def _derived(*numbers: int) -> int:
    with random.stream(*numbers):
        return random.next_key()
