"""Decides from its code whether running a function can leave any trace.

A reduce function is promised one call for each degree. It may get a single call instead, or one
call more, only if nobody could tell. So it must store into no attribute or outer variable, and
all that it can reach must be harmless: numbers, tensors, torch's row-wise functions, and other
functions and modules of this kind. Whatever is in doubt counts as a side effect.

Writes to tensors and random numbers depend on arguments, so `AllDegrees` stops them as they come.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import math
from collections.abc import Mapping
from types import FunctionType, MethodType, ModuleType

import numpy as np
import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_compiled, registered_member, runs_forward_alone
from edgewise.fusion import rowwise
from edgewise.messages.bytecode import CHANGES, Path, summary_of

_VALUES = (bool, int, float, str, type(None), type(...), range, torch.dtype, torch.device)
_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_BUILTINS = """abs all any bool dict enumerate float int len list max min range reversed round sum
    tuple zip AssertionError KeyError NotImplementedError RuntimeError TypeError ValueError"""
_HARMLESS = frozenset(
    [*rowwise.NAMES, *(getattr(builtins, name) for name in _BUILTINS.split())]
    + [function for name, function in vars(math).items() if callable(function) and name[0] != "_"]
)
# Attributes that may be read from a value that is not known beforehand.
_QUESTIONS = """mailbox data nodes batch_size ntype shape size dim ndim dtype device values indices
    keys items get T t expand_as"""
_READS = frozenset([*rowwise.NAMES.values(), *_QUESTIONS.split()])
_USUAL_SPECIALS = frozenset(["__init__", "__repr__", "__setstate__", "__getstate__"])
_MISSING = object()


def side_effect_of(func: object) -> str | None:
    """What makes `func` unsafe to call another number of times, or None if nothing does."""
    try:
        _Search().check(func)
    except _Doubt as doubt:
        return str(doubt)
    return None


class _Doubt(Exception):
    pass


class _Search:
    """Visits all that a function can reach."""

    def __init__(self) -> None:
        self.seen: dict[tuple[int, int], object] = {}
        self.modules: list[nn.Module] = []
        self.attributes: set[str] = set()  # those read from values that are not known beforehand
        self.reaches_container = False
        self.changes_containers = False

    def check(self, func: object) -> None:
        self.value(func, "the function")
        # Such a value may be one of the modules, and what its attribute holds may lead to more.
        done = 0
        while done != (done := len(self.modules) + len(self.attributes)):
            for module in list(self.modules):
                for name in list(self.attributes):
                    if (found := _attribute(module, name)) is not _MISSING:
                        self.value(found, name)
        if unknown := self.attributes - _READS - CHANGES:
            raise _Doubt(f"it uses .{min(unknown)}")
        if self.reaches_container and (self.changes_containers or self.attributes & CHANGES):
            raise _Doubt("it may change a list or dict that outlives it")

    def value(self, value: object, name: str) -> None:
        """Something that the code may call, pass on or compute with."""
        kind = type(value)
        if (
            kind in _VALUES
            or kind in (Tensor, nn.Parameter)
            or isinstance(value, (np.number, np.ufunc))
        ):
            return
        if isinstance(value, MethodType):
            self.function(value.__func__, value.__self__, name)
        elif isinstance(value, nn.Module):
            self.module(value, name)
        elif kind in (tuple, list, dict, torch.Size) or kind is functools.partial:
            self.container(value, name)
        elif not (callable(value) and kind.__hash__ is not None and value in _HARMLESS):
            self.function(value, _MISSING, name)

    def is_new(self, value: object, owner: object = None) -> bool:
        key = id(value), id(owner)
        return key not in self.seen and self.seen.setdefault(key, (value, owner)) is not None

    def container(self, value: object, name: str) -> None:
        if isinstance(value, functools.partial):
            items = [value.func, *value.args, *value.keywords.values()]
        else:
            assert isinstance(value, (tuple, list, dict))
            items = [*value, *value.values()] if isinstance(value, dict) else list(value)
            self.reaches_container |= not isinstance(value, tuple)
        if self.is_new(value):
            for item in items:
                self.value(item, name)

    def module(self, module: nn.Module, name: str) -> None:
        if not self.is_new(module):
            return
        self.modules.append(module)
        if is_compiled(module) or not runs_forward_alone(module):
            raise _Doubt(f"{name} has hooks, or a forward that was replaced")
        if type(module) in _CONTAINERS:
            self.reaches_container = True
            for child in module.children():
                self.value(child, type(child).__name__)
        elif _has_special_methods(type(module)):
            raise _Doubt(f"{name} has special methods")
        else:
            self.value(module.forward, name)

    def function(self, func: object, owner: object, name: str) -> None:
        """`owner` is the first argument, if that is bound."""
        if not isinstance(func, FunctionType) or summary_of(func.__code__).is_refused:
            raise _Doubt(f"{name} may have side effects")
        if not self.is_new(func, owner):
            return
        code, summary = func.__code__, summary_of(func.__code__)
        cells = zip(code.co_freevars, func.__closure__ or (), strict=True)
        known = {variable: _content(cell) for variable, cell in cells}
        if owner is not _MISSING:
            if not code.co_argcount:
                raise _Doubt(f"{name} may have side effects")
            known[code.co_varnames[0]] = owner
        if changed := summary.assigned & known.keys():
            raise _Doubt(f"it assigns to {min(changed)}")
        self.changes_containers |= summary.changes_containers
        for default in (*(func.__defaults__ or ()), *(func.__kwdefaults__ or {}).values()):
            self.value(default, f"a default of {name}")
        for path in summary.paths:
            scopes = (func.__globals__, vars(builtins)) if path.is_global else (known,)
            self.path(path, scopes)

    def path(self, path: Path, scopes: tuple[Mapping[str, object], ...]) -> None:
        name, attributes = path.variable, list(path.attributes)
        scope = next((scope for scope in scopes if name in scope), None)
        if scope is not None:
            value = scope[name]
            while attributes and (found := _attribute(value, attributes[0])) is not _MISSING:
                value, name = found, attributes.pop(0)
            self.value(value, name)
        self.attributes.update(attributes)


def _content(cell: object) -> object:
    try:
        return cell.cell_contents  # type: ignore[attr-defined]
    except ValueError:  # The variable has no value yet.
        return None


def _attribute(owner: object, name: str) -> object:
    """The attribute of a module or a plain object, found without running any of its code."""
    if isinstance(owner, ModuleType):
        return vars(owner).get(name, _MISSING)
    if isinstance(owner, (Tensor, tuple, list, dict, np.generic, *_VALUES)):
        return _MISSING
    if isinstance(type(owner).__getattribute__, FunctionType):
        raise _Doubt(f"reading .{name} runs code")
    found = inspect.getattr_static(owner, name, _MISSING)
    if found is _MISSING:
        return registered_member(owner, name, _MISSING) if isinstance(owner, nn.Module) else found
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, FunctionType):
        return getattr(owner, name)
    if hasattr(type(found), "__get__"):
        raise _Doubt(f"reading .{name} runs code")
    return found


def _has_special_methods(kind: type) -> bool:
    """Whether calling, indexing or computing with such a module could run more than `forward`."""
    return any(
        name.startswith("__")
        and name not in _USUAL_SPECIALS
        and isinstance(member, FunctionType)
        and not name.startswith("__annotate")
        for base in kind.__mro__
        if base not in nn.Module.__mro__
        for name, member in vars(base).items()
    )
