"""Luo et al., "Parameterized Explainer for Graph Neural Network", 2020."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.base import NID
from edgewise.errors import DGLError
from edgewise.graph.batching import batch
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.homogeneous import to_homogeneous
from edgewise.graph.parts import set_batch
from edgewise.nn._precision import widened
from edgewise.nn.explain._shared import mean_entropy, random_edge_logits
from edgewise.structure.ids import Ids, as_ids
from edgewise.transforms.subgraphs import khop_in_subgraph

# For `HeteroPGExplainer`, each is a dict by type.
Features = Tensor | Mapping[str, Tensor]
Nodes = Ids | Mapping[str, Ids]

_HIDDEN = 64


class PGExplainer(nn.Module):
    r"""Trains one network to give the edge masks M that explain many predictions.

    .. math::

        M_{u \to v} = \operatorname{sigmoid}(\operatorname{MLP}(z_u \| z_v))

        L = -\log P(\text{prediction} \mid M) + b \operatorname{ReLU}(\sum M - b) + c H(M)

    Here b is `coff_budget`, c is `coff_connect`, and H is the entropy. The masks of an edge and its
    reverse are averaged. To explain a node, made with `explain_graph=False`, the network also sees
    that node's z. `model(graph, feat, edge_weight=M)` gives logits, and `model(graph, feat,
    embed=True)` gives z, of `num_features` for each node.

    Paper: Luo et al., "Parameterized Explainer for Graph Neural Network", 2020.

    Args:
        model: The model to explain.
        num_features: The size of the model's node embeddings.
        num_hops: How many hops the model looks along the edges. Only explaining nodes needs it, and
            it has no default.
        explain_graph: Whether to explain the classes of graphs, rather than of nodes. Default:
            True.
        coff_budget: The weight of the mask's size, and the size that costs nothing. Default: 0.01.
        coff_connect: The weight of the mask's entropy. Default: 0.0005.
        sample_bias: Keeps the uniform numbers behind the training noise this far from 0 and 1.
            Default: 0.0.

    >>> class Model(torch.nn.Linear):
    ...     def forward(self, g, feat, embed=False, edge_weight=None):
    ...         weight = torch.ones(g.num_edges()) if edge_weight is None else edge_weight
    ...         h = dgl.ops.u_mul_e_sum(g, feat, weight)
    ...         return h if embed else super().forward(h.mean(0, keepdim=True))
    >>> explainer = dgl.nn.PGExplainer(Model(4, 2), num_features=4)
    >>> g, feat = dgl.graph(([0, 1, 1, 2], [1, 0, 2, 1])), torch.rand(3, 4)
    >>> explainer.train_step(g, feat, temperature=5.0).backward()
    >>> probabilities, edge_mask = explainer.explain_graph(g, feat)
    >>> probabilities.shape, edge_mask.shape
    (torch.Size([1, 2]), torch.Size([4]))
    """

    edge_mask: Tensor | None

    def __init__(
        self,
        model: nn.Module,
        num_features: int,
        num_hops: int | None = None,
        explain_graph: bool = True,
        coff_budget: float = 0.01,
        coff_connect: float = 5e-4,
        sample_bias: float = 0.0,
    ) -> None:
        super().__init__()
        self.model, self.num_hops, self.graph_explanation = model, num_hops, explain_graph
        self.num_features = num_features * (2 if explain_graph else 3)
        self.coff_budget, self.coff_connect = coff_budget, coff_connect
        self.sample_bias, self.init_bias = sample_bias, 0.0
        self.elayers = nn.Sequential(
            nn.Linear(self.num_features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1)
        )

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        """Those of the explaining network alone, so that training leaves the model as it is.

        Args:
            recurse: As in torch. Default: True.

        Returns:
            An iterator over them.
        """
        return self.elayers.parameters(recurse)

    def set_masks(self, graph: DGLGraph, edge_mask: Tensor | None = None) -> None:
        """Sets the `edge_mask` that `loss` judges: by default, a random one.

        Args:
            graph: The model's graph.
            edge_mask: A value for each edge. By default it is drawn.
        """
        if edge_mask is None:
            logits = random_edge_logits(graph.num_edges(), 2 * graph.num_nodes(), graph.device)
            edge_mask = logits + self.init_bias
        self.edge_mask = edge_mask.to(graph.device)

    def clear_masks(self) -> None:
        """Forgets `edge_mask`."""
        self.edge_mask = None

    def concrete_sample(self, w: Tensor, beta: float = 1.0, training: bool = True) -> Tensor:
        """`sigmoid((w + logistic noise) / beta)` in training, and otherwise `sigmoid(w)`.

        Args:
            w: The logits of the mask.
            beta: The temperature. Default: 1.0.
            training: Whether to add the noise. Default: True.

        Returns:
            The mask, in the shape of `w`.
        """
        if not training:
            return w.sigmoid()
        uniform = self.sample_bias + (1 - 2 * self.sample_bias) * torch.rand(w.shape).to(w.device)
        return ((uniform.logit().to(w.dtype) + w) / beta).sigmoid()

    def loss(self, prob: Tensor, ori_pred: Tensor) -> Tensor:
        """The loss of the last training mask, from the probabilities under it and the classes.

        Args:
            prob: The probabilities of the classes under the mask.
            ori_pred: The classes that the model predicts without a mask.

        Returns:
            The loss, as a tensor of one number.
        """
        if self.edge_mask is None:
            raise DGLError(f"{type(self).__name__}: loss needs a mask. Explain with training=True.")
        fit = -(widened(prob).gather(-1, ori_pred.unsqueeze(-1)) + 1e-6).log().mean()
        size = widened(self.sparse_mask_values).sum()
        if self.coff_budget > 0:
            size = (size - self.coff_budget).relu()
        # Keeping the chances within [0.01, 0.99] keeps the entropy's gradient finite.
        entropy = mean_entropy(0.01 + 0.98 * self.edge_mask)
        return fit + self.coff_budget * size + self.coff_connect * entropy

    def train_step(
        self, graph: DGLGraph, feat: Features, temperature: float, **kwargs: Any
    ) -> Tensor:
        """The loss for a batch of graphs. The caller takes the optimiser's step.

        Args:
            graph: The model's graph.
            feat: The model's node features.
            temperature: In training, a higher one makes the masks softer.
            kwargs: Further arguments of the model.

        Returns:
            The loss, as a tensor of one number.
        """
        probabilities, _ = self.explain_graph(graph, feat, temperature, True, **kwargs)
        with torch.no_grad():
            classes = self.model(graph, feat, embed=False, **kwargs).argmax(-1)
        return self.loss(probabilities, classes)

    def train_step_node(
        self, nodes: Nodes, graph: DGLGraph, feat: Features, temperature: float, **kwargs: Any
    ) -> Tensor:
        """The loss for these nodes. The caller takes the optimiser's step.

        Args:
            nodes: The nodes to explain.
            graph: The model's graph.
            feat: The model's node features.
            temperature: In training, a higher one makes the masks softer.
            kwargs: Further arguments of the model.

        Returns:
            The loss, as a tensor of one number.
        """
        probs, _, parts, centres = self.explain_node(
            nodes, graph, feat, temperature, True, **kwargs
        )
        with torch.no_grad():
            logits = self.model(parts, self._features(parts), embed=False, **kwargs)
        probs, logits = (
            _rows_of(self._by_type(parts, rows), self._by_type(parts, centres))
            for rows in (probs, logits)
        )
        return self.loss(probs, logits.argmax(-1))

    def explain_graph(
        self,
        graph: DGLGraph,
        feat: Features,
        temperature: float = 1.0,
        training: bool = False,
        **kwargs: Any,
    ) -> tuple[Tensor, Any]:
        """Explain the classes of a batch of graphs.

        Args:
            graph: The model's graph.
            feat: The model's node features.
            temperature: In training, a higher one makes the masks softer. Default: 1.0.
            training: Whether to add noise to the mask, and keep it for `loss`. Default: False.
            kwargs: Further arguments of the model.

        Returns:
            (the probabilities of the classes under the mask, the mask of each edge).
        """
        self._require(True)
        return self._explain(graph, feat, None, temperature, training, kwargs)

    def explain_node(
        self,
        nodes: Nodes,
        graph: DGLGraph,
        feat: Features,
        temperature: float = 1.0,
        training: bool = False,
        **kwargs: Any,
    ) -> tuple[Any, Any, DGLGraph, Any]:
        """Explain the classes of some nodes.

        Args:
            nodes: The nodes to explain.
            graph: The model's graph.
            feat: The model's node features.
            temperature: In training, a higher one makes the masks softer. Default: 1.0.
            training: Whether to add noise to the mask, and keep it for `loss`. Default: False.
            kwargs: Further arguments of the model.

        Returns:
            (probabilities, mask, the batch of the nodes' subgraphs that both refer to, the nodes'
            new ids).
        """
        self._require(False)
        parts, centres = self._neighbourhoods(graph, nodes, feat)
        found = self._explain(parts, self._features(parts), centres, temperature, training, kwargs)
        return *found, parts, self._for_user(centres)

    def _by_type(self, graph: DGLGraph, value: object) -> Mapping[Any, Any]:
        return {graph.ntypes[0]: value}

    def _for_user(self, by_type: dict[Any, Tensor]) -> Any:
        (only,) = by_type.values()
        return only

    def _features(self, parts: DGLGraph) -> Features:
        frames = {ntype: parts.nodes[ntype].data for ntype in parts.ntypes}
        return self._for_user({t: data["feat"] for t, data in frames.items() if "feat" in data})

    def _require(self, for_graphs: bool) -> None:
        name = type(self).__name__
        if self.graph_explanation != for_graphs:
            raise DGLError(f"{name}: this call needs an explainer with explain_graph={for_graphs}.")
        if not for_graphs and self.num_hops is None:
            raise DGLError(f"{name}: to explain nodes, give num_hops when making the explainer.")

    def _neighbourhoods(
        self, graph: DGLGraph, nodes: Nodes, feat: Features
    ) -> tuple[DGLGraph, dict[str, Tensor]]:
        """A batch with the subgraph of each node, and where those nodes are in it."""
        assert self.num_hops is not None
        subgraphs: list[DGLGraph] = []
        centres: dict[str, Tensor] = {}
        for ntype, given in self._by_type(graph, nodes).items():
            first = sum(subgraph.num_nodes(ntype) for subgraph in subgraphs)
            places = []
            for node in as_ids(given, graph.idtype, graph.device, "nodes", type(self).__name__):
                subgraph, centre = khop_in_subgraph(graph, {ntype: node}, self.num_hops)
                places.append(first + int(centre[ntype]))
                first += subgraph.num_nodes(ntype)
                # It counts as one graph, even if it is part of a batch.
                set_batch(subgraph, {}, {})
                subgraphs.append(subgraph)
            centres[ntype] = torch.tensor(places, dtype=torch.int64, device=graph.device)
        if not subgraphs:
            raise DGLError(f"{type(self).__name__}: there are no nodes to explain.")
        parts = batch(subgraphs)
        for ntype, x in self._by_type(graph, feat).items():
            parts.nodes[ntype].data["feat"] = x[parts.nodes[ntype].data[NID]]
        for ntype in parts.ntypes:
            is_centre = torch.zeros(parts.num_nodes(ntype), dtype=torch.bool, device=graph.device)
            ids = centres.setdefault(ntype, is_centre.new_empty(0, dtype=torch.int64))
            parts.nodes[ntype].data["train"] = is_centre.index_fill_(0, ids, True)
        return parts, centres

    def _explain(
        self,
        graph: DGLGraph,
        feat: Features,
        centres: dict[str, Tensor] | None,
        temperature: float,
        training: bool,
        kwargs: dict[str, Any],
    ) -> tuple[Any, Any]:
        self.to(graph.device)
        with torch.no_grad():
            z = self._by_type(graph, self.model(graph, feat, embed=True, **kwargs))
        logits = self.elayers(_edge_inputs(graph, z, centres)).squeeze(1)
        self.sparse_mask_values = self.concrete_sample(logits, temperature, training)
        self.set_masks(graph, _symmetric(to_homogeneous(graph), self.sparse_mask_values))

        etypes = graph.canonical_etypes
        assert self.edge_mask is not None
        masks = self.edge_mask.split([graph.num_edges(etype) for etype in etypes])
        mask = self._for_user(dict(zip(etypes, masks, strict=True)))
        if not training:
            self.clear_masks()
        out = self.model(graph, feat, edge_weight=mask, **kwargs)
        if isinstance(out, Mapping):
            return {ntype: rows.softmax(-1) for ntype, rows in out.items()}, mask
        return out.softmax(-1), mask


class HeteroPGExplainer(PGExplainer):
    r"""`PGExplainer` in which features, embeddings, masks and nodes are dicts by type.

    .. math::

        M_{u \to v} = \operatorname{sigmoid}(\operatorname{MLP}(z_u \| z_v))

        L = -\log P(\text{prediction} \mid M) + b \operatorname{ReLU}(\sum M - b) + c H(M)

    Paper: Luo et al., "Parameterized Explainer for Graph Neural Network", 2020.

    Args:
        model: The model to explain.
        num_features: The size of the model's node embeddings.
        num_hops: How many hops the model looks along the edges. Only explaining nodes needs it, and
            it has no default.
        explain_graph: Whether to explain the classes of graphs, rather than of nodes. Default:
            True.
        coff_budget: The weight of the mask's size, and the size that costs nothing. Default: 0.01.
        coff_connect: The weight of the mask's entropy. Default: 0.0005.
        sample_bias: Keeps the uniform numbers behind the training noise this far from 0 and 1.
            Default: 0.0.

    >>> class Model(torch.nn.Linear):
    ...     def forward(self, g, feat, embed=False, edge_weight=None):
    ...         weight = torch.ones(2) if edge_weight is None else edge_weight["a", "r", "b"]
    ...         h = dgl.ops.u_mul_e_sum(g, feat["a"], weight)
    ...         return {"a": feat["a"], "b": h} if embed else super().forward(h)
    >>> g = dgl.heterograph({("a", "r", "b"): ([0, 1], [0, 0])})
    >>> explainer = dgl.nn.HeteroPGExplainer(Model(4, 2), 4)
    >>> _, masks = explainer.explain_graph(g, {"a": torch.rand(2, 4)})
    >>> masks["a", "r", "b"].shape
    torch.Size([2])
    """

    def _by_type(self, _graph: DGLGraph, value: object) -> Mapping[Any, Any]:
        if not hasattr(value, "items"):
            raise DGLError(
                f"HeteroPGExplainer: expected a dict by type, not {type(value).__name__}."
            )
        return dict(value.items())

    def _for_user(self, by_type: dict[Any, Tensor]) -> Any:
        return by_type


def _rows_of(values: Mapping[str, Tensor], nodes: Mapping[str, Tensor]) -> Tensor:
    return torch.cat([values[ntype][ids] for ntype, ids in nodes.items() if len(ids)])


def _edge_inputs(
    graph: DGLGraph, z: Mapping[str, Tensor], centres: dict[str, Tensor] | None
) -> Tensor:
    """For each edge, type by type: z of its two ends, and of the centre of its subgraph."""
    of_centres = None if centres is None else _rows_of(z, centres)
    # A model need not embed a type that no edge touches, so such relations are passed over.
    rows = []
    for etype in filter(graph.num_edges, graph.canonical_etypes):
        u, v = graph.edges(etype=etype)
        columns = [z[etype[0]][u], z[etype[2]][v]]
        if of_centres is not None:
            columns.append(of_centres.repeat_interleave(graph.batch_num_edges(etype), 0))
        rows.append(torch.cat(columns, 1))
    if rows:
        return torch.cat(rows)
    return next(iter(z.values()))[:0].repeat(1, 2 if centres is None else 3)


def _symmetric(graph: DGLGraph, values: Tensor) -> Tensor:
    """Each edge's value, averaged with that of its reverse edge if it has one."""
    u, v = graph.edges()
    mutual = graph.has_edges_between(v, u).bool()
    partners = torch.arange(len(u), device=u.device)
    partners[mutual] = graph.edge_ids(v[mutual], u[mutual]).long()
    return (values + values[partners]) / 2
