"""Gives the graphs and sparse matrices among a tracer's example arguments their own tensor objects.

`torch.export` and `make_fx` tell their inputs by identity. If two arguments share a tensor, as a
graph does with its copy or with one of its features, the program would read one of them for both,
on every later request too.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from edgewise._kernels.torch_private import example_being_traced, is_plain, pytree
from edgewise.errors import DGLError


class Claims:
    """The tensors and frames that belong to an argument already."""

    def __init__(self, caller: str, tensors: Sequence[Tensor]) -> None:
        self._caller = caller
        # The values keep their ids from being used again.
        self._taken: dict[int, object] = {id(each): each for each in tensors}

    def take_all(self, parts: Sequence[object]) -> bool:
        """Claims the parts, unless one of them is taken. Says whether it did."""
        if any(id(each) in self._taken for each in parts):
            return False
        self._taken.update({id(each): each for each in parts})
        return True

    def insist_on(self, parts: Sequence[object], what: str, remedy: str) -> None:
        """Claims parts that no alias can stand for, or raises."""
        if not self.take_all(parts):
            raise DGLError(
                f"{self._caller}: the example has the same {what} twice, so a program would read "
                f"one argument for both. Pass {remedy} for the second."
            )

    def own(self, value: Any, what: str) -> Any:
        """`value` or, if that is a tensor that was taken, an alias of the same memory."""
        if not (isinstance(value, Tensor) and is_plain(value)) or self.take_all([value]):
            return value
        if value.requires_grad:  # An alias would change where the graph's gradients go.
            raise DGLError(
                f"{self._caller}: {what} occurs twice in the example and needs a gradient, so a "
                "program would read one argument for both. Give one of them its .detach()."
            )
        return self.own(value.detach(), what)


SEPARATORS: dict[type, Callable[[Any, Claims], None]] = {}
"""For each kind of container, what makes one claim its tensors and replace those that are taken."""


def set_apart(args: object, caller: str) -> None:
    """Replaces each shared tensor of a graph or matrix among `args` with an alias."""
    leaves = pytree.tree_leaves(args, is_leaf=lambda each: type(each) in SEPARATORS)
    claims = Claims(caller, [each for each in leaves if isinstance(each, Tensor)])
    for each in leaves:
        if type(each) in SEPARATORS:
            SEPARATORS[type(each)](each, claims)


def set_example_apart() -> None:
    """For a container that is about to be flattened, perhaps by a tracer that is starting."""
    if is_plain() and (found := example_being_traced()) is not None:
        set_apart(*found)
