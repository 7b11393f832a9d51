"""Adagrad and Adam for DistEmbeddings. The rank that owns a row updates it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from edgewise.distributed import routing
from edgewise.distributed.dist_context import current
from edgewise.distributed.optim_files import read_state
from edgewise.distributed.progress import Clock
from edgewise.distributed.sparse_emb import DistEmbedding
from edgewise.distributed.wire import Message
from edgewise.errors import DGLError
from edgewise.io.atomic import atomic
from edgewise.nn.sparse_emb import NodeEmbedding
from edgewise.optim import sparse_optim

__all__ = ["DistSparseGradOptimizer", "SparseAdagrad", "SparseAdam"]


class _OwnRows(NodeEmbedding):
    """This rank's rows of an embedding, as the optimizers for one process take them."""

    def __init__(self, embedding: DistEmbedding) -> None:
        self.weight = embedding.weight.local_partition
        self.num_embeddings, self.embedding_dim = self.weight.shape
        self.partition = None
        self.name = f"{embedding.data_name} {embedding.weight.rows_key}"


class DistSparseGradOptimizer:
    """Updates each row once in a step, with the mean of its gradients on all ranks.

    Every rank must make it. A step waits for the same step of the other ranks, except those that
    have run out of batches, reached a barrier or exited.

    Args:
        params: The embeddings, each a `DistEmbedding`.
        make: Makes the optimizer of one process, for this rank's rows.

    >>> from dgl.distributed import optim
    >>> issubclass(optim.SparseAdam, optim.DistSparseGradOptimizer)
    True
    """

    def __init__(
        self,
        params: Iterable[DistEmbedding],
        make: Callable[[list[NodeEmbedding]], sparse_optim.SparseGradOptimizer],
    ) -> None:
        self._params = list(params)
        if not self._params or not all(isinstance(each, DistEmbedding) for each in self._params):
            raise DGLError(
                f"{type(self).__name__}: params must be a list of one or more DistEmbedding."
            )
        self._own: list[NodeEmbedding] = [_OwnRows(each) for each in self._params]
        self._local = make(self._own)
        self.param_groups = self._local.param_groups
        self._session = session = current()
        self._pushed: dict[Clock, dict[tuple[int, int], Any]] = {}  # by step, embedding and rank
        self._lock = threading.Lock()
        number = next(session.numbers)
        self._push, self._apply = f"push {number}", f"apply {number}"
        session.cluster.services.update({self._push: self._keep, self._apply: self._apply_kept})
        session.agree(f"a {type(self).__name__} of {[each.name for each in self._params]}")

    def step(self) -> None:
        """Apply the gradients of all look-ups since the last step."""
        cluster, step = self._session.cluster, self._session.progress.next_step()
        for i, table in enumerate(self._params):
            ids, grads = sparse_optim.traced_gradients(table.trace, table.weight.local_partition)
            ids, order = ids.sort(stable=True)
            pieces = routing.by_owner(self._session, table.part_policy.bounds, ids)
            note = [step, i, cluster.rank]
            requests = {rank: Message(note, [own, grads[order[at]]]) for rank, at, own in pieces}
            cluster.call(self._push, requests)
            table.reset_trace()
        self._session.progress.reach(step)
        cluster.call_all(self._apply, step)

    def zero_grad(self) -> None:
        """Discard the gradients so far. A look-up that still awaits `backward` is kept."""
        for table in self._params:
            table.trace = [(ids, rows) for ids, rows in table.trace if rows.grad is None]

    def update(self, idx: Tensor, grad: Tensor, emb: DistEmbedding) -> None:
        """Apply the gradients `grad` to the rows `idx`, which this rank owns and may repeat.

        Args:
            idx: The ids of the rows in the whole table.
            grad: A gradient for each id, as (ids, embedding_dim).
            emb: The embedding that they belong to.
        """
        with torch.no_grad(), emb.weight.shard.lock:
            own = self._own[self._params.index(emb)]
            self._local.update(emb.part_policy.to_local(idx), grad, own)

    def state_dict(self) -> dict[str, Any]:
        """The settings, and the state of this rank's rows, for torch.distributed.checkpoint."""
        self._session.barrier()  # Ranks with more batches may still be updating these rows.
        return self.local_state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the `state_dict` that the method of that name gave. Every rank must call both.

        Args:
            state_dict: A result of `state_dict`.
        """
        self.load_local_state_dict(state_dict)
        self._session.barrier()

    def local_state_dict(self) -> dict[str, Any]:
        """`state_dict`, without waiting for the other ranks."""
        state = self._local.state_dict()
        by_place = {k: {str(i): t for i, t in enumerate(v)} for k, v in state["state"].items()}
        return {**state, "state": by_place}

    def load_local_state_dict(self, local_state_dict: dict[str, Any]) -> None:
        """`load_state_dict` of `local_state_dict`, without waiting for the other ranks.

        Args:
            local_state_dict: A result of the method of that name.
        """
        state = {k: [v[i] for i in sorted(v)] for k, v in local_state_dict["state"].items()}
        self._local.load_state_dict({**local_state_dict, "state": state})

    def save(self, f: str | os.PathLike[str]) -> None:
        """Write this rank's `state_dict` to the file `f`, with "_RANK" appended to its name.

        Args:
            f: The name, which is the same on all ranks.
        """
        path = f"{os.fspath(f)}_{self._session.cluster.rank}"
        # Opened here, since torch refuses the name of a hidden file without a suffix.
        with atomic(path) as temporary, temporary.open("wb") as file:
            torch.save(self.state_dict(), file)
        self._session.barrier()

    def load(self, f: str | os.PathLike[str]) -> None:
        """Read what `save` wrote, on the same or another number of ranks.

        Args:
            f: The name that `save` was given. On another number of ranks, every rank must be
                able to read all the files.
        """
        names = [own.name for own in self._own]
        self.load_state_dict(read_state(os.fspath(f), self._session.cluster.rank, names))

    def _keep(self, request: Message) -> Message:
        step, table, rank = request.note
        with self._lock:
            self._pushed.setdefault(tuple(step), {})[table, rank] = request.tensors
        return Message()

    def _apply_kept(self, request: Message) -> Message:
        """Every rank in the step asks for this. The first does the work, and the rest wait."""
        with self._lock:
            pushed = self._pushed.pop(tuple(request.note), {})
            for i, table in enumerate(self._params):
                if pieces := [pushed[key] for key in sorted(pushed) if key[0] == i]:
                    places, grads = map(torch.cat, zip(*pieces, strict=True))
                    policy = table.part_policy
                    self.update(places + policy.bounds[policy.part_id], grads, table)
        return Message()


class SparseAdagrad(DistSparseGradOptimizer):
    """`dgl.optim.SparseAdagrad` over all ranks.

    Args:
        params: The embeddings, each a `DistEmbedding`.
        lr: The learning rate.
        eps: Added under the root. Default: 1e-10.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> table = dgl.distributed.DistEmbedding(3, 1, part_policy=g.get_node_partition_policy("_N"))
    >>> optimizer = dgl.distributed.optim.SparseAdagrad([table], lr=0.5)
    >>> table(torch.tensor([1])).sum().backward()
    >>> optimizer.step()
    >>> table.weight[:].flatten()
    tensor([ 0.0000, -0.5000,  0.0000])
    """

    def __init__(self, params: Iterable[DistEmbedding], lr: float, eps: float = 1e-10) -> None:
        super().__init__(params, lambda own: sparse_optim.SparseAdagrad(own, lr, eps))


class SparseAdam(DistSparseGradOptimizer):
    """`dgl.optim.SparseAdam` over all ranks.

    Args:
        params: The embeddings, each a `DistEmbedding`.
        lr: The learning rate.
        betas: How slowly the mean of the gradients, and that of their squares, change. Default:
            (0.9, 0.999).
        eps: Added to the root of the second. Default: 1e-08.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> table = dgl.distributed.DistEmbedding(3, 1, part_policy=g.get_node_partition_policy("_N"))
    >>> optimizer = dgl.distributed.optim.SparseAdam([table], lr=0.5)
    >>> table(torch.tensor([1])).sum().backward()
    >>> optimizer.step()
    >>> table.weight[:].flatten()
    tensor([ 0.0000, -0.5000,  0.0000])
    """

    def __init__(
        self,
        params: Iterable[DistEmbedding],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-08,
    ) -> None:
        super().__init__(params, lambda own: sparse_optim.SparseAdam(own, lr, betas, eps))
