"""Transform objects that disturb a graph at random, with torch's generator."""

from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels.devices import CPU
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.torch_private import is_plain
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.mutation import insert_edges
from edgewise.graph.parts import node_frames_of, set_parts
from edgewise.structure.ids import check_fits
from edgewise.structure.membership import Membership
from edgewise.structure.ranges import ranks
from edgewise.structure.topology import topology_of
from edgewise.transforms.module.base import BaseTransform
from edgewise.transforms.module.features import replace_features

_BITS = {torch.float32: torch.int32, torch.float64: torch.int64}
_FEW_VALUES = 4096
# Up to so many draws are the same on every device. More would keep a GPU waiting for the host.
_MOST_DRAWS_ON_HOST = 1 << 16


def _drawer(count: int, device: torch.device) -> torch.device:
    """The device whose generator makes `count` draws for a graph on `device`."""
    return device if count > _MOST_DRAWS_ON_HOST else CPU


class _Chance(BaseTransform):
    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise DGLError(f"{type(self).__name__}: p must be from 0 to 1, but is {p}.")
        self.p = p

    def _mask(self, count: int, device: torch.device) -> Tensor:
        """Booleans for a graph on `device`, each set with the probability `p`."""
        return torch.full((count,), float(self.p), device=_drawer(count, device)).bernoulli().bool()

    def _draw(self, count: int, device: torch.device) -> Tensor:
        return self._mask(count, device).nonzero().squeeze(1)


class DropNode(_Chance):
    """Removes each node with the probability `p`.

    Args:
        p: The probability of removing each node. Default: 0.5.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.DropNode(p=1.0)(g).num_nodes()
    0
    """

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """A copy with fewer nodes."""
        g = g.clone()
        for ntype in g.ntypes if self.p else ():
            g.remove_nodes(self._draw(g.num_nodes(ntype), g.device), ntype)
        return g


class DropEdge(_Chance):
    """Removes each edge with the probability `p`.

    Args:
        p: The probability of removing each edge. Default: 0.5.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.DropEdge(p=1.0)(g).num_edges()
    0
    """

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """A copy with fewer edges."""
        g = g.clone()
        for etype in g.canonical_etypes if self.p else ():
            g.remove_edges(self._draw(g.num_edges(etype), g.device), etype)
        return g


class FeatMask(_Chance):
    """Zeroes random columns of features, and stores the results in the graph itself.

    Args:
        p: The chance of each column. Default: 0.5.
        node_feat_names: The node features. By default, none.
        edge_feat_names: The edge features. By default, none.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.ones(4, 2)
    >>> dgl.FeatMask(p=1.0, node_feat_names=["x"])(g).ndata["x"][0]
    tensor([0., 0.])
    """

    def __init__(
        self,
        p: float = 0.5,
        node_feat_names: Sequence[str] | None = None,
        edge_feat_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(p)
        self.node_feat_names = node_feat_names or []
        self.edge_feat_names = edge_feat_names or []

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """`g`, with those features replaced."""
        if not self.p:
            return g
        return replace_features(
            g, self.node_feat_names, self.edge_feat_names, lambda value, _: self._masked(value)
        )

    def _masked(self, value: Tensor) -> Tensor:
        if value.dim() < 2:
            raise DGLError(f"FeatMask: a feature of shape {tuple(value.shape)} has no columns.")
        kept = ~self._mask(value.shape[1], value.device).to(value.device)
        if value.dim() > 2:
            kept = kept.view(-1, *[1] * (value.dim() - 2))
        is_direct = is_plain(value) and not wants_derivative(value)
        if not (is_direct and value.dtype in _BITS and value.numel() > _FEW_VALUES):
            return value.where(kept, value.new_zeros(()))
        # A product is vectorised where `where` is not, and one of integers clears NaN too.
        bits = _BITS[value.dtype]
        return (value.view(bits) * kept.to(bits)).view(value.dtype)


class AddEdge(BaseTransform):
    """Adds edges between nodes drawn uniformly. In a batch, each graph gets its own.

    Args:
        ratio: How many to add for each edge that a relation has. Default: 0.2.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.AddEdge(ratio=1.0)(g).num_edges()
    6
    """

    def __init__(self, ratio: float = 0.2) -> None:
        if not ratio >= 0:
            raise DGLError(f"AddEdge: ratio must not be negative, but is {ratio}.")
        self.ratio = ratio

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """A copy of `g` with more edges."""
        g, topology = g.clone(), topology_of(g)
        for type_id, old in enumerate(topology.relations):
            sides = [topology.members_of_nodes(i) for i in topology.schema.ends[type_id]]
            if topology.batch_size > 1 and all(len(m.counts) > 1 for m in sides):
                self._add_within_graphs(g, type_id, *sides)
            elif count := int(old.num_edges * self.ratio):
                src, dst = (
                    torch.randint(nodes, (count,), dtype=g.idtype, device=g.device)
                    for nodes in (old.num_src, old.num_dst)
                )
                insert_edges(g, type_id, (src, dst), {})
        return g

    def _add_within_graphs(
        self, g: DGLGraph, type_id: int, senders: Membership, receivers: Membership
    ) -> None:
        edges = senders.take(topology_of(g).relations[type_id].coo()[0])
        counts = (edges.counts.double() * self.ratio).long() * (receivers.counts > 0)
        total = int(counts.sum())
        check_fits(total, g.idtype, "edges", "AddEdge")
        new = Membership(counts.to(g.idtype), total)
        owners = new.owners()
        ends = _random_rows(senders, owners), _random_rows(receivers, owners)
        insert_edges(g, type_id, ends, {}, new)


class NodeShuffle(BaseTransform):
    """Permutes the rows of the node features within each graph, and leaves the edges alone.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.arange(4)
    >>> dgl.NodeShuffle()(g).ndata["x"].sort().values
    tensor([0, 1, 2, 3])
    """

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """A copy of `g` with shuffled features."""
        shuffled = []
        for type_id, frame in enumerate(node_frames_of(g)):
            drawer = _drawer(frame.num_rows, frame.device)
            rows = torch.randperm(frame.num_rows, device=drawer).to(frame.device)
            if (members := topology_of(g).node_members.get(type_id)) is not None:
                rows = members.grouped(rows)
                if (order := members.order()) is not None:
                    rows = rows[ranks(order, members.total)]
            read = Frame(frame.num_rows, frame.device, dict(frame), frame.initializers)
            shuffled.append(read.take(rows))
        return set_parts(g.clone(), node_frames=shuffled)


def _random_rows(members: Membership, graphs: Tensor) -> Tensor:
    """A row of each of these graphs, drawn uniformly."""
    draws = torch.randint(2**62, graphs.shape, device=graphs.device)
    places = members.starts()[graphs] + draws % members.counts[graphs]
    order = members.order()
    return places.to(graphs.dtype) if order is None else order[places]
