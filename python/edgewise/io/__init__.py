"""Graphs and tensors in files."""

import torch

from edgewise.graph import DGLBlock, DGLGraph
from edgewise.io.graph_files import load_graphs, load_labels, save_graphs
from edgewise.io.tensor_files import load_tensors, save_tensors

__all__ = ["load_graphs", "load_labels", "load_tensors", "save_graphs", "save_tensors"]

# From torch 2.6, torch.load makes only classes that are declared safe. A pickled graph of ours is
# tensors and plain containers, which are checked.
torch.serialization.add_safe_globals([DGLGraph, DGLBlock])
