"""Hu et al., "Heterogeneous Graph Transformer", 2020."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from edgewise._kernels.layouts import Layouts
from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import EdgeBatch
from edgewise.nn._dropout import dropped
from edgewise.nn._shapes import unflattened
from edgewise.nn._stock import is_stock, is_stock_method, stock
from edgewise.nn._typed_rows import TypeIds, as_types, typed_product, typed_sources
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import check_input_size, layer_inputs
from edgewise.nn.conv._user_functions import send
from edgewise.nn.linear import TypedLinear
from edgewise.ops.fused import attention
from edgewise.ops.softmax import edge_softmax


class HGTConv(nn.Module):
    r"""Attention on one graph whose nodes and edges carry type ids.

    .. math::

        a_e = \operatorname{softmax}_{e: u \to v}(k_u A_r \cdot q_v \mu_r / \sqrt{d})

        n_v = \sum_{e: u \to v} a_e m_u M_r

        h'_v = \operatorname{norm}(s \operatorname{dropout}(W n_v)
        + (1 - s) \operatorname{residual}(h_v))

    Keys k, queries q and values m come from h by the linear maps of each node's type. The first
    line holds for each head, with r the type of the edge and d as `head_size`. In the second the
    heads stand side by side, and s is the sigmoid of a learnt number for the type of v.

    Paper: Hu et al., "Heterogeneous Graph Transformer", 2020.

    Args:
        in_size: Features of each node.
        head_size: Features of each head.
        num_heads: How many heads there are.
        num_ntypes: How many node types there are.
        num_etypes: How many edge types there are.
        dropout: The probability of dropping each number that `linear_a` gives. Default: 0.2.
        use_norm: Whether to end with a layer norm. Default: False.

    >>> conv = dgl.nn.HGTConv(10, head_size=4, num_heads=2, num_ntypes=2, num_etypes=3)
    >>> g = dgl.graph(([0, 1], [1, 2]))
    >>> conv(g, torch.ones(3, 10), torch.tensor([0, 0, 1]), torch.tensor([2, 0])).shape
    torch.Size([3, 8])
    """

    presorted = False

    def __init__(
        self,
        in_size: int,
        head_size: int,
        num_heads: int,
        num_ntypes: int,
        num_etypes: int,
        dropout: float = 0.2,
        use_norm: bool = False,
    ) -> None:
        super().__init__()
        self.in_size, self.head_size, self.num_heads = in_size, head_size, num_heads
        self.sqrt_d = math.sqrt(head_size)
        self.use_norm = use_norm
        width, heads = head_size * num_heads, range(num_heads)
        self.linear_k = TypedLinear(in_size, width, num_ntypes)
        self.linear_q = TypedLinear(in_size, width, num_ntypes)
        self.linear_v = TypedLinear(in_size, width, num_ntypes)
        self.linear_a = TypedLinear(width, width, num_ntypes)
        self.relation_pri = nn.ParameterList(torch.ones(num_etypes) for _ in heads)
        self.relation_att, self.relation_msg = (
            nn.ModuleList(TypedLinear(head_size, head_size, num_etypes) for _ in heads)
            for _ in range(2)
        )
        self.skip = nn.Parameter(torch.ones(num_ntypes))
        self.drop = nn.Dropout(dropout)
        if use_norm:
            self.norm = nn.LayerNorm(width)
        if in_size != width:
            self.residual_w = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_size, width)))

    @stock
    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """Make the messages. A subclass may override this.

        Args:
            edges: Has "k" and "v" on the sources, "q" on the destinations, each as (edges, heads,
                head_size), and "etype" on the edges.

        Returns:
            Each edge's scores "a", as (edges, heads), and its values "m".
        """
        types = edges.data["etype"]
        keys, values = [], []
        for head, (att, msg) in enumerate(zip(self.relation_att, self.relation_msg, strict=True)):
            keys.append(att(edges.src["k"][:, head], types, self.presorted))
            values.append(msg(edges.src["v"][:, head], types, self.presorted))
        products = (torch.stack(keys, 1) * edges.dst["q"]).sum(2)
        return {"a": products * self._priority()[types] / self.sqrt_d, "m": torch.stack(values, 1)}

    def forward(
        self, g: DGLGraph, x: Tensor, ntype: TypeIds, etype: TypeIds, *, presorted: bool = False
    ) -> Tensor:
        """Apply the layer.

        Args:
            g: A graph or block with one relation.
            x: The features of the sources, as (sources, in_size).
            ntype: The type of each source.
            etype: The type of each edge.
            presorted: A hint that has no effect, since the order of the rows does not matter.
                Default: False.

        Returns:
            The new features, as (destinations, num_heads * head_size).
        """
        adjacency, src, dst = layer_inputs(self, g, x)
        check_input_size(self, src, self.in_size, most_dims=2)
        src_type = as_types(ntype, src.shape[0], self.skip.shape[0], src.device, "ntype", "HGTConv")
        dst_type = src_type[: adjacency.num_dst]
        heads = (self.num_heads, self.head_size)
        key = unflattened(self.linear_k(src, src_type, presorted), 1, heads)
        query = unflattened(self.linear_q(dst, dst_type, presorted), 1, heads)
        value = unflattened(self.linear_v(src, src_type, presorted), 1, heads)
        maps = (*self.relation_att, *self.relation_msg)
        if is_stock_method(self, "message") and all(_is_full_matrix(part) for part in maps):
            out = self._fused(adjacency, etype, key, query, value)
        else:
            self.presorted = presorted
            count = len(self.relation_pri[0])
            types = as_types(etype, adjacency.num_edges, count, src.device, "etypes", "HGTConv")
            sent = send(self.message, g, {"k": key, "v": value}, {"q": query}, {"etype": types})
            weights = edge_softmax(adjacency, sent["a"]).unsqueeze(-1)
            out = Messages(self, adjacency).reduce("sum", sent["m"] * weights, "e")
        out = dropped(self.drop, self.linear_a(out.flatten(1), dst_type, presorted))
        own = dst if dst.shape[1] == out.shape[1] else dst @ self.residual_w
        share = self.skip.sigmoid()[dst_type].unsqueeze(1)
        out = torch.addcmul(own, share, out - own)
        return self.norm(out) if self.use_norm else out

    def _priority(self) -> Tensor:
        """(edge types, heads)."""
        return torch.stack(list(self.relation_pri), 1)

    def _fused(
        self, adjacency: Layouts, etype: TypeIds, key: Tensor, query: Tensor, value: Tensor
    ) -> Tensor:
        """The work of `message`, done once for each pair of a source and an edge type."""
        priority = self._priority()
        pairs = typed_sources(adjacency, etype, priority.shape[0], "HGTConv")

        def for_pairs(by_node: Tensor, matrices: Tensor) -> Tensor:
            rows = Messages(self, pairs.nodes).gather(by_node.flatten(1), "v")
            product = typed_product(pairs.types, rows, matrices, "HGTConv")
            return unflattened(product, 1, by_node.shape[1:])

        key = for_pairs(key, _blocks(self.relation_att) * priority[:, :, None, None])
        value = for_pairs(value, _blocks(self.relation_msg))
        return attention(pairs.edges, query, key, value, scale=1 / self.sqrt_d)


def _is_full_matrix(module: nn.Module) -> bool:
    return is_stock(module, TypedLinear) and module.regularizer != "bdd"


def _blocks(heads: nn.ModuleList) -> Tensor:
    return torch.stack([cast(TypedLinear, head).get_weight() for head in heads], 1)
