"""A stand-in for cuda:0 on a machine without a GPU. `EDGEWISE_TEST_GPU=stand-in` turns it on.

Tensors stay on the CPU, and their storage carries a tag. Python sees `cuda:0`, so Edgewise takes
its real GPU branches. CUDA's rules are enforced on every torch op and every call of the extension,
and `events` counts waits, copies and kernels. It changes torch for the whole process.

It does not model streams, the allocator, the replay of captured work, a second GPU, torch.compile,
autocast, `with torch.device("cuda")` or workers.
"""

import threading

from stand_in_gpu import extension, runtime, tensors
from stand_in_gpu.memory import events
from stand_in_gpu.rules import Rules

__all__ = ["events", "install", "waits"]

# Torch 2.4 crashes on a mode that only its own stack refers to.
_RULES = Rules()


def install():
    tensors.install()
    runtime.install()
    extension.install()
    run = threading.Thread.run

    def run_under_rules(thread):
        with Rules():
            run(thread)

    threading.Thread.run = run_under_rules
    _RULES.__enter__()


def waits():
    """How often each line of Edgewise has waited for the device since `events` was cleared."""
    return {
        f"{what} at {where}": count
        for (kind, what, where), count in events.items()
        if kind == "wait" and where != "caller"
    }
