"""Exchanges rows among the ranks of torch.distributed's default group, on their own devices."""

import torch
import torch.distributed as dist
from torch import Tensor

from edgewise.cuda.partition import NDArrayPartition
from edgewise.cuda.replicas import rank_and_size
from edgewise.errors import DGLError

__all__ = ["sparse_all_to_all_pull", "sparse_all_to_all_push"]


def sparse_all_to_all_push(
    idx: Tensor, value: Tensor, partition: NDArrayPartition
) -> tuple[Tensor, Tensor]:
    """Send rows to the ranks that own them. Returns the ids and rows that this rank received.

    Args:
        idx: The id of each row in the whole array.
        value: The rows.
        partition: Which rank owns each id.
    """
    caller = "sparse_all_to_all_push"
    if len(idx) != len(value):
        raise DGLError(f"{caller}: there are {len(idx)} ids, but {len(value)} rows.")
    if _is_alone(partition, caller):
        return idx, value
    order, sent, received = _plan(idx.to(value.device), partition)
    ids = _exchange(idx.to(value.device)[order], sent, received)
    return ids, _exchange(value[order], sent, received)


def sparse_all_to_all_pull(req_idx: Tensor, value: Tensor, partition: NDArrayPartition) -> Tensor:
    """Fetch rows from the ranks that own them.

    Args:
        req_idx: The ids that this rank wants, in the whole array.
        value: This rank's own part of the array.
        partition: Which rank owns each id.
    """
    ids = req_idx.to(value.device)
    if _is_alone(partition, "sparse_all_to_all_pull"):
        return value[partition.map_to_local(ids)]
    order, sent, received = _plan(ids, partition)
    asked = partition.map_to_local(_exchange(ids[order], sent, received))
    rows = _exchange(value[asked], received, sent)
    return torch.empty_like(rows).index_copy_(0, order, rows)


def _is_alone(partition: NDArrayPartition, caller: str) -> bool:
    ranks = rank_and_size()[1]
    if partition.num_parts() != ranks:
        raise DGLError(f"{caller}: there are {partition.num_parts()} parts for {ranks} ranks.")
    return ranks == 1


def _plan(ids: Tensor, partition: NDArrayPartition) -> tuple[Tensor, list[int], list[int]]:
    """(the order that groups `ids` by rank, how many go to each, how many come from each)."""
    order, sent = partition.generate_permutation(ids)
    received = torch.empty_like(sent)
    dist.all_to_all_single(received, sent)
    going, coming = torch.stack([sent, received]).tolist()
    return order, going, coming


def _exchange(rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
    arrived = rows.new_empty(sum(received), *rows.shape[1:])
    dist.all_to_all_single(arrived, rows.detach().contiguous(), received, sent)
    return arrived
