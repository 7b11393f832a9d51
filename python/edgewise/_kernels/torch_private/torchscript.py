"""Names the way round where TorchScript meets a graph. It offers no public hook for that."""

import inspect
import itertools
import traceback
from typing import Any

import torch
from torch.utils import _pytree as pytree

from edgewise._kernels.torch_private.lookup import has
from edgewise.errors import DGLError

ON_TENSORS = (
    "dgl.export.OnTensors(model, *args) on the values of dgl.export.named_tensors(model, *args)"
)
_refused: list[type] = []


def refuse_in_torchscript(kind: Any) -> None:
    """Has `torch.jit.script` and the older ONNX exporter say what to pass in place of a `kind`."""
    _refused.append(kind)
    kind._torchscript_modifier = _NoAnnotation()


class _NoAnnotation:
    """The script compiler reads this attribute of a class before it tries to compile that."""

    def __get__(self, instance: object, kind: type) -> None:
        callers = itertools.islice(traceback.walk_stack(inspect.currentframe()), 5)
        if any(frame.f_globals.get("__name__") == "torch.jit.annotations" for frame, _ in callers):
            raise DGLError(
                f"torch.jit.script cannot compile code that takes a {kind.__name__}. "
                f"Use torch.export.export, or run torch.jit.trace with {ON_TENSORS}."
            )


def _flatten_or_explain(values: object) -> Any:
    """What the older exporter calls on a model's arguments and results. Only its error changes."""
    try:
        return _flatten(values)
    except RuntimeError as error:
        for leaf in pytree.tree_leaves(values, is_leaf=lambda each: type(each) in _refused):
            if type(leaf) in _refused:
                raise DGLError(
                    "torch.onnx.export with dynamo=False takes and returns only tensors, and no "
                    f"{type(leaf).__name__}. Export {ON_TENSORS}."
                ) from error
        raise


if has("jit._trace._flatten"):
    _tracer: Any = torch.jit._trace
    _flatten, _tracer._flatten = _tracer._flatten, _flatten_or_explain
