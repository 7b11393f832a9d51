"""Combines what several relations deliver to one node type."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise._kernels.sizes import is_certain
from edgewise._kernels.structure_ops import from_ends, require_in_edges
from edgewise._kernels.torch_private import is_onnx_exporting
from edgewise.errors import DGLError
from edgewise.features.frame import Scheme
from edgewise.messages.traced import has_edges
from edgewise.ops.message import zero_masked
from edgewise.structure.relation import Relation

CrossReducer = str | Callable[[list[Tensor]], Tensor]

_CROSS_REDUCERS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "sum": lambda values: _total(values),
    "mean": lambda values: _mean(values),
    "max": lambda values: torch.stack(values).max(0).values,
    "min": lambda values: torch.stack(values).min(0).values,
    "stack": lambda values: torch.stack(values, 1),
}


def check_cross_reducer(reducer: object) -> None:
    """Refuse what `cross_reduce` does not know."""
    if not callable(reducer) and reducer not in list(_CROSS_REDUCERS):
        raise DGLError(
            f"multi_update_all: cross_reducer must be a function or one of "
            f"{list(_CROSS_REDUCERS)}, not {reducer!r}."
        )


def cross_reduce(
    results: dict[int, dict[str, Tensor]], reducer: CrossReducer, caller: str
) -> dict[str, Tensor]:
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
            _check_shapes(name, values, caller)
            combined[name] = _CROSS_REDUCERS[reducer](values)
    return combined


def cross_reduce_traced(
    results: dict[int, dict[str, Tensor]],
    optional: dict[int, Relation],
    reducer: CrossReducer,
    caller: str,
) -> dict[str, Tensor]:
    """`cross_reduce` in a traced program, where even a relation without edges has results.

    Args:
        results: The results of each edge type.
        optional: The relations that eager mode leaves out if they have no edges.
        reducer: How to combine them.
        caller: The method's name, for errors.
    """
    if not optional or (len(results) == 1 and reducer != "stack"):
        return cross_reduce(results, reducer, caller)
    if callable(reducer) or reducer == "stack":
        results = dict(results)
        for i, relation in optional.items():
            is_empty = is_certain(relation.num_edges == 0)
            results[i] = {} if is_empty else _required(results[i], relation, caller)
        return cross_reduce(results, reducer, caller)
    combined = {}
    for name in {name: None for result in results.values() for name in result}:
        givers = [i for i in results if name in results[i]]
        values = [results[i][name] for i in givers]
        _check_shapes(name, values, caller)
        always = values[0].new_ones((), dtype=torch.bool)
        present = [has_edges(optional[i]) if i in optional else always for i in givers]
        combined[name] = _among_present(values, present, reducer)
    return combined


def _among_present(values: list[Tensor], present: list[Tensor], reducer: str) -> Tensor:
    """Combines the values whose flag is true. If none is, each value is the unchanged feature."""
    some = values[0]
    for value, is_present in zip(values[1:], present[1:], strict=True):
        some = torch.where(is_present, value, some)
    filler = some if reducer in ("max", "min") else torch.zeros_like(some)
    values = [torch.where(*pair, filler) for pair in zip(present, values, strict=True)]
    count = torch.stack([each.long() for each in present]).sum(0)
    total = _CROSS_REDUCERS[reducer](values)
    if reducer == "mean":
        total = total * (len(values) / count.clamp(min=1).to(total.dtype))
    return torch.where(count > 0, total, some.to(total.dtype))


def _required(result: dict[str, Tensor], relation: Relation, caller: str) -> dict[str, Tensor]:
    """The same result, in a program that raises an error if the relation has no edges."""
    if is_onnx_exporting():  # Its only errors are those of its ops, such as an index past the end.
        place = (~has_edges(relation)).long().unsqueeze(0)
        return {name: each[None].index_select(0, place)[0] for name, each in result.items()}
    message = (
        f"{caller}: a relation has no edges, and a traced program cannot leave it out of a stack "
        "or of your own cross reducer. Use a built-in reduce function, or sum, mean, max or min."
    )
    zeros = torch.zeros_like(relation.coo()[0])
    onto_one_node = from_ends(zeros, zeros, 1, 1)
    return {name: require_in_edges(onto_one_node, value, message) for name, value in result.items()}


def extreme_across(
    name: str, partial: list[tuple[Tensor, Tensor]], reducer: str, caller: str
) -> Tensor:
    """The "max" or "min" over the relations that sent each node something, or else 0.

    Args:
        name: The feature, for errors.
        partial: For each relation, its result and whether it reached each node.
        reducer: "max" or "min".
        caller: The method's name, for errors.
    """
    _check_shapes(name, [value for value, _ in partial], caller)
    per_node = (-1,) + (1,) * (partial[0][0].dim() - 1)
    best, reached = partial[0][0], partial[0][1].view(per_node)
    for value, sent in partial[1:]:
        better = (value > best if reducer == "max" else value < best) | value.isnan()
        best = torch.where(sent.view(per_node) & (better | ~reached), value, best)
        reached = reached | sent.view(per_node)
    return zero_masked(best, reducer)


def _total(values: list[Tensor]) -> Tensor:
    """As torch.sum adds: integers in 64 bits, and narrow floats in 32."""
    if all(value.dtype in (torch.float32, torch.float64) for value in values):
        return sum(values[1:], values[0])
    return torch.stack(values).sum(0)


def _mean(values: list[Tensor]) -> Tensor:
    if values[0].dtype in (torch.float16, torch.bfloat16):
        return torch.stack(values).mean(0)
    return _total(values) / len(values)


def _check_shapes(name: str, values: list[Tensor], caller: str) -> None:
    for value in values[1:]:
        if value.shape != values[0].shape:
            raise DGLError(
                f"{caller}: relations give {name!r} different shapes, {Scheme.of(values[0])} "
                f"and {Scheme.of(value)}, so they cannot be combined."
            )
