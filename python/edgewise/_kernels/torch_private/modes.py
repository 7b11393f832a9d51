"""Says what is recording or transforming calls, and steps outside it."""

import contextlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling as is_dynamo_tracing

from edgewise._kernels.torch_private.lookup import has, private, unlisted

with contextlib.suppress(ImportError):
    import torch._guards

# The fallbacks send every call through torch's dispatcher, which is always right.
_transforms_active = private("_C._are_functorch_transforms_active", lambda: True)
_dispatch_modes = private("_C._len_torch_dispatch_stack", lambda: 1)
_jit_tracing = private("_C._is_tracing", torch.jit.is_tracing)
_has_storage = private("_C._has_storage", lambda _: False)
_is_zero_tensor = private("Tensor._is_zerotensor", lambda _: True)
has_function_mode: Callable[[], bool] = private("_C._is_torch_function_mode_enabled", lambda: True)
_SAYS_IF_EXPORTING = has("compiler._is_exporting_flag")
_IS_2_4 = torch.__version__.startswith("2.4.")
NO_TENSORS = frozenset({str, type(None), int, float, bool})  # `isinstance` is slow to say so
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_plain(*values: object) -> bool:
    """Whether the tensors are ordinary memory and nothing is recording or transforming calls."""
    if is_dynamo_tracing() or _transforms_active() or _dispatch_modes() or _jit_tracing():
        return False
    for value in values:
        kind = type(value)
        if kind in NO_TENSORS:
            continue
        if kind in _PLAIN_TYPES:
            tensor: Any = value
            if not _has_storage(tensor) or _is_zero_tensor(tensor) or tensor.is_neg():
                return False
        elif isinstance(value, torch.Tensor):
            return False
    return True


def is_tracing() -> bool:
    """Whether calls are being recorded as a program, which will run on other values and sizes.

    That is so under `torch.compile`, `torch.export`, `make_fx` and `torch.jit.trace`.
    """
    return is_dynamo_tracing() or is_traced_otherwise()


def is_traced_otherwise() -> bool:
    """Whether another tracer than that of `torch.compile` is at work.

    After a graph break the compiler runs the caller in Python, but still compiles each function
    that it calls. There `is_tracing` may say yes, and this does not.
    """
    if is_dynamo_tracing():
        return False
    if _jit_tracing():
        return True
    if not (_dispatch_modes() or has_function_mode()):
        return False
    return torch.compiler.is_compiling() or _has_tracing_mode()


def is_exporting() -> bool:
    """Whether the tracer at work cannot go back to Python for a step, as `torch.compile` can."""
    if is_dynamo_tracing():
        # Up to torch 2.11 the compiler answers every `torch.compiler.is_exporting()` with yes.
        return _SAYS_IF_EXPORTING and torch.compiler._is_exporting_flag
    return is_traced_otherwise()


def would_miss_native_work() -> bool:
    """Whether a tracer is at work that cannot see what native code writes to a tensor."""
    return is_dynamo_tracing() or _jit_tracing() or (_dispatch_modes() > 0 and _has_tracing_mode())


def _has_tracing_mode() -> bool:
    keys = unlisted._TorchDispatchModeKey
    return (
        unlisted._get_dispatch_mode(keys.PROXY) is not None
        or unlisted._get_dispatch_mode(keys.FAKE) is not None
        or torch._ops._get_dispatch_mode_pre_dispatch(keys.PROXY) is not None
    )


def is_jit_tracing() -> bool:
    return not is_dynamo_tracing() and _jit_tracing()


def is_onnx_exporting() -> bool:
    """Whether either of torch's ONNX exporters is recording calls."""
    if is_dynamo_tracing() or not (_dispatch_modes() or _jit_tracing()):
        return False
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def is_compiler_running() -> bool:
    """Whether torch's compiler is at work on this thread, if only to look at its inputs."""
    if torch._guards.CompileContext.try_get() is not None:
        return True
    # Export makes fakes of its inputs before it says that it has begun.
    frame, left = inspect.currentframe(), 12
    while frame is not None and left:
        if frame.f_globals.get("__name__") == "torch._subclasses.meta_utils":
            return True
        frame, left = frame.f_back, left - 1
    return False


def is_old_export_running() -> bool:
    """Whether this thread is in the `export` of torch 2.4, which takes no wrapper as an input."""
    stack = traceback.walk_stack(inspect.currentframe()) if _IS_2_4 else ()
    return any(frame.f_globals.get("__name__") == "torch.export._trace" for frame, _ in stack)


def in_forward_mode() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


def is_transformed() -> bool:
    """Whether forward mode or a torch.func transform is active."""
    return in_forward_mode() or _transforms_active()


def without_dispatch(even_modes: bool = False) -> contextlib.AbstractContextManager[None]:
    """Inside, torch's kernels take a subclass for the memory that it has.

    That also hides the calls from any dispatch mode, so by default it is not done under one.
    """
    if _dispatch_modes() and not even_modes:
        return contextlib.nullcontext()
    guard: Any = torch._C._DisableTorchDispatch
    return guard()


@contextlib.contextmanager
def outside_transforms() -> Iterator[None]:
    """Inside, no transform or mode of torch sees the ops, so their results are real tensors."""
    if not (_transforms_active() or _dispatch_modes() or has_function_mode() or _jit_tracing()):
        yield
        return
    from torch._functorch.pyfunctorch import temporarily_pop_interpreter_stack
    from torch.utils._python_dispatch import _disable_current_modes

    with contextlib.ExitStack() as stack:
        stack.enter_context(torch._C.DisableTorchFunction())
        stack.enter_context(_disable_current_modes())
        stack.callback(unlisted._set_tracing_state, torch._C._get_tracing_state())
        unlisted._set_tracing_state(None)
        while torch._C._functorch.peek_interpreter_stack() is not None:
            stack.enter_context(temporarily_pop_interpreter_stack())
        yield


@contextlib.contextmanager
def as_in_eager_mode() -> Iterator[None]:
    """Inside, no transform or dispatch mode sees the ops, and subclasses get their calls."""
    with contextlib.ExitStack() as stack:
        if not is_plain():
            stack.enter_context(outside_transforms())
        stack.enter_context(unlisted._EnableTorchFunction())
        yield
