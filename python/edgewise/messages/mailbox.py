"""Runs a user-defined reduce function once for all degrees, where nobody can tell."""

from __future__ import annotations

import dis
import functools
import traceback
import weakref
from collections.abc import Mapping
from types import CodeType
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import tracing
from edgewise._kernels.backend import FLOATS
from edgewise._kernels.torch_private import ends_recomputation, is_dynamo_tracing, is_plain
from edgewise.features.frame import Frame, Initializer
from edgewise.fusion import switch
from edgewise.fusion.checkpoints import remembered
from edgewise.fusion.deferred import Deferred, expression_of
from edgewise.fusion.frozen import frozen
from edgewise.fusion.stand_in import StandIn
from edgewise.messages.all_degrees import REDUCTIONS, AllDegrees, unobserved
from edgewise.messages.bucketing import bucket_shapes
from edgewise.messages.mail import NODES, Mail, NeedsBuckets, Unknown
from edgewise.messages.purity import side_effect_of
from edgewise.messages.segments import Segments
from edgewise.messages.udf import NodeBatch, NodeFunction, Rows
from edgewise.ops.arguments import EXACT
from edgewise.structure.relation import Relation

# Functions whose attempt failed where it costs as much as the buckets that follow it.
_refused: weakref.WeakSet[CodeType] = weakref.WeakSet()


class _MailRows(Rows):
    """Features (`at` "v") or messages ("e"), each of which becomes a `Mail` when first read."""

    def __init__(self, source: Mapping[str, Tensor], at: str, segments: Segments) -> None:
        super().__init__(source, segments.receivers)
        self._at = at
        self._segments = segments

    def _gather(self, name: str) -> Any:
        return unobserved(lambda: self._read(self._source[name]))

    def _read(self, rows: Tensor) -> Mail:
        if not (isinstance(rows, StandIn) or is_plain(rows)) or rows.dtype not in FLOATS | EXACT:
            raise NeedsBuckets("it reads a subclass of Tensor, or a type that has no kernels")
        shaped = rows.unsqueeze(1) if self._at == "e" else self._segments.own(rows)
        mail = Mail(shaped, self._at, self._segments.degree, is_borrowed=True)
        mail.message = rows
        return mail


class _Everyone:
    """Stands for the `NodeBatch` of every bucket."""

    def __init__(self, segments: Segments, batch: NodeBatch) -> None:
        self.data = _MailRows(batch.data, "v", segments)
        self.mailbox = _MailRows(batch.mailbox, "e", segments)
        self.ntype = batch.ntype
        self._ids = _MailRows({"ids": batch.nodes()}, "v", segments)

    def nodes(self) -> Tensor:
        return self._ids["ids"]

    def batch_size(self) -> Unknown:
        return NODES


def reduce_at_once(
    relation: Relation,
    func: NodeFunction,
    everyone: NodeBatch,
    initializers: dict[str | None, Initializer] | None,
) -> dict[str, Tensor] | None:
    """What `reduce_by_degree` would give, or None if the function needs its buckets.

    Args:
        relation: The edges.
        func: The reduce function.
        everyone: All destinations, with a row for each edge in the mailbox.
        initializers: What fills the rows of nodes without messages.
    """
    if is_dynamo_tracing() or not switch.has_edges(relation, switch.LEAST_MAILBOX_EDGES or 1):
        return None
    if not switch.may_fuse(relation):
        return None
    code = getattr(func, "__code__", None)
    has_few_degrees = sum(degree > 0 for _, degree in bucket_shapes(relation)) <= switch.FEW_DEGREES
    is_in_vain = has_few_degrees and (
        not any(map(_is_pending, everyone.mailbox.values()))
        or remembered(("refused", code), lambda: code in _refused)
    )
    doubt = "there are few degrees" if is_in_vain else side_effect_of(func)
    if doubt is not None:
        if tracing.active:
            tracing.note_fusion("buckets", f"the reduce function runs for each degree: {doubt}")
        return None
    segments = Segments(frozen(relation, "v"), code is not None and _reduces_once(code))
    try:
        results = _run(segments, func, everyone)
    except Exception as error:
        if ends_recomputation(error):
            raise
        if has_few_degrees and code is not None:
            _refused.add(code)
        # The attempt has left no trace. If the error is the function's own, a bucket raises it.
        if tracing.active:
            frames = reversed(list(traceback.walk_tb(error.__traceback__)))
            tracing.note_fusion(
                "buckets", f"the reduce function runs for each degree: {error}", frames
            )
        return None
    if tracing.active:
        tracing.note_fusion("fused", "the reduce function ran once for all degrees")
    if segments.reaches_all and not initializers:
        return {
            name: rows.clone(memory_format=torch.contiguous_format)
            for name, rows in results.items()
        }
    frame = Frame(relation.num_dst, relation.device, None, initializers)
    frame.assign(results, segments.receivers)
    return frame.columns


@functools.lru_cache(maxsize=256)
def _reduces_once(code: CodeType) -> bool:
    """Whether it names one reduction, outside any loop or inner function."""
    steps = list(dis.get_instructions(code))
    names = [step.argval for step in steps if step.opcode in dis.hasname]
    repeats = any(step.opname in ("FOR_ITER", "MAKE_FUNCTION") for step in steps)
    return not repeats and sum(name in REDUCTIONS for name in names) == 1


def _is_pending(messages: Tensor) -> bool:
    return isinstance(messages, Deferred) and bool(
        expression_of(messages, messages.memory.relation)
    )


def _run(segments: Segments, func: NodeFunction, everyone: NodeBatch) -> dict[str, Tensor]:
    stand_in: Any = _Everyone(segments, everyone)
    with AllDegrees(segments):
        result = func(stand_in)
        if not isinstance(result, Mapping):
            raise NeedsBuckets("it does not return a dict")
        mails: dict[str, Any] = dict(result)
    if not all(isinstance(mail, Mail) and mail.at == "v" for mail in mails.values()):
        raise NeedsBuckets("it returns something that has no row for each node")
    return {name: mail.tensor for name, mail in mails.items()}
