"""Sparse matrices with differentiable operations."""

__all__: list[str] = []
