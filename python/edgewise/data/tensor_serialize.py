"""DGL's path to the functions for files of tensors."""

from edgewise.io import load_tensors, save_tensors

__all__ = ["load_tensors", "save_tensors"]
