"""`edgewise predict` for a model of links: the best new links, or the scores of given pairs."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from edgewise import metrics
from edgewise.cli.edge_ends import column_of
from edgewise.cli.links.complex_n3 import caught_up
from edgewise.cli.links.node_features import NodeFeatures
from edgewise.cli.links.pairs import Links, Lookup, ruled_out
from edgewise.cli.links.paths import PathScorer
from edgewise.cli.links.ranking import Scorer, block_size, cost_of_question
from edgewise.cli.links.reading import (
    DESTINATIONS,
    RELATIONS,
    SOURCES,
    Numbering,
    edge_file,
    named_rows,
    report_unseen,
    say,
)
from edgewise.cli.links.scoring import BlendScorer, LinkModel, Scene
from edgewise.cli.model_file import TRAINING_DATA, Stored
from edgewise.cli.settings import Request
from edgewise.data._tables import Table
from edgewise.errors import DGLError

_MOST_WORK = 1e10  # scores of a blend
_CHEAPER = 30  # A score from paths alone costs so many times less.
_MOST_LISTED = 50_000_000  # rows


def predict_links(stored: Stored, data: Stored | None, request: Request) -> pd.DataFrame:
    """Apply a run's `stored` model and its `data` to the tables that `request` names."""
    if not (request.top or request.pairs):
        raise DGLError("predict: a model of links needs --top K or --pairs FILE.")
    numbering = Numbering.load(stored, data)
    model = LinkModel(stored.settings["kind"], stored.part("shared"))
    if data is not None:
        model.vectors = data.part("vectors")
    elif model.kind in ("complex", "lightgcn") or (
        model.kind == "blend" and numbering.layout.relation
    ):
        raise DGLError(f"predict: this model's vectors are in {TRAINING_DATA}. Put that beside it.")

    edges = numbering.layout.read(edge_file(request), request)
    numbering.add_edges(edges)
    nodes = NodeFeatures.load(stored, data, request, edges, numbering)
    links = numbering.links(edges, spare=1)  # one node without edges, which all unseen ids share
    if not (links.bipartite or numbering.layout.relation):
        links = links[links.src != links.dst]
        if not len(links):
            raise DGLError(f"{edges.table.source}: every edge goes from a node to itself.")
    links = links[links.distinct()]
    described = nodes.described(links)
    scene = Scene(links, described[1], nodes.of(links))

    if not request.top:
        assert request.pairs is not None
        table = numbering.layout.read(request.pairs, request, time=False)
        pairs = numbering.links(table, spare=1)
        if model.kind != "paths":
            _check_work(model, len(pairs.questions().unique()), links, "Split the file by source.")
        report_unseen(pairs, links, described, request)
        scores = score_pairs(_current_scorer(model, scene), pairs, links)
        return pd.DataFrame({**named_rows(table), "score": scores.numpy()})

    if request.pairs:
        asked = _read_questions(request.pairs, request, numbering, edges.ends[0])
    else:
        asked = _every_question(links, described[0], numbering)
    return _top_table(model, scene, asked, numbering, request)


def _current_scorer(model: LinkModel, scene: Scene) -> Scorer:
    if "entities" in model.vectors.arrays:
        with torch.enable_grad():
            model = replace(model, vectors=caught_up(model.vectors, scene.links))
    return model.scorer(scene)


def most_questions(kind: str, links: Links) -> int:
    """For how many questions a model of this `kind` will score all destinations of `links`."""
    if kind in ("popular", "paths"):
        return int(_MOST_WORK * _CHEAPER / links.num_dst)
    return int(_MOST_WORK / cost_of_question(links))


def _check_work(model: LinkModel, count: int, links: Links, advice: str) -> None:
    if count > (most := most_questions(model.kind, links)):
        if links.relation is None and count <= most_questions("paths", links):
            advice += " Or train with --model paths."
        raise DGLError(
            f"predict: each source is compared with all {links.num_dst - 1:,} destinations, which "
            f"this model does for up to {most:,} sources, not {count:,}. {advice}"
        )


def _batches(count: int, links: Links) -> Iterable[Tensor]:
    """The numbers below `count`, a block at a time, with a progress bar on a terminal."""
    console = Console(stderr=True)
    batches = torch.arange(count).split(block_size(links)) if count else ()
    return track(batches, "Scoring", console=console, disable=not console.is_terminal)


@torch.no_grad()
def score_pairs(scorer: Scorer, pairs: Links, links: Links) -> Tensor:
    """The score that `scorer` gives each of `pairs` on the graph `links`."""
    questions, scores = pairs.questions().unique(), torch.zeros(len(pairs))
    rows_of = Lookup(pairs.questions(), torch.arange(len(pairs)))
    for batch in _batches(len(questions), links):
        places, rows = rows_of(questions[batch])
        if isinstance(scorer, BlendScorer | PathScorer):  # These can skip the other destinations.
            scores[rows] = scorer.at(questions[batch], places, pairs.dst[rows])
        else:
            scores[rows] = scorer(questions[batch])[places, pairs.dst[rows]]
    return scores


def _every_question(links: Links, described: Tensor, numbering: Numbering) -> pd.DataFrame:
    """Each source, or each head with each relation that it has."""
    if links.relation is not None:
        keys = (links.src * links.num_relations + links.relation).unique().numpy()
        heads, relations = divmod(keys, links.num_relations)
        ids = numbering.ids(SOURCES)[heads], numbering.ids(RELATIONS)[relations]
        return pd.DataFrame({"src": ids[0], "relation": ids[1]})
    degrees = (links if links.bipartite else links.both_ways()).degrees()[0]
    return pd.DataFrame({"src": numbering.ids(SOURCES)[(described | (degrees > 0))[:-1].numpy()]})


def _read_questions(path: Path, request: Request, numbering: Numbering, src: str) -> pd.DataFrame:
    """The distinct sources in a file, with their relations if the model has them."""
    table = Table(path, request.dialect(), [src, "src"])
    names = {"src": request.src or table.find(src, "src") or src}
    if relation := request.relation or numbering.layout.relation:
        names["relation"] = relation
    columns = {key: column_of(table, name) for key, name in names.items()}
    first = table.header[table.columns.index(columns["src"])]
    if names["src"].isdigit() and (
        first in numbering.ids(SOURCES) or table.header_is_data([columns["src"]])
    ):
        renamed = table.drop_header()
        columns = {key: renamed[name] for key, name in columns.items()}
    rows = table.read([*columns.values()])
    ids = {key: rows.ids[rows.codes[name]] for key, name in columns.items()}
    return pd.DataFrame(ids).drop_duplicates()


@torch.no_grad()
def _top_table(
    model: LinkModel, scene: Scene, asked: pd.DataFrame, numbering: Numbering, request: Request
) -> pd.DataFrame:
    """The best new links for each row of `asked`."""
    links, listed = scene.links, scene.listed()
    questions = numbering.find(SOURCES, pd.Index(asked["src"]))
    unseen = questions == links.num_src - 1
    if "relation" in asked:
        relations = numbering.find(RELATIONS, pd.Index(asked["relation"]))
        questions, unseen = (
            questions + links.num_src * relations,
            unseen | (relations == links.num_relations - 1),
        )
    _check_work(model, len(questions), links, "List those that you need in a file for --pairs.")
    k = min(request.top or 1, len(listed))
    if k * len(questions) > _MOST_LISTED:
        raise DGLError(f"predict: --top {request.top} would write over {_MOST_LISTED:,} rows.")
    if request.pairs:
        say(f"{int(unseen.sum()):,} of {len(asked):,} sources are unseen", request)

    scorer, known = _current_scorer(model, scene), ruled_out(links)
    top, best = torch.zeros(len(questions), k).long(), torch.zeros(len(questions), k)
    for batch in _batches(len(questions), links):
        scores = scorer(questions[batch]).masked_fill_(~listed, -torch.inf)
        top[batch] = metrics.top_k(scores, k, exclude=known(questions[batch]))
        best[batch] = scores.gather(1, top[batch].clamp(min=0))
    rows, ranks = (top >= 0).nonzero().T.numpy()
    table = asked.iloc[rows].reset_index(drop=True)
    table.insert(1, "dst", numbering.ids(DESTINATIONS)[top.numpy()[rows, ranks]])
    return table.assign(score=best.numpy()[rows, ranks], rank=ranks + 1)
