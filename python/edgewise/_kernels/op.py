"""Makes a class of rules into a torch op that works eagerly, under transforms and compiled."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from edgewise._kernels import plain, tracing
from edgewise._kernels import torch_private as private
from edgewise._kernels.backend import core, runs_natively
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.recorded import PLAIN_FORMS, call_op
from edgewise.errors import DGLError

_library = torch.library.Library("edgewise", "DEF")
_STRUCTURE = core.RELATION_ARGUMENTS
# An op may leave a format in its graph's cache, which the CUDA graphs of torch.compile would take
# for their own memory. With this tag, which torch has from 2.8, it runs between those graphs.
# Without it, it runs inside them and keeps nothing: see `may_keep_results`.
TAGS = [tag] if (tag := getattr(torch.Tag, "cudagraph_unsafe", None)) is not None else []


class Saved(Protocol):
    """Torch's record of one call, on which an op's `save` leaves what its `vjp` needs."""

    layouts: Layouts
    needs: tuple[bool, ...]  # which of the arguments after `layouts` want a gradient
    saved_tensors: tuple[Any, ...]

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...
    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: object) -> None: ...


class Op:
    """A primitive, called as `op(layouts, features, ...)`. An instance registers itself with torch.

    Its schema stands under its `name` in src/plan/op_schemas.cpp, where C++ reads it too.
    Subclasses give these rules. Each takes the op's arguments, unless said otherwise.

    - `allocate`: the uninitialised outputs. It also serves for tracing.
    - `portable`: the result in plain torch. `native`, if there is one: from the C++ kernels.
    - `save(ctx, output, *arguments)`, then `vjp(ctx, *output gradients)`, which returns one
      gradient for each argument after `layouts`, as far as the last tensor.
    - `jvp(output, tangents, *arguments)`, with zeros for missing tangents.
    - `vmap(dims, *arguments)`: the result with its batch in dimension 1. The default is a loop.

    A fused op gives `composite`, the same result from other ops, in place of `jvp`, `vmap` and
    `portable`. Without `vjp`, reverse mode goes through it too. Any other op has a function of its
    name in `plain`, for programs that run without Edgewise.
    """

    name: str

    allocate: Callable[..., Any]
    portable: Callable[..., Any]
    save: Callable[..., None]
    vjp: Callable[..., Sequence[Tensor | None]]
    jvp: Callable[..., Any]
    vmap: Callable[..., Any]
    native: Callable[..., Any]
    composite: Callable[..., Any]

    def __init__(self) -> None:
        self._is_fused = hasattr(self, "composite")
        self._has_native = hasattr(self, "native")
        if self._is_fused:
            self.portable = self.composite
        _library.define(core.op_schema(self.name), tags=TAGS)
        _library.impl(self.name, self._real_kernel, "CompositeExplicitAutograd")
        _library.impl(self.name, self._autograd_kernel, "Autograd")
        if private.HAS_TRANSFORM_HOOKS:
            _library.impl(self.name, self._vmap_kernel, "FuncTorchBatched")
        # torch.library.register_fake reads its caller's source file, which slows the import.
        _library.impl(self.name, self._meta_kernel, "Meta")
        self._dispatch = getattr(torch.ops.edgewise, self.name).default
        PLAIN_FORMS[self._dispatch] = self._plain_form

    def __call__(self, layouts: Layouts, *args: Any) -> Any:
        if not (private.is_plain(*args) and layouts.has_plain_ids):
            return call_op(self._dispatch, *layouts.flatten(), *args)
        # The dispatcher would cost more than a small graph's kernel.
        if not wants_derivative(*args):
            return self._run(layouts, *args)
        if self._needs_composite():
            return self.composite(layouts, *args)
        return _Derivatives.apply(self, self._run, layouts, *args)

    def _needs_composite(self) -> bool:
        return self._is_fused and (private.is_transformed() or not hasattr(self, "vjp"))

    def _run(self, layouts: Layouts, *args: Any) -> Any:
        native = self._has_native and runs_natively(args[0])
        compute = self.native if native else self.portable
        if not tracing.active:
            return compute(layouts, *args)
        options = ", ".join(a for a in args if isinstance(a, str) and len(a) > 1)
        with tracing.recording(
            f"{self.name}({options})".removesuffix("()"), layouts.device, native
        ):
            return compute(layouts, *args)

    def _real_kernel(self, *flat: Any) -> Any:
        # A portable rule may call other ops, which must not differentiate again.
        args = [a.detach() if isinstance(a, Tensor) else a for a in flat[_STRUCTURE:]]
        return self.run_in_program(flat[:_STRUCTURE], *args)

    def run_in_program(self, structure: Sequence[Any], *args: Any) -> Any:
        """The result on real tensors, for the relation that `structure` was flattened from."""
        result = self._run(Layouts.unflatten(structure, check_for=self.name), *args)
        # Compilers count on the strides that `allocate` promised.
        if isinstance(result, tuple):
            return tuple([part.contiguous() for part in result])
        return result.contiguous()

    def _plain_form(self, *flat: Any) -> Any:
        if self._is_fused:
            return self.composite(Layouts(*flat[:_STRUCTURE]), *flat[_STRUCTURE:])
        return getattr(plain, self.name)(plain.Edges(*flat[:_STRUCTURE]), *flat[_STRUCTURE:])

    def _meta_kernel(self, *flat: Any) -> Any:
        return self.allocate(Layouts(*flat[:_STRUCTURE]), *flat[_STRUCTURE:])

    def _autograd_kernel(self, *flat: Any) -> Any:
        args = flat[_STRUCTURE:]
        needs_derivative = wants_derivative(*args)
        if not needs_derivative and private.is_plain(*flat) and not flat[1].is_meta:
            # This saves a second trip through torch.
            return self.run_in_program(flat[:_STRUCTURE], *args)
        if private.is_onnx_exporting():  # of a program that was exported before
            return self._plain_form(*flat)
        if not needs_derivative:
            return private.call_below_autograd(self._dispatch, *flat)
        # A tracer would take the tensors of a relation that was found again for constants.
        structure = flat[:_STRUCTURE]
        layouts = Layouts(*structure) if private.is_tracing() else Layouts.unflatten(structure)
        if self._needs_composite():
            return self.composite(layouts, *args)
        if not hasattr(self, "vjp"):  # a backward pass that was traced into a program
            return self._plain_form(*flat)
        return private.apply_in_kernel(_Derivatives, self, self._redispatch, layouts, *args)

    def _redispatch(self, layouts: Layouts, *args: Any) -> Any:
        with private.outer_derivatives_enabled():
            return private.call_below_autograd(self._dispatch, *layouts.flatten(), *args)

    def _vmap_kernel(self, *flat: Any) -> Any:
        if self._is_fused:
            return self.composite(Layouts(*flat[:_STRUCTURE]), *flat[_STRUCTURE:])
        return private.call_unbatched(self._call_batch, flat)

    def _call_batch(self, dims: Sequence[int | None], *flat: Any) -> Any:
        if hasattr(self, "vmap") and all(dim is None for dim in dims[:_STRUCTURE]):
            return self.vmap(dims[_STRUCTURE:], Layouts(*flat[:_STRUCTURE]), *flat[_STRUCTURE:])
        pairs = list(zip(flat, dims, strict=True))
        size = next(value.shape[dim] for value, dim in pairs if dim is not None)
        results = [
            self._dispatch(
                *(value if dim is None else value.select(dim, i) for value, dim in pairs)
            )
            for i in range(size)
        ]
        if isinstance(results[0], tuple):
            return tuple(torch.stack(parts, 1) for parts in zip(*results, strict=True))
        return torch.stack(results, 1)


def define_op(
    name: str, kernel: Callable[..., Any], allocate: Callable[..., Any], plain: Callable[..., Any]
) -> Any:
    """Registers an op that takes no relation and has no derivatives, and returns it."""

    def above_autograd(*args: Any) -> Any:
        if private.is_onnx_exporting():  # of a program that was exported before
            return plain(*args)
        return private.call_below_autograd(op, *args)

    _library.define(core.op_schema(name), tags=TAGS)
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    _library.impl(name, above_autograd, "Autograd")
    private.register_fake(_library, name, allocate)
    op = getattr(torch.ops.edgewise, name).default
    PLAIN_FORMS[op] = plain
    return op


def wants_derivative(*args: object) -> bool:
    if private.in_forward_mode():
        return any(isinstance(a, Tensor) and a.is_floating_point() for a in args)
    if torch.is_grad_enabled():
        for arg in args:
            if type(arg) not in private.NO_TENSORS and getattr(arg, "requires_grad", False):
                return True
    return False


def batch_as_features(tensor: Tensor | None, dim: int | None) -> Tensor | None:
    """Makes vmap's batch the first feature dimension. Without one, that dimension broadcasts."""
    if tensor is None:
        return None
    return tensor.unsqueeze(1) if dim is None else tensor.movedim(dim, 1)


class _Derivatives(private.Function):
    """Applied to (op, what computes it, layouts, *arguments)."""

    @staticmethod
    def forward(
        ctx: Saved, op: Op, compute: Callable[..., Any], layouts: Layouts, *args: Any
    ) -> Any:
        output = compute(layouts, *args)
        ctx.op, ctx.layouts = op, layouts
        ctx.needs = ctx.needs_input_grad[3:]
        ctx.set_materialize_grads(False)
        op.save(ctx, output, *args)
        if private.in_forward_mode():
            outputs = output if isinstance(output, tuple) else (output,)
            ctx.constants = [None if isinstance(a, Tensor) else a for a in args]
            ctx.save_for_forward(*(a if isinstance(a, Tensor) else None for a in args), *outputs)
        return output

    @staticmethod
    def backward(ctx: Saved, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        found = () if all(grad is None for grad in grads) else ctx.op.vjp(ctx, *grads)
        return (None, None, None, *found, *[None] * (len(ctx.needs) - len(found)))

    @staticmethod
    def jvp(ctx: Saved, *given: Tensor | None) -> Any:
        if not private.HAS_TRANSFORM_HOOKS:
            raise DGLError(
                f"{ctx.op.name}: torch {torch.__version__} lacks what forward mode needs."
            )
        # Outer levels must see the rule's own derivatives, and this level must not.
        with private.forward_mode_enabled():
            saved = [t if t is None else unpack_dual(t).primal for t in ctx.saved_tensors]
            count = len(ctx.constants)
            args = [t if t is not None else a for t, a in zip(saved, ctx.constants, strict=False)]
            tangents = [
                torch.zeros_like(value) if tangent is None and value is not None else tangent
                for tangent, value in zip(given[3:], saved, strict=False)
            ]
            outputs = saved[count] if len(saved) == count + 1 else saved[count:]
            return ctx.op.jvp(outputs, tangents, ctx.layouts, *args)
