"""The `edgewise` command. Only a command that needs torch imports it."""

import importlib.util
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from edgewise._version import __version__
from edgewise.cli.doctor import doctor
from edgewise.cli.info import info
from edgewise.cli.partition import partition
from edgewise.cli.pin import pin
from edgewise.cli.predict import predict
from edgewise.cli.train import train
from edgewise.errors import DGLError

__all__ = ["main"]

_app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for _command in (train, predict, info, partition, doctor, pin):
    _app.command()(_command)


@_app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
    cmake_dir: Annotated[
        bool, typer.Option("--cmake-dir", help="Show the folder of the CMake package and exit.")
    ] = False,
) -> None:
    """Graph neural networks on a C++ core."""
    if version:
        print(f"edgewise {__version__}")
        raise typer.Exit
    if cmake_dir:
        core = importlib.util.find_spec("edgewise._core")
        if core is None or core.origin is None:
            raise DGLError("the C++ extension is missing. Run `edgewise doctor` for the fix.")
        print(Path(core.origin).absolute().parent / "share" / "cmake" / "edgewise")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # names come from users' files
    try:
        return _app(given or ["--help"], prog_name="edgewise", standalone_mode=False) or 0
    except typer.BadParameter as error:
        message = error.format_message()
    except (typer.TyperException, DGLError, ImportError, OSError) as error:
        message = str(error)
    print("edgewise:", *message.splitlines(), file=sys.stderr)
    return 2
