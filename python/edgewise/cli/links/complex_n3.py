"""ComplEx with reciprocal relations and the N3 penalty (Lacroix, Usunier and Obozinski, 2018)."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edgewise.cli.links.pairs import Links, extended
from edgewise.cli.model_file import Stored

_RIVALS = 1500  # about so many entities are drawn for each batch
_CATCHING_UP = 3  # passes over triples that are new
_OLD_PER_NEW = 3
_TABLES = ("entities", "relations", "reverses")


class ComplEx(nn.Module):
    """Complex vectors for entities and relations. A triple scores `Re(head * relation * tail')`.

    Every relation has a second vector for its reverse, so only tails are ever asked for.
    """

    def __init__(self, num_entities: int, num_relations: int, width: int) -> None:
        super().__init__()
        self.entities = nn.Embedding(num_entities, 2 * width)
        self.relations = nn.Embedding(2 * num_relations, 2 * width)
        for table in (self.entities, self.relations):
            nn.init.normal_(table.weight, std=1e-3)

    def forward(self, questions: Tensor) -> Tensor:
        """A row for each question, with a score for each entity."""
        count = self.entities.num_embeddings
        wanted = _turned(self.entities(questions % count), self.relations(questions // count))
        return wanted @ self.entities.weight.T


class ComplExTrainer:
    """Trains `model` on `triples` with Adagrad at `rate`, and with N3 of the weight `penalty`."""

    def __init__(self, model: ComplEx, triples: Links, rate: float, penalty: float) -> None:
        self.model, self.asked, self.rate, self.penalty = model, triples.both_ways(), rate, penalty
        self.triples = triples
        self.batch = min(max(len(self.asked) // 100, 128), 2000)
        self.squares = [torch.zeros_like(table) for table in model.parameters()]
        # The rivals that matter at the top of a ranking are the common entities, so those are
        # drawn more often. Dividing by that chance keeps the softmax's sum unbiased.
        degrees = self.asked.degrees()[1]
        shares = 0.7 * degrees / degrees.sum() + 0.3 / len(degrees)
        self.chances = (_RIVALS * shares).clamp(max=1)
        if len(degrees) <= _RIVALS:
            self.chances.fill_(1)
        self.dtype = torch.bfloat16 if _has_bfloat16() else torch.float32

    def stored(self) -> Stored:
        """The vectors, and what `caught_up` needs to go on training them."""
        assert self.triples.relation is not None
        arrays = {"src": self.triples.src, "dst": self.triples.dst, "kind": self.triples.relation}
        for name, table, squares in zip(
            _TABLES, _by_name(self.model.parameters()), _by_name(self.squares), strict=True
        ):
            arrays |= {name: table, f"{name}_squares": squares.mean(1, keepdim=True)}
        settings = {"rate": self.rate, "penalty": self.penalty}
        return Stored(settings, {name: array.numpy() for name, array in arrays.items()})

    def run_epoch(self, chosen: Tensor | None = None) -> float:
        """One pass over the triples, or those that the mask `chosen` has. Returns the mean loss."""
        order = torch.randperm(len(self.asked))
        batches = (order if chosen is None else order[chosen.repeat(2)[order]]).split(self.batch)
        return sum(self._step(self.asked[rows]) for rows in batches) / len(batches)

    def _step(self, batch: Links) -> float:
        assert batch.relation is not None
        rivals = (torch.rand(len(self.chances)) < self.chances).nonzero()[:, 0]
        # Only the rows in use are copied out and updated, so a step does not grow with the graph.
        wanted = (torch.cat([batch.src, batch.dst, rivals]), batch.relation)
        used, places = zip(*(ids.unique(return_inverse=True) for ids in wanted), strict=True)
        tables = [table.detach() for table in self.model.parameters()]
        rows = [table[ids].requires_grad_() for table, ids in zip(tables, used, strict=True)]
        entities, relations = (F.embedding(p, r) for p, r in zip(places, rows, strict=True))
        heads, tails, others = entities.split([len(batch), len(batch), len(rivals)])

        queries = _turned(heads, relations)
        right = (queries * tails).sum(1)
        operands = (-self.chances[rivals].log(), queries, others.T)
        wrong = torch.addmm(*(x.to(self.dtype) for x in operands))
        column = torch.searchsorted(rivals, batch.dst).clamp(max=len(rivals) - 1)
        drawn = (rivals[column] == batch.dst).nonzero()[:, 0]  # a tail is not its own rival
        wrong[drawn, column[drawn]] = -1e4
        loss = F.softplus(wrong.logsumexp(1).float() - right).mean()
        uses = (places[0][: 2 * len(batch)], places[1])
        cubes = sum(
            _cubed_moduli(r) @ p.bincount(minlength=len(r)).float()
            for r, p in zip(rows, uses, strict=True)
        )
        gradients = torch.autograd.grad(loss + self.penalty * cubes / len(batch), rows)

        for table, squares, ids, gradient in zip(
            tables, self.squares, used, gradients, strict=True
        ):
            squares[ids] = total = squares[ids].addcmul_(gradient, gradient)
            table.index_add_(0, ids, gradient * total.add_(1e-20).rsqrt_(), alpha=-self.rate)
        return loss.item()


def load_complex(stored: Stored, links: Links) -> ComplEx:
    """The `stored` model for the entities and relations of `links`. New ones get the mean."""
    counts = (links.num_src, links.num_relations, links.num_relations)
    entities, *relations = (
        extended(stored.arrays[n], c) for n, c in zip(_TABLES, counts, strict=True)
    )
    model = ComplEx(len(entities), links.num_relations, entities.shape[1] // 2)
    model.load_state_dict({"entities.weight": entities, "relations.weight": torch.cat(relations)})
    return model.requires_grad_(False)


def caught_up(stored: Stored, links: Links) -> Stored:
    """The `stored` model, after it has also learnt those of `links` that it was not trained on."""
    src, dst, relation = (torch.tensor(stored.arrays[name]) for name in ("src", "dst", "kind"))
    is_new = ~links.among(replace(links, src=src, dst=dst, relation=relation))
    if not is_new.any():
        return stored
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        trainer = ComplExTrainer(load_complex(stored, links), links, **stored.settings)
        for name, squares in zip(_TABLES, _by_name(trainer.squares), strict=True):
            before = torch.tensor(stored.arrays[f"{name}_squares"])
            squares[: len(before)] = before
        for _ in range(_CATCHING_UP):
            # Old triples are mixed in, so that the new ones do not push them out.
            chance = _OLD_PER_NEW * is_new.float().mean()
            trainer.run_epoch(is_new | (torch.rand(len(links)) < chance))
    return trainer.stored()


def _by_name(tables: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Views of a table for entities and one for relations, in the order of `_TABLES`."""
    entities, relations = (table.detach() for table in tables)
    return entities, *relations.chunk(2)


def _turned(heads: Tensor, relations: Tensor) -> Tensor:
    """The product of complex vectors, stored as their real parts and then their imaginary ones."""
    (a, b), (c, d) = heads.chunk(2, 1), relations.chunk(2, 1)
    return torch.cat([a * c - b * d, a * d + b * c], 1)


def _cubed_moduli(vectors: Tensor) -> Tensor:
    real, imaginary = vectors.chunk(2, 1)
    squares = real * real + imaginary * imaginary + 1e-12
    return (squares * squares.sqrt()).sum(1)


def _has_bfloat16() -> bool:
    """Without the processor's own instructions, bfloat16 is slower than float32."""
    if not hasattr(torch.cpu, "get_capabilities"):  # Older versions of torch cannot tell.
        return False
    found = torch.cpu.get_capabilities()
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))
