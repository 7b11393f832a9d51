"""Calls an op through torch's dispatcher, in the form that whatever is recording it can keep."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import (
    argument_types,
    is_dynamo_tracing,
    is_jit_tracing,
    is_onnx_exporting,
    script_function,
)

PLAIN_FORMS: dict[Any, Callable[..., Any]] = {}
"""For each op, a function of the same arguments that calls only ops of torch, or other ops here."""

# TorchScript knows a dtype by its number.
_SCRIPT_TYPES = {torch.int32: "3", torch.int64: "4"}


def call_op(op: Any, *args: Any) -> Any:
    """`op(*args)`, for an overload such as `torch.ops.edgewise.spmm.default`."""
    if is_dynamo_tracing():
        return op(*args)
    if is_onnx_exporting():
        return PLAIN_FORMS[op](*args)
    return _call_in_script(op, args) if is_jit_tracing() else op(*args)


def _call_in_script(op: Any, args: tuple[Any, ...]) -> Any:
    """The tracer would make constants of an op's integers, but it follows those of a script."""
    tensors: list[Tensor] = []

    def source_of(value: object, declared: str) -> str:
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(source_of(each, declared) for each in value)}]"
        if isinstance(value, Tensor):
            tensors.append(value)
            name = f"t{len(tensors) - 1}"
            return name if "Tensor" in declared else f"int({name})"
        if isinstance(value, float):
            return f"float('{value!r}')"
        return _SCRIPT_TYPES[value] if isinstance(value, torch.dtype) else repr(value)

    types = argument_types(op)
    call = f"torch.ops.{op.name().replace('::', '.')}({', '.join(map(source_of, args, types))})"
    names = ", ".join(f"t{i}" for i in range(len(tensors)))
    return script_function(f"def call({names}):\n    return {call}\n")(*tensors)
