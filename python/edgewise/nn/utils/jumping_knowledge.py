"""Xu et al., "Representation Learning on Graphs with Jumping Knowledge Networks", 2018."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.nn.utils.recurrent import run_lstm
from edgewise.ops.arguments import check_choice


class JumpingKnowledge(nn.Module):
    r"""Combines the outputs of a network's T layers, for each node.

    .. math::

        \text{cat: } h_1 \| \dots \| h_T

        \text{max: } \max_t h_t

        \text{lstm: } \sum_t a_t h_t

    For "lstm", the weights a are the softmax of scores from a bidirectional LSTM.

    Paper: Xu et al., "Representation Learning on Graphs with Jumping Knowledge Networks", 2018.

    Args:
        mode: "cat", "max" or "lstm". Default: "cat".
        in_feats: For "lstm", the features of each layer's output. It has no default.
        num_layers: For "lstm", how many layers are combined. It has no default.

    >>> dgl.nn.JumpingKnowledge("cat")([torch.ones(5, 2), torch.ones(5, 3)]).shape
    torch.Size([5, 5])
    """

    def __init__(
        self, mode: str = "cat", in_feats: int | None = None, num_layers: int | None = None
    ) -> None:
        super().__init__()
        check_choice(mode, ("cat", "max", "lstm"), "mode", "JumpingKnowledge")
        self.mode = mode
        if mode == "lstm":
            if in_feats is None or num_layers is None:
                raise DGLError("JumpingKnowledge: the mode 'lstm' needs in_feats and num_layers.")
            hidden = num_layers * in_feats // 2
            self.lstm = nn.LSTM(in_feats, hidden, bidirectional=True, batch_first=True)
            self.att = nn.Linear(2 * hidden, 1)

    def reset_parameters(self) -> None:
        """Torch's defaults."""
        if self.mode == "lstm":
            self.lstm.reset_parameters()
            self.att.reset_parameters()

    def forward(self, feat_list: Sequence[Tensor]) -> Tensor:
        """Combine the outputs.

        Args:
            feat_list: The output of each layer, as (nodes, features).

        Returns:
            A row for each node.
        """
        if self.mode == "cat":
            return torch.cat(list(feat_list), -1)
        layers = torch.stack(list(feat_list), -2)
        if self.mode == "max":
            return layers.max(-2).values
        return (layers * self.att(run_lstm(self.lstm, layers)[0]).softmax(-2)).sum(-2)
