"""The `edgewise` command. Only a command that needs torch imports it."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from edgewise._version import __version__
from edgewise.cli.doctor import doctor
from edgewise.cli.train import train
from edgewise.errors import DGLError

__all__ = ["main"]

_app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
_app.command()(train)
_app.command()(doctor)


@_app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Graph neural networks on a C++ core."""
    if version:
        print(f"edgewise {__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for bad input."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return _app(given or ["--help"], prog_name="edgewise", standalone_mode=False) or 0
    except typer.BadParameter as error:
        message = error.format_message()
    except (typer.TyperException, DGLError, ImportError) as error:
        message = str(error)
    print("edgewise:", *message.splitlines(), file=sys.stderr)
    return 2
