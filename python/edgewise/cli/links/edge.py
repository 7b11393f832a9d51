"""`--task edge`: the class or the number that belongs to an edge."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from edgewise.cli.columns import Columns
from edgewise.cli.edge_ends import column_of
from edgewise.cli.edge_table import EdgeTable
from edgewise.cli.links.edge_models import EdgeModel, EdgeRows, Memory, fit_edge_model
from edgewise.cli.links.features import Vectoriser
from edgewise.cli.links.holding_out import TEST, TRAIN, VAL, split_labelled, split_of
from edgewise.cli.links.node_features import NodeFeatures, check_column_flags
from edgewise.cli.links.pairs import Links
from edgewise.cli.links.reading import (
    Numbering,
    edge_file,
    named_rows,
    read_training_edges,
    report_unseen,
    say,
)
from edgewise.cli.model_file import TRAINING_DATA, Stored
from edgewise.cli.results import Run, embedding_table
from edgewise.cli.settings import Request, Settings
from edgewise.cli.targets import Target, has_label, read_target
from edgewise.data._tables import dates
from edgewise.errors import DGLError

PREDICT_FLAGS = {"edges", "nodes", "id", "src", "dst", "add_nodes", "pairs", "device"}
TRAIN_FLAGS = {
    *(PREDICT_FLAGS - {"pairs"}),
    *("bipartite", "directed", "time", "split", "embeddings"),
    *("label", "regression", "multilabel", "unlabelled", "ignore", "categorical", "text", "keep"),
    *("model", "depth", "width", "rate", "dropout", "epochs", "patience", "minutes"),
}
SCRIPT = ["edgewise.cli.links.edge_clues", "edgewise.cli.links.edge_models", __name__]
_MOST_OUTPUTS = 2**27  # rows times classes
_MOST_OUTPUTS_OF_TREES = 12  # Each has trees of its own.


def train(settings: Settings) -> Run:
    """Train on the tables that `settings` name."""
    kinds = _kinds_of_model(settings)
    edges, numbering = read_training_edges(settings)
    labels = [column_of(edges.table, name) for name in settings.label or ()]
    target, y = read_target(edges.table, edges.values[labels], settings)
    if y.size > _MOST_OUTPUTS:
        raise DGLError(f"{len(y):,} edges times {target.width:,} classes exceed {_MOST_OUTPUTS:,}.")
    if len(kinds) > 1 and target.width > _MOST_OUTPUTS_OF_TREES:
        kinds.remove("trees")
    print(*target.describe(y), sep="\n")
    nodes = NodeFeatures(numbering)
    text = [*(settings.categorical or []), *(settings.text or [])]
    nodes.read(settings, edges, text)
    check_column_flags(settings, [edges.table, *nodes.tables.values()], edges.table)
    links = numbering.links(edges, spare=1)  # one node without edges, which stands for a new one
    labelled = torch.from_numpy(has_label(y))
    parts, in_graph, is_drawn = split_labelled(links, labelled, edges, settings)
    split = split_of(parts)

    target.fit(y[split.train])
    vectoriser, columns = _fit_own_columns(edges, links, split.train, target, y, settings)
    nodes.fit(links[split.train], settings, width=32, intact=128)
    nodes.point_out_copies(links[split.train], y[split.train])
    rows, features = EdgeRows(links, columns, y), nodes.of(links)
    time = numbering.layout.time
    clock = time is not None and edges.table.numbers(edges.values[time]) is None
    model, history = fit_edge_model(
        target,
        rows[parts == TRAIN],
        rows[parts == VAL],
        links[in_graph],
        features,
        clock,
        kinds,
        settings,
    )
    print("Model:", ", ".join(f"{weight:.0%} {kind}" for kind, weight in model.weights.items()))

    # By the time of the test, the validation rows are known.
    predictions = np.zeros(y.shape)
    for asked, known in ((parts <= VAL, parts == TRAIN), (parts >= TEST, parts <= VAL)):
        memory = Memory(model, rows[known], links[known | in_graph], features)
        predictions[asked.numpy()] = model.predict(memory, rows[asked])
    metrics = {
        "blend": model.weights,
        "edges": split.sizes(),
        **target.report(predictions, y, split),
    }
    shown = pd.DataFrame({**named_rows(edges), **target.columns(predictions)})
    for name, column in {**target.texts(y), "split": split.names()}.items():
        shown.insert(sum(not each.startswith("p_") for each in shown.columns), name, column)

    stored, data = Stored(), numbering.stored()
    if time is not None and model.clock:
        stored.settings["date_order"] = dates.order_of(edges.values[time])
    stored.put("model", model.stored())
    stored.put("layout", numbering.layout.stored())
    stored.put("edge_columns", vectoriser.stored())
    nodes.store(stored, data)
    # A test that we drew is over, and its labels are too useful to lose. Rows that the table
    # holds back stay unknown.
    is_kept = labelled if is_drawn else parts <= VAL
    kept, data.arrays["tested"] = rows[is_kept], (parts[is_kept] >= TEST).numpy()
    data.arrays |= {"src": kept.links.src.numpy(), "dst": kept.links.dst.numpy(), "y": kept.y}
    run = Run(stored, metrics, shown, data, history=history)
    if settings.embeddings:
        src, dst = memory.labels.embeddings()
        vectors = torch.cat([src[:-1], dst[:-1]]) if links.bipartite else src[:-1]
        run.embeddings = embedding_table(numbering.embedding_keys(), vectors.numpy())
    return run


def predict(stored: Stored, data: Stored | None, request: Request) -> pd.DataFrame:
    """Apply a run's `stored` model and its `data` to the tables that `request` names."""
    model, numbering = EdgeModel.load(stored.part("model")), Numbering.load(stored, data)
    vectoriser = Vectoriser.load(stored.part("edge_columns"))
    edges = numbering.layout.read(edge_file(request), request, time=False)
    numbering.add_edges(edges)
    nodes = NodeFeatures.load(stored, data, request, edges, numbering)
    links = numbering.links(edges, spare=1)  # one node without edges, which all unseen ids share

    table = numbering.layout.read(request.pairs or edge_file(request), request, time=False)
    pairs = numbering.links(table, spare=1)
    if model.clock:
        name, order = str(numbering.layout.time), stored.settings.get("date_order")
        pairs = replace(pairs, time=_own_times(table, name, order, request))

    known = EdgeRows(links[:0], torch.zeros(0, 0), np.zeros((0, model.target.width)))
    if data is None:
        say(f"Without {TRAINING_DATA}, the labels of the training edges cannot help.", request)
    else:
        src, dst, y = (data.arrays[name] for name in ("src", "dst", "y"))
        labelled = replace(links, src=torch.tensor(src), dst=torch.tensor(dst))
        known = EdgeRows(labelled, torch.zeros(len(y), 0), y)
        # Whoever asks about the run's test rows again must get no help from their labels.
        known = known[
            ~(torch.tensor(data.arrays["tested"]) & labelled.among(pairs, either_way=True))
        ]

    report_unseen(pairs, known.links.followed_by(links), nodes.described(links), request)
    columns = _own_columns(table, vectoriser, request)
    rows = EdgeRows(pairs, columns, np.zeros((len(pairs), 0)))
    predictions = model.predict(Memory(model, known, links, nodes.of(links)), rows)
    return pd.DataFrame({**named_rows(table), **model.target.columns(predictions)})


def _kinds_of_model(settings: Settings) -> list[str]:
    if not settings.label:
        raise DGLError("--task edge needs --label, the column of --edges to predict.")
    kinds = settings.models("biases", "factors", "trees", "network")
    if "network" not in kinds:
        flags = ("depth", "width", "rate", "dropout", "epochs", "patience")
        settings.refuse(*flags, because=f"{kinds[0]} is no network")
    if kinds[-1] in ("biases", "factors"):
        unused = ("nodes", "categorical", "text", "keep", "minutes")
        settings.refuse(*unused, because=f"{kinds[0]} uses only the labels")
    return kinds


def _fit_own_columns(
    edges: EdgeTable,
    links: Links,
    train: np.ndarray,
    target: Target,
    y: np.ndarray,
    settings: Settings,
) -> tuple[Vectoriser, torch.Tensor]:
    """How the other columns of `edges` become numbers, and each row's."""
    table, values = edges.table, edges.values[edges.others]
    if own_text := settings.columns(table, "categorical", "text"):
        values = table.read([], edges.others, own_text).values
    columns = Columns.fit(table, values, train, settings, y)
    print(*columns.notes, sep="\n")
    vectoriser = Vectoriser.fit(columns, table, values[train], width=64, intact=256)
    groups = links[train].groups(either_way=True)
    guesses = vectoriser.learn_words(table, values[train], target.scaled(y[train]), groups)
    vectors = vectoriser(table, values)
    vectors[train, vectoriser.width - guesses.shape[1] :] = guesses
    return vectoriser, vectors


def _own_times(pairs: EdgeTable, name: str, order: str | None, request: Request) -> torch.Tensor:
    """The dates in the column `name` of `pairs`, in this `order`, as seconds or else NaN."""
    table = pairs.table
    if (column := table.find(name)) is None:
        say(f"{table.source} lacks {name!r}, so the hour and the weekday cannot help", request)
        return torch.full((len(pairs.src),), torch.nan)
    texts = table.read([], [column], [column]).values[column]
    return torch.tensor(dates.read(table.source, texts, order).to_numpy(np.float64))


def _own_columns(pairs: EdgeTable, vectoriser: Vectoriser, request: Request) -> torch.Tensor:
    """The features in the table of `pairs`, or NaN if it has only ids."""
    table, names = pairs.table, vectoriser.columns.names
    if not any(table.find(name) for name in names):
        if names:
            say(
                f"{table.source} lacks {', '.join(map(repr, names[:6]))}, so they cannot help",
                request,
            )
        return torch.full((len(pairs.src), vectoriser.width), torch.nan)
    text = {table.require(name) for name in vectoriser.columns.text_names}
    return vectoriser(table, table.read([], [table.require(name) for name in names], text).values)
