"""Tells a relation on a GPU what the host knows of its edges, which spares launches and waits."""

from torch import Tensor

from edgewise._kernels.layouts import GROUPED_BY, Layouts

# Counting more would delay an upload by more than the hints save.
_MOST_EDGES_TO_COUNT = 1 << 18
# Edges in no order give themselves away among this many.
_FIRST_LOOK = 1 << 10


def hint_from_host(uploaded: Layouts, original: Layouts) -> None:
    """For a copy on a GPU of the relation `original`, which is on the CPU."""
    uploaded.reaches_all = original.reaches_all
    if not original.is_plain():
        return
    if (ends := original.formats.get("coo")) is not None:
        pairs = zip(GROUPED_BY.values(), ends, strict=False)
        uploaded.in_id_order = frozenset(name for name, ids in pairs if _ascends(ids))
    if max(original.sizes) > _MOST_EDGES_TO_COUNT:
        return
    uploaded.longest_rows = longest = {}
    for side, name in GROUPED_BY.items():
        if original.count(side):
            least, longest[name] = map(int, original.count_edges(side).aminmax())
            uploaded.reaches_all |= side == "v" and least > 0


def _ascends(ids: Tensor) -> bool:
    numbers = ids.numpy()  # For a batch of molecules, torch's calls would cost more than the work.
    return all((part[:-1] <= part[1:]).all() for part in (numbers[:_FIRST_LOOK], numbers))


def has_no_empty_row(layouts: Layouts, name: str) -> bool:
    """Whether every row of the format `name` has an edge. The answer is kept on the host."""

    def look() -> Tensor:
        return layouts.real_format(name).indptr.diff().all().cpu()

    return bool(layouts.real_plan(f"whether {name} has no empty row", look))
