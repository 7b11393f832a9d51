"""Options that several commands share."""

import codecs
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    import torch

    from edgewise.data._tables import Dialect

TABLES = "Tables"


def _column(name: str, text: str, default: str) -> typer.models.OptionInfo:
    return typer.Option(
        name, metavar="COLUMN", help=text, show_default=default, rich_help_panel=TABLES
    )


Source = Annotated[str | None, _column("--src", "Where an edge starts.", "by name, or the first")]
Destination = Annotated[
    str | None, _column("--dst", "Where an edge ends.", "by name, or the second")
]
NodeId = Annotated[str | None, _column("--id", "The nodes' ids.", "by name, or the first")]
AddNodes = Annotated[
    bool,
    typer.Option(
        "--add-nodes", help="Take ids that only edges have for more nodes.", rich_help_panel=TABLES
    ),
]
Separator = Annotated[
    str | None,
    typer.Option(help="What divides cells, or tab.", show_default="found", rich_help_panel=TABLES),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    typer.Option(help="The decimal mark.", show_default="found", rich_help_panel=TABLES),
]
Encoding = Annotated[
    str | None,
    typer.Option(help="Such as cp1252.", show_default="UTF-8 or UTF-16", rich_help_panel=TABLES),
]
Device = Annotated[str, typer.Option(help="cpu, cuda, cuda:1 and so on.")]


def dialect(separator: str | None, decimal: str | None, encoding: str | None) -> "Dialect":
    from edgewise.data._tables import Dialect

    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and not (len(separator.encode()) == 1 and separator not in '"\r\n'):
        raise typer.BadParameter("give one ASCII character, or tab.", param_hint="'--separator'")
    try:
        "".encode(codecs.lookup(encoding or "utf-8").name)
    except LookupError as error:
        raise typer.BadParameter(str(error), param_hint="'--encoding'") from error
    return Dialect(separator, decimal, encoding)


def device(name: str, command: str) -> "torch.device":
    from edgewise._kernels.devices import require_device

    where = require_device(name, command)
    if where.type == "meta":
        raise typer.BadParameter("meta tensors hold no data to work on.", param_hint="'--device'")
    return where
