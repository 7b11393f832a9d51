"""Yang et al., "Graph Neural Networks Inspired by Classical Iterative Algorithms", 2021."""

import itertools

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_plain
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._stock import is_stock, stock
from edgewise.nn.conv._shared import check_input_size, check_one_node_set, layer_inputs
from edgewise.nn.conv._unfolding import (
    Attention,
    Propagate,
    PropagateNoPrecond,
    TWIRLSUnfoldingAndAttention,
)
from edgewise.ops.arguments import check_choice
from edgewise.transforms.self_loops import add_self_loop, remove_self_loop

# DGL and its pickles have all of these here.
__all__ = [
    "MLP",
    "Attention",
    "Propagate",
    "PropagateNoPrecond",
    "TWIRLSConv",
    "TWIRLSUnfoldingAndAttention",
]


class MLP(nn.Module):
    """Linear maps with norm, ReLU and dropout between them, and first too if `init_activate`.

    Args:
        input_d: Features of each node.
        hidden_d: The width of the hidden layers.
        output_d: Features of each node in the result.
        num_layers: How many linear maps there are.
        dropout: The probability of dropout before each hidden linear map.
        norm: "none", "batch" or "layer", for the hidden layers.
        init_activate: Whether the input is activated too.
    """

    def __init__(
        self,
        input_d: int,
        hidden_d: int,
        output_d: int,
        num_layers: int,
        dropout: float,
        norm: str,
        init_activate: bool,
    ) -> None:
        super().__init__()
        check_choice(norm, ("none", "batch", "layer"), "norm", "TWIRLSConv")
        self.init_activate, self.norm, self.dropout = init_activate, norm, dropout
        sizes = [input_d, *[hidden_d] * (num_layers - 1), output_d] if num_layers else []
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise(sizes))
        self.norm_cnt = num_layers - 1 + init_activate
        if norm != "none":
            kind = nn.BatchNorm1d if norm == "batch" else nn.LayerNorm
            self.norms = nn.ModuleList(kind(hidden_d) for _ in range(self.norm_cnt))
        self.reset_params()

    def reset_params(self) -> None:
        """Glorot's normal distribution for the weights, and zeros for the biases."""
        for name, parameter in self.layers.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_normal_)(parameter)

    def activate(self, x: Tensor) -> Tensor:
        """The norm, ReLU and dropout of `x`, before a linear map. A subclass may override this."""
        if self.norm != "none":
            x = self.norms[self.cur_norm_idx](x)
            self.cur_norm_idx += 1
        return nn.functional.dropout(x.relu(), self.dropout, self.training)

    @stock
    def forward(self, x: Tensor) -> Tensor:
        """Maps `x`, (nodes, input_d), to (nodes, output_d)."""
        self.cur_norm_idx = 0
        for i, layer in enumerate(self.layers):
            if i or self.init_activate:
                x = self.activate(x)
            x = layer(x)
        return x


class TWIRLSConv(nn.Module):
    r"""A `TWIRLSUnfoldingAndAttention` between two small networks.

    .. math::

        h' = \operatorname{MLP}_2(\operatorname{unfold}(\operatorname{MLP}_1(
        \operatorname{dropout}(h))))

    The steps run on the graph with exactly one loop at each node. Where nothing before the second
    network is learnt or random, its input is kept while the graph and the features stay the same.

    Paper: Yang et al., "Graph Neural Networks Inspired by Classical Iterative Algorithms", 2021.

    Args:
        input_d: Features of each node.
        output_d: Features of each node in the result.
        hidden_d: The width of the hidden layers.
        prop_step: How many steps of the descent to take.
        num_mlp_before: How many linear maps come before the steps. Default: 1.
        num_mlp_after: How many linear maps come after the steps. Default: 1.
        norm: "none", "batch" or "layer", for the hidden layers. Default: "none".
        precond: Whether the steps are preconditioned by the degrees. Default: True.
        alp: The size of a step. 0 stands for `1 / (lam + 1)`. Default: 0.
        lam: The weight of the edges' term of the energy. Default: 1.
        attention: Whether to reweight the edges halfway through the steps. Default: False.
        tau: The least cost of an edge in reweighting, which bounds its weight. Default: 0.2.
        T: If positive, reweighting cuts the edges that cost more. Default: -1.
        p: In reweighting, an edge costs `distance ** (2 - p)`. Default: 1.
        use_eta: Whether reweighting learns a scale for each feature. Default: False.
        attn_bef: Whether to reweight the edges before the steps. Default: False.
        dropout: The probability of dropout before each hidden linear map. Default: 0.0.
        attn_dropout: The probability of dropping each edge's new weight. Default: 0.0.
        inp_dropout: The probability of dropping each number of the input. Default: 0.0.

    >>> conv = dgl.nn.TWIRLSConv(10, 2, hidden_d=8, prop_step=4, attention=True)
    >>> conv(dgl.graph(([0, 1, 2], [1, 2, 0])), torch.rand(3, 10)).shape
    torch.Size([3, 2])
    """

    _cached_inputs: tuple[Tensor, ...] = ()
    _cached_settings: tuple[object, ...] = ()

    def __init__(
        self,
        input_d: int,
        output_d: int,
        hidden_d: int,
        prop_step: int,
        num_mlp_before: int = 1,
        num_mlp_after: int = 1,
        norm: str = "none",
        precond: bool = True,
        alp: float = 0,
        lam: float = 1,
        attention: bool = False,
        tau: float = 0.2,
        T: float = -1,
        p: float = 1,
        use_eta: bool = False,
        attn_bef: bool = False,
        dropout: float = 0.0,
        attn_dropout: float = 0.0,
        inp_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.input_d, self.output_d, self.hidden_d = input_d, output_d, hidden_d
        self.num_mlp_before, self.num_mlp_after, self.norm = num_mlp_before, num_mlp_after, norm
        self.prop_step, self.precond, self.alp, self.lam = prop_step, precond, alp, lam
        self.attention, self.init_att, self.use_eta = attention, attn_bef, use_eta
        self.tau, self.T, self.p = tau, T, p
        self.dropout, self.attn_dropout, self.inp_dropout = dropout, attn_dropout, inp_dropout
        self.attn_aft = prop_step // 2 if attention else -1
        self.cacheable = not attention and num_mlp_before == 0 and inp_dropout <= 0
        if self.cacheable:
            self.cached_unfolding: Tensor | None = None
        self.size_bef_unf = hidden_d if num_mlp_after else output_d
        self.size_aft_unf = hidden_d if num_mlp_before else input_d
        self.mlp_bef = MLP(
            input_d, hidden_d, self.size_bef_unf, num_mlp_before, dropout, norm, False
        )
        width = self.size_bef_unf if num_mlp_before else input_d
        d = width if use_eta and (attention or attn_bef) else hidden_d  # DGL's, where unused
        reweighting = (self.attn_aft, tau, T, p, use_eta, attn_bef, attn_dropout)
        self.unfolding = TWIRLSUnfoldingAndAttention(d, alp, lam, prop_step, *reweighting, precond)
        between = num_mlp_before > 0 and num_mlp_after > 0
        self.mlp_aft = MLP(
            self.size_aft_unf, hidden_d, output_d, num_mlp_after, dropout, norm, between
        )

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph.
            feat: The features of the nodes, as (nodes, input_d).

        Returns:
            The new features, as (nodes, output_d).
        """
        relation, x, _ = layer_inputs(self, graph, feat)
        check_one_node_set(self, graph)
        check_input_size(self, x, self.input_d, most_dims=2)
        if self._is_fixed() and not x.requires_grad and is_plain(x):
            return self.mlp_aft(self._kept(graph, (x, *relation.coo())))
        x = nn.functional.dropout(x, self.inp_dropout, self.training)
        return self.mlp_aft(self._unfold(graph, self.mlp_bef(x)))

    def _is_fixed(self) -> bool:
        """Whether nothing before `mlp_aft` is learnt, random or the user's."""
        unfolding = self.unfolding
        return (
            self.cacheable
            and self.inp_dropout <= 0
            and is_stock(self.mlp_bef, MLP)
            and len(self.mlp_bef.layers) == 0
            and is_stock(unfolding, TWIRLSUnfoldingAndAttention)
            and unfolding.init_attn is None
            and unfolding.attn_layer is None
            and unfolding.stock_step() is not None
        )

    def _unfold(self, graph: DGLGraph, x: Tensor) -> Tensor:
        return self.unfolding(add_self_loop(remove_self_loop(graph)), x)

    def _kept(self, graph: DGLGraph, inputs: tuple[Tensor, ...]) -> Tensor:
        unfolding = self.unfolding
        settings = (unfolding.alp, unfolding.lam, *map(type, unfolding.prop_layers))
        if settings != self._cached_settings or not all(
            (old.dtype, old.device) == (new.dtype, new.device) and torch.equal(old, new)
            for old, new in zip(self._cached_inputs, inputs, strict=True)
        ):
            with torch.inference_mode(False):
                copies = tuple(tensor.clone() for tensor in inputs)
                self.cached_unfolding = self._unfold(graph, copies[0])
            self._cached_inputs, self._cached_settings = copies, settings
        assert self.cached_unfolding is not None
        return self.cached_unfolding.clone()  # It may be the layer's result, which callers change.
