from edgewise.graph.dgl_pickles import HeteroPickleStates
from edgewise.graph.index import HeteroGraphIndex

__all__ = ["HeteroGraphIndex", "HeteroPickleStates"]
