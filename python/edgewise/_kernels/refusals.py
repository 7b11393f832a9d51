"""Refuses, by name, the calls that a traced program cannot hold.

Much of the library decides in Python or in native code what a graph's ids say. A tracer would fail
there with an error of its own, or worse, keep the example's answer. So wherever traced ids are
read, every module of ours that is at work must be one that was written for tracing. Looking at the
stack costs an eager call nothing, and a new module is refused until it is listed.
"""

import inspect
import sys
import traceback
from abc import ABCMeta
from types import FrameType, FunctionType
from typing import NoReturn

from edgewise._kernels.torch_private import (
    ON_TENSORS,
    compiler_takes_unknown_sizes,
    is_called_by_jit_trace,
    is_dynamo_tracing,
    is_traced_otherwise,
    leave_compiler,
    never_compile,
    run_while_compiling,
)
from edgewise.errors import DGLError

# Each name also stands for all that is below it. tests/export sends their calls down every route.
_TRACEABLE = """
    _deprecation export features function fusion nn ops
    _kernels.aggregate _kernels.attention _kernels.block_products _kernels.coalesce
    _kernels.concatenate _kernels.edge_softmax _kernels.extremes _kernels.layouts _kernels.linear
    _kernels.messages _kernels.op _kernels.point_ops _kernels.points _kernels.recorded
    _kernels.refusals _kernels.structure_ops _kernels.torch_private _kernels.typed_products
    _kernels.validate
    graph.batching graph.constructors graph.dglgraph graph.edge_data graph.element_views
    graph.flattening graph.homogeneous graph.initial graph.matrices graph.messaging graph.mutation
    graph.placement graph.readout graph.slicing graph.stacking graph.storage graph.topk
    messages.all_degrees messages.contractions messages.cross_type messages.mail messages.mailbox
    messages.relations messages.round messages.segments messages.traced messages.udf
    sparse.constructors sparse.elementwise sparse.entries sparse.flattening sparse.matrix
    sparse.products sparse.reductions sparse.sparse_product
    structure.batch_sizes structure.ids structure.membership structure.pairs.first_edges
    structure.pairs._first_edges_by_sorting structure.queries structure.relation structure.topology
    transforms.direction transforms.editing transforms.hops.line_graph
    transforms.hops._consecutive_edges transforms.module.base transforms.module.structure
    transforms.nearest transforms.radius transforms.rewiring transforms.self_loops
    transforms.weights.norm_by_dst
"""
_PREFIXES = tuple(f"edgewise.{name}." for name in _TRACEABLE.split())

_BEFOREHAND = "Call it before the model, and pass its result as an argument."


def check_traceable() -> None:
    """Refuse the running call if it is being traced, and is not written for that."""
    if not is_traced_otherwise():
        return  # The compiler goes back to Python for what it cannot trace.
    names = (f"{frame.f_globals['__name__']}.{frame.f_code.co_name}." for frame in _own_frames())
    if not all(name.startswith(_PREFIXES) for name in names):
        refuse()


def forbid_tracing(way_round: str = _BEFOREHAND) -> None:
    """Refuse the running call if it is being traced."""
    if is_dynamo_tracing():
        run_uncompiled(way_round)
    elif is_traced_otherwise():
        refuse(way_round)


def run_uncompiled(way_round: str = _BEFOREHAND) -> None:
    """Break the graph of `torch.compile`, for our reason and not for one of torch's own."""
    if is_dynamo_tracing():
        _keep_compiler_out()
        leave_compiler(f"What this call does depends on the values of its input. {way_round}")


@run_while_compiling
def _keep_compiler_out() -> None:
    """After a break it would compile such a call in pieces, for seconds, and fail on some."""
    for name in [name for name in list(sys.modules) if name.startswith("edgewise.")]:
        members = vars(sys.modules[name])
        classes = [each for each in members.values() if type(each) in (type, ABCMeta)]
        for each in [*members.values(), *(m for kind in classes for m in vars(kind).values())]:
            is_own = type(each) is FunctionType and each.__globals__ is members
            if is_own and not f"{name}.{each.__code__.co_name}.".startswith(_PREFIXES):
                never_compile(each.__code__)


def must_be_traced() -> bool:
    """For a call whose traced form is the slower one. A compiler that may break its graph does."""
    if not is_dynamo_tracing():
        if is_traced := is_traced_otherwise():
            check_traceable()
        return is_traced
    if compiler_takes_unknown_sizes():
        return True
    forbid_tracing()
    return False


def refuse(way_round: str = _BEFOREHAND) -> NoReturn:
    """Say that the call which the user made cannot be traced."""
    frame = next(f for f in _own_frames()[::-1] if "_deprecation" not in f.f_globals["__name__"])
    name = frame.f_code.co_name
    if name in ("forward", "__call__", "__init__") and "self" in frame.f_locals:
        name = type(frame.f_locals["self"]).__name__
        name = "edges" if name == "EdgeView" else name  # Users call it as `g.edges(...)`.
    elif name.startswith("__") and "self" in frame.f_locals:
        name = f"{type(frame.f_locals['self']).__name__}.{name}"
    raise DGLError(
        f"{name} cannot be exported or traced: what it does depends on the values of its input, "
        f"and a program would keep those of the example. {way_round}"
    )


def as_length(size: int, batch: object) -> int:
    """For the `__len__` of a batch of nodes or edges. Python makes a plain number of the result."""
    if type(size) is not int and is_traced_otherwise():
        raise DGLError(
            f"len({type(batch).__name__}) cannot be exported or traced: a program would keep the "
            "number of the example. Call its batch_size() instead."
        )
    return size


def explain_to_jit_trace(value: object) -> None:
    """For a `__repr__`. The tracer asks for one only to say that it cannot take the value."""
    if not is_dynamo_tracing() and is_called_by_jit_trace(_own_frames()[-1]):
        raise DGLError(
            f"torch.jit.trace takes and returns only tensors, and no {type(value).__name__}. "
            f"Trace {ON_TENSORS}, or use torch.export.export."
        )


def _own_frames() -> list[FrameType]:
    """From the caller outwards, as far as the first code that is not ours."""
    frames = []
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("edgewise."):
            break
        frames.append(frame)
    return frames
