from edgewise.graph.index import HeteroGraphIndex

__all__ = ["HeteroGraphIndex"]
