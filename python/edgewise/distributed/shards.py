"""This rank's rows of every distributed tensor, and the services that read and write them."""

import threading
import weakref
from typing import Any

from torch import Tensor

from edgewise._kernels.sampling.gather import gather_rows
from edgewise.distributed.cluster import Cluster
from edgewise.distributed.wire import Message
from edgewise.errors import DGLError


class Shard:
    """The rows of one tensor that this rank owns. Its DistTensors are its `users`."""

    def __init__(self, rows: Tensor, persistent: bool) -> None:
        self.rows = rows
        self.persistent = persistent
        self.users: weakref.WeakSet[Any] = weakref.WeakSet()
        self.lock = threading.Lock()  # so that no row is read half written

    @property
    def is_wanted(self) -> bool:
        return self.persistent or len(self.users) > 0


class Shards(dict[str, Shard]):
    """Shards by the key of their tensor. Rows are numbered from the shard's first."""

    def __init__(self, cluster: Cluster) -> None:
        cluster.services.update(read=self._read, write=self._write, nonzero=self._nonzero)

    def __missing__(self, key: str) -> Shard:
        raise DGLError(f"The distributed tensor {key!r} does not exist.")

    def _read(self, request: Message) -> Message:
        shard = self[request.note]
        with shard.lock:
            return Message(None, [gather_rows(shard.rows, request.tensors[0])])

    def _write(self, request: Message) -> Message:
        shard, (ids, values) = self[request.note], request.tensors
        with shard.lock:
            shard.rows[ids] = values
        return Message()

    def _nonzero(self, request: Message) -> Message:
        return Message(None, [self[request.note].rows.flatten().nonzero().squeeze(1)])
