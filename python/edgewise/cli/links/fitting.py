"""Trains each kind of link model. Nothing here is given the test edges."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from edgewise.cli.choice import Budget, History, train_until_stale
from edgewise.cli.links.blend import Blend, Examples, collect_examples, fit_blend
from edgewise.cli.links.complex_n3 import ComplEx, ComplExTrainer
from edgewise.cli.links.holding_out import rehearsals
from edgewise.cli.links.lightgcn import LightGCNTrainer, first_destination
from edgewise.cli.links.pairs import Links
from edgewise.cli.links.ranking import Exam, Scorer, affordable, cost_of_question
from edgewise.cli.links.scoring import LinkModel, Scene, ease_scorer
from edgewise.cli.links.spectrum import Spectrum
from edgewise.cli.model_file import Stored
from edgewise.cli.settings import Settings
from edgewise.nn import LightGCN

_QUICK_WORK = 2e7  # scores, for an exam that is taken many times
_LESSON_WORK = 3e8  # and for all of a blend's examples
_ENOUGH_LINKS = 40_000  # for a blend to learn from
_WRONG_PAIRS = 1_000_000
_RIDGES = (0.25, 1.0, 2.0, 4.0, 16.0)
_FEW_TRIPLES = 50_000
_NO_LESSON = "No blend can be learnt: each edge that it could look for is its node's only one"


@dataclass
class Study:
    """What models are trained on and chosen by."""

    scene: Scene  # with the training edges and the validation edges
    is_val: Tensor  # the mask of the latter
    settings: Settings
    budget: Budget

    def __post_init__(self) -> None:
        links = self.scene.links
        self.train, self.val = self.scene[~self.is_val], links[self.is_val]
        self.taught = self.is_val
        if links.relation is not None:
            # ComplEx knows the training triples by heart, so a blend can only learn from
            # validation triples. The rest of those choose among the models.
            taught = self.is_val & (torch.rand(len(links)) < 0.7)[links.groups(either_way=True)]
            if 0 < taught.sum() < self.is_val.sum():
                self.taught, self.val = taught, links[self.is_val & ~taught]
        self.k = self.settings.top or 20
        self.chief = f"ndcg_at_{self.k}" if self.val.relation is None else "mrr"

    def exam(self, work: float) -> Exam:
        """On the validation edges, at a cost of so much `work`."""
        return Exam(self.val, self.scene.links, self.train.listed(), self.k, work)

    def fit(self, kinds: list[str]) -> Iterator[LinkModel]:
        """A model of each of `kinds`."""
        vectors = None
        for kind in kinds:
            if self.val.relation is not None and kind != "popular":
                vectors = vectors or self._fit_complex()
            if kind == "ease":
                yield self._fit_ease()
            elif kind == "lightgcn":
                yield self._fit_lightgcn()
            elif kind == "blend":
                yield self._fit_link_blend() if vectors is None else self._fit_triple_blend(vectors)
            else:
                yield vectors if vectors and kind == "complex" else LinkModel(kind)

    def _fit_ease(self) -> LinkModel:
        links, exam = self.train.links, self.exam(_QUICK_WORK)
        spectrum = Spectrum(links.asked())
        ridge = max(_RIDGES, key=lambda r: exam(ease_scorer(links, spectrum, r))[self.chief])
        return LinkModel("ease", Stored({"ridge": ridge}))

    def _until_stale(
        self,
        model: nn.Module,
        run_epoch: Callable[[], float],
        scorer: Scorer,
        exam: Exam,
        patience: int,
        budget: Budget,
    ) -> History:
        def validate() -> dict[str, float]:
            if not all(weights.isfinite().all() for weights in model.parameters()):
                return {"val_loss": torch.inf, f"val_{self.chief}": 0.0}
            score = exam(scorer)[self.chief]
            return {"val_loss": 1 - score, f"val_{self.chief}": score}

        epochs, patience = self.settings.epochs or 100, self.settings.patience or patience
        title = type(model).__name__
        return train_until_stale(model, run_epoch, validate, epochs, patience, budget, title)

    def _fit_lightgcn(self) -> LinkModel:
        links, settings = self.train.links, self.settings
        start, depth = first_destination(links), settings.depth or 3
        model = LightGCN(start + links.num_dst, settings.width or 64, depth)
        trainer = LightGCNTrainer(model, links, settings.rate or 0.02)
        exam, scorer = self.exam(_QUICK_WORK), trainer.scores
        history = self._until_stale(model, trainer.run_epoch, scorer, exam, 8, self.budget)
        weights = model.embedding.weight.detach().numpy()
        vectors = Stored({}, {"sources": weights[:start], "destinations": weights[start:]})
        return LinkModel("lightgcn", Stored({"depth": depth}), vectors, history)

    def _fit_complex(self) -> LinkModel:
        links, settings, exam = self.train.links, self.settings, self.exam(3 * _QUICK_WORK)
        is_small = len(links) < _FEW_TRIPLES
        # Dense graphs want less of a penalty than sparse ones. Small ones can afford to try.
        penalties = (0.05, 0.005) if is_small else (0.05,)
        width = settings.width or min(128, 2**26 // links.num_src)
        budget, tried, losses = self.budget.share(0.8), [], []
        for i, penalty in enumerate(penalties):
            model = ComplEx(links.num_src, links.num_relations, width)
            trainer = ComplExTrainer(model, links, settings.rate or 0.2, penalty)
            share, patience = budget.share(1 / (len(penalties) - i)), 5 if is_small else 2
            history = self._until_stale(model, trainer.run_epoch, model, exam, patience, share)
            tried.append(LinkModel("complex", vectors=trainer.stored(), history=history))
            losses.append(history.epochs[history.best_epoch - 1]["val_loss"])
        return tried[losses.index(min(losses))]

    def _fit_link_blend(self) -> LinkModel:
        """It learns to find training edges that were hidden from its clues."""
        model, links = LinkModel("blend"), self.train.links
        lessons: list[Examples] = []
        work, budget, found = _LESSON_WORK, self.budget.share(0.5), 0
        every = torch.ones(len(links), dtype=torch.bool)
        ways = rehearsals(links) or [(every, every)]  # A single edge cannot be hidden.
        for shown, hidden in ways:
            scene, targets = self.train[shown], links[hidden]
            size = _WRONG_PAIRS * min(max(len(targets) / _ENOUGH_LINKS, 1 / len(ways)), 1)
            lessons.append(_lesson(model, scene, targets, scene.links, work, int(size)))
            work -= targets.asked().src.unique().numel() * cost_of_question(links) + 10 * len(links)
            found += len(targets)
            if found >= _ENOUGH_LINKS or work < _QUICK_WORK or not budget.left():
                break
        if not (examples := Examples.joined(lessons)).y.any():
            print(_NO_LESSON)
            return LinkModel("paths")
        val = _lesson(model, self.train, self.val, links, 3 * _QUICK_WORK, _WRONG_PAIRS // 4)
        self._fit_network(model, examples, val, self.settings)
        return model

    def _fit_triple_blend(self, vectors: LinkModel) -> LinkModel:
        """Each half of the taught triples is asked for with the other half in the graph."""
        model, links = LinkModel("blend", vectors=vectors.vectors), self.scene.links
        halves, lessons = torch.randperm(len(links)) % 2 == 0, []
        for half in (halves, ~halves):
            if (hidden := self.taught & half).any():
                scene = self.scene[~self.is_val | (self.taught & ~half)]
                work, size = _LESSON_WORK / 3, _WRONG_PAIRS // 2
                lessons.append(_lesson(model, scene, links[hidden], links, work, size))
        if not (examples := Examples.joined(lessons)).y.any():
            print(_NO_LESSON)
            return vectors
        val = _lesson(model, self.train, self.val, links, 3 * _QUICK_WORK, _WRONG_PAIRS // 4)
        self._fit_network(model, examples, val, Settings())  # Flags are ComplEx's.
        model.history = vectors.history
        return model

    def _fit_network(
        self, model: LinkModel, train: Examples, val: Examples, given: Settings
    ) -> None:
        width, depth = given.width or 32, given.depth or 1
        network = Blend(train.x.shape[1], width, depth)
        rate, epochs, patience = given.rate or 0.01, given.epochs or 40, given.patience or 4
        model.history = fit_blend(network, train, val, rate, epochs, patience, self.budget)
        model.shared = Stored.of_module(network, clues=train.names, width=width, depth=depth)


def _lesson(
    model: LinkModel, scene: Scene, targets: Links, known: Links, work: float, size: int
) -> Examples:
    """Examples of `targets` and of about `size` other pairs, with the clues that `scene` gives."""
    answered = targets.asked().questions().unique()
    questions = affordable(answered, known, work)
    weights = torch.ones(len(questions))
    if targets.relation is None:
        # Sources without a new link teach it how rare links are.
        degrees = known.asked().degrees()[0]
        idle = degrees.index_fill(0, answered, 0).nonzero()[:, 0]
        drawn = idle[torch.randperm(len(idle))[: len(questions) // 3 + 1]]
        stands_for = len(idle) / max(len(drawn), 1) * len(questions) / len(answered)
        weights = torch.cat([weights, torch.full((len(drawn),), stands_for)])
        questions = torch.cat([questions, drawn])
        weights *= (1 + degrees[questions]) ** -0.75  # Each source's list counts, however short.
    clues = model.clues(scene)
    return collect_examples(clues, questions, weights, targets, known, scene.listed(), size)
