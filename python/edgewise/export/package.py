"""Compiles an exported program into a package that C++ can run on graphs.

A compiled program takes a flat list of tensors, and trusts their types and sizes. So the package
gets notes, all text, from which src/libtorch/io/model_inputs.cpp picks and checks them:

    edgewise.version, edgewise.arguments    the version of these notes, and the number of arguments
    edgewise.input.N.name                   what errors call the N-th tensor
    edgewise.input.N.argument, .key         where it is: the argument, and its key or place in that
    edgewise.input.N.role, .type, ...       "tensor", or which part of a graph it is
    edgewise.input.N.dtype, .dims, ...      its type, and the range and symbol of each size
    edgewise.output.N                       the name of the N-th result
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise._kernels.torch_private import any_size, pytree
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.flattening import flatten

if TYPE_CHECKING:
    from torch.export import ExportedProgram

_Notes = dict[str, object]
_LARGEST_SIZE = 2**63 - 1


def save_package(
    program: ExportedProgram,
    path: str | os.PathLike[str],
    inductor_configs: Mapping[str, Any] | None = None,
) -> None:
    """Compile a program with AOTInductor, for `edgewise::ExportedModel` in C++.

    Python loads the package with `torch._inductor.aoti_load_package`. It needs torch 2.6 or newer
    and a C++ compiler, and the package runs only with the version of torch that compiled it.

    Args:
        program: A result of `torch.export.export` or of `force_field`. Each of its arguments is a
            tensor, a graph, a dict of tensors or a list of graphs, and none is passed by keyword.
        path: The file to write, whose name ends in ".pt2". It is replaced once it is whole.
        inductor_configs: Options for `torch._inductor.aoti_compile_and_package`. By default, none.

    >>> g, x = dgl.rand_graph(5, 9), torch.randn(5, 4)
    >>> program = torch.export.export(dgl.nn.SAGEConv(4, 2, "mean"), (g, x))
    >>> dgl.export.save_package(program, "model.pt2")  # doctest: +SKIP
    """
    if torch.__version__ < "2.6":
        raise DGLError(f"save_package needs torch 2.6 or newer, but this is {torch.__version__}.")
    from torch._inductor import aoti_compile_and_package

    if not isinstance(program, torch.export.ExportedProgram):
        raise DGLError(
            "save_package: expected the result of torch.export.export, "
            f"not a {type(program).__name__}."
        )
    path = Path(path)
    if path.suffix != ".pt2" or not path.parent.is_dir():
        raise DGLError(f"save_package: '{path}' must be a .pt2 file in a folder that exists.")
    configs = dict(inductor_configs or {})
    if torch.__version__ < "2.12" and _is_on_gpu(program):
        # Its grids of two dimensions divide by zero, and so crash, on a graph without edges.
        configs.setdefault("triton.max_tiles", 1)
    notes = {f"edgewise.{key}": str(value) for key, value in _notes(program)}
    configs["aot_inductor.metadata"] = {**configs.get("aot_inductor.metadata", {}), **notes}
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, _sizes_of(program):
        whole = str(Path(folder, path.name))
        aoti_compile_and_package(program, package_path=whole, inductor_configs=configs)
        Path(whole).replace(path)


def _sizes_of(program: ExportedProgram) -> contextlib.AbstractContextManager[Any]:
    """`any_size`, unless an older torch would then fail on slices that export took as known."""
    free = [bounds for symbol, bounds in program.range_constraints.items() if str(symbol)[0] == "s"]
    is_usual = all(bounds.lower >= 2 for bounds in free)
    return contextlib.nullcontext() if is_usual and torch.__version__ < "2.12" else any_size()


def _is_on_gpu(program: ExportedProgram) -> bool:
    examples = pytree.tree_leaves(program.example_inputs)
    return any(isinstance(each, Tensor) and each.is_cuda for each in examples)


def _notes(program: ExportedProgram) -> Iterator[tuple[str, object]]:
    args, keywords = program.example_inputs
    if keywords:
        raise DGLError(f"save_package: export with {list(keywords)} by position, not by keyword.")
    yield from {"version": 1, "arguments": len(args)}.items()
    nodes = {node.name: node for node in program.graph.nodes}
    places = [{"argument": i, **each} for i, value in enumerate(args) for each in _places(value)]
    examples = pytree.tree_leaves(args)
    for i, name in enumerate(program.graph_signature.user_inputs):
        if not examples[i].is_contiguous():
            raise DGLError(f"save_package: export with an example whose {name} is contiguous.")
        own = {"name": name, **places[i], **_shape(program, nodes[name].meta["val"], str(name))}
        yield from ((f"input.{i}.{key}", value) for key, value in own.items())
    results = program.call_spec.out_spec
    tree = pytree.tree_unflatten([torch.empty(0)] * results.num_leaves, results)
    paths: list[tuple[Any, Any]] = pytree.tree_flatten_with_path(tree)[0]
    for i, (steps, _) in enumerate(paths):
        yield f"output.{i}", ".".join(str(*dataclasses.astuple(step)) for step in steps) or "0"


def _places(argument: object) -> list[_Notes]:
    """For each tensor of an argument, how C++ finds it."""
    if isinstance(argument, Tensor):
        return [{"role": "tensor"}]
    if isinstance(argument, DGLGraph):
        return _graph_places(argument)
    if isinstance(argument, dict) and all(isinstance(each, Tensor) for each in argument.values()):
        return [{"role": "tensor", "key": key} for key in argument]
    if isinstance(argument, (list, tuple)) and all(isinstance(g, DGLGraph) for g in argument):
        return [
            {**place, "key": i, "graphs": len(argument)}
            for i, g in enumerate(argument)
            for place in _graph_places(g)
        ]
    raise DGLError(
        "save_package: each argument must be a tensor, a graph, a dict of tensors or a list of "
        f"graphs, but one is {argument!r:.60}. Wrap the model in a module that supplies it."
    )


def _graph_places(g: DGLGraph) -> list[_Notes]:
    """In the order of `flatten`."""
    outline = flatten(g)[1]
    if outline.attributes or outline.scattered:
        raise DGLError(
            "save_package: a graph in C++ has no attributes of its own, and no batch with mixed "
            "rows. Export with an example that has neither."
        )
    sources = outline.num_srctypes or 0
    nodes: list[_Notes] = [
        {"type": name, "side": "src" if i < sources else "dst"}
        for i, name in enumerate(outline.ntypes)
    ]
    edges: list[_Notes] = [{"srctype": u, "type": e, "dsttype": v} for u, e, v in outline.etypes]
    places = [
        *({**each, "role": end} for each in edges for end in ("src", "dst")),
        *({**each, "role": "nodes"} for each in nodes),
        *({**each, "role": "batch"} for each in nodes + edges),
        *(
            {**each, "role": "edata" if "srctype" in each else "ndata", "feature": name}
            for each, names in zip(nodes + edges, outline.features, strict=True)
            for name in names
        ),
    ]
    whole = {
        "kind": "block" if g.is_block else "graph",
        "ntypes": len(nodes),
        "etypes": len(edges),
        "types": f"{list(outline.ntypes)} and {list(outline.etypes)}",
    }
    return [{**place, **whole} for place in places]


def _shape(program: ExportedProgram, tensor: Tensor, name: str) -> _Notes:
    # C++ knows a type by the name in "torch.FloatTensor".
    dtype = torch.empty(0, dtype=tensor.dtype, device="cpu").type()[len("torch.") : -len("Tensor")]
    notes: _Notes = {"dtype": dtype, "device": tensor.device.type, "dims": tensor.dim()}
    for dim, size in enumerate(tensor.shape):
        formula: Any = size.node.expr if isinstance(size, torch.SymInt) else size
        if not getattr(formula, "free_symbols", None):
            notes |= {f"least.{dim}": int(formula), f"most.{dim}": int(formula)}
            continue
        offset, symbol = formula.as_coeff_Add()
        if not symbol.is_symbol:
            raise DGLError(
                f"save_package: dimension {dim} of {name} is {formula}, which C++ cannot check. "
                "Reshape the input, so that each size is free or fixed."
            )
        bounds = program.range_constraints[symbol]
        # Torch assumes that a free size is at least 2, but its programs take 0 and 1 too.
        least = 0 if bounds.lower <= 2 else bounds.lower
        notes |= {
            f"symbol.{dim}": symbol,
            f"offset.{dim}": offset,
            f"least.{dim}": least + offset,
            f"most.{dim}": min(bounds.upper + offset, _LARGEST_SIZE),
        }
    return notes
