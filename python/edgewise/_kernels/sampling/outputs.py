"""The tensors that a sampling kernel asks for, once it knows their sizes."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor


class Outputs(list[Tensor]):
    """Makes vectors of ids on `device` when it is called, and lists them."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def __call__(self, wide: bool, count: int) -> Tensor:
        dtype = torch.int64 if wide else torch.int32
        self.append(torch.empty(count, dtype=dtype, device=self._device))
        return self[-1]


def divided(joined: Tensor, sizes: list[int]) -> Sequence[Tensor]:
    """The parts of a vector. They are no views, since a pickle of each would hold the whole."""
    if len(sizes) == 1:
        return [joined]
    if joined.is_cpu:  # Each gets a storage of its own, on the same memory.
        whole, ends = joined.numpy(), itertools.accumulate(sizes, initial=0)
        return [torch.from_numpy(whole[start:end]) for start, end in itertools.pairwise(ends)]
    return torch.split_with_sizes_copy(joined, sizes)  # type: ignore[func-returns-value, return-value]
