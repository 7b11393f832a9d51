"""`dgl.multiprocessing`: torch's, with a Process that may use threads and with shared tensors."""

import math
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import *  # noqa: F403

import torch
import torch.distributed as dist
import torch.multiprocessing
from torch import Tensor
from torch.multiprocessing import *  # noqa: F403
from torch.multiprocessing import spawn as spawn
from torch.multiprocessing import start_processes as start_processes

from edgewise.errors import DGLError

_MEMORY_FOLDER = "/dev/shm"


class Process(torch.multiprocessing.Process):  # type: ignore[no-redef]
    """Runs its target on a new thread. After a fork, OpenMP hangs on the one that it knew."""

    def run(self) -> None:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(super().run).result()


def call_once_and_share(
    func: Callable[[], Tensor], shape: Sequence[int], dtype: torch.dtype, rank: int = 0
) -> Tensor:
    """Call `func` in one process of `torch.distributed`, and give all the same shared memory.

    Every process must call this, and all must be on one machine.
    """
    if not (dist.is_available() and dist.is_initialized()):
        raise DGLError("call_once_and_share: call torch.distributed.init_process_group first.")
    with ExitStack() as cleanup:
        path: list[str | None] = [None]
        try:
            if dist.get_rank() == rank:
                folder = _MEMORY_FOLDER if os.path.isdir(_MEMORY_FOLDER) else None
                name = cleanup.enter_context(tempfile.NamedTemporaryFile(dir=folder)).name
                _mapped(name, shape, dtype).copy_(func())
                path = [name]
        finally:  # The others wait for this, whether or not `func` failed.
            dist.broadcast_object_list(path, rank)
        if path[0] is None:
            raise DGLError(f"call_once_and_share: the function failed in process {rank}.")
        shared = _mapped(path[0], shape, dtype)
        dist.barrier()  # The file goes when all have mapped it.
    return shared


def shared_tensor(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    """A tensor of zeros that all processes of `torch.distributed` on one machine share."""
    return call_once_and_share(lambda: torch.zeros((), dtype=dtype), shape, dtype)


def _mapped(path: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.from_file(path, shared=True, size=math.prod(shape), dtype=dtype).view(tuple(shape))
