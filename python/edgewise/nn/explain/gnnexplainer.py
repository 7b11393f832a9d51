"""Ying et al., "GNNExplainer: Generating Explanations for Graph Neural Networks", 2019."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from edgewise._kernels.backend import accumulator
from edgewise.base import EID, NID
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.explain._shared import (
    mean_entropy,
    random_edge_logits,
    rounds,
    subgraph_features,
)
from edgewise.structure.ids import Ids
from edgewise.transforms.subgraphs import khop_in_subgraph

Masks = Mapping[Any, Tensor]
# Features or masks: a tensor, or for `HeteroGNNExplainer` a dict of them by type.
_Values = TypeVar("_Values", Tensor, Masks)

_EPS = 1e-15


class _MaskLearner(nn.Module, ABC, Generic[_Values]):
    """The optimisation. Subclasses override `_init_masks` and `_loss_regularize` by DGL's names."""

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

    @abstractmethod
    def _init_masks(self, graph: DGLGraph, feat: _Values) -> tuple[_Values, _Values]:
        """The first logits of F, as (1, features), and of M."""

    def _loss_regularize(self, loss: Tensor, feat_mask: _Values, edge_mask: _Values) -> Tensor:
        """The loss with the terms for the masks' sizes and entropies, from their logits."""
        for m in map(torch.sigmoid, _tensors(edge_mask)):
            loss = loss + self.alpha1 * m.sum() + self.alpha2 * mean_entropy(m, _EPS)
        for m in map(torch.sigmoid, _tensors(feat_mask)):
            loss = loss + self.beta1 * m.mean() + self.beta2 * mean_entropy(m, _EPS)
        return loss

    def _learn(
        self,
        graph: DGLGraph,
        feat: _Values,
        explained: Callable[[Any], Tensor],
        kwargs: dict[str, Any],
    ) -> tuple[_Values, _Values]:
        """(F, M). `explained` picks the logits to explain from the model's result."""
        self.model.to(graph.device).eval()
        with torch.no_grad():
            label = explained(self.model(graph=graph, feat=feat, **kwargs)).argmax(-1, keepdim=True)
        dtype = _float_type(feat)

        def mask(logits: Tensor) -> Tensor:
            return logits.sigmoid().to(dtype)

        feat_logits: _Values
        edge_logits: _Values
        feat_logits, edge_logits = self._init_masks(graph, feat)
        learnt = [*_tensors(feat_logits), *_tensors(edge_logits)]
        optimizer = torch.optim.Adam(learnt, lr=self.lr)
        for _ in rounds(self.num_epochs, "Explaining", self.log):
            with torch.enable_grad():
                masked = _each(lambda x, logits: x * mask(logits), feat, feat_logits)
                out = self.model(
                    graph=graph, feat=masked, eweight=_each(mask, edge_logits), **kwargs
                )
                loss = -explained(out).log_softmax(-1).gather(-1, label).sum()
                loss = self._loss_regularize(loss, feat_logits, edge_logits)
                optimizer.zero_grad()
                loss.backward(inputs=learnt)
            optimizer.step()
        with torch.no_grad():
            return _each(lambda x: mask(x).squeeze(0), feat_logits), _each(mask, edge_logits)


class GNNExplainer(_MaskLearner[Tensor]):
    r"""Learns a mask M on the edges and a mask F on the features, in (0, 1), that minimise

    .. math::

        -\log P(\text{prediction} \mid M, F) + \alpha_1 \sum M + \alpha_2 H(M)
        + \beta_1 \operatorname{mean}(F) + \beta_2 H(F)

    Here H is the entropy, and the prediction is the model's own. The model gives logits, and is
    called as `model(graph=, feat=, eweight=, **kwargs)`.

    Paper: Ying et al., "GNNExplainer: Generating Explanations for Graph Neural Networks", 2019.

    Args:
        model: The model to explain.
        num_hops: How many hops the model looks along the edges.
        lr: The learning rate of the masks. Default: 0.01.
        num_epochs: How many steps the masks are learnt for. Default: 100.
        alpha1: The weight of the edge mask's size. Default: 0.005.
        alpha2: The weight of the edge mask's entropy. Default: 1.0.
        beta1: The weight of the feature mask's size. Default: 1.0.
        beta2: The weight of the feature mask's entropy. Default: 0.1.
        log: Whether to show a progress bar. Default: True.

    >>> class Model(torch.nn.Linear):
    ...     def forward(self, graph, feat, eweight=None):
    ...         weight = torch.ones(graph.num_edges()) if eweight is None else eweight
    ...         return dgl.ops.u_mul_e_sum(graph, super().forward(feat), weight)
    >>> explainer = dgl.nn.GNNExplainer(Model(4, 2), num_hops=1, num_epochs=5, log=False)
    >>> g = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> node, subgraph, feat_mask, edge_mask = explainer.explain_node(2, g, torch.ones(3, 4))
    >>> node, feat_mask.shape, edge_mask.shape
    (tensor([1]), torch.Size([4]), torch.Size([1]))
    """

    def explain_node(
        self, node_id: Ids, graph: DGLGraph, feat: Tensor, **kwargs: Any
    ) -> tuple[Tensor, DGLGraph, Tensor, Tensor]:
        """Explain the class of one node.

        Args:
            node_id: The node to explain.
            graph: The model's graph.
            feat: The model's node features.
            kwargs: Further arguments of the model. A tensor with a row for each node or edge is cut
                down to the subgraph.

        Returns:
            (the node's new id, its `num_hops` subgraph, F, M for the edges of that subgraph).
        """
        subgraph, centre = khop_in_subgraph(graph, node_id, self.num_hops)
        kept = {graph.num_edges(): subgraph.edata[EID], graph.num_nodes(): subgraph.ndata[NID]}
        for name, value in kwargs.items():
            if isinstance(value, Tensor) and value.ndim and len(value) in kept:
                kwargs[name] = value[kept[len(value)]]
        masks = self._learn(subgraph, feat[subgraph.ndata[NID]], lambda out: out[centre], kwargs)
        return centre, subgraph, *masks

    def explain_graph(self, graph: DGLGraph, feat: Tensor, **kwargs: Any) -> tuple[Tensor, Tensor]:
        """Explain the class of a whole graph.

        Args:
            graph: The model's graph.
            feat: The model's node features.
            kwargs: Further arguments of the model.

        Returns:
            (F, M). The graphs of a batch share F.
        """
        return self._learn(graph, feat, lambda out: out[: graph.batch_size], kwargs)

    def _init_masks(self, graph: DGLGraph, feat: Tensor) -> tuple[Tensor, Tensor]:
        dtype = accumulator(_float_type(feat))
        return _feature_logits(feat, dtype), _edge_logits(graph, graph.canonical_etypes[0], dtype)


class HeteroGNNExplainer(_MaskLearner[Masks]):
    r"""`GNNExplainer` with a mask for each node type and for each canonical edge type.

    .. math::

        -\log P(\text{prediction} \mid M, F) + \alpha_1 \sum M + \alpha_2 H(M)
        + \beta_1 \operatorname{mean}(F) + \beta_2 H(F)

    `feat` and `eweight` are dicts by type, and so are the logits of a model that classifies nodes.

    Paper: Ying et al., "GNNExplainer: Generating Explanations for Graph Neural Networks", 2019.

    Args:
        model: The model to explain.
        num_hops: How many hops the model looks along the edges.
        lr: The learning rate of the masks. Default: 0.01.
        num_epochs: How many steps the masks are learnt for. Default: 100.
        alpha1: The weight of the edge mask's size. Default: 0.005.
        alpha2: The weight of the edge mask's entropy. Default: 1.0.
        beta1: The weight of the feature mask's size. Default: 1.0.
        beta2: The weight of the feature mask's entropy. Default: 0.1.
        log: Whether to show a progress bar. Default: True.

    >>> class Model(torch.nn.Linear):
    ...     def forward(self, graph, feat, eweight=None):
    ...         weight = eweight["a", "r", "b"] if eweight else torch.ones(graph.num_edges())
    ...         return {"b": dgl.ops.u_mul_e_sum(graph, super().forward(feat["a"]), weight)}
    >>> explainer = dgl.nn.HeteroGNNExplainer(Model(4, 2), num_hops=1, num_epochs=5, log=False)
    >>> g = dgl.heterograph({("a", "r", "b"): ([0, 1, 2], [0, 1, 1])})
    >>> explainer.explain_node("b", 1, g, {"a": torch.ones(3, 4)})[3]["a", "r", "b"].shape
    torch.Size([2])
    """

    def explain_node(
        self,
        ntype: str,
        node_id: Ids,
        graph: DGLGraph,
        feat: Mapping[str, Tensor],
        **kwargs: Any,
    ) -> tuple[Tensor, DGLGraph, Masks, Masks]:
        """Explain the class of one node.

        Args:
            ntype: The type of the node to explain.
            node_id: The node to explain.
            graph: The model's graph.
            feat: The model's node features.
            kwargs: Further arguments of the model.

        Returns:
            (the node's new id, its `num_hops` subgraph, F, M for the edges of that subgraph).
        """
        subgraph, centres = khop_in_subgraph(graph, {ntype: node_id}, self.num_hops)
        centre = centres[ntype]
        rows = subgraph_features(subgraph, feat)
        return (
            centre,
            subgraph,
            *self._learn(subgraph, rows, lambda out: out[ntype][centre], kwargs),
        )

    def explain_graph(
        self, graph: DGLGraph, feat: Mapping[str, Tensor], **kwargs: Any
    ) -> tuple[Masks, Masks]:
        """Explain the class of a whole graph.

        Args:
            graph: The model's graph.
            feat: The model's node features.
            kwargs: Further arguments of the model.

        Returns:
            (F, M). The graphs of a batch share F.
        """
        return self._learn(graph, feat, lambda out: out[: graph.batch_size], kwargs)

    def _init_masks(self, graph: DGLGraph, feat: Masks) -> tuple[Masks, Masks]:
        dtype = accumulator(_float_type(feat))
        return (
            {ntype: _feature_logits(x, dtype) for ntype, x in feat.items()},
            {etype: _edge_logits(graph, etype, dtype) for etype in graph.canonical_etypes},
        )


def _feature_logits(x: Tensor, dtype: torch.dtype) -> Tensor:
    return nn.Parameter(0.1 * torch.randn(1, *x.shape[1:], device=x.device).to(dtype))


def _edge_logits(graph: DGLGraph, etype: tuple[str, str, str], dtype: torch.dtype) -> Tensor:
    num_ends = graph.num_nodes(etype[0]) + graph.num_nodes(etype[2])
    return nn.Parameter(
        random_edge_logits(graph.num_edges(etype), num_ends, graph.device).to(dtype)
    )


def _float_type(feat: Tensor | Masks) -> torch.dtype:
    return next((x.dtype for x in _tensors(feat) if x.is_floating_point()), torch.float32)


def _tensors(values: Tensor | Masks) -> list[Tensor]:
    return [values] if isinstance(values, Tensor) else list(values.values())


def _each(function: Callable[..., Tensor], first: _Values, *others: _Values) -> _Values:
    """The function of tensors, or of the entries of dicts with the same keys."""
    if isinstance(first, Tensor):
        return function(first, *others)
    return {key: function(x, *(other[key] for other in others)) for key, x in first.items()}
