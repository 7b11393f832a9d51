"""The modules of each task can be pasted into one script."""

import ast
import importlib
import inspect
from collections import Counter

import pytest

from edgewise.cli import tasks
from edgewise.cli.script import _sources


def imported(source):
    return {s.module for s in ast.walk(ast.parse(source)) if isinstance(s, ast.ImportFrom)}


@pytest.mark.parametrize("task", ["node", "link", "edge", "graph"])
def test_no_name_is_given_twice_and_no_change_is_bypassed(task):
    modules = tasks.find_task(task).SCRIPT
    imports, parts = _sources(modules)
    names = Counter()
    for statement in ast.parse("\n".join([imports, *parts])).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in statement.names)
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names[statement.name] += 1
        elif isinstance(statement, ast.Assign):
            names.update(n.id for n in ast.walk(statement.targets[0]) if isinstance(n, ast.Name))
    assert [name for name, count in names.items() if count > 1] == []

    # Such a module would go on calling the library's copy of what the user changes.
    for name in filter(lambda name: name.startswith("edgewise.cli."), imported(imports)):
        assert imported(inspect.getsource(importlib.import_module(name))).isdisjoint(modules), name
