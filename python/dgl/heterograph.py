from edgewise.graph import DGLBlock, DGLGraph, DGLHeteroGraph
from edgewise.graph.stacking import combine_frames

__all__ = ["DGLBlock", "DGLGraph", "DGLHeteroGraph", "combine_frames"]
