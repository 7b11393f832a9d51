"""The classes that samplers derive from."""

from __future__ import annotations

from typing import Any

from edgewise.base import NID
from edgewise.dataloading.exclusion import EidExcluder
from edgewise.dataloading.lazy_features import (
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_src_lazy_features,
)
from edgewise.graph.dglgraph import DGLGraph
from edgewise.sampling.blocks import frontier_block


class Sampler:
    """Turns a batch of indices into a minibatch.

    A subclass defines `sample`, which may return anything that can be pickled. The loader finds
    the tensors and graphs in tuples, lists, dicts and dataclasses, and moves them to its device.
    """

    def sample(self, g: DGLGraph, indices: Any) -> Any:
        """The minibatch for `indices`: a tensor, or a dict of them by type."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(g, indices).")

    def _prepare(self, g: DGLGraph) -> None:
        """Make, once, what each worker would otherwise make for itself."""
        g.create_formats_()


class BlockSampler(Sampler):
    """A sampler of one block for each layer. A subclass defines `sample_blocks`.

    The loader fetches the named features ahead of their use: `prefetch_node_feats` for the first
    block's sources, `prefetch_labels` for the last block's destinations and `prefetch_edge_feats`
    for every block's edges. Each is a list, or a dict of lists by type.

    As before DGL 0.8, a subclass may instead pass its number of layers, and define
    `sample_frontier(block_id, g, seed_nodes)`. `return_eids` has no effect: blocks have `EID`.
    """

    def __init__(
        self,
        prefetch_node_feats: Any = None,
        prefetch_labels: Any = None,
        prefetch_edge_feats: Any = None,
        output_device: Any = None,
        *,
        num_layers: int | None = None,
        return_eids: bool = True,
    ) -> None:
        super().__init__()
        if type(prefetch_node_feats) is int:  # (num_layers, return_eids), by position
            num_layers, prefetch_node_feats, prefetch_labels = prefetch_node_feats, None, None
        if num_layers is not None:
            self.num_layers = num_layers
        self.prefetch_node_feats = prefetch_node_feats or []
        self.prefetch_labels = prefetch_labels or []
        self.prefetch_edge_feats = prefetch_edge_feats or []
        self.output_device = output_device

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Any:
        """(input nodes, output nodes, blocks), with none of the edges `exclude_eids`."""
        if hasattr(self, "sample_frontier"):
            return blocks_from_frontiers(self, self.num_layers, g, seed_nodes, exclude_eids)
        raise NotImplementedError(
            f"{type(self).__name__} must define sample_blocks(g, seed_nodes, exclude_eids=None)."
        )

    def assign_lazy_features(self, result: Any) -> Any:
        """Mark the features to prefetch in a result of `sample_blocks`, and return it."""
        blocks = result[2]
        if blocks:
            set_src_lazy_features(blocks[0], self.prefetch_node_feats)
            set_dst_lazy_features(blocks[-1], self.prefetch_labels)
        for block in blocks:
            set_edge_lazy_features(block, self.prefetch_edge_feats)
        return result

    def sample(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Any:
        """(input nodes, output nodes, blocks), with the features to prefetch marked."""
        result = self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        if all(isinstance(each, DGLGraph) for each in result):  # blocks alone, before DGL 0.8
            result = result[0].srcdata[NID], result[-1].dstdata[NID], result
        return self.assign_lazy_features(result)


def blocks_from_frontiers(
    sampler: Any, num_layers: int, g: DGLGraph, seed_nodes: Any, exclude_eids: Any
) -> Any:
    """`sample_blocks` for a sampler whose `sample_frontier` gives the edges of one layer."""
    nodes, blocks, exclude = seed_nodes, [], EidExcluder(exclude_eids)
    for layer in reversed(range(num_layers)):
        blocks.append(frontier_block(exclude(sampler.sample_frontier(layer, g, nodes)), nodes))
        nodes = blocks[-1].srcdata[NID]
    return nodes, seed_nodes, blocks[::-1]


def prepare(sampler: Any, g: DGLGraph) -> None:
    """Make the formats that a sampler reads. Any object with a `sample` method may be one."""
    kind = type(sampler)
    ours = all(
        getattr(kind, name, Sampler.sample).__module__.startswith("edgewise.")
        for name in ("sample", "sample_blocks")
    )
    if isinstance(sampler, Sampler) and ours:
        sampler._prepare(g)
    else:
        g.create_formats_()
