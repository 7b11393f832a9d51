"""Looks inside a `torch.nn.Module` without running its code."""

from collections.abc import Mapping
from types import MethodType
from typing import Any

import torch
from torch.nn.modules import module as all_modules

# The names of a module's own hooks, and of those for all modules.
_HOOKS = [
    (f"_{kind}", f"_global_{kind}")
    for kind in ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
]


def runs_forward_alone(module: torch.nn.Module) -> bool:
    """Whether calling the module would do nothing but run its class's `forward`."""
    # The compiler of torch 2.7 and before cannot trace vars(module).
    forward: Any = module.forward
    is_own = isinstance(forward, MethodType) and forward.__self__ is module
    if not (is_own and forward.__func__ is type(module).forward):
        return False
    for own, shared in _HOOKS:
        if getattr(module, own, True) or getattr(all_modules, shared, True):
            return False
    return True


def linear_parameters(module: torch.nn.Module) -> tuple[Any, Any]:
    """The weight and bias of a linear map, without the slow `Module.__getattr__` if possible."""
    own = module._parameters
    if "weight" in own and "bias" in own:
        return own["weight"], own["bias"]
    return module.weight, module.bias


def children_of(module: torch.nn.Module) -> Mapping[str, Any]:
    """The module's children by name."""
    return module._modules


def is_compiled(module: torch.nn.Module) -> bool:
    """Whether the module's own `compile` may have been called."""
    return getattr(module, "_compiled_call_impl", True) is not None


def registered_member(module: torch.nn.Module, name: str, default: object) -> object:
    """The parameter, buffer or child of this name, found without running the module's code."""
    tables = (module._parameters, module._buffers, module._modules)
    return next((table[name] for table in tables if name in table), default)
