"""SpMM and SDDMM, a chunk of edges at a time, so that all messages never exist at once."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator
from edgewise._kernels.layouts import Layouts

CHUNK_ELEMENTS = 1 << 22

_COMBINE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda lhs, rhs: (lhs * rhs).sum(-1, keepdim=True),
}

Operands = tuple[Tensor, Tensor | None, str, str, str]


def _chunks(
    layouts: Layouts, operands: Operands, width: int
) -> Iterator[tuple[dict[str, Tensor], Tensor]]:
    """Yields the ids of some edges and their ends, by target, with those edges' messages."""
    lhs, rhs, combine, lhs_target, rhs_target = operands
    src, dst = layouts.real_format("coo")
    dtype = accumulator(lhs.dtype)
    step = max(1, CHUNK_ELEMENTS // max(1, width))
    for start in range(0, layouts.num_edges, step):
        stop = min(start + step, layouts.num_edges)
        ids = {
            "u": src[start:stop].long(),
            "v": dst[start:stop].long(),
            "e": torch.arange(start, stop, device=src.device),
        }
        message = lhs.index_select(0, ids[lhs_target]).to(dtype)
        if rhs is not None:
            message = _COMBINE[combine](message, rhs.index_select(0, ids[rhs_target]).to(dtype))
        yield ids, message


def _per_row(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))


def sddmm(layouts: Layouts, operands: Operands, out: Tensor) -> Tensor:
    width = math.prod(out.shape[1:]) * (operands[0].shape[-1] if operands[2] == "dot" else 1)
    for ids, message in _chunks(layouts, operands, width):
        out[ids["e"]] = message.to(out.dtype)
    return out


def spmm(layouts: Layouts, operands: Operands, reduce: str, onto: str, out: Tensor) -> Tensor:
    sums = out.to(accumulator(out.dtype)).zero_()
    for ids, message in _chunks(layouts, operands, math.prod(out.shape[1:])):
        sums.index_add_(0, ids[onto], message)
    if reduce == "mean":
        sums /= _per_row(layouts.real_degrees(onto).clamp(min=1), sums)
    return sums.to(out.dtype)


def spmm_extreme(
    layouts: Layouts, operands: Operands, reduce: str, onto: str, outputs: Sequence[Tensor]
) -> tuple[Tensor, ...]:
    """`outputs` is the result and each operand's winners, which are empty if not wanted."""
    out, *winners = outputs
    width = math.prod(out.shape[1:])
    best = out.to(accumulator(out.dtype)).zero_()
    # Any of a row's messages will do to start from.
    for ids, message in _chunks(layouts, operands, width):
        rows = _per_row(ids[onto], message).expand_as(message)
        best.scatter_reduce_(0, rows, message, f"a{reduce}", include_self=False)
    for ids, message in _chunks(layouts, operands, width) if _is_chunked(layouts, width) else ():
        best.scatter_reduce_(
            0, _per_row(ids[onto], message).expand_as(message), message, f"a{reduce}"
        )
    if winners[0].numel():
        edges = _first_winning_edges(layouts, operands, onto, best)
        src, dst = layouts.real_format("coo")
        ends = {"u": src, "v": dst, "e": torch.arange(layouts.num_edges, device=src.device)}
        for wanted, target in zip(winners, operands[3:], strict=True):
            if wanted.numel():
                wanted.copy_(torch.nn.functional.pad(ends[target], (0, 1), value=-1)[edges])
    return (best.to(out.dtype), *winners)


def _is_chunked(layouts: Layouts, width: int) -> bool:
    return layouts.num_edges * width > CHUNK_ELEMENTS


def _first_winning_edges(layouts: Layouts, operands: Operands, onto: str, best: Tensor) -> Tensor:
    """The number of edges stands for none."""
    none = layouts.num_edges
    edges = torch.full_like(best, none, dtype=torch.int64)
    for ids, message in _chunks(layouts, operands, math.prod(best.shape[1:])):
        wins = (message == best[ids[onto]]) | message.isnan()
        candidates = torch.where(wins, _per_row(ids["e"], message), none)
        edges.scatter_reduce_(
            0, _per_row(ids[onto], message).expand_as(message), candidates, "amin"
        )
    return edges


def scatter_winners(values: Tensor, winners: Tensor, columns: Tensor, out: Tensor) -> Tensor:
    """As the C++ op of this name, on matrices."""
    found = winners >= 0
    places = torch.where(found, winners.long() * out.shape[1] + columns, 0)
    if out.numel():
        kept = torch.where(found, values, 0).to(out.dtype)
        out.view(-1).zero_().index_add_(0, places.flatten(), kept.flatten())
    return out
