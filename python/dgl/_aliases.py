"""Registers Edgewise's modules under DGL's paths. A new layer or data set needs no entry here."""

import importlib
import sys
from types import ModuleType

import edgewise

# DGL's further paths to a module of ours, and so to everything below it.
_ALSO_AT = {
    "dgl.nn.softmax": "dgl.nn.functional",
    "dgl.nn.pytorch": "dgl.nn",
    "dgl.dataloading.base": "edgewise.dataloading",
    "dgl.dataloading.dataloader": "edgewise.dataloading",
    "dgl.dataloading.pytorch": "edgewise.dataloading",
    "dgl.function.base": "dgl.function.builtin",
    "dgl.ops.edge_softmax": "edgewise.ops",
    "dgl.ops.gather_mm": "edgewise.ops",
    "dgl.ops.sddmm": "edgewise.ops",
    "dgl.ops.spmm": "edgewise.ops",
    "dgl.optim.pytorch": "dgl.optim",
    "dgl.transforms.functional": "dgl.transforms",
}


def _alias(path: str, original: str) -> None:
    for name, module in list(sys.modules.items()):
        if name == original or name.startswith(f"{original}."):
            sys.modules[path + name.removeprefix(original)] = module


def _install() -> None:
    edgewise._import_api()
    for name, value in vars(sys.modules["edgewise._api"]).items():
        if isinstance(value, ModuleType) and not name.startswith("_"):
            _alias(f"dgl.{name}", f"edgewise.{name}")
    for path, original in _ALSO_AT.items():
        _alias(path, original)
        parent, _, child = path.rpartition(".")
        vars(sys.modules[parent]).setdefault(child, sys.modules[original])  # a function may have it
    # Python sets an attribute when it first imports a submodule. With that over before the
    # functions of the same names are bound, a later import cannot replace them.
    for name in ("batch", "heterograph", "merge"):
        importlib.import_module(f"dgl.{name}")


_install()
