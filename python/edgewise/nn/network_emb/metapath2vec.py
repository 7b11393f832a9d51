"""Dong et al., "metapath2vec: Scalable Representation Learning for Heterogeneous Networks"."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.network_emb.skip_gram import (
    SkipGram,
    draw_nodes,
    noise_distribution,
    pair_loss,
    window_pairs,
)
from edgewise.sampling.randomwalks import random_walk
from edgewise.structure.ids import Ids
from edgewise.structure.schema import Etype

_SCORE_LIMIT = 10


class MetaPath2Vec(SkipGram):
    r"""Embeds nodes by their company on walks along `metapath`.

    .. math::

        L = -\log \sigma(z_u \cdot c_v) - \sum_n \log \sigma(-z_u \cdot c_n)

    This is the loss of two nodes u and v within the window, with σ the sigmoid. The `negative_size`
    nodes n are drawn by `(walks that visit n) ** 0.75`. Node i of type t has the row
    `local_to_global_nid[t][i]` of z, which is `node_embed.weight`.

    Paper: Dong et al., "metapath2vec: Scalable Representation Learning for Heterogeneous Networks",
    2017.

    Args:
        g: The graph to walk on.
        metapath: The edge types that a walk follows, in order.
        window_size: How many steps apart two nodes of a pair may be.
        emb_dim: The size of each vector. Default: 128.
        negative_size: How many negative examples each pair gets. Default: 5.
        sparse: Whether the gradients are sparse. Default: True.

    >>> g = dgl.heterograph({("a", "ab", "b"): ([0, 1], [0, 0]), ("b", "ba", "a"): ([0], [1])})
    >>> model = dgl.nn.MetaPath2Vec(g, ["ab", "ba"], window_size=1, emb_dim=8)
    >>> model(*model.sample([0, 1]))
    tensor(4.1589, grad_fn=<DivBackward0>)
    """

    def __init__(
        self,
        g: DGLGraph,
        metapath: Sequence[Etype],
        window_size: int,
        emb_dim: int = 128,
        negative_size: int = 5,
        sparse: bool = True,
    ) -> None:
        if not 0 < window_size <= len(metapath) + 1 or not metapath:
            raise DGLError(
                f"MetaPath2Vec: a metapath of {len(metapath)} edge types does not fit the "
                f"window_size {window_size}."
            )
        super().__init__(g.num_nodes(), emb_dim, negative_size, sparse)
        self.hg, self.metapath, self.window_size = g, metapath, window_size
        steps = [g.to_canonical_etype(etype) for etype in metapath]
        self.node_metapath = [steps[0][0], *(step[2] for step in steps)]
        counts = [g.num_nodes(ntype) for ntype in g.ntypes]
        self.local_to_global_nid = {
            ntype: list(range(end - count, end))
            for ntype, count, end in zip(g.ntypes, counts, accumulate(counts), strict=True)
        }
        walks = self._walks(g.nodes(self.node_metapath[0])).sort(1).values
        visited = walks[walks.diff(prepend=walks.new_full((len(walks), 1), -1)) > 0]
        self.neg_prob = noise_distribution(visited.bincount(minlength=g.num_nodes()))

    def sample(self, indices: Ids) -> tuple[Tensor, Tensor, Tensor]:
        """Take one walk from each node of the metapath's first type. This can be a `collate_fn`.

        Args:
            indices: The nodes that the walks start from.

        Returns:
            The three arguments of `forward`.
        """
        walks = self._walks(indices)
        contexts, centres = window_pairs(walks.shape[1], self.window_size)
        u, v = walks[:, centres], walks[:, contexts]
        paired = (u >= 0) & (v >= 0)
        u, v = u[paired], v[paired]
        negatives = draw_nodes(self.neg_prob, len(u) * self.negative_size)
        return u, v, negatives.view(len(u), self.negative_size)

    def forward(self, pos_u: Tensor, pos_v: Tensor, neg_v: Tensor) -> Tensor:
        """The mean loss of some pairs.

        Args:
            pos_u: The node of each pair, as (pairs,).
            pos_v: The context of each pair, as (pairs,).
            neg_v: The negative examples of each pair, as (pairs, negative_size).

        Returns:
            The loss, as a tensor of one number.
        """
        own = self.node_embed(pos_u)
        positive = (own * self.context_embed(pos_v)).sum(1)
        negative = self.context_embed(neg_v) @ own.unsqueeze(2)
        total = pair_loss(positive, _SCORE_LIMIT) + pair_loss(-negative, _SCORE_LIMIT)
        return (total / max(len(pos_u), 1)).to(own.dtype)

    def _walks(self, starts: Ids) -> Tensor:
        """Walks in the rows of the embedding, with -1 after a dead end."""
        walks = random_walk(self.hg, starts, metapath=self.metapath)[0].long().cpu()
        firsts = [next(iter(self.local_to_global_nid[ntype]), 0) for ntype in self.node_metapath]
        return torch.where(walks < 0, -1, walks + walks.new_tensor(firsts))
