"""The stages that add pairs of nodes which are taken not to be linked."""

from __future__ import annotations

import inspect

from torch import Tensor
from torch.utils.data import functional_datapipe

from edgewise.errors import DGLError
from edgewise.graphbolt.batch import MiniBatch
from edgewise.graphbolt.fused_graph import FusedCSCSamplingGraph
from edgewise.graphbolt.stages import MiniBatchTransformer, Pipe, as_minibatch
from edgewise.graphbolt.subgraphs import as_rows
from edgewise.graphbolt.type_keys import Key, keyed, unkeyed
from edgewise.structure.ids import as_count


@functional_datapipe("sample_negative")
class NegativeSampler(MiniBatchTransformer):
    """The base of negative samplers. A subclass writes `_sample_with_etype`.

    Args:
        datapipe: The stage before, whose seeds are edges.
        negative_ratio: How many negative pairs each edge gets.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([[0, 1]]), names="seeds"), batch_size=1)
    >>> next(iter(items.sample_uniform_negative(graph, 2))).labels
    tensor([1., 0., 0.])
    """

    def __init__(self, datapipe: Pipe, negative_ratio: int) -> None:
        super().__init__(datapipe, self._sample)
        if as_count(negative_ratio, "negative_ratio", type(self).__name__) == 0:
            raise DGLError(f"{type(self).__name__}: negative_ratio must be at least 1.")
        self.negative_ratio = negative_ratio

    def _sample_with_etype(self, seeds: Tensor, etype: Key = None) -> tuple[Tensor | None, ...]:
        """(All pairs, their labels, their indexes), or (negative sources, negative destinations).

        Args:
            seeds: A row for each edge. If the parameter is called `node_pairs`, as in DGL 2.1,
                it gets (sources, destinations).
            etype: Their type, if the graph has types.
        """
        raise NotImplementedError(f"{type(self).__name__} must define _sample_with_etype.")

    def _sample(self, minibatch: MiniBatch) -> MiniBatch:
        edges = keyed(as_minibatch(minibatch, "sample_negative").node_pairs)
        if not edges:
            raise DGLError("sample_negative: the seeds must be edges, with a row for each.")
        takes_ends = "node_pairs" in inspect.signature(self._sample_with_etype).parameters
        found = {
            etype: self._sample_with_etype(ends if takes_ends else as_rows(ends), etype)  # type: ignore[arg-type]
            for etype, ends in edges.items()
        }
        parts = [dict(zip(found, part, strict=True)) for part in zip(*found.values(), strict=True)]
        if len(parts) == 3:
            minibatch.set_pairs(parts[0], {etype: len(src) for etype, (src, _) in edges.items()})
            minibatch.labels, minibatch.indexes = map(unkeyed, parts[1:])
        else:
            minibatch.node_pairs = minibatch.node_pairs  # drops earlier negatives
            minibatch.negative_srcs, minibatch.negative_dsts = map(unkeyed, parts)
            minibatch.label_negatives()
        return minibatch


@functional_datapipe("sample_uniform_negative")
class UniformNegativeSampler(NegativeSampler):
    """The stage `sample_uniform_negative`, which pairs each edge's source with random nodes.

    The negatives follow the edges in `seeds`. `labels` becomes 1 or 0 for each pair, and `indexes`
    the place of its edge. A negative pair may happen to be an edge.

    Args:
        datapipe: The stage before, whose seeds are edges.
        graph: Has the nodes to draw from.
        negative_ratio: How many negative pairs each edge gets.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([[0, 1]]), names="seeds"), batch_size=1)
    >>> next(iter(items.sample_uniform_negative(graph, 2))).labels
    tensor([1., 0., 0.])
    """

    def __init__(self, datapipe: Pipe, graph: FusedCSCSamplingGraph, negative_ratio: int) -> None:
        super().__init__(datapipe, negative_ratio)
        self.graph = graph

    def _sample_with_etype(self, seeds: Tensor, etype: Key = None) -> tuple[Tensor | None, ...]:
        own = MiniBatch()
        pairs = self.graph.sample_negative_edges_uniform(etype, seeds, self.negative_ratio)
        own.set_pairs({None: as_rows(pairs)}, {None: len(seeds)})
        own.label_negatives()
        return tuple(keyed(part)[None] for part in (own.seeds, own.labels, own.indexes))
