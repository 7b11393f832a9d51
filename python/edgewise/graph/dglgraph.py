"""DGLGraph. Each method describes itself here, and leaves its work to another module.

Pickles name this module, so it must keep its path. Subgraphs and samples belong to layers above
this one, which those methods import when they are called.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import torch
from torch import Tensor

from edgewise._deprecation import old_keyword, removed
from edgewise._kernels.devices import CPU, Device
from edgewise._kernels.refusals import run_uncompiled
from edgewise.base import ALL, All
from edgewise.features.frame import Frame, Initializer, Scheme
from edgewise.graph import (
    initial,
    matrices,
    messaging,
    mutation,
    pickling,
    placement,
    sharing,
    slicing,
    storage,
    summary,
)
from edgewise.graph.data_views import FeatureView, data_view
from edgewise.graph.element_views import EdgeView, NodeView
from edgewise.graph.parts import blank_frames, cloned, set_parts, with_parts
from edgewise.graph.scope import LocalScope
from edgewise.messages.cross_type import CrossReducer
from edgewise.messages.round import Step
from edgewise.messages.udf import EdgeBatch, Message, NodeBatch, NodeFunction, Reduce
from edgewise.sparse.matrix import SparseMatrix
from edgewise.storages import TensorStorage
from edgewise.structure import batch_sizes, pairs, queries
from edgewise.structure.ids import IdArray, Ids
from edgewise.structure.memory import MemoryUsage
from edgewise.structure.queries import Edges, Triple
from edgewise.structure.relation import Relation
from edgewise.structure.schema import (
    CanonicalEtype,
    EdgesByType,
    Etype,
    Fanout,
    NodesByType,
    Schema,
)
from edgewise.structure.topology import Topology

if TYPE_CHECKING:
    import networkx
    from scipy.sparse import spmatrix
    from typing_extensions import Self

    from edgewise.graph.edge_data import EdgeData
    from edgewise.transforms import WithMapping, WithSeeds

_Features = Sequence[Mapping[str, Tensor] | None] | None
_Pair = tuple[Tensor, Tensor]
# Asks the constructor for a bare object. The compiler of torch 2.4 cannot trace object.__new__.
_UNFILLED: Any = ...


class DGLGraph:
    """A directed multigraph with typed nodes and edges, and tensors as their features.

    Make one with `graph`, `heterograph` or `create_block`. `DGLGraph()` is an empty graph to grow
    with `add_nodes` and `add_edges`.

    Wherever a method takes ids, they may be an integer, a sequence, an array or a tensor. An edge
    type is its name, or (source type, name, destination type). `ntype` and `etype` may be left out
    where the graph has only one such type.

    Args:
        gidx: The edges, in any form that `graph` takes, or another graph's `_graph`. Default: ().
        ntypes: The names of the node types. For a block, (source types, destination types).
            Default: ("_N",).
        etypes: The names of the edge types. Default: ("_E",).
        node_frames: For each node type, a dict of features or None. By default there are no
            features.
        edge_frames: The same for each edge type. By default there are no features.
        multigraph: A hint of DGL 0.4 that is not needed: any graph may have parallel edges. By
            default there is no hint.
        readonly: Likewise: any graph can be changed. By default there is no hint.
        sort_csr: Likewise: no operation needs sorted rows. By default there is no hint.

    >>> g = dgl.DGLGraph()
    >>> g.add_edges([0, 1], [1, 2])
    >>> g.num_nodes(), g.num_edges()
    (3, 2)
    """

    # These three are the whole graph, under DGL's names for them. Copies share them, so they are
    # replaced and never changed. Other layers reach them through `topology_of` and `graph.parts`.
    _graph: Topology
    _node_frames: list[Frame]
    _edge_frames: list[Frame]

    def __init__(
        self,
        gidx: EdgeData | Topology | None = (),
        ntypes: Sequence[str] | Sequence[Sequence[str]] = ("_N",),
        etypes: Sequence[str] = ("_E",),
        node_frames: _Features = None,
        edge_frames: _Features = None,
        *,
        multigraph: bool | None = None,
        readonly: bool | None = None,
        sort_csr: bool | None = None,
    ) -> None:
        if gidx is not _UNFILLED:
            self._graph = topology = initial.named_topology(gidx, ntypes, etypes)
            self._node_frames = initial.frames(topology.node_counts, topology.device, node_frames)
            self._edge_frames = initial.frames(topology.edge_counts, topology.device, edge_frames)

    # Types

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
    def is_block(self) -> bool:
        """Whether source and destination nodes are separate sets, as `create_block` makes."""
        return self._graph.schema.is_block

    @property
    def is_homogeneous(self) -> bool:
        """Whether there is one node type and one edge type."""
        return self._graph.schema.is_homogeneous

    @property
    def is_unibipartite(self) -> bool:
        """Whether no node type both sends and receives edges."""
        return self._graph.schema.is_unibipartite

    def to_canonical_etype(self, etype: Etype | None) -> CanonicalEtype:
        """Spell out an edge type.

        Args:
            etype: Its name. A triple is returned as it is.

        Returns:
            (source type, name, destination type).
        """
        return self._graph.schema.canonical(etype)

    def get_ntype_id(self, ntype: str | None) -> int:
        """The position of a node type in `ntypes`.

        Args:
            ntype: The type. In a block, "DST/name" picks the destination side.

        Returns:
            The position, from 0.
        """
        return self._graph.schema.ntype_id(ntype)

    def get_ntype_id_from_src(self, ntype: str | None) -> int:
        """The position of a source node type in `ntypes`.

        Args:
            ntype: One of `srctypes`.

        Returns:
            The position, from 0.
        """
        return self._graph.schema.side_id("src", ntype)

    def get_ntype_id_from_dst(self, ntype: str | None) -> int:
        """The position of a destination node type in `ntypes`.

        Args:
            ntype: One of `dsttypes`.

        Returns:
            The position, from 0.
        """
        return self._graph.schema.side_id("dst", ntype)

    def get_etype_id(self, etype: Etype | None) -> int:
        """The position of an edge type in `etypes`.

        Args:
            etype: The type.

        Returns:
            The position, from 0.
        """
        return self._graph.schema.etype_id(etype)

    def metagraph(self) -> networkx.MultiDiGraph:
        """A networkx graph with a node for each node type and an edge for each edge type."""
        return self._graph.schema.metagraph()

    def __getitem__(self, key: slicing.Pattern) -> Self:
        """The graph of one relation, which shares its features with this graph.

        Args:
            key: An edge type. Any part of a triple may be `:`. Several matching relations become
                one, with copies of the features that they have in common, and their old ids and
                types in `NID` and `NTYPE`.
        """
        return slicing.matching_part(self, key)

    __iter__ = None  # otherwise Python would iterate by indexing

    # Sizes

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes.

        Args:
            ntype: The type to count. By default, all.

        Returns:
            The number. In a batch, that of all its graphs together.
        """
        counts = self._graph.node_counts
        return sum(counts) if ntype is None else counts[self._graph.schema.ntype_id(ntype)]

    def num_src_nodes(self, ntype: str | None = None) -> int:
        """The number of source nodes.

        Args:
            ntype: The source type to count. By default, all.

        Returns:
            The number. In a batch, that of all its graphs together.
        """
        return self._graph.count_side("src", ntype)

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        """The number of destination nodes.

        Args:
            ntype: The destination type to count. By default, all.

        Returns:
            The number. In a batch, that of all its graphs together.
        """
        return self._graph.count_side("dst", ntype)

    def num_edges(self, etype: Etype | None = None) -> int:
        """The number of edges.

        Args:
            etype: The type to count. By default, all.

        Returns:
            The number. In a batch, that of all its graphs together.
        """
        topology = self._graph
        return sum(topology.edge_counts) if etype is None else topology.relation(etype).num_edges

    number_of_nodes = num_nodes
    number_of_src_nodes = num_src_nodes
    number_of_dst_nodes = num_dst_nodes
    number_of_edges = num_edges

    # Features

    @property
    def ndata(self) -> FeatureView:
        """Node features by name. With several node types, each is a dict from type to tensor."""
        return data_view(self, False, None)

    @property
    def srcdata(self) -> FeatureView:
        """Like `ndata`, for the source node types."""
        return data_view(self, False, self._graph.schema.src_ids)

    @property
    def dstdata(self) -> FeatureView:
        """Like `ndata`, for the destination node types."""
        return data_view(self, False, self._graph.schema.dst_ids)

    @property
    def edata(self) -> FeatureView:
        """Edge features by name. With several edge types, each is a dict from type to tensor."""
        return data_view(self, True, None)

    @property
    def nodes(self) -> NodeView:
        """`g.nodes(ntype)` gives node ids, and `g.nodes[ntype].data` their features."""
        return NodeView(self)

    @property
    def srcnodes(self) -> NodeView:
        """Like `nodes`, for the source node types."""
        return NodeView(self, "src")

    @property
    def dstnodes(self) -> NodeView:
        """Like `nodes`, for the destination node types."""
        return NodeView(self, "dst")

    @property
    def edges(self) -> EdgeView:
        """`g.edges(...)` is `all_edges`, and `g.edges[etype].data` gives edge features."""
        return EdgeView(self)

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        """The row shape and dtype of each node feature.

        Args:
            ntype: The node type. By default, the only one.

        Returns:
            For each name, an object with `shape` and `dtype`.
        """
        return self._node_frames[self.get_ntype_id(ntype)].schemes

    def edge_attr_schemes(self, etype: Etype | None = None) -> dict[str, Scheme]:
        """The row shape and dtype of each edge feature.

        Args:
            etype: The edge type. By default, the only one.

        Returns:
            For each name, an object with `shape` and `dtype`.
        """
        return self._edge_frames[self.get_etype_id(etype)].schemes

    def set_n_initializer(
        self, initializer: Initializer, field: str | None = None, ntype: str | None = None
    ) -> None:
        """Choose what fills the rows of a node feature that were never set. The default is 0.

        Args:
            initializer: Called as `initializer(shape, dtype, device, id_range)`.
            field: The feature. By default, all.
            ntype: The node type. By default, the only one.
        """
        self._node_frames[self.get_ntype_id(ntype)].set_initializer(initializer, field)

    def set_e_initializer(
        self, initializer: Initializer, field: str | None = None, etype: Etype | None = None
    ) -> None:
        """Choose what fills the rows of an edge feature that were never set. The default is 0.

        Args:
            initializer: Called as `initializer(shape, dtype, device, id_range)`.
            field: The feature. By default, all.
            etype: The edge type. By default, the only one.
        """
        self._edge_frames[self.get_etype_id(etype)].set_initializer(initializer, field)

    def local_scope(self) -> LocalScope:
        """A context at whose end the features are those of its start, in-place writes aside.

        >>> g = dgl.graph(([0], [1]))
        >>> with g.local_scope():
        ...     g.ndata["h"] = torch.ones(2)
        >>> "h" in g.ndata
        False
        """
        return LocalScope(self)

    def local_var(self) -> Self:
        """A graph with the same tensors, on which setting features leaves this one as it is."""
        return with_parts(self, None, cloned(self._node_frames), cloned(self._edge_frames))

    def clone(self) -> Self:
        """A copy to mutate on its own. Tensors are shared; `copy.deepcopy` copies them too."""
        return self.local_var()

    # Message passing

    def update_all(
        self,
        message_func: Message,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: Etype | None = None,
    ) -> None:
        """Send a message along every edge, and reduce those that reach each node.

        Args:
            message_func: A built-in such as `fn.copy_u("h", "m")`, or a function from an
                `EdgeBatch` to a dict of tensors with one row per edge.
            reduce_func: A built-in such as `fn.sum("m", "h")`, or a function of a `NodeBatch`. With
                a built-in, a node without messages gets 0.
            apply_node_func: A function of a `NodeBatch` that sees the reduced values among the node
                features. Only its own result is then stored. By default there is none.
            etype: The relation to use. By default, built-ins run on all of them.

        >>> g = dgl.graph(([0, 1], [2, 2]))
        >>> g.ndata["h"] = torch.tensor([1.0, 2.0, 0.0])
        >>> g.update_all(fn.copy_u("h", "m"), fn.sum("m", "total"))
        >>> g.ndata["total"]
        tensor([0., 0., 3.])
        """
        messaging.update_all(self, Step(message_func, reduce_func, apply_node_func), etype)

    def multi_update_all(
        self,
        etype_dict: Mapping[Any, tuple[Message, Reduce] | tuple[Message, Reduce, NodeFunction]],
        cross_reducer: CrossReducer,
        apply_node_func: NodeFunction | None = None,
    ) -> None:
        """Run `update_all` on several relations, and combine what they give each node.

        Args:
            etype_dict: For each edge type, (message_func, reduce_func[, apply_node_func]).
            cross_reducer: "sum", "mean", "max", "min", "stack", or a function of a list of tensors.
                A relation that sends a node nothing takes no part in a "max" or "min" over the
                results of `fn.max` or `fn.min`.
            apply_node_func: Runs on the combined values. By default there is none.

        >>> g = dgl.heterograph({("a", "r", "b"): ([0], [0]), ("a", "s", "b"): ([1], [0])})
        >>> g.nodes["a"].data["h"] = torch.tensor([1.0, 2.0])
        >>> step = fn.copy_u("h", "m"), fn.sum("m", "h")
        >>> g.multi_update_all({"r": step, "s": step}, "stack")
        >>> g.nodes["b"].data["h"]
        tensor([[1., 2.]])
        """
        messaging.multi_update_all(self, etype_dict, cross_reducer, apply_node_func)

    def apply_edges(self, func: Message, edges: Edges = ALL, etype: Etype | None = None) -> None:
        """Store what a message function gives as edge features.

        Args:
            func: A built-in such as `fn.u_dot_v("h", "h", "score")`, or a function of an
                `EdgeBatch`.
            edges: Edge ids, or a tuple (sources, destinations). By default, all.
            etype: The relation to use. By default, a built-in runs on all of them.

        >>> g = dgl.graph(([0, 1], [1, 2]))
        >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 4.0])
        >>> g.apply_edges(lambda edges: {"step": edges.dst["x"] - edges.src["x"]})
        >>> g.edata["step"]
        tensor([1., 2.])
        """
        messaging.apply_edges(self, func, edges, etype)

    def apply_nodes(self, func: NodeFunction, v: Ids | All = ALL, ntype: str | None = None) -> None:
        """Store what a function gives as node features.

        Args:
            func: A function from a `NodeBatch` to a dict of tensors with one row per node.
            v: The nodes. By default, all.
            ntype: Their type. By default, the only one.
        """
        messaging.apply_nodes(self, func, v, ntype)

    def pull(
        self,
        v: Ids,
        message_func: Message,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: Etype | None = None,
    ) -> None:
        """Update some nodes from the messages along all edges that enter them.

        Args:
            v: The nodes to update.
            message_func: As for `update_all`.
            reduce_func: As for `update_all`.
            apply_node_func: As for `update_all`. By default there is none.
            etype: The relation to use. By default, the only one.
        """
        messaging.pull(self, v, Step(message_func, reduce_func, apply_node_func), etype)

    def push(
        self,
        u: Ids,
        message_func: Message,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: Etype | None = None,
    ) -> None:
        """Send messages along all edges that leave some nodes, and update their destinations.

        Args:
            u: The nodes that send.
            message_func: As for `update_all`.
            reduce_func: As for `update_all`.
            apply_node_func: As for `update_all`. By default there is none.
            etype: The relation to use. By default, the only one.
        """
        messaging.push(self, u, Step(message_func, reduce_func, apply_node_func), etype)

    def send_and_recv(
        self,
        edges: Edges,
        message_func: Message,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: Etype | None = None,
    ) -> None:
        """Send messages along some edges, and update their destinations.

        Args:
            edges: Edge ids, or a tuple (sources, destinations).
            message_func: As for `update_all`.
            reduce_func: As for `update_all`.
            apply_node_func: As for `update_all`. By default there is none.
            etype: The relation to use. By default, the only one.
        """
        step = Step(message_func, reduce_func, apply_node_func)
        messaging.send_and_recv(self, edges, step, etype)

    def prop_nodes(
        self,
        nodes_generator: Iterable[Ids],
        message_func: Message,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: Etype | None = None,
    ) -> None:
        """Call `pull` on each set of nodes in turn.

        Args:
            nodes_generator: The sets, for example from `dgl.topological_nodes_generator`.
            message_func: As for `update_all`.
            reduce_func: As for `update_all`.
            apply_node_func: As for `update_all`. By default there is none.
            etype: The relation to use. By default, the only one.
        """
        for nodes in nodes_generator:
            self.pull(nodes, message_func, reduce_func, apply_node_func, etype)

    def prop_edges(
        self,
        edges_generator: Iterable[Edges],
        message_func: Message,
        reduce_func: Reduce,
        apply_node_func: NodeFunction | None = None,
        etype: Etype | None = None,
    ) -> None:
        """Call `send_and_recv` on each set of edges in turn.

        Args:
            edges_generator: The sets, for example from `dgl.dfs_edges_generator`.
            message_func: As for `update_all`.
            reduce_func: As for `update_all`.
            apply_node_func: As for `update_all`. By default there is none.
            etype: The relation to use. By default, the only one.
        """
        for edges in edges_generator:
            self.send_and_recv(edges, message_func, reduce_func, apply_node_func, etype)

    def filter_nodes(
        self,
        predicate: Callable[[NodeBatch], Tensor],
        nodes: Ids | All = ALL,
        ntype: str | None = None,
    ) -> Tensor:
        """The ids of the nodes that pass a test.

        Args:
            predicate: A function from a `NodeBatch` to one boolean per node.
            nodes: The nodes to test. By default, all.
            ntype: Their type. By default, the only one.

        Returns:
            A vector of ids.
        """
        return messaging.filter_nodes(self, predicate, nodes, ntype)

    def filter_edges(
        self,
        predicate: Callable[[EdgeBatch], Tensor],
        edges: Edges = ALL,
        etype: Etype | None = None,
    ) -> Tensor:
        """The ids of the edges that pass a test.

        Args:
            predicate: A function from an `EdgeBatch` to one boolean per edge.
            edges: The edges to test, by id or as (sources, destinations). By default, all.
            etype: Their type. By default, the only one.

        Returns:
            A vector of ids.
        """
        return messaging.filter_edges(self, predicate, edges, etype)

    # Questions about the structure

    @property
    def is_multigraph(self) -> bool:
        """Whether two edges of one type share both endpoints."""
        run_uncompiled()
        return any(pairs.has_parallel_edges(relation) for relation in self._graph.relations)

    @overload
    def has_nodes(self, vid: int, ntype: str | None = None) -> bool: ...
    @overload
    def has_nodes(self, vid: IdArray, ntype: str | None = None) -> Tensor: ...
    def has_nodes(self, vid: Ids, ntype: str | None = None) -> Tensor | bool:
        """Whether each of some nodes exists.

        Args:
            vid: The ids to look for.
            ntype: Their type. By default, the only one.

        Returns:
            A bool for an integer, and otherwise a boolean tensor.
        """
        return queries.has_nodes(self._graph, vid, ntype)

    @overload
    def has_edges_between(self, u: int, v: int, etype: Etype | None = None) -> bool: ...  # type: ignore[overload-overlap]
    @overload
    def has_edges_between(self, u: Ids, v: Ids, etype: Etype | None = None) -> Tensor: ...
    def has_edges_between(self, u: Ids, v: Ids, etype: Etype | None = None) -> Tensor | bool:
        """Whether an edge leads from each u to its v.

        Args:
            u: The sources. A single one is paired with every destination.
            v: The destinations. A single one is paired with every source.
            etype: The edge type. By default, the only one.

        Returns:
            A bool for two integers, and otherwise a boolean tensor.
        """
        return queries.has_edges_between(self._graph, u, v, etype)

    @overload
    def edge_ids(  # type: ignore[overload-overlap]
        self, u: int, v: int, return_uv: Literal[False] = False, etype: Etype | None = None
    ) -> int: ...
    @overload
    def edge_ids(
        self, u: Ids, v: Ids, return_uv: Literal[False] = False, etype: Etype | None = None
    ) -> Tensor: ...
    @overload
    def edge_ids(
        self, u: Ids, v: Ids, return_uv: Literal[True], etype: Etype | None = None
    ) -> Triple: ...
    @overload
    def edge_ids(
        self,
        u: Ids,
        v: Ids,
        return_uv: bool = False,
        etype: Etype | None = None,
        *,
        force_multi: bool | None = None,
    ) -> Tensor | int | Triple: ...
    def edge_ids(
        self,
        u: Ids,
        v: Ids,
        return_uv: bool = False,
        etype: Etype | None = None,
        *,
        force_multi: bool | None = None,
    ) -> Tensor | int | Triple:
        """The lowest id of an edge from each u to its v, which must exist.

        Args:
            u: The sources.
            v: The destinations. If both are integers, so is the result.
            return_uv: Give (sources, destinations, ids) of all such edges, be they none or several.
                Default: False.
            etype: The edge type. By default, the only one.
            force_multi: An old name of `return_uv`. By default that one counts.

        Returns:
            An integer for two integers, and otherwise a vector. With `return_uv`, three vectors.
        """
        if force_multi is not None:
            old_keyword("edge_ids", "force_multi", "return_uv", both=return_uv)
            return_uv = force_multi
        return queries.edge_ids(self._graph, u, v, return_uv, etype)

    def find_edges(self, eid: Ids, etype: Etype | None = None) -> _Pair:
        """The sources and destinations of some edges.

        Args:
            eid: Their ids.
            etype: Their type. By default, the only one.

        Returns:
            (sources, destinations), as two vectors.
        """
        return queries.find_edges(self._graph, eid, etype)

    @overload
    def all_edges(
        self, form: Literal["uv"] = "uv", order: str | None = "eid", etype: Etype | None = None
    ) -> _Pair: ...
    @overload
    def all_edges(
        self, form: Literal["eid"], order: str | None = "eid", etype: Etype | None = None
    ) -> Tensor: ...
    @overload
    def all_edges(
        self, form: Literal["all"], order: str | None = "eid", etype: Etype | None = None
    ) -> Triple: ...
    def all_edges(
        self, form: str = "uv", order: str | None = "eid", etype: Etype | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        """Every edge of one type.

        Args:
            form: "uv" for (sources, destinations), "eid" for edge ids, or "all" for the three.
                Default: "uv".
            order: "eid" or "srcdst". Default: "eid".
            etype: The edge type. By default, the only one.

        Returns:
            The vectors that `form` names, each with an entry for each edge.
        """
        return queries.all_edges(self._graph, form, order, etype)

    @overload
    def in_edges(self, v: Ids, form: Literal["uv"] = "uv", etype: Etype | None = None) -> _Pair: ...
    @overload
    def in_edges(self, v: Ids, form: Literal["eid"], etype: Etype | None = None) -> Tensor: ...
    @overload
    def in_edges(self, v: Ids, form: Literal["all"], etype: Etype | None = None) -> Triple: ...
    def in_edges(
        self, v: Ids, form: str = "uv", etype: Etype | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        """The edges that enter some nodes, node by node.

        Args:
            v: The nodes.
            form: As for `all_edges`. Default: "uv".
            etype: The edge type. By default, the only one.

        Returns:
            The vectors that `form` names, each with an entry for each edge.
        """
        edges = queries.incident(self._graph, v, "v", etype, "in_edges")
        return queries.in_form(edges, form, "in_edges")

    @overload
    def out_edges(
        self, u: Ids, form: Literal["uv"] = "uv", etype: Etype | None = None
    ) -> _Pair: ...
    @overload
    def out_edges(self, u: Ids, form: Literal["eid"], etype: Etype | None = None) -> Tensor: ...
    @overload
    def out_edges(self, u: Ids, form: Literal["all"], etype: Etype | None = None) -> Triple: ...
    def out_edges(
        self, u: Ids, form: str = "uv", etype: Etype | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        """The edges that leave some nodes, node by node.

        Args:
            u: The nodes.
            form: As for `all_edges`. Default: "uv".
            etype: The edge type. By default, the only one.

        Returns:
            The vectors that `form` names, each with an entry for each edge.
        """
        edges = queries.incident(self._graph, u, "u", etype, "out_edges")
        return queries.in_form(edges, form, "out_edges")

    def predecessors(self, v: Ids, etype: Etype | None = None) -> Tensor:
        """The source of each edge that enters a node.

        Args:
            v: The node.
            etype: The edge type. By default, the only one.

        Returns:
            A vector of node ids, in which parallel edges give repeats.
        """
        return queries.neighbours(self._graph, v, "v", etype, "predecessors")

    def successors(self, v: Ids, etype: Etype | None = None) -> Tensor:
        """The destination of each edge that leaves a node.

        Args:
            v: The node.
            etype: The edge type. By default, the only one.

        Returns:
            A vector of node ids, in which parallel edges give repeats.
        """
        return queries.neighbours(self._graph, v, "u", etype, "successors")

    @overload
    def in_degrees(self, v: IdArray | All = ALL, etype: Etype | None = None) -> Tensor: ...
    @overload
    def in_degrees(self, v: int, etype: Etype | None = None) -> int: ...
    def in_degrees(self, v: Ids | All = ALL, etype: Etype | None = None) -> Tensor | int:
        """Count the edges that enter each node.

        Args:
            v: The nodes. By default, all.
            etype: The edge type. By default, the only one.

        Returns:
            An int for an integer, and otherwise a vector.
        """
        return queries.degrees(self._graph, v, "v", etype, "in_degrees")

    @overload
    def out_degrees(self, u: IdArray | All = ALL, etype: Etype | None = None) -> Tensor: ...
    @overload
    def out_degrees(self, u: int, etype: Etype | None = None) -> int: ...
    def out_degrees(self, u: Ids | All = ALL, etype: Etype | None = None) -> Tensor | int:
        """Count the edges that leave each node.

        Args:
            u: The nodes. By default, all.
            etype: The edge type. By default, the only one.

        Returns:
            An int for an integer, and otherwise a vector.
        """
        return queries.degrees(self._graph, u, "u", etype, "out_degrees")

    # Changes of structure

    def add_nodes(
        self, num: int, data: Mapping[str, Tensor] | None = None, ntype: str | None = None
    ) -> None:
        """Append nodes. In a batch they join the last graph.

        Args:
            num: How many.
            data: Their features by name. Initializers fill in the others. By default initializers
                fill in all.
            ntype: Their type. By default, the only one.
        """
        mutation.add_nodes(self, num, data or {}, ntype)

    def add_edges(
        self, u: Ids, v: Ids, data: Mapping[str, Tensor] | None = None, etype: Etype | None = None
    ) -> None:
        """Append edges, and any nodes that they need.

        They take the highest ids, so a batch becomes one graph unless they lie in its last graph.

        Args:
            u: Their sources. A single one is paired with every destination.
            v: Their destinations. A single one is paired with every source.
            data: Their features by name. Initializers fill in the others. By default initializers
                fill in all.
            etype: Their type. By default, the only one.
        """
        mutation.add_edges(self, u, v, data or {}, etype)

    def remove_edges(self, eids: Ids, etype: Etype | None = None, store_ids: bool = False) -> None:
        """Remove edges, and renumber the rest.

        Args:
            eids: Their ids.
            etype: Their type. By default, the only one.
            store_ids: Keep the old ids in the feature `EID`. Default: False.
        """
        mutation.remove_edges(self, eids, etype, store_ids)

    def remove_nodes(self, nids: Ids, ntype: str | None = None, store_ids: bool = False) -> None:
        """Remove nodes with their edges, and renumber the other edges in order of their sources.

        Args:
            nids: Their ids.
            ntype: Their type. By default, the only one.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: False.
        """
        mutation.remove_nodes(self, nids, ntype, store_ids)

    # Batches

    @property
    def batch_size(self) -> int:
        """The number of graphs in the batch. Any other graph is a batch of one."""
        return self._graph.batch_size

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """The number of nodes in each graph of the batch.

        Args:
            ntype: The node type. By default, the only one.

        Returns:
            A vector with a number for each graph.
        """
        return self._graph.batch_sizes("nodes", self.get_ntype_id(ntype)).clone()

    def batch_num_edges(self, etype: Etype | None = None) -> Tensor:
        """The number of edges in each graph of the batch.

        Args:
            etype: The edge type. By default, the only one.

        Returns:
            A vector with a number for each graph.
        """
        return self._graph.batch_sizes("edges", self.get_etype_id(etype)).clone()

    def set_batch_num_nodes(self, val: NodesByType) -> None:
        """Say how many consecutive nodes each graph of the batch has.

        Args:
            val: A vector of sizes, or a dict of them by node type.
        """
        self._graph = batch_sizes.with_node_sizes(self._graph, val)

    def set_batch_num_edges(self, val: EdgesByType) -> None:
        """Say how many consecutive edges each graph of the batch has.

        Args:
            val: A vector of sizes, or a dict of them by edge type.
        """
        self._graph = batch_sizes.with_edge_sizes(self._graph, val)

    # Subgraphs. A method that is also a function of `dgl` has that function's signature, as in DGL,
    # so its first argument is `graph` or `g`.

    def subgraph(
        graph,
        nodes: NodesByType,
        *,
        relabel_nodes: bool = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """Some nodes, in the order given, and the edges among them.

        Args:
            nodes: Ids or a boolean mask, or a dict of them by node type.
            relabel_nodes: Drop the other nodes, and number these from 0. Default: True.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A new graph. A feature is copied when it is first read.

        >>> dgl.graph(([0, 1, 2], [1, 2, 0])).subgraph([1, 2]).edges()
        (tensor([0]), tensor([1]))
        """
        from edgewise.transforms import node_subgraph

        return node_subgraph(
            graph, nodes, relabel_nodes=relabel_nodes, store_ids=store_ids,
            output_device=output_device,
        )  # fmt: skip

    def edge_subgraph(
        graph,
        edges: EdgesByType,
        *,
        relabel_nodes: bool = True,
        store_ids: bool = True,
        output_device: Device | None = None,
        preserve_nodes: bool | None = None,
    ) -> DGLGraph:
        """Some edges, in the order given, and their ends.

        Args:
            edges: Ids or a boolean mask, or a dict of them by edge type.
            relabel_nodes: Drop the nodes that they do not touch. Default: True.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            output_device: Where the result goes. By default, where the graph is.
            preserve_nodes: An old name for the opposite of `relabel_nodes`. By default that one
                counts.

        Returns:
            A new graph. A feature is copied when it is first read.
        """
        from edgewise.transforms import edge_subgraph

        if preserve_nodes is not None:
            old_keyword("edge_subgraph", "preserve_nodes", "relabel_nodes", both=not relabel_nodes)
            relabel_nodes = not preserve_nodes
        return edge_subgraph(
            graph, edges, relabel_nodes=relabel_nodes, store_ids=store_ids,
            output_device=output_device,
        )  # fmt: skip

    def in_subgraph(
        graph,
        nodes: NodesByType,
        *,
        relabel_nodes: bool = False,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """The edges that enter some nodes.

        Args:
            nodes: Ids, or a dict of them by node type.
            relabel_nodes: Drop the nodes that those edges do not touch. Default: False.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A new graph. A feature is copied when it is first read.
        """
        from edgewise.transforms import in_subgraph

        return in_subgraph(
            graph, nodes, relabel_nodes=relabel_nodes, store_ids=store_ids,
            output_device=output_device,
        )  # fmt: skip

    def out_subgraph(
        graph,
        nodes: NodesByType,
        *,
        relabel_nodes: bool = False,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """The edges that leave some nodes.

        Args:
            nodes: Ids, or a dict of them by node type.
            relabel_nodes: Drop the nodes that those edges do not touch. Default: False.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A new graph. A feature is copied when it is first read.
        """
        from edgewise.transforms import out_subgraph

        return out_subgraph(
            graph, nodes, relabel_nodes=relabel_nodes, store_ids=store_ids,
            output_device=output_device,
        )  # fmt: skip

    @overload
    def khop_in_subgraph(
        graph,
        nodes: Ids,
        k: int,
        *,
        relabel_nodes: Literal[True] = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> tuple[DGLGraph, Tensor]: ...
    @overload
    def khop_in_subgraph(
        graph,
        nodes: Mapping[str, Ids],
        k: int,
        *,
        relabel_nodes: Literal[True] = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> tuple[DGLGraph, dict[str, Tensor]]: ...
    @overload
    def khop_in_subgraph(
        graph,
        nodes: NodesByType,
        k: int,
        *,
        relabel_nodes: Literal[False],
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph: ...
    @overload
    def khop_in_subgraph(
        graph,
        nodes: NodesByType,
        k: int,
        *,
        relabel_nodes: bool,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph | WithSeeds: ...
    def khop_in_subgraph(
        graph,
        nodes: NodesByType,
        k: int,
        *,
        relabel_nodes: bool = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph | WithSeeds:
        """The subgraph of the nodes with a short path to one of `nodes`.

        Args:
            nodes: Ids, or a dict of them by node type.
            k: The most edges in such a path.
            relabel_nodes: Drop the other nodes, and return a pair: the subgraph, and the new ids of
                `nodes`. Otherwise the subgraph alone is returned. Default: True.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            (the subgraph, the new ids of `nodes`), or without `relabel_nodes` the subgraph alone.
        """
        from edgewise.transforms import khop_in_subgraph

        return khop_in_subgraph(
            graph, nodes, k, relabel_nodes=relabel_nodes, store_ids=store_ids,
            output_device=output_device,
        )  # fmt: skip

    @overload
    def khop_out_subgraph(
        graph,
        nodes: Ids,
        k: int,
        *,
        relabel_nodes: Literal[True] = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> tuple[DGLGraph, Tensor]: ...
    @overload
    def khop_out_subgraph(
        graph,
        nodes: Mapping[str, Ids],
        k: int,
        *,
        relabel_nodes: Literal[True] = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> tuple[DGLGraph, dict[str, Tensor]]: ...
    @overload
    def khop_out_subgraph(
        graph,
        nodes: NodesByType,
        k: int,
        *,
        relabel_nodes: Literal[False],
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph: ...
    @overload
    def khop_out_subgraph(
        graph,
        nodes: NodesByType,
        k: int,
        *,
        relabel_nodes: bool,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph | WithSeeds: ...
    def khop_out_subgraph(
        graph,
        nodes: NodesByType,
        k: int,
        *,
        relabel_nodes: bool = True,
        store_ids: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph | WithSeeds:
        """The subgraph of the nodes with a short path from one of `nodes`.

        Args:
            nodes: Ids, or a dict of them by node type.
            k: The most edges in such a path.
            relabel_nodes: As for `khop_in_subgraph`. Default: True.
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            (the subgraph, the new ids of `nodes`), or without `relabel_nodes` the subgraph alone.
        """
        from edgewise.transforms import khop_out_subgraph

        return khop_out_subgraph(
            graph, nodes, k, relabel_nodes=relabel_nodes, store_ids=store_ids,
            output_device=output_device,
        )  # fmt: skip

    def node_type_subgraph(
        graph, ntypes: Sequence[str], output_device: Device | None = None
    ) -> DGLGraph:
        """The relations among some node types.

        Args:
            ntypes: Those types.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A new graph with the same ids and features.
        """
        from edgewise.transforms import node_type_subgraph

        return node_type_subgraph(graph, ntypes, output_device)

    def edge_type_subgraph(
        graph, etypes: Sequence[Etype], output_device: Device | None = None
    ) -> DGLGraph:
        """Some relations, with the node types that they join.

        Args:
            etypes: Their types, in the order wanted.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A new graph with the same ids and features.
        """
        from edgewise.transforms import edge_type_subgraph

        return edge_type_subgraph(graph, etypes, output_device)

    # Transforms

    def add_self_loop(
        g,
        edge_feat_names: Sequence[str] | None = None,
        fill_data: float | str | None = 1.0,
        etype: Etype | None = None,
    ) -> DGLGraph:
        """A copy with one more loop at every node.

        Args:
            edge_feat_names: The edge features that take `fill_data`. By default, all.
            fill_data: A number, or the "sum", "mean", "max" or "min" over a node's incoming edges.
                Default: 1.0.
            etype: The relation that gets the loops. By default, the only one.

        Returns:
            A new graph. This one is not changed.
        """
        from edgewise.transforms import add_self_loop

        return add_self_loop(g, edge_feat_names, fill_data, etype)

    def remove_self_loop(g, etype: Etype | None = None) -> DGLGraph:
        """A copy without edges from a node to itself.

        Args:
            etype: The relation that loses them. By default, the only one.

        Returns:
            A new graph. This one is not changed.
        """
        from edgewise.transforms import remove_self_loop

        return remove_self_loop(g, etype)

    def reverse(
        g,
        copy_ndata: bool = True,
        copy_edata: bool = False,
        *,
        share_ndata: bool | None = None,
        share_edata: bool | None = None,
    ) -> DGLGraph:
        """A copy with every edge turned round, under the same id.

        Args:
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features. Default: False.
            share_ndata: An old name of `copy_ndata`. By default that one counts.
            share_edata: An old name of `copy_edata`. By default that one counts.

        Returns:
            A new graph. This one is not changed.
        """
        from edgewise.transforms import reverse

        return reverse(g, copy_ndata, copy_edata, share_ndata=share_ndata, share_edata=share_edata)

    def line_graph(g, backtracking: bool = True, shared: bool = False) -> DGLGraph:
        """A graph with a node for each edge, joined to every other edge that starts where it ends.

        Args:
            backtracking: Also join an edge to those that lead straight back. Default: True.
            shared: Give the nodes the features of the edges. Default: False.

        Returns:
            A new graph. This one is not changed.
        """
        from edgewise.transforms import line_graph

        return line_graph(g, backtracking, shared)

    @overload
    def to_simple(
        g,
        return_counts: str | None = "count",
        writeback_mapping: Literal[False] = False,
        copy_ndata: bool = True,
        copy_edata: bool = False,
        aggregator: str = "arbitrary",
    ) -> DGLGraph: ...
    @overload
    def to_simple(
        g,
        return_counts: str | None = "count",
        *,
        writeback_mapping: Literal[True],
        copy_ndata: bool = True,
        copy_edata: bool = False,
        aggregator: str = "arbitrary",
    ) -> WithMapping: ...
    @overload
    def to_simple(
        g,
        return_counts: str | None = "count",
        writeback_mapping: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = False,
        aggregator: str = "arbitrary",
    ) -> DGLGraph | WithMapping: ...
    def to_simple(
        g,
        return_counts: str | None = "count",
        writeback_mapping: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = False,
        aggregator: str = "arbitrary",
    ) -> DGLGraph | WithMapping:
        """A copy with one edge for each pair of a source and a destination.

        Args:
            return_counts: The edge feature that says how many edges each stands for, or None.
                Default: "count".
            writeback_mapping: Return a pair: the graph, and each old edge's new id. Default: False.
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features. Default: False.
            aggregator: How those of parallel edges merge: "sum", "mean" or "arbitrary" (the first).
                Default: "arbitrary".

        Returns:
            A new graph. With `writeback_mapping`, a pair of that and each old edge's new id.
        """
        from edgewise.transforms import to_simple

        return to_simple(g, return_counts, writeback_mapping, copy_ndata, copy_edata, aggregator)

    def reorder_graph(
        g,
        node_permute_algo: str | None = None,
        edge_permute_algo: str = "src",
        store_ids: bool = True,
        permute_config: Mapping[str, Any] | None = None,
    ) -> DGLGraph:
        """The same graph with other ids.

        Args:
            node_permute_algo: "rcmk", "metis" or "custom". By default the nodes keep their order.
            edge_permute_algo: Sort the edges by their new "src" or "dst", or "custom". Default:
                "src".
            store_ids: Keep the old ids in the features `NID` and `EID`. Default: True.
            permute_config: "k" parts for "metis"; "nodes_perm" and "edges_perm" for "custom". By
                default there are none.

        Returns:
            A new graph. This one is not changed.
        """
        from edgewise.transforms import reorder_graph

        return reorder_graph(g, node_permute_algo, edge_permute_algo, store_ids, permute_config)

    # Samples

    def sample_neighbors(
        g,
        nodes: NodesByType,
        fanout: Fanout,
        edge_dir: str = "in",
        prob: str | None = None,
        replace: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = True,
        _dist_training: bool = False,
        exclude_edges: EdgesByType | None = None,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """All nodes, and a random choice of the edges at some of them.

        Args:
            nodes: Ids, or a dict of them by node type.
            fanout: How many edges to draw for each node and relation, or a dict by edge type. -1
                takes all.
            edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out").
                Default: "in".
            prob: An edge feature of weights, or a mask. An edge of weight 0 is never drawn. By
                default all edges are as likely.
            replace: Whether an edge may be drawn twice. Default: False.
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features. Default: True.
            _dist_training: Keep the edge features whatever `copy_edata` says. Default: False.
            exclude_edges: Edges that are never drawn, and do not use up the fan-out. By default
                there are none.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A graph with all nodes, and the chosen edges.
        """
        from edgewise.sampling import sample_neighbors

        return sample_neighbors(
            g, nodes, fanout, edge_dir, prob, replace, copy_ndata, copy_edata, _dist_training,
            exclude_edges, output_device,
        )  # fmt: skip

    def sample_neighbors_fused(
        g,
        nodes: NodesByType,
        fanout: Fanout,
        edge_dir: str = "in",
        prob: str | None = None,
        replace: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = True,
        exclude_edges: EdgesByType | None = None,
        mapping: object = None,
    ) -> DGLGraph:
        """The block of the edges that `sample_neighbors` draws, made in one step.

        Args:
            nodes: Ids, or a dict of them by node type.
            fanout: How many edges to draw for each node and relation, or a dict by edge type. -1
                takes all.
            edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out"). The
                latter are turned round, so that messages still reach the nodes. Default: "in".
            prob: An edge feature of weights, or a mask. An edge of weight 0 is never drawn. By
                default all edges are as likely.
            replace: Whether an edge may be drawn twice. Default: False.
            copy_ndata: Keep the node features, and the old ids in `NID`. Default: True.
            copy_edata: Keep the edge features, and the old ids in `EID`. Default: True.
            exclude_edges: Edges that are never drawn, and do not use up the fan-out. By default
                there are none.
            mapping: A hint: a dict in which DGL keeps its working memory. None is needed. By
                default there is no hint.

        Returns:
            A block whose destinations are `nodes`.
        """
        from edgewise.sampling import sample_neighbors_fused

        return sample_neighbors_fused(
            g, nodes, fanout, edge_dir, prob, replace, copy_ndata, copy_edata, exclude_edges,
            mapping,
        )  # fmt: skip

    def sample_etype_neighbors(
        g,
        nodes: NodesByType,
        etype_offset: IdArray,
        fanout: IdArray,
        edge_dir: str = "in",
        prob: Sequence[Tensor] | None = None,
        exclude_edges: EdgesByType | None = None,
        replace: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = True,
        etype_sorted: bool = False,
        _dist_training: bool = False,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """`sample_neighbors` where ranges of edge ids stand for types, each with its fan-out.

        Args:
            nodes: The ids of the seeds.
            etype_offset: The first edge id of each type. The number of all edges may follow.
            fanout: For each type, how many edges to draw for each seed. -1 takes all.
            edge_dir: Draw among the edges that enter a node ("in"), or that leave it ("out").
                Default: "in".
            prob: For each type, a weight for each of its edges, or an empty tensor. By default all
                edges are as likely.
            exclude_edges: Edges that are never drawn, and do not use up the fan-out. By default
                there are none.
            replace: Whether an edge may be drawn twice. Default: False.
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features, and the old edge ids in `EID`. Default: True.
            etype_sorted: A hint that each node's edges are in the order of their types. Default:
                False.
            _dist_training: Keep `EID` whatever `copy_edata` says. Default: False.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A graph with all nodes, and the chosen edges.
        """
        from edgewise.sampling import sample_etype_neighbors

        return sample_etype_neighbors(
            g, nodes, etype_offset, fanout, edge_dir, prob, exclude_edges, replace, copy_ndata,
            copy_edata, etype_sorted, _dist_training, output_device,
        )  # fmt: skip

    def sample_neighbors_biased(
        g,
        nodes: Ids,
        fanout: int,
        bias: Tensor | Sequence[float],
        edge_dir: str = "in",
        tag_offset_name: str = "_TAG_OFFSET",
        replace: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """Like `sample_neighbors`, on a graph from `sort_csc_by_tag` or `sort_csr_by_tag`.

        Args:
            nodes: The nodes whose edges are drawn.
            fanout: How many to draw for each. -1 takes all.
            bias: The weight of an edge, by its tag.
            edge_dir: "in" or "out", as the graph was sorted. Default: "in".
            tag_offset_name: The node feature that the sorting left. Default: "_TAG_OFFSET".
            replace: Whether an edge may be drawn twice. Default: False.
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A graph with all nodes, and the chosen edges.
        """
        from edgewise.sampling import sample_neighbors_biased

        return sample_neighbors_biased(
            g, nodes, fanout, bias, edge_dir, tag_offset_name, replace, copy_ndata, copy_edata,
            output_device,
        )  # fmt: skip

    def sample_labors(
        g,
        nodes: NodesByType,
        fanout: Fanout,
        edge_dir: str = "in",
        prob: str | None = None,
        importance_sampling: int = 0,
        random_seed: Ids | None = None,
        seed2_contribution: float = 0,
        copy_ndata: bool = True,
        copy_edata: bool = True,
        exclude_edges: EdgesByType | None = None,
        output_device: Device | None = None,
    ) -> tuple[DGLGraph, list[Tensor]]:
        """Like `sample_neighbors`, but the nodes tend to draw the same neighbours.

        Args:
            nodes: Ids, or a dict of them by node type.
            fanout: The mean number of edges for each node, or a dict by edge type.
            edge_dir: "in" or "out". Default: "in".
            prob: An edge feature of weights. By default all edges are as likely.
            importance_sampling: Rounds that make the neighbours fewer still; -1 for all that help.
                Default: 0.
            random_seed: One or two numbers that fix each neighbour's random variate. By default
                they are drawn anew.
            seed2_contribution: Moves the variates from the first seed's (0) to the second's (1).
                Default: 0.
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features. Default: True.
            exclude_edges: Edges that are never drawn. By default there are none.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            The graph, and for each relation the weight of each edge in a mean over its node's
            edges.
        """
        from edgewise.sampling import sample_labors

        return sample_labors(
            g, nodes, fanout, edge_dir, prob, importance_sampling, random_seed,
            seed2_contribution, copy_ndata, copy_edata, exclude_edges, output_device,
        )  # fmt: skip

    def select_topk(
        g,
        k: Fanout,
        weight: str,
        nodes: NodesByType | None = None,
        edge_dir: str = "in",
        ascending: bool = False,
        copy_ndata: bool = True,
        copy_edata: bool = True,
        output_device: Device | None = None,
    ) -> DGLGraph:
        """All nodes, and the edges of each with the largest values of a feature, best first.

        Args:
            k: How many to keep for each node, or a dict by edge type. -1 takes all.
            weight: The edge feature.
            nodes: The nodes whose edges are chosen. By default, all.
            edge_dir: "in" or "out". Default: "in".
            ascending: Keep the smallest values instead. Default: False.
            copy_ndata: Keep the node features. Default: True.
            copy_edata: Keep the edge features. Default: True.
            output_device: Where the result goes. By default, where the graph is.

        Returns:
            A graph with all nodes, and the chosen edges.
        """
        from edgewise.sampling import select_topk

        return select_topk(
            g, k, weight, nodes, edge_dir, ascending, copy_ndata, copy_edata, output_device
        )

    def global_uniform_negative_sampling(
        g,
        num_samples: int,
        exclude_self_loops: bool = True,
        replace: bool = False,
        etype: Etype | None = None,
        redundancy: float | None = None,
    ) -> _Pair:
        """Draw pairs of nodes without an edge, uniformly.

        Args:
            num_samples: How many. There are fewer only if no more exist.
            exclude_self_loops: Never pair a node with itself. Default: True.
            replace: Whether a pair may be drawn twice. Default: False.
            etype: The edge type. By default, the first.
            redundancy: A hint that is not needed, since no draw is ever rejected. By default there
                is no hint.

        Returns:
            (sources, destinations), as two vectors.
        """
        from edgewise.sampling import global_uniform_negative_sampling

        return global_uniform_negative_sampling(
            g, num_samples, exclude_self_loops, replace, etype, redundancy
        )

    # Matrices and other libraries

    @overload
    def adj(self, etype: Etype | None = None, eweight_name: str | None = None) -> SparseMatrix: ...
    @overload
    def adj(
        self,
        transpose: bool = False,
        ctx: Device = CPU,
        scipy_fmt: str | None = None,
        etype: Etype | None = None,
    ) -> Tensor | spmatrix: ...
    def adj(  # type: ignore[misc]
        self, etype: object = None, eweight_name: object = None, /, *more: object, **named: object
    ) -> object:
        """The sparse matrix with a row per source and an entry per edge, in the order of their ids.

        The arguments that it had before DGL 1.1 select `adj_external`, with a warning.

        Args:
            etype: The edge type. By default, the only one.
            eweight_name: The edge feature that gives the entries. By default they are 1.
            more: The arguments before DGL 1.1, by position.
            named: The same, by name.

        Returns:
            A `dgl.sparse.SparseMatrix` of (sources, destinations).
        """
        return matrices.by_either_signature(self, "adj", [etype, eweight_name, *more], named)

    @overload
    def adjacency_matrix(self, etype: Etype | None = None) -> SparseMatrix: ...
    @overload
    def adjacency_matrix(
        self,
        transpose: bool = False,
        ctx: Device = CPU,
        scipy_fmt: str | None = None,
        etype: Etype | None = None,
    ) -> Tensor | spmatrix: ...
    def adjacency_matrix(self, etype: object = None, /, *more: object, **named: object) -> object:  # type: ignore[misc]
        """`adj` with entries of 1.

        Args:
            etype: The edge type. By default, the only one.
            more: The arguments before DGL 1.1, by position.
            named: The same, by name.

        Returns:
            A `dgl.sparse.SparseMatrix` of (sources, destinations).
        """
        return matrices.by_either_signature(self, "adjacency_matrix", [etype, *more], named)

    def adj_external(
        self,
        transpose: bool = False,
        ctx: Device = CPU,
        scipy_fmt: str | None = None,
        etype: Etype | None = None,
    ) -> Tensor | spmatrix:
        """The adjacency matrix for torch or scipy, with a row per source and an entry 1 per edge.

        Args:
            transpose: Give a row per destination instead. Default: False.
            ctx: The device of a torch sparse tensor. Default: "cpu".
            scipy_fmt: "coo" or "csr" for a scipy matrix. By default, a torch sparse tensor.
            etype: The edge type. By default, the only one.

        Returns:
            A sparse matrix of (sources, destinations).
        """
        if scipy_fmt is None:
            return matrices.torch_adjacency(self._graph.relation(etype), transpose, ctx)
        return matrices.scipy_adjacency(self._graph.relation(etype), transpose, scipy_fmt)

    def inc(self, typestr: str, ctx: Device = CPU, etype: Etype | None = None) -> Tensor:
        """The incidence matrix, as a torch sparse tensor of nodes by edges.

        Args:
            typestr: "in" marks destinations with 1, and "out" sources. "both" marks sources with -1
                and destinations with 1, and leaves self-loops out.
            ctx: The result's device. Default: "cpu".
            etype: The edge type. By default, the only one.

        Returns:
            A sparse tensor of (nodes, edges).
        """
        return matrices.incidence(self._graph.relation(etype), typestr, ctx)

    incidence_matrix = inc

    def to_networkx(
        g,
        node_attrs: Sequence[str] | None = None,
        edge_attrs: Sequence[str] | None = None,
        ntype_attr: str = "ntype",
        etype_attr: str = "etype",
        eid_attr: str = "id",
    ) -> networkx.MultiDiGraph:
        """The graph in networkx. Several types are numbered as by `to_homogeneous`.

        Args:
            node_attrs: The node features that become attributes. By default, none.
            edge_attrs: The edge features that become attributes. By default, none.
            ntype_attr: The attribute for a node's type, if there are several. Default: "ntype".
            etype_attr: The attribute for an edge's type, if there are several. Default: "etype".
            eid_attr: The attribute for an edge's id. Default: "id".

        Returns:
            A `networkx.MultiDiGraph`.
        """
        from edgewise.graph.networkx_io import to_networkx

        return to_networkx(g, node_attrs, edge_attrs, ntype_attr, etype_attr, eid_attr)

    # Formats and memory

    @overload
    def formats(self, formats: None = None) -> dict[str, list[str]]: ...
    @overload
    def formats(self, formats: str | Sequence[str]) -> Self: ...
    def formats(self, formats: str | Sequence[str] | None = None) -> dict[str, list[str]] | Self:
        """Report the sparse formats, or return a copy that may store only some.

        Args:
            formats: One or more of "coo", "csr" and "csc". By default nothing is changed.

        Returns:
            The copy. Without `formats`, a dict that lists the allowed formats as "created" or "not
            created".
        """
        if formats is None:
            return storage.format_report(self._graph)
        return storage.restricted(self, formats)

    def create_formats_(self) -> None:
        """Create every allowed format now, for example before forking worker processes."""
        storage.create_formats(self._graph)

    def adj_tensors(self, fmt: str, etype: Etype | None = None) -> tuple[Tensor, ...]:
        """The stored tensors of one format. They are shared: do not write to them.

        Args:
            fmt: "coo" for (sources, destinations); "csr" or "csc" for (indptr, indices, edge ids).
            etype: The edge type. By default, the only one.

        Returns:
            The two or three vectors that `fmt` names.
        """
        return storage.format_tensors(self._graph.relation(etype), fmt)

    adj_sparse = adj_tensors

    def memory_usage(self) -> MemoryUsage:
        """The bytes that this graph keeps alive, by format, plan, feature and device."""
        return MemoryUsage(storage.held_tensors(self))

    # Devices

    @property
    def device(self) -> torch.device:
        """Where the structure and the features are."""
        return self._graph.device

    def to(self, device: Device | None, **kwargs: Any) -> Self:
        """The graph with its structure and features on another device.

        Args:
            device: That device. None leaves the graph where it is.
            kwargs: Passed to `Tensor.to` for each feature, such as `non_blocking=True`.

        Returns:
            A new graph, or this one if nothing has to change.
        """
        return placement.to_device(self, device, kwargs)

    def cpu(self) -> Self:
        """The graph on the CPU."""
        return self.to(CPU)

    def pin_memory_(self) -> Self:
        """Pin the structure and features where they are, so that a GPU can read them.

        Call it again to pin features that were added since.
        """
        placement.pin(self)
        return self

    def unpin_memory_(self) -> Self:
        """Undo `pin_memory_`. Memory that another pinned graph shares stays pinned."""
        placement.unpin(self)
        return self

    def is_pinned(self) -> bool:
        """Whether `pin_memory_` is in effect. A change of structure ends it."""
        return all(relation.pinned for relation in self._graph.relations)

    def record_stream(self, stream: torch.cuda.Stream) -> Self:
        """Keep torch from reusing this graph's GPU memory too early.

        Args:
            stream: The stream whose work must be done first.

        Returns:
            This graph.
        """
        placement.record_stream(self, stream)
        return self

    def shared_memory(
        self, name: str, formats: str | Sequence[str] = ("coo", "csr", "csc")
    ) -> Self:
        """The structure alone in shared memory, where `dgl.hetero_from_shared_memory` finds it.

        Args:
            name: What other processes ask for. It lasts as long as this one keeps the result.
            formats: The formats to create and share. Default: ("coo", "csr", "csc").

        Returns:
            A graph without features, over the shared memory.
        """
        return sharing.in_shared_memory(self, name, formats)

    def get_node_storage(self, key: str, ntype: str | None = None) -> TensorStorage:
        """A node feature as a storage, whose `fetch(ids, device)` gives rows.

        Args:
            key: The feature's name.
            ntype: The node type. By default, the only one.

        Returns:
            A `dgl.storages.TensorStorage`.
        """
        return TensorStorage(self._node_frames[self.get_ntype_id(ntype)][key])

    def get_edge_storage(self, key: str, etype: Etype | None = None) -> TensorStorage:
        """An edge feature as a storage, whose `fetch(ids, device)` gives rows.

        Args:
            key: The feature's name.
            etype: The edge type. By default, the only one.

        Returns:
            A `dgl.storages.TensorStorage`.
        """
        return TensorStorage(self._edge_frames[self.get_etype_id(etype)][key])

    # Copies, pickles and display

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: object) -> None:
        pickling.restore(self, state)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    # Names that DGL removed before 1.0. Each warns, and names its successor.

    @removed("Use add_edges, with all the edges at once.")
    def add_edge(
        self, u: Ids, v: Ids, data: Mapping[str, Tensor] | None = None, etype: Etype | None = None
    ) -> None:
        """The old name of `add_edges`.

        Args:
            u: The sources.
            v: The destinations.
            data: The edges' features by name. By default initializers fill in all.
            etype: The edge type. By default, the only one.
        """
        self.add_edges(u, v, data, etype)

    @removed("Use has_nodes.")
    def has_node(self, vid: Ids, ntype: str | None = None) -> Tensor | bool:
        """The old name of `has_nodes`.

        Args:
            vid: The ids to look for.
            ntype: The node type. By default, the only one.

        Returns:
            A bool for an integer, and otherwise a boolean tensor.
        """
        return self.has_nodes(vid, ntype)

    @removed("Use has_nodes.")
    def __contains__(self, vid: int) -> bool:
        return bool(self.has_nodes(vid))

    @removed("Use has_edges_between.")
    def has_edge_between(self, u: Ids, v: Ids, etype: Etype | None = None) -> Tensor | bool:
        """The old name of `has_edges_between`.

        Args:
            u: The sources.
            v: The destinations.
            etype: The edge type. By default, the only one.

        Returns:
            A bool for two integers, and otherwise a boolean tensor.
        """
        return self.has_edges_between(u, v, etype)

    @removed("Use edge_ids.")
    def edge_id(
        self,
        u: Ids,
        v: Ids,
        force_multi: bool | None = None,
        return_uv: bool = False,
        etype: Etype | None = None,
    ) -> Tensor | int | Triple:
        """The old name of `edge_ids`.

        Args:
            u: The sources.
            v: The destinations.
            force_multi: An older name of `return_uv`. By default that one counts.
            return_uv: Give (sources, destinations, ids) of all such edges, be they none or several.
                Default: False.
            etype: The edge type. By default, the only one.

        Returns:
            An integer for two integers, and otherwise a vector. With `return_uv`, three vectors.
        """
        return self.edge_ids(u, v, return_uv if force_multi is None else force_multi, etype)

    @removed("Use in_degrees.")
    def in_degree(self, v: Ids, etype: Etype | None = None) -> Tensor | int:
        """The old name of `in_degrees`.

        Args:
            v: The nodes.
            etype: The edge type. By default, the only one.

        Returns:
            An int for an integer, and otherwise a vector.
        """
        return self.in_degrees(v, etype)

    @removed("Use out_degrees.")
    def out_degree(self, u: Ids, etype: Etype | None = None) -> Tensor | int:
        """The old name of `out_degrees`.

        Args:
            u: The nodes.
            etype: The edge type. By default, the only one.

        Returns:
            An int for an integer, and otherwise a vector.
        """
        return self.out_degrees(u, etype)

    @removed("Leave it out: every graph can be changed.")
    def readonly(self, readonly_state: bool = True) -> None:
        """Does nothing, as since DGL 0.5.

        Args:
            readonly_state: A hint for the storage, which is not needed. Default: True.
        """

    @property
    @removed("Every graph can be changed.")
    def is_readonly(self) -> bool:
        """False, as since DGL 0.5."""
        return False

    @removed("Use create_formats_.")
    def create_format_(self) -> None:
        """`create_formats_`."""
        self.create_formats_()

    @removed("Use adj_external(transpose, scipy_fmt=fmt).")
    def adjacency_matrix_scipy(
        self, transpose: bool = False, fmt: str = "csr", return_edge_ids: bool | None = None
    ) -> spmatrix:
        """A scipy matrix with a row per source.

        Args:
            transpose: Give a row per destination instead. Default: False.
            fmt: "coo" or "csr". Default: "csr".
            return_edge_ids: Make the entries the ids of the edges, not 1. By default they are 1.

        Returns:
            A scipy matrix of (sources, destinations).
        """
        relation = self._graph.relation()
        return matrices.scipy_adjacency(relation, transpose, fmt, bool(return_edge_ids))

    @removed("Use g = dgl.from_networkx(...).")
    def from_networkx(
        self,
        nx_graph: networkx.Graph,
        node_attrs: Sequence[str] | None = None,
        edge_attrs: Sequence[str] | None = None,
    ) -> None:
        """Become what `dgl.from_networkx` makes.

        Args:
            nx_graph: The networkx graph.
            node_attrs: The attributes of the nodes that become features. By default, none.
            edge_attrs: The attributes of the edges that become features. By default, none.
        """
        from edgewise.graph.networkx_io import from_networkx

        # DGL 0.4 read the features of an undirected edge for both of its directions.
        directed = nx_graph.to_directed(as_view=True) if edge_attrs else nx_graph
        vars(self).update(vars(from_networkx(directed, node_attrs, edge_attrs)))

    @removed("Use g = dgl.from_scipy(...).")
    def from_scipy_sparse_matrix(self, spmat: spmatrix, multigraph: bool | None = None) -> None:
        """Become what `dgl.from_scipy` makes.

        Args:
            spmat: A square scipy matrix.
            multigraph: A hint that is not needed. By default there is no hint.
        """
        from edgewise.graph.scipy_io import from_scipy

        vars(self).update(vars(from_scipy(spmat)))

    # The width of ids. These come last, since the method `int` hides the type from here on.

    @property
    def idtype(self) -> torch.dtype:
        """The type of node and edge ids: torch.int32 or torch.int64."""
        return self._graph.idtype

    def astype(self, idtype: torch.dtype | None) -> Self:
        """The graph with ids of another type. Features stay as they are.

        Args:
            idtype: torch.int32 or torch.int64. None leaves the graph as it is.

        Returns:
            A new graph, or this one if nothing has to change.
        """
        return placement.with_idtype(self, idtype)

    def long(self) -> Self:
        """The graph with 64-bit ids."""
        return self.astype(torch.int64)

    def int(self) -> Self:
        """The graph with 32-bit ids."""
        return self.astype(torch.int32)


class DGLBlock(DGLGraph):
    """A graph whose source and destination nodes are separate sets: one layer of a minibatch.

    Make one with `create_block`, `to_block` or a sampler. Its features are in `srcdata`, `dstdata`
    and `edata`.

    Args:
        gidx: Another graph's `_graph`. Default: ().
        ntypes: (the names of the source types, those of the destination types). Default: ("_N",).
        etypes: The names of the edge types. Default: ("_E",).
        node_frames: For each node type, a dict of features or None. By default there are no
            features.
        edge_frames: The same for each edge type. By default there are no features.
        multigraph: A hint of DGL 0.4 that is not needed: any graph may have parallel edges. By
            default there is no hint.
        readonly: Likewise: any graph can be changed. By default there is no hint.
        sort_csr: Likewise: no operation needs sorted rows. By default there is no hint.

    >>> block = dgl.create_block(([0, 1, 2], [0, 0, 1]))
    >>> block.srcdata["h"] = torch.ones(3)
    >>> block.update_all(fn.copy_u("h", "m"), fn.sum("m", "h"))
    >>> block.dstdata["h"]
    tensor([2., 1.])
    """

    def __repr__(self) -> str:
        return summary.block_as_text(self)


DGLHeteroGraph = DGLGraph


def from_topology(
    topology: Topology,
    node_frames: list[Frame] | None = None,
    edge_frames: list[Frame] | None = None,
) -> DGLGraph:
    """The graph or block with these parts, which are trusted to agree.

    Args:
        topology: The structure.
        node_frames: The features of each node type. By default there are none.
        edge_frames: The same for each edge type.
    """
    if node_frames is None:
        node_frames = blank_frames(topology.node_counts, topology)
    if edge_frames is None:
        edge_frames = blank_frames(topology.edge_counts, topology)
    graph = (DGLBlock if topology.schema.is_block else DGLGraph)(_UNFILLED)
    return set_parts(graph, topology, node_frames, edge_frames)


def assemble(
    schema: Schema,
    relations: list[Relation],
    node_frames: list[Frame],
    edge_frames: list[Frame] | None = None,
) -> DGLGraph:
    """`from_topology` for an unbatched graph of `schema` and `relations`, sized by its frames."""
    topology = Topology(schema, [frame.num_rows for frame in node_frames], relations)
    return from_topology(topology, node_frames, edge_frames)
