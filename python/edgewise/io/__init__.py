"""Graphs and tensors in files."""

__all__: list[str] = []
