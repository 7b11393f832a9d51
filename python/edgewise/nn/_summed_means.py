"""A `HeteroGraphConv` of stock mean `SAGEConv`s, as one node of autograd for each node type."""

from collections.abc import Collection, Mapping
from typing import Any

from edgewise._kernels.mean_layer import MeanTerm, fits_mean_layer, mean_layer
from edgewise._kernels.torch_private import children_of, is_compiled, is_plain
from edgewise.nn._dropout import does_nothing
from edgewise.nn._relations import LEAST_MEMBERS, ByType, Parts
from edgewise.nn._stock import is_stock
from edgewise.nn.conv.sageconv import SAGEConv
from edgewise.structure.topology import Topology

# What a group spends, where a relation on its own spends 1 on each source and destination.
_COST_OF_A_SET = 1 << 15
_COST_OF_A_NODE = 2.5
_COST_OF_AN_EDGE = 0.7


def summed_means(
    topology: Topology,
    layers: Mapping[int, Any],
    src: ByType,
    dst: ByType | None,
) -> dict[int, Parts] | None:
    """By node type, the sum of the layers' results, or None if the layers must be called.

    Args:
        topology: The graph's structure.
        layers: The layer of each edge type that has inputs.
        src: The sources' features by node type.
        dst: The destinations'. With None they are `src`, or in a block its first rows.
    """
    if not is_plain() or topology.device.type != "cpu":
        return None
    if len(layers) >= LEAST_MEMBERS and _gains_from_a_set(topology, layers):
        return None
    schema = topology.schema
    terms: dict[int, list[MeanTerm]] = {}
    for i, layer in layers.items():
        source = src[schema.canonical_etypes[i][0]]
        term = layer._mean_term(topology.relations[i], source) if _only_maps(layer) else None
        if term is None:
            return None
        terms.setdefault(schema.ends[i][1], []).append(term)
    rows = {i: (src if dst is None else dst)[schema.ntypes[i]] for i in terms}
    may_have_more = dst is None and schema.is_block
    for i, own in terms.items():
        if not fits_mean_layer(own, rows[i]):
            return None
        if not may_have_more and rows[i].shape[0] != topology.node_counts[i]:
            return None
    return {i: Parts([mean_layer(own, rows[i])], len(own), True) for i, own in terms.items()}


def _gains_from_a_set(topology: Topology, type_ids: Collection[int]) -> bool:
    """Whether a group costs less. It handles a node once, and not once for each relation."""
    counts, ends = topology.node_counts, [topology.schema.ends[i] for i in type_ids]
    alone = sum([counts[u] + counts[v] for u, v in ends])
    nodes = sum([counts[i] for side in zip(*ends, strict=True) for i in set(side)])
    edges = sum([topology.relations[i].num_edges for i in type_ids])
    return alone > _COST_OF_A_SET + _COST_OF_A_NODE * nodes + _COST_OF_AN_EDGE * edges


def _only_maps(layer: Any) -> bool:
    """Whether it is a stock SAGEConv that does nothing before or after its linear maps."""
    return (
        is_stock(layer, SAGEConv)
        and not is_compiled(layer)
        and layer.activation is None
        and layer.norm is None
        and does_nothing(children_of(layer).get("feat_drop"))
    )
