"""Teaches torch's compiler the operator `@` on a class of ours.

Each change is made when the compiler first looks at the class, so Edgewise need not import it.
"""

import operator
import sys
from typing import Any

import torch

_BUILTINS = "torch._dynamo.variables.builtin"


class knowing_operand_order(classmethod):
    """`classmethod` for the `__torch_function__` of a class that has `__matmul__`.

    Torch's compiler offers both `a @ tensor` and `tensor @ a` as `Tensor.matmul(tensor, a)`,
    because its table of reflected operators lacks this one. It looks for the method before it reads
    that table, so the entry is added here.
    """

    def __get__(self, *args: Any) -> Any:
        compiler = sys.modules.get(_BUILTINS)
        if (table := getattr(compiler, "BUILTIN_TO_TENSOR_RFN_MAP", None)) is not None:
            table.setdefault(operator.matmul, torch.Tensor.__rmatmul__)
            knowing_operand_order.is_known = True
        return super().__get__(*args)

    is_known = False


def trace_matmul_between(kind: Any) -> None:
    """Has the compiler follow `a @ b` for two of a `kind`, for which it has no rule."""
    kind.__dataclass_fields__ = _AddingRule()


class _AddingRule:
    """An attribute that is never found. The compiler looks for it in each class that it meets."""

    def __get__(self, instance: object, kind: type) -> None:
        def call_matmul(_: Any, tracer: Any, a: Any, b: Any) -> Any:
            if all(isinstance(getattr(each, "value", None), kind) for each in (a, b)):
                return a.call_method(tracer, "__matmul__", [b], {})
            return None

        rules = getattr(sys.modules.get(_BUILTINS), "BuiltinVariable", None)
        if rules is not None and not hasattr(rules, "call_matmul"):
            rules.call_matmul = call_matmul
        raise AttributeError("__dataclass_fields__")
