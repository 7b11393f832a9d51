"""The graph neural networks, and the graph that they pass messages on."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edgewise.cli.nodes.graph import NodeGraph, averaging
from edgewise.graph import DGLGraph
from edgewise.graph import graph as make_graph
from edgewise.nn import GATConv, GraphConv, RelGraphConv, SAGEConv
from edgewise.sparse import SparseMatrix, val_like


class Network(nn.Module):
    """A linear layer on each node's features, and then layers of message passing.

    Args:
        kind: "gcn", "sage" or "gat", which are plain stacks, or "residual": SAGE layers that each
            add to a node's state, between two layers that see the node alone.
        dense: The number of dense features.
        words: The number of sparse features.
        outputs: The number of outputs.
        relations: The number of kinds of edge. SAGE layers have weights for each.
        depth: The number of layers that pass messages.
        width: The size of a node's state.
        dropout: The share of the words and of each state that is dropped in training.
    """

    def __init__(
        self,
        kind: str,
        dense: int,
        words: int,
        outputs: int,
        relations: int,
        depth: int,
        width: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.kind, self.dropout = kind, nn.Dropout(dropout)
        self.dense = nn.Linear(dense, width)
        self.words = nn.Parameter(torch.randn(words, width) * 0.05)
        last = width if kind == "residual" else outputs
        self.layers = nn.ModuleList(
            _layer(
                kind, width, last if i == depth - 1 else width, relations, i == 0, i == depth - 1
            )
            for i in range(depth)
        )
        if kind == "residual":
            self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(depth + 1))
            self.head = nn.Linear(width, outputs)

    def forward(
        self, graphs: Sequence[DGLGraph], dense: Tensor, words: SparseMatrix
    ) -> tuple[Tensor, Tensor]:
        """The outputs, and the states that they were made from.

        Args:
            graphs: For each layer, the graph from `message_graph` or a block of it.
            dense: The nodes' dense features.
            words: Their sparse features.
        """
        h = self.dense(dense) + val_like(words, self.dropout(words.val)) @ self.words
        if self.kind == "residual":
            h = self.dropout(F.gelu(h))
            for layer, norm, g in zip(self.layers, self.norms, graphs, strict=False):
                h = h[: g.num_dst_nodes()] + self.dropout(F.gelu(_pass(layer, g, norm(h))))
            h = self.norms[-1](h)
            return self.head(h), h
        for layer, g in zip(self.layers[:-1], graphs, strict=False):
            h = self.dropout(F.relu(_pass(layer, g, h)))
        return _pass(self.layers[-1], graphs[-1], h), h


def _layer(kind: str, size: int, out: int, relations: int, first: bool, last: bool) -> nn.Module:
    if kind == "gcn":  # The first follows a linear layer, and needs no weights of its own.
        return GraphConv(size, out, norm="right", weight=last or not first)
    if kind == "gat":
        heads = 1 if last else math.gcd(out, 8)
        return GATConv(size, out // heads, heads, attn_drop=0.3)
    return SAGEConv(size, out, "mean") if relations == 1 else RelGraphConv(size, out, relations)


def _pass(layer: nn.Module, g: DGLGraph, h: Tensor) -> Tensor:
    weight = g.edata["weight"].to(h.dtype) if "weight" in g.edata else None
    if isinstance(layer, RelGraphConv):  # It sums where the others average.
        assert weight is not None
        return layer(g, h, g.edata["relation"], (weight / g.in_degrees()[g.edges()[1]])[:, None])
    return layer(g, h, edge_weight=weight).flatten(1)


def message_graph(graph: NodeGraph, kind: str) -> DGLGraph:
    """The edges of `graph`, weighted for a `kind` of network.

    Each layer takes the mean of its weighted messages, so that a sample of them estimates it.
    """
    if kind in ("gcn", "gat"):  # These learn of a node's own features only through a loop.
        looped = scipy.sparse.csr_array(graph.merged + scipy.sparse.eye_array(graph.size))
        scale = scipy.sparse.diags_array(looped.sum(1) ** -0.5)
        relations = [scale @ looped @ scale if kind == "gcn" else averaging(looped)]
    else:
        relations = [averaging(relation) for relation in graph.relations]
    entries = [scipy.sparse.coo_array(relation) for relation in relations]
    src, dst, weight = map(
        np.concatenate, zip(*((e.col, e.row, e.data) for e in entries), strict=True)
    )

    g = make_graph((torch.tensor(src).long(), torch.tensor(dst).long()), num_nodes=graph.size)
    weight = weight * np.bincount(dst, minlength=graph.size)[dst]
    if len(relations) > 1:
        sizes = torch.tensor([e.nnz for e in entries])
        g.edata["relation"] = torch.arange(len(entries)).repeat_interleave(sizes)
    if len(relations) > 1 or not np.allclose(weight, 1):
        g.edata["weight"] = torch.tensor(weight, dtype=torch.float32)
    return g.to(graph.device)
