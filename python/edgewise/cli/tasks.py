"""The tasks of `edgewise train` and `edgewise predict`. Each is a module."""

import contextlib
import importlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Protocol, cast

from edgewise.errors import DGLError

if TYPE_CHECKING:
    import pandas as pd

    from edgewise.cli.model_file import Stored
    from edgewise.cli.results import Run
    from edgewise.cli.settings import Flags, Request, Settings

_MODULES = {
    "node": "edgewise.cli.nodes.task",
    "link": "edgewise.cli.links.link",
    "edge": "edgewise.cli.links.edge",
    "graph": "edgewise.cli.graphs.task",
}
_SCRIPTS: dict[str, tuple[ModuleType, bool]] = {}
_COMMON_FLAGS = {"task", "config", "run", "out", "seed", "separator", "decimal", "encoding"}


class Task(Protocol):
    """What the module of a task holds."""

    TRAIN_FLAGS: Collection[str]  # the fields of `Settings` that it honours
    PREDICT_FLAGS: Collection[str]  # and those of `Request`
    SCRIPT: Sequence[str]  # the modules whose source makes its script, with itself last

    def train(self, settings: "Settings") -> "Run":
        """Read the inputs that `settings` names, train, and print what was done."""

    def predict(self, model: "Stored", data: "Stored | None", request: "Request") -> "pd.DataFrame":
        """Apply a run's `model` to the inputs of `request`. Its `data` may have been withheld."""


def find_task(name: str) -> Task:
    """The module of the task `name`, or the script that is `standing_in` for it."""
    if name not in _MODULES:
        raise DGLError(f"The run's task is {name!r}. It is damaged, or from a later Edgewise.")
    module = _SCRIPTS[name][0] if name in _SCRIPTS else importlib.import_module(_MODULES[name])
    return cast(Task, module)


@contextlib.contextmanager
def standing_in(name: str, script: ModuleType, is_changed: bool) -> Iterator[None]:
    """Let a `script` take the place of the task `name`, from whose code it `is_changed` or not."""
    _SCRIPTS[name] = script, is_changed
    try:
        yield
    finally:
        del _SCRIPTS[name]


def changed_script(name: str) -> str | None:
    """The file name of the script that stands in for the task `name`, if it was changed."""
    script, is_changed = _SCRIPTS.get(name, (None, False))
    return Path(str(script.__file__)).name if script and is_changed else None


def refuse_other_flags(flags: "Flags", honoured: Collection[str], task: str) -> None:
    """Raise if one of `flags` is neither `honoured` by the `task` nor common to all."""
    others = [name for name in flags.given() if name not in {*honoured, *_COMMON_FLAGS}]
    flags.refuse(*others, because=f"the task is {task!r}")
