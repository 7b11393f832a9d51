"""Keeps torch's threads out of a forked child."""

import functools
import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

from edgewise._kernels.torch_private import is_tracing

_P = ParamSpec("_P")
_T = TypeVar("_T")

_LOADING_PROCESS = os.getpid()


def fork_safe(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Runs a function on one thread in a forked child.

    There a threaded torch op would wait forever for the OpenMP team that the parent started.
    """

    @functools.wraps(function)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if is_tracing() or os.getpid() == _LOADING_PROCESS or torch.get_num_threads() == 1:
            return function(*args, **kwargs)
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return function(*args, **kwargs)
        finally:
            torch.set_num_threads(threads)

    return guarded
