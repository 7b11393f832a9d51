"""Helpers for those who write their own layers."""

from collections.abc import Mapping
from typing import Any

import torch

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.ids import as_count

__all__ = [
    "check_eq_shape",
    "expand_as_pair",
    "get_num_threads",
    "prepare_tensor",
    "set_num_threads",
]


def expand_as_pair(input_: Any, g: DGLGraph | None = None) -> tuple[Any, Any]:
    """Return (source, destination) features or sizes. A tuple is one already.

    The destination nodes of a block come first among its sources, so they get the first rows.
    """
    if isinstance(input_, tuple):
        return input_
    if g is None or not g.is_block:
        return input_, input_
    if isinstance(input_, Mapping):
        return input_, {ntype: value[: g.num_dst_nodes(ntype)] for ntype, value in input_.items()}
    return input_, input_[: g.num_dst_nodes()]


def check_eq_shape(input_: Any) -> None:
    """Refuse source and destination features whose rows differ in shape."""
    src, dst = expand_as_pair(input_)
    if src.shape[1:] != dst.shape[1:]:
        raise DGLError(
            f"Source rows have shape {tuple(src.shape[1:])} and destination rows "
            f"{tuple(dst.shape[1:])}, but they must match."
        )


def prepare_tensor(g: DGLGraph, data: Any, name: str) -> torch.Tensor:
    """Return ids as a vector of the graph's id type on its device. Errors call them `name`."""
    return g._ids(data, None, name, "prepare_tensor")


def get_num_threads() -> int:
    """The number of threads that CPU kernels use, which is torch's."""
    return torch.get_num_threads()


def set_num_threads(num_threads: int) -> None:
    """Set the number of threads of CPU kernels, and of torch with them."""
    if as_count(num_threads, "num_threads", "set_num_threads") == 0:
        raise DGLError("set_num_threads: num_threads must be at least 1.")
    torch.set_num_threads(num_threads)
