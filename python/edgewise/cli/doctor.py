"""`edgewise doctor`."""

import json
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from edgewise.doctor import doctor as examine
from edgewise.errors import DGLError

_LONGEST_ERROR = 4 * 2**20  # bytes


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    device: Annotated[
        str | None, typer.Option(help="Fail unless this device, such as cuda:1, can be used.")
    ] = None,
    explain: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(metavar="FILE", help="Explain the error in this file; - is standard input."),
    ] = None,
    binary: Annotated[
        Path | None, typer.Option(help="Check how this C++ program links to libtorch.")
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds until a probe counts as hung.")] = 120,
) -> None:
    """Check the installation and say how to fix it. Exits with 1 if something is broken."""
    text = None if explain is None else _read_error(explain)
    report = examine(device=device, explain=text, binary=binary, timeout=timeout)
    typer.echo(report.to_json() if as_json else str(report).encode(errors="backslashreplace"))
    raise typer.Exit(0 if report.ok else 1)


def _read_error(file: BinaryIO) -> str:
    data = file.read(_LONGEST_ERROR + 1)
    if len(data) > _LONGEST_ERROR:
        raise DGLError("doctor: --explain reads at most 4 MiB. Give it the end of the log only.")
    # PowerShell redirects into UTF-16.
    return data.decode(json.detect_encoding(data), errors="replace")
