"""The `edgewise` command. Only a command that needs torch imports it."""

import dataclasses
import importlib.util
import inspect
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from edgewise._version import __version__
from edgewise.cli.doctor import doctor
from edgewise.cli.info import info
from edgewise.cli.partition import partition
from edgewise.cli.pin import pin
from edgewise.cli.predict import predict
from edgewise.cli.script import script
from edgewise.cli.settings import Request, Settings
from edgewise.cli.train import train
from edgewise.errors import DGLError

__all__ = ["main"]

_app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _add_command(run: Callable[[Any], None], flags: type) -> None:
    """A command whose flags are the fields of the dataclass `flags`, which `run` is given."""

    def command(**values: Any) -> None:
        run(flags(**values))

    command.__signature__ = inspect.signature(flags)  # type: ignore[attr-defined]
    command.__annotations__ = {field.name: field.type for field in dataclasses.fields(flags)}
    _app.command(run.__name__, help=flags.__doc__)(command)


_add_command(train, Settings)
_add_command(predict, Request)
for _command in (script, info, partition, doctor, pin):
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
