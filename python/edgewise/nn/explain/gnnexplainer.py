"""Ying et al., "GNNExplainer: Generating Explanations for Graph Neural Networks", 2019."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.base import EID, NID
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.explain._shared import mean_entropy, random_edge_logits, rounds, subgraph_features
from edgewise.transforms.subgraphs import khop_in_subgraph

Masks = dict[Any, Tensor]
# The logits to explain, from features by node type and weights by edge type (or none).
Predictor = Callable[[Masks, Masks | None], Tensor]

_EPS = 1e-15


class _MaskLearner(nn.Module):
    """The optimisation, over features and edges by type."""

    def __init__(
        self,
        model: nn.Module,
        num_hops: int,
        lr: float = 0.01,
        num_epochs: int = 100,
        *,
        alpha1: float = 0.005,
        alpha2: float = 1.0,
        beta1: float = 1.0,
        beta2: float = 0.1,
        log: bool = True,
    ) -> None:
        super().__init__()
        self.model, self.num_hops, self.lr, self.num_epochs = model, num_hops, lr, num_epochs
        self.alpha1, self.alpha2, self.beta1, self.beta2 = alpha1, alpha2, beta1, beta2
        self.log = log

    def _learn(
        self, graph: DGLGraph, feat: Mapping[str, Tensor], predict: Predictor
    ) -> tuple[Masks, Masks]:
        self.model.to(graph.device).eval()
        with torch.no_grad():
            label = predict(dict(feat), None).argmax(-1, keepdim=True)
        feat_logits, edge_logits = _initial_logits(graph, feat)
        logits = [*feat_logits.values(), *edge_logits.values()]
        optimizer = torch.optim.Adam(logits, lr=self.lr)
        for _ in rounds(self.num_epochs, "Explaining", self.log):
            with torch.enable_grad():
                feat_masks, edge_masks = _sigmoid(feat_logits), _sigmoid(edge_logits)
                masked = {ntype: x * feat_masks[ntype] for ntype, x in feat.items()}
                loss = -predict(masked, edge_masks).log_softmax(-1).gather(-1, label).sum()
                for m in edge_masks.values():
                    loss = loss + self.alpha1 * m.sum() + self.alpha2 * mean_entropy(m, _EPS)
                for m in feat_masks.values():
                    loss = loss + self.beta1 * m.mean() + self.beta2 * mean_entropy(m, _EPS)
                optimizer.zero_grad()
                loss.backward(inputs=logits)
            optimizer.step()
        with torch.no_grad():
            return _sigmoid(feat_logits), _sigmoid(edge_logits)


class GNNExplainer(_MaskLearner):
    """Learns a mask M on the edges and a mask F on the features, in (0, 1), that minimise

        -log P(the model's own prediction | M, F)
        + alpha1 * sum(M) + alpha2 * entropy(M) + beta1 * mean(F) + beta2 * entropy(F)

    The model gives logits, and is called as `model(graph=, feat=, eweight=, **kwargs)`.

    >>> class Model(torch.nn.Linear):
    ...     def forward(self, graph, feat, eweight=None):
    ...         weight = torch.ones(graph.num_edges()) if eweight is None else eweight
    ...         return dgl.ops.u_mul_e_sum(graph, super().forward(feat), weight)
    >>> explainer = GNNExplainer(Model(4, 2), num_hops=1, num_epochs=5, log=False)
    >>> g = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> node, subgraph, feat_mask, edge_mask = explainer.explain_node(2, g, torch.ones(3, 4))
    >>> node, feat_mask.shape, edge_mask.shape
    (tensor([1]), torch.Size([4]), torch.Size([1]))
    """

    def explain_node(
        self, node_id: Any, graph: DGLGraph, feat: Tensor, **kwargs: Any
    ) -> tuple[Tensor, DGLGraph, Tensor, Tensor]:
        """(The node's new id, its `num_hops` subgraph, F, M for the edges of that subgraph).

        A tensor among `kwargs` with a row for each node or edge is cut down to the subgraph.
        """
        subgraph, centre = khop_in_subgraph(graph, node_id, self.num_hops)
        kept = {graph.num_edges(): subgraph.edata[EID], graph.num_nodes(): subgraph.ndata[NID]}
        for name, value in kwargs.items():
            if isinstance(value, Tensor) and value.ndim and len(value) in kept:
                kwargs[name] = value[kept[len(value)]]
        return centre, subgraph, *self._explain(centre, subgraph, feat[subgraph.ndata[NID]], kwargs)

    def explain_graph(self, graph: DGLGraph, feat: Tensor, **kwargs: Any) -> tuple[Tensor, Tensor]:
        """(F, M) for a model that classifies the whole graph."""
        return self._explain(0, graph, feat, kwargs)

    def _explain(
        self, row: Any, graph: DGLGraph, feat: Tensor, kwargs: dict[str, Any]
    ) -> tuple[Tensor, Tensor]:
        ntype, etype = graph.ntypes[0], graph.canonical_etypes[0]

        def predict(feats: Masks, weights: Masks | None) -> Tensor:
            eweight = {} if weights is None else {"eweight": weights[etype]}
            return self.model(graph=graph, feat=feats[ntype], **eweight, **kwargs)[row]

        feat_masks, edge_masks = self._learn(graph, {ntype: feat}, predict)
        return feat_masks[ntype], edge_masks[etype]


class HeteroGNNExplainer(_MaskLearner):
    """`GNNExplainer` with a mask for each node type and for each canonical edge type.

    `feat` and `eweight` are dicts by type, and so are the logits of a model that classifies nodes.

    >>> class Model(torch.nn.Linear):
    ...     def forward(self, graph, feat, eweight=None):
    ...         weight = eweight["a", "r", "b"] if eweight else torch.ones(graph.num_edges())
    ...         return {"b": dgl.ops.u_mul_e_sum(graph, super().forward(feat["a"]), weight)}
    >>> explainer = HeteroGNNExplainer(Model(4, 2), num_hops=1, num_epochs=5, log=False)
    >>> g = dgl.heterograph({("a", "r", "b"): ([0, 1, 2], [0, 1, 1])})
    >>> explainer.explain_node("b", 1, g, {"a": torch.ones(3, 4)})[3]["a", "r", "b"].shape
    torch.Size([2])
    """

    def explain_node(
        self, ntype: str, node_id: Any, graph: DGLGraph, feat: Mapping[str, Tensor], **kwargs: Any
    ) -> tuple[Tensor, DGLGraph, Masks, Masks]:
        """(The node's new id, its `num_hops` subgraph, F, M for the edges of that subgraph)."""
        subgraph, centres = khop_in_subgraph(graph, {ntype: node_id}, self.num_hops)
        centre = centres[ntype]

        def predict(feats: Masks, weights: Masks | None) -> Tensor:
            return self._logits(subgraph, feats, weights, kwargs)[ntype][centre]

        return centre, subgraph, *self._learn(subgraph, subgraph_features(subgraph, feat), predict)

    def explain_graph(
        self, graph: DGLGraph, feat: Mapping[str, Tensor], **kwargs: Any
    ) -> tuple[Masks, Masks]:
        """(F, M) for a model that classifies the whole graph."""
        return self._learn(graph, feat, lambda x, w: self._logits(graph, x, w, kwargs)[0])

    def _logits(
        self, graph: DGLGraph, feats: Masks, weights: Masks | None, kwargs: dict[str, Any]
    ) -> Any:
        eweight = {} if weights is None else {"eweight": weights}
        return self.model(graph=graph, feat=feats, **eweight, **kwargs)


def _initial_logits(graph: DGLGraph, feat: Mapping[str, Tensor]) -> tuple[Masks, Masks]:
    dtype = next((x.dtype for x in feat.values() if x.is_floating_point()), torch.float32)
    for_features: Masks = {
        ntype: nn.Parameter(0.1 * torch.randn(x.shape[1:], device=x.device).to(dtype))
        for ntype, x in feat.items()
    }
    for_edges: Masks = {}
    for etype in graph.canonical_etypes:
        num_ends = graph.num_nodes(etype[0]) + graph.num_nodes(etype[2])
        logits = random_edge_logits(graph.num_edges(etype), num_ends, graph.device)
        for_edges[etype] = nn.Parameter(logits.to(dtype))
    return for_features, for_edges


def _sigmoid(logits: Masks) -> Masks:
    return {key: value.sigmoid() for key, value in logits.items()}
