"""The methods of DGLGraph that describe it as a batch of graphs."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_plain, is_tracing, is_transformed
from edgewise.errors import DGLError
from edgewise.graph.core import GraphCore
from edgewise.graph.frame import Frame
from edgewise.graph.partition import Partition
from edgewise.graph.schema import Etype

# For so few rows, making a partition and its relation would take longer than a readout does.
_MOST_SHARED_ROWS = 1024


class BatchSizes(GraphCore):
    """How many nodes and edges each graph of a batch has. Any other graph is a batch of one."""

    @property
    def batch_size(self) -> int:
        """The number of graphs in the batch."""
        for partition in self._node_partitions.values():
            return partition.counts.shape[0]
        return 1

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """The number of nodes of one type in each graph."""
        return self._node_partition(self._schema.ntype_id(ntype)).counts.clone()

    def batch_num_edges(self, etype: Etype | None = None) -> Tensor:
        """The number of edges of one type in each graph."""
        return self._edge_partition(self._schema.etype_id(etype)).counts.clone()

    def set_batch_num_nodes(self, val: Any) -> None:
        """Say how many consecutive nodes each graph has: a vector, or a dict of them by type."""
        self._node_partitions = self._read_partitions(
            val,
            self._schema.ntype_id,
            self._node_frames,
            self._node_partitions,
            "set_batch_num_nodes",
        )

    def set_batch_num_edges(self, val: Any) -> None:
        """Say how many consecutive edges each graph has: a vector, or a dict of them by type."""
        self._edge_partitions = self._read_partitions(
            val,
            self._schema.etype_id,
            self._edge_frames,
            self._edge_partitions,
            "set_batch_num_edges",
        )

    def _node_partition(self, type_id: int) -> Partition:
        if type_id in self._node_partitions:
            return self._node_partitions[type_id]
        return self._whole(self._node_frames[type_id].num_rows)

    def _edge_partition(self, type_id: int) -> Partition:
        if type_id in self._edge_partitions:
            return self._edge_partitions[type_id]
        return self._whole(self._edge_frames[type_id].num_rows)

    def _whole(self, total: int) -> Partition:
        first = self._adjacencies[0]
        if (
            is_plain()
            and not is_transformed()
            and first.device.type == "cpu"
            and total <= _MOST_SHARED_ROWS
        ):
            return _shared_whole(total, first.idtype, first.device)
        return _new_whole(total, first.idtype, first.device)

    def _read_partitions(
        self,
        val: Any,
        find_type: Callable[[Any], int],
        frames: list[Frame],
        current: dict[int, Partition],
        caller: str,
    ) -> dict[int, Partition]:
        partitions = {}
        for key, sizes in (val if isinstance(val, Mapping) else {None: val}).items():
            type_id = find_type(key)
            counts = self._ids(sizes, None, "the sizes", caller).clone()
            total = frames[type_id].num_rows
            if not is_tracing():
                check_counts(counts, total, caller)
                # Restating the sizes must not forget where the rows of each graph lie.
                if type_id in current and current[type_id].counts.equal(counts):
                    partitions[type_id] = current[type_id]
                    continue
            partitions[type_id] = Partition(counts, total)
        lengths = [partition.counts.shape[0] for partition in partitions.values()]
        if any(length != lengths[0] for length in lengths):
            raise DGLError(f"{caller}: the types disagree on the number of graphs: {lengths}.")
        return partitions


def _new_whole(total: int, idtype: torch.dtype, device: torch.device) -> Partition:
    return Partition(torch.full((1,), total, dtype=idtype, device=device), total)


@functools.lru_cache(maxsize=256)
def _shared_whole(total: int, idtype: torch.dtype, device: torch.device) -> Partition:
    with torch.inference_mode(False):
        return _new_whole(total, idtype, device)


def check_counts(counts: Tensor, total: int, caller: str) -> None:
    """Refuse sizes that do not divide `total` rows among the graphs of a batch."""
    sizes = counts.tolist()
    if min(sizes, default=0) < 0:
        raise DGLError(f"{caller}: a graph cannot have the negative size {min(sizes)}.")
    if sum(sizes) != total:
        raise DGLError(
            f"{caller}: the sizes add up to {sum(sizes)}, but must match the graph's {total}."
        )
