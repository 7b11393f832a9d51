"""Reads users' tables as a graph to train on, or to predict for."""

from pathlib import Path

import numpy as np
import pandas as pd

from edgewise.cli.columns import Columns
from edgewise.cli.edge_table import KnownNodes
from edgewise.cli.node_table import NodeTable
from edgewise.cli.nodes.edges import Schema, assemble, edge_files, read_edge_sets
from edgewise.cli.nodes.graph import NodeGraph, Problem
from edgewise.cli.settings import Flags, Request, Settings, flag
from edgewise.cli.splits import find_split, random_split
from edgewise.cli.targets import has_label, read_target
from edgewise.data._tables import is_unnamed
from edgewise.errors import DGLError


def read_problem(settings: Settings) -> tuple[Problem, Schema]:
    """The graph, labels and split in the tables that `settings` name, and how they were read."""
    if not (settings.edges and settings.nodes and settings.label):
        raise DGLError("train: tables need all of --edges, --nodes and --label.")
    tables = _open_tables(settings, settings.label)
    labelled, table = next(iter(tables.items()))
    schema = Schema(
        id_columns={name: each.id_column for name, each in tables.items()},
        directed=settings.directed,
        src=settings.src,
        dst=settings.dst,
        weight=settings.weight,
        relation=settings.relation,
    )
    nodes = {name: each.known(settings.add_nodes) for name, each in tables.items()}
    sets, notes = read_edge_sets(settings, nodes, schema, is_training=True)
    if not any(schema.typical_weights):
        settings.refuse("weight", because="no table of edges has that column")
    if not any(schema.relation_names):
        settings.refuse("relation", because="no table of edges has that column")
    values = {name: _padded(each.values, nodes[name]) for name, each in tables.items()}

    labels = list(dict.fromkeys(map(table.require, settings.label)))
    target, y = read_target(table, values[labelled][labels], settings)
    counts = ", ".join(f"{len(each.ids):,} {name or 'nodes'}" for name, each in nodes.items())
    way = "directed" if settings.directed else "taken both ways"
    print(f"Data: {counts}, {sum(len(each.src) for each in sets):,} edges, {way}")
    print(*notes, *target.describe(y), sep="\n")
    split = find_split(table, values[labelled], settings, has_label(y), target.strata(y))
    if split is None:
        split = random_split(has_label(y), settings.seed, target.strata(y))
        print(f"Split: at random: {split}")
    target.fit(y[split.train])

    for name, each in tables.items():
        rows, checked = (
            (split.train, y) if each is table else (np.ones(len(values[name]), bool), None)
        )
        schema.columns[name] = Columns.fit(each, values[name], rows, settings, checked)
        print(f"Ids{f' of {name}' * bool(name)}: column {each.id_column!r}")
        print(*schema.columns[name].notes, sep="\n")
    features = {name: schema.columns[name].encode(t, values[name]) for name, t in tables.items()}
    graph = assemble(_ids(nodes, schema), features, sets, schema, settings.torch_device())
    if not graph.incoming:
        raise DGLError(f"train: no edges lead to the nodes with the labels, {labelled!r}.")
    return Problem(graph, target, y, split, settings), schema


def read_graph(request: Request, schema: Schema) -> NodeGraph:
    """The graph in the tables that `request` names, read as those of the `schema` were."""
    files = _node_files(request)
    if not files:
        request.refuse("id", "add_nodes", because="it is about the nodes' table. Give --nodes too")
    if unknown := files.keys() - schema.columns.keys():
        raise DGLError(
            f"predict: the model learnt from no table of nodes of type {min(unknown)!r}."
        )
    tables = {}
    for name, columns in schema.columns.items():
        if name in files:
            id_column = request.id if name == next(iter(schema.columns)) else None
            header = [id_column or schema.id_columns[name], *columns.names]
            table = NodeTable(files[name], request.dialect(), header, id_column, header[:1])
            table.load(
                [*map(table.require, columns.names)], [*map(table.require, columns.text_names)]
            )
            tables[name] = table
        elif columns.names:
            given = f"--nodes {name}=FILE" if name else "--nodes"
            raise DGLError(
                f"predict: the model needs {given}, with the columns {columns.names[:20]}."
            )

    nodes = {name: table.known(request.add_nodes) for name, table in tables.items()}
    sets, _ = read_edge_sets(request, nodes, schema, is_training=False)
    features = {
        name: schema.columns[name].encode(table, _padded(table.values, nodes[name]))
        for name, table in tables.items()
    }
    return assemble(_ids(nodes, schema), features, sets, schema, request.torch_device())


def _node_files(flags: Flags) -> dict[str, Path]:
    files = {":".join(types): path for types, path in flags.tables("nodes")}
    ends = {name for types, _ in edge_files(flags) for name in (types[0], types[-1])}
    if len(files) < len(flags.nodes or ()) or ("" in {*files, *ends} and len({*files, *ends}) > 1):
        raise DGLError(
            "For a typed graph, give --nodes TYPE=FILE once for each type that has a table, and "
            "--edges SOURCE:TARGET=FILE with the types of the two ends."
        )
    if ends and (alone := files.keys() - ends):
        raise DGLError(f"No table of --edges has the type {min(alone)!r}, only {sorted(ends)}.")
    return files


def _open_tables(settings: Settings, labels: list[str]) -> dict[str, NodeTable]:
    """The loaded tables of nodes by type, with the labelled one first."""
    files, dialect = _node_files(settings), settings.dialect()
    if len(files) == 1:
        [(name, path)] = files.items()
        tables = {name: NodeTable(path, dialect, labels, settings.id, _usual_ids(name))}
    else:
        usual = {name: [*filter(None, [settings.id]), *_usual_ids(name)] for name in files}
        tables = {
            n: NodeTable(p, dialect, [*labels, *usual[n]], None, usual[n]) for n, p in files.items()
        }
        having = [name for name, table in tables.items() if table.find(labels[0])]
        if len(having) != 1:
            raise DGLError(
                f"train: one table of nodes must have {labels[0]!r}, but {len(having)} do."
            )
        tables = {having[0]: tables[having[0]]} | tables

    first = next(iter(tables.values()))
    if first.id_column in (targets := [*map(first.require, labels)]):
        raise DGLError(
            f"{first.source}: {first.id_column!r} was taken for the ids. Name theirs with --id."
        )
    if settings.id and not any(table.find(settings.id) for table in tables.values()):
        first.require(settings.id)
    for field in ("ignore", "categorical", "text", "keep"):
        for name in getattr(settings, field) or ():
            table = next((table for table in tables.values() if table.find(name)), first)
            column = table.require(name)
            idle = [table.id_column, *(table.find(each) for each in settings.ignore or ())]
            if field != "ignore" and column in (idle if field == "categorical" else idle + targets):
                raise DGLError(
                    f"{table.source}: {flag(field)} names {name!r}, which is no feature."
                )

    for table in tables.values():
        needed = (
            [*targets, *map(table.require, filter(None, [settings.split]))]
            if table is first
            else []
        )
        ignored = {table.id_column, *map(table.find, settings.ignore or ())}
        kept = {*map(table.find, settings.keep or ())}
        names = [n for n in table.columns if n not in ignored and (n in kept or not is_unnamed(n))]
        as_text = {
            *needed,
            *map(table.find, [*(settings.categorical or ()), *(settings.text or ())]),
        }
        names = list(dict.fromkeys([*names, *needed]))
        table.load(names, [name for name in names if name in as_text])
    return tables


def _usual_ids(node_type: str) -> list[str]:
    return [f"{node_type}_id"] if node_type else []


def _padded(values: pd.DataFrame, nodes: KnownNodes) -> pd.DataFrame:
    """With an empty row for each node that only edges name."""
    after = values.index[-1] + 1
    added = pd.RangeIndex(after, after + len(nodes.ids) - len(values))
    return values.reindex(values.index.append(added)) if len(added) else values


def _ids(nodes: dict[str, KnownNodes], schema: Schema) -> dict[str, pd.Index]:
    """In one order, whichever tables were given."""
    return {name: nodes[name].ids for name in dict.fromkeys([*schema.id_columns, *sorted(nodes)])}
