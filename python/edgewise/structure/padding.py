"""Runs of rows, side by side in a tensor with one slot for each row of the longest."""

import torch
from torch import Tensor

from edgewise._kernels import sizes
from edgewise._kernels.plain import run_owners
from edgewise._kernels.torch_private import assume, is_jit_tracing, is_tracing


class Padding:
    """Where the rows of consecutive runs stand in a tensor of the shape (runs, slots, ...).

    Args:
        counts: The length of each run.
        total: Their sum.
        least: The smallest number of slots.
    """

    def __init__(self, counts: Tensor, total: int, least: int = 0) -> None:
        self.counts, self.total = counts.long(), total
        if is_tracing():
            # Torch has special cases for the sizes 0 and 1, between which a trace cannot choose.
            self.num_slots = sizes.largest(self.counts, max(least, 2))
            if not is_jit_tracing():
                assume(self.num_slots >= max(least, 2))
        else:
            self.num_slots = max([least, *counts.tolist()])
        self.ends = self.counts.cumsum(0)
        self.starts = self.ends - self.counts
        self.slots = torch.arange(self.num_slots, device=counts.device)
        self.occupied = self.slots < self.counts[:, None]

    def pad(self, rows: Tensor, filler: float = 0) -> Tensor:
        """The `rows` in their slots, with `filler` in the others."""
        places = (self.starts[:, None] + self.slots + 1) * self.occupied.long()
        return torch.cat([rows.new_full((1, *rows.shape[1:]), filler), rows])[places]

    def unpad(self, padded: Tensor) -> Tensor:
        """The rows of the occupied slots."""
        runs = run_owners(self.ends, self.total)
        return padded[runs, torch.arange(self.total, device=runs.device) - self.starts[runs]]
