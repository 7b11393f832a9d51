"""Hu et al., "Heterogeneous Graph Transformer", 2020."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.nn._typed_rows import as_types, typed_product, typed_sources
from edgewise.nn.conv._messages import Messages, refuse_own_message
from edgewise.nn.conv._shared import check_input_size, layer_inputs
from edgewise.nn.linear import TypedLinear
from edgewise.ops.fused import attention


class HGTConv(nn.Module):
    """Attention on one graph whose nodes and edges carry type ids. Keys k, queries q and values m
    come from h by the linear maps of each node's type. For each head, with r the type of edge e:

        a[e] = softmax over u -> v of (k[u] @ att[r]) . q[v] * pri[r] / sqrt(head_size)
        n[v] = sum over u -> v of a[e] * m[u] @ msg[r]

    Then, with the heads side by side and `s = sigmoid(skip[type of v])`:

        h'[v] = norm(s * dropout(linear_a(n[v])) + (1 - s) * residual(h[v]))

    >>> conv = HGTConv(10, head_size=4, num_heads=2, num_ntypes=2, num_etypes=3)
    >>> g = dgl.graph(([0, 1], [1, 2]))
    >>> conv(g, torch.ones(3, 10), torch.tensor([0, 0, 1]), torch.tensor([2, 0])).shape
    torch.Size([3, 8])
    """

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

    def forward(
        self, g: Any, x: Tensor, ntype: Any, etype: Any, *, presorted: bool = False
    ) -> Tensor:
        """Maps (sources, in_size) to (destinations, num_heads * head_size).

        The order of nodes and edges does not matter, and so neither does `presorted`.
        """
        refuse_own_message(self)
        adjacency, src, dst = layer_inputs(self, g, x)
        check_input_size(self, src, self.in_size, most_dims=2)
        src_type = as_types(ntype, src.shape[0], self.skip.shape[0], src.device, "ntype", "HGTConv")
        dst_type = src_type[: adjacency.num_dst]
        heads = (self.num_heads, self.head_size)
        priority = torch.stack(list(self.relation_pri), 1)
        pairs = typed_sources(adjacency, etype, priority.shape[0], "HGTConv")

        def for_pairs(by_node: nn.Module, by_edge: Tensor) -> Tensor:
            rows = Messages(self, pairs.nodes).gather(by_node(src, src_type), "v")
            return typed_product(pairs.types, rows, by_edge, "HGTConv").unflatten(1, heads)

        key = for_pairs(self.linear_k, _blocks(self.relation_att) * priority[:, :, None, None])
        value = for_pairs(self.linear_v, _blocks(self.relation_msg))
        query = self.linear_q(dst, dst_type).unflatten(1, heads)
        out = attention(pairs.edges, query, key, value, scale=1 / self.sqrt_d)
        out = self.drop(self.linear_a(out.flatten(1), dst_type))
        own = dst if dst.shape[1] == out.shape[1] else dst @ self.residual_w
        share = self.skip.sigmoid()[dst_type].unsqueeze(1)
        out = torch.addcmul(own, share, out - own)
        return self.norm(out) if self.use_norm else out


def _blocks(heads: Any) -> Tensor:
    return torch.stack([head.get_weight() for head in heads], 1)
