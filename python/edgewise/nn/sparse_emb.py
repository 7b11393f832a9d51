"""A table of learnt node features, for the optimizers of `edgewise.optim`."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise._kernels.devices import CPU, Device, require_device
from edgewise.cuda import nccl, replicas
from edgewise.cuda.partition import NDArrayPartition
from edgewise.errors import DGLError
from edgewise.structure.ids import as_count, check_range


class NodeEmbedding:
    """One learnt row for each node. A training step touches only the rows that were looked up.

    It is no torch module: give it to `optim.SparseAdam` or `optim.SparseAdagrad`. The table starts
    as `init_func(zeros)`. Under torch.distributed every process must create it; each then holds
    the whole of rank 0's table, and the optimizers keep the copies equal. With a `partition`,
    each holds only its own rows in `weight`, and every process must make each look-up.

    Args:
        num_embeddings: How many nodes there are.
        embedding_dim: The size of each vector.
        name: Names the table in errors and in an optimizer's state.
        init_func: Fills the table, or returns its values. By default it holds zeros.
        device: Where the table lives. It defaults to the CPU.
        partition: Which process holds each row. By default, each holds all of them.

    >>> table = dgl.nn.NodeEmbedding(100, 8, "users", init_func=torch.nn.init.normal_)
    >>> table(torch.tensor([3, 7])).shape
    torch.Size([2, 8])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        name: str,
        init_func: Callable[[Tensor], Tensor | None] | None = None,
        device: Device | None = None,
        partition: NDArrayPartition | None = None,
    ) -> None:
        self.num_embeddings = as_count(num_embeddings, "num_embeddings", "NodeEmbedding")
        self.embedding_dim = as_count(embedding_dim, "embedding_dim", "NodeEmbedding")
        self.name = name
        self.partition = partition
        self.rank, self.world_size = replicas.rank_and_size()
        self.trace: list[tuple[Tensor, Tensor]] = []  # (ids, rows) of look-ups since the last step
        self.optm_state: tuple[Tensor, ...] | None = None
        self.weight = torch.zeros(
            (self._count_own_rows(), self.embedding_dim),
            dtype=torch.float32,
            device=CPU if device is None else require_device(device, "NodeEmbedding"),
        )
        initial = None if init_func is None else init_func(self.weight)
        if initial is not None and initial is not self.weight:
            self._check_shape(initial, len(self.weight))
            self.weight.copy_(initial.detach())
        if partition is None:
            replicas.copy_from_first(self.weight)

    def __call__(self, node_ids: Tensor, device: Device = CPU) -> Tensor:
        """The rows of these nodes, on `device`.

        Args:
            node_ids: The nodes to look up.
            device: Where the result goes.
        """
        ids = torch.as_tensor(node_ids, device=self.weight.device)
        if ids.numel() and ids.dtype not in (torch.int32, torch.int64):
            raise DGLError(f"NodeEmbedding: node_ids must be int32 or int64, not {ids.dtype}.")
        ids = ids.to(torch.int64, copy=True)  # the caller may reuse its tensor before the step
        check_range(ids, self.num_embeddings, "node_ids", "NodeEmbedding")
        if self.partition is None:
            rows = torch.nn.functional.embedding(ids, self.weight).to(device)
        else:
            rows = nccl.sparse_all_to_all_pull(ids.flatten(), self.weight, self.partition)
            rows = rows.view(*ids.shape, self.embedding_dim).to(device)
        if torch.is_grad_enabled():
            self.trace.append((ids, rows.requires_grad_()))
        return rows

    def reset_trace(self) -> None:
        """Forget the look-ups so far, with their gradients."""
        self.trace = []

    def set_optm_state(self, state: tuple[Tensor, ...]) -> None:
        """Keep an optimizer's tensors, each with one row per node.

        Args:
            state: The optimizer's tensors.
        """
        self.optm_state = state

    def all_get_embedding(self) -> Tensor:
        """A copy of the whole table on the CPU. With a partition, every process must call it."""
        return self.whole(self.weight)

    def all_set_embedding(self, values: Tensor) -> None:
        """Overwrite the table. Every process must pass the same values.

        Args:
            values: The new rows of all nodes, as (num_embeddings, embedding_dim).
        """
        self._check_shape(values, self.num_embeddings)
        self.weight.copy_(self.own_rows(values.detach()))

    def whole(self, own: Tensor) -> Tensor:
        """Join what the processes hold for their own rows. Every process must call it.

        Args:
            own: A row for each row of `weight`.

        Returns:
            A new tensor on the CPU, with a row for each node.
        """
        if self.partition is None:
            return own.to(CPU, copy=True)
        ids = replicas.gather_all(self.partition.get_local_indices(self.rank, own.device))
        rows = replicas.gather_all(own).cpu()
        return torch.empty_like(rows).index_copy_(0, ids.cpu(), rows)

    def own_rows(self, whole: Tensor) -> Tensor:
        """Pick the rows that this process holds.

        Args:
            whole: A row for each node.

        Returns:
            A row for each row of `weight`.
        """
        if self.partition is None:
            return whole
        return whole[self.partition.get_local_indices(self.rank, whole.device)]

    def _count_own_rows(self) -> int:
        if (partition := self.partition) is None:
            return self.num_embeddings
        wanted = self.num_embeddings, self.world_size
        if not isinstance(partition, NDArrayPartition) or (
            (partition.array_size(), partition.num_parts()) != wanted
        ):
            raise DGLError(
                f"NodeEmbedding: partition must be an NDArrayPartition of {wanted[0]} rows, with "
                f"one part for each of the {wanted[1]} processes."
            )
        return partition.local_size(self.rank)

    def _check_shape(self, values: Tensor, rows: int) -> None:
        if values.shape != (rows, self.embedding_dim):
            raise DGLError(
                f"NodeEmbedding {self.name!r} has shape {(rows, self.embedding_dim)}, "
                f"but the values have shape {tuple(values.shape)}."
            )
