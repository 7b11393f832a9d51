"""Temporal and layer-neighbour picks from the rows of a CSR or CSC."""

from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import context, core
from edgewise._kernels.devices import tensor_of
from edgewise._kernels.sampling.labor import LaborRule
from edgewise._kernels.sampling.memory import kernel_device, within_reach
from edgewise._kernels.sampling.neighbors import Picks, Request, native_requests, picks_from
from edgewise._kernels.sampling.outputs import Outputs
from edgewise.errors import DGLError

_Period = tuple[Tensor, Tensor, Tensor | None]
"""(a time for each node or edge, each seed's upper bound, its lower bound if any)."""


class Race(NamedTuple):
    """What a race adds to a rule. See edgewise/race.h. All times are vectors."""

    seed_times: Tensor | None = None  # only what is earlier is picked
    windows: Tensor | None = None  # and only what is earlier by less than this
    node_times: Tensor | None = None
    edge_times: Tensor | None = None
    shares_luck: bool = False
    progress: float = 0.0
    next_key: int = 0
    thinning: LaborRule | None = None


def race_neighbors(request: Request, name: str, race: Race, caller: str) -> Picks:
    """Pick from the format `name` of one relation. The result is on the device of the seeds.

    A GPU without kernels asks the CPU.
    """
    device = kernel_device(request.seeds)
    seeds = request.seeds.to(device)
    native, made = native_requests([request._replace(seeds=seeds)], name), Outputs(device)
    periods = [_period(times, race, device) for times in (race.node_times, race.edge_times)]
    rules = (*periods, race.shares_luck, race.progress, race.next_key, race.thinning)
    counts = core.race_neighbors(context(seeds), caller, native[0], rules, made)
    (picks,) = picks_from(native, made, counts)
    return picks if device == request.seeds.device else picks.moved(request, name)


def as_times(times: Tensor, count: int, name: str, caller: str) -> Tensor:
    """Refuse anything but `count` real numbers, and give them as a vector."""
    times = tensor_of(times)
    if times.numel() != count or times.is_complex() or times.dtype == torch.bool:
        raise DGLError(
            f"{caller}: {name} must hold {count} times, one number each, but is {times.dtype} "
            f"of shape {tuple(times.shape)}."
        )
    return times.detach().reshape(-1)


def _period(times: Tensor | None, race: Race, device: torch.device) -> _Period | None:
    if times is None or race.seed_times is None:
        return None
    before = _widened(race.seed_times, device)
    after = None if race.windows is None else before - _widened(race.windows, device)
    if times.is_floating_point():
        times = times if times.dtype == torch.float64 else times.float()
        before, after = before.double(), None if after is None else after.double()
    else:
        times = times if times.dtype == torch.int32 else times.long()
        before, after = _whole(before, up=True), None if after is None else _whole(after, up=False)
    return within_reach(times, device), before, after


def _widened(times: Tensor, device: torch.device) -> Tensor:
    return times.to(
        device, torch.float64 if times.is_floating_point() else torch.int64
    ).contiguous()


def _whole(bounds: Tensor, up: bool) -> Tensor:
    """Integer bounds that admit the same integers. Floats would blur times in nanoseconds."""
    if not bounds.is_floating_point():
        return bounds
    limit = 2.0**63 - 1024  # the last float that an int64 holds
    rounded = bounds.ceil().nan_to_num(-limit) if up else bounds.floor().nan_to_num(limit)
    return rounded.clamp(-limit, limit).long()
