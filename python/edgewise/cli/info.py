"""`edgewise info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import edgewise
from edgewise.cli import options
from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.graph.summary import Listing

_GRAPH_FILE_START = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
_BINARY_SUFFIXES = (".bin", ".dgl", ".pkl", ".pickle", ".pt", ".pth")


def info(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, help="A file from save_graphs, a table of edges, or a CSVDataset's folder."
        ),
    ],
    src: options.Source = None,
    dst: options.Destination = None,
    bipartite: Annotated[
        bool, typer.Option("--bipartite", help="Sources and destinations are different nodes.")
    ] = False,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
) -> None:
    """Show a graph's counts, types, features, formats, memory and degrees."""
    edgewise._import_api()
    from edgewise.cli.degrees import degree_listings
    from edgewise.cli.edge_table import read_edges
    from edgewise.data._csv_graphs import read_graphs
    from edgewise.data._csv_meta import read_meta
    from edgewise.graph.summary import Listing, counted, summarise
    from edgewise.io import load_graphs

    is_data_set = file.is_dir() or file.suffix in (".yaml", ".yml")
    if any((src, dst, bipartite, separator, encoding)) and (is_data_set or _is_graph_file(file)):
        raise DGLError(
            "info: --src, --dst, --bipartite, --separator and --encoding are for a table of edges, "
            f"not {file}."
        )
    if is_data_set:
        meta = file / "meta.yaml" if file.is_dir() else file
        graphs, labels = read_graphs(meta.parent, read_meta(meta))  # CSVDataset would write a cache
        print(f"CSV data set of {counted(len(graphs), 'graph')}")
    elif _is_graph_file(file):
        graphs, labels = load_graphs(file)
        print(f"Graph file of {counted(len(graphs), 'graph')}")
    else:
        dialect = options.dialect(separator, None, encoding)
        listed = read_edges(file, dialect, src, dst, bipartite=bipartite)
        graphs, labels = [listed.g], {}
        print(f"Table of edges {listed.note}")

    listings: list[Listing] = []
    if graphs:
        headline, listings = summarise(graphs)
        print(headline)
    if labels:
        rows = [(k, str(tuple(v.shape)), str(v.dtype).split(".")[1]) for k, v in labels.items()]
        listings.append(Listing(("label", "shape", "type"), rows))
    for listing in (*listings, *degree_listings(graphs)):
        print("", *_lines(listing), sep="\n")


def _is_graph_file(path: Path) -> bool:
    """Or one that is no table, of which `load_graphs` can say best what is wrong."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix in _BINARY_SUFFIXES or file.read(8) == _GRAPH_FILE_START


def _lines(listing: "Listing") -> list[str]:
    """Names from the file are quoted if they would move the terminal's cursor or the like."""
    rows = [
        [f"{c:,}" if isinstance(c, int) else c if c.isprintable() else repr(c) for c in row]
        for row in (listing.header, *listing.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.rjust if isinstance(cell, int) else str.ljust for cell in listing.rows[0]]
    return [
        "  ".join(align(c, w) for align, c, w in zip(aligners, row, widths, strict=True)).rstrip()
        for row in rows
    ]
