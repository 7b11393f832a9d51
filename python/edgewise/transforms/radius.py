"""The graph that joins points within some distance of each other."""

from typing import Literal, TypeGuard, overload

import torch
from torch import Tensor

from edgewise._kernels import point_ops
from edgewise._kernels.backend import converts_natively, core, has_kernels_for
from edgewise._kernels.close_pairs import COMPUTE_MODES, pairs_within
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.sizes import is_certain
from edgewise._kernels.torch_private import in_forward_mode, is_plain
from edgewise._kernels.uploads import send
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.geometry.cells import Cell, Flags, as_cells, as_flags, repeats_in_three_dimensions
from edgewise.geometry.coordinates import as_coordinates
from edgewise.graph.dglgraph import DGLGraph, from_topology
from edgewise.graph.parts import set_batch
from edgewise.ops.arguments import check_choice
from edgewise.structure.ids import IdArray, as_count, as_ids
from edgewise.structure.membership import Membership
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS
from edgewise.structure.topology import Topology

_CALLER = "radius_graph"
_BINNED_DIMENSIONS = 3  # cell lists sort the points by so many coordinates


@overload
def radius_graph(
    x: Tensor,
    r: float,
    p: float = 2,
    self_loop: bool = False,
    compute_mode: str = "donot_use_mm_for_euclid_dist",
    get_distances: Literal[False] = False,
    *,
    cell: Cell | None = None,
    pbc: Flags | None = None,
    segs: IdArray | None = None,
    max_neighbors: int | None = None,
) -> DGLGraph: ...
@overload
def radius_graph(
    x: Tensor,
    r: float,
    p: float = 2,
    self_loop: bool = False,
    compute_mode: str = "donot_use_mm_for_euclid_dist",
    *,
    get_distances: Literal[True],
    cell: Cell | None = None,
    pbc: Flags | None = None,
    segs: IdArray | None = None,
    max_neighbors: int | None = None,
) -> tuple[DGLGraph, Tensor]: ...
@overload
def radius_graph(
    x: Tensor,
    r: float,
    p: float = 2,
    self_loop: bool = False,
    compute_mode: str = "donot_use_mm_for_euclid_dist",
    get_distances: bool = False,
    *,
    cell: Cell | None = None,
    pbc: Flags | None = None,
    segs: IdArray | None = None,
    max_neighbors: int | None = None,
) -> DGLGraph | tuple[DGLGraph, Tensor]: ...
def radius_graph(
    x: Tensor,
    r: float,
    p: float = 2,
    self_loop: bool = False,
    compute_mode: str = "donot_use_mm_for_euclid_dist",
    get_distances: bool = False,
    *,
    cell: Cell | None = None,
    pbc: Flags | None = None,
    segs: IdArray | None = None,
    max_neighbors: int | None = None,
) -> DGLGraph | tuple[DGLGraph, Tensor]:
    """Join the points within some distance of each other, in ascending order of the pairs.

    With a `cell`, points are also joined to each other's periodic images and to their own, so a
    pair can have several edges. `g.edata["shift"]` then holds whole numbers, as floats, and an
    edge spans `x[dst] - x[src] + shift @ cell`.

    Args:
        x: The points, of shape (points, size), or (sets, points, size) for a batch of graphs. They
            may lie outside the cell.
        r: The greatest distance.
        p: The norm that measures it. A cell needs 2. Default: 2.
        self_loop: Whether each point is joined to itself. Default: False.
        compute_mode: A hint, as for `torch.cdist`. Matrix products find the same edges, and are
            faster in many dimensions. Default: "donot_use_mm_for_euclid_dist".
        get_distances: Whether to return the length of each edge too. Default: False.
        cell: The lattice vectors as rows: (size, size), or (sets, size, size) for a cell for each
            set. The size is 1, 2 or 3. By default nothing repeats.
        pbc: Whether the points repeat along each lattice vector: one boolean, `size` of them, or a
            row for each set. By default they repeat along all. The other vectors are not read.
        segs: The number of consecutive rows of `x` in each set, for a batch of sets of different
            sizes. By default all rows are one set.
        max_neighbors: The most edges into each point. It keeps the shortest, and of equally long
            ones those that come first. By default there is no cap.

    Returns:
        The graph. With `get_distances`, a pair of it and a column of lengths, which has gradients
        for `x` and `cell`.

    >>> x, cell = torch.tensor([[0.5], [2.5]]), torch.tensor([[3.0]])
    >>> g, lengths = dgl.radius_graph(x, 1.5, cell=cell, get_distances=True)
    >>> g.edges(), g.edata["shift"].flatten(), lengths.flatten()
    ((tensor([0, 1]), tensor([1, 0])), tensor([-1.,  1.]), tensor([1., 1.]))
    """
    _check_options(r, p, compute_mode, cell, pbc)
    if segs is None and max_neighbors is None and _is_one_crystal(cell, x, pbc):
        flags = (
            None if pbc is None or repeats_in_three_dimensions(pbc) else as_flags(pbc, x, _CALLER)
        )
        src, dst, shifts, lengths = point_ops.search_radius(
            x, None, cell, flags, float(r), 2.0, bool(self_loop), 0, bool(get_distances)
        )
        count = x.shape[0]
        relation = Relation("coo", src, dst, None, count, count, are_plain=True)
        g = _graph_of(relation, {"shift": shifts})
        return (g, lengths) if get_distances else g

    points = as_coordinates(x, (2, 3), "x", _CALLER, check_values=cell is None)
    sizes = _set_sizes(points, segs)
    if x.dim() == 3:
        x, points = x.flatten(0, 1), points.flatten(0, 1)
    cells = None if cell is None else as_cells(cell, points, _CALLER)
    flags = None if pbc is None else as_flags(pbc, points, _CALLER)
    _check_rows(cells, "cell", sizes)
    _check_rows(flags, "pbc", sizes)
    options = float(r), float(p), bool(self_loop)
    cap = _cap(max_neighbors)
    lattices = None if cells is None else cells.detach().contiguous()
    query = points, sizes, lattices, flags, *options, cap

    is_eager = is_plain(x, sizes, cells, flags)
    takes_lengths = get_distances and is_eager and not wants_derivative(x, cells)
    is_binned = points.shape[1] <= _BINNED_DIMENSIONS and has_kernels_for(points)
    if is_eager and sizes is None and cells is None and not cap and not is_binned:
        src, dst, *found = pairs_within(points, *options, compute_mode, takes_lengths)
        if takes_lengths:
            lengths = found[0].unsqueeze(1)
    elif is_eager and has_kernels_for(points):
        src, dst, shifts, lengths = point_ops.search_radius(*query, takes_lengths)
    else:
        (src, dst, shifts), takes_lengths = point_ops.radius_pairs(*query), False

    relation = Relation.from_edges(src, dst, x.shape[0], x.shape[0])
    g = _graph_of(relation, {} if cells is None else {"shift": shifts})
    nodes = None if sizes is None else Membership(sizes, x.shape[0])
    if nodes is not None:
        set_batch(g, {0: nodes}, {0: _edge_members(nodes, src)})
    if not get_distances:
        return g
    if not takes_lengths:
        coordinates = x if x.is_floating_point() else points
        vectors = coordinates.index_select(0, dst) - coordinates.index_select(0, src)
        if cells is not None:
            vectors = vectors + _offsets(shifts, cells, flags, nodes, src)
        lengths = torch.linalg.vector_norm(vectors, p, 1).unsqueeze(1)
    return g, lengths.to(x.dtype) if lengths.dtype != x.dtype and x.is_floating_point() else lengths


def _is_one_crystal(cell: object, x: Tensor, pbc: object) -> TypeGuard[Tensor]:
    """Whether the search can read these as they are. For few atoms, converting costs more."""
    return (
        type(x) is Tensor
        and type(cell) is Tensor
        and is_plain(x, cell, pbc)
        and not (x.requires_grad or cell.requires_grad or in_forward_mode())
        and converts_natively(x)
        and core.are_one_crystal(x, cell)
    )


def _graph_of(relation: Relation, edge_features: dict[str, Tensor]) -> DGLGraph:
    count, device = relation.num_src, relation.device
    topology = Topology(HOMOGENEOUS, [count], [relation])
    edge_frame = Frame(relation.num_edges, device, edge_features)
    return from_topology(topology, [Frame(count, device)], [edge_frame])


def _check_options(
    r: float, p: float, compute_mode: str, cell: Cell | None, pbc: Flags | None
) -> None:
    check_choice(compute_mode, COMPUTE_MODES, "compute_mode", _CALLER)
    if not (r > 0 and p >= 0):
        raise DGLError(f"{_CALLER}: r must be positive and p not negative, but r={r} and p={p}.")
    if cell is None and pbc is not None:
        raise DGLError(f"{_CALLER}: pbc needs a cell.")
    if cell is not None and p != 2:
        raise DGLError(f"{_CALLER}: a cell needs the Euclidean norm, p=2, but p={p}.")


def _cap(max_neighbors: int | None) -> int:
    """The cap as the kernels take it, with 0 for none."""
    if max_neighbors is None:
        return 0
    if (cap := as_count(max_neighbors, "max_neighbors", _CALLER)) < 1:
        raise DGLError(f"{_CALLER}: max_neighbors must be positive, or None for no cap.")
    return cap


def _set_sizes(points: Tensor, segs: IdArray | None) -> Tensor | None:
    """The size of each set, or None if there is no batch. The search checks their sum."""
    if points.dim() == 3:
        if segs is not None:
            raise DGLError(f"{_CALLER}: with segs, x must have the shape (points, size).")
        sizes = points.new_zeros(points.shape[0], dtype=torch.int64) + points.shape[1]
    elif segs is None:
        return None
    else:
        # The graph keeps the sizes, so later writes to the user's tensor must not reach it.
        sizes = send(as_ids(segs, torch.int64, None, "segs", _CALLER), points.device).clone()
    if sizes.shape[0] == 0:
        raise DGLError(f"{_CALLER}: a batch needs at least one set of points.")
    return sizes


def _check_rows(given: Tensor | None, name: str, sizes: Tensor | None) -> None:
    sets = 1 if sizes is None else sizes.shape[0]
    if given is not None and is_certain(given.shape[0] != sets) and is_certain(given.shape[0] != 1):
        raise DGLError(
            f"{_CALLER}: {name} must be given once or for each set, but there are "
            f"{given.shape[0]} for {sets} sets. segs says how many points each set has."
        )


def _edge_members(nodes: Membership, src: Tensor) -> Membership:
    """The graph of each edge, given that the sources ascend."""
    if is_plain(src):
        bounds = torch.constant_pad_nd(nodes.counts, (1, 0)).cumsum(0)
        return Membership(torch.searchsorted(src, bounds).diff(), src.shape[0])
    owners = nodes.owners().index_select(0, src)  # ONNX has no binary search
    counts = torch.zeros_like(nodes.counts).scatter_add(0, owners, torch.ones_like(owners))
    return Membership(counts, src.shape[0])


def _offsets(
    shifts: Tensor, cells: Tensor, flags: Tensor | None, nodes: Membership | None, src: Tensor
) -> Tensor:
    """`shift @ cell` for each edge. A matrix product would lose digits under autocast or TF32."""
    if flags is not None:
        cells = torch.where(flags.unsqueeze(2) != 0, cells, 0.0)
    if nodes is not None and not is_certain(cells.shape[0] == 1):
        owners = nodes.owners().clamp(max=cells.shape[0] - 1)  # A traced call may get one cell.
        cells = cells.index_select(0, owners.index_select(0, src))
    return (shifts.unsqueeze(2) * cells).sum(1)
