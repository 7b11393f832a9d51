"""DGL's path to the functions for files of graphs."""

from edgewise.io import load_graphs, load_labels, save_graphs

__all__ = ["load_graphs", "load_labels", "save_graphs"]
