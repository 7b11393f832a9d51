"""Joins and leaves the job that torchrun started."""

from __future__ import annotations

import atexit
import collections
import itertools
import math
import multiprocessing.util
import os
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import torch.distributed as dist

from edgewise._kernels.torch_private import default_store
from edgewise.distributed.cluster import Cluster
from edgewise.distributed.progress import Progress
from edgewise.distributed.shards import Shards
from edgewise.distributed.user_services import Response, ServerState, answer
from edgewise.distributed.wire import sever
from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.distributed.dist_graph import DistGraph
    from edgewise.distributed.graph_partition_book import RangePartitionBook

_DEFAULT_TIMEOUT = 300.0
_START_UP = timedelta(minutes=30)  # torch's own; one rank may first have to partition the graph


class Session:
    """What one rank knows of the job."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.progress = Progress(cluster)
        self.shards = Shards(cluster)
        self.book: RangePartitionBook | None = None  # of the latest DistGraph
        self.numbers = itertools.count()  # the same on every rank, for things without a name
        self.graph: Callable[[], DistGraph | None] = lambda: None  # the latest, held weakly
        self.responses: collections.deque[Response] = collections.deque()  # for `recv_response`
        cluster.services["user"] = lambda request: answer(request, ServerState(self.graph()))
        cluster.start()

    def ranks_per_part(self, num_parts: int) -> int:
        if self.cluster.size % num_parts:
            raise DGLError(
                f"The graph has {num_parts} parts, but the number of ranks is {self.cluster.size}. "
                f"Start a multiple of {num_parts}, as with torchrun --nproc-per-node {num_parts}."
            )
        return self.cluster.size // num_parts

    def barrier(self, note: object = None) -> list[Any]:
        """Wait for all ranks, and free the tensors that none uses any more. Returns their notes."""
        unused = [key for key, shard in self.shards.items() if not shard.is_wanted]
        heard = self.progress.barrier([unused, note])
        for key in set(unused).intersection(*(keys for keys, _ in heard)):
            del self.shards[key]
        return [note for _, note in heard]

    def agree(self, what: str) -> None:
        """A barrier at which every rank must be making the same thing."""
        for rank, theirs in enumerate(self.barrier(what)):
            if theirs != what:
                doing = "is at a barrier" if theirs is None else f"makes {theirs}"
                raise DGLError(
                    f"Rank {self.cluster.rank} makes {what}, while rank {rank} {doing}. Every rank "
                    "must make the same distributed objects, in the same order."
                )


_session: Session | None = None
_joinings = itertools.count()


def initialize(
    ip_config: str | None = None,
    max_queue_size: int = 0,
    net_type: str | None = None,
    num_worker_threads: int = 1,
    use_graphbolt: bool = False,
    *,
    timeout: float | None = None,
) -> None:
    """Join the other ranks that torchrun started, or stand alone without it.

    Torch's default process group is left for the program to make. A process that DGL's launcher
    started as a server has nothing to do, and exits here, where DGL's would after serving.

    Args:
        ip_config: A hint for DGL's servers, as are the next four. Here the ranks serve each other.
            By default there is none.
        max_queue_size: A hint. Default: 0.
        net_type: A hint. By default there is none.
        num_worker_threads: A hint. Default: 1.
        use_graphbolt: A hint. Default: False.
        timeout: After how many seconds of silence a rank counts as lost. By default
            `EDGEWISE_DIST_TIMEOUT`, or 300.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.get_rank()
    0
    """
    global _session
    if _session is not None:
        return
    if os.environ.get("DGL_ROLE") == "server":
        sys.exit()
    given = (
        os.environ.get("EDGEWISE_DIST_TIMEOUT", _DEFAULT_TIMEOUT) if timeout is None else timeout
    )
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < 1e9:
        raise DGLError(f"initialize: the timeout must be a positive number of seconds: {given!r}.")
    _session = Session(Cluster(*_join(), seconds))
    atexit.register(_at_exit)
    # A process that multiprocessing forked ends without atexit.
    multiprocessing.util.Finalize(None, _at_exit, exitpriority=0)


def exit_client() -> None:
    """Leave the job, once no other rank needs this one's part. It is called at exit.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.exit_client()
    """
    _leave(orderly=True)


def forget_session() -> None:
    """Have the next distributed object join a new job. A lone rank's old objects stay usable."""
    global _session
    if _session is not None and _session.cluster.size == 1:
        _session = None
    exit_client()


def _at_exit() -> None:
    if _session is None:
        return
    # This rank outlives its program, so it must fail the collectives that still wait for it.
    if _session.cluster.is_usable and dist.is_initialized() and dist.get_backend() == "gloo":
        sever(dist.group.WORLD)
    error = sys.exc_info()[1] or (None if hasattr(sys, "ps1") else getattr(sys, "last_value", None))
    _leave(orderly=error is None or (isinstance(error, SystemExit) and not error.code))


def _leave(*, orderly: bool) -> None:
    global _session
    session, _session = _session, None
    if session is None:
        return
    try:
        if orderly and session.cluster.is_usable:
            session.progress.leave()
    finally:
        session.cluster.close(orderly=orderly and session.cluster.is_usable)


def current() -> Session:
    initialize()
    assert _session is not None
    return _session


def get_rank() -> int:
    """This process's rank.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.get_rank()
    0
    """
    return current().cluster.rank


def get_num_client() -> int:
    """The number of ranks.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.get_num_client()
    1
    """
    return current().cluster.size


def client_barrier() -> None:
    """Wait for all ranks.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.client_barrier()
    """
    current().barrier()


def bytes_sent() -> int:
    """How many bytes of ids, edges and features this rank has sent to the others.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.bytes_sent()
    0
    """
    return current().cluster.bytes_sent


def _join() -> tuple[Any, int, int]:
    """(a new gloo group, this rank, the number of ranks)"""
    if dist.is_available() and dist.is_initialized():
        store, rank, size = default_store(), dist.get_rank(), dist.get_world_size()
    elif int(os.environ.get("WORLD_SIZE", 1)) > 1:
        store, rank, size = next(dist.rendezvous("env://", timeout=_START_UP))
    else:
        return None, 0, 1
    # The store outlives a restart by torchrun, and so would the old addresses in it.
    prefix = f"edgewise/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_joinings)}"
    return dist.ProcessGroupGloo(dist.PrefixStore(prefix, store), rank, size, _START_UP), rank, size
