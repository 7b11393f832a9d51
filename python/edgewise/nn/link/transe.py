"""Bordes et al., "Translating Embeddings for Modeling Multi-relational Data", 2013."""

import torch
from torch import Tensor, nn


class TransE(nn.Module):
    r"""Scores a triple by how nearly its relation's learnt vector r leads from head to tail.

    .. math::

        s = -\|h + r - t\|_p

    Paper: Bordes et al., "Translating Embeddings for Modeling Multi-relational Data", 2013.

    Args:
        num_rels: How many relations there are.
        feats: Features of each node and relation.
        p: The order of the norm. Default: 1.

    >>> layer = dgl.nn.TransE(num_rels=3, feats=4)
    >>> layer(torch.ones(2, 4), torch.ones(2, 4), torch.tensor([0, 2])).shape
    torch.Size([2])
    """

    def __init__(self, num_rels: int, feats: int, p: float = 1) -> None:
        super().__init__()
        self.rel_emb = nn.Embedding(num_rels, feats)
        self.p = p

    def reset_parameters(self) -> None:
        """The standard normal distribution."""
        self.rel_emb.reset_parameters()

    def forward(self, h_head: Tensor, h_tail: Tensor, rels: Tensor) -> Tensor:
        """Score the triples.

        Args:
            h_head: The features of each triple's head, as (triples, size).
            h_tail: Those of its tail, in the same shape.
            rels: The relation of each triple.

        Returns:
            The scores, as (triples,). A higher one is likelier.
        """
        return -torch.linalg.vector_norm(h_head + self.rel_emb(rels) - h_tail, self.p, dim=-1)
