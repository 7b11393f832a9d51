"""The kinds of link model: what each keeps, and how it scores links on a graph."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from edgewise.cli.choice import History
from edgewise.cli.links.blend import Blend, BlendScorer
from edgewise.cli.links.clues import Clues, LinkClues, Walks
from edgewise.cli.links.complex_n3 import load_complex
from edgewise.cli.links.lightgcn import first_destination, smoothed
from edgewise.cli.links.pairs import Links, extended
from edgewise.cli.links.paths import PathScorer
from edgewise.cli.links.ranking import Scorer
from edgewise.cli.links.spectrum import Ease, Spectrum
from edgewise.cli.links.triple_clues import TailCounts, TripleClues
from edgewise.cli.model_file import Stored
from edgewise.nn import LightGCN


@dataclass(frozen=True)
class Scene:
    """All that a model may look at."""

    links: Links
    described: Tensor  # the mask of the destinations that a node table has
    features: tuple[Tensor, Tensor] | None = None  # of the sources, and of the destinations

    def __getitem__(self, rows: Tensor) -> "Scene":
        return replace(self, links=self.links[rows])

    def listed(self) -> Tensor:
        """The mask of the destinations that exist, as far as this scene shows."""
        ends = self.links if self.links.bipartite else self.links.both_ways()
        return self.described | (ends.degrees()[1] > 0)


@dataclass
class LinkModel:
    """A trained model of links."""

    kind: str
    shared: Stored = field(default_factory=Stored)  # what suits any graph
    vectors: Stored = field(default_factory=Stored)  # a row for each node or relation
    history: History | None = None

    @torch.no_grad()
    def scorer(self, scene: Scene) -> Scorer:
        """Scores links on `scene`, whose nodes are those of training and then perhaps others."""
        links = scene.links
        if self.kind == "popular":
            return popularity(links)
        if self.kind == "paths":
            return PathScorer(links)
        if self.kind == "ease":
            return ease_scorer(links, Spectrum(links.asked()), self.shared.settings["ridge"])
        if self.kind == "complex":
            return load_complex(self.vectors, links)
        if self.kind == "lightgcn":
            src, dst = self.embeddings(scene)
            return lambda questions: src[questions] @ dst.T
        settings = self.shared.settings
        blend = Blend(len(settings["clues"]), settings["width"], settings["depth"])
        self.shared.load_into(blend)
        return BlendScorer(blend, self.clues(scene))

    def clues(self, scene: Scene) -> Callable[[Tensor], Clues]:
        """What a blend is given on `scene`."""
        if scene.links.relation is None:
            return LinkClues(scene.links, scene.features)
        return TripleClues(scene.links, load_complex(self.vectors, scene.links), scene.features)

    def embeddings(self, scene: Scene, width: int = 64) -> tuple[Tensor, Tensor]:
        """Vectors for the sources and the destinations of `scene`.

        A model that learns none gives the `width` strongest directions of the graph.
        """
        links = scene.links
        if "entities" in self.vectors.arrays:
            entities = extended(self.vectors.arrays["entities"], links.num_src)
            return entities, entities
        if self.kind == "lightgcn":
            start = extended(self.vectors.arrays["sources"], first_destination(links))
            start = torch.cat([start, extended(self.vectors.arrays["destinations"], links.num_dst)])
            model = LightGCN(len(start), start.shape[1], self.shared.settings["depth"])
            model.embedding.load_state_dict({"weight": start})
            return smoothed(model, links)
        plain = replace(links, relation=None, directed=False)
        return Spectrum(plain[plain.distinct()].asked(), (0.25, 0.25)).embeddings(width)


def popularity(links: Links) -> Scorer:
    """The trivial baseline: how often `links` lead to a node, under the relation if any."""
    degrees = links.asked().degrees()[1]
    if links.relation is None:
        return lambda questions: degrees.repeat(len(questions), 1)
    counts, ties = TailCounts(links), degrees / (degrees + 100)
    return lambda questions: counts(questions).T.contiguous() + ties


def ease_scorer(links: Links, spectrum: Spectrum, ridge: float) -> Scorer:
    """EASE with this `ridge`, from the `spectrum` of `links`. Degrees break ties."""
    walks, ease = Walks(links.asked()), Ease(spectrum, ridge)
    ties = 1e-6 * walks.into.log1p()
    return lambda sources: (ease(walks.first_step(sources)) + ties).T.contiguous()
