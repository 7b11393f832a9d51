"""Helps torch's own exporters with models on graphs. docs/serving.md describes the routes."""

from edgewise.export.inputs import OnTensors, dynamic_shapes, graph_tensors, named_tensors
from edgewise.export.plain import decompositions, to_plain

__all__ = [
    "OnTensors",
    "decompositions",
    "dynamic_shapes",
    "graph_tensors",
    "named_tensors",
    "to_plain",
]
