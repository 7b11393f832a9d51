"""Lin et al., "Learning Entity and Relation Embeddings for Knowledge Graph Completion", 2015."""

import torch
from torch import Tensor, nn

from edgewise.nn._shapes import unflattened
from edgewise.nn._stock import is_stock
from edgewise.ops.typed import gather_mm


class TransR(nn.Module):
    r"""`TransE` in a space of each relation, to which a learnt matrix M leads.

    .. math::

        s = -\|h M + r - t M\|_p

    Paper: Lin et al., "Learning Entity and Relation Embeddings for Knowledge Graph Completion",
    2015.

    Args:
        num_rels: How many relations there are.
        rfeats: Features of each relation.
        nfeats: Features of each node.
        p: The order of the norm. Default: 1.

    >>> scorer = dgl.nn.TransR(num_rels=3, rfeats=2, nfeats=4)
    >>> scorer(torch.ones(2, 4), torch.ones(2, 4), torch.tensor([0, 2])).shape
    torch.Size([2])
    """

    def __init__(self, num_rels: int, rfeats: int, nfeats: int, p: float = 1) -> None:
        super().__init__()
        self.rel_emb = nn.Embedding(num_rels, rfeats)
        self.rel_project = nn.Embedding(num_rels, nfeats * rfeats)
        self.rfeats, self.nfeats, self.p = rfeats, nfeats, p

    def reset_parameters(self) -> None:
        """The standard normal distribution."""
        self.rel_emb.reset_parameters()
        self.rel_project.reset_parameters()

    def forward(self, h_head: Tensor, h_tail: Tensor, rels: Tensor) -> Tensor:
        """Score the triples.

        Args:
            h_head: The features of each triple's head, as (triples, size).
            h_tail: Those of its tail, in the same shape.
            rels: The relation of each triple.

        Returns:
            The scores, as (triples,). A higher one is likelier.
        """
        gaps, rels = torch.broadcast_tensors(h_head - h_tail, rels.unsqueeze(-1))
        rels = rels[:, 0]
        shape = (self.nfeats, self.rfeats)
        if _is_plain_table(self.rel_project):
            projected = gather_mm(gaps, self.rel_project.weight.unflatten(1, shape), idx_b=rels)
        else:
            projected = (gaps.unsqueeze(1) @ unflattened(self.rel_project(rels), 1, shape)).squeeze(
                1
            )
        return -torch.linalg.vector_norm(projected + self.rel_emb(rels), self.p, dim=-1)


def _is_plain_table(module: nn.Module) -> bool:
    """Whether a look-up, and its gradient, are those of indexing the weight."""
    return (
        is_stock(module, nn.Embedding)
        and module.max_norm is None
        and module.padding_idx is None
        and not (module.sparse or module.scale_grad_by_freq)
    )
