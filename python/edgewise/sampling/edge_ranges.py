"""Samples a homogeneous graph in which ranges of edge ids stand for edge types."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise.base import EID
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of
from edgewise.sampling.arguments import read_seeds
from edgewise.sampling.frontier import frontier
from edgewise.sampling.neighborhoods import Neighborhoods
from edgewise.structure.ids import IdArray, as_ids
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS, EdgesByType, NodesByType
from edgewise.structure.topology import Topology, topology_of

_CALLER = "sample_etype_neighbors"


def sample_etype_neighbors(
    g: DGLGraph,
    nodes: NodesByType,
    etype_offset: IdArray,
    fanout: IdArray,
    edge_dir: str = "in",
    prob: Sequence[Tensor] | None = None,
    exclude_edges: EdgesByType | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    etype_sorted: bool = False,
    _dist_training: bool = False,
    output_device: Device | None = None,
) -> DGLGraph:
    """`sample_neighbors` where ranges of edge ids stand for types, each with its own fan-out.

    Args:
        g: A homogeneous graph, as from `to_homogeneous`.
        nodes: The ids of the seeds.
        etype_offset: The first edge id of each type. The number of all edges may follow.
        fanout: For each type, how many edges to draw for each seed. -1 takes all.
        edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out"). Default:
            "in".
        prob: For each type, a weight for each of its edges, or an empty tensor. By default all
            edges are as likely.
        exclude_edges: Edges that are never drawn, and do not use up the fan-out. By default there
            are none.
        replace: Whether an edge may be drawn twice. Default: False.
        copy_ndata: Keep the node features. Default: True.
        copy_edata: Keep the edge features, and the old edge ids in `EID`. Default: True.
        etype_sorted: A hint that each node's edges are in the order of their types. Default: False.
        _dist_training: Keep `EID` whatever `copy_edata` says. Default: False.
        output_device: Where the result goes. By default, where the graph is.

    Returns:
        A graph with all nodes, and the chosen edges.

    >>> g = dgl.graph(([1, 2, 3], [0, 0, 0]))
    >>> dgl.sampling.sample_etype_neighbors(g, [0], etype_offset=[0, 2], fanout=[0, 1]).edges()
    (tensor([3]), tensor([0]))
    """
    topology = topology_of(g, _CALLER)
    if not g.is_homogeneous:
        raise DGLError(f"{_CALLER}: the graph has types of its own. Use sample_neighbors.")
    fanouts = as_ids(fanout, torch.int64, None, "fanout", _CALLER).tolist()
    bounds = _bounds(etype_offset, len(fanouts), g.num_edges())
    seeds = read_seeds(topology, nodes, g.device, _CALLER)
    whole = Neighborhoods(topology, _CALLER, edge_dir, exclude_edges=exclude_edges)
    (picks,) = whole.picks(seeds, whole.rules(-1))
    (candidates,) = whole.edges(seeds, [picks])

    # Each seed and type is one row of a small graph, whose edges are the candidates.
    types = torch.bucketize(candidates.ids, bounds.to(candidates.ids), right=True) - 1
    count, seed_places = len(seeds[0]), picks.per_edge(topology.arange(len(seeds[0])))
    rows = (types * count + seed_places).long()
    size = max(count * len(fanouts), 1)
    table = Topology(HOMOGENEOUS, [size], [Relation.from_edges(rows, rows, size, size)])
    weights = None if prob is None else _weights(prob, bounds, candidates.ids, types)
    around = Neighborhoods(table, _CALLER, "in", [weights], replace)
    kept = [rows[:0]]
    for i, own in enumerate(fanouts):
        rules = around.rules(own)
        kept.append(around.picks([table.arange(count) + i * count], rules)[0].edge_ids())
    edges = candidates.take(torch.cat(kept).sort().values)
    sampled = frontier(g, [edges], copy_ndata, True)
    frame = edge_frames_of(sampled)[0]
    for name in [] if copy_edata else frame:
        if not (_dist_training and name == EID):
            del frame[name]
    return sampled.to(output_device)


def _bounds(offsets: IdArray, num_types: int, num_edges: int) -> Tensor:
    """The first edge of each type, and the number of all."""
    given = as_ids(offsets, torch.int64, None, "etype_offset", _CALLER).tolist()
    bounds = [*given[:num_types], num_edges]
    is_complete = len(given) >= num_types > 0 and given[num_types:] in ([], [num_edges])
    if not is_complete or bounds[0] != 0 or bounds != sorted(bounds):
        raise DGLError(
            f"{_CALLER}: for {num_types} fan-outs, etype_offset must have as many ascending ids "
            f"from 0, and may end in the number of edges, {num_edges}. It is {given}."
        )
    return torch.tensor(bounds)


def _weights(prob: Sequence[Tensor], bounds: Tensor, ids: Tensor, types: Tensor) -> Tensor:
    """The weights of the edges `ids`, which are of these `types`."""
    sizes = bounds.diff().tolist()
    if len(prob) != len(sizes) or any(
        own.numel() not in (0, size) for own, size in zip(prob, sizes, strict=True)
    ):
        raise DGLError(f"{_CALLER}: prob must have a tensor for each type, empty or of {sizes}.")
    weights = ids.new_ones(len(ids), dtype=torch.float64)
    for i, own in enumerate(prob):
        if own.numel():
            weights[types == i] = own.flatten()[ids[types == i] - int(bounds[i])].double()
    return weights
