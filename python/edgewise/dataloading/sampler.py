"""The classes that samplers derive from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from edgewise._kernels.devices import Device
from edgewise.base import NID
from edgewise.dataloading.exclusion import EidExcluder
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.nested import to_device
from edgewise.pipeline.requests import (
    FeatureNames,
    set_dst_lazy_features,
    set_edge_lazy_features,
    set_src_lazy_features,
)
from edgewise.sampling.blocks import frontier_block
from edgewise.structure.schema import EdgesByType, NodesByType
from edgewise.transforms.repeats import without_repeats

BlockBatch = tuple[NodesByType, NodesByType, list[DGLGraph]]
"""(input nodes, output nodes, blocks). The nodes are a tensor, or a dict of them by type."""


class GraphSampler(Protocol):
    """What a loader needs of a sampler."""

    def sample(self, g: DGLGraph, indices: EdgesByType, /) -> object:
        """The minibatch of `g` for `indices`."""


class NodeSampler(Protocol):
    """What `as_edge_prediction_sampler` needs of a sampler."""

    def sample(
        self, g: DGLGraph, seeds: NodesByType, excluded: EdgesByType | None = None, /
    ) -> Sequence[object]:
        """(input nodes, output nodes, blocks or a subgraph) of `g`, without edges `excluded`."""


class Sampler:
    """Turns a batch of indices into a minibatch.

    A subclass defines `sample`, which may return anything that can be pickled. The loader finds
    the tensors and graphs in tuples, lists, dicts and dataclasses, and moves them to its device.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> class Induced(dgl.dataloading.Sampler):
    ...     def sample(self, g, indices):
    ...         return g.subgraph(indices)
    >>> loader = dgl.dataloading.DataLoader(g, torch.arange(4), Induced(), batch_size=2)
    >>> [part.num_edges() for part in loader]
    [1, 1]
    """

    def sample(self, g: DGLGraph, indices: EdgesByType) -> Any:
        """The minibatch for some indices.

        Args:
            g: The graph.
            indices: A tensor, or a dict of them by type.

        Returns:
            Anything that can be pickled.
        """
        raise NotImplementedError(f"{type(self).__name__} must define sample(g, indices).")

    def prepare_graph(self, g: DGLGraph) -> None:
        """Make for `g`, once, what each worker would otherwise make for itself.

        Args:
            g: The graph.
        """
        g.create_formats_()


class BlockSampler(Sampler):
    """A sampler of one block for each layer. A subclass defines `sample_blocks`.

    As before DGL 0.8, it may instead pass its number of layers, and define
    `sample_frontier(block_id, g, seed_nodes)`.

    Args:
        prefetch_node_feats: Features of the first block's sources for the loader to fetch ahead of
            their use: a list, or a dict of lists by type. By default, none.
        prefetch_labels: The same for the last block's destinations. By default, none.
        prefetch_edge_feats: The same for every block's edges. By default, none.
        output_device: Where the minibatch goes. By default, where it was sampled.
        num_layers: How many times to call `sample_frontier`. It has no default.
        return_eids: A hint that `EID` will be read. Blocks always have it. Default: True.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> class OneHop(dgl.dataloading.BlockSampler):
    ...     def sample_blocks(self, g, seed_nodes, exclude_eids=None):
    ...         block = dgl.to_block(g.in_subgraph(seed_nodes), seed_nodes)
    ...         return block.srcdata[dgl.NID], seed_nodes, [block]
    >>> OneHop().sample(g, torch.tensor([2]))[0]
    tensor([2, 1])
    """

    def __init__(
        self,
        prefetch_node_feats: FeatureNames | None = None,
        prefetch_labels: FeatureNames | None = None,
        prefetch_edge_feats: FeatureNames | None = None,
        output_device: Device | None = None,
        *,
        num_layers: int | None = None,
        return_eids: bool = True,
    ) -> None:
        super().__init__()
        if isinstance(prefetch_node_feats, int):  # (num_layers, return_eids), by position
            num_layers, prefetch_node_feats, prefetch_labels = prefetch_node_feats, None, None
        if num_layers is not None:
            self.num_layers = num_layers
        self.prefetch_node_feats = prefetch_node_feats or []
        self.prefetch_labels = prefetch_labels or []
        self.prefetch_edge_feats = prefetch_edge_feats or []
        self.output_device = output_device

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
        if hasattr(self, "sample_frontier"):
            return blocks_from_frontiers(self, self.num_layers, g, seed_nodes, exclude_eids)
        raise NotImplementedError(
            f"{type(self).__name__} must define sample_blocks(g, seed_nodes, exclude_eids=None)."
        )

    def assign_lazy_features(self, result: BlockBatch) -> BlockBatch:
        """Mark the features to prefetch.

        Args:
            result: What `sample_blocks` gave.

        Returns:
            The same.
        """
        blocks = result[2]
        if blocks:
            set_src_lazy_features(blocks[0], self.prefetch_node_feats)
            set_dst_lazy_features(blocks[-1], self.prefetch_labels)
        for block in blocks:
            set_edge_lazy_features(block, self.prefetch_edge_feats)
        return result

    def sample(
        self, g: DGLGraph, seed_nodes: NodesByType, exclude_eids: EdgesByType | None = None
    ) -> BlockBatch:
        """`sample_blocks` with the same arguments, and with the features to prefetch marked.

        Args:
            g: The graph.
            seed_nodes: The output nodes: ids, or a dict of them by type.
            exclude_eids: Edges to leave out. By default there are none.

        Returns:
            (input nodes, output nodes, blocks), with a block for each layer.
        """
        result: Any = self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        if all(isinstance(each, DGLGraph) for each in result):  # blocks alone, before DGL 0.8
            result = result[0].srcdata[NID], result[-1].dstdata[NID], result
        return self.assign_lazy_features(result)


def blocks_from_frontiers(
    sampler: BlockSampler,
    num_layers: int,
    g: DGLGraph,
    seed_nodes: NodesByType,
    exclude_eids: EdgesByType | None,
) -> BlockBatch:
    """`sample_blocks` for a sampler whose `sample_frontier` gives the edges of one layer."""
    nodes, blocks, exclude = seed_nodes, [], EidExcluder(exclude_eids)
    for layer in reversed(range(num_layers)):
        frontier = sampler.sample_frontier(layer, g, without_repeats(nodes))  # type: ignore[attr-defined]
        blocks.append(frontier_block(exclude(frontier), nodes))
        nodes = blocks[-1].srcdata[NID]
    return block_batch(seed_nodes, blocks[::-1], getattr(sampler, "output_device", None))


def block_batch(seeds: NodesByType, blocks: list[DGLGraph], device: Device | None) -> BlockBatch:
    """The minibatch of `blocks` around `seeds`, on `device` if that is given."""
    return to_device((blocks[0].srcdata[NID] if blocks else seeds, seeds, blocks), device)


def prepare(sampler: GraphSampler | NodeSampler, g: DGLGraph) -> None:
    """Make the formats that a sampler reads. Any object with a `sample` method may be one."""
    if not isinstance(g, DGLGraph):
        return
    kind = type(sampler)
    ours = all(
        str(getattr(kind, name, Sampler.sample).__module__).startswith("edgewise.")
        for name in ("sample", "sample_blocks")
    )
    if isinstance(sampler, Sampler) and ours:
        sampler.prepare_graph(g)
    else:
        g.create_formats_()
