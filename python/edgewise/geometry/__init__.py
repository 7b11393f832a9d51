"""Neighbours and samples of point clouds."""

__all__: list[str] = []
