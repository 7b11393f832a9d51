"""Samplers that keep all nodes and some edges of each seed. Node features are shared."""

import torch
from numpy.typing import ArrayLike

from edgewise._kernels.devices import Device
from edgewise._kernels.sampling.neighbors import Rule
from edgewise.base import EID
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of, set_parts
from edgewise.sampling.arguments import (
    format_for,
    read_fanouts,
    read_seeds,
    read_weights,
    sampling_device,
)
from edgewise.sampling.frontier import frontier
from edgewise.sampling.neighborhoods import Neighborhoods
from edgewise.structure.ids import Ids
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.structure.topology import topology_of
from edgewise.transforms.compaction import rows_by_type

__all__ = ["sample_neighbors", "sample_neighbors_biased", "select_topk"]


def sample_neighbors(
    g: DGLGraph,
    nodes: NodesByType,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    _dist_training: bool = False,
    exclude_edges: EdgesByType | None = None,
    output_device: Device | None = None,
) -> DGLGraph:
    """The graph of all nodes, and of a random choice of the edges at some of them.

    Args:
        g: The graph.
        nodes: Ids, or a dict of them by node type.
        fanout: How many edges to draw for each node and relation, or a dict by edge type. -1 takes
            all.
        edge_dir: Among the edges that enter a node ("in"), or that leave it ("out"). Default: "in".
        prob: An edge feature of weights, or a mask. An edge of weight 0 is never drawn. By default
            all edges are as likely.
        replace: Whether an edge may be drawn twice. Default: False.
        copy_ndata: Keep the node features. Default: True.
        copy_edata: Keep the edge features, and the old edge ids in `EID`. Default: True.
        _dist_training: Keep `EID` whatever `copy_edata` says. Default: False.
        exclude_edges: Edges that are never drawn, and do not use up the fan-out. By default there
            are none.
        output_device: Where the result goes. By default, where it was sampled.

    Returns:
        A graph with all nodes, and the chosen edges.

    >>> g = dgl.graph(([1, 2, 3], [0, 0, 0]))
    >>> dgl.sampling.sample_neighbors(g, [0], fanout=2).in_degrees()
    tensor([2, 0, 0, 0])
    """
    caller = "sample_neighbors"
    topology, weights = topology_of(g, caller), read_weights(g, prob, caller)
    around = Neighborhoods(topology, caller, edge_dir, weights, replace, exclude_edges)
    seeds = read_seeds(topology, nodes, sampling_device(g, nodes), caller)
    edges = around.picked_edges(seeds, around.rules(fanout))
    sampled = frontier(g, edges, copy_ndata, copy_edata)
    if _dist_training and not copy_edata:
        ids = [each.ids for each in edges]
        set_parts(sampled, edge_frames=rows_by_type(edge_frames_of(sampled), ids, EID))
    return sampled.to(output_device)


def sample_neighbors_biased(
    g: DGLGraph,
    nodes: Ids,
    fanout: int,
    bias: ArrayLike,
    edge_dir: str = "in",
    tag_offset_name: str = "_TAG_OFFSET",
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """Like `sample_neighbors`, where an edge weighs as much as its tag.

    Args:
        g: A result of `sort_csc_by_tag`, or for `edge_dir="out"` of `sort_csr_by_tag`.
        nodes: The ids of the seeds.
        fanout: How many edges to draw for each. -1 takes all.
        bias: The weight of each tag.
        edge_dir: Among the edges that enter a node ("in"), or that leave it ("out"). Default: "in".
        tag_offset_name: The node feature that the sort left. Default: "_TAG_OFFSET".
        replace: Whether an edge may be drawn twice. Default: False.
        copy_ndata: Keep the node features. Default: True.
        copy_edata: Keep the edge features, and the old edge ids in `EID`. Default: True.
        output_device: Where the result goes. By default, where it was sampled.

    Returns:
        A graph with all nodes, and the chosen edges.

    >>> g = dgl.sort_csc_by_tag(dgl.graph(([1, 2], [0, 0])), torch.tensor([0, 0, 1]))
    >>> dgl.sampling.sample_neighbors_biased(g, [0], 1, bias=torch.tensor([0.0, 1.0])).edges()
    (tensor([2]), tensor([0]))
    """
    caller = "sample_neighbors_biased"
    topology, name = topology_of(g, caller), format_for(edge_dir, caller)
    if len(g.etypes) != 1:
        raise DGLError(f"{caller}: the graph must have one edge type, but has {g.etypes}.")
    node_type = topology.schema.ends[0][name == "csc"]
    offsets = node_frames_of(g)[node_type].get(tag_offset_name)
    if offsets is None:
        raise DGLError(
            f"{caller}: the node feature {tag_offset_name!r} does not exist. "
            f"Call sort_{name}_by_tag first."
        )
    weights = torch.as_tensor(bias, dtype=torch.float64, device=g.device)
    if weights.dim() != 1 or offsets.shape[1:] != (weights.shape[0] + 1,):
        raise DGLError(
            f"{caller}: bias has shape {tuple(weights.shape)}, but must have one weight for each "
            f"tag of the offsets, whose shape is {tuple(offsets.shape)}."
        )
    if not bool((weights.isfinite() & (weights >= 0)).all()):
        raise DGLError(f"{caller}: the weights in bias must be finite and not negative.")
    seeds = [topology.arange(0)] * len(g.ntypes)
    seeds[node_type] = topology.ids(nodes, None, "nodes", caller)
    around = Neighborhoods(topology, caller, edge_dir, replace=replace)
    rule = around.rules(fanout)[0]._replace(weights=weights, tag_offsets=offsets)
    edges = around.picked_edges(seeds, [rule])
    return frontier(g, edges, copy_ndata, copy_edata).to(output_device)


def select_topk(
    g: DGLGraph,
    k: Fanout,
    weight: str,
    nodes: NodesByType | None = None,
    edge_dir: str = "in",
    ascending: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """The graph of all nodes, and of the best edges at some of them, best first.

    Args:
        g: The graph.
        k: How many edges to keep for each node and relation, or a dict by edge type. -1 takes all.
        weight: The edge feature that ranks them.
        nodes: Ids, or a dict of them by node type. By default, all.
        edge_dir: Among the edges that enter a node ("in"), or that leave it ("out"). Default: "in".
        ascending: Whether the smallest values are the best. Default: False.
        copy_ndata: Keep the node features. Default: True.
        copy_edata: Keep the edge features, and the old edge ids in `EID`. Default: True.
        output_device: Where the result goes. By default, where it was sampled.

    Returns:
        A graph with all nodes, and the chosen edges.

    >>> g = dgl.graph(([1, 2, 3], [0, 0, 0]))
    >>> g.edata["w"] = torch.tensor([0.1, 0.9, 0.5])
    >>> dgl.sampling.select_topk(g, 2, "w").edges()
    (tensor([2, 3]), tensor([0, 0]))
    """
    caller = "select_topk"
    topology = topology_of(g, caller)
    around = Neighborhoods(topology, caller, edge_dir)
    if nodes is None:
        seeds = [topology.arange(count) for count in topology.node_counts]
    else:
        seeds = read_seeds(topology, nodes, g.device, caller)
    rules, counts = [], read_fanouts(topology, k, "k", caller)
    for etype, count, values in zip(
        g.canonical_etypes, counts, read_weights(g, weight, caller), strict=True
    ):
        if values is None:
            raise DGLError(f"{caller}: the edge feature {weight!r} does not exist for {etype}.")
        values = values.int() if values.dtype == torch.uint8 else values  # not a mask here
        rules.append(Rule(count, "smallest" if ascending else "largest", 0, values))
    edges = around.picked_edges(seeds, rules)
    return frontier(g, edges, copy_ndata, copy_edata).to(output_device)
