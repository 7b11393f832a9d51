"""The classes that samplers derive from."""

from __future__ import annotations

from typing import Any

from edgewise.dataloading.lazy_features import (
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_src_lazy_features,
)
from edgewise.graph.dglgraph import DGLGraph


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
    """

    def __init__(
        self,
        prefetch_node_feats: Any = None,
        prefetch_labels: Any = None,
        prefetch_edge_feats: Any = None,
        output_device: Any = None,
    ) -> None:
        super().__init__()
        self.prefetch_node_feats = prefetch_node_feats or []
        self.prefetch_labels = prefetch_labels or []
        self.prefetch_edge_feats = prefetch_edge_feats or []
        self.output_device = output_device

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Any:
        """(input nodes, output nodes, blocks), with none of the edges `exclude_eids`."""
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
        return self.assign_lazy_features(result)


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
