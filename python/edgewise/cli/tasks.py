"""The tasks of `edgewise train` and `edgewise predict`. Each is a module."""

import importlib
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Protocol, cast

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
    """The module of the task `name`."""
    return cast(Task, importlib.import_module(_MODULES[name]))


def refuse_other_flags(flags: "Flags", honoured: Collection[str], task: str) -> None:
    """Raise if one of `flags` is neither `honoured` by the `task` nor common to all."""
    others = [name for name in flags.given() if name not in {*honoured, *_COMMON_FLAGS}]
    flags.refuse(*others, because=f"the task is {task!r}")
