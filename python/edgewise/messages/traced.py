"""A reduce function in a traced program, which cannot group the nodes by their degrees.

The function runs once, on the stand-ins of `all_degrees`. Since the degrees are unknown, every node
keeps its row. One without messages repeats the work of another, so that it cannot bring NaN into a
gradient, and gets its initial value at the end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_exporting, is_jit_tracing, is_tracing, leave_compiler
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, Initializer, Scheme
from edgewise.fusion.calls import Call
from edgewise.messages.all_degrees import AllDegrees, unobserved
from edgewise.messages.mail import NODES, Degree, Mail, NeedsBuckets, Unknown
from edgewise.messages.segments import Segments
from edgewise.messages.udf import NodeBatch, NodeFunction, Rows
from edgewise.structure.relation import Relation


def reduce_traced(
    relation: Relation,
    func: NodeFunction,
    everyone: NodeBatch,
    initializers: dict[str | None, Initializer] | None,
    caller: str,
) -> dict[str, Tensor] | None:
    """What `func` gives for each destination, or None if the call is not being traced.

    Where `torch.compile` cannot trace `func` in this way, the result is None too.

    Args:
        relation: The edges.
        func: The reduce function.
        everyone: All destinations, with all messages.
        initializers: What fills the rows of nodes without messages.
        caller: The function's name, for errors.
    """
    if not is_tracing():
        return None
    segments = _Segments(relation)
    stand_in: Any = _Everyone(segments, everyone)
    try:
        with _AllDegrees(segments):
            results: dict[str, Any] = dict(func(stand_in))
        if not all(isinstance(mail, Mail) and mail.at == "v" for mail in results.values()):
            raise NeedsBuckets("it returns something that has no row for each node")
    except Exception as error:
        reason = (
            f"{caller} cannot be exported or traced with this reduce function, which must see one "
            "degree at a time. Along the mailbox, keep to sum, mean, max, min, var, std, softmax "
            "and products."
        )
        if not is_exporting():
            leave_compiler(reason)
            return None  # If the error is the function's own, a bucket raises it.
        if isinstance(error, (NeedsBuckets, TypeError, AttributeError, IndexError)):
            raise DGLError(f"{reason} The cause: {error}.") from error
        raise
    blank = Frame(0, relation.device, None, initializers)
    reduced = {}
    for name, mail in results.items():
        initial = blank.initial(name, mail.source, 0, relation.num_dst)
        reduced[name] = torch.where(segments.reached(initial), mail.source, initial)
        # Eager mode writes nothing if there are no edges.
        old = everyone.data.get(name)
        if isinstance(old, Tensor) and Scheme.of(old) == Scheme.of(initial):
            reduced[name] = torch.where(has_edges(relation), reduced[name], old)
    return reduced


def has_edges(relation: Relation) -> Tensor:
    """Whether there is any edge, as a tensor that a traced program computes when it runs."""
    return torch.ones((), dtype=torch.int64, device=relation.device) * relation.num_edges > 0


class _Degree(Degree):
    """Its one value is a tensor with the number for each node."""

    def combined(self, func: Callable[..., Any], *operands: object) -> Any:
        if any(isinstance(each, (Mail, Unknown)) for each in operands):
            return NotImplemented
        if any(isinstance(each, Tensor) and each.ndim for each in operands):
            raise NeedsBuckets("it combines the degree with a tensor that is not the mailbox's")
        numbers = [each.by_degree[0] if isinstance(each, Degree) else each for each in operands]
        return _Degree([unobserved(lambda: func(*numbers))])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object) -> Any:
        return self.combined(getattr(torch, ufunc.__name__), *inputs)


class _Segments(Segments):
    reaches_all = True

    def __init__(self, relation: Relation) -> None:
        self.relation = relation
        self.degrees = relation.degrees("v")
        nodes = torch.arange(relation.num_dst, device=relation.device)
        # Not the first edge's end: Triton reads a fixed position even of a tensor without rows.
        busiest = torch.nn.functional.pad(self.degrees, (0, 1)).argmax(0)
        self.receivers = torch.where(self.degrees > 0, nodes, busiest)
        self.degree = _Degree([self.own(self.degrees).clamp(min=1).double()])

    def own(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.receivers)

    def reached(self, like: Tensor) -> Tensor:
        """Whether each node has a message, shaped to broadcast over `like`."""
        return (self.degrees > 0).view(self.relation.num_dst, *[1] * (like.ndim - 1))

    def mail(self, tensor: Tensor, at: str) -> Mail:
        mail = Mail(tensor, at, self.degree)
        mail.tensor = tensor
        if is_jit_tracing():  # Its sizes are tensors, but those within a row never change.
            mail.shape = tuple(int(n) if isinstance(n, Tensor) else n for n in mail.shape)
        return mail

    def column(self, degree: Degree, like: Mail) -> Tensor:
        if not like.dtype.is_floating_point:
            raise NeedsBuckets("it combines the degree with integers")
        return (
            degree.by_degree[0].to(like.dtype).view(self.relation.num_dst, *[1] * (like.ndim - 1))
        )

    def reduction(self, mail: Mail, name: str) -> Tensor:
        messages = mail.source
        if name not in ("amax", "amin") or not (messages.requires_grad and torch.is_grad_enabled()):
            return self.reduce(messages, name.removeprefix("a"))
        # These two share the gradient evenly among equals.
        best = self.reduce(messages.detach(), name.removeprefix("a"))
        wins = (messages == self.spread(best)) & (messages.abs() < math.inf)
        shared = self.reduce(messages.masked_fill(~wins, 0), "sum")
        shared = shared / self.reduce(wins.to(best.dtype), "sum").clamp(min=1)
        return best + (shared - shared.detach())

    def variance(self, mail: Mail, correction: float) -> Tensor:
        offsets = mail.source - self.spread(self.reduction(mail, "mean"))
        freedom = (self.column(self.degree, mail) - float(correction)).clamp(min=0)
        return self.reduce(offsets * offsets, "sum") / freedom

    def deviation(self, mail: Mail, correction: float) -> Tensor:
        variance = self.variance(mail, correction)
        return variance.masked_fill(variance == 0, 1).sqrt().masked_fill(variance == 0, 0)


class _AllDegrees(AllDegrees):
    def _accepts(self, tensors: Sequence[Tensor]) -> bool:
        return True  # Tracers have subclasses of their own.

    def _rowwise(self, call: Call) -> object:
        """A change of shape is checked within a row, since the number of rows is unknown."""
        if call.name not in ("view", "reshape", "expand"):
            return super()._rowwise(call)
        mail, sizes = call.args
        lead = 2 if mail.at == "e" else 1
        inner, width = list(sizes[lead:]), math.prod(mail.shape[lead:])
        if not all(type(size) is int for size in inner):
            raise NeedsBuckets(f"it passes a size to {call.name}")
        if call.name == "expand":
            if len(sizes) != mail.ndim:
                raise NeedsBuckets("it expands to more dimensions")
            return self.segments.mail(mail.source.expand(*[-1] * lead, *inner), mail.at)
        if inner.count(-1) == 1:
            inner[inner.index(-1)] = width // -math.prod(inner)
        if math.prod(inner) != width:
            raise NeedsBuckets(f"its call of {call.name} mixes messages or nodes")
        return self.segments.mail(mail.source.reshape(*mail.source.shape[:lead], *inner), mail.at)


class _MailRows(Rows):
    def __init__(self, source: Mapping[str, Tensor], at: str, segments: _Segments) -> None:
        super().__init__(source, segments.degrees)
        self._at, self._segments = at, segments

    def _gather(self, name: str) -> Any:
        return unobserved(lambda: self._read(self._source[name]))

    def _read(self, rows: Tensor) -> Mail:
        if self._at == "e":
            return self._segments.mail(rows.unsqueeze(1), "e")
        return self._segments.mail(self._segments.own(rows), "v")


class _Everyone:
    def __init__(self, segments: _Segments, batch: NodeBatch) -> None:
        self.data = _MailRows(batch.data, "v", segments)
        self.mailbox = _MailRows(batch.mailbox, "e", segments)
        self.ntype = batch.ntype
        self._ids = _MailRows({"ids": batch.nodes()}, "v", segments)

    def nodes(self) -> Tensor:
        return self._ids["ids"]

    def batch_size(self) -> Unknown:
        return NODES
