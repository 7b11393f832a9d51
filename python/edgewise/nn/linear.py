"""A linear map that depends on each row's type."""

from typing import Any

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.nn._typed_rows import as_types, rows_to, typed_product
from edgewise.ops.arguments import check_tensor

__all__ = ["TypedLinear"]


class TypedLinear(nn.Module):
    """`y[i] = x[i] @ W[type of i]`, with the two regularizers of Schlichtkrull et al., 2018.

    With "basis", each type's matrix is a learnt mixture of `num_bases` shared ones. With "bdd", it
    is block-diagonal with `num_bases` blocks, a number that must divide both sizes.

    >>> TypedLinear(4, 2, num_types=3)(torch.ones(5, 4), torch.tensor([0, 2, 1, 1, 0])).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        in_size: int,
        out_size: int,
        num_types: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
    ) -> None:
        super().__init__()
        self.in_size, self.out_size, self.num_types = in_size, out_size, num_types
        self.regularizer = regularizer
        if regularizer is None:
            self.W = nn.Parameter(torch.empty(num_types, in_size, out_size))
        elif regularizer not in ("basis", "bdd"):
            raise ValueError(f"regularizer must be None, 'basis' or 'bdd', not {regularizer!r}.")
        elif num_bases is None or num_bases < 1:
            raise ValueError(f"{regularizer!r} needs a positive num_bases, not {num_bases}.")
        elif regularizer == "basis":
            self.num_bases = num_bases
            self.W = nn.Parameter(torch.empty(num_bases, in_size, out_size))
            self.coeff = nn.Parameter(torch.empty(num_types, num_bases))
        elif in_size % num_bases or out_size % num_bases:
            raise ValueError(f"num_bases={num_bases} must divide both {in_size} and {out_size}.")
        else:
            self.num_bases = num_bases
            self.submat_in, self.submat_out = in_size // num_bases, out_size // num_bases
            self.W = nn.Parameter(torch.empty(num_types, in_size * self.submat_out))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Uniform within 1 / sqrt(inputs of a block), and Glorot's uniform for the mixtures."""
        bound = (self.submat_in if self.regularizer == "bdd" else self.in_size) ** -0.5
        nn.init.uniform_(self.W, -bound, bound)
        if self.regularizer == "basis":
            nn.init.xavier_uniform_(self.coeff, nn.init.calculate_gain("relu"))

    def get_weight(self) -> Tensor:
        """(num_types, in_size, out_size), or with "bdd" each type's blocks in one row."""
        if self.regularizer != "basis":
            return self.W
        return (self.coeff @ self.W.flatten(1)).unflatten(1, self.W.shape[1:])

    def _matrices(self) -> Tensor:
        """The weight as `typed_product` takes it."""
        if self.regularizer != "bdd":
            return self.get_weight()
        return self.W.unflatten(1, (self.num_bases, self.submat_in, self.submat_out))

    def forward(self, x: Tensor, x_type: Any, sorted_by_type: bool = False) -> Tensor:
        """Maps (rows, in_size) to (rows, out_size). Sorted types are noticed without being told."""
        check_tensor(x, "x", "TypedLinear")
        if x.ndim != 2 or x.shape[1] != self.in_size:
            raise DGLError(
                f"TypedLinear: x must have the shape (rows, {self.in_size}), not {tuple(x.shape)}."
            )
        types = as_types(x_type, x.shape[0], self.num_types, x.device, "x_type", "TypedLinear")
        return typed_product(rows_to(types, self.num_types), x, self._matrices(), "TypedLinear")

    def extra_repr(self) -> str:
        text = f"in_size={self.in_size}, out_size={self.out_size}, num_types={self.num_types}"
        if self.regularizer is None:
            return text
        return f"{text}, regularizer={self.regularizer}, num_bases={self.num_bases}"
