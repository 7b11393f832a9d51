"""Gathers the facts about a C++ program: what the loader would load for it, and from where."""

import os
import re
import subprocess
from pathlib import Path

from edgewise.doctor import libraries, probe
from edgewise.doctor.facts import Program
from edgewise.errors import DGLError


def inspect(binary: str | os.PathLike[str], timeout: float) -> Program:
    path = Path(binary).absolute()
    listing = _ldd(path, timeout)
    loads = {
        os.path.basename(name or file): None if file == "not found" else os.path.realpath(file)
        for name, file in re.findall(
            r"(?m)^\t(?:(.+) => )?(not found|.*/.*?)(?: \(0x[0-9a-f]+\))?$", listing
        )
    }
    core = loads.get("libtorch_cpu.so") or loads.get("libc10.so")
    bundled = []
    if core:
        folder = Path(core).parent
        # A pip torch keeps NVIDIA's libraries in packages beside its own.
        for place in [folder, *sorted(folder.parent.parent.glob("nvidia/*/lib"))]:
            bundled += libraries.in_folder(place)
    return Program(
        path=str(path),
        loads=loads,
        # An extension module gets Python's symbols from the interpreter that imports it.
        loader_errors=re.findall(
            r"(?m)^(?:undefined symbol: (?!_?Py).*|.*version `.*' not found.*)$", listing
        ),
        cuda_libtorch=any(file.endswith("/libtorch_cuda.so") for file in bundled),
        libraries=libraries.describe(bundled, "torch") + libraries.on_loader_path(timeout),
        driver=probe.driver(timeout),
    )


def _ldd(path: Path, timeout: float) -> str:
    if not path.is_file():
        raise DGLError(f"doctor: {path} is not a file.")
    try:
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                raise DGLError(f"doctor: {path} is not a Linux program or shared library.")
        ldd = subprocess.run(
            ["ldd", "-r", path],
            env={**os.environ, "LC_ALL": "C"},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DGLError(f"doctor: cannot list the libraries of {path}: {error}.") from error
    if ldd.returncode and "=>" not in ldd.stdout:
        raise DGLError(
            f"doctor: the loader cannot read {path}. It is linked statically, damaged, or made "
            "for another kind of machine."
        )
    return ldd.stdout + ldd.stderr
