"""Verdicts on the Python packages: do they import, are they ours, and do they compute right?"""

import re
from collections.abc import Iterator

from edgewise.doctor import fixes, known_errors
from edgewise.doctor.facts import DglPackage, Machine
from edgewise.doctor.report import Finding

_OLDEST_TORCH = (2, 4)
# Float32 sums in another order differ by about 1e-6; a wrong kernel is off by far more.
_TOLERANCE = 1e-4


def _fix_for(failure: str, otherwise: str) -> str:
    if failure.startswith("no answer within"):
        return f"On a slow or busy machine, try again with `--timeout 600`. Otherwise: {otherwise}"
    known = known_errors.recognise(failure)
    return f"{known[0].cause} {known[0].fix}" if known else otherwise


def imports(facts: Machine) -> Iterator[Finding]:
    torch, failures = facts["torch"], facts["failures"]
    if torch is None:
        failure = failures["torch"]
        force = "" if "No module named 'torch'" in failure else "--force-reinstall "
        fix = _fix_for(failure, f"Run `pip install {force}torch`.")
        yield Finding("error", "torch-import", f"torch does not import: {failure}", fix)
        return
    if tuple(map(int, re.findall(r"\d+", torch["version"])[:2])) < _OLDEST_TORCH:
        cause = f"torch {torch['version']} is too old: Edgewise needs 2.4 or later."
        yield Finding("error", "torch-too-old", cause, "Run `pip install --upgrade torch`.")
    if error := torch["cudnn_error"]:
        fix = _fix_for(error, "Run `pip install --force-reinstall torch`.")
        yield Finding("error", "cudnn", f"torch cannot use cuDNN: {error}", fix)
    if failure := failures.get("build", ""):
        cause = f"Edgewise's C++ extension does not load: {failure}"
        fix = _fix_for(failure, f"Build it again: run {fixes.REINSTALL}.")
        if "EDGEWISE_ISA" in failure:
            fix = "Run `unset EDGEWISE_ISA`."
        yield Finding("error", "extension-import", cause, fix)


def dgl(package: DglPackage) -> Iterator[Finding]:
    names = " ".join(package["distributions"])
    # Both own the folder `dgl`, so removing the original takes our files with it.
    replace = f"Run `pip uninstall -y {names}`, then {fixes.REINSTALL}."
    if package["origin"] is None:
        cause = (
            "The package `dgl` is missing. Uninstalling the original DGL removes Edgewise's too."
        )
        yield Finding("error", "dgl-missing", cause, f"Run {fixes.REINSTALL}.")
    elif not package["ours"]:
        cause = f"`import dgl` runs {package['origin']}, which is not Edgewise's."
        if names:
            cause = f"The original DGL ({names}) is installed over Edgewise. {cause}"
        fix = replace if names else "Rename it, or take its folder off PYTHONPATH."
        yield Finding("error", "dgl-shadowed", cause, fix)
    elif names:
        cause = f"The original DGL ({names}) is installed too. Upgrading it would replace ours."
        yield Finding("warning", "dgl-also-installed", cause, replace)
    elif not package["has_stand_in"]:
        cause = "Pip does not know that Edgewise provides `dgl`, and would fetch the original."
        yield Finding("note", "no-stand-in", cause, f"Run {fixes.INSTALL_STAND_IN}.")
    if pins := package["pins"]:
        cause = f"{', and '.join(pins)}. A later `pip install` of it would replace what you have."
        yield Finding("warning", "old-pin", cause, fixes.WITHOUT_PINS)


def kernels(facts: Machine) -> Iterator[Finding]:
    report = "If that does not help, report it with the output of `edgewise doctor --json`."
    rebuild = f"Run {fixes.REINSTALL}. {report}"
    for step, failure in facts["failures"].items():
        if step not in ("torch", "build"):
            cause = f"The test on {step} failed: {failure}"
            yield Finding("error", "kernel-failed", cause, _fix_for(failure, rebuild))
    for device, check in facts["checks"].items():
        if check["difference"] is None or check["difference"] > _TOLERANCE:
            cause = f"The kernels on {device} give other results than plain torch operators."
            yield Finding("error", "wrong-result", cause, rebuild)
    if (build := facts["build"]) is None:
        return
    if not build["openmp"]:
        cause = "Edgewise was built without OpenMP, so it keeps a thread pool beside torch's."
        fix = f"On Linux, to share torch's threads, build with g++: run {fixes.REINSTALL}."
        yield Finding("note", "no-openmp", cause, fix)
    if facts["forced_isa"]:
        cause = f"EDGEWISE_ISA={facts['forced_isa']} overrides the choice of instruction set."
        yield Finding("note", "isa-forced", cause, "Run `unset EDGEWISE_ISA` to use the fastest.")
