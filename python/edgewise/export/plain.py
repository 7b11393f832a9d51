"""Exported programs that load and run without Edgewise."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from edgewise._kernels.recorded import PLAIN_FORMS
from edgewise._kernels.torch_private import keeping_fake_tensors, pytree, set_example_inputs
from edgewise.errors import DGLError
from edgewise.export.inputs import graph_tensors
from edgewise.graph.dglgraph import DGLGraph
from edgewise.sparse.matrix import SparseMatrix

if TYPE_CHECKING:
    from torch.export import ExportedProgram


def decompositions() -> dict[Any, Callable[..., Any]]:
    """A table that replaces each of Edgewise's ops with ops of torch.

    Returns:
        A `decomposition_table` for `make_fx`, or for `ExportedProgram.run_decompositions`.

    >>> torch.ops.edgewise.spmm.default in dgl.export.decompositions()
    True
    """
    return dict(PLAIN_FORMS)


def to_plain(program: ExportedProgram) -> ExportedProgram:
    """The same program in ops of torch alone, so that it loads without Edgewise.

    It stores a message for each edge, so on large graphs it is slower than `program`.

    Args:
        program: A result of `torch.export.export`.

    Returns:
        A program that takes and returns, in place of each graph, the dict that
        `graph_tensors` gives.

    >>> g, x = dgl.rand_graph(5, 9), torch.randn(5, 4)
    >>> plain = dgl.export.to_plain(torch.export.export(dgl.nn.SAGEConv(4, 2, "mean"), (g, x)))
    >>> plain.module()(dgl.export.graph_tensors(g), x).shape
    torch.Size([5, 2])
    """
    if not hasattr(program, "run_decompositions"):
        raise DGLError(
            f"to_plain: expected the result of torch.export.export, not a {type(program).__name__}."
        )
    with keeping_fake_tensors():
        plain = program.run_decompositions(decompositions())
    for i, entry in enumerate(plain.module_call_graph):
        if (signature := copy.copy(entry.signature)) is not None:
            signature.in_spec = _structure_with_dicts(signature.in_spec)
            signature.out_spec = _structure_with_dicts(signature.out_spec)
            plain.module_call_graph[i] = dataclasses.replace(entry, signature=signature)
    set_example_inputs(plain, _with_dicts(program.example_inputs))
    return plain


def _with_dicts(tree: Any) -> Any:
    def is_ours(value: object) -> bool:
        return isinstance(value, (DGLGraph, SparseMatrix))

    return pytree.tree_map(lambda x: graph_tensors(x) if is_ours(x) else x, tree, is_leaf=is_ours)


def _structure_with_dicts(structure: Any) -> Any:
    filled = pytree.tree_unflatten([0] * structure.num_leaves, structure)
    return pytree.tree_structure(_with_dicts(filled))
