"""DGLGraph, put together from its parts. Pickles name this module, so it must keep its path."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.batch_sizes import BatchSizes
from edgewise.graph.edge_data import read_relations
from edgewise.graph.frame import Frame
from edgewise.graph.index import HeteroGraphIndex
from edgewise.graph.matrices import Matrices
from edgewise.graph.messaging import Messaging
from edgewise.graph.mutation import Mutation
from edgewise.graph.pickling import Pickling
from edgewise.graph.placement import Placement
from edgewise.graph.schema import HOMOGENEOUS, Schema
from edgewise.graph.slicing import Slicing
from edgewise.graph.summary import as_html, counted
from edgewise.structure.adjacency import Adjacency

_Features = Sequence[Mapping[str, Tensor] | None] | None
# Asks the constructor for a bare object. The compiler of torch 2.4 cannot trace object.__new__.
_UNFILLED = ...


class DGLGraph(Placement, Messaging, Mutation, Slicing, Matrices, BatchSizes, Pickling):
    """A directed multigraph with typed nodes and edges, and tensors as their features.

    Make one with `graph`, `heterograph` or `create_block`. `DGLGraph()` is an empty graph to grow
    with `add_nodes` and `add_edges`; the constructor also takes whatever `graph` does.
    """

    if TYPE_CHECKING:  # edgewise._methods binds these
        add_self_loop: Callable[..., DGLGraph]
        edge_subgraph: Callable[..., DGLGraph]
        edge_type_subgraph: Callable[..., DGLGraph]
        global_uniform_negative_sampling: Callable[..., tuple[Tensor, Tensor]]
        in_subgraph: Callable[..., DGLGraph]
        khop_in_subgraph: Callable[..., Any]
        khop_out_subgraph: Callable[..., Any]
        line_graph: Callable[..., DGLGraph]
        node_type_subgraph: Callable[..., DGLGraph]
        out_subgraph: Callable[..., DGLGraph]
        remove_self_loop: Callable[..., DGLGraph]
        reorder_graph: Callable[..., DGLGraph]
        reverse: Callable[..., DGLGraph]
        sample_labors: Callable[..., tuple[DGLGraph, list[Tensor]]]
        sample_neighbors: Callable[..., DGLGraph]
        sample_neighbors_biased: Callable[..., DGLGraph]
        select_topk: Callable[..., DGLGraph]
        subgraph: Callable[..., DGLGraph]
        to_networkx: Callable[..., Any]
        to_simple: Callable[..., Any]

    def __init__(
        self,
        gidx: Any = (),
        ntypes: Any = ("_N",),
        etypes: Sequence[str] = ("_E",),
        node_frames: _Features = None,
        edge_frames: _Features = None,
        **deprecate_kwargs: Any,
    ) -> None:
        if gidx is _UNFILLED:
            return
        if isinstance(gidx, DGLGraph):
            raise DGLError("DGLGraph: the input is already a DGLGraph. Copy it with clone().")
        if unknown := deprecate_kwargs.keys() - {"multigraph", "readonly", "sort_csr"}:
            raise DGLError(f"DGLGraph: unknown arguments {sorted(unknown)}. Use dgl.graph().")
        if not isinstance(gidx, HeteroGraphIndex):
            data = [() if gidx is None else gidx]
            gidx = HeteroGraphIndex(
                HOMOGENEOUS, *read_relations(HOMOGENEOUS, data, [None], None, None, "DGLGraph")
            )
        frames = [Frame(count, gidx.ctx) for count in gidx.node_counts]
        self._fill(_renamed(gidx.schema, ntypes, etypes), gidx.adjacencies, frames)
        for own, given in ((self._node_frames, node_frames), (self._edge_frames, edge_frames)):
            if given is not None and len(given) != len(own):
                raise DGLError(f"DGLGraph: {len(own)} types cannot take {len(given)} frames.")
            for frame, features in zip(own, given or (), strict=False):
                frame.assign(features or {})

    def __repr__(self) -> str:
        if self.is_homogeneous:
            return (
                f"Graph(num_nodes={self.num_nodes()}, num_edges={self.num_edges()},\n"
                f"      ndata_schemes={self.node_attr_schemes()}\n"
                f"      edata_schemes={self.edge_attr_schemes()})"
            )
        nodes = {ntype: self.num_nodes(ntype) for ntype in self.ntypes}
        return f"Graph(num_nodes={nodes},\n{self._describe_edges()})"

    def _repr_html_(self) -> str:
        title = "Block" if self.is_block else "Graph"
        if self.batch_size != 1:
            title = f"Batch of {counted(self.batch_size, title.lower())}"
        return as_html(title, self)

    def _describe_edges(self) -> str:
        edges = {etype: each.num_edges for etype, each in self._relations().items()}
        return f"      num_edges={edges},\n      metagraph={[(u, v, e) for u, e, v in edges]}"


class DGLBlock(DGLGraph):
    """A graph whose source and destination nodes are separate sets: one layer of a minibatch."""

    def __repr__(self) -> str:
        if len(self.ntypes) == 2 and len(self.etypes) == 1:
            return (
                f"Block(num_src_nodes={self.num_src_nodes()}, "
                f"num_dst_nodes={self.num_dst_nodes()}, num_edges={self.num_edges()})"
            )
        sources = {ntype: self.num_src_nodes(ntype) for ntype in self.srctypes}
        destinations = {ntype: self.num_dst_nodes(ntype) for ntype in self.dsttypes}
        return (
            f"Block(num_src_nodes={sources},\n      num_dst_nodes={destinations},\n"
            f"{self._describe_edges()})"
        )


DGLHeteroGraph = DGLGraph


def assemble(
    schema: Schema,
    adjacencies: list[Adjacency],
    node_frames: list[Frame],
    edge_frames: list[Frame] | None = None,
) -> DGLGraph:
    """The graph or block with these parts, which are trusted to agree."""
    graph = (DGLBlock if schema.is_block else DGLGraph)(_UNFILLED)
    return graph._fill(schema, adjacencies, node_frames, edge_frames)


def _renamed(schema: Schema, ntypes: Any, etypes: Sequence[str]) -> Schema:
    """The same shape of types under other names. A block's may come as (sources, destinations)."""
    names = list(ntypes) if isinstance(ntypes[0], str) else [*ntypes[0], *ntypes[1]]
    if len(names) != len(schema.ntypes) or len(etypes) != len(schema.ends):
        raise DGLError(
            f"DGLGraph: the structure has {len(schema.ntypes)} node types and {len(schema.ends)} "
            f"edge types, but the names are {names} and {list(etypes)}."
        )
    relations = [(names[u], e, names[v]) for e, (u, v) in zip(etypes, schema.ends, strict=True)]
    renamed = Schema(names, relations, schema.num_srctypes)
    if renamed.ends != schema.ends or len(renamed.edge_ids) != len(relations):
        raise DGLError(f"DGLGraph: the type names {names} and {list(etypes)} are not distinct.")
    return schema if renamed.same_types(schema) else renamed
