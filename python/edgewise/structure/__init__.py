"""One relation's adjacency, and the checks on ids that enter it."""

from edgewise.structure.adjacency import FORMATS, Adjacency
from edgewise.structure.memory import MemoryUsage

__all__ = ["FORMATS", "Adjacency", "MemoryUsage"]
