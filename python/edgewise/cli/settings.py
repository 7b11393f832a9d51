"""The flags of `edgewise train` and `edgewise predict`. Each field is one, and a YAML key too.

A flag that was not given is None, False or empty, so that each task can pick its own default.
"""

import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from edgewise.cli import options
from edgewise.cli.config import Config
from edgewise.errors import DGLError

if TYPE_CHECKING:
    import torch

    from edgewise.data._tables import Dialect, Table

_INPUTS, _COLUMNS, _MODELS = "Inputs", "Columns", "Models"
_TYPED_FILE = re.compile(r"([^=/\\]+)=(.+)")


def _input(text: str, metavar: str = "FILE") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_INPUTS)


def _column(name: str, text: str) -> Any:
    return typer.Option(name, metavar="COLUMN", help=text, rich_help_panel=_COLUMNS)


def _switch(name: str, text: str, panel: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


def _model(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel=_MODELS, **limits)


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise typer.BadParameter("give a number above 0.")
    return value


def _share(value: float | None) -> float | None:
    if value is not None and not 0 <= value < 1:
        raise typer.BadParameter("give a number from 0 to below 1.")
    return value


def flag(field: str) -> str:
    """How a field is spelt on the command line."""
    return "--" + field.replace("_", "-")


Names = list[str] | None


@dataclass(kw_only=True)
class Flags:
    """What training and predicting share: where the tables are, and how to read them."""

    edges: Annotated[
        Names, _input("A row for each edge. For typed graphs, repeat as SOURCE:TARGET=FILE.")
    ] = None
    nodes: Annotated[
        Names, _input("A row for each node. For typed graphs, repeat as TYPE=FILE.")
    ] = None
    graphs: Annotated[Path | None, _input("A row for each graph, or a TU folder.", "PATH")] = None
    molecules: Annotated[Path | None, _input("A row for each molecule.")] = None
    id: options.NodeId = None
    src: options.Source = None
    dst: options.Destination = None
    graph_id: Annotated[str | None, _column("--graph-id", "Which graph a row belongs to.")] = None
    smiles: Annotated[str | None, _column("--smiles", "The molecules, as SMILES.")] = None
    weight: Annotated[str | None, _column("--weight", "The edges' weights.")] = None
    relation: Annotated[str | None, _column("--relation", "The edges' relations.")] = None
    time: Annotated[str | None, _column("--time", "When each edge arose.")] = None
    add_nodes: options.AddNodes = False
    separator: options.Separator = None
    decimal: options.Decimal = None
    encoding: options.Encoding = None
    top: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="How many links to rank for each node.")
    ] = None
    device: Annotated[
        str | None, typer.Option(show_default="cpu", help="cpu, cuda, cuda:1 and so on.")
    ] = None

    def given(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value not in (field.default, [])}

    def refuse(self, *names: str, because: str) -> None:
        """Raise if one of the fields `names` was given. `because` says why it has no effect."""
        if idle := [flag(name) for name in names if name in self.given()]:
            raise DGLError(f"{', '.join(idle)} would have no effect: {because}.")

    def tables(self, name: str) -> list[tuple[tuple[str, ...], Path]]:
        """The files of the field `name`, "edges" or "nodes", each after its types as in A:B=F."""
        found = []
        for text in getattr(self, name) or ():
            typed = None if Path(text).exists() else _TYPED_FILE.fullmatch(str(text))
            types, path = (typed[1].split(":"), typed[2]) if typed else ((), text)
            found.append((tuple(types), Path(path).expanduser()))
        return found

    @property
    def edge_file(self) -> Path | None:
        """The file of `--edges`, for a task that takes only one."""
        return self._only_file("edges")

    @property
    def node_file(self) -> Path | None:
        """The file of `--nodes`, for a task that takes only one."""
        return self._only_file("nodes")

    def _only_file(self, name: str) -> Path | None:
        tables = self.tables(name)
        if len(tables) > 1 or (tables and tables[0][0]):
            given = ", ".join(map(str, getattr(self, name)))
            raise DGLError(f"This task takes one existing file for {flag(name)}, not {given}.")
        return tables[0][1] if tables else None

    def inputs(self) -> list[Path]:
        """Every file and folder that is read, and so must not be overwritten."""
        paths = [path for _, path in (*self.tables("edges"), *self.tables("nodes"))]
        others = (v for name, v in self.given().items() if name not in ("out", "embeddings"))
        return paths + [value for value in others if isinstance(value, Path)]

    def dialect(self) -> "Dialect":
        """How the tables are to be read."""
        return options.dialect(self.separator, self.decimal, self.encoding)

    def torch_device(self) -> "torch.device":
        """The device of `--device`, checked."""
        return options.device(self.device or "cpu", "--device")


@dataclass(kw_only=True)
class Settings(Flags):
    """Train a model on your tables or on a data set, and print how well it does."""

    task: Annotated[
        Literal["node", "link", "edge", "graph"] | None,
        typer.Option(show_default="node", help="What to predict something about."),
    ] = None
    config: Config = None
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="A folder for the model, metrics and predictions."),
    ] = None
    embeddings: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A table to write the embeddings to.")
    ] = None
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Seeds the split, weights and sampling.")
    ] = 0

    dataset: Annotated[
        Literal["karate", "cora", "citeseer", "pubmed"] | None,
        typer.Option(
            show_default="karate", help="A graph in place of tables.", rich_help_panel=_INPUTS
        ),
    ] = None
    data_dir: Annotated[
        Path | None,
        typer.Option(
            file_okay=False,
            show_default="~/.dgl",
            help="Where the data set's files are, or are downloaded to.",
            rich_help_panel=_INPUTS,
        ),
    ] = None
    directed: Annotated[bool, _switch("--directed", "Follow edges one way only.", _INPUTS)] = False
    bipartite: Annotated[
        bool, _switch("--bipartite", "The two ends are different kinds of thing.", _INPUTS)
    ] = False

    label: Annotated[Names, _column("--label", "What to predict. May be repeated.")] = None
    regression: Annotated[bool, _switch("--regression", "Labels are numbers.", _COLUMNS)] = False
    multilabel: Annotated[
        bool, _switch("--multilabel", "A label's cell is a list, such as a|b.", _COLUMNS)
    ] = False
    unlabelled: Annotated[
        Names,
        typer.Option(
            metavar="TEXT", help="Stands for no label. May be repeated.", rich_help_panel=_COLUMNS
        ),
    ] = None
    split: Annotated[str | None, _column("--split", "Says train, val or test.")] = None
    ignore: Annotated[Names, _column("--ignore", "Is no feature. May be repeated.")] = None
    categorical: Annotated[Names, _column("--categorical", "Holds codes. May be repeated.")] = None
    text: Annotated[Names, _column("--text", "Holds words. May be repeated.")] = None
    keep: Annotated[
        Names, _column("--keep", "Is a feature, though it looks like a leak. May be repeated.")
    ] = None

    model: Annotated[
        str | None, _model("One kind of model.", metavar="NAME", show_default="the best blend")
    ] = None
    depth: Annotated[int | None, _model("A network's layers.", min=1, max=64)] = None
    width: Annotated[int | None, _model("The size of a layer.", min=1, max=8192)] = None
    rate: Annotated[float | None, _model("The learning rate.", callback=_positive)] = None
    dropout: Annotated[float | None, _model("The share dropped out.", callback=_share)] = None
    epochs: Annotated[int | None, _model("The most passes over the data.", min=1)] = None
    patience: Annotated[
        int | None, _model("Stop after so many epochs without a better validation.", min=1)
    ] = None
    minutes: Annotated[
        float | None, _model("The time for all models together.", callback=_positive)
    ] = None
    fanout: Annotated[
        int | None,
        _model(
            "Train on minibatches, with this many sampled neighbours per node and layer.",
            min=1,
            max=2**31 - 1,
            show_default="the whole graph",
        ),
    ] = None
    dtype: Annotated[
        Literal["float32", "float64", "float16", "bfloat16"] | None,
        _model("The type that a network computes in.", show_default="float32"),
    ] = None

    def columns(self, table: "Table", *names: str) -> set[str]:
        """The columns of `table` that the fields `names`, such as "ignore", name or count to."""
        values = (getattr(self, name) or [] for name in names)
        given = (
            each for value in values for each in ([value] if isinstance(value, str) else value)
        )
        return {column for each in given if (column := table.find(each) or table.at(each))}

    def task_name(self) -> str:
        """The task that was named, or that the inputs imply."""
        return self.task or ("graph" if self.molecules or self.graphs else "node")

    def models(self, *names: str) -> list[str]:
        """The kinds of model to try: all of a task's `names`, or the one that `--model` picks."""
        if self.model in (None, "auto"):
            return list(names)
        if self.model not in names:
            choices = ", ".join(map(repr, ("auto", *names)))
            raise DGLError(f"--model {self.model!r} is not one of {choices}.")
        return [self.model]


@dataclass(kw_only=True)
class Request(Flags):
    """Apply a model from `train --out` to tables."""

    run: Annotated[Path, typer.Argument(help="The folder that `train --out` wrote.")]
    pairs: Annotated[Path | None, _input("A row for each pair of nodes to predict for.")] = None
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, show_default="standard output", help="The table to write."),
    ] = None
