"""Zhu and Ghahramani, "Learning from Labeled and Unlabeled Data with Label Propagation", 2002."""

import torch
from torch import Tensor, nn

from edgewise._kernels.sizes import largest
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.ops.arguments import Graph, check_choice, check_features, relation_of
from edgewise.ops.fused import aggregate

# The powers of a source's out-degree and of a destination's in-degree.
_POWERS = {"sym": (-0.5, -0.5), "row": (0.0, -1.0)}


class LabelPropagation(nn.Module):
    r"""Spreads known labels along the edges, in k steps.

    .. math::

        Y' = \alpha A Y + (1 - \alpha) Y_0

    Y0 is 0 for unlabelled nodes. A is the adjacency matrix, normalised as "sym" or "row". After
    each step, `clamp` limits Y to [0, 1], `normalize` scales its rows to sum to 1, and `reset`
    restores the known labels.

    Paper: Zhu and Ghahramani, "Learning from Labeled and Unlabeled Data with Label Propagation",
    2002.

    Args:
        k: How many steps to take along the edges.
        alpha: The share of the neighbours in each step.
        norm_type: "sym" or "row". Default: "sym".
        clamp: Whether to limit the scores after each step. Default: True.
        normalize: Whether to scale each row after each step. Default: False.
        reset: Whether to restore the known labels after each step. Default: False.

    >>> g = dgl.graph(([0], [1]))
    >>> layer = dgl.nn.LabelPropagation(k=1, alpha=0.5)
    >>> layer(g, torch.tensor([1, 0]), torch.tensor([True, False]))
    tensor([[0.0000, 0.5000],
            [0.0000, 0.5000]])
    """

    def __init__(
        self,
        k: int,
        alpha: float,
        norm_type: str = "sym",
        clamp: bool = True,
        normalize: bool = False,
        reset: bool = False,
    ) -> None:
        super().__init__()
        check_choice(norm_type, tuple(_POWERS), "norm_type", "LabelPropagation")
        self.k, self.alpha, self.norm_type = k, alpha, norm_type
        self.clamp, self.normalize, self.reset = clamp, normalize, reset

    def forward(self, g: Graph, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """Spread the labels.

        Args:
            g: A homogeneous graph.
            labels: The class of each node, as (nodes,) or (nodes, 1), or its scores, as (nodes,
                classes).
            mask: The nodes whose labels are known. It defaults to all.

        Returns:
            The scores, as (nodes, classes) in float32.
        """
        caller = "LabelPropagation"
        relation = relation_of(g, caller)
        for end in "uv":
            check_features(relation, labels, end, caller, "labels")
        known = torch.zeros(labels.shape[0], dtype=torch.int32, device=labels.device)
        known[slice(None) if mask is None else mask] = 1
        known = known.unsqueeze(1) > 0
        y = start = torch.where(known, _as_scores(labels, known), 0)
        kept = (1 - self.alpha) * start
        src_power, dst_power = _POWERS[self.norm_type]
        for _ in range(self.k):
            spread = aggregate(relation, y, caller, src_power=src_power, dst_power=dst_power)
            y = kept.add(spread, alpha=self.alpha)
            if self.clamp:
                y = y.clamp(0, 1)
            if self.normalize:
                y = nn.functional.normalize(y, p=1)
            if self.reset:
                y = torch.where(known, start, y)
        return y


def _as_scores(labels: Tensor, known: Tensor) -> Tensor:
    if labels.ndim > 1 and labels.shape[1] > 1:
        return labels.float()
    classes = labels.reshape(-1, 1)
    if classes.is_floating_point() or (not is_tracing() and (classes[known] < 0).any()):
        raise DGLError("LabelPropagation: the known classes must be integers from 0 up.")
    count = largest(classes.flatten().long() + 1)
    return (classes == torch.arange(count, device=labels.device)).float()
