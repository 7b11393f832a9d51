"""Verdicts on a C++ program's link to libtorch."""

import os
import re
from collections.abc import Iterator

from edgewise._nvidia import driver_needed, driver_runs
from edgewise.doctor import fixes
from edgewise.doctor.facts import Program
from edgewise.doctor.judge import conflicts, gpus
from edgewise.doctor.report import Finding

_ONE_LIBTORCH = (
    "Build and run against one libtorch: take any other off LD_LIBRARY_PATH, "
    "and configure afresh with `-DCMAKE_PREFIX_PATH=LIBTORCH_FOLDER`."
)


def judge(facts: Program) -> Iterator[Finding]:
    loads, driver = facts["loads"], facts["driver"]
    missing = [name for name, path in loads.items() if path is None]
    if "libcuda.so.1" in missing:
        cause = "The program needs libcuda, which comes with NVIDIA's driver."
        yield Finding("error", "no-driver", cause, fixes.INSTALL_DRIVER)
    if others := [name for name in missing if name != "libcuda.so.1"]:
        cause = f"The loader cannot find {', '.join(others)}."
        fix = "Link with `-Wl,-rpath,FOLDER`, or add the folder that holds it to LD_LIBRARY_PATH."
        yield Finding("error", "missing-library", cause, fix)
    if facts["loader_errors"] and not missing:  # a missing library leaves symbols undefined too
        first = " ".join(facts["loader_errors"][0].split())
        cause = f"The libraries are not the ones that it was built with: {first}"
        yield Finding("error", "unresolved-symbol", cause, _ONE_LIBTORCH)

    torch = {name: path for name, path in loads.items() if name.startswith(("libtorch", "libc10"))}
    if not torch:
        cause = "The program does not load libtorch as a shared library."
        yield Finding("note", "no-libtorch", cause, f"If it should: {fixes.LINK_TORCH}")
        return
    own = re.compile(r"lib(torch|c10)(_cpu|_cuda)?\.so")  # not libtorchvision
    folders = {os.path.dirname(path) for name, path in torch.items() if path and own.match(name)}
    if len(folders) > 1:
        cause = f"Parts of libtorch come from different folders: {', '.join(sorted(folders))}."
        yield Finding("error", "mixed-libtorch", cause, _ONE_LIBTORCH)
    effect = "so a CUDA tensor fails with 'DeviceGuardImpl for cuda is not available'"
    if "libtorch_cuda.so" in torch:
        yield from conflicts.judge(facts["libraries"], [path for path in loads.values() if path])
        yield from _driver(facts)
    elif facts["cuda_libtorch"]:
        cause = f"Its libtorch has CUDA, but the linker dropped libtorch_cuda.so, {effect}."
        yield Finding("error", "libtorch-cuda-not-linked", cause, fixes.LINK_TORCH)
    elif folders:
        cause = f"Its libtorch is the CPU build, {effect}."
        fix = f"To use a GPU, build against a CUDA build of libtorch. {fixes.LINK_TORCH}"
        yield Finding("error" if driver["visible"] else "note", "cpu-libtorch", cause, fix)
    if "libtorch_cuda.so" not in torch:  # a stale cuDNN can make a build leave CUDA out
        yield from conflicts.judge(facts["libraries"], [])


def _driver(facts: Program) -> Iterator[Finding]:
    driver = facts["driver"]
    if not driver["cuda"]:
        cause = "The program can use CUDA, but this machine has no NVIDIA driver."
        yield Finding(
            "error" if driver["cards"] else "note", "no-driver", cause, fixes.INSTALL_DRIVER
        )
        return
    for name in facts["loads"]:
        if runtime := re.match(r"libcudart.*\.so\.(\d+)", name):
            toolkit = int(runtime[1]) * 1000
            if not driver_runs(driver["cuda"], toolkit):
                fix = f"Install NVIDIA's {driver_needed(toolkit)}, or a libtorch for an older CUDA."
                yield Finding(
                    "error", "driver-too-old", gpus.too_old("libtorch", toolkit, driver), fix
                )
