"""Finds the copies of cuDNN and CUDA's libraries that the loader could choose from."""

import contextlib
import glob
import os
import re
import subprocess
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Literal

from edgewise.doctor.facts import Library

# cuDNN's parts (libcudnn_ops.so.9) must all match, so they go by one name. Some builds of
# libtorch add a hash to the name (libcudart-d0da41ae.so.11.0).
_FILE = re.compile(
    r"lib(cudnn|cudart|cublas|cusparse|nvJitLink|nccl)(?:Lt(?<=cublasLt)|_\w+|-\w+)?"
    r"\.so\.([0-9]+(?:\.[0-9]+)*)"
)


def name_of(path: str) -> str | None:
    match = _FILE.fullmatch(os.path.basename(path))
    return match[1] if match else None


def describe(
    paths: Iterable[str], source: Literal["torch", "LD_PRELOAD", "LD_LIBRARY_PATH", "system"]
) -> list[Library]:
    """The CUDA libraries among `paths`. A link's target has the fullest version in its name."""
    files = dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path))
    return [
        Library(name=match[1], version=match[2], path=file, source=source)
        for file in files
        if (match := _FILE.fullmatch(os.path.basename(file)))
    ]


def in_folder(folder: str | Path) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(str(folder)), "lib*.so*")))


def from_pip() -> list[Library]:
    """The copies that torch's wheels install. Only the package tells their full version."""
    found = []
    for package in metadata.distributions():
        if (package.name or "").lower().startswith("nvidia"):
            files = (str(file.locate()) for file in package.files or () if name_of(file.name))
            for library in describe(files, "torch"):
                if package.version.startswith(library["version"] + "."):
                    library["version"] = package.version
                found.append(library)
    return found


def on_loader_path(timeout: float) -> list[Library]:
    """The other copies, in the order in which the loader tries them."""
    folders = filter(None, re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")))
    cache = ""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):  # only glibc keeps this cache
        listing = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, timeout=timeout)
        cache = os.fsdecode(listing.stdout)
    return [
        *describe(re.split("[: ]", os.environ.get("LD_PRELOAD", "")), "LD_PRELOAD"),
        *describe((path for folder in folders for path in in_folder(folder)), "LD_LIBRARY_PATH"),
        *describe(re.findall(r"=> (.+)", cache), "system"),
    ]
