"""A linear map that depends on each row's type."""

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.nn._stock import stock
from edgewise.nn._typed_rows import TypeIds, typed_product, typed_rows
from edgewise.nn.utils.products import holds_ids
from edgewise.ops.arguments import check_tensor
from edgewise.structure.ids import check_range

__all__ = ["TypedLinear"]


class TypedLinear(nn.Module):
    """A linear map that depends on each row's type t(i).

    .. math::

        y_i = x_i W_{t(i)}

    Paper: Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018.

    Args:
        in_size: Features in each row of the input.
        out_size: Features in each row of the result.
        num_types: How many types there are.
        regularizer: With "basis", each type's matrix is a learnt mixture of shared ones. With
            "bdd", it is block-diagonal. By default it is free.
        num_bases: How many shared matrices or blocks the regularizer uses, if there is one. The
            number of blocks must divide both sizes. It has no default.

    >>> dgl.nn.TypedLinear(4, 2, num_types=3)(torch.ones(5, 4), torch.tensor([0, 2, 1, 1, 0])).shape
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
        return self.get_weight().unflatten(1, (self.num_bases, self.submat_in, self.submat_out))

    @stock
    def forward(self, x: Tensor, x_type: TypeIds, sorted_by_type: bool = False) -> Tensor:
        """Apply each row's map.

        Args:
            x: (rows, in_size). A vector of int64 stands for one-hot rows, except with "bdd".
            x_type: The type of each row.
            sorted_by_type: A hint that has no effect, since sorted types are noticed anyway.
                Default: False.

        Returns:
            The new rows, as (rows, out_size).
        """
        check_tensor(x, "x", "TypedLinear")
        types = typed_rows(x_type, x.shape[0], self.num_types, x.device, "x_type", "TypedLinear")
        if holds_ids(x) and self.regularizer != "bdd":
            check_range(x, self.in_size, "x", "TypedLinear")
            return self.get_weight()[types.coo()[1], x]
        if x.ndim != 2 or x.shape[1] != self.in_size:
            raise DGLError(
                f"TypedLinear: x must have the shape (rows, {self.in_size}), not {tuple(x.shape)}."
            )
        return typed_product(types, x, self._matrices(), "TypedLinear")

    def extra_repr(self) -> str:
        text = f"in_size={self.in_size}, out_size={self.out_size}, num_types={self.num_types}"
        if self.regularizer is None:
            return text
        return f"{text}, regularizer={self.regularizer}, num_bases={self.num_bases}"
