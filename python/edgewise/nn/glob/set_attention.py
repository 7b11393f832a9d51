"""The blocks of Lee et al., "Set Transformer", 2019. A set is a run of consecutive rows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_tracing
from edgewise.nn._dropout import dropped
from edgewise.nn._precision import widened
from edgewise.nn._shapes import unflattened
from edgewise.nn._stock import is_stock
from edgewise.structure.batch_sizes import check_counts
from edgewise.structure.padding import Padding

Lengths = Sequence[int] | Tensor


class MultiHeadAttention(nn.Module):
    """Each row of a set in `x` attends to the rows of the same set in `mem`:

    h = LayerNorm(x + attention(x, mem, mem))
    MAB(x, mem) = LayerNorm(h + ffn(h))

    Args:
        d_model: Features of each row.
        num_heads: How many attention heads there are.
        d_head: Features of each head.
        d_ff: The width of the feed-forward networks.
        dropouth: The probability of dropout inside the feed-forward networks.
        dropouta: The probability of dropping each attention weight.
    """

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.d_model, self.num_heads, self.d_head, self.d_ff = d_model, num_heads, d_head, d_ff
        width = num_heads * d_head
        self.proj_q = nn.Linear(d_model, width, bias=False)
        self.proj_k = nn.Linear(d_model, width, bias=False)
        self.proj_v = nn.Linear(d_model, width, bias=False)
        self.proj_o = nn.Linear(width, d_model, bias=False)
        self.ffn = _feed_forward(d_model, d_ff, dropouth)
        self.droph = nn.Dropout(dropouth)
        self.dropa = nn.Dropout(dropouta)
        self.norm_in = nn.LayerNorm(d_model)
        self.norm_inter = nn.LayerNorm(d_model)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution for the matrices."""
        for parameter in self.parameters():
            if parameter.ndim > 1:
                nn.init.xavier_uniform_(parameter)

    def forward(self, x: Tensor, mem: Tensor, lengths_x: Lengths, lengths_mem: Lengths) -> Tensor:
        """The result has the shape of `x`, (rows, d_model).

        Args:
            x: The rows that look.
            mem: The rows that are looked at.
            lengths_x: The size of each set in `x`.
            lengths_mem: The size of each set in `mem`.
        """
        in_x, in_mem = _padding(lengths_x, x), _padding(lengths_mem, mem)
        query = self._padded(self.proj_q(x) * self.d_head**-0.5, in_x)
        key, value = self._padded(self.proj_k(mem), in_mem), self._padded(self.proj_v(mem), in_mem)
        scores = query @ key.transpose(-2, -1)
        # A finite filler lets an empty set read its zero padding, where -inf would give NaN.
        scores = scores.masked_fill(~in_mem.occupied[:, None, None], torch.finfo(scores.dtype).min)
        # In a large set, the weights are too small for float16.
        weights = dropped(self.dropa, widened(scores).softmax(-1))
        read = (weights @ widened(value)).to(value.dtype).transpose(1, 2).flatten(2)
        if is_stock(self.proj_o, nn.Linear):
            mapped = self.proj_o(in_x.unpad(read))
        else:  # As in DGL, it sees the sets side by side, padded with zeros.
            mapped = in_x.unpad(self.proj_o(read * in_x.occupied.unsqueeze(2)))
        h = self.norm_in(x + mapped)
        return self.norm_inter(h + self.ffn(h))

    def _padded(self, rows: Tensor, padding: Padding) -> Tensor:
        """The rows as (sets, heads, slots, d_head)."""
        return padding.pad(unflattened(rows, 1, (self.num_heads, self.d_head))).transpose(1, 2)


class SetAttentionBlock(nn.Module):
    """`SAB(x) = MAB(x, x)`

    Args:
        d_model: Features of each row.
        num_heads: How many attention heads there are.
        d_head: Features of each head.
        d_ff: The width of the feed-forward networks.
        dropouth: The probability of dropout inside the feed-forward networks.
        dropouta: The probability of dropping each attention weight.
    """

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.mha = MultiHeadAttention(d_model, num_heads, d_head, d_ff, dropouth, dropouta)

    def forward(self, feat: Tensor, lengths: Lengths) -> Tensor:
        """Keeps the shape (rows, d_model).

        Args:
            feat: The rows of all the sets.
            lengths: The size of each set.
        """
        return self.mha(feat, feat, lengths, lengths)


class InducedSetAttentionBlock(nn.Module):
    """`ISAB(x) = MAB(x, MAB(I, x))` with m learnt rows I, whose cost is linear in a set's size.

    Args:
        m: How many inducing points "isab" learns.
        d_model: Features of each row.
        num_heads: How many attention heads there are.
        d_head: Features of each head.
        d_ff: The width of the feed-forward networks.
        dropouth: The probability of dropout inside the feed-forward networks.
        dropouta: The probability of dropping each attention weight.
    """

    def __init__(
        self,
        m: int,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.m, self.d_model = m, d_model
        self.inducing_points = nn.Parameter(torch.empty(m, d_model))
        self.mha = nn.ModuleList(
            MultiHeadAttention(d_model, num_heads, d_head, d_ff, dropouth, dropouta)
            for _ in range(2)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution for I."""
        nn.init.xavier_uniform_(self.inducing_points)

    def forward(self, feat: Tensor, lengths: Lengths) -> Tensor:
        """Keeps the shape (rows, d_model).

        Args:
            feat: The rows of all the sets.
            lengths: The size of each set.
        """
        induced = torch.full_like(_as_counts(lengths), self.m)
        points = self.inducing_points.repeat(induced.shape[0], 1)
        summary = self.mha[0](points, feat, induced, lengths)
        return self.mha[1](feat, summary, lengths, induced)


class PMALayer(nn.Module):
    """Pooling by attention: `PMA(x) = MAB(S, ffn(x))` with k learnt rows S.

    Args:
        k: How many rows each set is pooled to.
        d_model: Features of each row.
        num_heads: How many attention heads there are.
        d_head: Features of each head.
        d_ff: The width of the feed-forward networks.
        dropouth: The probability of dropout inside the feed-forward networks.
        dropouta: The probability of dropping each attention weight.
    """

    def __init__(
        self,
        k: int,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.k, self.d_model = k, d_model
        self.seed_vectors = nn.Parameter(torch.empty(k, d_model))
        self.mha = MultiHeadAttention(d_model, num_heads, d_head, d_ff, dropouth, dropouta)
        self.ffn = _feed_forward(d_model, d_ff, dropouth)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution for S."""
        nn.init.xavier_uniform_(self.seed_vectors)

    def forward(self, feat: Tensor, lengths: Lengths) -> Tensor:
        """Maps (rows, d_model) to (sets x k, d_model).

        Args:
            feat: The rows of all the sets.
            lengths: The size of each set.
        """
        sizes = torch.full_like(_as_counts(lengths), self.k)
        return self.mha(self.seed_vectors.repeat(sizes.shape[0], 1), self.ffn(feat), sizes, lengths)


def _feed_forward(size: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(size, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, size)
    )


def _padding(lengths: Lengths, rows: Tensor) -> Padding:
    counts = _as_counts(lengths).to(rows.device)
    if not is_tracing():
        check_counts(counts, rows.shape[0], "MultiHeadAttention")
    return Padding(counts, rows.shape[0])


def _as_counts(lengths: Lengths) -> Tensor:
    return lengths if isinstance(lengths, Tensor) else torch.tensor(lengths, dtype=torch.int64)
