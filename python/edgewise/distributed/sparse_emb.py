"""Learnt rows that are divided among the ranks."""

from __future__ import annotations

import torch
from torch import Tensor

from edgewise._kernels.devices import CPU, Device, tensor_of
from edgewise.distributed.dist_tensor import DistTensor, Initializer
from edgewise.distributed.graph_partition_book import PartitionPolicy
from edgewise.distributed.id_map import checked_ids
from edgewise.structure.ids import Ids


class DistEmbedding:
    """One learnt row for each node, trained by `distributed.optim`. It is no torch module.

    Every rank must make it. The rows are the DistTensor `weight`, which DGL also calls `_tensor`.

    Args:
        num_embeddings: The number of rows.
        embedding_dim: The length of each.
        name: One that is in use gives the same rows again. By default it gets a new one.
        init_func: Makes this rank's rows from their shape and type. By default they are zeros.
        part_policy: The node type. By default, the one with `num_embeddings` nodes.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> table = dgl.distributed.DistEmbedding(3, 8, part_policy=g.get_node_partition_policy("_N"))
    >>> table(torch.tensor([0, 2])).shape
    torch.Size([2, 8])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        name: str | None = None,
        init_func: Initializer | None = None,
        part_policy: PartitionPolicy | None = None,
    ) -> None:
        shape = (num_embeddings, embedding_dim)
        self.weight = self._tensor = DistTensor(shape, torch.float32, name, init_func, part_policy)
        self.num_embeddings, self.embedding_dim = self.weight.shape
        self.name = self.weight.name
        self.data_name = self.weight.key
        self.part_policy = self.weight.part_policy
        self.trace: list[tuple[Tensor, Tensor]] = []  # (ids, rows) of look-ups since the last step

    def __call__(self, idx: Ids, device: Device = CPU) -> Tensor:
        """The rows of the nodes `idx`, on `device`."""
        idx = tensor_of(idx)
        ids = checked_ids(idx.flatten(), self.num_embeddings, f"DistEmbedding {self.name!r}")
        rows = self.weight[ids].view(*idx.shape, self.embedding_dim).to(device)
        if torch.is_grad_enabled():
            self.trace.append((ids.clone(), rows.requires_grad_()))
        return rows

    def reset_trace(self) -> None:
        """Forget the look-ups so far, with their gradients."""
        self.trace = []

    def state_dict(self) -> dict[str, Tensor]:
        """This rank's rows, for torch.distributed.checkpoint."""
        return self.weight.state_dict()

    def load_state_dict(self, state_dict: dict[str, Tensor]) -> None:
        """Restore this rank's rows. Every rank must call it.

        Args:
            state_dict: A result of `state_dict`.
        """
        self.weight.load_state_dict(state_dict)
        self.weight.session.barrier()
