"""Layers without parameters."""

from edgewise.ops import edge_softmax

__all__ = ["edge_softmax"]
