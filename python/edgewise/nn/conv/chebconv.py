"""Defferrard, Bresson and Vandergheynst, "Convolutional Neural Networks on Graphs with Fast
Localized Spectral Filtering", 2016."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edgewise._kernels.linear import apply_linear
from edgewise._kernels.torch_private import is_jit_tracing
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._diffusion import Diffusion
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import Activation, activate
from edgewise.structure.topology import topology_of

Eigenvalues = Tensor | np.ndarray | Sequence[float] | float


class ChebConv(nn.Module):
    r"""A filter of the first k Chebyshev polynomials T of the rescaled Laplacian.

    .. math::

        L = 2 (I - S) / \lambda_{max} - I

        h' = \operatorname{activation}(b + \sum_{i < k} T_i(L) h W_i)

    S is the adjacency matrix over the root of both ends' in-degrees.

    Paper: Defferrard, Bresson and Vandergheynst, "Convolutional Neural Networks on Graphs with Fast
    Localized Spectral Filtering", 2016.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        k: How many polynomials the filter has.
        activation: A function of the result. Default: `torch.relu`.
        bias: Whether to learn a bias. Default: True.

    >>> dgl.nn.ChebConv(10, 2, k=3)(dgl.graph(([0, 1], [1, 0])), torch.ones(2, 10), [2.0]).shape
    torch.Size([2, 2])
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int,
        activation: Activation = nn.functional.relu,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_terms(self, k)
        self._in_feats, self._out_feats, self._k = in_feats, out_feats, k
        self.activation = activation
        self.linear = nn.Linear(k * in_feats, out_feats, bias=bias)

    def forward(
        self, graph: DGLGraph, feat: Tensor, lambda_max: Eigenvalues | None = None
    ) -> Tensor:
        """Apply the layer.

        Args:
            graph: A homogeneous graph.
            feat: The features of the nodes, as (nodes, ..., in_feats).
            lambda_max: The largest eigenvalue of I - S, for each graph of a batch or for all. It
                defaults to its upper bound, 2.

        Returns:
            The new features, as (nodes, ..., out_feats).
        """
        step = Diffusion(self, graph, feat, self._in_feats)
        weight, diagonal = -step.weight, None
        if lambda_max is not None:
            scale = 2 / _for_each_node(graph, lambda_max, feat)
            weight = Messages(self, step.relation).combine(weight, "e", "mul", scale, "v")
            diagonal = (scale - 1).view(-1, *[1] * (feat.ndim - 1))

        def laplacian(x: Tensor) -> Tensor:
            return step(x, None if diagonal is None else diagonal * x, weight)

        out = apply_linear(self.linear, torch.cat(chebyshev(laplacian, feat, self._k), -1))
        return activate(self.activation, out)


def check_terms(layer: nn.Module, k: int) -> None:
    if k < 1:
        raise DGLError(f"{type(layer).__name__}: k must be at least 1, but is {k}.")


def chebyshev(apply: Callable[[Tensor], Tensor], x: Tensor, count: int) -> list[Tensor]:
    """The first Chebyshev polynomials of a linear map, applied to x."""
    terms = [x, apply(x)] if count > 1 else [x]
    while len(terms) < count:
        terms.append(2 * apply(terms[-1]) - terms[-2])
    return terms


def as_lambda_max(given: Eigenvalues, like: Tensor) -> Tensor:
    """A graph of loops alone has the Laplacian 0, which any scale but 1 / 0 leaves as it is."""
    if isinstance(given, Tensor):
        values = given.to(like.device, like.dtype)
    else:
        values = torch.tensor(given, dtype=like.dtype, device=like.device)
    return values.where(values.abs() > 1e-6, 2)


def _for_each_node(graph: DGLGraph, lambda_max: Eigenvalues, feat: Tensor) -> Tensor:
    values = as_lambda_max(lambda_max, feat).flatten()
    if is_jit_tracing():  # It cannot tell one value for all graphs from one for a batch of one.
        values = values.expand(graph.batch_size)
    elif values.shape[0] == 1:
        return values.expand(feat.shape[0])
    if values.shape[0] != graph.batch_size:
        raise DGLError(
            f"ChebConv: lambda_max has {values.shape[0]} values for {graph.batch_size} graphs."
        )
    return values.index_select(0, topology_of(graph).members_of_nodes(0).owners())
