"""Combines what several relations deliver to one node type."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.frame import Scheme
from edgewise.structure.adjacency import Adjacency

_CROSS_REDUCERS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "sum": lambda values: sum(values[1:], values[0]),
    "mean": lambda values: sum(values[1:], values[0]) / len(values),
    "max": lambda values: torch.stack(values).max(0).values,
    "min": lambda values: torch.stack(values).min(0).values,
    "stack": lambda values: torch.stack(values, 1),
}


def check_cross_reducer(reducer: Any) -> None:
    """Refuse what `cross_reduce` does not know."""
    if not callable(reducer) and reducer not in list(_CROSS_REDUCERS):
        raise DGLError(
            f"multi_update_all: cross_reducer must be a function or one of "
            f"{list(_CROSS_REDUCERS)}, not {reducer!r}."
        )


def cross_reduce(results: dict[int, dict[str, Tensor]], reducer: Any) -> dict[str, Tensor]:
    """Combine the results of several relations, given by edge type id, name by name."""
    if reducer == "stack":
        ordered = [results[type_id] for type_id in sorted(results)]
    else:
        ordered = list(results.values())
        if len(ordered) == 1:
            return ordered[0]
    combined = {}
    for name in {name: None for result in ordered for name in result}:
        values = [result[name] for result in ordered if name in result]
        if callable(reducer):
            combined[name] = reducer(values)
        else:
            _check_shapes(name, values, "multi_update_all")
            combined[name] = _CROSS_REDUCERS[reducer](values)
    return combined


def reduce_across(name: str, partial: list[tuple[Adjacency, Tensor]], reducer: str) -> Tensor:
    """The sum, maximum or minimum over the messages of all relations, from that of each."""
    values = [value for _, value in partial]
    _check_shapes(name, values, "update_all")
    if reducer == "sum" or len(values) == 1:
        return _CROSS_REDUCERS["sum"](values)
    # The 0 that a relation gives a node without messages must not compete.
    per_node = (-1,) + (1,) * (values[0].dim() - 1)
    best, reached = values[0], (partial[0][0].degrees("v") > 0).view(per_node)
    for adjacency, value in partial[1:]:
        sent = (adjacency.degrees("v") > 0).view(per_node)
        better = (value > best if reducer == "max" else value < best) | value.isnan()
        best = torch.where(sent & (better | ~reached), value, best)
        reached = reached | sent
    return best


def _check_shapes(name: str, values: list[Tensor], caller: str) -> None:
    for value in values[1:]:
        if value.shape != values[0].shape:
            raise DGLError(
                f"{caller}: relations give {name!r} different shapes, {Scheme.of(values[0])} "
                f"and {Scheme.of(value)}, so they cannot be combined."
            )
