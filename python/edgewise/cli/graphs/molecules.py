"""A table of molecules: its labels, its split, and its graphs."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from edgewise.cli.columns import Columns
from edgewise.cli.graphs import chemistry
from edgewise.cli.graphs.collection import Graphs, Inputs, Problem
from edgewise.cli.graphs.structure import as_dense
from edgewise.cli.model_file import Stored
from edgewise.cli.settings import Flags, Request, Settings
from edgewise.cli.splits import Split, find_split, random_split
from edgewise.cli.targets import has_label, read_target
from edgewise.data._tables import Table, cells, is_unnamed
from edgewise.errors import DGLError

_USUAL_NAMES = ("smiles", "canonical_smiles", "isomeric_smiles", "smi", "mol", "molecule")
_SHARES = np.array([0.8, 0.1, 0.1])
_FEWEST = 10


def read_problem(settings: Settings) -> tuple[Problem, Inputs, Stored]:
    """What `settings` ask to be learnt, the table's rows, and how to read another such table."""
    if not settings.label:
        raise DGLError("train: name the column to predict with --label.")
    table, column = _open(settings, (), settings.label)
    labels = [table.require(name) for name in settings.label]
    flagged = [*(settings.categorical or ()), *(settings.text or ())]
    kept = list(dict.fromkeys(map(table.require, [*(settings.keep or ()), *flagged])))
    if column in labels + kept:
        raise DGLError(f"{table.source}: {column!r} holds the molecules, and nothing else.")
    if both := {*kept} & {*map(table.require, settings.ignore or ()), *labels}:
        raise DGLError(f"{table.source}: {both.pop()!r} is a label or ignored, and so no feature.")
    ids = [table.require(settings.id)] if settings.id else []
    text = [column, *labels, *ids, *map(table.require, flagged)]
    values = table.read(values=table.columns, text=text).values
    target, y = read_target(table, values[labels], settings)

    smiles = cells.texts(values[column])
    identities, scaffolds = zip(*map(chemistry.identify, smiles), strict=True)
    readable = np.array(identities, object) != ""
    print(f"Data: {len(values):,} molecules, in the column {column!r}")
    if not readable.all():
        print(_unreadable(smiles, readable), "They are not learnt from.")
    labelled = has_label(y) & readable
    if labelled.sum() < _FEWEST:
        raise DGLError(
            f"{table.source}: {labelled.sum()} rows have a label and a molecule in the column "
            f"{column!r}, but {_FEWEST} are needed. If the SMILES are elsewhere, give --smiles."
        )
    print(*target.describe(y), sep="\n")

    same = pd.factorize(np.array(identities, object))[0]
    method = settings.split if settings.split in ("scaffold", "random") else None
    split = None if method else find_split(table, values, settings, labelled, target.strata(y))
    if split is None and method == "random":
        split = _split_at_random(same, labelled, settings.seed, target.strata(y))
    elif split is None:
        split = _split_by_scaffold(pd.factorize(np.array(scaffolds, object))[0], labelled, settings)
    elif again := np.isin(same[split.val | split.test], same[split.train]).sum():
        print(f"Note: {again:,} molecules that validate or test are training molecules too.")

    columns = Columns.fit(table, values[kept], split.train, settings, y)
    known = {column, *labels, *ids, *kept, table.find(settings.split or "split")}
    if others := [repr(c) for c in table.columns if c not in known and not is_unnamed(c)]:
        print(f"Not used (see --keep): {', '.join(others[:20])}{', ...' * (len(others) > 20)}")
    if kept:
        print(*columns.notes, sep="\n")
    reading = Stored({"smiles": column, "descriptors": chemistry.descriptor_names()})
    reading.settings["fingerprints"] = chemistry.FINGERPRINT_KINDS
    reading.put("columns", columns.stored())
    graphs = _graphs(table, values, smiles, reading)
    return (
        Problem(graphs, target, y, split, settings),
        _inputs(values, ids, smiles, graphs),
        reading,
    )


def read_inputs(request: Request, reading: Stored) -> Inputs:
    """The molecules of `request`, as `reading` says that they were read for training."""
    columns = Columns.load(reading.part("columns"))
    table, column = _open(request, [reading.settings["smiles"]], columns.names)
    ids = [table.require(request.id)] if request.id else []
    text = [column, *ids, *map(table.require, columns.text_names)]
    values = table.read(values=table.columns, text=text).values
    if not len(values):
        raise DGLError(f"{table.source} has a header but no molecules.")
    if len(table.columns) == 1:  # Then a row without a molecule looks blank, but keeps its place.
        values = values.reindex(range(table.header_row + 1, values.index[-1] + 1))
    smiles = cells.texts(values[column])
    inputs = _inputs(values, ids, smiles, _graphs(table, values, smiles, reading))
    if not inputs.usable.all():
        note = _unreadable(smiles, inputs.usable)
        print(note, "They get the training molecules' mean.", file=sys.stderr)
    return inputs


def _open(flags: Flags, usual: Sequence[str], needed: Sequence[str]) -> tuple[Table, str]:
    """The table, and its column of SMILES. `needed` has the other columns that it must have."""
    names = [flags.smiles] if flags.smiles else [*usual, *_USUAL_NAMES]
    words = [name for name in (*names, *needed) if not name.isdigit()]
    table = Table(Path(str(flags.molecules)), flags.dialect(), words)
    column = table.require(flags.smiles) if flags.smiles else table.find(*names)
    if not table.recognised:  # A .smi file, for one, has no header.
        first = (
            column or next((table.at(n) for n in names if n.isdigit()), None) or table.columns[0]
        )
        place = table.columns.index(first)
        if chemistry.parse(table.header[place]):
            column = table.drop_header()[first]
            # A first molecule without a name is no title.
            above = enumerate(table.above)
            starts = (i for i, row in above if len(row) > place and chemistry.parse(row[place]))
            table.header_row = next(starts, table.header_row)
    if column is None:
        raise DGLError(f"{table.source}: name its SMILES with --smiles. {table.listing()}")
    return table, column


def _graphs(table: Table, values: pd.DataFrame, smiles: pd.Series, reading: Stored) -> Graphs:
    # A stored model that does not say has two kinds.
    kind_count = reading.settings.get("fingerprints", 2)
    graphs = chemistry.describe(smiles.tolist(), reading.settings["descriptors"], kind_count)
    more = as_dense(Columns.load(reading.part("columns")).encode(table, values))
    graphs.descriptors = np.hstack([graphs.descriptors, more])
    return graphs


def _inputs(values: pd.DataFrame, ids: list[str], smiles: pd.Series, graphs: Graphs) -> Inputs:
    keys = {"id": cells.texts(values[ids[0]]).to_numpy()} if ids else {}
    return Inputs(graphs, {**keys, "smiles": smiles.to_numpy()}, graphs.node_counts > 0)


def _unreadable(smiles: pd.Series, readable: np.ndarray) -> str:
    row = smiles.index[readable.argmin()]
    return (
        f"Unreadable SMILES: {(~readable).sum():,} of {len(smiles):,}, the first in row {row}: "
        f"{cells.shown(smiles[row])}."
    )


def _split_by_scaffold(scaffolds: np.ndarray, labelled: np.ndarray, settings: Settings) -> Split:
    """The commonest scaffolds train, and the rarest validate and test, as new ones would."""
    sizes = np.bincount(scaffolds[labelled], minlength=scaffolds.max() + 1)
    # Tables are often sorted by label, so the file's order must not settle ties.
    generator = np.random.default_rng(settings.seed)
    order = np.lexsort((generator.permutation(len(sizes)), -sizes))
    room, parts = _SHARES * sizes.sum(), np.zeros(len(sizes), int)
    for i, scaffold in enumerate(order):
        part = 0 if i == 0 or sizes[scaffold] <= room[0] else 1 + room[1:].argmax()
        parts[scaffold] = part
        room[part] -= sizes[scaffold]
    split = Split(*((parts[scaffolds] == part) & labelled for part in range(3)))
    count = np.count_nonzero(sizes)
    if min(split.val.sum(), split.test.sum()) < 0.02 * sizes.sum():
        raise DGLError(
            f"{settings.molecules}: the molecules have {count:,} scaffold(s), too few to split "
            "by. Give --split random, or name a column with --split."
        )
    print(f"Split: by scaffold, of which there are {count:,}: {split}")
    return split


def _split_at_random(
    same: np.ndarray, labelled: np.ndarray, seed: int, classes: np.ndarray | None
) -> Split:
    """Rows with the `same` molecule stay together."""
    first = np.zeros(len(same), bool)
    first[np.flatnonzero(labelled)[np.unique(same[labelled], return_index=True)[1]]] = True
    parts = random_split(first, seed, classes)
    split = Split(*(np.isin(same, same[part]) & labelled for part in parts))
    print(f"Split: at random: {split}")
    return split
