"""Whether torch, and our kernels, can use a device; and the reason when they cannot."""

import contextlib
import os
import warnings
from collections.abc import Iterator

import torch

from edgewise import _nvidia
from edgewise._kernels.torch_private import is_warming_cuda_graphs
from edgewise.errors import DGLError, DGLWarning

Device = torch.device | str | int
"""A device as users name it."""

CPU = torch.device("cpu")

_SEE_DOCTOR = "Run `edgewise doctor` for the fix."

_native: dict[torch.device, bool] = {}
_warned: set[str] = set()


def require_device(device: Device, caller: str) -> torch.device:
    """Return `device` as its tensors report it, or raise a DGLError that says why it is unusable.

    A bare "cuda" becomes the current GPU, and an integer means that GPU.
    """
    try:
        parsed = torch.device("cuda", device) if type(device) is int else torch.device(device)
    except (RuntimeError, TypeError, ValueError):
        raise DGLError(
            f"{caller}: {device!r} is not a device. Use a name such as 'cpu', 'cuda' or 'cuda:1'; "
            "`edgewise doctor` lists the GPUs of this machine."
        ) from None
    if parsed.type == "cpu":
        return CPU
    try:
        return torch.empty(0, device=parsed).device
    except (RuntimeError, AssertionError, ImportError) as error:  # each back end has its own
        cause = _why_torch_cannot(parsed) if parsed.type == "cuda" else None
        cause = cause or "torch says: " + str(error).partition("\n")[0].partition(". ")[0]
        raise DGLError(f"{caller}: cannot use {parsed}: {cause}. {_SEE_DOCTOR}") from error


def default_device() -> torch.device:
    """Where torch puts new tensors. A graph needs its ids, so the CPU stands in for "meta"."""
    device = torch.empty(0).device
    return CPU if device.type == "meta" else device


def tensor_of(values: object) -> torch.Tensor:
    """A tensor as it is, and anything else on the CPU. `torch.as_tensor` would move both."""
    return values if isinstance(values, torch.Tensor) else torch.as_tensor(values, device=CPU)


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Makes the CPU torch's default device, for work on files, numpy's arrays or in workers."""
    # Naming a default slows every call of torch, so the usual case names none.
    with contextlib.nullcontext() if torch.empty(0).is_cpu else CPU:
        yield


def _why_torch_cannot(device: torch.device) -> str | None:
    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} was built without CUDA"
    if torch.version.cuda is not None:
        if not _nvidia.driver_cuda_version():
            return "no NVIDIA driver is installed"
        if old := _old_driver("torch", _nvidia.parse_version(torch.version.cuda)):
            return old
    count = torch.cuda.device_count()
    if 0 <= (device.index or 0) < count:
        return None
    seen = {0: "no GPU", 1: "only cuda:0"}.get(count, f"only cuda:0 to cuda:{count - 1}")
    if (mask := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES={mask!r} leaves {seen} visible"
    return f"the driver finds {seen}"


def _old_driver(software: str, toolkit: int) -> str | None:
    driver = _nvidia.driver_cuda_version()
    if _nvidia.driver_runs(driver, toolkit):
        return None
    return (
        f"the NVIDIA driver is too old: it supports CUDA {_nvidia.format_version(driver)}, but "
        f"{software} was built with CUDA {_nvidia.format_version(toolkit)}, "
        f"which needs {_nvidia.driver_needed(toolkit)}"
    )


def is_capturing(device: torch.device) -> bool:
    """Whether work on `device` is being recorded as a CUDA graph.

    Such work has not run, so its results can be neither read nor kept for later calls.
    """
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def may_keep_results(device: torch.device) -> bool:
    """Whether tensors that are made now on `device` may be cached for later calls.

    Before torch.compile records a CUDA graph, it runs the program once in the graph's own memory,
    of which nothing but the outputs may stay in use.
    """
    return device.type != "cuda" or not (
        torch.cuda.is_current_stream_capturing() or is_warming_cuda_graphs(device.index)
    )


def has_native_kernels(device: torch.device) -> bool:
    """Whether our kernels run on the device of a tensor. Each reason why not is warned of once."""
    if device.type == "cpu":
        return True
    if device.type == "meta":  # holds no data, so nothing is slower there
        return False
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    if device not in _native:
        cause = _why_kernels_cannot(device)
        _native[device] = cause is None
        if cause is not None and cause not in _warned:
            _warned.add(cause)
            warnings.warn(
                f"Graph operations on {device} use slower plain torch operators: {cause}. "
                "Run `edgewise doctor` for details.",
                DGLWarning,
                stacklevel=2,
            )
    return _native[device]


def _why_kernels_cannot(device: torch.device) -> str | None:
    if device.type != "cuda":
        return f"Edgewise has no native kernels for {device.type} devices"
    if torch.version.hip is not None:
        return "Edgewise has no native kernels for ROCm"

    from edgewise import _core

    build = _core.build_info()
    if not build["cuda"]:
        return "Edgewise was built without nvcc"
    problem = _core.cuda_problem(device.index)
    if not problem:
        return None
    if old := _old_driver("Edgewise", build["cuda"]):
        return old
    if "NoKernelImage" in problem or "Ptx" in problem:
        major, minor = torch.cuda.get_device_capability(device)
        return (
            f"Edgewise has no machine code for sm_{major}{minor}, only for "
            f"{', '.join(build['cuda_architectures'])} ({problem})"
        )
    return f"Edgewise's kernels do not load ({problem})"
