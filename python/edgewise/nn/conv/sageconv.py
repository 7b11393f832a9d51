"""Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs", 2017."""

import torch
from torch import Tensor, nn

from edgewise import function as fn
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import apply_linear
from edgewise._kernels.mean_layer import MeanTerm, fits_mean_layer, mean_layer
from edgewise._kernels.sizes import is_certain
from edgewise._kernels.torch_private import children_of, is_exporting, is_plain, linear_parameters
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.messages.udf import NodeBatch
from edgewise.nn._precision import widened
from edgewise.nn._stock import is_stock, is_stock_linear, is_stock_method, stock
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._sequences import last_states
from edgewise.nn.conv._shared import (
    Activation,
    Features,
    Size,
    activate,
    check_input_size,
    layer_inputs,
    size_taken,
    transforms_first,
)
from edgewise.nn.conv._user_functions import with_features
from edgewise.nn.utils.recurrent import run_lstm
from edgewise.ops.arguments import check_choice, check_features, relation_of
from edgewise.ops.fused import aggregate
from edgewise.utils import expand_as_pair


class SAGEConv(nn.Module):
    r"""GraphSAGE: joins each node's own features with an aggregate n of its neighbours'.

    .. math::

        h'_v = \operatorname{norm}(\operatorname{activation}(W_{self} h_v + W_{neigh} n_v + b))

    By `aggregator_type`, n is made from the neighbours' `w[e] * h[u]` as their "mean", as the last
    state of an "lstm" over them, or ("pool") as the maximum of `w[e] * relu(fc_pool(h[u]))`. With
    "gcn" the node counts among its own neighbours in the mean, and there is no term of its own.

    Paper: Hamilton, Ying and Leskovec, "Inductive Representation Learning on Large Graphs", 2017.

    Args:
        in_feats: Features of each node, or a pair for the sources and the destinations.
        out_feats: Features of each node in the result.
        aggregator_type: "mean", "gcn", "pool" or "lstm".
        feat_drop: The probability of dropping each number of the input. Default: 0.0.
        bias: Whether to learn a bias. Default: True.
        norm: A function of the result, after the activation. By default there is none.
        activation: A function of the result. By default there is none.

    >>> conv = dgl.nn.SAGEConv(10, 2, "mean")
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10)).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_feats: Size,
        out_feats: int,
        aggregator_type: str,
        feat_drop: float = 0.0,
        bias: bool = True,
        norm: Activation = None,
        activation: Activation = None,
    ) -> None:
        super().__init__()
        check_choice(
            aggregator_type, ("mean", "gcn", "pool", "lstm"), "aggregator_type", "SAGEConv"
        )
        self._in_src_feats, self._in_dst_feats = expand_as_pair(in_feats)
        self._out_feats = out_feats
        self._aggre_type = aggregator_type
        self.norm = norm
        self.feat_drop = nn.Dropout(feat_drop)
        self.activation = activation
        size = self._in_src_feats
        if aggregator_type == "pool":
            self.fc_pool = nn.Linear(size, size)
        if aggregator_type == "lstm":
            self.lstm = nn.LSTM(size, size, batch_first=True)
        self.fc_neigh = nn.Linear(size, out_feats, bias=False)
        if aggregator_type == "gcn":
            self.bias = nn.Parameter(torch.zeros(out_feats)) if bias else None
        else:
            self.fc_self = nn.Linear(self._in_dst_feats, out_feats, bias=bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution, with the gain of ReLU, for the linear maps' weights."""
        if self._aggre_type == "lstm":
            self.lstm.reset_parameters()
        for name in ("fc_pool", "fc_self", "fc_neigh"):
            if hasattr(self, name):
                nn.init.xavier_uniform_(getattr(self, name).weight, nn.init.calculate_gain("relu"))

    @stock
    def forward(self, graph: DGLGraph, feat: Features, edge_weight: Tensor | None = None) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The sources' features, or a pair with the destinations'. Each is (nodes, ...,
                in_feats).
            edge_weight: A weight for each edge. It defaults to 1.

        Returns:
            The new features, as (destinations, ..., out_feats).
        """
        relation, src, dst = layer_inputs(self, graph, feat, self.feat_drop)
        check_features(relation, dst, "v", "SAGEConv")
        paired = isinstance(feat, tuple)
        rows = dst if paired else src
        term = self._mean_term(relation, src) if edge_weight is None and is_plain() else None
        if term is not None and fits_mean_layer([term], rows):
            out = mean_layer([term], rows)
        else:
            out = self._in_steps(graph, src, dst, edge_weight, paired)
        out = activate(self.activation, out)
        return before_dropout(out if self.norm is None else self.norm(out))

    def _mean_term(self, relation: Layouts, src: Tensor) -> MeanTerm | None:
        """What the layer computes from `src`, if it takes the mean and its maps are untouched."""
        parts = children_of(self)
        others, own = parts.get("fc_neigh"), parts.get("fc_self")
        if self._aggre_type == "mean" and is_stock(others, nn.Linear) and is_stock(own, nn.Linear):
            weight, bias = linear_parameters(others)
            if bias is None:
                return MeanTerm(relation, src, weight, *linear_parameters(own))
        return None

    def _in_steps(
        self, graph: DGLGraph, src: Tensor, dst: Tensor, weight: Tensor | None, paired: bool
    ) -> Tensor:
        relation = relation_of(graph, "SAGEConv")
        for_src = self.fc_pool if self._aggre_type == "pool" else self.fc_neigh
        for_dst = self.fc_neigh if self._aggre_type == "gcn" else self.fc_self
        check_input_size(self, src, size_taken(for_src))
        check_input_size(self, dst, size_taken(for_dst))
        if self._aggre_type == "mean":
            return self._mean(relation, src, dst, weight)
        if self._aggre_type == "gcn":
            return self._mean_with_self(relation, src, dst, weight, paired)
        if self._aggre_type == "pool":
            return self._join(dst, self._pooled(relation, src, weight))
        return self._join(dst, self._recurrent(graph, src, weight))

    def _pooled(self, relation: Layouts, src: Tensor, weight: Tensor | None) -> Tensor:
        edges, mapped = Messages(self, relation), apply_linear(self.fc_pool, src)
        if weight is None:  # ReLU keeps the order, and a block has far fewer destinations.
            return edges.reduce("max", mapped, "u").relu()
        return edges.reduce("max", mapped.relu(), "u", weight)

    def _join(self, dst: Tensor, neighbours: Tensor) -> Tensor:
        return apply_linear(self.fc_neigh, neighbours, apply_linear(self.fc_self, dst))

    def _transforms_first(self, relation: Layouts, src: Tensor, edge_weight: Tensor | None) -> bool:
        if not is_stock_linear(self.fc_neigh) or self.fc_neigh.bias is not None:
            return self._in_src_feats > self._out_feats  # here the order changes the result
        learns = self.fc_neigh.weight.requires_grad
        return transforms_first(relation, src, self._out_feats, learns, edge_weight)

    def _mean(self, relation: Layouts, src: Tensor, dst: Tensor, weight: Tensor | None) -> Tensor:
        if self._transforms_first(relation, src, weight):
            return aggregate(
                relation,
                apply_linear(self.fc_neigh, src),
                "SAGEConv",
                addend=apply_linear(self.fc_self, dst),
                dst_power=-1.0,
                edge_weight=weight,
            )
        return self._join(
            dst, aggregate(relation, src, "SAGEConv", dst_power=-1.0, edge_weight=weight)
        )

    def _mean_with_self(
        self, relation: Layouts, src: Tensor, dst: Tensor, weight: Tensor | None, paired: bool
    ) -> Tensor:
        first = self._transforms_first(relation, src, weight)
        if first:
            src = apply_linear(self.fc_neigh, src)
            dst = apply_linear(self.fc_neigh, dst) if paired else src[: relation.num_dst]
        if weight is not None:
            check_features(relation, weight, "e", "SAGEConv", "edge_weight")
            weight = widened(weight)
        total = aggregate(
            relation, widened(src), "SAGEConv", edge_weight=weight, addend=widened(dst)
        )
        counts = (relation.degrees("v") + 1).view(-1, *[1] * (total.ndim - 1))
        mean = (total / counts).to(src.dtype if src.is_floating_point() else total.dtype)
        out = mean if first else apply_linear(self.fc_neigh, mean)
        return out if self.bias is None else out + self.bias

    @stock
    def _lstm_reducer(self, nodes: NodeBatch) -> dict[str, Tensor]:
        """The LSTM's last state over the messages "m". Subclasses override this by DGL's name."""
        messages = nodes.mailbox["m"]
        start = messages.new_zeros(1, messages.shape[0], self._in_src_feats)
        _, (last, _) = run_lstm(self.lstm, messages, (start, start))
        return {"neigh": last.squeeze(0)}

    def _recurrent(self, graph: DGLGraph, src: Tensor, weight: Tensor | None) -> Tensor:
        if is_exporting() and is_stock_method(self, "_lstm_reducer"):
            edges = Messages(self, relation_of(graph, "SAGEConv"))
            if weight is None:
                return last_states(self.lstm, edges.relation, edges.gather(src, "u"))
            return last_states(
                self.lstm, edges.relation, edges.combine(src, "u", "mul", weight, "e")
            )
        if is_certain(graph.num_edges() == 0):
            return src.new_zeros(graph.num_dst_nodes(), self._in_src_feats)
        local = with_features(graph, {"h": src}, {}, {"_edge_weight": weight})
        message = fn.copy_u("h", "m") if weight is None else fn.u_mul_e("h", "_edge_weight", "m")
        local.update_all(message, self._lstm_reducer)
        return local.dstdata["neigh"]
