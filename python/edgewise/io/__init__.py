"""Graphs and tensors in files."""

from edgewise.io.graph_files import load_graphs, load_labels, save_graphs
from edgewise.io.tensor_files import load_tensors, save_tensors

__all__ = ["load_graphs", "load_labels", "load_tensors", "save_graphs", "save_tensors"]
