"""Every private name of torch that Edgewise uses, and the questions that they answer.

A torch that lacks one still imports. What needs the name then takes a slower path, or raises.
"""

import contextlib
import functools
import hashlib
import inspect
import itertools
import operator
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import MethodType
from typing import Any, TypeVar

import torch
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling as is_dynamo_tracing
from torch.fx._pytree import register_pytree_flatten_spec
from torch.utils import _pytree as pytree

from edgewise.errors import DGLError

with contextlib.suppress(ImportError):
    import torch._guards

__all__ = ["is_dynamo_tracing", "pytree"]

_Wrapper = TypeVar("_Wrapper", bound=torch.Tensor)

EXTENSION_FILE = torch._C.__file__


def _has(path: str) -> bool:
    try:
        operator.attrgetter(path)(torch)
    except AttributeError:
        return False
    return True


def _private(path: str, fallback: Callable[..., object] | None = None) -> Any:
    """`torch.<path>`; or else the `fallback`, or a function that says what is missing."""

    def refuse(*_: object) -> None:
        raise DGLError(f"This needs torch.{path}, which torch {torch.__version__} lacks.")

    return operator.attrgetter(path)(torch) if _has(path) else fallback or refuse


_unlisted: Any = torch._C  # for the names that torch's type stubs leave out
# The fallbacks send every call through torch's dispatcher, which is always right.
_transforms_active = _private("_C._are_functorch_transforms_active", lambda: True)
_dispatch_modes = _private("_C._len_torch_dispatch_stack", lambda: 1)
_jit_tracing = _private("_C._is_tracing", torch.jit.is_tracing)
_has_storage = _private("_C._has_storage", lambda _: False)
_is_zero_tensor = _private("Tensor._is_zerotensor", lambda _: True)
_below_autograd = _private("_C._AutoDispatchBelowAutograd")
_raw_stream = _private(
    "_C._cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
_COUNTS_WRITES = _has("Tensor._version")
_SAYS_IF_EXPORTING = _has("compiler.is_exporting")
_BREAKS_HAVE_REASONS = torch.__version__ >= "2.8"
_SIZES_ARE_MARKED = torch.__version__ < "2.9"
_IS_2_4 = torch.__version__.startswith("2.4.")
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

try:
    from torch._C import DispatchKey, DispatchKeySet, _ExcludeDispatchKeyGuard
    from torch._C._functorch import _add_batch_dim, _unwrap_batched, current_level
    from torch._functorch.utils import enable_single_level_autograd_function
    from torch.autograd.forward_ad import _set_fwd_grad_enabled
    from torch.autograd.function import _SingleLevelFunction

    # Unlike autograd.Function, this may be applied inside a kernel under torch.func.
    Function: Any = _SingleLevelFunction
    _BATCHED = DispatchKeySet(DispatchKey.FuncTorchBatched)
    HAS_TRANSFORM_HOOKS = True
except (ImportError, AttributeError):
    Function = torch.autograd.Function
    HAS_TRANSFORM_HOOKS = False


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
        return _SAYS_IF_EXPORTING and torch.compiler.is_exporting()
    return is_traced_otherwise()


def would_miss_native_work() -> bool:
    """Whether a tracer is at work that cannot see what native code writes to a tensor."""
    return _jit_tracing() or (_dispatch_modes() > 0 and _has_tracing_mode())


def _has_tracing_mode() -> bool:
    keys = _unlisted._TorchDispatchModeKey
    return (
        _unlisted._get_dispatch_mode(keys.PROXY) is not None
        or _unlisted._get_dispatch_mode(keys.FAKE) is not None
        or torch._ops._get_dispatch_mode_pre_dispatch(keys.PROXY) is not None
    )


def quieten_jit_tracer() -> None:
    """Under `torch.jit.trace` a size is a tensor, so each of our checks of a shape would warn.

    The calls that a trace cannot follow are refused instead. Torch filters its own modules alike.
    """
    warnings.filterwarnings("ignore", category=torch.jit.TracerWarning, module=r"edgewise\.")


def is_jit_tracing() -> bool:
    return not is_dynamo_tracing() and _jit_tracing()


def is_onnx_exporting() -> bool:
    """Whether either of torch's ONNX exporters is recording calls."""
    if is_dynamo_tracing() or not (_dispatch_modes() or _jit_tracing()):
        return False
    return "torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export()


def assume(condition: Any) -> None:
    """Tells a tracer that a comparison of sizes holds. Its program checks that when it runs."""
    torch._check(condition)


def assume_size(size: Any) -> None:
    """Tells a tracer that an integer which it cannot know may serve as a size."""
    if _SIZES_ARE_MARKED:
        torch._check_is_size(size)
    torch._check(size >= 0)


class knowing_operand_order(classmethod):
    """`classmethod` for the `__torch_function__` of a class that has `__matmul__`.

    Torch's compiler offers both `a @ tensor` and `tensor @ a` as `Tensor.matmul(tensor, a)`,
    because its table of reflected operators lacks this one. It looks for the method before it reads
    that table, so the entry is added here, and Edgewise need not import the compiler.
    """

    def __get__(self, *args: Any) -> Any:
        compiler = sys.modules.get("torch._dynamo.variables.builtin")
        if (table := getattr(compiler, "BUILTIN_TO_TENSOR_RFN_MAP", None)) is not None:
            table.setdefault(operator.matmul, torch.Tensor.__rmatmul__)
            knowing_operand_order.is_known = True
        return super().__get__(*args)

    is_known = False


def leave_compiler(reason: str) -> None:
    """Breaks the graph of `torch.compile`. Under `fullgraph=True` that is an error."""
    if is_dynamo_tracing() and _BREAKS_HAVE_REASONS:
        torch._dynamo.graph_break(reason)


def while_loop(is_unfinished: Callable[..., Any], step: Callable[..., Any], start: Any) -> Any:
    """A loop that an exported program keeps as a loop."""
    from torch._higher_order_ops.while_loop import while_loop

    return while_loop(is_unfinished, step, start)


def argument_types(op: Any) -> list[str]:
    return [str(argument.type) for argument in op._schema.arguments]


@functools.cache
def script_function(source: str) -> Callable[..., Any]:
    """The TorchScript function `call` that `source` defines, under a name that can be saved."""
    name = f"__torch__.edgewise.calls.call_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    unit = torch.jit.CompilationUnit(source)
    return _unlisted._create_function_from_graph(name, unit.call.graph.copy())


def register_container(
    kind: type,
    name: str,
    flatten: Callable[[Any], tuple[list[Any], Any]],
    unflatten: Callable[[Any, Any], Any],
    names_in: Callable[[Any], list[str]],
    to_json: Callable[[Any], Any],
    from_json: Callable[[Any], Any],
) -> None:
    """Lets tracers and transforms find the tensors in a `kind`, which files know by this `name`."""

    def flatten_with_keys(value: Any) -> tuple[list[Any], Any]:
        parts, context = flatten(value)
        return list(zip(_keys(names_in, context), parts, strict=True)), context

    def flatten_as(value: Any, expected: Any) -> list[Any]:
        parts, context = flatten(value) if isinstance(value, kind) else ([], type(value).__name__)
        if context != expected.context:
            raise DGLError(f"This program was traced with {expected.context}, but got {context}.")
        return parts

    register_pytree_flatten_spec(kind, flatten_as)
    pytree.register_pytree_node(
        kind,
        flatten,
        unflatten,
        serialized_type_name=name,
        to_dumpable_context=to_json,
        from_dumpable_context=from_json,
        flatten_with_keys_fn=flatten_with_keys,
    )


def children_by_key(container: object) -> dict[str, Any]:
    """The parts of an instance of a class from `register_container`."""
    flatten: Any = pytree.SUPPORTED_NODES[type(container)].flatten_with_keys_fn
    return {step.key: value for step, value in flatten(container)[0]}


@functools.lru_cache(maxsize=64)
def _keys(names_in: Callable[[Any], list[str]], context: Any) -> list[Any]:
    """An exported program asks for them on every call."""
    return list(map(pytree.MappingKey, names_in(context)))


def is_plain(*values: object) -> bool:
    """Whether the tensors are ordinary memory and nothing is recording or transforming calls."""
    if is_dynamo_tracing() or _transforms_active() or _dispatch_modes() or _jit_tracing():
        return False
    for value in values:
        kind = type(value)
        if kind is str or value is None:
            continue
        if kind in _PLAIN_TYPES:
            tensor: Any = value
            if not _has_storage(tensor) or _is_zero_tensor(tensor) or tensor.is_neg():
                return False
        elif isinstance(value, torch.Tensor):
            return False
    return True


def in_forward_mode() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


def is_transformed() -> bool:
    """Whether forward mode or a torch.func transform is active."""
    return in_forward_mode() or _transforms_active()


def apply_in_kernel(function: Any, *args: Any) -> Any:
    if not HAS_TRANSFORM_HOOKS:
        return function.apply(*args)
    with enable_single_level_autograd_function():
        return function.apply(*args)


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


def call_below_autograd(op: Callable[..., Any], *args: Any) -> Any:
    with _below_autograd():
        return op(*args)


@contextlib.contextmanager
def outer_derivatives_enabled() -> Iterator[None]:
    """A Function switches both gradient modes off, which would hide calls from outer levels."""
    if not HAS_TRANSFORM_HOOKS:
        yield
        return
    with torch.enable_grad(), _set_fwd_grad_enabled(True):
        yield


def forward_mode_enabled() -> contextlib.AbstractContextManager[None]:
    return _set_fwd_grad_enabled(True)


def call_unbatched(rule: Callable[..., Any], args: Sequence[Any]) -> Any:
    """Strips one vmap level from `args` and calls `rule(batch dimensions, *args)`.

    The rule's results have their batch in dimension 1.
    """
    level = current_level()
    pairs = [_unwrap_batched(a, level) if isinstance(a, torch.Tensor) else (a, None) for a in args]
    with _ExcludeDispatchKeyGuard(_BATCHED):
        result = rule([dim for _, dim in pairs], *(value for value, _ in pairs))
    if isinstance(result, tuple):
        return tuple(_add_batch_dim(part, 1, level) for part in result)
    return _add_batch_dim(result, 1, level)


def current_stream(cuda_index: int) -> int:
    """The cudaStream_t, at a tenth of the cost of making a torch.cuda.Stream."""
    return _raw_stream(cuda_index)


def is_warming_cuda_graphs(cuda_index: int) -> bool:
    """Whether the current stream is the one on which torch.compile prepares its CUDA graphs."""
    trees: Any = sys.modules.get("torch._inductor.cudagraph_trees")
    try:
        stream = trees.get_manager(cuda_index, create_if_none_exists=False).stream
    except (AttributeError, AssertionError):  # There is no manager, or none for this thread.
        return False
    return stream.cuda_stream == current_stream(cuda_index)


def assert_on_device(holds: torch.Tensor, message: str) -> None:
    """Has a GPU stop with an error, in stream order, unless the one boolean `holds`."""
    _private("_assert_async")(holds, message)


def version_of(tensor: torch.Tensor) -> int:
    """How many writes in place torch has counted. If it does not say, each answer differs."""
    return tensor._version if _COUNTS_WRITES else time.monotonic_ns()


def default_store() -> Any:
    """The store through which the ranks of the default process group met."""
    return _private("distributed.distributed_c10d._get_default_store")()


def runs_forward_alone(module: torch.nn.Module) -> bool:
    """Whether calling the module would do nothing but run its class's `forward`."""
    kinds = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
    # The compiler of torch 2.7 and before cannot trace vars(module).
    forward: Any = module.forward
    is_own = isinstance(forward, MethodType) and forward.__self__ is module
    return (
        is_own
        and forward.__func__ is type(module).forward
        and not any(
            getattr(module, f"_{kind}", True)
            or getattr(torch.nn.modules.module, f"_global_{kind}", True)
            for kind in kinds
        )
    )


def calls_forward_alone(module: torch.nn.Module) -> bool:
    """`runs_forward_alone`, and the module is not compiled either."""
    return runs_forward_alone(module) and getattr(module, "_compiled_call_impl", True) is None


def registered_member(module: torch.nn.Module, name: str, default: object) -> object:
    """The parameter, buffer or child of this name, found without running the module's code."""
    tables = (module._parameters, module._buffers, module._modules)
    return next((table[name] for table in tables if name in table), default)


# The rest is for tensor subclasses. Inside `without_overrides`, torch skips `__torch_function__`.
without_overrides: Callable[[], contextlib.AbstractContextManager[None]]
without_overrides = _private("_C.DisableTorchFunctionSubclass")
NO_OVERRIDE = _private("_C._disabled_torch_function_impl")
has_function_mode: Callable[[], bool] = _private("_C._is_torch_function_mode_enabled", lambda: True)
shares_memory: Callable[[torch.Tensor, torch.Tensor], bool] = _private("_C._is_alias_of")
_FOR_SUBCLASSES = """_C.DisableTorchFunctionSubclass _C.DisableTorchFunction
    _C._DisableTorchDispatch _C._is_torch_function_enabled _C._is_alias_of
    _C._swap_tensor_impl _C.TensorBase._use_count _C._disabled_torch_function_impl
    _C._set_throw_on_mutable_data_ptr _C._set_tracing_state _C._get_tracing_state
    _C._functorch.peek_interpreter_stack _C._autograd._saved_tensors_hooks_is_enabled
    _guards.CompileContext.try_get Tensor._make_wrapper_subclass
    autograd.Variable._execution_engine"""
# Without one of those no subclass is ever made, since nothing is fused while this is false.
overrides_apply: Callable[[], bool] = (
    torch._C._is_torch_function_enabled
    if all(map(_has, _FOR_SUBCLASSES.split()))
    else lambda: False
)


def without_dispatch(even_modes: bool = False) -> contextlib.AbstractContextManager[None]:
    """Inside, torch's kernels take a subclass for the memory that it has.

    That also hides the calls from any dispatch mode, so by default it is not done under one.
    """
    if _dispatch_modes() and not even_modes:
        return contextlib.nullcontext()
    guard: Any = torch._C._DisableTorchDispatch
    return guard()


def tensor_without_memory(
    kind: type[_Wrapper], like: torch.Tensor, device: torch.device
) -> _Wrapper:
    """An instance of `kind` with the sizes, strides and type of `like`."""
    make: Any = torch.Tensor._make_wrapper_subclass
    made = make(
        kind, like.shape, like.stride(), like.storage_offset(), dtype=like.dtype, device=device
    )
    # An extension that asks for its address gets an error, rather than a null pointer.
    torch._C._set_throw_on_mutable_data_ptr(made)
    return made


def is_compiler_running() -> bool:
    """Whether torch's compiler is at work on this thread, if only to look at its inputs."""
    if torch._guards.CompileContext.try_get() is not None:
        return True
    # Export makes fakes of its inputs before it says that it has begun.
    stack = itertools.islice(traceback.walk_stack(inspect.currentframe()), 12)
    return any(f.f_globals.get("__name__") == "torch._subclasses.meta_utils" for f, _ in stack)


def is_old_export_running() -> bool:
    """Whether this thread is in the `export` of torch 2.4, which takes no wrapper as an input."""
    stack = traceback.walk_stack(inspect.currentframe()) if _IS_2_4 else ()
    return any(frame.f_globals.get("__name__") == "torch.export._trace" for frame, _ in stack)


def is_held_by_python_alone(tensor: torch.Tensor) -> bool:
    """Whether no view, autograd node or running op refers to the tensor."""
    return _unlisted.TensorBase._use_count(tensor) == 1


def become(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    """Turns the object `tensor` into `other`, history included, unless C++ refers to it."""
    try:
        torch._C._swap_tensor_impl(tensor, other)
    except RuntimeError:  # The profiler, for one, keeps weak references.
        return False
    tensor.__class__, other.__class__ = other.__class__, tensor.__class__
    return True


def pulled_back(
    results: Sequence[torch.Tensor | None],
    inputs: Sequence[torch.Tensor],
    grads: Sequence[torch.Tensor],
    makes_graph: bool = False,
) -> Sequence[torch.Tensor | None]:
    """`torch.autograd.grad`, without its checks of shapes, which import sympy."""
    pairs = [
        (r, g) for r, g in zip(results, grads, strict=True) if r is not None and r.requires_grad
    ]
    if not inputs or not pairs:
        return [None] * len(inputs)
    roots, seeds = zip(*pairs, strict=True)
    engine = torch.autograd.Variable._execution_engine
    found: Any = engine.run_backward(
        roots, seeds, makes_graph, makes_graph, tuple(inputs), True, accumulate_grad=False
    )
    return found


def revive(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor that was found through a weak reference, made safe to use."""
    unchecked: Any = tensor
    if hasattr(unchecked, "_fix_weakref"):
        unchecked._fix_weakref()
    return tensor


def version(tensor: torch.Tensor) -> int:
    """How often the tensor was written to in place. Inference tensors do not count."""
    return 0 if tensor.is_inference() else version_of(tensor)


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
        stack.callback(_unlisted._set_tracing_state, torch._C._get_tracing_state())
        _unlisted._set_tracing_state(None)
        while torch._C._functorch.peek_interpreter_stack() is not None:
            stack.enter_context(temporarily_pop_interpreter_stack())
        yield


def has_saved_tensor_hooks() -> bool:
    """Whether something packs the tensors that are saved for backward, as a checkpoint does."""
    if hasattr(torch._C._autograd, "_top_saved_tensors_default_hooks"):
        return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    if not _unlisted._autograd._saved_tensors_hooks_is_enabled():
        return False
    try:
        torch._C._autograd._saved_tensors_hooks_disable("")
    except RuntimeError:
        return True
    finally:
        torch._C._autograd._saved_tensors_hooks_enable()
    return False


def packing_hook() -> Any:
    """The function that packs the tensors that are saved for backward, if torch says which."""
    hooks = _private("_C._autograd._top_saved_tensors_default_hooks", lambda _: None)(True)
    return None if hooks is None else hooks[0]


def wrap_recomputation(hook: Any, wrapper: Callable[..., None]) -> bool:
    """If `hook` is that of a checkpoint's first run, later runs become `wrapper(run, *args)`."""
    name = getattr(hook, "__module__", ""), getattr(hook, "__qualname__", "")
    if name != ("torch.utils.checkpoint", "_checkpoint_hook.__init__.<locals>.pack_hook"):
        return False
    cells = dict(zip(hook.__code__.co_freevars, hook.__closure__ or (), strict=True))
    frame: Any = cells["frame"].cell_contents if "frame" in cells else None
    if not hasattr(frame, "recompute_fn") or not _has("_C._EnableTorchFunction"):
        return False
    frame.recompute_fn = functools.partial(wrapper, frame.recompute_fn)
    return True


def ends_recomputation(error: Exception) -> bool:
    """Whether a checkpoint raised this, because it has all the tensors that it needs."""
    return type(error).__name__ == "_StopRecomputationError"


@contextlib.contextmanager
def as_in_eager_mode() -> Iterator[None]:
    """Inside, no transform or dispatch mode sees the ops, and subclasses get their calls."""
    with contextlib.ExitStack() as stack:
        if not is_plain():
            stack.enter_context(outside_transforms())
        stack.enter_context(_unlisted._EnableTorchFunction())
        yield


def gradients_in_use(ctx: Any) -> list[bool]:
    """For each tensor that a Function was given, whether this backward pass needs its gradient.

    `needs_input_grad` also names the weights, when forces are taken by the positions alone.
    """

    def is_in_use(node: object) -> bool:
        try:
            return bool(_unlisted._will_engine_execute_node(node))
        except (RuntimeError, AttributeError):  # It has no answer for a leaf that `grad` asks for.
            return True

    return [node is not None and is_in_use(node) for node, _ in ctx.next_functions]


def shared_storage(descriptor: int, size: int) -> torch.UntypedStorage:
    """The first `size` bytes of an open file, mapped so that torch can pass them to a process."""
    return _private("UntypedStorage._new_shared_fd_cpu")(descriptor, size)
