"""The probes that may crash or hang. Each runs in a child process and reports step by step."""

import ctypes
import json
import math
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from edgewise import _nvidia
from edgewise.doctor import libraries
from edgewise.doctor.facts import Build, Check, Gpu, Torch

# Sets our lines apart from whatever the libraries print.
MARK = "edgewise-doctor "

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute in cuda.h


def _step(name: str, probe: Callable[[], Any]) -> Any:
    # Announced first, so that a crash can be laid at this step's door.
    print(f"\n{MARK}{json.dumps({'step': name})}", flush=True)
    try:
        outcome = {"result": probe()}
    except Exception as error:
        outcome = {"failure": "".join(traceback.format_exception_only(error)).strip()}
    print(f"\n{MARK}{json.dumps({'step': name, **outcome})}", flush=True)
    return outcome.get("result")


def driver() -> None:
    if _step("cuda", _nvidia.driver_cuda_version):
        _step("gpus", _gpus)


def software() -> None:
    torch = _step("torch", _torch)
    if torch and _step("build", partial(_build, torch)):
        for device in torch["devices"]:
            _step(device, partial(_check, device))


def _gpus() -> list[Gpu]:
    cuda = _nvidia.load_driver()
    assert cuda is not None

    def call(function: str, *arguments: Any) -> None:
        if status := getattr(cuda, function)(*arguments):
            name = ctypes.c_char_p()
            cuda.cuGetErrorName(status, ctypes.byref(name))
            raise OSError(f"{function} gave {(name.value or b'an error').decode()} ({status})")

    count, device, major, minor = (ctypes.c_int() for _ in range(4))
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    gpus = []
    for index in range(count.value):
        call("cuDeviceGet", ctypes.byref(device), index)
        call("cuDeviceGetName", name, len(name), device)
        call("cuDeviceGetAttribute", ctypes.byref(major), _CAPABILITY_MAJOR, device)
        call("cuDeviceGetAttribute", ctypes.byref(minor), _CAPABILITY_MINOR, device)
        call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
        capability = 10 * major.value + minor.value
        gpus.append(Gpu(name=name.value.decode(), capability=capability, memory=memory.value))
    return gpus


def _torch() -> Torch:
    import torch

    # Torch says why CUDA is unavailable only in a warning.
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    # A torch from before these back ends must get as far as being called too old.
    modules = {"mps": getattr(torch.backends, "mps", None), "xpu": getattr(torch, "xpu", None)}
    others = [name for name, module in modules.items() if module and module.is_available()]
    cudnn_error = None
    try:
        torch.backends.cudnn.version()
    except RuntimeError as error:
        cudnn_error = str(error)
    maps = Path("/proc/self/maps")
    mapped = {line.split(maxsplit=5)[-1] for line in maps.open()} if maps.exists() else set()
    return Torch(
        version=str(torch.__version__),
        cuda=_nvidia.parse_version(torch.version.cuda or "0.0"),
        hip=torch.version.hip,
        architectures=torch.cuda.get_arch_list() if gpus else [],
        devices=["cpu", *(f"cuda:{index}" for index in range(gpus)), *others],
        cuda_error=str(said[0].message) if said else None,
        cudnn_error=cudnn_error,
        loaded=sorted(path.strip() for path in mapped if libraries.name_of(path.strip())),
    )


def _build(torch: Torch) -> Build:
    from edgewise import _core

    info = _core.build_info()
    gpus = [device for device in torch["devices"] if device.startswith("cuda")]
    if not (info["cuda"] and torch["cuda"]):
        gpus = []
    problems = {device: _core.cuda_problem(index) for index, device in enumerate(gpus)}
    return Build(
        compiler=info["compiler"],
        openmp=info["openmp"],
        isas=info["isas"],
        cuda=info["cuda"],
        cuda_architectures=info["cuda_architectures"],
        isa=_core.isa(),
        supported_isas=_core.supported_isas(),
        cuda_problems={device: problem for device, problem in problems.items() if problem},
    )


def _check(device: str) -> Check:
    """Run one op of each family, forward and backward, and compare with the portable path."""
    import torch

    from edgewise import _api as api
    from edgewise._kernels.backend import portable_only

    random = torch.Generator().manual_seed(0)
    src, dst = torch.randint(60, (2, 600), generator=random)
    dst[:200] = 0  # a hub; the last nodes have no edges
    features = torch.randn(64, 37, generator=random)  # whole vectors and a remainder

    def attend(where: str) -> torch.Tensor:
        g = api.graph((src, dst), num_nodes=64).to(where)
        x = features.to(where, copy=True).requires_grad_()
        weights = api.ops.edge_softmax(g, api.ops.gsddmm(g, "dot", x, x) / 37)
        y = api.ops.gspmm(g, "mul", "sum", x, weights)
        y = y + api.ops.gspmm(g, "copy_lhs", "max", x, None)
        return torch.cat([y, *torch.autograd.grad(y.square().sum(), x)], 1).detach().cpu()

    with portable_only():
        expected = attend("cpu")
    with api.trace() as trace:
        found = attend(device)
    difference = float(((found - expected).abs().amax(0) / expected.abs().amax(0)).max())
    return Check(
        kernels=sorted({record.kernel for record in trace.records}),
        difference=difference if math.isfinite(difference) else None,
    )
