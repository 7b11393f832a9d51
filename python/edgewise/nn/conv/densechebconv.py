"""`ChebConv` on a dense adjacency matrix."""

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_onnx_exporting
from edgewise.errors import DGLError
from edgewise.nn._precision import widened
from edgewise.nn.conv._dense import dense_adjacency, wide_product
from edgewise.nn.conv._shared import optional_bias, reset_for_relu
from edgewise.nn.conv.chebconv import Eigenvalues, as_lambda_max, chebyshev, check_terms


class DenseChebConv(nn.Module):
    r"""`ChebConv` on a dense adjacency matrix, with its T and L.

    .. math::

        h' = b + \sum_{i < k} T_i(L) h W_i

    Paper: Defferrard, Bresson and Vandergheynst, "Convolutional Neural Networks on Graphs with Fast
    Localized Spectral Filtering", 2016.

    Args:
        in_feats: Features of each node.
        out_feats: Features of each node in the result.
        k: How many polynomials the filter has.
        bias: Whether to learn a bias. Default: True.

    >>> dgl.nn.DenseChebConv(10, 2, k=3)(1 - torch.eye(3), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(self, in_feats: int, out_feats: int, k: int, bias: bool = True) -> None:
        super().__init__()
        check_terms(self, k)
        self._in_feats, self._out_feats, self._k = in_feats, out_feats, k
        self.W = nn.Parameter(torch.empty(k, in_feats, out_feats))
        self.bias = optional_bias(out_feats, bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's normal distribution, with the gain of ReLU, and zeros for the bias."""
        reset_for_relu(*self.W.detach())
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, adj: Tensor, feat: Tensor, lambda_max: Eigenvalues | None = None) -> Tensor:
        """Apply the layer.

        Args:
            adj: The weight of each edge u -> v at [v, u], as (nodes, nodes).
            feat: The features of the nodes, as (nodes, in_feats).
            lambda_max: The Laplacian's largest eigenvalue, for each graph of a batch or for all. By
                default it is computed.

        Returns:
            The new features, as (nodes, out_feats).
        """
        adj = dense_adjacency(self, adj, feat, feat, self._in_feats)
        scale = adj.sum(-1, keepdim=True).clamp(min=1).rsqrt()
        identity = torch.eye(adj.shape[-1], dtype=adj.dtype, device=adj.device)
        laplacian = identity - scale * adj * scale.transpose(-2, -1)
        if lambda_max is None:
            if is_onnx_exporting():
                raise DGLError("DenseChebConv: ONNX cannot find eigenvalues. Pass lambda_max.")
            spectrum = torch.linalg.eigvals(laplacian).real
            lambda_max = nn.functional.pad(spectrum, (0, 1)).amax(-1)  # there may be no nodes
        largest = as_lambda_max(lambda_max, adj)
        if largest.shape == adj.shape[:-2]:
            largest = largest[..., None, None]
        rescaled = 2 * laplacian / largest - identity
        terms = chebyshev(lambda x: wide_product(rescaled, x), widened(feat), self._k)
        out = torch.cat(torch.broadcast_tensors(*terms), -1).to(feat.dtype) @ self.W.flatten(0, 1)
        return out if self.bias is None else out + self.bias
