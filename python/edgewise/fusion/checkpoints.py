"""Fusion under `checkpoint(use_reentrant=False)`.

A checkpoint runs its function again in backward, and must then be handed the same tensors to save.
So each run fuses only what it has deferred itself, and whatever might be decided otherwise the
second time is remembered from the first.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import torch

from edgewise._kernels import torch_private as private

_Answer = TypeVar("_Answer")


class Run:
    """One run of a checkpoint's function. All its runs share `decisions`."""

    def __init__(self, decisions: dict[Hashable, Any]) -> None:
        self.decisions = decisions


UNKNOWN = Run({})
"""Stands for any other hooks on saved tensors, which may count on seeing the usual ones."""


def current_run() -> Run | None:
    """The run that this thread is in, or None if no hooks see the tensors that are saved."""
    if not private.has_saved_tensor_hooks():
        return None
    if (hook := private.packing_hook()) is None:
        return UNKNOWN
    if not hasattr(hook, "edgewise_run"):
        first = Run({})
        if not private.wrap_recomputation(hook, partial(_repeat, first.decisions)):
            return UNKNOWN
        hook.edgewise_run = first
    return hook.edgewise_run


def remembered(key: Hashable, decide: Callable[[], _Answer]) -> _Answer:
    """`decide()`. Within a checkpoint, the answer that was first given for this key."""
    run = current_run()
    if run is None or run is UNKNOWN:
        return decide()
    if key not in run.decisions:
        run.decisions[key] = decide()
    return run.decisions[key]


def unhooked() -> contextlib.AbstractContextManager[None]:
    """Inside, no hook sees what is saved. Reading it back would run a checkpoint once more."""
    if not private.has_saved_tensor_hooks():
        return contextlib.nullcontext()
    return torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved)


def _repeat(decisions: dict[Hashable, Any], function: Callable[..., None], *args: object) -> None:
    """A later run of a checkpoint's function. One whose first run fused nothing is `UNKNOWN`."""
    private.packing_hook().edgewise_run = Run(decisions)
    # Backward may run under a mode or a transform that forward did not, which would stop fusion.
    with private.as_in_eager_mode():
        function(*args)
