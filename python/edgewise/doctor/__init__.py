"""Finds out why Edgewise, torch or a GPU does not work, and says how to fix it.

`probe` and `linkage` gather facts; `judge` turns them into findings. This process imports neither
torch nor the extension for it, so the doctor outlives whatever they do.
"""

import os
import re

from edgewise.doctor import judge, known_errors, linkage, probe
from edgewise.doctor.report import Finding, Report
from edgewise.errors import DGLError

__all__ = ["Finding", "Report", "doctor"]


def doctor(
    *,
    device: object = None,
    explain: str | None = None,
    binary: str | os.PathLike[str] | None = None,
    timeout: float = 120,
) -> Report:
    """Examine this installation, the text of an error, or a C++ program.

    Args:
        device: A device such as "cuda:1". It is then an error if that cannot be used. By default
            none is required.
        explain: The text of an error, to examine in place of the installation. By default there is
            none.
        binary: A C++ program whose link to libtorch is examined in its place. By default there is
            none.
        timeout: The number of seconds after which a probe counts as hung. Default: 120.

    Returns:
        A report. Print it, or read its `ok`, `findings` and `facts`.

    >>> report = dgl.doctor(explain="DGLError: Device API cuda is not enabled.")
    >>> len(report.findings)
    1
    """
    if sum(choice is not None for choice in (device, explain, binary)) > 1:
        raise DGLError("doctor: give only one of device, explain and binary.")
    if not 0 < timeout <= 3600:
        raise DGLError(f"doctor: timeout must be above 0 and at most 3600 seconds, not {timeout}.")
    if explain is not None:
        return Report(known_errors.explain(explain))
    if binary is not None:
        program = linkage.inspect(binary, timeout)
        return Report(judge.program(program), program)
    if device is not None and not re.fullmatch(r"cpu|mps|xpu|cuda(:[0-9]{1,4})?", str(device)):
        raise DGLError(f"doctor: {device!r} is not a device. Use 'cpu', 'cuda' or 'cuda:1'.")
    machine = probe.machine(timeout)
    return Report(judge.machine(machine, None if device is None else str(device)), machine)
