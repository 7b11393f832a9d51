"""The edges of a line graph, from one pass over a relation on the CPU."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.layouts import Layouts


def consecutive_edges(edges: Layouts, backtracking: bool) -> tuple[Tensor, Tensor]:
    """The ids of the pairs of different edges whose second starts where the first ends."""
    coo = edges.native("coo")
    ids = np.frombuffer(core.consecutive_edges(context(coo[1]), coo, bool(backtracking)), np.int64)
    ids, count = ids if edges.idtype == torch.int64 else ids.astype(np.int32), len(ids) // 2
    return torch.from_numpy(ids[:count]), torch.from_numpy(ids[count:])
