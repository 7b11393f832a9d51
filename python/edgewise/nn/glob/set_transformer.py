"""Lee et al., "Set Transformer", 2019. The nodes of each graph are one set."""

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.glob._shared import node_members
from edgewise.nn.glob.set_attention import InducedSetAttentionBlock, PMALayer, SetAttentionBlock
from edgewise.ops.arguments import check_choice


class SetTransformerEncoder(nn.Module):
    r"""`n_layers` blocks of attention among the nodes of each graph, whatever its edges.

    .. math::

        \text{sab}(x) = \operatorname{MAB}(x, x)

        \text{isab}(x) = \operatorname{MAB}(x, \operatorname{MAB}(I, x))

    MAB(a, b) is a transformer block in which the rows a attend to the rows b, and I are m learnt
    rows.

    Paper: Lee et al., "Set Transformer", 2019.

    Args:
        d_model: Features of each row.
        n_heads: How many attention heads there are.
        d_head: Features of each head.
        d_ff: The width of the feed-forward networks.
        n_layers: How many blocks of self-attention there are. Default: 1.
        block_type: "sab" or "isab". Default: "sab".
        m: How many inducing points "isab" learns. It has no default.
        dropouth: The probability of dropout inside the feed-forward networks. Default: 0.0.
        dropouta: The probability of dropping each attention weight. Default: 0.0.

    >>> batch = dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)])
    >>> dgl.nn.SetTransformerEncoder(6, n_heads=2, d_head=4, d_ff=8)(batch, torch.ones(5, 6)).shape
    torch.Size([5, 6])
    """

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        d_head: int,
        d_ff: int,
        n_layers: int = 1,
        block_type: str = "sab",
        m: int | None = None,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice(block_type, ("sab", "isab"), "block_type", "SetTransformerEncoder")
        self.n_layers, self.block_type, self.m = n_layers, block_type, m
        sizes = (d_model, n_heads, d_head, d_ff, dropouth, dropouta)
        if block_type == "sab":
            self.layers = nn.ModuleList(SetAttentionBlock(*sizes) for _ in range(n_layers))
        elif m is None:
            raise DGLError("SetTransformerEncoder: 'isab' needs m, the number of inducing points.")
        else:
            self.layers = nn.ModuleList(
                InducedSetAttentionBlock(m, *sizes) for _ in range(n_layers)
            )

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            graph: A batch, or one graph.
            feat: The features of the nodes, as (nodes, d_model).

        Returns:
            The new features, in the same shape.
        """
        members = node_members(self, graph, feat, from_any_device=True)
        order = members.order()
        h = feat if order is None else feat[order]
        for layer in self.layers:
            h = layer(h, members.counts)
        return h if order is None else h[order.argsort()]


class SetTransformerDecoder(nn.Module):
    r"""Pools each graph to k rows by attention, followed by `n_layers` of self-attention.

    .. math::

        r = \operatorname{MAB}(S, \operatorname{FFN}(x))

    MAB(a, b) is a transformer block in which the rows a attend to the rows b, and S are k learnt
    rows.

    Paper: Lee et al., "Set Transformer", 2019.

    Args:
        d_model: Features of each row.
        num_heads: How many attention heads there are.
        d_head: Features of each head.
        d_ff: The width of the feed-forward networks.
        n_layers: How many blocks of self-attention there are.
        k: How many rows each set is pooled to.
        dropouth: The probability of dropout inside the feed-forward networks. Default: 0.0.
        dropouta: The probability of dropping each attention weight. Default: 0.0.

    >>> batch = dgl.batch([dgl.rand_graph(2, 1), dgl.rand_graph(3, 1)])
    >>> dgl.nn.SetTransformerDecoder(6, 2, 4, 8, n_layers=1, k=3)(batch, torch.ones(5, 6)).shape
    torch.Size([2, 18])
    """

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        n_layers: int,
        k: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.n_layers, self.k, self.d_model = n_layers, k, d_model
        sizes = (d_model, num_heads, d_head, d_ff, dropouth, dropouta)
        self.pma = PMALayer(k, *sizes)
        self.layers = nn.ModuleList(SetAttentionBlock(*sizes) for _ in range(n_layers))

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Pool the nodes of each graph.

        Args:
            graph: A batch, or one graph.
            feat: The features of the nodes, as (nodes, d_model).

        Returns:
            A row for each graph, as (graphs, k * d_model).
        """
        members = node_members(self, graph, feat, from_any_device=True)
        order, num_graphs = members.order(), members.counts.shape[0]
        h = self.pma(feat if order is None else feat[order], members.counts)
        for layer in self.layers:
            h = layer(h, members.counts.new_full((num_graphs,), self.k))
        return h.view(num_graphs, self.k * self.d_model)
