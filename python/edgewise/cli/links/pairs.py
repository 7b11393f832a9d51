"""Edges as numbers, and the questions that they answer."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from edgewise.sparse import SparseMatrix, from_coo


@dataclass(frozen=True)
class Links:
    """Some edges of a graph. Sources and destinations are the same nodes, unless `bipartite`."""

    src: Tensor
    dst: Tensor
    num_src: int
    num_dst: int
    bipartite: bool = False
    directed: bool = False
    relation: Tensor | None = None
    num_relations: int = 0
    time: Tensor | None = None

    def __len__(self) -> int:
        return len(self.src)

    def __getitem__(self, rows: Tensor | np.ndarray | slice) -> "Links":
        columns = {name: v[rows] for name, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **columns)  # type: ignore[arg-type]

    def followed_by(self, more: "Links") -> "Links":
        """These edges and then `more`, which have the same nodes and columns."""
        names = [name for name, value in vars(self).items() if isinstance(value, Tensor)]
        columns = {name: torch.cat([getattr(self, name), getattr(more, name)]) for name in names}
        return replace(self, **columns)  # type: ignore[arg-type]

    @property
    def symmetric(self) -> bool:
        """Whether an edge and its reverse are the same thing."""
        return not (self.bipartite or self.directed or self.relation is not None)

    def groups(self, either_way: bool) -> Tensor:
        """A number for each edge, shared by its repeats, and if `either_way` by its reverses."""
        return self.keys(either_way).unique(return_inverse=True)[1]

    def among(self, others: "Links", either_way: bool = False) -> Tensor:
        """The mask of the edges that `others` has too, or if `either_way` has reversed."""
        return torch.isin(self.keys(either_way), others.keys(either_way))

    def keys(self, either_way: bool) -> Tensor:
        """Like `groups`, but large numbers that depend only on the edge itself."""
        low, high = self.src, self.dst
        if either_way and not self.bipartite:
            low, high = torch.minimum(low, high), torch.maximum(low, high)
        keys = low * self.num_dst + high
        return keys if self.relation is None else keys * self.num_relations + self.relation

    def distinct(self) -> Tensor:
        """The row of each edge's first mention: the earliest, if there are times."""
        order = torch.arange(len(self)) if self.time is None else self.time.argsort(stable=True)
        first = np.unique(self.groups(self.symmetric)[order].numpy(), return_index=True)[1]
        return order[first].sort().values

    def both_ways(self) -> "Links":
        """These edges and then their reverses, whose relations come after the others."""
        if self.relation is None:
            return self.followed_by(self.reversed())
        reverses = replace(self.reversed(), relation=self.relation + self.num_relations)
        return replace(self.followed_by(reverses), num_relations=2 * self.num_relations)

    def reversed(self) -> "Links":
        """These edges with their ends swapped."""
        return replace(self, src=self.dst, dst=self.src)

    def asked(self) -> "Links":
        """These edges in each direction in which a model is asked for them."""
        return self.both_ways() if self.symmetric or self.relation is not None else self

    def questions(self) -> Tensor:
        """What each edge answers, as one number: its source, with its relation if it has one."""
        return self.src if self.relation is None else self.relation * self.num_src + self.src

    def matrix(self, values: Tensor | None = None) -> SparseMatrix:
        """A row for each source and a column for each destination, with `values` or ones."""
        return from_coo(self.src, self.dst, values, (self.num_src, self.num_dst))

    def scipy_matrix(self, values: Tensor) -> scipy.sparse.csr_array:
        """`matrix` with these `values`, in SciPy's form, whose rows are quick to pick out."""
        entries = values.numpy(), (self.src.numpy(), self.dst.numpy())
        return scipy.sparse.csr_array(entries, shape=(self.num_src, self.num_dst))

    def degrees(self) -> tuple[Tensor, Tensor]:
        """The number of edges at each source, and at each destination."""
        out = self.src.bincount(minlength=self.num_src)
        return out.float(), self.dst.bincount(minlength=self.num_dst).float()


class Lookup:
    """Finds the `values` that go with a number, which may be among the `keys` many times."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self.keys, order = keys.sort(stable=True)
        self.values = values[order]

    def __call__(self, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """For each match, the place of its key in `wanted`, and its value."""
        starts = torch.searchsorted(self.keys, wanted)
        counts = torch.searchsorted(self.keys, wanted, right=True) - starts
        places = torch.repeat_interleave(counts)
        skips = starts - (counts.cumsum(0) - counts)
        return places, self.values[torch.arange(len(places)) + skips[places]]


def answers_of(links: Links) -> Lookup:
    """From questions to the nodes that answer them in `links`."""
    asked = links.asked()
    return Lookup(asked.questions(), asked.dst)


def ruled_out(links: Links) -> Lookup:
    """From questions to the nodes that make no new link: those in `links`, and a node itself."""
    if links.bipartite or links.relation is not None:
        return answers_of(links)
    asked, nodes = links.asked(), torch.arange(links.num_src)
    return Lookup(torch.cat([asked.src, nodes]), torch.cat([asked.dst, nodes]))


def spread(
    places: Tensor, nodes: Tensor, values: Tensor | float, num_nodes: int, num_questions: int
) -> Tensor:
    """A row for each node and a column for each question, with `values` at `nodes` and `places`."""
    block = torch.zeros(num_nodes, num_questions)
    block[nodes, places] = values
    return block


def extended(vectors: np.ndarray, count: int) -> Tensor:
    """So many rows: the `vectors`, and then their mean for each node or relation that is new."""
    rows = torch.tensor(vectors)
    return torch.cat([rows, rows.mean(0).expand(count - len(rows), -1)])
