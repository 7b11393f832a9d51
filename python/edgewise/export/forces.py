"""Exports a model whose `forward` takes derivatives, as a force field does."""

from __future__ import annotations

import inspect
import warnings
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise._kernels.examples import set_apart
from edgewise._kernels.torch_private import any_size, pytree
from edgewise.errors import DGLError, DGLWarning

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    from edgewise._kernels.torch_private.guided_trace import Trace


def force_field(model: torch.nn.Module, *args: object) -> ExportedProgram:
    """Export a model that calls `torch.autograd.grad`, with its derivatives, as one program.

    The first dimension of every tensor may vary unless the model fixes it. Where the model branches
    on a value or on a size, the program follows the example, and raises an error for an input that
    would go the other way. A warning names those lines. It needs torch 2.8 or newer.

    Args:
        model: A module in evaluation mode. It returns a tensor, or a tuple or dict of them.
        *args: Example arguments: tensors and graphs, with at least two of everything that is to
            vary. The model runs on them once.

    Returns:
        A program for inference, which needs no autograd. `save_package` compiles it for C++.

    >>> class Springs(torch.nn.Module):
    ...     def forward(self, x):
    ...         x = x.detach().requires_grad_()
    ...         energy = dgl.radius_graph(x, 1.5, get_distances=True)[1].square().sum() / 4
    ...         return energy, -torch.autograd.grad(energy, x)[0]
    >>> program = dgl.export.force_field(Springs(), torch.rand(5, 1))
    >>> program.module()(torch.tensor([[0.0], [1.0], [9.0]]))[1].flatten()
    tensor([ 1., -1., -0.])
    """
    if torch.__version__ < "2.8":
        raise DGLError(f"force_field needs torch 2.8 or newer, but this is {torch.__version__}.")
    from edgewise._kernels.torch_private.guided_trace import trace  # slow to import

    if not isinstance(model, torch.nn.Module):
        raise DGLError(f"force_field: expected a torch.nn.Module, not a {type(model).__name__}.")
    set_apart(args, "force_field")
    tensors, structure = pytree.tree_flatten(args)
    for each in tensors:
        if not isinstance(each, Tensor):
            raise DGLError(
                f"force_field: the arguments must be tensors and graphs, but one is {each!r:.60}. "
                "Wrap the model in a module that supplies it."
            )
    with any_size():
        traced = trace(lambda given: model(*pytree.tree_unflatten(given, structure)), tensors)
    _report(traced)
    sizes = [{0: torch.export.Dim.AUTO} if is_free else None for is_free in traced.free_rows]
    names = _argument_names(model, args)
    with torch.no_grad(), any_size():
        return torch.export.export(
            _program(traced, names), args, dynamic_shapes=pytree.tree_unflatten(sizes, structure)
        )


def _report(traced: Trace) -> None:
    if traced.fixings:
        raise DGLError(
            "force_field: the program would serve only inputs of the example's size, since a size "
            f"or a value becomes a Python number here:{_lines(traced.fixings)}\n"
            "Use x.shape[0] in place of len(x), and tensor ops in place of loops over rows."
        )
    if traced.branches:
        warnings.warn(
            "force_field: the program will refuse inputs for which these lines branch otherwise "
            f"than for the example:{_lines(traced.branches)}",
            DGLWarning,
            stacklevel=3,
        )


def _lines(places: list[str]) -> str:
    return "".join(f"\n  {place}" for place in dict.fromkeys(places))


def _argument_names(model: torch.nn.Module, args: tuple[object, ...]) -> list[str]:
    names = list(inspect.signature(model.forward).bind(*args).arguments)
    return names if len(names) == len(args) else [f"arg{i}" for i in range(len(args))]


def _program(traced: Trace, names: list[str]) -> torch.nn.Module:
    """A module that runs the trace. The exporter names the inputs after its parameters."""

    class ForceField(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = traced.module

        def forward(self, *args: object) -> Any:
            return pytree.tree_unflatten(self.model(pytree.tree_leaves(args)), traced.results)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        forward.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            list(map(inspect.Parameter, ["self", *names], [kind] * (len(names) + 1)))
        )

    return ForceField()
