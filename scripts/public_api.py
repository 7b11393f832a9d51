"""The public names, as people type them. The reference, its linter and its tests read this list."""

import importlib
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

# A name that several of these offer belongs to the first.
PACKAGES = """
    dgl dgl.function dgl.udf dgl.ops dgl.nn dgl.nn.functional dgl.metrics dgl.transforms dgl.sparse
    dgl.geometry dgl.sampling dgl.dataloading dgl.dataloading.negative_sampler dgl.graphbolt
    dgl.storages dgl.optim dgl.data dgl.data.utils dgl.distributed dgl.distributed.optim dgl.export
    dgl.cuda dgl.random dgl.utils
"""
# What `dgl.ops` gets only as a side effect of its star import.
STRAYS = {"Graph", "edge_messages", "reduce_messages", "relation_of"}


class Name(NamedTuple):
    path: str  # such as "dgl.nn.GATConv"
    value: Any


def is_ours(value: Any) -> bool:
    return (getattr(value, "__module__", None) or "").partition(".")[0] in ("edgewise", "dgl")


def offered_by(module: ModuleType) -> list[str]:
    """A package offers what it imports, and a single file only what it defines."""
    if hasattr(module, "__all__") or hasattr(module, "__path__"):
        return getattr(module, "__all__", dir(module))
    names = vars(module).items()
    return [name for name, value in names if getattr(value, "__module__", "") == module.__name__]


def public_names() -> list[Name]:
    """Each public function and class, once, under its first path."""
    found: dict[int, Name] = {}
    for path in PACKAGES.split():
        package = importlib.import_module(path)
        for name in offered_by(package):
            value = getattr(package, name)
            defined = inspect.isclass(value) or inspect.isroutine(value)
            if name.startswith("_") or name in STRAYS or not (defined and is_ours(value)):
                continue
            known = found.get(id(value))
            if known is None or (name == value.__name__ and not known.path.endswith(f".{name}")):
                found[id(value)] = Name(f"{path}.{name}", value)
    return list(found.values())


def members(owner: Name) -> Iterator[Name]:
    """The public methods and properties of a class, whichever of our classes defines them."""
    for name in dir(owner.value):
        defining = next((base for base in owner.value.__mro__ if name in vars(base)), None)
        if name.startswith("_") or not is_ours(defining):
            continue
        value = inspect.getattr_static(owner.value, name)
        if isinstance(value, property):
            yield Name(f"{owner.path}.{name}", value)
        elif inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
            yield Name(f"{owner.path}.{name}", getattr(owner.value, name))
