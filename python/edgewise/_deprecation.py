"""Marks old names and old arguments, with a warning that points at the caller's line."""

import functools
import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

from edgewise.errors import DGLError

_P = ParamSpec("_P")
_T = TypeVar("_T")


def warn_removed(old: str, advice: str, depth: int = 1) -> None:
    """Warn that `old` is deprecated, with `advice`. The user's line is `depth` calls further up."""
    if not torch.compiler.is_dynamo_compiling():  # A warning would break its graph.
        warnings.warn(f"{old} is deprecated. {advice}", DeprecationWarning, stacklevel=2 + depth)


def removed(advice: str) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """Decorate a function that DGL no longer has. `advice` says what to write instead."""

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        @functools.wraps(function)
        def warning(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            warn_removed(function.__name__, advice)
            return function(*args, **kwargs)

        return warning

    return decorate


def old_keyword(caller: str, old: str, new: str, both: bool) -> None:
    """Warn that `caller` was given the keyword `old` for `new`, or refuse it if `both` were."""
    if both:
        raise DGLError(f"{caller}: give {new} or {old}, not both.")
    warn_removed(f"The argument {old} of {caller}", f"Use {new}.", depth=2)
