"""Runs the stock layers of a `HeteroGraphConv` on their relations as a set.

Layers of one kind and shape form a group. Its messages take one kernel call, and its linear maps
one grouped product. A layer that is not exactly stock is left to run on its own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edgewise._kernels.backend import WIDE_FLOATS
from edgewise._kernels.torch_private import is_plain
from edgewise._kernels.typed_products import typed_mm
from edgewise._kernels.uploads import vector_on
from edgewise.nn._dropout import does_nothing
from edgewise.nn._stock import is_stock, is_stock_linear
from edgewise.nn._typed_sums import sum_by_destination, typed_sum
from edgewise.nn.conv._heads import scoring_matrix
from edgewise.nn.conv._shared import Activation
from edgewise.nn.conv.gatconv import GATConv
from edgewise.nn.conv.graphconv import DEGREE_POWERS, GraphConv
from edgewise.nn.conv.sageconv import SAGEConv
from edgewise.ops.fused import aggregate, attention
from edgewise.ops.message import edge_messages, reduce_messages
from edgewise.structure.relation_set import Pairs, RelationSet, Rows, join_rows, split_rows
from edgewise.structure.topology import Topology


class Member(NamedTuple):
    """One relation's layer: `finish(neighbours' part + dst @ own_weight + bias)`."""

    kind: Convolution | Pooling | Attention
    weights: tuple[Tensor, ...]  # what the kind needs
    own_weight: Tensor | None  # (out, in)
    bias: Tensor | None
    finish: tuple[Callable[[Tensor], Tensor], ...]
    edge_weight: Tensor | None


class Inputs(NamedTuple):
    """What a group works on."""

    relations: RelationSet
    src: Tensor  # the features of all its source types
    dst: list[Tensor]  # those of each destination type
    weights: list[Tensor]  # `Member.weights`, each stacked over the relations
    edge_weight: Tensor | None


class Convolution(NamedTuple):
    """A sum of neighbours, scaled by degrees, times a matrix: GraphConv, and SAGEConv's mean."""

    src_power: float
    dst_power: float
    is_transposed: bool  # whether the matrix is (out, in), as in nn.Linear

    def run(self, given: Inputs, rows: Rows) -> tuple[Tensor, Rows]:
        """The neighbours' part, and how its rows are numbered: as `rows`, or else by "pairs"."""
        relations, (weight,) = given.relations, given.weights
        weight = weight.mT if self.is_transposed else weight
        scales = None
        if self.src_power or self.dst_power:
            scales = relations.degree_scales(self.src_power, self.dst_power, weight.dtype)
        if given.edge_weight is not None:
            scales = given.edge_weight if scales is None else scales * given.edge_weight
        # Multiply on the side that has less to do: the sources cost a gather as well.
        src, dst = relations.ends["u"], relations.ends["v"]
        maps_first = weight.shape[1] >= 2 * weight.shape[2] and sum(src.sizes) <= sum(dst.sizes)
        if rows == "nodes":
            at_once = sum_by_destination if maps_first else typed_sum
            if (out := at_once(relations, given.src, scales, weight)) is not None:
                return out, rows
        if maps_first:
            sent = _products(relations.pairs("u", "pairs"), given.src, weight)
            edges = relations.edges("pairs", rows)
            return aggregate(edges, sent, "HeteroGraphConv", edge_weight=scales), rows
        rows = _apart(rows)
        edges = relations.edges("nodes", rows)
        totals = aggregate(edges, given.src, "HeteroGraphConv", edge_weight=scales)
        return typed_mm(relations.pairs("v", rows).relations, totals, weight), rows


class Pooling(NamedTuple):
    """SAGEConv's "pool"."""

    def run(self, given: Inputs, rows: Rows) -> tuple[Tensor, Rows]:
        """See `Convolution.run`."""
        relations, (pool_weight, pool_bias, weight), rows = (
            given.relations,
            given.weights,
            _apart(rows),
        )
        sources = relations.pairs("u", "pairs")
        sent = _products(sources, given.src, pool_weight.mT) + _of_relations(sources, pool_bias)
        combine = "copy" if given.edge_weight is None else "mul"
        edges = relations.edges("pairs", rows)
        largest = reduce_messages(edges, combine, "max", sent.relu(), "u", given.edge_weight)
        return typed_mm(relations.pairs("v", rows).relations, largest, weight.mT), rows


class Attention(NamedTuple):
    """GATConv."""

    heads: int
    negative_slope: float
    dropout: float

    def run(self, given: Inputs, rows: Rows) -> tuple[Tensor, Rows]:
        """See `Convolution.run`."""
        relations, (for_src, for_dst, left, right), rows = (
            given.relations,
            given.weights,
            _apart(rows),
        )
        sources, destinations = relations.pairs("u", "pairs"), relations.pairs("v", rows)
        src_rows = edge_messages(sources.nodes, "copy", given.src, "v")
        value = typed_mm(sources.relations, src_rows, for_src.mT)
        key = typed_mm(sources.relations, src_rows, scoring_matrix(for_src, left[:, 0]))
        query = _products(destinations, join_rows(given.dst), scoring_matrix(for_dst, right[:, 0]))
        out = attention(
            relations.edges("pairs", rows),
            query.unsqueeze(2),
            key.unsqueeze(2),
            value.unflatten(1, (self.heads, -1)),
            score="additive",
            negative_slope=self.negative_slope,
            dropout=self.dropout,
            edge_weight=given.edge_weight,
        )
        assert isinstance(out, Tensor)
        return out.flatten(1).clone(), rows  # Attention keeps its own result for backward.


def as_member(layer: nn.Module, options: Mapping[str, object]) -> Member | None:
    """`layer`, called with the keyword arguments `options`, if a group can do its work."""
    edge_weight = options.get("edge_weight")
    if not isinstance(edge_weight, Tensor | None):
        return None
    others = options.keys() - {"edge_weight"}
    if is_stock(layer, GraphConv) and others <= {"weight"}:
        return _graph_conv(layer, options.get("weight"), edge_weight)
    if is_stock(layer, SAGEConv) and not others:
        return _sage_conv(layer, edge_weight)
    if is_stock(layer, GATConv) and not others:
        return _gat_conv(layer, edge_weight)
    return None


def _graph_conv(layer: GraphConv, given: object, edge_weight: Tensor | None) -> Member | None:
    own = layer.weight
    weight = given if own is None else own if given is None else None
    if not (isinstance(weight, Tensor) and weight.ndim == 2 and layer._allow_zero_in_degree):
        return None
    kind = Convolution(*DEGREE_POWERS[layer._norm], is_transposed=False)
    return Member(kind, (weight,), None, layer.bias, _present(layer._activation), edge_weight)


def _sage_conv(layer: SAGEConv, edge_weight: Tensor | None) -> Member | None:
    if layer._aggre_type not in ("mean", "pool") or not does_nothing(layer.feat_drop):
        return None
    own, neighbours = layer.fc_self, layer.fc_neigh
    if not (is_stock_linear(own) and _is_matrix(neighbours)):
        return None
    kind: Convolution | Pooling = Convolution(0.0, -1.0, is_transposed=True)
    weights: tuple[Tensor, ...] = (neighbours.weight,)
    if layer._aggre_type == "pool":
        if not is_stock_linear(layer.fc_pool) or layer.fc_pool.bias is None:
            return None
        kind, weights = Pooling(), (layer.fc_pool.weight, layer.fc_pool.bias, *weights)
    finish = _present(layer.activation, layer.norm)
    return Member(kind, weights, own.weight, own.bias, finish, edge_weight)


def _gat_conv(layer: GATConv, edge_weight: Tensor | None) -> Member | None:
    maps, residual = layer._maps(), layer.res_fc
    if not (
        layer._allow_zero_in_degree
        and layer._can_fuse()
        and does_nothing(layer.feat_drop)
        and all(_is_matrix(each) for each in maps)
        and (residual is None or (is_stock_linear(residual) and layer.bias is None))
    ):
        return None
    kind = Attention(layer._num_heads, layer.leaky_relu.negative_slope, layer._dropout_rate())
    weights = (maps[0].weight, maps[-1].weight, layer.attn_l, layer.attn_r)
    own, bias = (None, layer.bias) if residual is None else (residual.weight, residual.bias)
    return Member(kind, weights, own, bias, _present(layer.activation), edge_weight)


def group_key(
    member: Member, src: object, dst: object, num_edges: int
) -> tuple[object, ...] | None:
    """What the members of a group share, or None if this one's inputs are unusual or wrong.

    Args:
        member: A relation's layer.
        src: The features of its sources.
        dst: The features of its destinations.
        num_edges: The number of its edges.
    """
    if not (isinstance(src, Tensor) and isinstance(dst, Tensor) and src.ndim == dst.ndim == 2):
        return None
    kind, weights, own, bias, _, edge_weight = member
    is_plain_matrix = isinstance(kind, Convolution) and not kind.is_transposed
    for_dst = weights[1] if isinstance(kind, Attention) else own
    if weights[0].shape[0 if is_plain_matrix else 1] != src.shape[1]:
        return None
    if any(each is not None and each.shape[1] != dst.shape[1] for each in (for_dst, own)):
        return None
    if edge_weight is not None and edge_weight.shape not in ((num_edges,), (num_edges, 1)):
        return None
    tensors = [each for each in (src, dst, *weights, own, bias, edge_weight) if each is not None]
    kinds = {(each.dtype, each.device, each.layout) for each in tensors}
    # The narrow types need the care that each layer takes over its own sums.
    if len(kinds) > 1 or src.dtype not in WIDE_FLOATS or src.is_sparse:
        return None
    if not is_plain(*tensors):
        return None
    shapes = [None if each is None else each.shape for each in (*weights, own, bias)]
    return type(kind), kind, *shapes, *kinds, dst.shape[1], edge_weight is None


class Group:
    """Layers with one `group_key`, and their inputs.

    Args:
        topology: The graph's structure.
        members: The layer of each edge type.
        src: The features of the sources, by node type.
        dst: The features of the destinations, by node type.
    """

    def __init__(
        self,
        topology: Topology,
        members: dict[int, Member],
        src: Mapping[str, Tensor],
        dst: Mapping[str, Tensor],
    ) -> None:
        schema, self.type_ids = topology.schema, tuple(members)
        self.members = list(members.values())
        self.by_destination = dict(sorted(schema.by_destination(self.type_ids).items()))
        sources = [src[schema.ntypes[i]] for i in schema.node_types_at("u", self.type_ids)]
        weights = zip(*[member.weights for member in self.members], strict=True)
        scalars = [m.edge_weight.reshape(-1, 1) for m in self.members if m.edge_weight is not None]
        self.given = Inputs(
            topology.relation_set(self.type_ids),
            join_rows(sources),
            [dst[schema.ntypes[i]] for i in self.by_destination],
            [torch.stack(each) for each in weights],
            join_rows(scalars) if scalars else None,
        )
        self.own_weights = _stacked([member.own_weight for member in self.members])
        self.biases = _stacked([member.bias for member in self.members])

    def each(self) -> dict[int, Tensor]:
        """Each layer's result before its `finish`, by edge type."""
        given = self.given
        out, _ = self.members[0].kind.run(given, "all pairs")
        pairs = given.relations.pairs("v", "all pairs")
        if self.own_weights is not None:
            out = out + _products(pairs, join_rows(given.dst), self.own_weights.mT)
        if self.biases is not None:
            out = out + _of_relations(pairs, self.biases)
        pieces = split_rows(out, given.relations.ends["v"].sizes)
        return dict(zip(self.type_ids, map(self._shaped, pieces), strict=True))

    def totals(self) -> dict[int, Tensor]:
        """The sum of the layers' results, by node type. No layer may have a `finish`."""
        given = self.given
        out, rows = self.members[0].kind.run(given, "nodes")
        if rows != "nodes":
            out = reduce_messages(given.relations.pairs("v", rows).nodes, "copy", "sum", out, "e")
        pieces = split_rows(out, [features.shape[0] for features in given.dst])
        # The rest is linear in a node's own features, so its type's maps and biases add up first.
        if (own_weights := self._summed_by_destination(self.own_weights)) is not None:
            parts = zip(pieces, given.dst, own_weights, strict=True)
            pieces = [piece.addmm(features, weight.T) for piece, features, weight in parts]
        if (biases := self._summed_by_destination(self.biases)) is not None:
            pieces = [piece + bias for piece, bias in zip(pieces, biases, strict=True)]
        return dict(zip(self.by_destination, map(self._shaped, pieces), strict=True))

    def _summed_by_destination(self, stacked: Tensor | None) -> Sequence[Tensor] | None:
        if stacked is None:
            return None
        places = {k: i for i, ids in enumerate(self.by_destination.values()) for k in ids}
        owners = vector_on([places[k] for k in self.type_ids], stacked.device)
        sums = stacked.new_zeros(len(self.by_destination), *stacked.shape[1:])
        return sums.index_add(0, owners, stacked).unbind()

    def _shaped(self, rows: Tensor) -> Tensor:
        kind = self.members[0].kind
        return rows.unflatten(1, (kind.heads, -1)) if isinstance(kind, Attention) else rows


def _apart(rows: Rows) -> Rows:
    """Rows that keep the relations apart, for work that differs between them."""
    return "pairs" if rows == "nodes" else rows


def _products(pairs: Pairs, features: Tensor, matrices: Tensor) -> Tensor:
    """For each pair, its node's features times its relation's matrix."""
    return typed_mm(pairs.relations, edge_messages(pairs.nodes, "copy", features, "v"), matrices)


def _of_relations(pairs: Pairs, rows: Tensor) -> Tensor:
    """For each pair, its relation's row."""
    return edge_messages(pairs.relations, "copy", rows, "v")


def _stacked(parts: list[Tensor | None]) -> Tensor | None:
    present = [part for part in parts if part is not None]
    return torch.stack(present) if present else None


def _present(*functions: Activation) -> tuple[Callable[[Tensor], Tensor], ...]:
    return tuple(each for each in functions if each is not None and each is not False)


def _is_matrix(module: object) -> bool:
    return is_stock_linear(module) and module.bias is None
