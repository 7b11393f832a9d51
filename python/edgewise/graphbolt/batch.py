"""What flows through a pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graphbolt.blocks import block_of
from edgewise.graphbolt.csc import CSCFormatBase
from edgewise.graphbolt.older_names import OlderNames
from edgewise.graphbolt.placement import PINNED, all_pinned, described, move_attributes
from edgewise.graphbolt.subgraphs import SampledSubgraph, edge_index
from edgewise.graphbolt.type_keys import Tensors, keyed

if TYPE_CHECKING:
    from torch_geometric.data import Data

Features = dict[str | tuple[str, str], Tensor]
"""Rows under the name of their feature, or for a graph with types under (type, name)."""

OLDER_SEEDS = ("seed_nodes", "node_pairs", "negative_srcs", "negative_dsts")


class MiniBatch(OlderNames):
    """Seeds, and all that the stages have found for them. Stages may add attributes of their own.

    For a graph with types, each tensor is a dict by type.

    Args:
        labels: One for each seed. None by default.
        seeds: Nodes, or a row of nodes for each link. None by default.
        indexes: For each link, the place of the positive link that it belongs to. None by default.
        sampled_subgraphs: The layers. The last ends at the seeds. None by default.
        input_nodes: The sources of the first layer. None by default.
        node_features: The rows of `input_nodes`. None by default.
        edge_features: For each layer, the rows of its edges. None by default.
        compacted_seeds: The links, as places among the destinations of the last layer. None by
            default.
        _blocks: The layers as blocks, if they are at hand.
        older: `seed_nodes`, `node_pairs`, `negative_srcs` and `negative_dsts`, in place of `seeds`.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> batch = next(iter(items.sample_neighbor(graph, [5])))
    >>> batch.seeds, batch.input_nodes, batch.blocks[0].num_edges()
    (tensor([1]), tensor([1, 0]), 1)
    """

    def __init__(
        self,
        labels: Tensors | None = None,
        seeds: Tensors | None = None,
        indexes: Tensors | None = None,
        sampled_subgraphs: list[SampledSubgraph] | None = None,
        input_nodes: Tensors | None = None,
        node_features: Features | None = None,
        edge_features: list[Features] | None = None,
        compacted_seeds: Tensors | None = None,
        _blocks: list[DGLGraph] | None = None,
        **older: object,
    ) -> None:
        if unknown := older.keys() - OLDER_SEEDS:
            raise TypeError(f"MiniBatch takes no argument {min(unknown)!r}.")
        self.labels = labels
        self.seeds = seeds
        self.indexes = indexes
        self.sampled_subgraphs = sampled_subgraphs
        self.input_nodes = input_nodes
        self.node_features = node_features
        self.edge_features = edge_features
        self.compacted_seeds = compacted_seeds
        self._blocks = _blocks
        for name in filter(older.__contains__, OLDER_SEEDS):
            setattr(self, name, older[name])

    def __setattr__(self, name: str, value: object) -> None:
        if name == "sampled_subgraphs":  # old blocks would still hold edges that were excluded
            self._blocks = None
        super().__setattr__(name, value)

    @property
    def blocks(self) -> list[DGLGraph] | None:
        """The layers as blocks, which are made once."""
        if self._blocks is None and self.sampled_subgraphs:
            self._blocks = self.compute_blocks()
        return self._blocks

    def compute_blocks(self) -> list[DGLGraph]:
        """A new block for each layer, with the original ids in `NID` and `EID`."""
        return list(map(block_of, self.sampled_subgraphs or []))

    def node_ids(self) -> Tensors | None:
        """All nodes of the sample: `input_nodes`."""
        return self.input_nodes

    def num_layers(self) -> int:
        """The number of layers."""
        return len(self.sampled_subgraphs or [])

    def edge_ids(self, layer_id: int) -> Tensors | None:
        """The ids in the graph of one layer's edges.

        Args:
            layer_id: The number of the layer.

        Returns:
            A vector, a dict of them by edge type, or None if the layer has no ids.
        """
        return (self.sampled_subgraphs or [])[layer_id].original_edge_ids

    def set_node_features(self, node_features: Features) -> None:
        """Replace the features of the input nodes.

        Args:
            node_features: Their rows by name, or by (node type, name).
        """
        self.node_features = node_features

    def set_edge_features(self, edge_features: list[Features]) -> None:
        """Replace the features of the edges.

        Args:
            edge_features: For each layer, their rows by name, or by (edge type, name).
        """
        self.edge_features = edge_features

    def to_pyg_data(self) -> Data:
        """PyG's `Data` of the edges of all layers, whose first `batch_size` nodes are the seeds.

        The graph must have no types, and the minibatch at most one node feature.
        """
        from torch_geometric.data import Data

        features = list((self.node_features or {}).values())
        layers = [subgraph.sampled_csc for subgraph in self.sampled_subgraphs or []]
        edges = [edge_index(csc) for csc in layers if isinstance(csc, CSCFormatBase)]
        if len(features) > 1 or len(edges) != len(layers):
            raise DGLError(
                "to_pyg_data needs a graph without types, and at most one node feature. "
                "Otherwise call to_pyg on each of sampled_subgraphs."
            )
        return Data(
            x=features[0] if features else None,
            edge_index=torch.cat(edges, 1) if edges else None,
            y=self.labels,
            batch_size=None if self.seeds is None else sum(map(len, keyed(self.seeds).values())),
            n_id=self.input_nodes,
        )

    def to(self, device: Device, non_blocking: bool = False) -> MiniBatch:
        """Move every attribute of this minibatch, and return it.

        Args:
            device: Where to, or "pinned".
            non_blocking: Whether the call may return before the copies are done. Default: False.

        Returns:
            This object.
        """
        move_attributes(self, device, non_blocking)
        return self

    def pin_memory(self) -> MiniBatch:
        """Move this minibatch to pinned memory, and return it."""
        return self.to(PINNED)

    def is_pinned(self) -> bool:
        """Whether all of it is in pinned memory."""
        return all_pinned(self._public())

    def __repr__(self) -> str:
        return described(self, self._public())

    def _public(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
