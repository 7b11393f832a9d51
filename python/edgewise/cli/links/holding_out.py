"""Which edges are held out. An edge's copies never stay behind to give it away."""

import numpy as np
import torch
from torch import Tensor

from edgewise.cli.edge_table import EdgeTable
from edgewise.cli.links.pairs import Links
from edgewise.cli.settings import Settings
from edgewise.cli.splits import Split, find_split
from edgewise.errors import DGLError

TRAIN, VAL, TEST, NEITHER = range(4)
_SHARE = 0.1  # of the edges validate, and as many test
_MOST_TRIPLES = 10_000  # in each of those parts: a held-out triple is lost to the entities' vectors


def reverses_are_copies(links: Links) -> bool:
    """Whether the reverse of one of `links` says the same, rather than being a link of its own.

    Without times, it does even among directed edges if nearly all are listed both ways. Holding
    out single ones would then make more edges lack their reverse than really do.
    """
    if not links.directed or links.time is not None:
        return not links.directed
    between = links[links.src != links.dst]
    edges, pairs = (len(between.keys(either_way).unique()) for either_way in (False, True))
    return 2 * (edges - pairs) > (1 - _SHARE) * edges


def draw_parts(links: Links, usable: Tensor, either_way: bool, tests: bool = True) -> Tensor:
    """The part of each edge: the latest are held out if there are times, and else random ones.

    Edges that are not `usable` are in no part, and none is a test unless `tests`. Edges with the
    same time are in the same part, and without times so are repeats, and reverses if `either_way`.
    """
    parts = torch.full((len(links),), NEITHER).masked_fill(usable, TRAIN)
    order = links.time
    if order is None:
        order = torch.randperm(len(links))[links.groups(either_way)]
    count = max(round(_SHARE * int(usable.sum())), 1)
    count = count if links.relation is None else min(count, _MOST_TRIPLES)
    for part in (TEST, VAL) if tests else (VAL,):
        left = order[parts == TRAIN].sort().values
        # However many edges share a time, one time is left for each earlier part.
        if len(distinct := left.unique()) > part:
            start = left[-min(count, len(left))].clamp(min=distinct[part])
            parts[(parts == TRAIN) & (order >= start)] = part
    return parts


def parts_of(split: Split) -> Tensor:
    """The part of each row of `split`, as a number."""
    return torch.from_numpy(np.select(list(split), [TRAIN, VAL, TEST], NEITHER))


def split_of(parts: Tensor) -> Split:
    """The masks of `parts`."""
    return Split(*((parts == part).numpy() for part in (TRAIN, VAL, TEST)))


def among_copies(links: Links, values: Tensor, reduce: str, either_way: bool) -> Tensor:
    """For each of `links`, one of the `values` of it, its repeats and if `either_way` its reverses.

    `reduce` picks it: "amin" or "amax".
    """
    groups = links.groups(either_way)
    found = torch.zeros_like(values).scatter_reduce(0, groups, values, reduce, include_self=False)
    return found[groups]


def _with_or_after(links: Links, parts: Tensor, part: int) -> Tensor:
    """The mask of the edges between two nodes that have one in `part`, unless they are earlier.

    With times, what happened between two nodes earlier is the past, and no leak.
    """
    time = torch.zeros(len(links)) if links.time is None else links.time
    of_part = time.masked_fill(parts != part, torch.inf)
    return time >= among_copies(links, of_part, "amin", either_way=True)


def _telling(links: Links, parts: Tensor) -> Tensor:
    """The mask of the edges that would give away one of a later part."""
    val, test = ((parts < part) & _with_or_after(links, parts, part) for part in (VAL, TEST))
    return val | test


def _given_or_drawn(
    links: Links,
    rows: Tensor,
    drawable: Tensor,
    either_way: bool,
    edges: EdgeTable,
    settings: Settings,
) -> tuple[Tensor, bool]:
    """The parts of `rows` that the table gives, else drawn ones of `drawable`; and if drawn."""

    def carve(train: np.ndarray) -> np.ndarray:
        return (draw_parts(links, torch.from_numpy(train), either_way, tests=False) == VAL).numpy()

    given = find_split(edges.table, edges.values, settings, rows.numpy(), carve=carve)
    return (
        (draw_parts(links, drawable, either_way), True)
        if given is None
        else (parts_of(given), False)
    )


def _conclude(parts: Tensor, is_drawn: bool, left_out: Tensor, links: Links) -> None:
    if not ((parts == TRAIN).any() and (parts == VAL).any()):
        raise DGLError(
            f"Too few distinct edges{' or times' * (links.time is not None)} to train on some and "
            f"validate on others, without repeats and reverses: {split_of(parts)}."
        )
    if is_drawn:
        print(f"Split: {'at random' if links.time is None else 'by time'}: {split_of(parts)}")
    elif links.time is not None and (parts == TEST).any():
        is_future = (parts <= VAL) & (links.time > links.time[parts == TEST].min())
        if count := int(is_future.sum()):
            print(f"Note: by that split, {count:,} known edges are later than the first test edge.")
    if left_out.any():
        print(
            f"Left out, as repeats or reverses of an edge of another part: {int(left_out.sum()):,}"
        )


def split_links(links: Links, edges: EdgeTable, settings: Settings) -> Tensor:
    """The part of each of `links`, the rows of `edges`. No two parts hold copies of an edge."""
    rows = torch.ones(len(links), dtype=torch.bool)
    if (
        not links.bipartite
        and links.relation is None
        and not (rows := links.src != links.dst).all()
    ):
        print(f"Left out, as edges from a node to itself: {int((~rows).sum()):,}")
    firsts = rows & torch.zeros_like(rows).index_fill(0, links.distinct(), True)
    either_way = reverses_are_copies(links)
    if links.directed and either_way:
        print("Nearly all edges are listed both ways, so each is held out with its reverse.")
    parts, is_drawn = _given_or_drawn(links, rows, firsts, either_way, edges, settings)
    if not is_drawn:
        last = among_copies(links, parts.masked_fill(parts == NEITHER, -1), "amax", either_way)
        parts = parts.masked_fill((parts == TRAIN) & (last == VAL), VAL)
        left_out = parts < last
        if links.time is not None:
            left_out |= _telling(links, parts)
    elif links.time is None:
        parts, left_out = among_copies(links, parts, "amin", either_way), torch.zeros_like(rows)
    else:  # A link is new only once.
        left_out = rows & (parts > among_copies(links, parts, "amin", either_way))
    parts = parts.masked_fill(left_out, NEITHER)
    _conclude(parts, is_drawn, left_out, links)
    return parts


def split_labelled(
    links: Links, labelled: Tensor, edges: EdgeTable, settings: Settings
) -> tuple[Tensor, Tensor, bool]:
    """Divide the `labelled` ones of `links`, which are the rows of `edges`.

    Returns:
        The part of each row; the mask of the rows in no part that may be in the training graph;
        and whether the split was drawn, rather than given by the table.
    """
    parts, is_drawn = _given_or_drawn(links, labelled, labelled, True, edges, settings)
    left_out, is_free = _telling(links, parts), parts == NEITHER
    for part in (VAL, TEST):
        is_free &= ~_with_or_after(links, parts, part)
    parts = parts.masked_fill(left_out, NEITHER)
    _conclude(parts, is_drawn, left_out, links)
    if links.time is not None:
        is_free &= links.time < links.time[(parts == VAL) | (parts == TEST)].min()
    return parts, is_free, is_drawn


def rehearsals(links: Links) -> list[tuple[Tensor, Tensor]]:
    """Ways to hide some of the training edges, to learn from finding them again.

    Each is the mask of the edges that are shown, and that of the edges to find.
    """
    if links.time is None:
        folds = (torch.randperm(len(links)) % 10)[links.groups(reverses_are_copies(links))]
        ways = [(folds != i, folds == i) for i in range(10)]
    else:
        order = links.time.argsort(stable=True)
        overall = order.argsort() / len(links)
        ways = [
            (overall < cut, (overall >= cut) & (overall < cut + 0.1)) for cut in (0.9, 0.8, 0.7)
        ]
        if links.bipartite:
            # Few sources may be active at the end, but each has latest edges of its own.
            order = order[links.src[order].argsort(stable=True)]
            before = order.argsort() - torch.searchsorted(links.src[order], links.src)
            own = (before + 1) / links.degrees()[0][links.src]
            latest = [(own <= cut, (own > cut) & (own <= cut + 0.2)) for cut in (0.8, 0.6)]
            ways = [latest[0], ways[0], latest[1], *ways[1:]]
    return [(shown, hidden) for shown, hidden in ways if shown.any() and hidden.any()]
