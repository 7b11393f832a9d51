"""Random graphs."""

import torch
from torch import Tensor

from edgewise._kernels.devices import CPU, Device
from edgewise.errors import DGLError
from edgewise.graph.constructors import graph, heterograph
from edgewise.graph.dglgraph import DGLGraph
from edgewise.random import choice
from edgewise.structure.ids import as_count


def rand_graph(
    num_nodes: int, num_edges: int, idtype: torch.dtype = torch.int64, device: Device = CPU
) -> DGLGraph:
    """A graph whose edges are distinct pairs of nodes, drawn uniformly. Self-loops may occur.

    Args:
        num_nodes: The number of nodes.
        num_edges: The number of edges.
        idtype: torch.int32 or torch.int64. Default: torch.int64.
        device: Where the graph goes. Default: "cpu".

    Returns:
        The graph.

    >>> dgl.rand_graph(100, 500).num_edges()
    500
    """
    edges = _distinct_pairs(num_nodes, num_nodes, num_edges, "rand_graph")
    return graph(edges, num_nodes=num_nodes, idtype=idtype, device=device)


def rand_bipartite(
    utype: str,
    etype: str,
    vtype: str,
    num_src_nodes: int,
    num_dst_nodes: int,
    num_edges: int,
    idtype: torch.dtype = torch.int64,
    device: Device = CPU,
) -> DGLGraph:
    """Like `rand_graph`, with edges from nodes of one type to nodes of another.

    Args:
        utype: The type of the sources.
        etype: The name of the relation.
        vtype: The type of the destinations.
        num_src_nodes: The number of sources.
        num_dst_nodes: The number of destinations.
        num_edges: The number of edges.
        idtype: torch.int32 or torch.int64. Default: torch.int64.
        device: Where the graph goes. Default: "cpu".

    Returns:
        The graph.

    >>> dgl.rand_bipartite("user", "plays", "game", 10, 5, 20).num_edges("plays")
    20
    """
    edges = _distinct_pairs(num_src_nodes, num_dst_nodes, num_edges, "rand_bipartite")
    sizes = {utype: num_src_nodes, vtype: num_dst_nodes}
    return heterograph({(utype, etype, vtype): edges}, sizes, idtype, device)


def _distinct_pairs(
    num_src: int, num_dst: int, num_edges: int, caller: str
) -> tuple[Tensor, Tensor]:
    num_src, num_dst = (as_count(n, "the number of nodes", caller) for n in (num_src, num_dst))
    num_edges, num_pairs = as_count(num_edges, "num_edges", caller), num_src * num_dst
    if num_pairs >= 2**63:
        raise DGLError(f"{caller}: the {num_pairs} pairs of nodes overflow int64.")
    if num_edges > num_pairs:
        raise DGLError(f"{caller}: {num_edges} edges exceed the {num_pairs} pairs of nodes.")
    pairs, width = choice(num_pairs, num_edges, replace=False), max(num_dst, 1)
    return pairs // width, pairs.remainder_(width)
