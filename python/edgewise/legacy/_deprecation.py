"""Marks old names and old arguments, with a warning that points at the caller's line."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from edgewise.errors import DGLError

F = TypeVar("F", bound=Callable[..., Any])


def warn_removed(old: str, advice: str) -> None:
    """Warn whoever called the function that calls this."""
    warnings.warn(f"{old} is deprecated. {advice}", DeprecationWarning, stacklevel=3)


def removed(advice: str) -> Callable[[F], F]:
    """Decorate a function that DGL no longer has. `advice` says what to write instead."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def warning(*args: Any, **kwargs: Any) -> Any:
            warn_removed(function.__name__, advice)
            return function(*args, **kwargs)

        return cast(F, warning)

    return decorate


def with_old_keywords(function: F, **translators: Callable[[Any], dict[str, Any]]) -> F:
    """`function`, also taking keywords that it has lost. Each gives today's for its value."""

    @functools.wraps(function)
    def translating(*args: Any, **kwargs: Any) -> Any:
        for old in kwargs.keys() & translators.keys() if kwargs else ():
            new = translators[old](kwargs.pop(old))
            if both := new.keys() & kwargs.keys():
                raise DGLError(f"{function.__name__}: give {min(both)} or {old}, not both.")
            warn_removed(f"The argument {old} of {function.__name__}", f"Use {', '.join(new)}.")
            kwargs.update(new)
        return function(*args, **kwargs)

    return cast(F, translating)
