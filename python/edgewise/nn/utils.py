"""Small modules that layers are made of."""

from torch import Tensor, nn

__all__ = ["Identity"]


class Identity(nn.Module):
    """Returns its input."""

    def forward(self, x: Tensor) -> Tensor:
        return x
