"""Makes functions of the layers above the graph class available as its methods."""

from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.networkx_io import to_networkx
from edgewise.transforms import add_self_loop, remove_self_loop, reverse

for _function in (add_self_loop, remove_self_loop, reverse, to_networkx):
    setattr(DGLGraph, _function.__name__, _function)
