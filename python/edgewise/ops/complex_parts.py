"""Messages of complex numbers, as messages of their real and imaginary parts."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from edgewise.ops.arguments import common_type

Linear = Callable[[str, Tensor, Tensor | None], Tensor]
"""Takes a way to combine and two real operands, and gives something linear in the messages."""


def complex_type(tensors: Sequence[Tensor], names: Sequence[str], caller: str) -> torch.dtype:
    """The type for `tensors` of which one is complex. Their floats must be of one width."""
    parts = [each.detach().real if each.is_complex() else each for each in tensors]
    return torch.promote_types(common_type(parts, names, caller), torch.complex64)


def by_parts(apply: Linear, combine: str, lhs: Tensor, rhs: Tensor | None) -> Tensor:
    """`apply(combine, lhs, rhs)` for complex operands with as many dimensions."""
    if rhs is None or combine in ("add", "sub"):
        return _joined(apply(combine, _parts(lhs), None if rhs is None else _parts(rhs)))
    if combine == "div":  # A zero that no edge uses must stay out of the gradient.
        rhs = torch.where(rhs == 0, torch.nan, torch.where(rhs == 0, 1, rhs).reciprocal())
    real, imaginary = (_joined(apply("mul", _parts(lhs), p)) for p in _parts(rhs).split(1, -1))
    return real + 1j * imaginary


def _parts(values: Tensor) -> Tensor:
    return torch.view_as_real(values.resolve_conj())


def _joined(parts: Tensor) -> Tensor:
    return torch.view_as_complex(parts.contiguous())
