"""From Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class WeightBasis(nn.Module):
    r"""Many weights W as learnt mixtures of a few shared ones V.

    .. math::

        W_o = \sum_b c_{ob} V_b

    Paper: Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018.

    Args:
        shape: The shape of one weight.
        num_bases: How many shared weights there are.
        num_outputs: How many mixtures to make.

    >>> dgl.nn.WeightBasis((4, 5), num_bases=2, num_outputs=7)().shape
    torch.Size([7, 4, 5])
    """

    def __init__(self, shape: Sequence[int], num_bases: int, num_outputs: int) -> None:
        super().__init__()
        self.shape, self.num_bases, self.num_outputs = shape, num_bases, num_outputs
        self.weight = nn.Parameter(torch.empty(num_bases, *shape))
        self.w_comp = nn.Parameter(torch.empty(num_outputs, num_bases))
        for parameter in (self.weight, self.w_comp):
            nn.init.xavier_uniform_(parameter, gain=nn.init.calculate_gain("relu"))

    def forward(self) -> Tensor:
        """The weights, as `(num_outputs, *shape)`."""
        return (self.w_comp @ self.weight.flatten(1)).view(self.num_outputs, *self.shape)
