"""A model's arguments, as the tensors that an exported program takes."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import children_by_key, pytree
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.sparse.matrix import SparseMatrix


def dynamic_shapes(*args: object) -> tuple[Any, ...]:
    """The `dynamic_shapes` that let a program take any numbers of nodes, edges and graphs.

    The first dimension of every tensor, in a graph or not, may then vary unless the model fixes it.
    Torch fixes a size that is 0 or 1 in the example, so give one with at least two of everything.

    Args:
        *args: The example arguments, in the order of the model's `forward`.

    Returns:
        A specification for `torch.export.export` or `torch.onnx.export`.

    >>> g, x = dgl.rand_graph(5, 9), torch.randn(5, 4)
    >>> shapes = dgl.export.dynamic_shapes(g, x)
    >>> model = dgl.nn.SAGEConv(4, 2, "mean")
    >>> program = torch.export.export(model, (g, x), dynamic_shapes=shapes, strict=False)
    >>> program.module()(dgl.rand_graph(7, 20), torch.randn(7, 4)).shape
    torch.Size([7, 2])
    """
    named: dict[int, object] = {}

    def rows_vary(value: object) -> dict[int, object] | None:
        if not isinstance(value, Tensor) or value.ndim == 0 or value.shape[0] < 2:
            return None
        if hasattr(torch.export.Dim, "AUTO"):
            return {0: torch.export.Dim.AUTO}
        # Older versions must be told which sizes are equal, and only the example can say.
        name = f"rows{len(named)}"
        return {0: named.setdefault(value.shape[0], torch.export.Dim(name, max=2**31 - 2))}

    return pytree.tree_map(rows_vary, args)


def graph_tensors(g: DGLGraph | SparseMatrix) -> dict[str, Tensor]:
    """The tensors that stand for a graph in an exported program, in the program's order.

    Args:
        g: The graph, or a sparse matrix.

    Returns:
        Its edges, sizes and features by name. docs/serving.md describes them.

    >>> g = dgl.graph(([0, 1], [1, 2]))
    >>> g.ndata["x"] = torch.ones(3, 4)
    >>> list(dgl.export.graph_tensors(g))
    ['src', 'dst', 'nodes', 'batch_num_nodes', 'batch_num_edges', 'ndata_x']
    """
    if not isinstance(g, (DGLGraph, SparseMatrix)):
        raise DGLError(f"graph_tensors: expected a graph, but got {type(g).__name__}.")
    return _distinct(children_by_key(g))


def named_tensors(model: torch.nn.Module, *args: object) -> dict[str, Tensor]:
    """The tensors among a model's arguments, in the order in which an exported program takes them.

    Args:
        model: The model, whose `forward` gives the first part of each name.
        *args: Its arguments.

    Returns:
        Each tensor under a name that suits the `input_names` of an ONNX file.

    >>> g, x = dgl.rand_graph(5, 9), torch.randn(5, 4)
    >>> names = list(dgl.export.named_tensors(dgl.nn.SAGEConv(4, 2, "mean"), g, x))
    >>> names[:3], names[-1]
    (['graph_src', 'graph_dst', 'graph_nodes'], 'feat')
    """
    arguments = dict(inspect.signature(model.forward).bind(*args).arguments)
    named: dict[str, Tensor] = {}
    for path, value in pytree.tree_flatten_with_path(arguments)[0]:
        if isinstance(value, Tensor):
            name = "_".join(str(step).strip("[]'.") for step in path)
            named[name if name not in named else f"{name}_{len(named)}"] = value
    return _distinct(named)


def _distinct(named: dict[str, Tensor]) -> dict[str, Tensor]:
    """A tracer takes one tensor under two names for one input, so the second gets a view."""
    first = {id(value): name for name, value in reversed(named.items())}
    return {
        name: value.view_as(value) if torch.is_tensor(value) and first[id(value)] != name else value
        for name, value in named.items()
    }


class OnTensors(torch.nn.Module):
    """A model that takes and returns graphs, as one that takes and returns only tensors.

    `torch.jit.trace` and the older ONNX exporter need that. Its arguments are the values of
    `named_tensors`, and it returns a tensor or a flat tuple of them.

    Args:
        model: The model.
        *args: Example arguments. They fix the graphs' types and feature names, and every argument
            that is no tensor.

    >>> g, x = dgl.rand_graph(5, 9), torch.randn(5, 4)
    >>> model = dgl.nn.SAGEConv(4, 2, "mean")
    >>> tensors = tuple(dgl.export.named_tensors(model, g, x).values())
    >>> dgl.export.OnTensors(model, g, x)(*tensors).shape
    torch.Size([5, 2])
    """

    def __init__(self, model: torch.nn.Module, *args: object) -> None:
        super().__init__()
        self.model, self.training = model, model.training
        leaves, self._structure = pytree.tree_flatten(args)
        self._constants = {i: each for i, each in enumerate(leaves) if not isinstance(each, Tensor)}

    def forward(self, *tensors: Tensor) -> Tensor | Sequence[Tensor]:
        """Run the model.

        Args:
            *tensors: The values of `named_tensors`.

        Returns:
            The tensors of the model's result, or the only one.
        """
        count = self._structure.num_leaves
        if len(tensors) + len(self._constants) != count:
            raise DGLError(
                f"OnTensors: the example had {count - len(self._constants)} tensors, but this call "
                f"has {len(tensors)}. Pass the values of dgl.export.named_tensors(model, *args)."
            )
        given = iter(tensors)
        leaves = [self._constants[i] if i in self._constants else next(given) for i in range(count)]
        result = self.model(*pytree.tree_unflatten(leaves, self._structure))
        found = [each for each in pytree.tree_leaves(result) if each is not None]
        return found[0] if len(found) == 1 else tuple(found)
