"""Graphs from tables or from a TU folder: their labels, their split and their features."""

import sys
from dataclasses import replace

import numpy as np

from edgewise.cli.columns import Columns
from edgewise.cli.graphs.collection import Graphs, Inputs, Problem
from edgewise.cli.graphs.listing import Listing, Part, Source, read_listing
from edgewise.cli.graphs.structure import Elements, as_dense, assemble, discrete_columns
from edgewise.cli.graphs.tu_folder import read_tu_folder
from edgewise.cli.model_file import Stored
from edgewise.cli.settings import Flags, Request, Settings
from edgewise.cli.splits import find_split, random_split
from edgewise.cli.targets import has_label, read_target
from edgewise.errors import DGLError

_PARTS = ("graphs", "nodes", "edges")
_FOR_TABLES = ("edges", "nodes", "id", "src", "dst", "graph_id", "separator", "decimal", "encoding")


def read_problem(settings: Settings) -> tuple[Problem, Inputs, Stored]:
    """What `settings` ask to be learnt, the graphs, and how to read other such graphs."""
    is_folder = bool(settings.graphs and settings.graphs.is_dir())
    if is_folder:
        settings.refuse("label", "split", "multilabel", because="a TU folder has its own labels")
    elif not (settings.graphs and settings.edges and settings.label):
        raise DGLError(
            "train: graphs come from --molecules, from a TU folder as --graphs, or from tables "
            "with all of --graphs, --edges and --label."
        )
    flagged = [*(settings.categorical or ()), *(settings.text or ())]
    sources = _sources(settings, settings.regression)
    listing = read_listing(*sources, settings, [*(settings.label or ()), *flagged], {})
    parts: dict[str, Part] = {name: getattr(listing, name) for name in _PARTS}
    for name in (*flagged, *(settings.ignore or ()), *(settings.keep or ())):
        if not any(part.table and part.table.find(name) for part in parts.values()):
            raise DGLError(f"train: none of the tables has a column {name!r}.")

    table, values = listing.graphs.table, listing.graphs.values
    assert table is not None
    labels = [*values] if is_folder else [table.require(name) for name in settings.label or ()]
    if not labels:
        raise DGLError(f"{table.source} is missing. To learn the attributes, give --regression.")
    if ids := [name for name in labels if name not in values]:
        raise DGLError(f"{table.source}: {ids[0]!r} holds the graphs' ids, and is no label.")
    target, y = read_target(table, values[labels], settings)
    way = "directed" if settings.directed else "taken both ways"
    sizes = ", ".join(f"{len(part.owners):,} {name}" for name, part in parts.items())
    print(f"Data: {sizes}, {way}", *[f"Edges: {listing.note}"] * (not is_folder), sep="\n")
    print(*target.describe(y), sep="\n")
    if (split := find_split(table, values, settings, has_label(y), target.strata(y))) is None:
        split = random_split(has_label(y), settings.seed, target.strata(y))
        print(f"Split: at random: {split}")

    reading = Stored({"names": listing.names, "directed": settings.directed})
    # A column of the nodes may be called as the label is. It is left out only if it is a copy.
    of_members = replace(settings, label=None, split=None)
    features = {}
    for name, part in parts.items():
        train, columns = split.train[part.owners], Columns()
        if part.table and train.any():
            flags = replace(settings, label=labels) if name == "graphs" else of_members
            columns = Columns.fit(part.table, part.values, train, flags, y[part.owners])
            print(
                *(f"{name.title()}: {note[0].lower()}{note[1:]}" for note in columns.notes),
                sep="\n",
            )
        features[name] = as_dense(columns.encode(part.table, part.values))
        reading.put(name, columns.stored())
        reading.arrays[f"discrete {name}"] = discrete_columns(features[name][train])
    inputs = _inputs(listing, features, reading)
    return Problem(inputs.graphs, target, y, split, settings), inputs, reading


def read_inputs(request: Request, reading: Stored) -> Inputs:
    """The graphs of `request`, as `reading` says that they were read for training."""
    if not request.edges and not (request.graphs and request.graphs.is_dir()):
        raise DGLError("predict: this model needs --edges, or a TU folder as --graphs.")
    columns = {name: Columns.load(reading.part(name)) for name in _PARTS}
    text = [name for each in columns.values() for name in each.text_names]
    listing = read_listing(*_sources(request, False), request, text, reading.settings["names"])
    features = {}
    for name, each in columns.items():
        part = getattr(listing, name)
        if each.features and part.table is None:
            raise DGLError(f"predict: the model needs --{name}, with the columns {each.names}.")
        features[name] = as_dense(each.encode(part.table, part.values))
    return _inputs(listing, features, reading)


def _sources(flags: Flags, regression: bool) -> tuple[Source | None, Source | None, Source]:
    if flags.graphs and flags.graphs.is_dir():
        flags.refuse(*_FOR_TABLES, because=f"{flags.graphs} is a TU folder")
        return read_tu_folder(flags.graphs, regression)
    assert flags.edge_file is not None
    return flags.graphs, flags.node_file, flags.edge_file


def _inputs(listing: Listing, features: dict[str, np.ndarray], reading: Stored) -> Inputs:
    graphs = _graphs(listing, features, reading)
    if empty := np.count_nonzero(graphs.node_counts == 0):
        first = listing.ids[graphs.node_counts.argmin()]
        print(f"Note: {empty:,} graph(s) have no nodes, such as {first!r}.", file=sys.stderr)
    return Inputs(graphs, {"id": listing.ids.to_numpy()}, np.ones(len(graphs), bool))


def _graphs(listing: Listing, features: dict[str, np.ndarray], reading: Stored) -> Graphs:
    ends, edges = listing.ends, np.arange(len(listing.ends))
    if not reading.settings["directed"]:  # Many tables list both ways already.
        pairs, reversed_pairs = (
            each @ [len(listing.nodes.owners), 1] for each in (ends, ends[:, ::-1])
        )
        lacking = np.flatnonzero(~np.isin(reversed_pairs, pairs))
        ends, edges = np.concatenate([ends, ends[lacking, ::-1]]), np.concatenate([edges, lacking])
    edge_order = listing.edges.owners[edges].argsort(kind="stable")
    node_order = listing.nodes.owners.argsort(kind="stable")

    def elements(name: str, rows: np.ndarray) -> Elements:
        owners = getattr(listing, name).owners
        return Elements(owners[rows], features[name][rows], reading.arrays[f"discrete {name}"])

    members = elements("nodes", node_order), elements("edges", edges[edge_order])
    return assemble(*members, node_order.argsort()[ends[edge_order]], features["graphs"])
