"""What the embeddings share: the skip-gram model of Mikolov et al., 2013."""

import torch
from torch import Tensor, nn

from edgewise.nn._precision import widened


class SkipGram(nn.Module):
    """Two vectors for each node: its own, and the one that it has as the context of another."""

    def __init__(self, num_nodes: int, emb_dim: int, negative_size: int, sparse: bool) -> None:
        super().__init__()
        self.emb_dim, self.negative_size = emb_dim, negative_size
        self.node_embed = nn.Embedding(num_nodes, emb_dim, sparse=sparse)
        self.context_embed = nn.Embedding(num_nodes, emb_dim, sparse=sparse)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Uniform within 1 / emb_dim for the nodes, and zeros for the contexts."""
        nn.init.uniform_(self.node_embed.weight, -1 / self.emb_dim, 1 / self.emb_dim)
        nn.init.zeros_(self.context_embed.weight)


def window_pairs(length: int, window_size: int) -> tuple[Tensor, Tensor]:
    """All ordered pairs of different places in a walk that are at most `window_size` apart."""
    offsets = torch.arange(-window_size, window_size + 1, device="cpu")
    others = torch.arange(length, device="cpu")[:, None] + offsets
    valid = (offsets != 0) & (others >= 0) & (others < length)
    return others[valid], valid.nonzero()[:, 0]


def noise_distribution(counts: Tensor) -> Tensor:
    """The chance of each node to be a negative example, which grows as `counts ** 0.75`."""
    return nn.functional.normalize(counts.float() ** 0.75, p=1, dim=0)


def draw_nodes(probabilities: Tensor, count: int) -> Tensor:
    """Draws with replacement. `torch.multinomial` would stop at 2 ** 24 nodes."""
    bounds = probabilities.cumsum(0, dtype=torch.float64)
    draws = torch.rand(count, dtype=torch.float64, device=bounds.device) * bounds[-1:]
    return torch.searchsorted(bounds[:-1], draws, right=True)


def pair_loss(scores: Tensor, limit: float) -> Tensor:
    """The sum of `-log sigmoid(score)` in 32 bits or more, with scores clipped to the limit."""
    return -nn.functional.logsigmoid(widened(scores).clamp(-limit, limit)).sum()
