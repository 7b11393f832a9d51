"""Yuan et al., "On Explainability of Graph Neural Networks via Subgraph Explorations", 2021."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.homogeneous import to_homogeneous
from edgewise.nn.explain._shared import rounds

Nodes = tuple[int, ...]


class _TreeSearcher(nn.Module):
    """The search, over the nodes of all types numbered in one run."""

    def __init__(
        self,
        model: nn.Module,
        num_hops: int,
        coef: float = 10.0,
        high2low: bool = True,
        num_child: int = 12,
        num_rollouts: int = 20,
        node_min: int = 3,
        shapley_steps: int = 100,
        log: bool = False,
    ) -> None:
        super().__init__()
        self.model, self.num_hops, self.coef, self.high2low = model, num_hops, coef, high2low
        self.num_child, self.num_rollouts, self.node_min = num_child, num_rollouts, node_min
        self.shapley_steps, self.log = shapley_steps, log

    @torch.no_grad()
    def _search(
        self, graph: DGLGraph, predict: Callable[[Tensor], Tensor], target_class: int
    ) -> Tensor:
        """The best nodes. `predict` gives the logits if only the nodes of a mask have features."""
        name = type(self).__name__
        if min(self.num_child, self.num_rollouts, self.node_min, self.shapley_steps) < 1:
            raise DGLError(
                f"{name}: num_child, num_rollouts, node_min and shapley_steps must be positive."
            )
        if graph.num_nodes() <= self.node_min:
            raise DGLError(
                f"{name}: the graph has {graph.num_nodes()} nodes, but needs more than "
                f"node_min ({self.node_min})."
            )
        self.model.eval()

        def probability(present: np.ndarray) -> float:
            logits = predict(torch.as_tensor(present, device=graph.device))
            return float(logits.softmax(-1)[..., target_class].mean())

        tree = _Tree(self, to_homogeneous(graph), probability)
        for _ in rounds(self.num_rollouts, "Searching", self.log):
            tree.roll_out()
        return torch.tensor(tree.best_leaf(), device=graph.device)


class SubgraphX(_TreeSearcher):
    """Finds a connected subgraph S of at most `node_min` nodes with a high Shapley value,

        mean of P(class | features of S and C) - P(class | features of C)

    over `shapley_steps` random coalitions C of the nodes near S. A Monte Carlo tree search removes
    one node at a time, trying the `num_child` nodes of highest degree (lowest, without `high2low`).
    `model(graph, feat, **kwargs)` gives the graph's logits.

    >>> class Model(torch.nn.Module):
    ...     def forward(self, graph, feat):
    ...         return feat.sum(0, keepdim=True)
    >>> feat = torch.tensor([[0.0, 0], [0, 0], [0, 1], [0, 1]])
    >>> explainer = SubgraphX(Model(), num_hops=1, node_min=2)
    >>> explainer.explain_graph(dgl.graph(([0, 1, 2], [1, 2, 3])), feat, target_class=1)
    tensor([2, 3])
    """

    def explain_graph(
        self, graph: DGLGraph, feat: Tensor, target_class: int, **kwargs: Any
    ) -> Tensor:
        """The nodes of the subgraph, in ascending order."""
        return self._search(
            graph, lambda present: self.model(graph, _only(feat, present), **kwargs), target_class
        )


class HeteroSubgraphX(_TreeSearcher):
    """`SubgraphX` for a model that takes a dict of features by node type.

    >>> class Model(torch.nn.Module):
    ...     def forward(self, graph, feat):
    ...         return feat["a"].sum(0, keepdim=True) + feat["b"].sum(0)
    >>> g = dgl.heterograph({("a", "r", "b"): ([0, 1, 1], [0, 0, 1])})
    >>> feat = {"a": torch.eye(2), "b": torch.eye(2)}
    >>> HeteroSubgraphX(Model(), num_hops=1, node_min=2).explain_graph(g, feat, target_class=1)
    {'a': tensor([1]), 'b': tensor([1])}
    """

    def explain_graph(
        self, graph: DGLGraph, feat: Mapping[str, Tensor], target_class: int, **kwargs: Any
    ) -> dict[str, Tensor]:
        """The nodes of the subgraph, for each type that has some."""
        counts = [graph.num_nodes(ntype) for ntype in graph.ntypes]

        def by_type(mask: Tensor) -> dict[str, Tensor]:
            return dict(zip(graph.ntypes, mask.split(counts), strict=True))

        def predict(present: Tensor) -> Tensor:
            masks = by_type(present)
            return self.model(graph, {t: _only(x, masks[t]) for t, x in feat.items()}, **kwargs)

        chosen = torch.zeros(sum(counts), dtype=torch.bool, device=graph.device)
        chosen[self._search(graph, predict, target_class)] = True
        return {t: mask.nonzero().squeeze(1) for t, mask in by_type(chosen).items() if mask.any()}


def _only(feat: Tensor, present: Tensor) -> Tensor:
    return feat * present.view(-1, *[1] * (feat.ndim - 1))


@dataclass
class _State:
    """A subgraph that the search has met."""

    nodes: Nodes
    shapley: float
    visits: int = 0
    total_reward: float = 0.0
    children: list["_State"] = field(default_factory=list)


class _Tree:
    """One search. The model is asked about each coalition once, since most of them recur."""

    def __init__(
        self, options: _TreeSearcher, graph: DGLGraph, probability: Callable[[np.ndarray], float]
    ) -> None:
        from scipy.sparse import csr_matrix

        u, v = (ids.cpu().numpy() for ids in graph.edges())
        count = graph.num_nodes()
        directed = csr_matrix((np.ones(len(u), np.int64), (u, v)), shape=(count, count))
        self.links = directed + directed.T
        self.options, self.probability = options, probability
        self.root = _State(tuple(range(count)), 0.0)
        self.states: dict[Nodes, _State] = {}
        self.answers: dict[bytes, float] = {}

    def roll_out(self) -> None:
        """Descends to a leaf by upper confidence bounds, and credits the path with its value."""
        state, path = self.root, []
        while len(state.nodes) > self.options.node_min:
            state.children = state.children or self._children(state.nodes)
            urge = self.options.coef * math.sqrt(sum(child.visits for child in state.children))
            bounds = [
                child.total_reward / max(child.visits, 1)
                + urge * child.shapley / (1 + child.visits)
                for child in state.children
            ]
            state = state.children[bounds.index(max(bounds))]
            path.append(state)
        for step in path:
            step.visits += 1
            step.total_reward += state.shapley

    def best_leaf(self) -> Nodes:
        leaves = [s for s in self.states.values() if len(s.nodes) <= self.options.node_min]
        return max(leaves, key=lambda state: state.shapley).nodes

    def _children(self, nodes: Nodes) -> list[_State]:
        """The largest component that is left by removing each of the candidate nodes."""
        from scipy.sparse.csgraph import connected_components

        members = np.array(nodes)
        links = self.links[members][:, members]
        degrees = torch.from_numpy(links @ np.ones(len(nodes), np.int64))
        count = min(self.options.num_child, len(nodes))
        children = {}
        for removed in degrees.topk(count, largest=self.options.high2low).indices.tolist():
            rest = np.delete(np.arange(len(nodes)), removed)
            _, labels = connected_components(links[rest][:, rest], directed=False)
            child = tuple(members[rest[labels == np.bincount(labels).argmax()]].tolist())
            if child not in self.states:
                self.states[child] = _State(child, self._shapley(child))
            children[child] = self.states[child]
        return list(children.values())

    def _shapley(self, nodes: Nodes) -> float:
        inside = np.zeros(len(self.root.nodes), bool)
        inside[list(nodes)] = True
        near = inside
        for _ in range(self.options.num_hops - 1):
            near = near | (self.links @ near > 0)
        # The subgraph is one player, with the number after the last node's.
        players = np.append(np.flatnonzero(near & ~inside), len(inside))
        total = 0.0
        for _ in range(self.options.shapley_steps):
            order = np.random.permutation(players)
            coalition = ~near
            coalition[order[: order.argmax()]] = True
            total += self._answer(coalition | inside) - self._answer(coalition)
        return total / self.options.shapley_steps

    def _answer(self, present: np.ndarray) -> float:
        key = np.packbits(present).tobytes()
        if key not in self.answers:
            self.answers[key] = self.probability(present)
        return self.answers[key]
