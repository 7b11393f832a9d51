"""The usual ways to turn the features of two nodes into a score."""

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.ops.arguments import check_choice

_COMBINE = {
    "dot": lambda src, dst: (src * dst).sum(-1, keepdim=True),
    "cos": lambda src, dst: torch.cosine_similarity(src, dst, -1).unsqueeze(-1),
    "ele": torch.mul,
    "cat": lambda src, dst: torch.cat([src, dst], -1),
}


class EdgePredictor(nn.Module):
    """Scores pairs of nodes by `op`, followed by a linear map if both sizes are given.

    `op` is the product "dot", the cosine "cos", the elementwise product "ele", or "cat".

    Args:
        op: "dot", "cos", "ele" or "cat".
        in_feats: Features of each node. By default there is no linear map.
        out_feats: The size of the linear map's result. It needs `in_feats`. By default there is no
            linear map.
        bias: Whether the linear map has a bias. Default: False.

    >>> dgl.nn.EdgePredictor("dot")(torch.ones(2, 3), torch.ones(2, 3))
    tensor([[3.],
            [3.]])
    """

    def __init__(
        self, op: str, in_feats: int | None = None, out_feats: int | None = None, bias: bool = False
    ) -> None:
        super().__init__()
        check_choice(op, tuple(_COMBINE), "op", "EdgePredictor")
        self.op = op
        self.linear: nn.Linear | None = None
        if in_feats is not None and out_feats is not None:
            width = {"ele": in_feats, "cat": 2 * in_feats}.get(op, 1)
            self.linear = nn.Linear(width, out_feats, bias=bias)
        elif out_feats is not None or bias:
            raise DGLError("EdgePredictor: a linear map needs both in_feats and out_feats.")

    def reset_parameters(self) -> None:
        """Torch's default for a linear map."""
        if self.linear is not None:
            self.linear.reset_parameters()

    def forward(self, h_src: Tensor, h_dst: Tensor) -> Tensor:
        """Score the pairs.

        Args:
            h_src: The features of each pair's first node, as (pairs, in_feats).
            h_dst: Those of its second node, in the same shape.

        Returns:
            A row for each pair.
        """
        combined = _COMBINE[self.op](h_src, h_dst)
        return combined if self.linear is None else self.linear(combined)
