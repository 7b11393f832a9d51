"""`edgewise pin`."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from edgewise.errors import DGLError

_REQUIREMENT = "dgl==2.4.0+edgewise"
_SETTING = "install.constraint"


def pin(
    undo: Annotated[bool, typer.Option("--undo", help="Let pip replace Edgewise again.")] = False,
) -> None:
    """Make pip refuse a package that would put the original DGL over Edgewise here."""
    file = Path(sys.prefix, "edgewise-constraints.txt")
    ours = file.as_uri()  # Pip splits the setting at spaces.
    # Ours takes the place of any constraints that pip has from elsewhere, so it repeats them.
    listed = (line.partition("=") for line in _pip_config("list").splitlines())
    settings = {name: value.strip("'\"").replace("\\n", " ") for name, _, value in listed}
    constraints = settings.get(_SETTING, settings.get("global.constraint", "")).split()
    others = [each for each in constraints if each != ours]
    if not undo:
        file.write_text(f"{_REQUIREMENT}\n")
        _pip_config("set", "--site", _SETTING, " ".join([*others, ours]))
        print("Pip will not replace Edgewise here. `edgewise pin --undo` allows it again.")
    elif ours in constraints:
        change = ("set", "--site", _SETTING, " ".join(others))
        _pip_config(*(change if others else ("unset", "--site", _SETTING)))
        file.unlink(missing_ok=True)
    if not undo and ":env:.constraint" in settings:
        print(f"PIP_CONSTRAINT is set, and overrides this. Add {ours} to it.", file=sys.stderr)


def _pip_config(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", "config", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise DGLError(f"pin: pip could not change its settings: {result.stderr.strip()}")
    return result.stdout
