"""Messages between two ranks: a note in JSON, and tensors. Nothing is ever pickled."""

import contextlib
import json
import threading
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.distributed.raw_tensors import as_bytes, description, from_description

REQUEST, REPLY, _UNUSED = 0, 1, 2**30  # tags


class Message(NamedTuple):
    note: Any = None
    tensors: Sequence[Tensor] = ()


def sever(group: Any) -> None:
    """End every wait in a gloo group, on all ranks. It closes its links when a wait times out."""
    if group is not None and group.size() > 1:
        with contextlib.suppress(RuntimeError):
            never_sent = group.recv([torch.empty(1)], (group.rank() + 1) % group.size(), _UNUSED)
            never_sent.wait(timedelta(milliseconds=1))


class Link:
    """The connection to one other rank of a gloo group. Its failures are RuntimeErrors."""

    def __init__(self, group: Any, rank: int, timeout: timedelta) -> None:
        self._group, self._rank, self._timeout = group, rank, timeout
        self._sending = (threading.Lock(), threading.Lock())
        self.bytes_sent = 0

    def send(self, tag: int, message: Message) -> None:
        text = json.dumps([message.note, [description(each) for each in message.tensors]]).encode()
        head = [torch.tensor([len(text)]), torch.frombuffer(bytearray(text), dtype=torch.uint8)]
        parts = [as_bytes(each) for each in (*head, *message.tensors) if each.numel()]
        with self._sending[tag]:
            self._finish([self._group.send([part], self._rank, tag) for part in parts])
            self.bytes_sent += sum(part.numel() for part in parts)

    def receive(self, tag: int) -> Message:
        (length,) = self._fill(tag, [torch.empty(1, dtype=torch.int64)])
        (text,) = self._fill(tag, [torch.empty(int(length), dtype=torch.uint8)])
        note, described = json.loads(text.numpy().tobytes())
        kinds = map(from_description, described)
        return Message(note, self._fill(tag, [torch.empty(s, dtype=t) for t, s in kinds]))

    def _fill(self, tag: int, tensors: list[Tensor]) -> list[Tensor]:
        parts = [as_bytes(each) for each in tensors if each.numel()]
        self._finish([self._group.recv([part], self._rank, tag) for part in parts])
        return tensors

    def _finish(self, transfers: list[Any]) -> None:
        for transfer in transfers:
            transfer.wait(self._timeout)
