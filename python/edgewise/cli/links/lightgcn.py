"""LightGCN on the links of a table, trained with the BPR loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from edgewise.cli.links.pairs import Links
from edgewise.graph import DGLGraph, graph
from edgewise.nn import BPRLoss, LightGCN

_DRAWN = 4  # pairs for each link
_STEPS = 25  # in an epoch. Each smooths the whole graph, so the batches are large.
_LARGEST_BATCH = 2**15


def first_destination(links: Links) -> int:
    """Where the destinations start among all nodes, which begin with the sources."""
    return links.num_src if links.bipartite else 0


def joint_graph(links: Links) -> DGLGraph:
    """One graph of the sources and the destinations, with each edge both ways."""
    start = first_destination(links)
    ends = torch.stack([links.src, start + links.dst])
    return graph(tuple(torch.cat([ends, ends.flip(0)], 1)), num_nodes=start + links.num_dst)


def smoothed(model: LightGCN, links: Links) -> tuple[Tensor, Tensor]:
    """The vectors that `model` gives the sources and the destinations of `links`."""
    h = model(joint_graph(links)).detach()
    return h[: links.num_src], h[first_destination(links) :]


class LightGCNTrainer:
    """Trains `model` on `links` with Adam at `rate`."""

    def __init__(self, model: LightGCN, links: Links, rate: float) -> None:
        self.model, self.asked, self.g = model, links.asked(), joint_graph(links)
        self.optimizer, self.loss = torch.optim.Adam(model.parameters(), rate), BPRLoss(1e-4)
        self.destinations, self.vectors = self.asked.dst.unique(), model(self.g).detach()

    def scores(self, sources: Tensor) -> Tensor:
        """A row for each of `sources`, with a score for each destination after the last epoch."""
        return self.vectors[sources] @ self.vectors[first_destination(self.asked) :].T

    def run_epoch(self) -> float:
        """About one pass over the links. Returns the mean loss."""
        size = min(max(len(self.asked) // _STEPS, 256), _LARGEST_BATCH)
        total = 0.0
        for rows in torch.randint(len(self.asked), (_STEPS, size)):
            drawn = self.destinations[torch.randint(len(self.destinations), (size, _DRAWN))]
            ends = first_destination(self.asked) + torch.cat([self.asked.dst[rows, None], drawn], 1)
            nodes = torch.cat([self.asked.src[rows, None], ends], 1)
            h = F.embedding(nodes, self.model(self.g))
            scores = (h[:, :1] * h[:, 1:]).sum(2)
            loss = self.loss(scores[:, 0], scores[:, 1:], self.model.embedding(nodes[:, :3]))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        self.vectors = self.model(self.g).detach()
        return total / _STEPS
