"""The transforms of Gasteiger et al., "Diffusion Improves Graph Learning".

Each makes a dense matrix S from the matrix A whose entry (v, u) is the weight of the edge from u to
v: its feature `eweight_name`, or 1. Parallel edges add up. Normalise the weights first, as
`GCNNorm` does. The result has the old node features, and an edge from u to v with the weight
S(v, u) wherever that is at least `eps`. By default `eps` is chosen to leave `avg_degree` edges per
node. Each graph of a batch has a matrix and a threshold of its own.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.refusals import forbid_tracing
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of
from edgewise.ops.message import reduce_messages
from edgewise.structure.relation import Relation
from edgewise.transforms.members import members_of
from edgewise.transforms.module.base import BaseTransform
from edgewise.transforms.rewiring import edge_weights, edges_like, rewired, square_relation


class _Diffusion(BaseTransform):
    def __init__(self, eweight_name: str, eps: float | None, avg_degree: int) -> None:
        self.eweight_name = eweight_name
        self.eps = eps
        self.avg_degree = avg_degree

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The graph of the largest entries of S."""
        forbid_tracing()
        caller, name = type(self).__name__, self.eweight_name
        old = square_relation(g, caller)
        weights = torch.ones(old.num_edges, device=g.device)
        if name in edge_frames_of(g)[0]:
            weights = edge_weights(g, name, caller)
            weights = weights if weights.dtype == torch.float64 else weights.float()
        if not bool(weights.isfinite().all()):
            raise DGLError(f"{caller}: the edge feature {name!r} holds NaN or infinite weights.")
        kept = []
        for relation, nodes, edges in members_of(g, caller):
            matrix = self._diffuse(relation, weights.index_select(0, edges))
            dst, src = (matrix >= self.get_eps(relation.num_src, matrix)).nonzero().T
            kept.append((nodes[src], nodes[dst], matrix[dst, src]))
        src, dst, weights = map(torch.cat, zip(*kept, strict=True))
        frame = Frame(src.shape[0], g.device, {name: weights})
        return rewired(g, [edges_like(old, src, dst, caller)], [frame])

    def get_eps(self, num_nodes: int, mat: Tensor) -> float:
        """The least entry that becomes an edge.

        Args:
            num_nodes: The number of nodes.
            mat: The dense diffusion matrix.

        Returns:
            `eps` if it was given, and otherwise what keeps `avg_degree` edges for each node.
        """
        if self.eps is not None:
            return self.eps
        if self.avg_degree > num_nodes:
            return -math.inf
        largest = mat.detach().flatten().topk(int(self.avg_degree * num_nodes), sorted=False).values
        return float(largest.min()) if largest.numel() else math.inf

    def _diffuse(self, edges: Relation, weights: Tensor) -> Tensor:
        raise NotImplementedError


class PPR(_Diffusion):
    """Personalised PageRank: S = alpha (I - (1 - alpha) A)^-1.

    Args:
        alpha: The chance of going back to the start at each step. Default: 0.15.
        eweight_name: The edge feature with the weights, which are otherwise 1, and with those of
            the result. Default: "w".
        eps: The least entry of S that becomes an edge. By default `avg_degree` decides.
        avg_degree: Without `eps`, the number of edges to keep for each node. Default: 5.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.PPR()(ring).num_edges()
    16
    """

    def __init__(
        self,
        alpha: float = 0.15,
        eweight_name: str = "w",
        eps: float | None = None,
        avg_degree: int = 5,
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.alpha = alpha

    def _diffuse(self, edges: Relation, weights: Tensor) -> Tensor:
        inverse, failure = torch.linalg.inv_ex(_dense(edges, (self.alpha - 1) * weights, 1))
        if failure:
            raise DGLError("PPR: the matrix is singular. Normalise the weights, as GCNNorm does.")
        scaled: Tensor = self.alpha * inverse
        return scaled


class HeatKernel(_Diffusion):
    """The heat kernel: S = exp(t (A - I)).

    Args:
        t: The time for which heat spreads. Default: 2.0.
        eweight_name: The edge feature with the weights, which are otherwise 1, and with those of
            the result. Default: "w".
        eps: The least entry of S that becomes an edge. By default `avg_degree` decides.
        avg_degree: Without `eps`, the number of edges to keep for each node. Default: 5.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.HeatKernel()(ring).num_edges()
    16
    """

    def __init__(
        self, t: float = 2.0, eweight_name: str = "w", eps: float | None = None, avg_degree: int = 5
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.t = t

    def _diffuse(self, edges: Relation, weights: Tensor) -> Tensor:
        exponential: Tensor = torch.linalg.matrix_exp(_dense(edges, self.t * weights, -self.t))
        return exponential


class GDC(_Diffusion):
    """Generalised diffusion: S is the sum of `coefs[i]` A^i.

    Args:
        coefs: The factor of each power of A, from the 0th.
        eweight_name: The edge feature with the weights, which are otherwise 1, and with those of
            the result. Default: "w".
        eps: The least entry of S that becomes an edge. By default `avg_degree` decides.
        avg_degree: Without `eps`, the number of edges to keep for each node. Default: 5.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.GDC([0.5, 0.5], eps=0.1)(ring).num_edges()
    12
    """

    def __init__(
        self,
        coefs: Sequence[float],
        eweight_name: str = "w",
        eps: float | None = None,
        avg_degree: int = 5,
    ) -> None:
        if len(coefs) == 0:
            raise DGLError("GDC: coefs needs at least one number.")
        super().__init__(eweight_name, eps, avg_degree)
        self.coefs = coefs

    def _diffuse(self, edges: Relation, weights: Tensor) -> Tensor:
        *lower, highest = self.coefs
        total = weights.new_zeros(edges.num_src, edges.num_src)
        total.diagonal().add_(highest)
        for coefficient in reversed(lower):  # Horner's rule
            total = reduce_messages(edges, "mul", "sum", total, "u", weights[:, None], "e", "GDC")
            total.diagonal().add_(coefficient)
        return total


def _dense(edges: Relation, weights: Tensor, diagonal: float) -> Tensor:
    """The matrix of these weights, plus a multiple of the identity."""
    src, dst = edges.coo()
    matrix = weights.new_zeros(edges.num_src, edges.num_src)
    matrix.index_put_((dst, src), weights, accumulate=True)
    matrix.diagonal().add_(diagonal)
    return matrix
