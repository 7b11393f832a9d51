"""A call of a torch function, as `__torch_function__` receives it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_dynamo_tracing

_Kind = TypeVar("_Kind")
_NAMESPACES = (torch, Tensor, torch.nn.functional, torch.special, torch.linalg)


class Call(NamedTuple):
    """`func(*args, **kwargs)`. `name` is the same for a function and the method that matches it."""

    name: str
    func: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def run(self) -> Any:
        return self.func(*self.args, **self.kwargs)

    def argument(self, position: int, *names: str, default: object = None) -> Any:
        """The argument that was given at this position, or under one of these names."""
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), default)

    def operands(self, kind: type[_Kind]) -> list[_Kind]:
        """The arguments of this kind, including those in lists and tuples, each once."""
        found = _find((*self.args, *self.kwargs.values()), kind)
        if not is_dynamo_tracing():
            return list({id(operand): operand for operand in found}.values())
        distinct: list[_Kind] = []  # Up to torch 2.12 the compiler gives a result no `id`.
        for operand in found:
            if not [each for each in distinct if each is operand]:
                distinct.append(operand)
        return distinct

    def replaced(self, kind: type[_Kind], change: Callable[[_Kind], object]) -> Call:
        """The call with `change(operand)` in the place of each of its `operands(kind)`."""
        args = tuple(_replace(value, kind, change) for value in self.args)
        kwargs = {name: _replace(value, kind, change) for name, value in self.kwargs.items()}
        return Call(self.name, self.func, args, kwargs)


@dataclass(frozen=True)
class Slot:
    """Stands for one of a call's tensors, so that keeping the call does not keep them."""

    position: int

    @staticmethod
    def emptied(call: Call, operands: Sequence[Tensor]) -> Call:
        """The call with a slot for each of its tensors, which are `operands`."""
        slots = {id(operand): Slot(i) for i, operand in enumerate(operands)}
        return call.replaced(Tensor, lambda operand: slots[id(operand)])

    @staticmethod
    def filled(call: Call, operands: Sequence[Tensor]) -> Call:
        """The call with `operands` in its slots."""
        return call.replaced(Slot, lambda slot: operands[slot.position])


def _replace(value: object, kind: type[_Kind], change: Callable[[_Kind], object]) -> object:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, (list, tuple)) and any(True for _ in _find(value, kind)):
        items = [_replace(item, kind, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _find(values: Iterable[object], kind: type[_Kind]) -> Iterator[_Kind]:
    for value in values:
        if isinstance(value, kind):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from _find(value, kind)


def spellings(names: Iterable[str]) -> dict[object, str]:
    """Every function and tensor method of torch that has one of these names, with that name."""
    functions = ((getattr(space, name, None), name) for name in names for space in _NAMESPACES)
    return {function: name for function, name in functions if callable(function)}
