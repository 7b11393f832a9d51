"""The loaders and collators of DGL before 0.8, on top of today's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from edgewise.dataloading.edge_prediction import EdgePredictionSampler
from edgewise.dataloading.exclusion import Exclusion
from edgewise.dataloading.id_batches import arguments_of
from edgewise.dataloading.loader import DataLoader
from edgewise.dataloading.negative_sampler import NegativeSampler
from edgewise.dataloading.sampler import (
    BlockBatch,
    BlockSampler,
    GraphSampler,
    NodeSampler,
    Sampler,
    prepare,
)
from edgewise.dataloading.typed_ids import edges_by_type, nodes_by_type, outline_of
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.exclude import ReverseEtypes
from edgewise.pipeline.items import Indices, Items
from edgewise.structure.schema import EdgesByType, Etype, NodesByType

_Dataset = Tensor | list[tuple[Etype, int]]


class NodeDataLoader(DataLoader):
    """DataLoader, under the names of its arguments before DGL 0.8.

    Args:
        g: Its `graph`. By default it is given under its new name.
        nids: Its `indices`. By default it is given under its new name.
        block_sampler: Its `graph_sampler`. By default it is given under its new name.
        args: Its other arguments, by position.
        kwargs: Its other arguments, by name.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> len(dgl.dataloading.NodeDataLoader(g, torch.arange(4), sampler, batch_size=2))
    2
    """

    def __init__(
        self,
        g: DGLGraph | None = None,
        nids: Indices | None = None,
        block_sampler: GraphSampler | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(*_required(g, nids, block_sampler, kwargs), *args, **kwargs)


class EdgeDataLoader(DataLoader):
    """DataLoader with `as_edge_prediction_sampler`, whose arguments it also takes.

    Args:
        g: The graph of the edges to predict. By default it is given under its new name.
        eids: Its `indices`. By default it is given under its new name.
        block_sampler: The sampler of nodes. By default it is given under its new name.
        args: Its other arguments, by position.
        g_sampling: The graph that the blocks come from. By default, `g`.
        exclude: Keeps edges out of the blocks: "self" the batch's own, and "reverse_id" or
            "reverse_types" their reverses too. A function of the batch's ids may give the edges. By
            default none are kept out.
        reverse_eids: For "reverse_id", the id of each edge's reverse, or a dict of them by type. It
            has no default.
        reverse_etypes: For "reverse_types", a dict of the relation that has each relation's edges
            turned round, under the same ids. It has no default.
        negative_sampler: Gives (sources, destinations) for the graph and the batch's ids. By
            default there are no negatives.
        kwargs: Its other arguments, by name.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> len(dgl.dataloading.EdgeDataLoader(g, torch.arange(4), sampler, batch_size=2))
    2
    """

    def __init__(
        self,
        g: DGLGraph | None = None,
        eids: Indices | None = None,
        block_sampler: GraphSampler | None = None,
        *args: Any,
        g_sampling: DGLGraph | None = None,
        exclude: Exclusion | None = None,
        reverse_eids: EdgesByType | None = None,
        reverse_etypes: ReverseEtypes | None = None,
        negative_sampler: NegativeSampler | None = None,
        **kwargs: Any,
    ) -> None:
        graph, indices, sampler = _required(g, eids, block_sampler, kwargs)
        if isinstance(sampler, EdgePredictionSampler):
            options = (g_sampling, exclude, reverse_eids, reverse_etypes, negative_sampler)
            if any(option is not None for option in options):
                raise DGLError(
                    "EdgeDataLoader: the sampler predicts edges already, so give the options of "
                    "exclusion and negatives to as_edge_prediction_sampler, not to the loader."
                )
        else:
            sampler = EdgePredictionSampler(
                on_graph(sampler, g_sampling),
                exclude,
                reverse_eids,
                reverse_etypes,
                negative_sampler,
            )
        super().__init__(graph, indices, sampler, *args, **kwargs)


class Collator(ABC):
    """Gives torch's own DataLoader a `dataset`, and `collate` as its `collate_fn`.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> collator = dgl.dataloading.NodeCollator(g, torch.arange(4), sampler)
    >>> loader = torch.utils.data.DataLoader(collator.dataset, 2, collate_fn=collator.collate)
    >>> [output_nodes for input_nodes, output_nodes, blocks in loader]
    [tensor([0, 1]), tensor([2, 3])]
    """

    @property
    @abstractmethod
    def dataset(self) -> _Dataset:
        """The ids, or (type, id) pairs if they were given by type."""

    @abstractmethod
    def collate(self, items: Sequence[Any]) -> object:
        """Make a minibatch.

        Args:
            items: Some items of `dataset`.

        Returns:
            What the sampler makes of the items.
        """


class NodeCollator(Collator):
    """Makes (input nodes, output nodes, blocks) for batches of nodes.

    Args:
        g: The graph.
        nids: The nodes: ids, or a dict of them by type.
        graph_sampler: The sampler.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> collator = dgl.dataloading.NodeCollator(g, torch.arange(4), sampler)
    >>> loader = torch.utils.data.DataLoader(collator.dataset, 2, collate_fn=collator.collate)
    >>> [output_nodes for input_nodes, output_nodes, blocks in loader]
    [tensor([0, 1]), tensor([2, 3])]
    """

    def __init__(self, g: DGLGraph, nids: NodesByType, graph_sampler: BlockSampler) -> None:
        self.g = g
        self.graph_sampler = graph_sampler
        self.nids = _as_given(nids, nodes_by_type(g, nids, "NodeCollator"))
        self._dataset = _items(self.nids)

    @property
    def dataset(self) -> _Dataset:
        """The ids, or (type, id) pairs if they were given by type."""
        return self._dataset

    def collate(self, items: Sequence[Any]) -> BlockBatch:
        """Make a minibatch.

        Args:
            items: Some items of `dataset`.

        Returns:
            What the sampler makes of the items.
        """
        return self.graph_sampler.sample_blocks(self.g, _ids(self.g, items))


class EdgeCollator(Collator):
    """Makes what `as_edge_prediction_sampler` does, whose arguments it also takes.

    Args:
        g: The graph of the edges to predict.
        eids: Those edges: ids, or a dict of them by type.
        graph_sampler: The sampler of nodes.
        g_sampling: The graph that the blocks come from. By default, `g`.
        exclude: Keeps edges out of the blocks: "self" the batch's own, and "reverse_id" or
            "reverse_types" their reverses too. A function of the batch's ids may give the edges. By
            default none are kept out.
        reverse_eids: For "reverse_id", the id of each edge's reverse, or a dict of them by type. It
            has no default.
        reverse_etypes: For "reverse_types", a dict of the relation that has each relation's edges
            turned round, under the same ids. It has no default.
        negative_sampler: Gives (sources, destinations) for the graph and the batch's ids. By
            default there are no negatives.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> collator = dgl.dataloading.EdgeCollator(g, torch.arange(4), sampler)
    >>> loader = torch.utils.data.DataLoader(collator.dataset, 2, collate_fn=collator.collate)
    >>> [pairs.num_edges() for input_nodes, pairs, blocks in loader]
    [2, 2]
    """

    def __init__(
        self,
        g: DGLGraph,
        eids: EdgesByType,
        graph_sampler: NodeSampler,
        g_sampling: DGLGraph | None = None,
        exclude: Exclusion | None = None,
        reverse_eids: EdgesByType | None = None,
        reverse_etypes: ReverseEtypes | None = None,
        negative_sampler: NegativeSampler | None = None,
    ) -> None:
        self.g = g
        self.graph_sampler = graph_sampler
        self.eids = _as_given(eids, edges_by_type(g, eids, "EdgeCollator"))
        self._dataset = _items(self.eids)
        self._sampler = EdgePredictionSampler(
            on_graph(graph_sampler, g_sampling),
            exclude,
            reverse_eids,
            reverse_etypes,
            negative_sampler,
        )

    @property
    def dataset(self) -> _Dataset:
        """The ids, or (type, id) pairs if they were given by type."""
        return self._dataset

    def collate(self, items: Sequence[Any]) -> tuple[Any, ...]:
        """Make a minibatch.

        Args:
            items: Some items of `dataset`.

        Returns:
            What the sampler makes of the items.
        """
        return self._sampler.sample(self.g, _ids(self.g, items))


class _OnOtherGraph(Sampler):
    def __init__(self, sampler: NodeSampler, graph: DGLGraph) -> None:
        self.sampler = sampler
        self.graph = graph

    def sample(
        self, _g: DGLGraph, seed_nodes: NodesByType, exclude_eids: EdgesByType | None = None, /
    ) -> Sequence[object]:
        return self.sampler.sample(self.graph, seed_nodes, exclude_eids)

    def prepare_graph(self, _g: DGLGraph, /) -> None:
        prepare(self.sampler, self.graph)


def on_graph(sampler: NodeSampler, graph: DGLGraph | None) -> NodeSampler:
    """The `sampler`, made to sample `graph` in place of the loader's if that is given."""
    return sampler if graph is None else _OnOtherGraph(sampler, graph)


def _required(
    g: object, ids: object, sampler: object, kwargs: dict[str, Any]
) -> tuple[Any, Any, Any]:
    """DGL 0.8 kept these classes, but renamed their first arguments."""
    if (rebuilt := arguments_of(kwargs)) is not None:
        return rebuilt["graph"], rebuilt["indices"], rebuilt["graph_sampler"]
    return kwargs.pop("graph", g), kwargs.pop("indices", ids), kwargs.pop("graph_sampler", sampler)


def _as_given(given: object, by_type: dict[Any, Tensor]) -> Items:
    return by_type if isinstance(given, Mapping) else next(iter(by_type.values()))


def _items(ids: Items) -> _Dataset:
    if not isinstance(ids, Mapping):
        return ids
    return [(key, i) for key, values in ids.items() for i in values.tolist()]


def _ids(g: DGLGraph, items: Sequence[Any]) -> Items:
    if not isinstance(items[0], tuple):
        return outline_of(g).ids(items, None, "items", "collate")
    grouped: dict[Any, list[int]] = {}
    for key, i in items:
        grouped.setdefault(key, []).append(i)
    return {
        key: outline_of(g).ids(values, None, "items", "collate") for key, values in grouped.items()
    }
