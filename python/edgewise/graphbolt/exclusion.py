"""Keeps the links that are to be predicted out of the sample."""

from collections.abc import Mapping
from functools import partial

import torch
from torch.utils.data import functional_datapipe

from edgewise.errors import DGLError
from edgewise.graphbolt.batch import MiniBatch
from edgewise.graphbolt.stages import MiniBatchTransformer, Pipe
from edgewise.graphbolt.subgraphs import Pairs, rows_by_type
from edgewise.graphbolt.type_keys import Key, etype_tuple_to_str, keyed, unkeyed


def add_reverse_edges(
    edges: Pairs | Mapping[str, Pairs], reverse_etypes_mapping: Mapping[str, str] | None = None
) -> Pairs | dict[str, Pairs]:
    """Some edges, followed by the same edges turned round.

    Args:
        edges: A row (source, destination) for each, or a dict of them by edge type.
        reverse_etypes_mapping: For a dict, the type that has each type's edges turned round. The
            default serves a graph without types.

    Returns:
        The edges and their reverses, in the form that they were given in.

    >>> import dgl.graphbolt as gb
    >>> gb.add_reverse_edges(torch.tensor([[0, 1]]))
    tensor([[0, 1],
            [1, 0]])
    """
    given = rows_by_type(edges)
    reverses: dict[Key, Key] = {None: None}
    if None not in given:
        if reverse_etypes_mapping is None:
            raise DGLError("add_reverse_edges: edges with types need a reverse_etypes_mapping.")
        named = reverse_etypes_mapping.items()
        reverses = {etype_tuple_to_str(one): etype_tuple_to_str(other) for one, other in named}
    found = dict(given)
    for etype, other in reverses.items():
        if etype in given:
            turned = given[etype].flip(1)
            found[other] = torch.cat([found.get(other, turned[:0]), turned])
    as_ends = any(isinstance(pairs, tuple) for pairs in keyed(edges).values())
    return unkeyed({key: (x[:, 0], x[:, 1]) if as_ends else x for key, x in found.items()})


def exclude_seed_edges(
    minibatch: MiniBatch,
    include_reverse_edges: bool = False,
    reverse_etypes_mapping: Mapping[str, str] | None = None,
    async_op: bool = False,
) -> MiniBatch:
    """Remove from every layer the edges between the pairs that are the seeds. For `transform`.

    Args:
        minibatch: A sampled minibatch. It is changed and returned.
        include_reverse_edges: Whether edges in the other direction go too. Default: False.
        reverse_etypes_mapping: For a graph with types, the type that has each type's edges turned
            round. The default serves a graph without types.
        async_op: A hint that the work may overlap other work. Default: False.

    Returns:
        The minibatch.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([[0, 1]]), names="seeds"), batch_size=1)
    >>> stages = items.sample_neighbor(graph, [5]).transform(gb.exclude_seed_edges)
    >>> next(iter(stages)).blocks[0].num_edges()
    1
    """
    if minibatch.seeds is None or minibatch.sampled_subgraphs is None:
        raise DGLError("exclude_seed_edges must come after the stage that samples neighbours.")
    if any(minibatch.edge_features or []):
        raise DGLError("exclude_seed_edges must come before the stage that fetches edge features.")
    edges: Pairs | Mapping[str, Pairs] = minibatch.seeds
    if include_reverse_edges:
        edges = add_reverse_edges(edges, reverse_etypes_mapping)
    minibatch.sampled_subgraphs = [
        each.exclude_edges(edges) for each in minibatch.sampled_subgraphs
    ]
    return minibatch


@functional_datapipe("exclude_seed_edges")
class SeedEdgesExcluder(MiniBatchTransformer):
    """The function `exclude_seed_edges` as a stage of that name.

    Args:
        datapipe: The stage before, which has sampled.
        include_reverse_edges: Whether edges in the other direction go too. Default: False.
        reverse_etypes_mapping: For a graph with types, the type that has each type's edges turned
            round. The default serves a graph without types.
        asynchronous: A hint that the work may overlap other work. Default: False.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([[0, 1]]), names="seeds"), batch_size=1)
    >>> stages = items.sample_neighbor(graph, [5]).exclude_seed_edges()
    >>> next(iter(stages)).blocks[0].num_edges()
    1
    """

    def __init__(
        self,
        datapipe: Pipe,
        include_reverse_edges: bool = False,
        reverse_etypes_mapping: Mapping[str, str] | None = None,
        asynchronous: bool = False,
    ) -> None:
        exclude = partial(
            exclude_seed_edges,
            include_reverse_edges=include_reverse_edges,
            reverse_etypes_mapping=reverse_etypes_mapping,
        )
        super().__init__(datapipe, exclude)
