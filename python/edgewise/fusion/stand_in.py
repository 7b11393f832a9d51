"""What our subclasses of Tensor share, so that torch's compiler takes them as inputs."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise.fusion.calls import Call

_Kind = TypeVar("_Kind", bound=Tensor)
# Questions that need no numbers.
_PROPERTIES = """shape dtype device ndim layout requires_grad is_leaf is_cpu is_cuda is_meta
    is_sparse is_nested is_quantized is_mkldnn nbytes itemsize retains_grad grad names"""
_METHODS = """size dim ndimension numel nelement stride element_size is_floating_point is_complex
    is_contiguous is_inference get_device __len__ __hash__"""
QUESTIONS = frozenset(
    [getattr(Tensor, name).__get__ for name in _PROPERTIES.split() if hasattr(Tensor, name)]
    + [getattr(Tensor, name) for name in _METHODS.split()]
    + [torch.numel, torch.is_floating_point, torch.is_complex]
)
_ASSIGNING = """__setitem__ __iadd__ __isub__ __imul__ __idiv__ __itruediv__ __ipow__ __imod__
    __ifloordiv__ __iand__ __ior__ __ixor__ __ilshift__ __irshift__"""
_ON_THE_OBJECT = "__get__ __set__ __delete__ __hash__ register_post_accumulate_grad_hook"


def is_in_place(name: str) -> bool:
    """Whether the function or method of this name changes its first argument."""
    return name in _ASSIGNING.split() if name.startswith("__") else name.endswith("_")


def concerns_the_object(name: str) -> bool:
    """Whether the method of this name inspects or changes its tensor, so that no alias will do."""
    is_private = name.startswith("_") and not name.startswith("__")
    return is_private or is_in_place(name) or name in _ON_THE_OBJECT.split()


def is_making_a_parameter() -> bool:
    """`nn.Parameter` insists that `detach` keeps the class of its tensor."""
    stack = itertools.islice(traceback.walk_stack(inspect.currentframe()), 8)
    return any(frame.f_code is torch.nn.Parameter.__new__.__code__ for frame, _ in stack)


class _Override(classmethod):
    """A `__torch_function__` that also acts when torch merely looks it up on a tensor."""

    def __get__(self, tensor: Any, kind: Any = None) -> Any:
        if tensor is not None and not private.is_dynamo_tracing():
            if private.is_jit_tracing():  # The trace notes each op's line, and checks that later.
                return private.NO_OVERRIDE
            # `to_dlpack` takes the address next, and calls nothing before that.
            if _names_to_dlpack(sys._getframe(1)):  # noqa: SLF001
                tensor.give_memory("to_dlpack")
        return super().__get__(tensor, kind)


def _names_to_dlpack(caller: FrameType) -> bool:
    code = caller.f_code
    if "to_dlpack" in code.co_names + code.co_varnames + code.co_freevars:
        return True
    return id(torch.to_dlpack) in map(id, map(caller.f_globals.get, code.co_names))


class _Unflatten(staticmethod):
    """Looking this up is the compiler's last step before it takes a tensor as an input."""

    def __get__(self, tensor: Any, kind: Any = None) -> Any:
        is_real = tensor is not None and not tensor.is_compilers_copy
        if is_real and private.is_old_export_running() and not tensor.requires_grad:
            private.become(tensor, tensor.numbers.detach())
        return super().__get__(tensor, kind)


class AsTensor(type(Tensor)):  # type: ignore[misc]
    """Keeps `isinstance(other, type(result))` true for any tensor, as `assert_close` needs."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class StandIn(Tensor):
    """To the compiler it is a wrapper around the ordinary tensor `numbers`, which does all work.

    A subclass gives `numbers`, and says what to do with calls from Python and from C++.
    """

    numbers: Tensor
    is_compilers_copy = False
    goes_first = False  # whether it gets a call ahead of the other subclasses among the operands

    def give_memory(self, _cause: str) -> None:
        """Makes sure that the tensor has an address."""

    def ordinary(self, _cause: str) -> Tensor:
        """An ordinary tensor with the same memory and history: if possible, this very object."""
        return self.numbers

    def as_subclass(self, cls: type[_Kind]) -> _Kind:
        """As for any tensor. Torch 2.4 would refuse the view that `__torch_dispatch__` makes."""
        return Tensor.as_subclass(stored(self, "as_subclass"), cls)

    @staticmethod
    def from_python(call: Call, types: Sequence[type]) -> object:
        """The result of a torch function or method, whose tensors are of these types."""
        raise NotImplementedError

    @staticmethod
    def from_cpp(call: Call) -> object:
        """The result of an op, below autograd."""
        return call.replaced(StandIn, lambda operand: operand.numbers).run()

    @_Override  # type: ignore[arg-type]
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if private.is_dynamo_tracing():
            with private.without_overrides():
                return func(*args, **(kwargs or {}))
        call = Call(getattr(func, "__name__", ""), func, tuple(args), kwargs or {})
        if _is_the_compilers(call):
            with private.without_overrides():
                return repr(args[0].numbers) if call.name == "__repr__" else call.run()
        if call.name == "untyped_storage" and (
            private.is_tracing() or private.is_compiler_running()
        ):
            # The compiler expects a wrapper to share its memory with no other tensor.
            return torch.UntypedStorage(args[0].numbers.untyped_storage().nbytes(), device="meta")
        first: Any = next((kind for kind in types if getattr(kind, "goes_first", False)), cls)
        return first.from_python(call, types)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: Any,
        _types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        call = Call(str(func.overloadpacket), func, tuple(args), kwargs or {})
        return (StandIn if _is_the_compilers(call) else cls).from_cpp(call)

    def __tensor_flatten__(self) -> tuple[list[str], type[StandIn]]:
        return ["numbers"], type(self)

    @_Unflatten
    def __tensor_unflatten__(
        inner: Mapping[str, Tensor], kind: type[StandIn], *_: object
    ) -> StandIn:
        numbers = inner["numbers"]
        wrapper = private.tensor_without_memory(kind, numbers, numbers.device)
        wrapper.numbers, wrapper.is_compilers_copy = numbers, True
        return wrapper


class Relabelled(StandIn):
    """An ordinary tensor that has been given another class, and may lose it at any time."""

    @functools.cached_property
    def numbers(self) -> Tensor:  # type: ignore[override]
        with private.without_overrides():
            return self.data

    def ordinary(self, _cause: str) -> Tensor:
        for name in ("numbers", "edgewise_relation", "edgewise_marks", "edgewise_end"):
            vars(self).pop(name, None)
        self.__class__ = Tensor  # type: ignore[assignment]
        return self

    @staticmethod
    def from_cpp(call: Call) -> object:
        """Only a dispatch mode that leaves subclasses to themselves leads here."""
        for operand in call.operands(Relabelled):
            Relabelled.ordinary(operand, call.name)
        return call.run()


def stored(tensor: Tensor, cause: str) -> Tensor:
    """The tensor as our kernels take it. `cause` tells a trace what needed its numbers."""
    kind = type(tensor)  # read once, since another thread may change it
    if issubclass(kind, StandIn) and not private.is_tracing():
        return kind.ordinary(cast(StandIn, tensor), cause)
    return tensor


def _is_the_compilers(call: Call) -> bool:
    # Another thread may make an operand ordinary at any moment.
    return any(getattr(each, "is_compilers_copy", False) for each in call.operands(StandIn))
