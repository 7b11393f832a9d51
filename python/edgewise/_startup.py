"""Imports the API quickly, and keeps the doctor within reach when that fails."""

import importlib
import os
import sys
from types import ModuleType

from edgewise._collector import without_collecting

# What works without torch and the extension.
STANDALONE = frozenset({"__main__", "_nvidia", "_startup", "_version", "cli", "doctor", "errors"})


def is_the_command() -> bool:
    """Whether this process is `edgewise ...` or `python -m edgewise ...`."""
    arguments = getattr(sys, "argv", None) or [""]
    if arguments[0] == "-m":  # as it is while Python looks for the module
        return sys.orig_argv[-len(arguments) :][:1] in (["edgewise"], ["-medgewise"])
    return os.path.basename(arguments[0]) in ("edgewise", "edgewise.exe")


class Failure:
    """Why the API is missing. On `sys.meta_path`, it gives the same answer for every submodule."""

    def __init__(self, part: str, cause: Exception) -> None:
        self._part, self._cause = part, cause

    def error(self) -> ImportError:
        error = ImportError(
            f"Edgewise cannot import {self._part}: {type(self._cause).__name__}: {self._cause}\n"
            "Run `edgewise doctor` for the fix."
        )
        error.__cause__ = self._cause
        return error

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        package, *parts = name.split(".")
        if package == "edgewise" and parts and parts[0] not in STANDALONE:
            raise self.error()


def import_foundations() -> Failure | None:
    # Torch goes first: the extension must share the OpenMP runtime that torch loads.
    for module, part in (("torch", "torch"), ("edgewise._core", "its C++ extension")):
        try:
            __import__(module)
        except Exception as error:
            failure = Failure(part, error)
            sys.meta_path.insert(0, failure)
            return failure
    return None


def import_without_collecting(name: str) -> ModuleType:
    """Collections would double the time of the import."""
    with without_collecting():
        return importlib.import_module(name)
