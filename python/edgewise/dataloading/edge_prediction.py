"""Minibatches of edges, from a sampler of nodes."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from edgewise.base import NID
from edgewise.dataloading.exclusion import Exclusion, check_exclusion, find_exclude_eids
from edgewise.dataloading.negative_sampler import NegativeSampler, PerSourceUniform
from edgewise.dataloading.neighbor_sampler import NeighborSampler, create_format
from edgewise.dataloading.sampler import (
    NodeSampler,
    Sampler,
    prepare,
)
from edgewise.dataloading.typed_ids import as_given, edges_by_id, outline_of
from edgewise.errors import DGLError
from edgewise.graph.constructors import heterograph
from edgewise.graph.dglgraph import DGLGraph
from edgewise.pipeline.exclude import ReverseEtypes
from edgewise.pipeline.negatives import Pairs, pair_graphs
from edgewise.pipeline.nested import device_of, to_device
from edgewise.pipeline.requests import FeatureNames, set_edge_lazy_features
from edgewise.pipeline.source import source_of
from edgewise.pipeline.temporal import timed_pair_graphs
from edgewise.structure.schema import EdgesByType
from edgewise.transforms import compact_graphs
from edgewise.transforms.extraction import refuse_block

_CALLER = "as_edge_prediction_sampler"


class EdgePredictionSampler(Sampler):
    """A sampler whose indices are edges. `as_edge_prediction_sampler` makes one.

    Args:
        sampler: A sampler of nodes, such as a `NeighborSampler`.
        exclude: Keeps edges out of the blocks: "self" the batch's own, and "reverse_id" or
            "reverse_types" their reverses too. A function of the batch's ids may give the edges. By
            default none are kept out.
        reverse_eids: For "reverse_id", the id of each edge's reverse, or a dict of them by type. It
            has no default.
        reverse_etypes: For "reverse_types", a dict of the relation that has each relation's edges
            turned round, under the same ids. It has no default.
        negative_sampler: Gives (sources, destinations) for the graph and the batch's ids. By
            default there are no negatives.
        prefetch_labels: Edge features of the pair graph for the loader to fetch ahead of their use.
            By default, none.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> negatives = dgl.dataloading.negative_sampler.Uniform(5)
    >>> links = dgl.dataloading.EdgePredictionSampler(sampler, "self", negative_sampler=negatives)
    >>> input_nodes, pairs, negative_pairs, blocks = links.sample(g, torch.tensor([0, 1]))
    >>> pairs.num_edges(), negative_pairs.num_edges()
    (2, 10)
    """

    def __init__(
        self,
        sampler: NodeSampler,
        exclude: Exclusion | None = None,
        reverse_eids: EdgesByType | None = None,
        reverse_etypes: ReverseEtypes | None = None,
        negative_sampler: NegativeSampler | None = None,
        prefetch_labels: FeatureNames | None = None,
    ) -> None:
        super().__init__()
        check_exclusion(exclude, reverse_eids, reverse_etypes, _CALLER)
        try:
            inspect.signature(sampler.sample).bind("g", "seed_nodes", "exclude_eids")
        except (AttributeError, TypeError):
            raise DGLError(
                f"{_CALLER}: the sampler needs a method sample(g, seed_nodes, exclude_eids), "
                f"which {type(sampler).__name__} lacks."
            ) from None
        self.sampler = sampler
        self.exclude = exclude
        self.reverse_eids = reverse_eids
        self.reverse_etypes = reverse_etypes
        self.negative_sampler = negative_sampler
        self.prefetch_labels = prefetch_labels or []
        self.output_device = getattr(sampler, "output_device", None)

    def sample(self, g: DGLGraph, seed_edges: EdgesByType) -> tuple[Any, ...]:
        """Sample around the ends of some edges.

        Args:
            g: The graph.
            seed_edges: The edges to predict: ids, or a dict of them by type.

        Returns:
            (input nodes, pair graph, blocks), with a negative graph before the blocks if asked.
        """
        if is_local := isinstance(g, DGLGraph):
            refuse_block(g, _CALLER)
        edges = edges_by_id(g, seed_edges, _CALLER)
        seeds = as_given(g, edges, seed_edges)
        negatives = None if self.negative_sampler is None else self.negative_sampler(g, seeds)
        if isinstance(sampler := self.sampler, NeighborSampler) and sampler.times is not None:
            graphs, timed = timed_pair_graphs(g, edges, negatives, sampler.times)
        elif is_local:
            graphs = pair_graphs(source_of(g), edges, negatives, _CALLER)
        else:
            graphs = _asked_pair_graphs(g, seeds, negatives)
        set_edge_lazy_features(graphs[0], self.prefetch_labels)

        excluded = find_exclude_eids(g, seeds, self.exclude, self.reverse_eids, self.reverse_etypes)
        if isinstance(sampler, NeighborSampler) and sampler.times is not None:
            batch = sampler.assign_lazy_features(sampler.sample_before(g, timed, excluded))
            return batch[0], *to_device(graphs, self.output_device), batch[2]
        nodes = graphs[0].ndata[NID]
        if is_local and g.is_pinned():  # seeds on a GPU ask for sampling there
            nodes, excluded = to_device((nodes, excluded), device_of(seed_edges))
        input_nodes, _, blocks = self.sampler.sample(g, nodes, excluded)
        return input_nodes, *to_device(graphs, self.output_device), blocks

    def prepare_graph(self, g: DGLGraph) -> None:
        """Make the formats of `g` that this and the other samplers read.

        Args:
            g: The graph.
        """
        if self.negative_sampler is None or type(self.negative_sampler) is PerSourceUniform:
            create_format(g, "coo")
        else:
            g.create_formats_()
        prepare(self.sampler, g)


def _asked_pair_graphs(g: DGLGraph, seeds: EdgesByType, negatives: Pairs | None) -> list[DGLGraph]:
    """`pair_graphs` of a graph storage or DistGraph, which chooses the relations and features."""
    graphs = [positive := g.edge_subgraph(seeds, relabel_nodes=False)]
    if negatives is not None:
        schema = outline_of(g).schema
        given = negatives if isinstance(negatives, Mapping) else {None: negatives}
        pairs = dict.fromkeys(schema.canonical_etypes, ((), ())) | {
            schema.canonical(etype): tuple(own) for etype, own in given.items()
        }
        counts = {ntype: positive.num_nodes(ntype) for ntype in positive.ntypes}
        graphs.append(heterograph(pairs, counts, positive.idtype, positive.device))
    return compact_graphs(graphs)


def as_edge_prediction_sampler(
    sampler: NodeSampler,
    exclude: Exclusion | None = None,
    reverse_eids: EdgesByType | None = None,
    reverse_etypes: ReverseEtypes | None = None,
    negative_sampler: NegativeSampler | None = None,
    prefetch_labels: FeatureNames | None = None,
) -> EdgePredictionSampler:
    """A sampler whose indices are edges, and which runs `sampler` from their ends.

    A minibatch is (input nodes, pair graph, blocks). With a `negative_sampler`, the graph of its
    pairs comes before the blocks. The nodes of both graphs are the last block's destinations.

    Args:
        sampler: A sampler of nodes, such as a `NeighborSampler`.
        exclude: Keeps edges out of the blocks: "self" the batch's own, and "reverse_id" or
            "reverse_types" their reverses too. A function of the batch's ids may give the edges. By
            default none are kept out.
        reverse_eids: For "reverse_id", the id of each edge's reverse, or a dict of them by type. It
            has no default.
        reverse_etypes: For "reverse_types", a dict of the relation that has each relation's edges
            turned round, under the same ids. It has no default.
        negative_sampler: Gives (sources, destinations) for the graph and the batch's ids. By
            default there are no negatives.
        prefetch_labels: Edge features of the pair graph for the loader to fetch ahead of their use.
            By default, none.

    Returns:
        A sampler for `DataLoader`.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.NeighborSampler([5])
    >>> negatives = dgl.dataloading.negative_sampler.Uniform(5)
    >>> links = dgl.dataloading.as_edge_prediction_sampler(
    ...     sampler, exclude="self", negative_sampler=negatives
    ... )
    >>> input_nodes, pairs, negative_pairs, blocks = links.sample(g, torch.tensor([0, 1]))
    >>> pairs.num_edges(), negative_pairs.num_edges()
    (2, 10)
    """
    return EdgePredictionSampler(
        sampler, exclude, reverse_eids, reverse_etypes, negative_sampler, prefetch_labels
    )
