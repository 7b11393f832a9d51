"""Questions about sizes that do not tie a traced program to its example.

A traced size is a `SymInt`, whose value may be unknown, or a tensor under `torch.jit.trace`. An
`if` on it would fail, or would hold the program to the branch that the example took.
"""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import (
    assume,
    assume_size,
    is_dynamo_tracing,
    is_jit_tracing,
    quieten_jit_tracer,
)

# Whether torch's compiler can trace a question about a size that it may not know.
_COMPILER_ASKS = torch.__version__ >= "2.8"
# Whether it tells a size of its example, without holding the program to that.
COMPILER_HINTS = torch.__version__ >= "2.12"


def is_certain(condition: Any) -> bool:
    """Whether a comparison of sizes holds for every input of the program, not just this one."""
    if type(condition) is bool and not is_dynamo_tracing():
        return condition
    if isinstance(condition, Tensor):
        return False
    if is_dynamo_tracing() and not _COMPILER_ASKS:
        return condition  # which holds the program to this answer
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(condition)


def in_example(size: Any) -> int:
    """The `size` in the call that is being compiled, as a hint. It needs `COMPILER_HINTS`."""
    from torch.fx.experimental.symbolic_shapes import optimization_hint

    return optimization_hint(size, fallback=0)


def differ(size: Any, other: Any) -> bool:
    """Whether two sizes that must be equal are not. A traced program checks that when it runs."""
    if type(size) is type(other) is int and not is_dynamo_tracing():
        return size != other
    if is_jit_tracing():
        quieten_jit_tracer()  # Nearly every call begins by comparing sizes.
    if isinstance(size, Tensor) or isinstance(other, Tensor) or not _COMPILER_ASKS:
        return size != other
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    if guard_or_false(size != other):
        return True
    assume(size == other)
    return False


def size_from(count: Tensor) -> Any:
    """A tensor's one integer, as a size that a traced program computes when it runs."""
    if is_jit_tracing():
        return count.long().reshape(())
    size = count.item()
    assume_size(size)
    return size


def largest(counts: Tensor, least: int = 0) -> Any:
    """The largest of `counts` and `least`, as such a size."""
    return size_from(torch.cat([counts, counts.new_full((1,), least)]).amax(0))


def arange(count: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The ids below `count`. Torch 2.4 loses track of a traced length unless the type is int64."""
    if type(count) is int and not is_dynamo_tracing():
        if count == 0:  # as for each type without edges in a minibatch
            return torch.empty(0, dtype=dtype, device=device)
        return torch.arange(count, dtype=dtype, device=device)
    return torch.arange(count, device=device).to(dtype)


def as_tensor(sizes: list[Any], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A vector of sizes. Unlike `torch.tensor(sizes)`, it is no constant of a traced program."""
    one = torch.ones(1, dtype=dtype, device=device)
    return torch.cat([one * size for size in sizes])
