"""What NVIDIA's driver says about itself, and what CUDA asks of it. Needs no torch."""

import ctypes
import sys

# The oldest driver for each major CUDA release, from "Minor Version Compatibility" in
# NVIDIA's CUDA Compatibility guide.
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}


def load_driver() -> ctypes.CDLL | None:
    """The driver's user-space library, or None where it is not installed."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def driver_cuda_version() -> int:
    """The newest CUDA that the driver supports (12040 for 12.4), or 0 without a driver."""
    driver, version = load_driver(), ctypes.c_int(0)
    if driver is not None:
        driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value


def parse_version(text: str) -> int:
    """12040 for "12.4"."""
    major, minor = text.split(".")[:2]
    return int(major) * 1000 + int(minor) * 10


def format_version(version: int) -> str:
    """The text "12.4" for 12040."""
    return f"{version // 1000}.{version % 1000 // 10}"


def driver_runs(driver: int, toolkit: int) -> bool:
    """Whether a driver runs a toolkit's machine code: minor releases do not matter."""
    return driver // 1000 >= toolkit // 1000


def driver_needed(toolkit: int) -> str:
    """The drivers that run a toolkit's machine code, in words."""
    major = toolkit // 1000
    if major in _OLDEST_DRIVER:
        return f"driver {_OLDEST_DRIVER[major]} or newer"
    return f"a driver for CUDA {major}"
