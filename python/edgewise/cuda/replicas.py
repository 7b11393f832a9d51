"""Exchanges that keep a table equal in all processes of torch.distributed's default group."""

import torch
import torch.distributed as dist
from torch import Tensor

_CHUNK_BYTES = 2**26


def rank_and_size() -> tuple[int, int]:
    """This process's rank and the number of processes: (0, 1) without a group."""
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    return 0, 1


def copy_from_first(table: Tensor) -> None:
    """Overwrite a contiguous tensor with that of rank 0."""
    if rank_and_size()[1] > 1:
        # In chunks, since a table on the host may not fit the GPU that it passes through.
        for chunk in table.view(-1).split(_CHUNK_BYTES // table.element_size()):
            sent = chunk.to(_wire_device(table))
            dist.broadcast(sent, 0)
            chunk.copy_(sent)


def gather_all(rows: Tensor) -> Tensor:
    """The rows of all processes, in order of rank. Their numbers may differ."""
    size = rank_and_size()[1]
    if size == 1:
        return rows
    count = torch.tensor([len(rows)], device=_wire_device(rows))
    counts = [torch.empty_like(count) for _ in range(size)]
    dist.all_gather(counts, count)
    padded = rows.new_zeros((max(1, *map(int, counts)), *rows.shape[1:]), device=count.device)
    padded[: len(rows)] = rows
    parts = [torch.empty_like(padded) for _ in range(size)]
    dist.all_gather(parts, padded)
    return torch.cat([p[: int(n)] for p, n in zip(parts, counts, strict=True)]).to(rows.device)


def _wire_device(held: Tensor) -> torch.device:
    """Where the tensor is if the group can send from there, since that may not be the current GPU.

    The configuration reads "cpu:gloo,cuda:nccl". Gloo would copy to the host anyway.
    """
    backends = dict(pair.split(":") for pair in dist.get_backend_config().split(","))
    if backends.get(held.device.type, "gloo") != "gloo":
        return held.device
    return torch.device("cpu" if "cpu" in backends else next(iter(backends)))
