"""The encoder of Kreuzer et al., "Rethinking Graph Transformers with Spectral Attention", 2021."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from edgewise._kernels.sizes import is_certain
from edgewise.ops.arguments import check_choice


class LapPosEncoder(nn.Module):
    r"""Encodes each node's entries φ of the Laplacian's eigenvectors, with their eigenvalues λ.

    .. math::

        x_v = \operatorname{MLP}(\sum_{i=1}^k \operatorname{encoder}(W [\phi_i(v), \lambda_i]))

    The encoder is a "Transformer" over a node's k pairs, or for "DeepSet" a network on each pair. A
    NaN eigenvalue marks a pair that the graph is too small to have.

    Paper: Kreuzer et al., "Rethinking Graph Transformers with Spectral Attention", 2021.

    Args:
        model_type: "Transformer" or "DeepSet".
        num_layer: How many layers the encoder has.
        k: How many eigenpairs each node has.
        dim: Features of each node in the result.
        n_head: How many attention heads a "Transformer" has. Default: 1.
        batch_norm: Whether to apply batch normalisation. Default: False.
        num_post_layer: How many linear maps follow the sum. Default: 0.

    >>> layer = dgl.nn.LapPosEncoder("DeepSet", num_layer=2, k=3, dim=8)
    >>> layer(torch.ones(5, 3), torch.ones(5, 3)).shape
    torch.Size([5, 8])
    """

    def __init__(
        self,
        model_type: str,
        num_layer: int,
        k: int,
        dim: int,
        n_head: int = 1,
        batch_norm: bool = False,
        num_post_layer: int = 0,
    ) -> None:
        super().__init__()
        check_choice(model_type, ("Transformer", "DeepSet"), "model_type", "LapPosEncoder")
        self.model_type = model_type
        self.linear: nn.Module = nn.Linear(2, dim)
        self.pe_encoder: nn.Module
        if model_type == "Transformer":
            layer = nn.TransformerEncoderLayer(dim, n_head, batch_first=True)
            self.pe_encoder = nn.TransformerEncoder(layer, num_layer, enable_nested_tensor=False)
        elif num_layer == 1:
            self.pe_encoder = nn.Sequential(nn.ReLU())
        else:
            # The narrow map above has still been drawn, so that a seed gives DGL's weights.
            self.linear, *rest = _perceptron(2, dim, num_layer)
            self.pe_encoder = nn.Sequential(*rest)
        self.raw_norm = nn.BatchNorm1d(k) if batch_norm else None
        self.post_mlp = (
            nn.Sequential(*_perceptron(dim, dim, num_post_layer)) if num_post_layer > 0 else None
        )

    def forward(self, eigvals: Tensor, eigvecs: Tensor) -> Tensor:
        """Encode the eigenpairs.

        Args:
            eigvals: The eigenvalues of each node's graph, as (nodes, k).
            eigvecs: Each node's entries of the eigenvectors, as (nodes, k).

        Returns:
            The encodings, as (nodes, dim).
        """
        absent = eigvals.isnan()
        pairs = torch.stack([eigvecs, eigvals], 2).to(next(self.parameters(), eigvecs).dtype)
        pairs = pairs.masked_fill(pairs.isnan(), 0)
        h = self.linear(pairs if self.raw_norm is None else self.raw_norm(pairs))
        if self.model_type == "DeepSet":
            h = self.pe_encoder(h)
        elif not is_certain(h.shape[0] == 0):  # Torch's attention fails on an empty batch.
            h = self.pe_encoder(src=h, src_key_padding_mask=absent)
        h = h.masked_fill(absent.unsqueeze(2), 0).sum(1)
        return h if self.post_mlp is None else self.post_mlp(h)


def _perceptron(in_size: int, dim: int, depth: int) -> list[nn.Module]:
    """Linear maps with a ReLU after each. The last gives `dim` features, the others twice that."""
    sizes = [in_size, *[2 * dim] * (depth - 1), dim]
    return [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
