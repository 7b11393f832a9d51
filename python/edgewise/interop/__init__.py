"""Conversion to and from other graph libraries."""

from edgewise.interop.pyg import from_pyg, to_pyg

__all__ = ["from_pyg", "to_pyg"]
