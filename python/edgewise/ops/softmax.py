"""The softmax of edge scores over each node's edges."""

from collections.abc import Mapping
from typing import Any, overload

import torch
from torch import Tensor

from edgewise._kernels import edge_softmax as kernel
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.structure_ops import from_ends
from edgewise.base import ALL, All, is_all
from edgewise.errors import DGLError
from edgewise.fusion.dropouts import before_dropout
from edgewise.ops.arguments import (
    Graph,
    check_choice,
    check_features,
    common_type,
    relation_of,
    require_floats,
)
from edgewise.structure.ids import Ids, as_ids, check_range
from edgewise.structure.schema import CanonicalEtype, Etype
from edgewise.structure.topology import topology_of

_CALLER = "edge_softmax"


@overload
def edge_softmax(
    graph: Graph | Layouts, logits: Tensor, eids: Ids | All = ALL, norm_by: str = "dst"
) -> Tensor: ...
@overload
def edge_softmax(
    graph: Graph,
    logits: Mapping[Any, Tensor],
    eids: Mapping[Any, Ids] | All = ALL,
    norm_by: str = "dst",
) -> dict[CanonicalEtype, Tensor]: ...
def edge_softmax(
    graph: Any,
    logits: Tensor | Mapping[Any, Tensor],
    eids: Any = ALL,
    norm_by: str = "dst",
) -> Tensor | dict[CanonicalEtype, Tensor]:
    """The softmax of scores over each node's edges. Every element of a row is normalised alone.

    Args:
        graph: The graph.
        logits: One row of scores per edge. With several relations, a dict by edge type; a node's
            edges of all those types are then normalised together.
        eids: The edges that take part, for which `logits` has its rows. By default, all.
        norm_by: "dst" to normalise over the edges into each node, or "src" over those out of it.
            Default: "dst".

    Returns:
        The weights, in the form and shape of `logits`.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> dgl.ops.edge_softmax(g, torch.zeros(2))
    tensor([0.5000, 0.5000])
    """
    check_choice(norm_by, ("dst", "src"), "norm_by", _CALLER)
    onto = "v" if norm_by == "dst" else "u"
    if isinstance(logits, Mapping):
        return _across_relations(graph, logits, eids, onto)
    relation = _chosen_edges(relation_of(graph, _CALLER), eids)
    return before_dropout(_normalise(relation, logits, onto))


def _normalise(relation: Layouts, logits: Tensor, onto: str) -> Tensor:
    check_features(relation, logits, "e", _CALLER)
    require_floats(logits, "the softmax", _CALLER)
    return kernel.edge_softmax(relation, logits, onto)


def _chosen_edges(relation: Layouts, eids: Ids | All) -> Layouts:
    if is_all(eids):
        return relation
    eids = as_ids(eids, torch.int64, relation.device, "eids", _CALLER)
    check_range(eids, relation.num_edges, "eids", _CALLER)
    src, dst = relation.coo()
    return from_ends(src[eids], dst[eids], relation.num_src, relation.num_dst)


def _across_relations(
    graph: Graph, logits: Mapping[Any, Tensor], eids: Mapping[Any, Ids] | All, onto: str
) -> dict[CanonicalEtype, Tensor]:
    topology = topology_of(graph, _CALLER)
    schema, relations = topology.schema, topology.by_etype()
    if not (is_all(eids) or isinstance(eids, Mapping)):
        raise DGLError(f"{_CALLER}: logits maps edge types to tensors, so eids must too.")

    def known(key: Etype) -> CanonicalEtype:
        return schema.canonical_etypes[schema.etype_id(key)]

    chosen = {} if is_all(eids) else {known(key): ids for key, ids in eids.items()}
    by_node_type: dict[str, list[tuple[Any, Layouts, Tensor]]] = {}
    for key, scores in logits.items():
        etype = known(key)
        relation = _chosen_edges(relations[etype], chosen.get(etype, ALL))
        check_features(relation, scores, "e", _CALLER, etype[1])
        by_node_type.setdefault(etype[2 if onto == "v" else 0], []).append(
            (etype, relation, scores)
        )

    results: dict[Any, Tensor] = {}
    for group in by_node_type.values():
        etypes, parts, tensors = zip(*group, strict=True)
        dtype = common_type(tensors, [f"the logits of {etype[1]!r}" for etype in etypes], _CALLER)
        if any(scores.shape[1:] != tensors[0].shape[1:] for scores in tensors):
            raise DGLError(
                f"{_CALLER}: the logits of {', '.join(repr(etype[1]) for etype in etypes)} are "
                "normalised together, but their rows differ in shape."
            )
        nodes = torch.cat([part.coo()[onto == "v"] for part in parts])
        joined = from_ends(nodes, nodes, parts[0].count(onto), parts[0].count(onto))
        weights = _normalise(joined, torch.cat([scores.to(dtype) for scores in tensors]), "v")
        results.update(zip(etypes, weights.split([part.num_edges for part in parts]), strict=True))
    return results
