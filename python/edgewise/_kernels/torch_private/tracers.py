"""Tells torch's compiler and exporters what they cannot find out."""

import contextlib
import functools
import gc
import hashlib
import inspect
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, TypeVar

import torch
from torch.compiler import is_dynamo_compiling as is_dynamo_tracing

from edgewise._kernels.torch_private.lookup import unlisted

_Function = TypeVar("_Function", bound=Callable[..., object])

_BREAKS_HAVE_REASONS = torch.__version__ >= "2.8"
_SIZES_ARE_MARKED = torch.__version__ < "2.9"
# The modules whose functions start a trace, and what users call them.
_ENTRY_POINTS = {
    "torch.export": "torch.export",
    "torch.export._trace": "torch.export",
    "torch.fx.experimental.proxy_tensor": "make_fx",
}


def assume(condition: Any) -> None:
    """Tells a tracer that a comparison of sizes holds. Its program checks that when it runs."""
    torch._check(condition)


def assume_size(size: Any) -> None:
    """Tells a tracer that an integer which it cannot know may serve as a size."""
    if _SIZES_ARE_MARKED:
        torch._check_is_size(size)
    torch._check(size >= 0)


def any_size() -> contextlib.AbstractContextManager[Any]:
    """Keeps tracers from assuming that a size is at least 2. A cell may well hold one atom."""
    from torch.fx.experimental import _config

    if not hasattr(_config, "backed_size_oblivious"):
        return contextlib.nullcontext()
    return _config.patch(backed_size_oblivious=True)  # type: ignore[attr-defined]


def register_fake(library: torch.library.Library, name: str, rule: Callable[..., Any]) -> None:
    """`torch.library.register_fake`, without its slow search of all modules for the caller's."""
    full_name = f"{library.ns}::{name}"
    try:
        entry: Any = torch._library.simple_registry.singleton.find(full_name)
        entry.fake_impl.register(rule, __file__, lib=library)
    except (AttributeError, TypeError):
        torch.library.register_fake(full_name, rule, lib=library)


def leave_compiler(reason: str) -> None:
    """Breaks the graph of `torch.compile`. Under `fullgraph=True` that is an error."""
    if is_dynamo_tracing() and _BREAKS_HAVE_REASONS:
        torch._dynamo.graph_break(msg=reason)


def never_compile(code: CodeType) -> None:
    """Unless the compiler inlines it, this runs as it is. From torch 2.8, so does all it calls."""
    frames: Any = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
    elif hasattr(frames, "skip_code"):
        frames.skip_code(code)


def run_while_compiling(function: _Function) -> _Function:
    """The compiler runs it instead of tracing it. Torch's decorator would import the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@run_while_compiling
def compiler_takes_unknown_sizes() -> bool:
    """Whether `torch.compile` keeps a size that depends on values, as with `fullgraph=True`."""
    context: Any = torch._guards.TracingContext.get()
    return context.fake_mode.shape_env.allow_scalar_outputs


def while_loop(is_unfinished: Callable[..., Any], step: Callable[..., Any], start: Any) -> Any:
    """A loop that an exported program keeps as a loop."""
    from torch._higher_order_ops.while_loop import while_loop

    return while_loop(is_unfinished, step, start)


def quieten_jit_tracer() -> None:
    """Under `torch.jit.trace` a size is a tensor, so each of our checks of a shape would warn.

    The calls that a trace cannot follow are refused instead. Torch filters its own modules alike.
    """
    warnings.filterwarnings("ignore", category=torch.jit.TracerWarning, module=r"edgewise\.")


def is_called_by_jit_trace(frame: Any) -> bool:
    """Whether `torch.jit.trace` itself, or its C++, called the function that runs in `frame`."""
    return frame.f_back is not None and frame.f_back.f_globals.get("__name__") == "torch.jit._trace"


def example_being_traced() -> tuple[object, str] | None:
    """If the caller runs inside `torch.export` or `make_fx`: the example, and the tracer's name."""
    outermost, frame = None, inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__") in _ENTRY_POINTS and "args" in frame.f_code.co_varnames:
            outermost = frame
        frame = frame.f_back
    if outermost is None:
        return None
    example = outermost.f_locals.get("args"), outermost.f_locals.get("kwargs")
    return example, _ENTRY_POINTS[outermost.f_globals["__name__"]]


def argument_types(op: Any) -> list[str]:
    return [str(argument.type) for argument in op._schema.arguments]


@functools.cache
def script_function(source: str) -> Callable[..., Any]:
    """The TorchScript function `call` that `source` defines, under a name that can be saved."""
    name = f"__torch__.edgewise.calls.call_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    unit = torch.jit.CompilationUnit(source)
    return unlisted._create_function_from_graph(name, unit.call.graph.copy())


def set_example_inputs(program: Any, example: Any) -> None:
    """Replaces the (arguments, keywords) that an exported program keeps and saves."""
    program._example_inputs = example


@contextlib.contextmanager
def keeping_fake_tensors() -> Iterator[None]:
    """On torch 2.4, Python's collector may empty a fake tensor that a tracer still holds."""
    is_paused = torch.__version__ < "2.5" and gc.isenabled()
    if is_paused:
        gc.disable()
    try:
        yield
    finally:
        if is_paused:
            gc.enable()
