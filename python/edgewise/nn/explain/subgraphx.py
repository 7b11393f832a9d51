"""Yuan et al., "On Explainability of Graph Neural Networks via Subgraph Explorations", 2021."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.homogeneous import to_homogeneous
from edgewise.nn.explain._coalitions import Coalitions, key_of
from edgewise.nn.explain._shared import rounds
from edgewise.structure.ids import Ids, as_ids, check_range

# Node ids or features: a tensor, or for `HeteroSubgraphX` a dict of them by node type.
_Rows = TypeVar("_Rows", Tensor, Mapping[str, Tensor])


@dataclass(eq=False)
class MCTSNode:
    """A subgraph that the search has met. Its `immediate_reward` is its Shapley value."""

    nodes: Any  # ids, or for `HeteroSubgraphX` a dict of them by type
    num_visit: int = 0
    total_reward: float = 0.0
    immediate_reward: float = 0.0
    children: list["MCTSNode"] = field(default_factory=list, repr=False)


class _TreeSearcher(nn.Module, ABC, Generic[_Rows]):
    """The search, over the nodes of all types numbered in one run.

    Its steps work on the four attributes below, which `explain_graph` sets to its arguments.
    """

    graph: DGLGraph
    feat: _Rows
    target_class: int
    kwargs: dict[str, Any]
    _running: Coalitions | None = None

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
        self.mcts_node_maps: dict[bytes, MCTSNode] = {}

    def shapley(self, subgraph_nodes: Ids | Mapping[str, Ids]) -> float:
        """The estimated Shapley value of these nodes, as one player.

        Args:
            subgraph_nodes: The ids of the nodes, by type on a heterograph.

        Returns:
            The value.
        """
        game = self._game()
        return game.shapley(self._mask(subgraph_nodes), self.num_hops, self.shapley_steps)

    def get_mcts_children(self, mcts_node: MCTSNode) -> list[MCTSNode]:
        """The subgraphs that removing one node leads to. Each is made and valued once.

        Args:
            mcts_node: The subgraph to start from.

        Returns:
            A list of nodes of the search tree.
        """
        if not mcts_node.children:
            game, known = self._game(), self.mcts_node_maps
            parts = game.pruned(self._mask(mcts_node.nodes), self.num_child, self.high2low)
            distinct = {key_of(part): part for part in parts}
            for key, part in distinct.items():
                if key not in known:
                    nodes = self._nodes(part)
                    known[key] = MCTSNode(nodes, immediate_reward=self.shapley(nodes))
            mcts_node.children = [known[key] for key in distinct]
        return mcts_node.children

    def mcts_rollout(self, mcts_node: MCTSNode) -> float:
        """Descends to a leaf by upper confidence bounds, and credits the path with its value.

        Args:
            mcts_node: The subgraph to start from.

        Returns:
            The leaf's value.
        """
        path = []
        while not self._is_leaf(mcts_node):
            children = self.get_mcts_children(mcts_node)
            urge = self.coef * math.sqrt(sum(child.num_visit for child in children))
            bounds = [
                child.total_reward / max(child.num_visit, 1)
                + urge * child.immediate_reward / (1 + child.num_visit)
                for child in children
            ]
            mcts_node = children[bounds.index(max(bounds))]
            path.append(mcts_node)
        for step in path:
            step.num_visit += 1
            step.total_reward += mcts_node.immediate_reward
        return mcts_node.immediate_reward

    def _search(
        self, graph: DGLGraph, feat: _Rows, target_class: int, kwargs: dict[str, Any]
    ) -> _Rows:
        name = type(self).__name__
        if min(self.num_child, self.num_rollouts, self.node_min, self.shapley_steps) < 1:
            raise DGLError(
                f"{name}: num_child, num_rollouts, node_min and shapley_steps must be positive."
            )
        if graph.batch_size > 1:
            raise DGLError(
                f"{name}: this is a batch of {graph.batch_size} graphs. "
                "Explain each graph of dgl.unbatch(graph) on its own."
            )
        if graph.num_nodes() <= self.node_min:
            raise DGLError(
                f"{name}: the graph has {graph.num_nodes()} nodes, but needs more than "
                f"node_min ({self.node_min})."
            )
        self.model.eval()
        # Assignment would register features that are parameters as the explainer's own.
        vars(self).update(graph=graph, feat=feat, target_class=target_class, kwargs=kwargs)
        everything = np.ones(graph.num_nodes(), bool)
        root = MCTSNode(self._nodes(everything))
        self.mcts_node_maps = {key_of(everything): root}
        self._running = self._game()
        try:
            for _ in rounds(self.num_rollouts, "Searching", self.log):
                self.mcts_rollout(root)
        finally:
            self._running = None
        leaves = filter(self._is_leaf, self.mcts_node_maps.values())
        return max(leaves, key=lambda leaf: leaf.immediate_reward).nodes

    def _game(self) -> Coalitions:
        """The model's answers are kept during a search only: its input may change afterwards."""
        for name in ("graph", "feat", "target_class", "kwargs"):
            if not hasattr(self, name):
                raise DGLError(f"{type(self).__name__}: call explain_graph first, or set {name}.")
        return self._running or Coalitions(to_homogeneous(self.graph), self._probability)

    @torch.no_grad()
    def _probability(self, present: np.ndarray) -> float:
        feat = self._features(torch.as_tensor(present, device=self.graph.device))
        logits = self.model(self.graph, feat, **self.kwargs)
        return float(logits.softmax(-1)[..., self.target_class].mean())

    def _is_leaf(self, mcts_node: MCTSNode) -> bool:
        nodes = mcts_node.nodes
        count = sum(map(len, nodes.values())) if isinstance(nodes, Mapping) else len(nodes)
        return count <= self.node_min

    def _mask(self, nodes: Ids | Mapping[str, Ids]) -> np.ndarray:
        graph = self.graph
        inside = torch.zeros(graph.num_nodes(), dtype=torch.bool, device="cpu")
        masks, caller = self._by_type(inside), type(self).__name__
        for ntype, given in nodes.items() if isinstance(nodes, Mapping) else [(None, nodes)]:
            ids = as_ids(given, torch.int64, None, "the nodes", caller)
            check_range(ids, graph.num_nodes(ntype), "the nodes", caller)
            (inside if ntype is None else masks[ntype])[ids.cpu()] = True
        return inside.numpy()

    def _by_type(self, mask: Tensor) -> dict[str, Tensor]:
        counts = [self.graph.num_nodes(ntype) for ntype in self.graph.ntypes]
        return dict(zip(self.graph.ntypes, mask.split(counts), strict=True))

    @abstractmethod
    def _nodes(self, present: np.ndarray) -> _Rows:
        """The inverse of `_mask`."""

    @abstractmethod
    def _features(self, present: Tensor) -> _Rows:
        """`feat`, with zeros for the nodes that are absent."""


class SubgraphX(_TreeSearcher[Tensor]):
    r"""Finds a connected subgraph S of at most `node_min` nodes with a high Shapley value.

    .. math::

        \operatorname{mean}_C (P(\text{class} \mid S \cup C) - P(\text{class} \mid C))

    The mean is over `shapley_steps` random coalitions C of the nodes near S, and the features of
    all other nodes are zeroed. A Monte Carlo tree search removes one node at a time, trying the
    `num_child` nodes of highest degree (lowest, without `high2low`). `model(graph, feat, **kwargs)`
    gives the graph's logits.

    Paper: Yuan et al., "On Explainability of Graph Neural Networks via Subgraph Explorations",
    2021.

    Args:
        model: The model to explain.
        num_hops: How many hops the model looks along the edges.
        coef: How much the search favours subgraphs that it has seldom visited. Default: 10.0.
        high2low: Whether to try removing the nodes of highest degree, rather than lowest. Default:
            True.
        num_child: How many nodes to try removing in each step. Default: 12.
        num_rollouts: How many times the search descends. Default: 20.
        node_min: The most nodes that the result may have. Default: 3.
        shapley_steps: How many coalitions each Shapley value is estimated from. Default: 100.
        log: Whether to show a progress bar. Default: False.

    >>> class Model(torch.nn.Module):
    ...     def forward(self, graph, feat):
    ...         return feat.sum(0, keepdim=True)
    >>> feat = torch.tensor([[0.0, 0], [0, 0], [0, 1], [0, 1]])
    >>> explainer = dgl.nn.SubgraphX(Model(), num_hops=1, node_min=2)
    >>> explainer.explain_graph(dgl.graph(([0, 1, 2], [1, 2, 3])), feat, target_class=1)
    tensor([2, 3])
    """

    def explain_graph(
        self, graph: DGLGraph, feat: Tensor, target_class: int, **kwargs: Any
    ) -> Tensor:
        """Find the subgraph that matters most for a class.

        Args:
            graph: The model's graph.
            feat: The model's node features.
            target_class: The class whose probability is explained.
            kwargs: Further arguments of the model.

        Returns:
            Its nodes, in ascending order.
        """
        return self._search(graph, feat, target_class, kwargs)

    def _nodes(self, present: np.ndarray) -> Tensor:
        return torch.as_tensor(np.flatnonzero(present), device=self.graph.device)

    def _features(self, present: Tensor) -> Tensor:
        return _only(self.feat, present)


class HeteroSubgraphX(_TreeSearcher[Mapping[str, Tensor]]):
    r"""`SubgraphX` for a model that takes a dict of features by node type.

    .. math::

        \operatorname{mean}_C (P(\text{class} \mid S \cup C) - P(\text{class} \mid C))

    Paper: Yuan et al., "On Explainability of Graph Neural Networks via Subgraph Explorations",
    2021.

    Args:
        model: The model to explain.
        num_hops: How many hops the model looks along the edges.
        coef: How much the search favours subgraphs that it has seldom visited. Default: 10.0.
        high2low: Whether to try removing the nodes of highest degree, rather than lowest. Default:
            True.
        num_child: How many nodes to try removing in each step. Default: 12.
        num_rollouts: How many times the search descends. Default: 20.
        node_min: The most nodes that the result may have. Default: 3.
        shapley_steps: How many coalitions each Shapley value is estimated from. Default: 100.
        log: Whether to show a progress bar. Default: False.

    >>> class Model(torch.nn.Module):
    ...     def forward(self, graph, feat):
    ...         return feat["a"].sum(0, keepdim=True) + feat["b"].sum(0)
    >>> g = dgl.heterograph({("a", "r", "b"): ([0, 1, 1], [0, 0, 1])})
    >>> feat = {"a": torch.eye(2), "b": torch.eye(2)}
    >>> explainer = dgl.nn.HeteroSubgraphX(Model(), num_hops=1, node_min=2)
    >>> explainer.explain_graph(g, feat, target_class=1)
    {'a': tensor([1]), 'b': tensor([1])}
    """

    def explain_graph(
        self, graph: DGLGraph, feat: Mapping[str, Tensor], target_class: int, **kwargs: Any
    ) -> dict[str, Tensor]:
        """Find the subgraph that matters most for a class.

        Args:
            graph: The model's graph.
            feat: The model's node features.
            target_class: The class whose probability is explained.
            kwargs: Further arguments of the model.

        Returns:
            Its nodes, for each type that has some.
        """
        return dict(self._search(graph, feat, target_class, kwargs))

    def _nodes(self, present: np.ndarray) -> dict[str, Tensor]:
        masks = self._by_type(torch.as_tensor(present, device=self.graph.device))
        return {ntype: mask.nonzero().squeeze(1) for ntype, mask in masks.items() if mask.any()}

    def _features(self, present: Tensor) -> dict[str, Tensor]:
        masks = self._by_type(present)
        return {ntype: _only(x, masks[ntype]) for ntype, x in self.feat.items()}


def _only(feat: Tensor, present: Tensor) -> Tensor:
    return feat * present.view(-1, *[1] * (feat.ndim - 1))
