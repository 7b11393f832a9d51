"""Searches among points in plain torch, for sizes that may be symbolic. They compare all pairs."""

import torch
from torch import Tensor

from edgewise._kernels.plain import run_owners
from edgewise._kernels.points import centred
from edgewise._kernels.sizes import size_from


def nearest(points: Tensor, sizes: Tensor | None, k: int, algorithm: str) -> Tensor:
    """As `point_ops.nearest`. Every algorithm is exact, so it makes no difference here."""
    sets, count = points.shape[:2]
    wide = centred(points)  # Each row lacks its point's own squared norm, which changes no order.
    distances = (wide * wide).sum(2).unsqueeze(1) - 2 * (wide @ wide.transpose(1, 2))
    if sizes is not None:
        owners = run_owners(sizes.cumsum(0), count)
        distances = distances.masked_fill(owners.unsqueeze(1) != owners, torch.inf)
    padding = distances.new_full((sets, count, k), torch.inf)  # a set may have fewer than k
    least, ids = torch.cat([distances, padding], 2).topk(k, largest=False)
    firsts = torch.arange(sets, device=points.device) * count
    return torch.where(least < torch.inf, ids + firsts.view(-1, 1, 1), -1).flatten(0, 1)


def radius_pairs(
    points: Tensor,
    sizes: Tensor | None,
    cells: Tensor | None,
    periodic: Tensor | None,
    radius: float,
    p: float,
    self_loop: bool,
    max_neighbors: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """As `point_ops.radius_pairs`. Its tables have the shape (destinations, sources, images)."""
    count = points.shape[0]
    ids = torch.arange(count, device=points.device)
    owners = torch.zeros_like(ids) if sizes is None else run_owners(sizes.cumsum(0), count)
    is_loop = (ids.unsqueeze(1) == ids).unsqueeze(2)
    if cells is None:
        lengths = _norms(points.unsqueeze(1) - points, p).unsqueeze(2)
    else:
        shifts, lengths = _images(points, _lattices(cells, periodic, owners), radius)
        is_loop = is_loop & (shifts.abs().sum(3) == 0)
    is_pair = (lengths <= radius) & (owners.unsqueeze(1) == owners).unsqueeze(2)
    if not self_loop:
        is_pair = is_pair & ~is_loop
    if max_neighbors:
        is_pair = is_pair & _are_least(lengths.masked_fill(~is_pair, torch.inf), max_neighbors)
    found = is_pair.transpose(0, 1).nonzero()
    src, dst, image = found[:, 0].contiguous(), found[:, 1].contiguous(), found[:, 2]
    if cells is None:
        return src, dst, points.new_zeros(src.shape[0], 0)
    return src, dst, shifts[dst, src, image].to(points.dtype)


def _norms(gaps: Tensor, p: float) -> Tensor:
    if p == 0:
        return (gaps != 0).to(gaps.dtype).sum(-1)
    if p == torch.inf:
        return gaps.abs().amax(-1)
    return (gaps * gaps).sum(-1).sqrt() if p == 2 else gaps.abs().pow(p).sum(-1).pow(1 / p)


def _lattices(cells: Tensor, periodic: Tensor | None, owners: Tensor) -> Tensor:
    """The cell of each point, with zeros for the vectors along which it does not repeat."""
    # The ids are clamped since a single row serves all sets.
    lattices = cells.double()[owners.clamp(max=cells.shape[0] - 1)]
    if periodic is None:
        return lattices
    repeats = periodic[owners.clamp(max=periodic.shape[0] - 1)] != 0
    return torch.where(repeats.unsqueeze(2), lattices, 0.0)


def _duals(lattices: Tensor) -> Tensor:
    """Rows whose products with a vector are its coordinates in the lattice. Zero rows stay zero."""
    rows = lattices.unbind(1)
    duals = []
    for axis, rest in enumerate(rows):
        # What is left of a vector at right angles to the others points along its dual.
        others: list[Tensor] = []
        for other in (*rows[:axis], *rows[axis + 1 :]):
            others.append(_without(other, others))
        duals.append(_inverted(_without(rest, others)))
    return torch.stack(duals, 1)


def _without(vector: Tensor, orthogonal: list[Tensor]) -> Tensor:
    for other in orthogonal:
        vector = vector - other * (vector * _inverted(other)).sum(1, keepdim=True)
    return vector


def _inverted(vector: Tensor) -> Tensor:
    square = (vector * vector).sum(1, keepdim=True)
    return vector / (square + (square == 0).to(square.dtype))


def _images(points: Tensor, lattices: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """The shifts and lengths of all images around the nearest that can lie within the radius."""
    duals = _duals(lattices)
    reach = (_norms(duals, 2) * (radius * 1.00001) + 0.5).floor()
    limits = torch.cat([reach, reach.new_zeros(1, reach.shape[1])]).amax(0).long()
    widths = 2 * limits + 1
    total = widths[0]
    for width in widths.unbind()[1:]:
        total = total * width
    numbers = torch.arange(size_from(total), device=points.device)
    digits = []
    for width in reversed(widths.unbind()):
        digits.append(numbers % width)
        numbers = numbers.div(width, rounding_mode="trunc")
    steps = (torch.stack(digits[::-1], 1) - limits).double()
    gaps = points.double().unsqueeze(1) - points.double()
    shifts = steps - (gaps @ duals.transpose(1, 2)).round().unsqueeze(2)
    vectors = gaps.unsqueeze(2) + shifts @ lattices.unsqueeze(1)
    is_periodic = (_norms(duals, 2) > 0)[:, None, None]
    lengths = _norms(vectors, 2).masked_fill(((shifts != 0) & ~is_periodic).any(3), torch.inf)
    return shifts, lengths.to(points.dtype)


def _are_least(lengths: Tensor, k: int) -> Tensor:
    """Marks the `k` least of each destination's lengths, and of equal ones the first."""
    rows = lengths.flatten(1)
    padded = torch.cat([rows, rows.new_full((rows.shape[0], 1), torch.inf)], 1)
    ascending = padded.sort(1).values
    place = torch.full((1,), padded.shape[1] - 1, device=rows.device).clamp(max=k - 1)
    last = ascending.index_select(1, place)
    is_less, is_tied = rows < last, rows == last
    room = k - is_less.long().sum(1, keepdim=True)
    return (is_less | (is_tied & (is_tied.long().cumsum(1) <= room))).view_as(lengths)
