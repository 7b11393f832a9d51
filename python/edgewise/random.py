"""The source of Edgewise's random numbers.

Every sampling call takes one key, and each of its draws is a function of that key and a counter.
So results do not depend on the number of threads, and torch's generators are left alone.
"""

import contextlib
import hashlib
import itertools
import math
import operator
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import get_worker_info

from edgewise.errors import DGLError
from edgewise.structure.ids import as_count

__all__ = ["choice", "next_key", "seed", "stream"]


class _Stream:
    """The keys that follow from some numbers."""

    def __init__(self, numbers: tuple[int, ...]) -> None:
        self.numbers = numbers
        self._counter = itertools.count()

    def next_key(self) -> int:
        text = repr((self.numbers, next(self._counter))).encode()
        return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little") >> 1


class _Scope(threading.local):
    stream: _Stream | None = None


_scope = _Scope()
_shared = _Stream(())
_seed: int | None = None
_seeding_process = 0


def seed(val: int) -> None:
    """Make sampling and random graphs repeatable. Until then they follow `torch.initial_seed()`."""
    global _seed, _seeding_process, _shared
    try:
        number = operator.index(val)
    except TypeError:
        number = None
    if number is None or not -(2**63) <= number < 2**64:
        raise DGLError(f"seed: the seed must be an integer of 64 bits, not {val!r}.")
    _seed, _seeding_process, _shared = number, os.getpid(), _Stream((number,))


def next_key() -> int:
    """A fresh key of 63 bits from the current stream."""
    return (_scope.stream or _shared_stream()).next_key()


@contextlib.contextmanager
def stream(key: int, *counters: int) -> Iterator[None]:
    """A context in which this thread's draws depend only on these numbers."""
    outer = _scope.stream
    _scope.stream = _Stream(tuple(map(operator.index, (key, *counters))))
    try:
        yield
    finally:
        _scope.stream = outer


def generator() -> np.random.Generator:
    """A numpy generator for one call."""
    return np.random.default_rng(next_key())


def choice(a: Any, size: Any, replace: bool = True, prob: Any = None) -> Tensor:
    """Draw rows of the tensor `a`, or integers below the number `a`, into the shape `size`.

    `prob` gives each a weight; the weights need not add up to 1.
    """
    source = torch.as_tensor(a) if np.ndim(a) else None
    population = as_count(a, "a", "choice") if source is None else len(source)
    shape = [as_count(n, "size", "choice") for n in (size if np.ndim(size) else [size])]
    chances = None if prob is None else _chances(prob, population)
    available = population if chances is None else np.count_nonzero(chances)
    wanted = math.prod(shape)
    if wanted > available and (available == 0 or not replace):
        raise DGLError(f"choice: cannot draw {wanted} from {available} with replace={replace}.")
    drawn = generator().choice(population, shape, replace, chances) if wanted else np.empty(shape)
    ids = torch.from_numpy(drawn).long()
    return ids if source is None else source[ids.to(source.device)]


def _chances(prob: Any, population: int) -> np.ndarray:
    weights = torch.as_tensor(prob, dtype=torch.float64, device="cpu").detach().numpy()
    if weights.shape != (population,):
        raise DGLError(f"choice: prob has shape {weights.shape}, but must be ({population},).")
    total = weights.sum()
    if not ((weights >= 0).all() and np.isfinite(total)):
        raise DGLError("choice: probabilities must be finite and not negative.")
    return weights / (total or 1)


def _shared_stream() -> _Stream:
    global _shared
    if _seed is None:
        numbers: tuple[int, ...] = (torch.initial_seed(),)
    elif (worker := get_worker_info()) is not None and os.getpid() != _seeding_process:
        numbers = (_seed, worker.seed)  # Forked workers would all repeat their parent's draws.
    else:
        return _shared
    if _shared.numbers != numbers:
        _shared = _Stream(numbers)
    return _shared
