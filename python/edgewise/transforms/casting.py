"""Changes the floating-point type of a graph's features. Other features stay as they are."""

import torch
from torch import Tensor

from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of, with_parts


def to_bfloat16(g: DGLGraph) -> DGLGraph:
    """A copy with bfloat16 features.

    Args:
        g: The graph.

    Returns:
        A new graph. Integer and boolean features stay as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.ones(4, 2)
    >>> dgl.to_bfloat16(g).ndata["x"].dtype
    torch.bfloat16
    """
    return _cast(g, torch.bfloat16)


def to_half(g: DGLGraph) -> DGLGraph:
    """A copy with float16 features.

    Args:
        g: The graph.

    Returns:
        A new graph. Integer and boolean features stay as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.ones(4, 2)
    >>> dgl.to_half(g).ndata["x"].dtype
    torch.float16
    """
    return _cast(g, torch.float16)


def to_float(g: DGLGraph) -> DGLGraph:
    """A copy with float32 features.

    Args:
        g: The graph.

    Returns:
        A new graph. Integer and boolean features stay as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.ones(4, 2)
    >>> dgl.to_float(g).ndata["x"].dtype
    torch.float32
    """
    return _cast(g, torch.float32)


def to_double(g: DGLGraph) -> DGLGraph:
    """A copy with float64 features.

    Args:
        g: The graph.

    Returns:
        A new graph. Integer and boolean features stay as they are.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.ones(4, 2)
    >>> dgl.to_double(g).ndata["x"].dtype
    torch.float64
    """
    return _cast(g, torch.float64)


def _cast(g: DGLGraph, dtype: torch.dtype) -> DGLGraph:
    def convert(value: Tensor) -> Tensor:
        return value.to(dtype) if isinstance(value, Tensor) and value.is_floating_point() else value

    node_frames = [frame.mapped(convert, frame.device) for frame in node_frames_of(g)]
    edge_frames = [frame.mapped(convert, frame.device) for frame in edge_frames_of(g)]
    return with_parts(g, None, node_frames, edge_frames)
