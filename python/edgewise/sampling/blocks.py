"""Samples one layer of a minibatch straight into a block."""

from collections.abc import Mapping

import torch
from torch import Tensor

from edgewise._kernels.devices import Device, require_device
from edgewise.base import EID
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.sampling.arguments import read_seeds, read_weights, sampling_device
from edgewise.sampling.neighborhoods import Neighborhoods
from edgewise.structure.schema import EdgesByType, Fanout, NodesByType
from edgewise.structure.topology import topology_of
from edgewise.transforms.compaction import block_of, for_every_seed, to_block
from edgewise.transforms.extraction import drop_features, refuse_block

__all__ = ["frontier_block", "sample_block", "sample_neighbors_fused"]


def sample_block(
    g: DGLGraph,
    seeds: NodesByType,
    fanout: Fanout,
    *,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    exclude_edges: EdgesByType | None = None,
    use_uva: bool = False,
    device: Device | None = None,
) -> DGLGraph:
    """The block of the edges that `sample_neighbors` draws, in CSC.

    Args:
        g: The graph.
        seeds: The block's destinations and first sources: ids, or a dict of them by node type.
        fanout: How many edges to draw for each seed and relation, or a dict by edge type.
            -1 takes all.
        edge_dir: With "out", edges that leave the seeds are drawn and turned round, so that
            messages still reach the seeds.
        prob: An edge feature of weights, or a mask.
        replace: Whether an edge may be drawn twice.
        exclude_edges: Edges that are never drawn.
        use_uva: Whether a GPU samples a graph that stays in pinned host memory. It is `device`,
            or else that of the seeds.
        device: Where the block goes. By default, where it was sampled.
    """
    caller = "sample_block"
    topology, weights = topology_of(g, caller), read_weights(g, prob, caller)
    refuse_block(g, caller)
    around = Neighborhoods(topology, caller, edge_dir, weights, replace, exclude_edges)
    place = _gpu_for(g, seeds, device) if use_uva else sampling_device(g, seeds)
    layer = around.layer(read_seeds(topology, seeds, place, caller), fanout)
    return block_of(layer, node_frames_of(g), edge_frames_of(g)).to(device)


def sample_neighbors_fused(
    g: DGLGraph,
    nodes: NodesByType,
    fanout: Fanout,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: EdgesByType | None = None,
    mapping: object = None,
) -> DGLGraph:
    """The block of the edges that `sample_neighbors` draws, made in one step.

    Args:
        g: The graph.
        nodes: Ids, or a dict of them by node type.
        fanout: How many edges to draw for each node and relation, or a dict by edge type. -1 takes
            all.
        edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out"). The
            latter are turned round, so that messages still reach the nodes. Default: "in".
        prob: An edge feature of weights, or a mask. An edge of weight 0 is never drawn. By default
            all edges are as likely.
        replace: Whether an edge may be drawn twice. Default: False.
        copy_ndata: Keep the node features, and the old ids in `NID`. Default: True.
        copy_edata: Keep the edge features, and the old ids in `EID`. Default: True.
        exclude_edges: Edges that are never drawn, and do not use up the fan-out. By default there
            are none.
        mapping: A hint: a dict in which DGL keeps its working memory. None is needed. By default
            there is no hint.

    Returns:
        A block whose destinations are `nodes`.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> dgl.sampling.sample_neighbors_fused(g, [2], fanout=5).srcdata[dgl.NID]
    tensor([2, 1])
    """
    block = sample_block(
        g, nodes, fanout, edge_dir=edge_dir, prob=prob, replace=replace, exclude_edges=exclude_edges
    )
    return drop_features(block, copy_ndata, copy_edata)


def frontier_block(frontier: DGLGraph, seeds: NodesByType) -> DGLGraph:
    """`to_block` of a sampled graph, where `EID` holds the ids in the graph that it came from.

    Args:
        frontier: The graph that was sampled around the seeds, once for each distinct one.
        seeds: The block's destinations. Every copy of a repeated one gets its edges.
    """
    block = to_block(frontier, seeds)
    for new, old in zip(edge_frames_of(block), edge_frames_of(frontier), strict=True):
        if EID in old:
            new[EID] = old[EID][: new.num_rows].clone()  # to_block keeps all edges, or none
    return for_every_seed(block, topology_of(frontier).node_counts)


def _gpu_for(g: DGLGraph, seeds: NodesByType, device: Device | None) -> torch.device:
    if g.device.type != "cpu":
        raise DGLError(f"sample_block: use_uva needs a graph on the CPU, but it is on {g.device}.")
    if device is None:
        given = seeds.values() if isinstance(seeds, Mapping) else [seeds]
        on_gpu = (ids.device for ids in given if isinstance(ids, Tensor) and ids.is_cuda)
        device = next(on_gpu, "cuda")
    gpu = require_device(device, "sample_block")
    if gpu.type != "cuda":
        raise DGLError(f"sample_block: use_uva needs a CUDA device, not {gpu}.")
    return gpu
