"""The flags of `edgewise train` as a YAML file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.cli.settings import Settings


def _read(context: typer.Context, path: Path | None) -> Path | None:
    """Make the file's values the defaults, so that they are checked as flags are."""
    if path is None:
        return None
    import yaml

    try:
        # This loader leaves all values as text: a column may be called 007, or no.
        values = yaml.load(text := path.read_bytes(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DGLError(f"{path} is not YAML: {error}") from None
    if not isinstance(values, dict):
        raise DGLError(f"{path} must have a line such as 'depth: 3' for each setting.")

    flags = {flag.name: flag for flag in context.command.params if flag.name != "config"}
    context.default_map = {}
    # Of a key that is repeated, `values` has only the last.
    for key in (node.value for node, _ in yaml.compose(text, yaml.BaseLoader).value):
        name, value = key.lstrip("-").replace("-", "_"), values[key]
        if name in context.default_map:
            raise DGLError(f"{path} has {key!r} twice. For several values, write '{key}: [a, b]'.")
        if name not in flags:
            raise DGLError(f"{path}: {key!r} is no setting. They are named as the flags are.")
        items = value if flags[name].multiple and isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item for item in items):
            raise DGLError(f"{path}: {key!r} needs one value, not {value!r}.")
        context.default_map[name] = items if flags[name].multiple else value
    return path


Config = Annotated[
    Path | None,
    typer.Option(
        is_eager=True,
        callback=_read,
        exists=True,
        dir_okay=False,
        help="A YAML file with any of these flags. Those given here win.",
    ),
]


def repeatable(settings: "Settings") -> dict[str, Any]:
    """The settings that repeat a run from any folder, without those that say where it writes."""
    values = {"task": settings.task_name(), **settings.given()}
    for name in ("config", "out", "embeddings"):
        values.pop(name, None)
    for name in ("edges", "nodes"):
        if name in values:
            values[name] = [
                f"{':'.join(types)}={path.absolute()}" if types else str(path.absolute())
                for types, path in settings.tables(name)
            ]
    return {name: str(v.absolute()) if isinstance(v, Path) else v for name, v in values.items()}
