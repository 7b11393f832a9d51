"""What a knowledge graph says for a triple: its vectors' score, counts, rules and paths."""

from dataclasses import replace

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.links.clues import Clues, Likeness, Walks, logged
from edgewise.cli.links.complex_n3 import ComplEx
from edgewise.cli.links.pairs import Links, Lookup, answers_of, spread


class TailCounts:
    """How often each entity is the tail of each relation in `history`, or of its reverse."""

    def __init__(self, history: Links) -> None:
        asked = history.asked()
        assert asked.relation is not None
        self.num_entities, self.num_relations = asked.num_src, asked.num_relations
        keys, self.counts = (asked.relation * asked.num_dst + asked.dst).unique(return_counts=True)
        self.tails = keys % asked.num_dst
        self.entries = Lookup(keys // asked.num_dst, torch.arange(len(keys)))

    def __call__(self, questions: Tensor) -> Tensor:
        """A row for each entity, with its count for the relation of each of `questions`."""
        places, entries = self.entries(questions // self.num_entities)
        counts = self.counts[entries].float()
        return spread(places, self.tails[entries], counts, self.num_entities, len(questions))


class TripleClues:
    """The clues to triples that those in `history` give, the `vectors` learnt from them,
    and the entities' `features`."""

    def __init__(
        self, history: Links, vectors: ComplEx, features: tuple[Tensor, Tensor] | None
    ) -> None:
        self.asked = asked = history.asked()
        assert asked.relation is not None
        self.relations, self.vectors = asked.relation, vectors
        self.directions = F.normalize(vectors.entities.weight.detach())
        self.counts, self.answers = TailCounts(history), answers_of(history)
        self.edges = Lookup(asked.src, torch.arange(len(asked)))
        pairs = replace(history, relation=None, directed=False)
        self.walks = Walks(pairs[pairs.distinct()].asked())
        self.likeness = None if features is None else Likeness(self.walks, *features)
        self.features = None if features is None else F.normalize(features[0])

        # Rules of the form "where a holds between two entities, b does too", by their confidence.
        pair = replace(asked, relation=None).groups(either_way=False)
        holds = scipy.sparse.csr_array(
            (np.ones(len(asked), np.float32), (pair.numpy(), asked.relation.numpy())),
            shape=(len(asked), asked.num_relations),
        )
        together = holds.T @ holds
        self.rules = scipy.sparse.csr_array(
            together.multiply(1 / (together.diagonal()[:, None] + 5))
        )

    def __call__(self, questions: Tensor) -> Clues:
        """The clues to the tails of each of `questions`. The first is a fair score by itself."""
        count = self.asked.num_src
        heads, relations, shape = questions % count, questions // count, (count, len(questions))
        scores = self.vectors(questions)
        places, tails = self.answers(questions)
        known = places.bincount(minlength=len(questions))[None].float()
        typical = torch.zeros(len(questions), self.directions.shape[1])
        typical.index_add_(0, places, self.directions[tails])
        total = scores.logsumexp(1)
        # Known tails take most of the softmax, and say little about how the others compare.
        others = scores.index_put((places, tails), torch.tensor(-1e4)).logsumexp(1)
        scores = scores.T.contiguous()

        counts = self.counts(questions)
        degrees = self.walks.into
        linked, implied = self._rules(heads, relations, shape)
        clues = {
            "vectors": (scores - others.clamp(min=total - 20)).clamp_(-25, 5),
            "share of new tails": (others - total).clamp(min=-20)[None],
            "known tails": known.log1p(),
            "like the known tails": self.directions @ (typical / known.T.clamp(min=1)).T,
            "like the head": self.directions @ self.directions[heads].T,
            "times a tail": logged(counts, 0.3),
            "size of the relation": counts.sum(0, keepdim=True).log1p(),
            "tails of the relation": counts.count_nonzero(0)[None].log1p(),
            "otherwise linked": linked,
            "implied": implied,
            "head's degree": degrees[heads].T.log1p(),
            "tail's degree": degrees.log1p(),
            **self.walks.closeness(heads, 3),
        }
        if self.likeness is not None and self.features is not None:
            usual = F.normalize(self.features.T @ counts, dim=0)
            clues |= {"like the relation's tails": self.features @ usual, **self.likeness(heads)}
        return clues

    def _rules(
        self, heads: Tensor, relations: Tensor, shape: tuple[int, int]
    ) -> tuple[Tensor, Tensor]:
        """Whether another relation joins a head to each entity, and the best rule that follows."""
        places, edges = self.edges(heads)
        other = self.relations[edges] != relations[places]
        places, edges = places[other], edges[other]
        tails, implied = self.asked.dst[edges], torch.zeros(shape)
        if len(edges):
            trust = self.rules[
                self.relations[edges].numpy().copy(), relations[places].numpy().copy()
            ]
            trust = torch.from_numpy(np.asarray(trust, np.float32).ravel()).sqrt()
            implied.view(-1).scatter_reduce_(0, tails * shape[1] + places, trust, "amax")
        return spread(places, tails, 1.0, *shape), implied
