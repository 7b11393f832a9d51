"""The source of Edgewise's random numbers."""

import operator

import torch

from edgewise.errors import DGLError

__all__ = ["seed"]


def seed(val: int) -> None:
    """Make random graphs repeatable. Edgewise draws on torch's generators, so this seeds torch."""
    try:
        torch.manual_seed(operator.index(val))
    except (TypeError, ValueError, RuntimeError):
        raise DGLError(f"seed: the seed must be an integer of 64 bits, not {val!r}.") from None
