"""The models of an edge's label, and the choice among them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.cli.choice import Budget, History, blend, blended, train_until_stale
from edgewise.cli.links.edge_clues import (
    Biases,
    LabelClues,
    RepeatClues,
    ShapeClues,
    clock_clues,
    feature_clues,
)
from edgewise.cli.links.pairs import Links
from edgewise.cli.model_file import Stored
from edgewise.cli.settings import Settings
from edgewise.cli.splits import Split
from edgewise.cli.targets import Target
from edgewise.cli.targets.target import mean_label
from edgewise.cli.trees import Trees, boosted_trees

_FOLDS = 8
_PLAIN_FIELDS = ("mean", "scale", "clock", "repeats", "ridges", "weights", "bare_weights")
_MOST_CELLS = 2**25  # in a table of clues
_MOST_ROWS = 300_000  # that the trees and the network learn from


@dataclass(frozen=True)
class EdgeRows:
    """Edges with their own `columns` as numbers, and their labels `y`. Either may be NaN."""

    links: Links
    columns: Tensor
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.links)

    def __getitem__(self, rows: Tensor) -> "EdgeRows":
        return EdgeRows(self.links[rows], self.columns[rows], self.y[rows.numpy()])


class EdgeNetwork(nn.Module):
    """From so many `clues` to `outputs`, by `depth` layers of `width` beside a linear map."""

    def __init__(self, clues: int, outputs: int, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.mean, self.scale = (nn.Parameter(torch.ones(clues), False) for _ in range(2))
        layers: list[nn.Module] = []
        for size in [clues, *[width] * (depth - 1)]:
            layers += [nn.Linear(size, width), nn.ReLU(), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(width, outputs))
        self.direct = nn.Linear(clues, outputs)
        nn.init.zeros_(self.direct.weight)

    def forward(self, x: Tensor) -> Tensor:
        """The outputs for each row of clues."""
        x = ((x - self.mean) / self.scale).nan_to_num().clamp(-8, 8)
        return self.layers(x) + self.direct(x)


@dataclass
class EdgeModel:
    """A weighted mean of models. It learns nothing about any one node: that comes from `Memory`."""

    target: Target
    mean: list[float]  # of the training labels
    scale: list[float]
    clock: bool = False  # whether the time of day and of the week are among the clues
    repeats: bool = False  # whether a pair's own labels from other times are among the clues
    ridges: tuple[float, float] = (3.0, 10.0)
    weights: dict[str, float] = field(default_factory=dict)
    bare_weights: dict[str, float] = field(default_factory=dict)  # for rows without their columns
    learners: Stored = field(default_factory=Stored)  # the trees and the network

    def centred(self, y: np.ndarray) -> Tensor:
        """The labels `y` on a common scale, with 0 for the mean and for none."""
        return torch.from_numpy(np.nan_to_num((y - self.mean) / self.scale)).float()

    def restored(self, centred: Tensor) -> np.ndarray:
        """The predictions that `centred` guesses at labels stand for."""
        guesses = centred.numpy() * np.array(self.scale) + self.mean
        if self.target.kind == "numbers":
            return guesses
        mean = np.array(self.mean)  # A sum of terms may claim more than certainty.
        guesses = guesses.clip(0.05 * mean + 1e-6, 1 - 0.05 * (1 - mean) - 1e-6)
        return guesses / guesses.sum(1, keepdims=True) if self.target.kind == "classes" else guesses

    def each(self, memory: "Memory", rows: EdgeRows, kinds: list[str]) -> dict[str, np.ndarray]:
        """What each of these `kinds` of model predicts for `rows`."""
        found = {kind: self.restored(y) for kind, y in memory.labels.guesses(rows.links).items()}
        x = memory.clues(rows) if {"trees", "network"} & {*kinds} else torch.zeros(0)
        if "trees" in kinds:
            found["trees"] = Trees.load(self.learners.part("trees")).predict(x.numpy())
        if "network" in kinds:
            stored = self.learners.part("network")
            network = EdgeNetwork(**stored.settings)
            stored.load_into(network)
            with torch.no_grad():
                found["network"] = self.target.activate(network.eval()(x))
        return {kind: found[kind] for kind in kinds}

    def predict(self, memory: "Memory", rows: EdgeRows) -> np.ndarray:
        """The predictions for `rows`, made a part at a time."""
        if not len(rows):
            return np.zeros((0, self.target.width))
        is_bare = self.bare_weights and rows.columns.isnan().all()
        weights = self.bare_weights if is_bare else self.weights
        parts = torch.arange(len(rows)).split(memory.most_rows(rows))
        found = (self.each(memory, rows[part], [*weights]) for part in parts)
        return np.concatenate([blended(each, weights) for each in found])

    def stored(self) -> Stored:
        """What `load` makes this model from."""
        stored = Stored({name: getattr(self, name) for name in _PLAIN_FIELDS})
        stored.put("target", self.target.stored())
        stored.put("learners", self.learners)
        return stored

    @classmethod
    def load(cls, stored: Stored) -> "EdgeModel":
        """The model that was `stored`."""
        plain = {name: value for name, value in stored.settings.items() if name in _PLAIN_FIELDS}
        return cls(Target.load(stored.part("target")), learners=stored.part("learners"), **plain)


class Memory:
    """The source of `model`'s clues: `labelled` edges, the `graph`, and its nodes' `features`."""

    def __init__(
        self,
        model: EdgeModel,
        labelled: EdgeRows,
        graph: Links,
        features: tuple[Tensor, Tensor] | None,
    ) -> None:
        labels = model.centred(labelled.y)
        self.labels = LabelClues(labelled.links, labels, model.ridges)
        self.repeats = RepeatClues(labelled.links, labels) if model.repeats else None
        self.shape, self.features, self.clock = ShapeClues(graph), features, model.clock

    def clues(self, rows: EdgeRows, seen_as: Links | None = None) -> Tensor:
        """A row of numbers for each of `rows`, whose ends the graph may be told are `seen_as`."""
        pairs = rows.links if seen_as is None else seen_as
        clues = [self.labels(pairs), self.shape(pairs), rows.columns, rows.columns[:, :1].isnan()]
        if self.clock:
            clues.append(clock_clues(rows.links))
        if self.repeats is not None:
            clues.append(self.repeats(pairs))
        if self.features is not None:
            clues.append(feature_clues(self.features, rows.links))
        return torch.cat(clues, 1)

    def most_rows(self, rows: EdgeRows) -> int:
        """For how many such `rows` there is room to hold the clues."""
        return min(_MOST_CELLS // self.clues(rows[torch.arange(1)]).shape[1], _MOST_ROWS)


def fit_edge_model(
    target: Target,
    train: EdgeRows,
    val: EdgeRows,
    unlabelled: Links,
    features: tuple[Tensor, Tensor] | None,
    clock: bool,
    kinds: list[str],
    settings: Settings,
) -> tuple[EdgeModel, History | None]:
    """Train some kinds of model, and blend them as is best on the validation rows.

    Args:
        target: What the labels are.
        train: The rows to learn from. The last source and destination must have no edges.
        val: The rows to choose by.
        unlabelled: Further edges of the training graph.
        features: Of the sources and of the destinations, if there are any.
        clock: Whether the rows' times are seconds since 1970.
        kinds: The models to try.
        settings: For the network's size and training, the seed and the time.

    Returns:
        The blend, and the network's history if one was trained.
    """
    budget, history = Budget(settings.minutes or 3), None
    scale = np.nanstd(train.y, 0) if target.kind == "numbers" else np.ones(target.width)
    model = EdgeModel(target, mean_label(train.y).tolist(), np.where(scale > 0, scale, 1).tolist())
    model.clock = clock and bool({"trees", "network"} & {*kinds})
    model.repeats = bool(_occasions(train.links).max() > train.links.groups(either_way=True).max())
    val = val[torch.randperm(len(val))[:_MOST_ROWS]]
    _choose_ridges(model, train, val)
    memory = Memory(model, train, train.links.followed_by(unlabelled), features)
    val = val[torch.arange(len(val))[: memory.most_rows(val)]]

    if {"trees", "network"} & {*kinds}:
        count = memory.most_rows(train)
        x, y = _rehearse(model, train, unlabelled, features, count, budget.share(0.4))
        is_val = np.arange(len(x) + len(val)) >= len(x)
        x, y = torch.cat([x, memory.clues(val)]), np.concatenate([y, val.y])
        split = Split(~is_val, is_val, np.zeros_like(is_val))
        if "trees" in kinds:
            share = budget.share(0.5 if "network" in kinds else 1)
            trees = boosted_trees(x.numpy(), y, split, target, settings.seed, share)
            model.learners.put("trees", trees.stored())
        if "network" in kinds:
            network, history = _fit_edge_network(x, y, split, target, settings, budget)
            model.learners.put("network", network)

    tried = model.each(memory, val, kinds)
    for kind, predictions in tried.items():
        print(f"Tried {kind}: validation {target.summary(predictions, val.y)}")
    model.weights = blend(tried, lambda predictions: target.error(predictions, val.y))
    if val.columns.numel():
        # The models stopped when they were best with the columns, and may be too sure without.
        bare = model.each(memory, replace(val, columns=val.columns * torch.nan), kinds)
        model.bare_weights = blend(bare, lambda predictions: target.error(predictions, val.y))
    trained, model.learners = model.learners, Stored()
    for kind in trained.settings.keys() & {*model.weights, *model.bare_weights}:
        model.learners.put(kind, trained.part(kind))
    return model, history


def _occasions(links: Links) -> Tensor:
    """A number for each edge, shared by its repeats and reverses unless their times differ."""
    groups = links.groups(either_way=True)
    if links.time is None:
        return groups
    times = links.time.unique(return_inverse=True)[1]
    return (groups * len(links) + times).unique(return_inverse=True)[1]


def _choose_ridges(model: EdgeModel, train: EdgeRows, val: EdgeRows) -> None:
    labels, wanted = model.centred(train.y), model.centred(val.y)

    def error(guesses: Tensor) -> float:
        return (guesses - wanted).square().mean().item()

    # On a tie, as when no validation row has two known ends, the first one wins.
    first = min((3.0, 0.5, 12.0), key=lambda r: error(Biases(train.links, labels, r)(val.links)))
    model.ridges = min(
        ((first, second) for second in (12.0, 2.0, 5.0, 25.0)),
        key=lambda both: error(LabelClues(train.links, labels, both).guesses(val.links)["factors"]),
    )


def _rehearse(
    model: EdgeModel,
    train: EdgeRows,
    unlabelled: Links,
    features: tuple[Tensor, Tensor] | None,
    count: int,
    budget: Budget,
) -> tuple[Tensor, np.ndarray]:
    """The clues and labels of about `count` training rows. No row's clues saw its label."""
    links = train.links
    folds = (torch.randperm(len(links)) % _FOLDS)[_occasions(links)]
    xs, ys = [], []
    for fold in folds.unique():
        shown, places = train[folds != fold], (folds == fold).nonzero()[:, 0]
        rows = train[places[torch.randperm(len(places))[:count]]]
        memory = Memory(model, shown, shown.links.followed_by(unlabelled), features)
        # Pairs may come with ids that are new, or without their columns or times, so some
        # are shown thus.
        again = rows[torch.arange(len(rows) // 5)]
        chance = torch.rand(len(again))
        src = again.links.src.masked_fill(chance < 0.6, links.num_src - 1)
        dst = again.links.dst.masked_fill(chance > 0.45, links.num_dst - 1)
        for each, seen_as in ((rows, rows.links), (again, replace(again.links, src=src, dst=dst))):
            lot = torch.rand(len(each))
            each.columns[lot < 0.1] = torch.nan
            if each.links.time is not None:
                each.links.time[(lot > 0.05) & (lot < 0.15)] = torch.nan
            xs.append(memory.clues(each, seen_as))
            ys.append(each.y)
        count -= len(rows)
        if count <= 0 or not budget.left():
            break
    return torch.cat(xs), np.concatenate(ys)


def _fit_edge_network(
    x: Tensor, y: np.ndarray, split: Split, target: Target, settings: Settings, budget: Budget
) -> tuple[Stored, History]:
    shape: dict[str, Any] = {"clues": x.shape[1], "outputs": target.width}
    shape |= {"width": settings.width or 64, "depth": settings.depth or 2}
    shape["dropout"] = 0.1 if settings.dropout is None else settings.dropout
    network = EdgeNetwork(**shape)
    train, val = (torch.from_numpy(np.flatnonzero(rows)) for rows in (split.train, split.val))
    network.mean.copy_(x[train].nanmean(0).nan_to_num())
    variances = (x[train] - network.mean).square().nanmean(0).nan_to_num()
    network.scale.copy_(variances.sqrt().clamp(min=1e-3))
    optimizer = torch.optim.AdamW(network.parameters(), settings.rate or 0.003, weight_decay=0.05)
    batch = min(max(len(train) // 50, 32), 512)

    def loss(rows: Tensor) -> Tensor:
        return target.loss(network(x[rows]), y[rows.numpy()])

    def run_epoch() -> float:
        losses = []
        for rows in train[torch.randperm(len(train))].split(batch):
            optimizer.zero_grad()
            (value := loss(rows)).backward()
            optimizer.step()
            losses.append(value.item())
        return float(np.mean(losses))

    epochs, patience = settings.epochs or 100, settings.patience or 8
    history = train_until_stale(
        network, run_epoch, lambda: loss(val).item(), epochs, patience, budget
    )
    return Stored.of_module(network, **shape), history
