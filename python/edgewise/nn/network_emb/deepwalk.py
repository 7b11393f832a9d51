"""Perozzi et al., "DeepWalk: Online Learning of Social Representations", 2014."""

import torch
from torch import Tensor

from edgewise._kernels.structure_ops import from_ends
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.network_emb.skip_gram import (
    SkipGram,
    draw_nodes,
    noise_distribution,
    pair_loss,
    window_pairs,
)
from edgewise.ops.message import edge_messages
from edgewise.sampling.randomwalks import random_walk
from edgewise.structure.ids import Ids

_SCORE_LIMIT = 6


class DeepWalk(SkipGram):
    r"""Embeds nodes by their company on random walks.

    .. math::

        L = -\log \sigma(z_u \cdot c_v) - w \sum_n \log \sigma(-z_v \cdot c_n)

    This is the loss of two nodes u and v within `window_size` steps, with σ the sigmoid and w as
    `neg_weight`. The `negative_size` nodes n come from the batch with `fast_neg`, and otherwise
    from the whole graph by `out_degree ** 0.75`. The embeddings z are `node_embed.weight`.

    Paper: Perozzi et al., "DeepWalk: Online Learning of Social Representations", 2014.

    Args:
        g: The graph to walk on.
        emb_dim: The size of each vector. Default: 128.
        walk_length: How many nodes a walk has. Default: 40.
        window_size: How many steps apart two nodes of a pair may be. Default: 5.
        neg_weight: The weight of the negative examples in the loss. Default: 1.
        negative_size: How many negative examples each pair gets. Default: 5.
        fast_neg: Whether the negative examples come from the batch. Default: True.
        sparse: Whether the gradients are sparse. Default: True.

    >>> model = dgl.nn.DeepWalk(dgl.graph(([0, 1, 2], [1, 2, 0])), emb_dim=8, walk_length=6)
    >>> model(model.sample([0, 1]))
    tensor(4.1589, grad_fn=<DivBackward0>)
    """

    def __init__(
        self,
        g: DGLGraph,
        emb_dim: int = 128,
        walk_length: int = 40,
        window_size: int = 5,
        neg_weight: float = 1,
        negative_size: int = 5,
        fast_neg: bool = True,
        sparse: bool = True,
    ) -> None:
        if walk_length <= window_size:
            raise DGLError(
                f"DeepWalk: walk_length ({walk_length}) must exceed window_size ({window_size})."
            )
        super().__init__(g.num_nodes(), emb_dim, negative_size, sparse)
        self.g, self.walk_length, self.window_size = g, walk_length, window_size
        self.neg_weight, self.fast_neg = neg_weight, fast_neg
        if not fast_neg:
            self.neg_prob = noise_distribution(g.out_degrees())
        self.idx_list_src, self.idx_list_dst = window_pairs(walk_length, window_size)

    def sample(self, indices: Ids) -> Tensor:
        """Take one walk from each node. This can be a loader's `collate_fn`.

        Args:
            indices: The nodes that the walks start from.

        Returns:
            The walks, as (walks, walk_length).
        """
        return random_walk(self.g, indices, length=self.walk_length - 1)[0]

    def forward(self, batch_walk: Tensor) -> Tensor:
        """The mean loss over the pairs of these walks. The -1 after a dead end is left out.

        Args:
            batch_walk: Walks from `sample`.

        Returns:
            The loss, as a tensor of one number.
        """
        if batch_walk.ndim != 2 or batch_walk.shape[1] != self.walk_length:
            raise DGLError(
                f"DeepWalk: the walks must have the shape (walks, {self.walk_length}), "
                f"but have {tuple(batch_walk.shape)}."
            )
        device, walked = batch_walk.device, batch_walk >= 0
        nodes = batch_walk[walked]
        places = torch.where(walked, walked.flatten().cumsum(0).view_as(walked) - 1, -1)
        u, v = places[:, self.idx_list_src.to(device)], places[:, self.idx_list_dst.to(device)]
        paired = (u >= 0) & (v >= 0)
        u, v = u[paired], v[paired]

        # As in DGL the tables see whole walks, unless there is padding, which has no row.
        ids = batch_walk if len(nodes) == batch_walk.numel() else nodes
        own, context = (
            table(ids).flatten(0, -2) for table in (self.node_embed, self.context_embed)
        )
        anchors = v.repeat_interleave(self.negative_size)
        if self.fast_neg:
            noise, others = context, torch.randint_like(anchors, max(len(nodes), 1))
        else:
            drawn = draw_nodes(self.neg_prob, len(anchors)).to(device)
            distinct, others = drawn.unique(return_inverse=True)
            noise = self.context_embed(distinct)
        positive = pair_loss(_products(own, u, context, v), _SCORE_LIMIT)
        negative = pair_loss(-_products(own, anchors, noise, others), _SCORE_LIMIT)
        return ((positive + self.neg_weight * negative) / max(len(u), 1)).to(own.dtype)


def _products(left: Tensor, i: Tensor, right: Tensor, j: Tensor) -> Tensor:
    """`left[i] . right[j]`, without a copy of the rows for each pair."""
    pairs = from_ends(i, j, len(left), len(right))
    return edge_messages(pairs, "dot", left, "u", right, "v", "DeepWalk")
