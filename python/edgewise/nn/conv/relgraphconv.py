"""Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018."""

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import linear
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import EdgeBatch
from edgewise.nn._dropout import dropped
from edgewise.nn._stock import is_stock, is_stock_method, stock
from edgewise.nn._typed_rows import TypeIds, typed_product, typed_sources
from edgewise.nn._typed_sums import sum_by_destination
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import Activation, activate, check_input_size, layer_inputs
from edgewise.nn.conv._user_functions import send
from edgewise.nn.linear import TypedLinear
from edgewise.nn.utils.products import holds_ids
from edgewise.structure.ids import check_range


class RelGraphConv(nn.Module):
    r"""The relational graph convolution, on one graph whose edges carry type ids t(e).

    .. math::

        n_v = \operatorname{LayerNorm}(\sum_{e: u \to v} c_e h_u W_{t(e)})

        h'_v = \operatorname{dropout}(\operatorname{activation}(n_v + b + h_v W_{loop}))

    Here c is the argument `norm` of a call.

    Paper: Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018.

    Args:
        in_feat: Features of each source.
        out_feat: Features of each destination in the result.
        num_rels: How many edge types there are.
        regularizer: "basis" or "bdd", as in `TypedLinear`. By default each type has a free matrix.
        num_bases: As in `TypedLinear`. It defaults to `num_rels`.
        bias: Whether to add `h_bias`. Default: True.
        activation: A function of the result, before dropout. By default there is none.
        self_loop: Whether to add `h[v] @ loop_weight`. Default: True.
        dropout: The probability of dropping each number of the result. Default: 0.0.
        layer_norm: Whether to normalise the sum of the messages. Default: False.
        low_mem: A hint that older programs pass. It has no effect. Default: False.

    >>> conv = dgl.nn.RelGraphConv(10, 2, num_rels=3, regularizer="basis", num_bases=2)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10), torch.tensor([2, 0])).shape
    torch.Size([3, 2])
    """

    presorted = False

    def __init__(
        self,
        in_feat: int,
        out_feat: int,
        num_rels: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
        bias: bool = True,
        activation: Activation = None,
        self_loop: bool = True,
        dropout: float = 0.0,
        layer_norm: bool = False,
        *,
        low_mem: bool = False,
    ) -> None:
        super().__init__()
        num_bases = num_rels if num_bases is None or num_bases < 1 else num_bases
        self.linear_r = TypedLinear(in_feat, out_feat, num_rels, regularizer, num_bases)
        self.bias, self.self_loop, self.layer_norm = bias, self_loop, layer_norm
        if bias:
            self.h_bias = nn.Parameter(torch.zeros(out_feat))
        self.activation = activation
        if layer_norm:
            self.layer_norm_weight = nn.LayerNorm(out_feat)
        if self_loop:
            self.loop_weight = nn.Parameter(torch.empty(in_feat, out_feat))
            nn.init.xavier_uniform_(self.loop_weight, nn.init.calculate_gain("relu"))
        self.dropout = nn.Dropout(dropout)

    @stock
    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Make the messages. A subclass may override this.

        Args:
            edges: Has "h" on the sources, and "etype" and perhaps "norm" on the edges.

        Returns:
            What each edge sends, as "m".
        """
        sent = self.linear_r(edges.src["h"], edges.data["etype"], self.presorted)
        return {"m": sent * edges.data["norm"] if "norm" in edges.data else sent}

    def forward(
        self,
        g: DGLGraph,
        feat: Tensor,
        etypes: TypeIds,
        norm: Tensor | None = None,
        *,
        presorted: bool = False,
    ) -> Tensor:
        """Apply the layer.

        Args:
            g: A graph or block with one relation.
            feat: (sources, in_feat). A vector of int64 stands for one-hot rows, except with "bdd".
            etypes: The type of each edge.
            norm: (edges, 1). It defaults to `g.edata["norm"]` if there is one, and else to 1.
            presorted: A hint that has no effect, since the order of the edges does not matter.
                Default: False.

        Returns:
            The new features, as (destinations, out_feat).
        """
        adjacency, src, dst = layer_inputs(self, g, feat)
        typed = self.linear_r
        if norm is None and "norm" in g.edata:
            norm = g.edata["norm"]
        if is_stock(typed, TypedLinear) and is_stock_method(self, "message"):
            if holds_ids(src) and typed.regularizer != "bdd":
                check_range(src, typed.in_size, "feat", "RelGraphConv")
            else:
                check_input_size(self, src, typed.in_size, most_dims=2)
            out = self._received(adjacency, src, etypes, norm)
        else:
            self.presorted = presorted
            on_edges = {"etype": torch.as_tensor(etypes, device=src.device), "norm": norm}
            sent = send(self.message, g, {"h": src}, {}, on_edges)
            out = Messages(self, adjacency).reduce("sum", sent["m"], "e")
        if self.layer_norm:
            out = self.layer_norm_weight(out)
        if self.bias:
            out = out + self.h_bias
        if self.self_loop:
            own, loop = dst[: adjacency.num_dst], self.loop_weight
            out = out + loop[own] if holds_ids(own) else linear(own, loop.T, out)
        return before_dropout(dropped(self.dropout, activate(self.activation, out)))

    def _received(
        self, relation: Layouts, src: Tensor, etypes: TypeIds, norm: Tensor | None
    ) -> Tensor:
        """The sum of each destination's messages."""
        matrices = self.linear_r._matrices()
        pairs = typed_sources(relation, etypes, matrices.shape[0], "RelGraphConv")
        if holds_ids(src):
            types, nodes = pairs.ids()
            sent = matrices[types, src[nodes]]
        else:
            if pairs.relations is not None:
                out = sum_by_destination(pairs.relations, src, norm, matrices)
                if out is not None:
                    return out
            rows = Messages(self, pairs.nodes).gather(src, "v")
            sent = typed_product(pairs.types, rows, matrices, "RelGraphConv")
        return Messages(self, pairs.edges).reduce("sum", sent, "u", norm)
