"""`edgewise script`: a run as a Python program, made of the source that trained it."""

import ast
import importlib
import inspect
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

import edgewise
from edgewise.cli.settings import Settings
from edgewise.cli.tasks import find_task, standing_in
from edgewise.cli.train import train
from edgewise.errors import DGLError

_OPENING = '''"""Repeats a run of `edgewise train`. Its settings are at the end.

    python SCRIPT                    trains
    python SCRIPT predict RUN ...    predicts, with the flags of `edgewise predict`

Above the settings are the models and their training, as Edgewise {version} runs them. Change what
you like. Reading tables and writing results are imported from that version.
"""
'''
_NEEDED = [
    "from pathlib import Path",
    "from edgewise.cli.script import run_script",
    "from edgewise.cli.settings import Settings",
]


def script(
    run: Annotated[Path, typer.Argument(help="The folder that `train --out` wrote.")],
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, show_default="standard output", help="A new file to write."),
    ] = None,
) -> None:
    """Write a run as a Python script, to read, change and run again."""
    edgewise._import_api()
    from edgewise.cli.results import read_settings
    from edgewise.cli.table_files import show
    from edgewise.io.atomic import atomic

    if out and out.is_file() and out.stat().st_size:
        raise DGLError(f"--out would overwrite {out}. Name a new file.")
    values = read_settings(run)
    values["out"] = f"{run.resolve()}-script"
    imports, parts = _sources(find_task(values["task"]).SCRIPT)
    opening = _OPENING.format(version=edgewise.__version__)
    text = "\n\n\n".join([f"{opening}\n{imports}", *parts, _closing(values)]).encode()
    if out is None:
        show(text)
        return
    with atomic(out) as temporary:
        temporary.write_bytes(text)
    print(f"Wrote {out}")


def run_script(name: str, settings: Settings) -> None:
    """Train as the script with the module `name` and its `settings` say, or run its arguments."""
    from edgewise.cli import main

    module, task = sys.modules[name], settings.task_name()
    source = Path(str(module.__file__)).read_text("utf-8")
    is_changed = not all(part in source for part in _sources(find_task(task).SCRIPT)[1])
    with standing_in(task, module, is_changed):
        if sys.argv[1:]:
            sys.exit(main(sys.argv[1:]))
        train(settings)


def _sources(modules: Sequence[str]) -> tuple[str, list[str]]:
    """What the modules import from elsewhere, and the rest of each one's source."""
    imports = [ast.parse(line).body[0] for line in _NEEDED]
    parts = []
    for module in modules:
        source = inspect.getsource(importlib.import_module(module))
        tree, lines = ast.parse(source), dict(enumerate(source.splitlines(), 1))
        title = ast.get_docstring(tree) or module
        for i, statement in enumerate(tree.body):
            is_import = isinstance(statement, ast.Import | ast.ImportFrom)
            is_title = i == 0 and isinstance(statement, ast.Expr)
            if is_import and getattr(statement, "module", None) not in modules:
                imports.append(statement)
            if is_import or is_title or lines[statement.lineno].startswith("SCRIPT"):
                for number in range(statement.lineno, (statement.end_lineno or 0) + 1):
                    del lines[number]
        heading = "\n".join(f"# {line}".rstrip() for line in ["-" * 98, *title.splitlines()])
        parts.append(heading + "\n\n" + "\n".join(lines.values()).strip())
    return _merged(imports), parts


def _merged(imports: Iterable[ast.stmt]) -> str:
    """A line for each module that is imported, with Edgewise's last."""
    plain: set[str] = set()
    names: dict[str, set[str]] = {}
    for statement in imports:
        if isinstance(statement, ast.ImportFrom):
            names.setdefault(str(statement.module), set()).update(map(ast.unparse, statement.names))
        else:
            plain.add(ast.unparse(statement))
    lines = [*plain, *(f"from {m} import {', '.join(sorted(n))}" for m, n in names.items())]
    return "\n".join(sorted(lines, key=lambda line: ("edgewise" in line, line[0] == "f", line)))


def _closing(values: dict[str, Any]) -> str:
    lines = ["SETTINGS = Settings("]
    for name, value in values.items():
        annotated = get_args(Settings.__dataclass_fields__[name].type)[0]
        is_path = Path in get_args(annotated)
        lines.append(f"    {name}=Path({value!r})," if is_path else f"    {name}={value!r},")
    lines += [")", "", 'if __name__ == "__main__":', "    run_script(__name__, SETTINGS)", ""]
    return "\n".join(lines)
