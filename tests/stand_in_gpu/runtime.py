"""`torch.cuda`, as far as Edgewise and its tests use it."""

import contextlib
from types import SimpleNamespace

import torch

from stand_in_gpu.memory import capturing, note, registered

ALREADY_REGISTERED, NOT_REGISTERED = 712, 713


class Stream(contextlib.nullcontext):
    """Also serves as an event, and as the context that selects a stream or a device."""

    def __init__(self, *args, **kwargs):
        super().__init__()

    def synchronize(self):
        note("wait", "synchronize")

    def wait_event(self, event):
        pass

    wait_stream = wait_event

    def record_event(self):
        return self


class Runtime:
    """What `torch.cuda.cudart()` gives."""

    @staticmethod
    def cudaHostRegister(address, size, flags):
        if any(start < address + size and address < start + n for start, n in registered.items()):
            return ALREADY_REGISTERED
        registered[address] = size
        return 0

    @staticmethod
    def cudaHostUnregister(address):
        return NOT_REGISTERED if registered.pop(address, None) is None else 0


class Graph:
    def replay(self):
        """The work ran when it was captured."""


@contextlib.contextmanager
def capture(graph):
    """The work runs at once, but may not wait."""
    capturing.append(graph)
    try:
        yield
    finally:
        capturing.pop()


def install():
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "_sleep": None,
        "is_bf16_supported": True,
        "get_device_capability": (9, 0),
        "get_device_properties": SimpleNamespace(total_memory=16 << 30),
        "memory_allocated": 0,
        "cudart": Runtime,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *args, answer=answer, **kwargs: answer)
    torch.cuda.synchronize = lambda device=None: note("wait", "synchronize")
    torch.cuda.Stream = torch.cuda.stream = torch.cuda.device = torch.cuda.current_stream = Stream
    torch.cuda.CUDAGraph, torch.cuda.graph = Graph, capture
    torch.cuda.is_current_stream_capturing = lambda: bool(capturing)
