"""The source of Edgewise's random numbers.

Every random call takes one key, and each of its draws is a function of that key and a counter, so
results do not depend on the number of threads. Keys come from torch's generator until `seed` is
called, and from that seed afterwards. `_keys.py` has both sources.
"""

import contextlib
import itertools
import math
import operator
import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from edgewise import _keys
from edgewise._kernels.devices import tensor_of
from edgewise._kernels.refusals import check_traceable, run_uncompiled
from edgewise.errors import DGLError
from edgewise.structure.ids import as_count

__all__ = ["choice", "get_rng_state", "next_key", "seed", "set_rng_state", "stream"]


class _Scope(threading.local):
    keys: Iterator[int] | None = None


_scope = _Scope()


def seed(val: int) -> None:
    """Make sampling, shuffles and random graphs repeatable, without seeding torch.

    Args:
        val: An integer of 64 bits.

    >>> dgl.seed(1)
    >>> first = dgl.rand_graph(10, 5).edges()[0]
    >>> dgl.seed(1)
    >>> first.equal(dgl.rand_graph(10, 5).edges()[0])
    True
    """
    try:
        number = operator.index(val)
    except TypeError:
        number = None
    if number is None or not -(2**63) <= number < 2**64:
        raise DGLError(f"seed: the seed must be an integer of 64 bits, not {val!r}.")
    _keys.seeded = _keys.SeededKeys(number if number < 2**63 else number - 2**64)


def get_rng_state() -> Tensor:
    """How far the draws since `seed` have got. Save it beside `torch.get_rng_state()`.

    >>> state = dgl.random.get_rng_state()
    >>> dgl.random.set_rng_state(state)
    """
    numbers = [] if _keys.seeded is None else _keys.seeded.numbers()
    return torch.tensor(numbers, dtype=torch.int64, device="cpu")


def set_rng_state(state: Tensor) -> None:
    """Go on from an earlier point. A state from before any `seed` makes draws follow torch again.

    Args:
        state: A result of `get_rng_state`.

    >>> dgl.seed(1)
    >>> state = dgl.random.get_rng_state()
    >>> first = dgl.random.choice(100, 3)
    >>> dgl.random.set_rng_state(state)
    >>> first.equal(dgl.random.choice(100, 3))
    True
    """
    is_vector = isinstance(state, Tensor) and state.dtype == torch.int64 and state.dim() == 1
    if not is_vector or (len(state) > 0 and (len(state) < 3 or len(state) % 2 == 0)):
        raise DGLError(f"set_rng_state: expected a result of get_rng_state, not {state!r:.60}.")
    _keys.seeded = _keys.SeededKeys.from_numbers(state.tolist()) if len(state) else None


def next_key(*, per_rank: bool = False, follows_torch: bool = False) -> int:
    """A fresh key of 63 bits.

    Args:
        per_rank: Whether the ranks of torch.distributed get different keys from one torch seed.
            Samples for training want that; a graph or a split that all ranks build does not.
            Default: False.
        follows_torch: Whether rewinding torch's generator repeats the key even after `seed`. That
            is for the draws that DGL makes with torch or numpy. Default: False.

    Returns:
        The key, as an integer.

    >>> dgl.random.next_key() != dgl.random.next_key()
    True
    """
    check_traceable()
    run_uncompiled("It draws random numbers. Call it before the model, and pass its result.")
    if _scope.keys is not None:
        return next(_scope.keys)
    if _keys.seeded is None:
        key = _keys.torch_keys.next()
    elif follows_torch:
        key = _keys.seeded.tied_to_torch()
    else:
        return _keys.seeded.next()
    return _keys.of_this_rank(key) if per_rank else key


@contextlib.contextmanager
def stream(key: int, *counters: int) -> Iterator[None]:
    """A context in which this thread's draws depend only on its arguments.

    Args:
        key: Any integer, such as one from `next_key`.
        counters: More integers, such as the number of a batch.

    Yields:
        Nothing. Use it in a `with` statement.

    >>> with dgl.random.stream(7):
    ...     first = dgl.random.choice(100, 3)
    >>> with dgl.random.stream(7):
    ...     print(first.equal(dgl.random.choice(100, 3)))
    True
    """
    numbers = tuple(map(operator.index, (key, *counters)))
    outer, _scope.keys = _scope.keys, (_keys.derived(*numbers, i) for i in itertools.count())
    try:
        yield
    finally:
        _scope.keys = outer


def generator() -> np.random.Generator:
    """A numpy generator for one call."""
    return np.random.default_rng(next_key())


def choice(
    a: int | ArrayLike,
    size: int | Sequence[int],
    replace: bool = True,
    prob: ArrayLike | None = None,
) -> Tensor:
    """Draw rows of a tensor, or integers.

    Args:
        a: The tensor, or the number that the integers lie below.
        size: The shape of the draws.
        replace: Whether one may be drawn again. Default: True.
        prob: A weight for each. The weights need not add up to 1. By default all are as likely.

    Returns:
        The draws, in the shape `size`, followed by that of a row if `a` is a tensor.

    >>> dgl.random.choice(5, 5, replace=False).sort().values
    tensor([0, 1, 2, 3, 4])
    """
    source = tensor_of(a) if not isinstance(a, int) and np.ndim(a) else None
    population = as_count(a, "a", "choice") if source is None else len(source)
    sizes = [size] if isinstance(size, int) else np.ravel(size).tolist()
    shape = [as_count(n, "size", "choice") for n in sizes]
    chances = None if prob is None else _chances(prob, population)
    available = population if chances is None else np.count_nonzero(chances)
    wanted = math.prod(shape)
    if wanted > available and (available == 0 or not replace):
        raise DGLError(f"choice: cannot draw {wanted} from {available} with replace={replace}.")
    if wanted == 0:
        drawn = np.empty(0, np.int64)
    elif chances is not None:
        drawn = generator().choice(population, wanted, replace, chances)
    else:
        drawn = (
            generator().integers(population, size=wanted)
            if replace
            else _distinct(population, wanted)
        )
    ids = torch.from_numpy(drawn.reshape(shape)).long()
    return ids if source is None else source[ids.to(source.device)]


def _distinct(population: int, count: int) -> np.ndarray:
    """`count` distinct integers below `population`, in memory that grows with `count` alone."""
    # Beyond a fiftieth of the population, numpy shuffles an array of all of it.
    if population // 50 < count < population // 4:
        return draw_until(population, count, replace=False)
    return generator().choice(population, count, replace=False)


def draw_until(
    population: int,
    count: int,
    replace: bool,
    accepts: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """Uniform integers by rejection. The caller makes sure that most draws are kept.

    Args:
        population: The number that they lie below.
        count: How many.
        replace: Whether one may be drawn again.
        accepts: Gives the mask of those to keep among some ascending draws.
    """
    random, found = generator(), np.empty(0, np.int64)
    while len(found) < count:
        more = np.sort(random.integers(population, size=count - len(found)))
        found = np.concatenate([found, more if accepts is None else more[accepts(more)]])
        if not replace and len(found):
            found.sort(kind="stable")  # which merges the two runs
            found = found[np.append(True, found[1:] != found[:-1])]
    random.shuffle(found)
    return found


def _chances(prob: ArrayLike, population: int) -> np.ndarray:
    weights = torch.as_tensor(prob, dtype=torch.float64, device="cpu").detach().numpy()
    if weights.shape != (population,):
        raise DGLError(f"choice: prob has shape {weights.shape}, but must be ({population},).")
    total = weights.sum()
    if not ((weights >= 0).all() and np.isfinite(total)):
        raise DGLError("choice: probabilities must be finite and not negative.")
    return weights / (total or 1)
