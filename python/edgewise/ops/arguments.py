"""What every op checks: that it has one relation, and features that fit it and each other."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import FLOATS
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sizes import differ
from edgewise.errors import DGLError
from edgewise.structure.topology import Graph as Graph
from edgewise.structure.topology import Topology, topology_of

EXACT = frozenset({torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64})
COMPLEX = frozenset({torch.complex64, torch.complex128})
_ROWS = {"u": "source node", "v": "destination node", "e": "edge"}


def relation_of(graph: Graph | Topology | Layouts, caller: str) -> Layouts:
    """The one relation of `graph`, or an error in the name of `caller`."""
    return graph if isinstance(graph, Layouts) else topology_of(graph, caller).relation()


def check_choice(value: object, choices: Sequence[str], what: str, caller: str) -> None:
    if value not in choices:
        raise DGLError(f"{caller}: {what} must be one of {', '.join(choices)}, but is {value!r}.")


def describe(target: str, name: str | None = None) -> str:
    """Such as "edge feature 'w'"."""
    return f"{_ROWS[target]} feature" + (f" {name!r}" if name else "")


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def check_tensor(value: object, what: str, caller: str, may_be_complex: bool = False) -> None:
    if not isinstance(value, Tensor):
        raise DGLError(f"{caller}: {what} must be a torch tensor, but is {type(value).__name__}.")
    if value.layout != torch.strided:
        raise DGLError(f"{caller}: {what} has the layout {value.layout}. Call to_dense() on it.")
    is_known = value.dtype in FLOATS or value.dtype in EXACT
    if not (is_known or (may_be_complex and value.dtype in COMPLEX)):
        raise DGLError(
            f"{caller}: {what} is {type_name(value.dtype)}. Supported types are float16, "
            "bfloat16, float32, float64, the signed integers, uint8 and bool."
        )
    if value.ndim == 0:
        raise DGLError(f"{caller}: {what} is a scalar, but needs a first dimension of rows.")


def check_features(
    relation: Layouts,
    features: Any,
    target: str,
    caller: str,
    name: str | None = None,
    may_be_complex: bool = False,
) -> None:
    if (
        not isinstance(features, Tensor)
        or features.dtype not in FLOATS
        or features.layout != torch.strided
        or features.ndim == 0
    ):
        check_tensor(features, f"the {describe(target, name)}", caller, may_be_complex)
    if differ(features.shape[0], relation.count(target)):
        raise DGLError(
            f"{caller}: the {describe(target, name)} has {features.shape[0]} rows, "
            f"but the number of {_ROWS[target]}s is {relation.count(target)}."
        )
    if features.device != relation.device:
        raise DGLError(
            f"{caller}: the {describe(target, name)} is on {features.device} but the graph is on "
            f"{relation.device}. Move one of them with to()."
        )


def common_type(tensors: Sequence[Tensor], names: Sequence[str], caller: str) -> torch.dtype:
    """Integers and booleans promote as in torch. Floats of different widths need autocast."""
    dtype, owner = tensors[0].dtype, names[0]
    for tensor, name in zip(tensors, names, strict=True):
        if tensor.dtype == dtype:
            continue
        if dtype in FLOATS and tensor.dtype in FLOATS:
            device = tensor.device.type
            if torch.float64 in (dtype, tensor.dtype) or not _is_autocasting(device):
                raise DGLError(
                    f"{caller}: {name} is {type_name(tensor.dtype)} but {owner} is "
                    f"{type_name(dtype)}. Convert one of them, for example with .to({dtype})."
                )
            dtype = torch.get_autocast_dtype(device)
        elif dtype not in FLOATS:
            dtype, owner = torch.promote_types(dtype, tensor.dtype), name
    return dtype


def _is_autocasting(device: str) -> bool:
    return device != "meta" and torch.is_autocast_enabled(device)


def require_floats(features: Tensor, what: str, caller: str) -> None:
    if features.dtype not in FLOATS:
        raise DGLError(
            f"{caller}: {what} is not exact on {type_name(features.dtype)} features. "
            "Convert them first, for example with .float()."
        )
