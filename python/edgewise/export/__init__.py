"""Helps torch's own exporters with models on graphs. docs/serving.md describes the routes."""

from edgewise.export.forces import force_field
from edgewise.export.inputs import OnTensors, dynamic_shapes, graph_tensors, named_tensors
from edgewise.export.package import save_package
from edgewise.export.plain import decompositions, to_plain

__all__ = [
    "OnTensors",
    "decompositions",
    "dynamic_shapes",
    "force_field",
    "graph_tensors",
    "named_tensors",
    "save_package",
    "to_plain",
]
