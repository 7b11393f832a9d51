"""`edgewise.trace()`: what each op chose, and what it paid for."""

import contextlib
import inspect
import threading
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

import torch

from edgewise._kernels.backend import core


@dataclass
class Record:
    """One call of a primitive."""

    op: str
    """Its name and options, such as "spmm(mul, sum)"."""
    kernel: str
    """One of "cpu", "cuda" and "portable"."""
    isa: str
    """The CPU instruction set; empty for other kernels."""
    format: str = ""
    """The sparse formats that it read."""
    conversions: list[str] = field(default_factory=list)
    """Formats that it had to make, such as "coo -> csc"."""
    seconds: float = 0.0
    """Time on the host, conversions included. A GPU may still be working afterwards."""


@dataclass
class Note:
    """One decision of fusion."""

    outcome: str
    """One of "fused", "stored" (a tensor was forced into memory) and "buckets"."""
    what: str
    """The call, and what became of it."""
    line: str
    """The file and line of the caller's code, such as "model.py:42"."""


@dataclass(eq=False)
class Trace:
    """The records of a `trace()` block, in order. It prints as a table."""

    records: list[Record] = field(default_factory=list)
    fusion: list[Note] = field(default_factory=list)
    """What was fused, and what was not. It prints as a second table."""

    def __repr__(self) -> str:
        ops = [
            (r.op, r.format, r.kernel, r.isa, f"{r.seconds * 1e3:.3f}", "; ".join(r.conversions))
            for r in self.records
        ]
        text = _table([("op", "format", "kernel", "isa", "ms", "conversions"), *ops])
        if not self.fusion:
            return text
        notes = [(note.outcome, note.line, note.what) for note in self.fusion]
        return text + "\n\n" + _table([("fusion", "line", "what"), *notes])


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


# Shared by all threads, because torch runs the backward pass of GPU tensors on its own.
active: list[Trace] = []
_running = threading.local()
_LIBRARIES = ("edgewise", "torch", "contextlib")


@contextlib.contextmanager
def trace() -> Iterator[Trace]:
    """Records every graph op that runs inside the block, on any thread, backward passes included.

    It also notes what was fused, and which line of your code forced a tensor into memory.

    >>> g = dgl.graph(([0, 1], [2, 2]))
    >>> with dgl.trace() as calls:
    ...     total = dgl.ops.copy_u_sum(g, torch.ones(3, 4))
    >>> "spmm" in str(calls)
    True
    """
    result = Trace()
    active.append(result)
    try:
        yield result
    finally:
        active.remove(result)


@contextlib.contextmanager
def recording(op: str, device: torch.device, native: bool) -> Iterator[Record]:
    """Times an op. What it calls in turn is counted as its own work."""
    if outer := getattr(_running, "record", None):
        yield outer
        return
    kernel = device.type if native else "portable"
    record = _running.record = Record(op, kernel, core.isa() if kernel == "cpu" else "")
    start = time.perf_counter()
    try:
        yield record
    finally:
        _running.record = None
        record.seconds = time.perf_counter() - start
        for listener in active:
            listener.records.append(record)


def note_format(name: str) -> None:
    record = getattr(_running, "record", None)
    if record and name not in record.format:
        record.format = f"{record.format} {name}".strip()


def note_conversion(text: str) -> None:
    if record := getattr(_running, "record", None):
        record.conversions.append(text)


def note_fusion(outcome: str, what: str, frames: Iterable[tuple[FrameType, int]] = ()) -> None:
    """Adds a `Note` for the innermost of `frames` that is the user's; by default, of the stack."""
    line = ""
    for frame, number in frames or traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            line = f"{Path(frame.f_code.co_filename).name}:{number}"
            break
    for listener in active:
        listener.fusion.append(Note(outcome, what, line))
