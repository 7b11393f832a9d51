"""Corso et al., "Principal Neighbourhood Aggregation for Graph Nets", 2020."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgewise._kernels.backend import accumulator
from edgewise._kernels.sizes import is_certain
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import EdgeBatch, NodeBatch
from edgewise.nn._dropout import dropped
from edgewise.nn._networks import apply_network
from edgewise.nn._precision import widened
from edgewise.nn._stock import is_stock_method, stock
from edgewise.nn.conv._aggregators import (
    AGGREGATORS,
    DIRECTIONAL,
    SCALERS,
    are_stock,
    find_aggregator,
    is_directional,
)
from edgewise.nn.conv._edge_networks import EdgeNetworks
from edgewise.nn.conv._shared import Features, check_rows, layer_inputs, optional_edge_input
from edgewise.nn.conv._statistics import Statistics
from edgewise.nn.conv._user_functions import with_features
from edgewise.ops.arguments import check_choice
from edgewise.structure.topology import topology_of

__all__ = ["AGGREGATORS", "SCALERS", "PNAConv", "PNAConvTower"]

# The power of log(degree + 1) / delta.
_POWERS = {"identity": 0, "amplification": 1, "attenuation": -1}


class PNAConvTower(nn.Module):
    """The part of `PNAConv` that works on one slice of the features.

    Args:
        in_size: Features of each node.
        out_size: Features of each node in the result.
        aggregators: Any of "mean", "max", "min", "sum", "std", "var", and "moment3" to "moment5".
        scalers: Any of "identity", "amplification" by `log(degree + 1) / delta`, and "attenuation"
            by its inverse.
        delta: The mean of `log(degree + 1)` over the training graphs.
        dropout: The probability of dropping each number of the result.
        edge_feat_size: Features of each edge, or 0 for a layer that takes none.
    """

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        edge_feat_size: int = 0,
    ) -> None:
        super().__init__()
        self.in_size, self.out_size, self.edge_feat_size = in_size, out_size, edge_feat_size
        self.aggregators, self.scalers, self.delta = aggregators, scalers, delta
        self.M = nn.Linear(2 * in_size + edge_feat_size, in_size)
        self.U = nn.Linear((len(aggregators) * len(scalers) + 1) * in_size, out_size)
        self.dropout = nn.Dropout(dropout)
        self.batchnorm = nn.BatchNorm1d(out_size)

    @stock
    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """What each edge sends, as "msg". A subclass may override this.

        Directional aggregators also get the eigenvectors at its ends, as "eig_s" and "eig_d".

        Args:
            edges: Has "h" on both ends, with "eig" for directional aggregators, and "a" on the
                edges if the tower takes edge features.
        """
        inputs = [edges.src["h"], edges.dst["h"]]
        if self.edge_feat_size:
            inputs.append(edges.data["a"])
        sent = {"msg": self.M(torch.cat(inputs, -1))}
        if any(map(is_directional, self.aggregators)):
            sent.update(eig_s=edges.src["eig"], eig_d=edges.dst["eig"])
        return sent

    @stock
    def reduce_func(self, nodes: NodeBatch) -> dict[str, Tensor]:
        """Each aggregator under each scaler, as "h_neigh". A subclass may override this.

        Args:
            nodes: Nodes of one degree, whose mailbox has what `message` sent.
        """
        mail = nodes.mailbox
        parts = []
        for name in self.aggregators:
            inputs = [mail["msg"]]
            if is_directional(name):
                inputs += [mail["eig_s"], mail["eig_d"]]
                inputs += [] if name.endswith("av") else [nodes.data["h"]]
            parts.append(find_aggregator(name)(*map(widened, inputs)))
        h, degree = torch.cat(parts, 1), mail["msg"].shape[1]
        scaled = [
            SCALERS[name](h) if name == "identity" else SCALERS[name](h, D=degree, delta=self.delta)
            for name in self.scalers
        ]
        return {"h_neigh": torch.cat(scaled, 1).to(mail["msg"].dtype)}

    def forward(
        self, graph: DGLGraph, node_feat: Features, edge_feat: Tensor | None = None
    ) -> Tensor:
        """Returns (destinations, out_size).

        Args:
            graph: For directional aggregators, its nodes have the eigenvectors as "eig".
            node_feat: (sources, in_size), or a pair for the sources and the destinations.
            edge_feat: (edges, edge_feat_size).
        """
        relation, src, dst = layer_inputs(self, graph, node_feat)
        f = optional_edge_input(self, relation, edge_feat, self.edge_feat_size)
        _check_eigenvectors(graph, self.aggregators)
        if (
            is_stock_method(self, "message")
            and is_stock_method(self, "reduce_func")
            and are_stock(self.aggregators, self.scalers)
        ):
            neighbours = self._without_mailboxes(graph, EdgeNetworks(self, relation), src, dst, f)
        elif not is_certain(relation.num_edges == 0):
            local = with_features(graph, {"h": src}, {"h": dst}, {"a": f})
            local.update_all(self.message, self.reduce_func)
            neighbours = [local.dstdata["h_neigh"]]
        else:
            neighbours = [torch.zeros_like(dst)] * (len(self.aggregators) * len(self.scalers))
        out = apply_network(self.U, torch.cat([dst, *(p.to(dst.dtype) for p in neighbours)], 1))
        return dropped(self.dropout, self.batchnorm(out * _size_norm(graph, out)))

    def _without_mailboxes(
        self, graph: DGLGraph, edges: EdgeNetworks, src: Tensor, dst: Tensor, f: Tensor | None
    ) -> list[Tensor]:
        """What `message` and `reduce_func` give, with a tensor for each scaler."""
        statistics = Statistics(
            edges, *edges.split_network(self.M, src, dst, [] if f is None else [f])
        )

        def aggregated(name: str) -> Tensor:
            if not is_directional(name):
                return statistics.plain(name)
            field, kind = name.removeprefix("dir").split("-")
            at_u, at_v = (
                data["eig"][:, int(field) - 1, None] for data in (graph.srcdata, graph.dstdata)
            )
            return statistics.directional(kind, edges.combine(at_u, "u", "sub", at_v, "v"), dst)

        h = torch.cat([aggregated(name) for name in self.aggregators], 1)
        degrees = edges.relation.degrees("v").unsqueeze(1)
        ratio = degrees.clamp(min=1).to(h.dtype).log1p() / self.delta
        return [h * (ratio ** _POWERS[name] * (degrees > 0)) for name in self.scalers]


def _check_eigenvectors(graph: DGLGraph, aggregators: Sequence[str]) -> None:
    for name in aggregators:
        if found := DIRECTIONAL.fullmatch(name):
            shape, needed = graph.srcdata["eig"].shape, int(found[1])
            if len(shape) != 2 or shape[1] < needed:
                raise DGLError(
                    f"DGNConv: eig_vec needs {needed} columns, but has shape {tuple(shape)}."
                )


def _size_norm(graph: DGLGraph, out: Tensor) -> Tensor | float:
    """One over the root of the number of nodes in each destination's graph."""
    if not is_tracing() and graph.batch_size == 1:
        return max(out.shape[0], 1) ** -0.5
    topology = topology_of(graph)
    members = topology.members_of_nodes(topology.schema.ends[0][1])
    factors = members.counts.to(accumulator(out.dtype)).rsqrt().to(out.dtype)
    return factors.index_select(0, members.owners()).unsqueeze(1)


class PNAConv(nn.Module):
    r"""Each of several aggregators under each of several degree scalers.

    .. math::

        n_v = \operatorname{scalers}(\operatorname{aggregators}_{e: u \to v} M(h_u, h_v, f_e))

        t_v = \operatorname{dropout}(\operatorname{bn}(U(h_v, n_v) / \sqrt{N}))

    This holds in each tower, with M and U small networks, and N the number of nodes in the graph of
    v. The towers take equal slices of h, and the result is `h + mixing_layer(all t)`. Programs can
    add their own functions to this module's `AGGREGATORS` and `SCALERS`.

    Paper: Corso et al., "Principal Neighbourhood Aggregation for Graph Nets", 2020.

    Args:
        in_size: Features of each node.
        out_size: Features of each node in the result.
        aggregators: Any of "mean", "max", "min", "sum", "std", "var", and "moment3" to "moment5".
        scalers: Any of "identity", "amplification" by `log(degree + 1) / delta`, and "attenuation"
            by its inverse.
        delta: The mean of `log(degree + 1)` over the training graphs.
        dropout: The probability of dropping each number of the result. Default: 0.0.
        num_towers: How many towers there are. It must divide both sizes. Default: 1.
        edge_feat_size: Features of each edge, or 0 for a layer that takes none. Default: 0.
        residual: Whether to add h, where the sizes are equal. Default: True.

    >>> conv = dgl.nn.PNAConv(10, 4, ["mean", "std"], ["identity", "amplification"], delta=2.5)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.rand(3, 10)).shape
    torch.Size([3, 4])
    """

    _directional = False

    def __init__(
        self,
        in_size: int,
        out_size: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float = 0.0,
        num_towers: int = 1,
        edge_feat_size: int = 0,
        residual: bool = True,
    ) -> None:
        super().__init__()
        caller = type(self).__name__
        if num_towers < 1 or in_size % num_towers or out_size % num_towers:
            raise DGLError(f"{caller}: {num_towers} towers must divide {in_size} and {out_size}.")
        known = [name for name in AGGREGATORS if self._directional or not is_directional(name)]
        for name in aggregators:
            if not (self._directional and DIRECTIONAL.fullmatch(name)):
                check_choice(name, known, "an aggregator", caller)
        for name in scalers:
            check_choice(name, tuple(SCALERS), "a scaler", caller)
        self.in_size, self.out_size, self.edge_feat_size = in_size, out_size, edge_feat_size
        self.tower_in_size, self.tower_out_size = in_size // num_towers, out_size // num_towers
        self.residual = residual and in_size == out_size
        self.towers = self._towers(num_towers, aggregators, scalers, delta, dropout)
        self.mixing_layer = nn.Sequential(nn.Linear(out_size, out_size), nn.LeakyReLU())

    def _towers(
        self,
        count: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        delta: float,
        dropout: float,
    ) -> nn.ModuleList:
        sizes = self.tower_in_size, self.tower_out_size
        return nn.ModuleList(
            PNAConvTower(*sizes, aggregators, scalers, delta, dropout, self.edge_feat_size)
            for _ in range(count)
        )

    def forward(
        self, graph: DGLGraph, node_feat: Features, edge_feat: Tensor | None = None
    ) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            node_feat: The sources' features, or a pair with the destinations'. Each is (nodes,
                in_size).
            edge_feat: (edges, edge_feat_size), if that size is not 0. By default there are none.

        Returns:
            The new features, as (destinations, out_size).
        """
        relation, src, dst = layer_inputs(self, graph, node_feat)
        check_rows(self, relation, src, "u", self.in_size)
        check_rows(self, relation, dst, "v", self.in_size)
        slices = (x.split(self.tower_in_size, 1) for x in (src, dst))
        parts = [
            tower(graph, (a, b) if isinstance(node_feat, tuple) else a, edge_feat)
            for tower, a, b in zip(self.towers, *slices, strict=True)
        ]
        out = self.mixing_layer(torch.cat(parts, 1))
        return out + dst if self.residual else out
