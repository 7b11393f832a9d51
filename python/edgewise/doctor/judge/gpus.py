"""Verdicts on the chain that a GPU needs: driver, visible device, torch's build, our build."""

import re
from collections.abc import Iterator

from edgewise._nvidia import driver_needed, driver_runs, format_version
from edgewise.doctor import fixes, known_errors
from edgewise.doctor.facts import Build, Driver, Gpu, Machine, Torch
from edgewise.doctor.report import Finding, Level


def judge(facts: Machine, device: str | None) -> Iterator[Finding]:
    driver, torch, build = facts["driver"], facts["torch"], facts["build"]
    wants_cuda = device is not None and device.startswith("cuda")
    if torch is None or not torch["hip"]:
        yield from _driver(driver, bool(torch and torch["cuda"]), wants_cuda)
        yield from _mask(driver)
    if torch is None:
        return
    if not torch["hip"] and driver["gpus"]:
        yield from _torch(torch, driver)
    if device is not None:
        yield from _wanted("cuda:0" if device == "cuda" else device, torch, driver)
    for name in torch["devices"]:
        if name.startswith("cuda") and not torch["hip"]:
            yield from _kernels(name, build, driver) if build else ()
        elif name != "cpu":
            kind = "ROCm" if name.startswith("cuda") else name
            cause = f"Edgewise has no native kernels for {kind}; plain torch operators run there."
            yield Finding("note", "portable-device", cause, "None needed: only speed differs.")


def _driver(driver: Driver, cuda_torch: bool, wanted: bool) -> Iterator[Finding]:
    if driver["gpus"]:
        return
    # Pip's default torch is a CUDA build, so without a card that alone is no fault.
    level: Level = "warning" if driver["cards"] else "note"
    if wanted or (driver["cards"] and cuda_torch):
        level = "error"
    error = driver["error"]
    if error and "CUDA_ERROR_NO_DEVICE" not in error:
        known = known_errors.recognise(error)
        fix = f"{known[0].cause} {known[0].fix}" if known else "Reboot, then check `nvidia-smi`."
        cause = f"The NVIDIA driver does not start: {error}"
        yield Finding("warning" if level == "note" else level, "driver-failed", cause, fix)
    elif driver["cuda"]:
        fix = "Check `nvidia-smi`. In a container, start it with `--gpus all`."
        yield Finding(level, "no-gpu", "The NVIDIA driver finds no GPU.", fix)
    elif driver["cards"]:
        cause = "This machine has an NVIDIA GPU, but no driver for it."
        yield Finding(level, "no-driver", cause, fixes.INSTALL_DRIVER)
    else:
        cause = "There is no NVIDIA driver and no NVIDIA GPU, so CUDA cannot be used."
        fix = f"None needed for the CPU. If you expected a GPU: {fixes.INSTALL_DRIVER}"
        yield Finding(level, "no-driver", cause, fixes.INSTALL_DRIVER if wanted else fix)


def _mask(driver: Driver) -> Iterator[Finding]:
    mask, total, seen = driver["mask"], len(driver["gpus"]), len(driver["visible"])
    if mask is None or not total:
        return
    # The driver stops reading at the first entry that it cannot use; -1 does so on purpose.
    entries = [entry.strip() for entry in mask.split(",")]
    if seen < len(entries) and entries[seen] not in ("", "-1"):
        cause = (
            f"CUDA_VISIBLE_DEVICES={mask!r} names a GPU twice, or one that does not exist: "
            f"this machine has {total}, of which that leaves {seen} visible."
        )
        yield Finding("error", "bad-visible-devices", cause, fixes.UNSET_MASK)
    elif not seen:
        cause = f"CUDA_VISIBLE_DEVICES={mask!r} hides every GPU."
        yield Finding("warning", "gpus-hidden", cause, fixes.UNSET_MASK)


def _wanted(device: str, torch: Torch, driver: Driver) -> Iterator[Finding]:
    if device in torch["devices"]:
        return
    index = int(device.partition(":")[2]) if device.startswith("cuda") else -1
    usable = f"Use one of: {', '.join(torch['devices'])}."
    if len(driver["visible"]) <= index < len(driver["gpus"]):
        cause = (
            f"{device} is hidden by CUDA_VISIBLE_DEVICES={driver['mask']!r}. "
            "Visible GPUs are numbered from cuda:0."
        )
        yield Finding("error", "device-hidden", cause, f"{usable} Or {fixes.UNSET_MASK}")
    elif not 0 <= index < len(driver["visible"]):  # if it is there, another finding says why not
        yield Finding("error", "no-such-device", f"{device} does not exist here.", usable)


def _torch(torch: Torch, driver: Driver) -> Iterator[Finding]:
    other_torch = fixes.install_torch(driver)
    if not torch["cuda"]:
        cause = (
            f"torch {torch['version']} was built without CUDA, "
            f"so it cannot use this machine's {driver['gpus'][0]['name']}."
        )
        yield Finding(
            "error" if driver["visible"] else "note", "cpu-only-torch", cause, other_torch
        )
    elif not driver_runs(driver["cuda"], torch["cuda"]):
        cause = too_old("torch", torch["cuda"], driver)
        fix = f"Install NVIDIA's {driver_needed(torch['cuda'])}."
        fix += f" Or keep the driver: {other_torch}" if driver["cuda"] >= 12000 else ""
        yield Finding("error", "driver-too-old", cause, fix)
    elif driver["visible"] and "cuda:0" not in torch["devices"]:
        cause = (
            f"The driver works, but torch cannot start CUDA: {torch['cuda_error'] or 'no reason'}"
        )
        yield Finding("error", "torch-cuda-failed", cause, other_torch)
    elif torch["architectures"]:
        for gpu in driver["visible"]:
            if cause := _no_code("torch", torch["architectures"], torch["cuda"], gpu, driver):
                yield Finding("error", "torch-no-machine-code", cause, other_torch)


def _kernels(device: str, build: Build, driver: Driver) -> Iterator[Finding]:
    slower = "Slower plain torch operators run instead."
    rebuild = (
        f"put a CUDA {driver['cuda'] // 1000} toolkit's nvcc on PATH and run {fixes.REINSTALL}."
    )
    if not build["cuda"]:
        cause = f"Edgewise was built without nvcc, so it has no GPU kernels. {slower}"
        yield Finding("warning", "built-without-cuda", cause, f"To build them, {rebuild}")
        return
    if (problem := build["cuda_problems"].get(device)) is None:
        return
    if not driver_runs(driver["cuda"], build["cuda"]):
        cause = f"{too_old('Edgewise', build['cuda'], driver)} {slower}"
        fix = f"Install NVIDIA's {driver_needed(build['cuda'])}. Or {rebuild}"
        yield Finding("warning", "driver-too-old-for-kernels", cause, fix)
        return
    index = int(device.partition(":")[2])
    for gpu in driver["visible"][index : index + 1]:
        if cause := _no_code("Edgewise", build["cuda_architectures"], build["cuda"], gpu, driver):
            fix = f"Run `export CUDAARCHS={gpu['capability']}`, then {fixes.REINSTALL}."
            if gpu["capability"] < 75:
                fix += " Use CUDA 12's nvcc: CUDA 13 dropped this architecture."
            yield Finding("warning", "no-machine-code", f"{cause} {slower}", fix)
            return
    cause = f"Edgewise's kernels do not load on {device}: {problem}. {slower}"
    fix = f"Check with `nvidia-smi` that the GPU is free. Otherwise run {fixes.REINSTALL}."
    yield Finding("warning", "kernels-do-not-load", cause, fix)


def too_old(software: str, toolkit: int, driver: Driver) -> str:
    return (
        f"The NVIDIA driver is too old: it supports CUDA {format_version(driver['cuda'])}, "
        f"but {software} was built with CUDA {format_version(toolkit)}."
    )


def _no_code(software: str, targets: list[str], toolkit: int, gpu: Gpu, driver: Driver) -> str:
    """Why no target runs on the GPU, or "" if one does. Reads torch's and CMake's spelling."""
    capability, has_ptx = gpu["capability"], False
    for target in targets:
        if not (match := re.search(r"(\d+)([af]?)", target)):
            return ""  # "native" or "all": no telling
        number, suffix = int(match[1]), match[2]
        # Machine code runs on later minor versions, PTX on all later versions. The suffix "f"
        # keeps PTX to its family too, and "a" keeps both to one version.
        same_family = number // 10 == capability // 10
        if number > capability or (suffix == "a" and number != capability):
            continue
        if same_family and not re.search("virtual|compute", target):
            return ""
        has_ptx |= not re.search("real|sm_", target) and (same_family or not suffix)
    # Unlike machine code, PTX needs a driver as new as the toolkit, minor version included.
    if has_ptx and driver["cuda"] >= toolkit:
        return ""
    cause = (
        f"{software} has no machine code for the {gpu['name']} (sm_{capability}), "
        f"only {', '.join(targets)}."
    )
    if has_ptx:
        cause += f" Its PTX needs a driver for CUDA {format_version(toolkit)}, which this is not."
    return cause
