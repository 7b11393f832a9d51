"""The input of the layers that take a dense adjacency matrix in place of a graph."""

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.nn.conv._shared import check_input_size


def dense_adjacency(
    layer: nn.Module, adj: Tensor, src: Tensor, dst: Tensor | None, size: int
) -> Tensor:
    """`adj` in the features' type and on their device."""
    check_input_size(layer, src, size, most_dims=2)
    if dst is not None:
        check_input_size(layer, dst, size, most_dims=2)
    rows = "destinations" if dst is None else dst.shape[0]
    if not (
        isinstance(adj, Tensor)
        and adj.shape[1:] == src.shape[:1]
        and (dst is None or adj.shape[0] == rows)
    ):
        found = tuple(adj.shape) if isinstance(adj, Tensor) else type(adj).__name__
        raise DGLError(
            f"{type(layer).__name__}: adj must be a tensor of shape ({rows}, {src.shape[0]}), "
            f"with a row for each destination and a column for each source, not {found}."
        )
    return adj.to(src)
