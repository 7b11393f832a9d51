"""Accounts for the memory behind a set of tensors."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.refusals import forbid_tracing


class MemoryPart(NamedTuple):
    """One line of a memory report."""

    kind: str  # "format", "plan" or "feature"
    owner: str  # the node or edge type, where the graph has several
    name: str
    device: str
    bytes: int


class MemoryUsage:
    """The bytes that a graph keeps alive. Prints as a table.

    A storage counts once and whole, under the first part that uses it.
    """

    def __init__(self, tensors: Iterable[tuple[str, str, str, Tensor]]) -> None:
        forbid_tracing()
        sizes: Counter[tuple[str, str, str, str]] = Counter()
        seen = set()
        for kind, owner, name, tensor in tensors:
            for piece in _dense_pieces(tensor):
                storage = piece.untyped_storage()
                identity = (piece.device, storage.data_ptr())
                size = 0 if identity in seen else storage.nbytes()
                sizes[kind, owner, name, str(piece.device)] += size
                seen.add(identity)
        self.parts = [MemoryPart(*key, size) for key, size in sizes.items()]

    @property
    def total(self) -> int:
        """Bytes in all."""
        return sum(part.bytes for part in self.parts)

    @property
    def formats(self) -> dict[str, int]:
        """Bytes by sparse format, over all relations."""
        return self._by_name("format")

    @property
    def plans(self) -> dict[str, int]:
        """Bytes by cached plan, over all relations."""
        return self._by_name("plan")

    @property
    def features(self) -> dict[str, int]:
        """Bytes by feature, over all types, under names such as "ndata['x']"."""
        return self._by_name("feature")

    @property
    def devices(self) -> dict[str, int]:
        """Bytes by device, under names such as "cuda:0"."""
        return _add_up((part.device, part.bytes) for part in self.parts)

    def _by_name(self, kind: str) -> dict[str, int]:
        return _add_up((part.name, part.bytes) for part in self.parts if part.kind == kind)

    def __repr__(self) -> str:
        rows = [("kind", "type", "name", "device", "bytes")]
        rows += [(*part[:4], f"{part.bytes:,}") for part in self.parts]
        rows.append(("total", "", "", "", f"{self.total:,}"))
        shown = [0, 1, 2, 3] if any(part.owner for part in self.parts) else [0, 2, 3]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([*(row[i].ljust(widths[i]) for i in shown), row[4].rjust(widths[4])])
            for row in rows
        )


def _add_up(sizes: Iterable[tuple[str, int]]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for name, size in sizes:
        totals[name] = totals.get(name, 0) + size
    return totals


def _dense_pieces(tensor: Tensor) -> tuple[Tensor, ...]:
    if tensor.layout == torch.strided:
        return (tensor,)
    if tensor.layout == torch.sparse_coo:
        return tensor._indices(), tensor._values()
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor.values()
