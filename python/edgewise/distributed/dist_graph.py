"""A graph whose parts are with different ranks."""

from __future__ import annotations

import functools
import os
import weakref
from collections import UserDict
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from edgewise._kernels.devices import CPU, Device
from edgewise.base import ALL, All, is_all
from edgewise.dataloading.graph_storage import Outline
from edgewise.distributed import graph_services, routing
from edgewise.distributed.dist_context import current
from edgewise.distributed.dist_tensor import DistTensor
from edgewise.distributed.graph_partition_book import PartitionPolicy, RangePartitionBook
from edgewise.distributed.kvstore import KVClient
from edgewise.distributed.loading import Config, FileName, with_halo
from edgewise.distributed.part_services import PartServices
from edgewise.distributed.wire import Message
from edgewise.errors import DGLError
from edgewise.features.frame import MissingFeatureError, Scheme
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.ids import Ids
from edgewise.structure.schema import CanonicalEtype, EdgesByType, Etype, Fanout, NodesByType
from edgewise.structure.topology import Topology
from edgewise.transforms import compact_graphs
from edgewise.transforms.extraction import by_type

_NOT_WHOLE = (
    "This needs the whole graph in one process. A DistGraph offers sample_neighbors, "
    "find_edges, edge_subgraph and degrees, and NeighborSampler in its own loaders."
)


class DistFeatures(UserDict[str, DistTensor | Tensor]):
    """The features of one type. Each rank sets and deletes its own.

    A plain tensor has the rows of all parts, and stays with the rank that sets it.
    """

    def __init__(self, policy: PartitionPolicy) -> None:
        super().__init__()
        self.policy = policy

    def __missing__(self, name: str) -> DistTensor:
        raise MissingFeatureError(f"No feature is named {name!r}. There are {list(self)}.")

    def __setitem__(self, name: str, value: DistTensor | Tensor) -> None:
        if isinstance(value, DistTensor):
            fits = value.part_policy.bounds.equal(self.policy.bounds)
        else:
            fits = isinstance(value, Tensor) and value.shape[:1] == (self.policy.get_size(),)
        if not fits:
            raise DGLError(
                f"The feature {name!r} must be a DistTensor divided as {self.policy.policy_str}, "
                f"or a tensor of {self.policy.get_size()} rows."
            )
        self.data[name] = value


class _Space(NamedTuple):
    data: DistFeatures


class _ByType:
    def __init__(self, features: list[DistFeatures], find: Callable[[Any], int]) -> None:
        self._features, self._find = features, find

    def __getitem__(self, name: Etype | None) -> _Space:
        return _Space(self._features[self._find(name)])


class _SpreadTopology(Outline):
    """The types and sizes of a graph whose edges are with several ranks."""

    def __init__(self, book: RangePartitionBook) -> None:
        counts = (each.sizes.sum(1).tolist() for each in (book.nodes, book.edges))
        super().__init__(book.schema, *counts)

    @property
    def relations(self) -> NoReturn:  # type: ignore[override]
        raise DGLError(_NOT_WHOLE)


class DistGraph:
    """A partitioned graph, of which this rank opens its own part. Every rank must make it.

    Features are DistTensors, and ids are those of the whole graph.

    Args:
        graph_name: The name that `partition_graph` was given.
        gpb: The graph's partition book, if it is at hand. Another graph's is refused. By default it
            is read from `part_config`.
        part_config: The JSON file that `partition_graph` wrote. By default, that of `gpb`, or the
            one that the variable `DGL_CONF_PATH` names.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> g.num_nodes(), g.in_degrees()
    (3, tensor([1, 1, 1]))
    """

    def __init__(
        self,
        graph_name: str,
        gpb: RangePartitionBook | None = None,
        part_config: FileName | None = None,
    ) -> None:
        path = part_config or (gpb and gpb.part_config) or os.environ.get("DGL_CONF_PATH")
        if path is None:
            raise DGLError(
                "DistGraph: name the partitioned graph's JSON file with part_config, "
                "or in the variable DGL_CONF_PATH."
            )
        config = Config(path)
        if config.name != graph_name:
            raise DGLError(
                f"DistGraph: {path} holds the graph {config.name!r}, not {graph_name!r}."
            )
        self.session = session = current()
        self._part = config.part(session.cluster.rank // session.ranks_per_part(config.num_parts))
        book = self._part.book
        if gpb is not None and gpb.metadata() != book.metadata():
            raise DGLError(f"DistGraph: gpb is not the partition book of {path}.")
        session.agree(f"the graph {graph_name!r} with the parts {book.metadata()}")
        self._graph: Topology = _SpreadTopology(book)
        self.service = f"graph {next(session.numbers)}"
        node_policies, edge_policies = PartitionPolicy.of_each_type(book)
        self._node_data = list(map(self._features, node_policies, self._part.node_features))
        self._edge_data = list(map(self._features, edge_policies, self._part.edge_features))
        session.cluster.services[self.service] = PartServices(self._part, session.shards)
        session.book, session.graph = book, weakref.ref(self)
        self._client = KVClient(session)
        session.barrier()

    def _features(self, policy: PartitionPolicy, own: dict[str, Tensor]) -> DistFeatures:
        features = DistFeatures(policy)
        for name, rows in own.items():
            features[name] = DistTensor.over(self.session, policy, name, rows, self.service)
        return features

    @property
    def _node_frames(self) -> NoReturn:
        raise DGLError(_NOT_WHOLE)

    _edge_frames = _node_frames

    @property
    def ntypes(self) -> list[str]:
        """The node types, by id."""
        return list(self._graph.schema.ntypes)

    @property
    def srctypes(self) -> list[str]:
        """The source node types of a unibipartite graph; otherwise all node types."""
        return list(self._graph.schema.src_ids)

    @property
    def dsttypes(self) -> list[str]:
        """The destination node types of a unibipartite graph; otherwise all node types."""
        return list(self._graph.schema.dst_ids)

    @property
    def etypes(self) -> list[str]:
        """The names of the edge types, by id."""
        return [etype[1] for etype in self._graph.schema.canonical_etypes]

    @property
    def canonical_etypes(self) -> list[CanonicalEtype]:
        """The edge types as (source type, name, destination type), by id."""
        return list(self._graph.schema.canonical_etypes)

    @property
    def is_homogeneous(self) -> bool:
        """Whether there is one node type and one edge type."""
        return self._graph.schema.is_homogeneous

    @property
    def is_block(self) -> bool:
        """Always False."""
        return False

    def to_canonical_etype(self, etype: Etype | None) -> CanonicalEtype:
        """Spell out an edge type.

        Args:
            etype: The edge type, as its name or as (source type, name, destination type).

        Returns:
            (source type, name, destination type).
        """
        return self._graph.schema.canonical(etype)

    def get_ntype_id(self, ntype: str | None) -> int:
        """Number a node type.

        Args:
            ntype: The node type.

        Returns:
            Its position in `ntypes`.
        """
        return self._graph.schema.ntype_id(ntype)

    def get_etype_id(self, etype: Etype | None) -> int:
        """Number an edge type.

        Args:
            etype: The edge type, as its name or as (source type, name, destination type).

        Returns:
            Its position in `etypes`.
        """
        return self._graph.schema.etype_id(etype)

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of the type `ntype`, or of all types.

        Args:
            ntype: The node type. By default, all types together.

        Returns:
            The number in the whole graph.
        """
        counts = self._graph.node_counts
        return sum(counts) if ntype is None else counts[self.get_ntype_id(ntype)]

    def num_src_nodes(self, ntype: str | None = None) -> int:
        """The number of source nodes of the type `ntype`, or of all source types.

        Args:
            ntype: The node type. By default, all types together.

        Returns:
            The number in the whole graph.
        """
        return self._graph.count_side("src", ntype)

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        """The number of destination nodes of the type `ntype`, or of all destination types.

        Args:
            ntype: The node type. By default, all types together.

        Returns:
            The number in the whole graph.
        """
        return self._graph.count_side("dst", ntype)

    number_of_nodes = num_nodes

    @property
    def idtype(self) -> torch.dtype:
        """Always torch.int64."""
        return torch.int64

    @property
    def device(self) -> torch.device:
        """Always the CPU."""
        return CPU

    def is_pinned(self) -> bool:
        """Always False."""
        return False

    def num_edges(self, etype: Etype | None = None) -> int:
        """The number of edges of one type, or of all types.

        Args:
            etype: The edge type. By default, all types together.

        Returns:
            The number in the whole graph.
        """
        counts = self._graph.edge_counts
        return sum(counts) if etype is None else counts[self.get_etype_id(etype)]

    number_of_edges = num_edges

    @property
    def ndata(self) -> DistFeatures:
        """The features of the one node type."""
        return self.nodes[None].data

    @property
    def edata(self) -> DistFeatures:
        """The features of the one edge type."""
        return self.edges[None].data

    @property
    def nodes(self) -> _ByType:
        """`nodes[ntype].data` holds the features of a node type."""
        return _ByType(self._node_data, self.get_ntype_id)

    @property
    def edges(self) -> _ByType:
        """`edges[etype].data` holds the features of an edge type."""
        return _ByType(self._edge_data, self.get_etype_id)

    def node_attr_schemes(self) -> dict[str, Scheme]:
        """The shape and dtype of a row of each node feature."""
        return {name: Scheme(each.shape[1:], each.dtype) for name, each in self.ndata.items()}

    def edge_attr_schemes(self) -> dict[str, Scheme]:
        """The shape and dtype of a row of each edge feature."""
        return {name: Scheme(each.shape[1:], each.dtype) for name, each in self.edata.items()}

    @functools.cached_property
    def local_partition(self) -> DGLGraph:
        """This rank's part with its halo, as `load_partition` gives it."""
        return with_halo(self._part)

    def rank(self) -> int:
        """This process's rank."""
        return self.session.cluster.rank

    def barrier(self) -> None:
        """Wait for all ranks."""
        self.session.barrier()

    def get_partition_book(self) -> RangePartitionBook:
        """Which part owns each node and edge."""
        return self._part.book

    def get_node_partition_policy(self, ntype: str | None) -> PartitionPolicy:
        """How the nodes of a type are divided, for a DistTensor.

        Args:
            ntype: The node type.

        Returns:
            What `DistTensor` takes as `part_policy`.
        """
        return self.nodes[ntype].data.policy

    def get_edge_partition_policy(self, etype: Etype | None) -> PartitionPolicy:
        """How the edges of a type are divided, for a DistTensor.

        Args:
            etype: The edge type, as its name or as (source type, name, destination type).

        Returns:
            What `DistTensor` takes as `part_policy`.
        """
        return self.edges[etype].data.policy

    def in_degrees(self, v: Ids | All = ALL, etype: Etype | None = None) -> Tensor | int:
        """How many edges enter each node.

        Args:
            v: One node or several. All of them, if it is left out. Default: all.
            etype: The edge type, as its name or as (source type, name, destination type). By
                default, the only one.

        Returns:
            An integer for one node, and otherwise a vector.
        """
        relation = self.get_etype_id(etype)
        bounds = self._part.book.nodes.bounds(self._graph.schema.ends[relation][1])
        nodes = self._nodes(v, int(bounds[-1]), "in_degrees")
        note = ["in_degrees", relation]
        (degrees,) = routing.look_up(self.session, self.service, note, bounds, nodes)
        return int(degrees) if isinstance(v, Integral) else degrees

    def out_degrees(self, u: Ids | All = ALL, etype: Etype | None = None) -> Tensor | int:
        """How many edges leave each node. Every part is asked.

        Args:
            u: One node or several. All of them, if it is left out. Default: all.
            etype: The edge type, as its name or as (source type, name, destination type). By
                default, the only one.

        Returns:
            An integer for one node, and otherwise a vector.
        """
        relation = self.get_etype_id(etype)
        count = self._graph.node_counts[self._graph.schema.ends[relation][0]]
        request = Message(["out_degrees", relation], [self._nodes(u, count, "out_degrees")])
        ranks = routing.owners(self.session, self._part.book.num_partitions())
        replies = self.session.cluster.call(self.service, dict.fromkeys(ranks, request))
        degrees = torch.stack([reply.tensors[0] for reply in replies.values()]).sum(0)
        return int(degrees) if isinstance(u, Integral) else degrees

    def find_edges(self, edges: Ids, etype: Etype | None = None) -> tuple[Tensor, Tensor]:
        """The sources and destinations of some edges.

        Args:
            edges: Their ids.
            etype: The edge type, as its name or as (source type, name, destination type). By
                default, the only one.

        Returns:
            (sources, destinations), as two vectors.
        """
        relation = self.get_etype_id(etype)
        bounds, note = self._part.book.edges.bounds(relation), ["endpoints", relation]
        ids = self._graph.ids(edges, int(bounds[-1]), "edges", "find_edges")
        src, dst = routing.look_up(self.session, self.service, note, bounds, ids)
        return src, dst

    def edge_subgraph(
        self, edges: EdgesByType, relabel_nodes: bool = True, store_ids: bool = True
    ) -> DGLGraph:
        """An ordinary graph of some edges, without features, and with only their relations.

        Args:
            edges: Ids, or a dict of them by type.
            relabel_nodes: Whether to drop the other nodes, and renumber those that are left.
                Default: True.
            store_ids: Whether to keep the old ids in `NID` and `EID`. Default: True.

        Returns:
            A `DGLGraph` in this process.
        """
        caller, types = "edge_subgraph", self.canonical_etypes
        given = by_type(edges, types, self.get_etype_id, "edges", caller)
        ids = {i: self._graph.ids(given[i], None, "edges", caller) for i in sorted(given)}
        ids = ids or {i: self._graph.arange(0) for i in range(len(types))}
        found = {types[i]: (*self.find_edges(own, types[i]), own) for i, own in ids.items()}
        subgraph = graph_services.graph_of(self, found)
        if relabel_nodes:
            subgraph = compact_graphs(subgraph)
        if not store_ids:
            for frame in (*node_frames_of(subgraph), *edge_frames_of(subgraph)):
                frame.clear()
        return subgraph

    def add_edge_attribute(self, name: str) -> None:
        """A hint that the edge feature `name` will weigh samples, as any feature can.

        Args:
            name: The feature's name.
        """
        if not any(name in features for features in self._edge_data):
            raise MissingFeatureError(f"add_edge_attribute: no edge feature is named {name!r}.")

    def sample_neighbors(
        self,
        seed_nodes: NodesByType,
        fanout: Fanout,
        edge_dir: str = "in",
        prob: str | None = None,
        exclude_edges: EdgesByType | None = None,
        replace: bool = False,
        etype_sorted: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """Draw some edges of each of some nodes, as `dgl.distributed.sample_neighbors` does.

        Args:
            seed_nodes: Ids, or a dict of them by node type.
            fanout: How many edges to draw for each node and relation, or a dict by edge type. -1
                takes all.
            edge_dir: Draw among the edges that enter the nodes ("in"), or that leave them ("out").
                Default: "in".
            prob: An edge feature of weights, or a mask. By default all edges are as likely.
            exclude_edges: Edges that are never drawn. By default there are none.
            replace: Whether an edge may be drawn twice. Default: False.
            etype_sorted: A hint that is never needed: a part keeps its relations apart. Default:
                True.
            output_device: Where the result goes. By default, the CPU.

        Returns:
            A graph with all nodes and the drawn edges, whose ids are in `EID`. It has no features.
        """
        return graph_services.sample_neighbors(
            self, seed_nodes, fanout, edge_dir, prob, exclude_edges, replace
        ).to(output_device)

    def _nodes(self, nodes: Ids | All, count: int, caller: str) -> Tensor:
        return (
            self._graph.arange(count)
            if is_all(nodes)
            else self._graph.ids(nodes, count, "nodes", caller)
        )
