"""Farthest-point sampling, as in PointNet++."""

import torch
from torch import Tensor, nn

from edgewise._deprecation import warn_removed
from edgewise._kernels.points import farthest_points
from edgewise.errors import DGLError
from edgewise.geometry.coordinates import as_coordinates
from edgewise.structure.ids import as_count


def farthest_point_sampler(pos: Tensor, npoints: int, start_idx: int | None = None) -> Tensor:
    """Pick points of each set, each as far as possible from those before it.

    Args:
        pos: The coordinates, as (sets, points, size).
        npoints: How many to pick from each set.
        start_idx: The first pick. By default torch's generator draws it.

    Returns:
        The ids of the picks, as (sets, npoints).

    >>> points = torch.tensor([[[0.0], [1.0], [4.0], [9.0]]])
    >>> dgl.geometry.farthest_point_sampler(points, 3, start_idx=0)
    tensor([[0, 3, 2]])
    """
    caller = "farthest_point_sampler"
    points = as_coordinates(pos, (3,), "pos", caller, check_values=False)  # the kernel does
    sets, count = points.shape[:2]
    if (npoints := as_count(npoints, "npoints", caller)) > count:
        raise DGLError(f"{caller}: cannot pick {npoints} points out of {count}.")
    if npoints == 0:
        return torch.empty(sets, 0, dtype=torch.int64, device=pos.device)
    if start_idx is None:
        # Leaving out the last point gives DGL's draws from the same seed.
        picks = torch.randint(max(count - 1, 1), (sets, 1), device=pos.device).expand(-1, npoints)
    elif (first := as_count(start_idx, "start_idx", caller)) < count:
        picks = torch.full((sets, npoints), first, device=pos.device)
    else:
        raise DGLError(f"{caller}: start_idx {first} is out of range for {count} points.")
    return farthest_points(points, picks)


class FarthestPointSampler(nn.Module):
    """`farthest_point_sampler` as the module that DGL had until 0.6.

    Args:
        npoints: How many points to pick from each set.

    >>> dgl.geometry.FarthestPointSampler(3)(torch.rand(2, 10, 3)).shape
    torch.Size([2, 3])
    """

    def __init__(self, npoints: int) -> None:
        super().__init__()
        warn_removed("FarthestPointSampler", "Use dgl.geometry.farthest_point_sampler.")
        self.npoints = npoints

    def forward(self, pos: Tensor) -> Tensor:
        """Pick the points.

        Args:
            pos: The coordinates, as (sets, points, size).

        Returns:
            The ids of the picks, as (sets, npoints).
        """
        return farthest_point_sampler(pos, self.npoints)
