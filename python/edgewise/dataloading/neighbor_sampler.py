"""Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs", 2017."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from edgewise._kernels.devices import Device
from edgewise.dataloading.sampler import (
    BlockBatch,
    BlockSampler,
    block_batch,
    blocks_from_frontiers,
)
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.ops.arguments import check_choice
from edgewise.pipeline.requests import FeatureNames
from edgewise.pipeline.sample import sample_blocks
from edgewise.pipeline.source import NeighborOptions, source_of
from edgewise.pipeline.temporal import TimedNodes, TimeNames, blocks_before, timed_seeds
from edgewise.structure.ids import as_count
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.structure.topology import topology_of

_Layer = TypeVar("_Layer")


class NeighborSampler(BlockSampler):
    """Gives each node of each layer some of its neighbours in each relation.

    Args:
        fanouts: For each layer, how many: a number, or a dict by edge type. -1 or None takes all.
        edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out"). Default:
            "in".
        prob: An edge feature of weights. By default all edges are as likely.
        mask: An edge feature of booleans, in place of `prob`. By default all edges may be drawn.
        replace: Whether an edge may be drawn twice. Default: False.
        prefetch_node_feats: Features of the first block's sources for the loader to fetch ahead of
            their use: a list, or a dict of lists by type. By default, none.
        prefetch_labels: The same for the last block's destinations. By default, none.
        prefetch_edge_feats: The same for every block's edges. By default, none.
        output_device: Where the minibatch goes. By default, where it was sampled.
        fused: A hint to sample and relabel in one step, which is always done. Default: True.
        return_eids: A hint that `EID` will be read. Blocks always have it. Default: True.
        node_time: A node feature of times. In every layer, only nodes that are earlier than their
            seed are drawn. Seeds then share no nodes, so `NID` may repeat. By default nodes have no
            time.
        edge_time: The same for edges. A type without the feature is always early enough. By default
            edges have no time.
        seed_time: The feature with the time of each seed. By default `node_time`, or under
            `as_edge_prediction_sampler`, whose seeds are edges, `edge_time`.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5, 5])
    >>> input_nodes, output_nodes, blocks = sampler.sample(g, torch.tensor([2]))
    >>> input_nodes, len(blocks)
    (tensor([2, 1, 0]), 2)
    """

    times: TimeNames | None = None

    def __init__(
        self,
        fanouts: Sequence[Fanout | None],
        edge_dir: str = "in",
        prob: str | None = None,
        mask: str | None = None,
        replace: bool = False,
        prefetch_node_feats: FeatureNames | None = None,
        prefetch_labels: FeatureNames | None = None,
        prefetch_edge_feats: FeatureNames | None = None,
        output_device: Device | None = None,
        fused: bool = True,
        *,
        return_eids: bool = True,
        node_time: str | None = None,
        edge_time: str | None = None,
        seed_time: str | None = None,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        caller = type(self).__name__
        check_choice(edge_dir, ("in", "out"), "edge_dir", caller)
        if prob is not None and mask is not None:
            raise DGLError(f"{caller}: give prob or mask, not both. Multiply them into one.")
        self.fanouts = as_layers(fanouts, caller)
        self.edge_dir = edge_dir
        self.prob = mask if prob is None else prob
        self.replace = replace
        self.fused = fused
        if node_time is not None or edge_time is not None:
            if hasattr(self, "sample_frontier"):
                raise DGLError(f"{caller}: sample_frontier cannot sample by time.")
            self.times = TimeNames(node_time, edge_time, seed_time)
        elif seed_time is not None:
            raise DGLError(
                f"{caller}: seed_time needs a node_time or an edge_time to compare with."
            )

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
            return blocks_from_frontiers(self, len(self.fanouts), g, seed_nodes, exclude_eids)
        if self.times is not None:
            seeds = timed_seeds(g, seed_nodes, self.times)
            blocks = self.sample_before(g, seeds, exclude_eids)[2]
            return block_batch(seed_nodes, blocks, self.output_device)
        options = NeighborOptions(self.edge_dir, self.prob, self.replace, exclude_eids)
        blocks = sample_blocks(source_of(g), seed_nodes, self.fanouts, options)
        return block_batch(seed_nodes, blocks, self.output_device)

    def sample_before(
        self, g: DGLGraph, seeds: TimedNodes, exclude_eids: EdgesByType | None = None
    ) -> BlockBatch:
        """`sample_blocks` in the past of some nodes, by `node_time` and `edge_time`.

        Args:
            g: The graph.
            seeds: For each node type in order, the output nodes and their times.
            exclude_eids: Edges to leave out. By default there are none.

        Returns:
            (input nodes, output nodes, blocks), with a block for each layer.
        """
        options = NeighborOptions(self.edge_dir, self.prob, self.replace, exclude_eids)
        blocks = blocks_before(g, seeds, self.fanouts, options, self.times or TimeNames())
        return block_batch(dict(zip(g.ntypes, seeds.ids, strict=True)), blocks, self.output_device)

    def prepare_graph(self, g: DGLGraph) -> None:
        """Make the one format of `g` that is read.

        Args:
            g: The graph.
        """
        create_format(g, "csc" if self.edge_dir == "in" else "csr")


MultiLayerNeighborSampler = NeighborSampler


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Gives every node all its neighbours.

    Args:
        num_layers: The number of layers, which may also be called `n_layers`. It has no default.
        kwargs: The other arguments of `NeighborSampler`.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.MultiLayerFullNeighborSampler(2)
    >>> input_nodes, output_nodes, blocks = sampler.sample(g, torch.tensor([2]))
    >>> input_nodes, len(blocks)
    (tensor([2, 1, 0]), 2)
    """

    def __init__(self, num_layers: int | None = None, **kwargs: Any) -> None:
        count = kwargs.pop("n_layers", None) if num_layers is None else num_layers
        super().__init__([-1] * as_count(count, "num_layers", type(self).__name__), **kwargs)


def as_layers(fanouts: Iterable[_Layer], caller: str) -> Sequence[_Layer]:
    """Refuse fan-outs that are not listed by layer. A list stays the user's, to change later."""
    if not isinstance(fanouts, Iterable) or isinstance(fanouts, (str, Mapping)):
        raise DGLError(f"{caller}: fanouts must be a list with one per layer, not {fanouts!r}.")
    return fanouts if isinstance(fanouts, Sequence) else list(fanouts)


def create_format(g: DGLGraph, name: str) -> None:
    """Make one format of every relation, if the graph may keep it."""
    for relation in topology_of(g).relations:
        if name in relation.allowed:
            getattr(relation, name)()
