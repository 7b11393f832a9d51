"""The graph that GraphBolt samples."""

from __future__ import annotations

import copy
import dataclasses
from typing import Generic, TypeVar

import torch
from torch import Tensor

from edgewise import random
from edgewise._kernels.devices import Device, tensor_of
from edgewise._kernels.sampling.race import Race, as_times
from edgewise.errors import DGLError
from edgewise.features.lazy import Column, Deferred
from edgewise.features.pinned import pin_memory_inplace
from edgewise.graphbolt import shared_memory
from edgewise.graphbolt.csc import CSCFormatBase
from edgewise.graphbolt.fused_arrays import FusedArrays, check_attribute
from edgewise.graphbolt.fused_rows import Draw, FusedRows
from edgewise.graphbolt.placement import PINNED, described, moved
from edgewise.graphbolt.subgraphs import Pairs, SampledSubgraphImpl, as_rows
from edgewise.graphbolt.type_keys import Key, Tensors, ends_of, keyed, unkeyed
from edgewise.pipeline.nested import device_of, map_nested
from edgewise.structure.ids import ID_LIMITS, as_count

_Value = TypeVar("_Value")


class SamplingGraph:
    """The base of graphs that can be sampled.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> isinstance(graph, gb.SamplingGraph)
    True
    """

    @property
    def num_nodes(self) -> int | dict[str, int]:
        """The number of nodes, or that of each type."""
        raise NotImplementedError

    @property
    def num_edges(self) -> int | dict[str, int]:
        """The number of edges, or that of each type."""
        raise NotImplementedError

    def copy_to_shared_memory(self, shared_memory_name: str) -> SamplingGraph:
        """A copy that other processes can open.

        Args:
            shared_memory_name: The name by which they do.

        Returns:
            The copy. Keep it for as long as others use the name.
        """
        raise NotImplementedError

    def to(self, device: Device) -> SamplingGraph:
        """A copy on a device.

        Args:
            device: Where.

        Returns:
            A new graph.
        """
        raise NotImplementedError


class _Field(Generic[_Value]):
    """One of a graph's arrays. Setting it has the graph checked again when it is next sampled."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, graph: FusedCSCSamplingGraph | None, owner: type) -> _Value:
        return self if graph is None else getattr(graph.arrays, self._name)  # type: ignore[return-value]

    def __set__(self, graph: FusedCSCSamplingGraph, value: _Value) -> None:
        graph.arrays = dataclasses.replace(graph.arrays, **{self._name: value})  # type: ignore[arg-type]


class FusedCSCSamplingGraph(SamplingGraph):
    """A graph to sample: the in-edges of all types in one CSC.

    Make one with `fused_csc_sampling_graph`, whose arguments are its attributes, or with
    `from_dglgraph`.

    Args:
        c_csc_graph: Its arrays.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> graph.in_subgraph(torch.tensor([1])).sampled_csc.indices
    tensor([0])
    """

    csc_indptr = _Field[Tensor]()
    indices = _Field[Tensor]()
    node_type_offset = _Field[Tensor | None]()
    type_per_edge = _Field[Tensor | None]()
    node_type_to_id = _Field[dict[str, int] | None]()
    edge_type_to_id = _Field[dict[str, int] | None]()
    node_attributes = _Field[dict[str, Tensor] | None]()
    edge_attributes = _Field[dict[str, Tensor] | None]()

    def __init__(self, c_csc_graph: FusedArrays) -> None:
        self.arrays = c_csc_graph
        self._checked = c_csc_graph, FusedRows(c_csc_graph)

    @property
    def total_num_nodes(self) -> int:
        """The number of nodes of all types."""
        return len(self.csc_indptr) - 1

    @property
    def total_num_edges(self) -> int:
        """The number of edges of all types."""
        return len(self.indices)

    @property
    def num_nodes(self) -> int | dict[str, int]:
        """The number of nodes, or that of each type."""
        return unkeyed({ntype: len(own) for ntype, own in self._rows().nodes.items()})

    @property
    def num_edges(self) -> int | dict[str, int]:
        """The number of edges, or that of each type."""
        if self.edge_type_to_id is None or self.type_per_edge is None:
            return self.total_num_edges
        counts = self.type_per_edge.bincount(minlength=len(self.edge_type_to_id)).tolist()
        return {etype: counts[i] for etype, i in self.edge_type_to_id.items()}

    def node_attribute(self, name: str) -> Tensor | None:
        """Look up a node attribute.

        Args:
            name: Its name.

        Returns:
            A row for each node, or None if there is no such attribute.
        """
        return (self.node_attributes or {}).get(name)

    def edge_attribute(self, name: str) -> Tensor | None:
        """Look up an edge attribute.

        Args:
            name: Its name.

        Returns:
            A row for each edge in the order of `indices`, or None if there is no such attribute.
        """
        return (self.edge_attributes or {}).get(name)

    def add_node_attribute(self, name: str, tensor: Tensor) -> None:
        """Set a node attribute.

        Args:
            name: Its name.
            tensor: A row for each node, one type after the other.
        """
        check_attribute(name, tensor, self.total_num_nodes)
        self.node_attributes = {**(self.node_attributes or {}), name: tensor}

    def add_edge_attribute(self, name: str, tensor: Tensor) -> None:
        """Set an edge attribute.

        Args:
            name: Its name.
            tensor: A row for each edge, in the order of `indices`.
        """
        check_attribute(name, tensor, self.total_num_edges)
        self.edge_attributes = {**(self.edge_attributes or {}), name: tensor}

    def prepare(self, fanouts: Tensor, caller: str = "prepare") -> None:
        """Check the fan-outs of one layer, and make the index that sampling with them needs.

        Args:
            fanouts: As in `sample_neighbors`.
            caller: The name under which to refuse them. Default: "prepare".
        """
        self._rows().fanouts(fanouts, caller)

    def in_subgraph(self, nodes: Tensors) -> SampledSubgraphImpl:
        """All edges into some nodes.

        Args:
            nodes: Ids, or a dict of them by node type.

        Returns:
            The edges in CSC, with a column for each seed and the graph's own ids as sources.
        """
        return self._sample(nodes, torch.tensor([-1]), Draw(), "in_subgraph")

    def sample_neighbors(
        self, seeds: Tensors, fanouts: Tensor, replace: bool = False, probs_name: str | None = None
    ) -> SampledSubgraphImpl:
        """A random choice of the edges into some nodes, with a column for each node.

        Args:
            seeds: Ids, or a dict of them by node type.
            fanouts: How many edges each gets: one number for all edge types together, or one for
                each type in the order of their ids. -1 takes all.
            replace: Whether an edge may be drawn twice. Default: False.
            probs_name: An edge attribute of weights, or a mask. Weight 0 is never drawn. By default
                all edges are as likely.

        Returns:
            The edges in CSC, with a column for each seed and the graph's own ids as sources.
        """
        caller = "sample_neighbors"
        return self._sample(
            seeds, fanouts, Draw(replace, self._weights(probs_name, caller)), caller
        )

    def sample_layer_neighbors(
        self,
        seeds: Tensors,
        fanouts: Tensor,
        replace: bool = False,
        probs_name: str | None = None,
        random_seed: Tensor | None = None,
        seed2_contribution: float = 0.0,
    ) -> SampledSubgraphImpl:
        """Like `sample_neighbors`, but the seeds tend to draw the same neighbours.

        Args:
            seeds: Ids, or a dict of them by node type.
            fanouts: As in `sample_neighbors`.
            replace: Whether an edge may be drawn twice. Default: False.
            probs_name: An edge attribute of weights, or a mask. By default all edges are as likely.
            random_seed: One or two numbers that fix which neighbours are favoured. By default they
                are drawn anew.
            seed2_contribution: The fraction of the neighbours for which the second decides.
                Default: 0.0.

        Returns:
            The edges in CSC, with a column for each seed and the graph's own ids as sources.
        """
        caller = "sample_layer_neighbors"
        draw = Draw(replace, self._weights(probs_name, caller), Race())
        draw = _sharing_luck(draw, random_seed, seed2_contribution, caller)
        return self._sample(seeds, fanouts, draw, caller)

    def temporal_sample_neighbors(
        self,
        nodes: Tensors,
        input_nodes_timestamp: Tensors,
        fanouts: Tensor,
        replace: bool = False,
        input_nodes_pre_time_window: Tensors | None = None,
        probs_name: str | None = None,
        node_timestamp_attr_name: str | None = None,
        edge_timestamp_attr_name: str | None = None,
    ) -> SampledSubgraphImpl:
        """Like `sample_neighbors`, among the edges and sources that are earlier than their seed.

        Args:
            nodes: The seeds: ids, or a dict of them by node type.
            input_nodes_timestamp: The time of each seed.
            fanouts: As in `sample_neighbors`.
            replace: Whether an edge may be drawn twice. Default: False.
            input_nodes_pre_time_window: For each seed, what is this much earlier is too old. By
                default nothing is.
            probs_name: An edge attribute of weights, or a mask. By default all edges are as likely.
            node_timestamp_attr_name: The node attribute with the time of each node. By default
                nodes have no time.
            edge_timestamp_attr_name: The edge attribute with the time of each edge. By default
                edges have no time.

        Returns:
            The edges in CSC, with a column for each seed and the graph's own ids as sources.
        """
        caller = "temporal_sample_neighbors"
        draw = Draw(replace, self._weights(probs_name, caller))
        draw = self._in_time(
            draw,
            (input_nodes_timestamp, input_nodes_pre_time_window),
            (node_timestamp_attr_name, edge_timestamp_attr_name),
            caller,
        )
        return self._sample(nodes, fanouts, draw, caller)

    def temporal_sample_layer_neighbors(
        self,
        seeds: Tensors,
        seeds_timestamp: Tensors,
        fanouts: Tensor,
        replace: bool = False,
        seeds_pre_time_window: Tensors | None = None,
        probs_name: str | None = None,
        node_timestamp_attr_name: str | None = None,
        edge_timestamp_attr_name: str | None = None,
        random_seed: Tensor | None = None,
        seed2_contribution: float = 0.0,
    ) -> SampledSubgraphImpl:
        """Like `temporal_sample_neighbors`, but the seeds tend to draw the same neighbours.

        Args:
            seeds: Ids, or a dict of them by node type.
            seeds_timestamp: The time of each seed.
            fanouts: As in `sample_neighbors`.
            replace: Whether an edge may be drawn twice. Default: False.
            seeds_pre_time_window: For each seed, what is this much earlier is too old. By default
                there is no limit.
            probs_name: An edge attribute of weights, or a mask. By default all edges are as likely.
            node_timestamp_attr_name: The node attribute with the time of each node. By default
                nodes have no time.
            edge_timestamp_attr_name: The edge attribute with the time of each edge. By default
                edges have no time.
            random_seed: One or two numbers that fix which neighbours are favoured. By default they
                are drawn anew.
            seed2_contribution: The fraction of the neighbours for which the second decides.
                Default: 0.0.

        Returns:
            The edges in CSC, with a column for each seed and the graph's own ids as sources.
        """
        caller = "temporal_sample_layer_neighbors"
        draw = self._in_time(
            Draw(replace, self._weights(probs_name, caller)),
            (seeds_timestamp, seeds_pre_time_window),
            (node_timestamp_attr_name, edge_timestamp_attr_name),
            caller,
        )
        draw = _sharing_luck(draw, random_seed, seed2_contribution, caller)
        return self._sample(seeds, fanouts, draw, caller)

    def sample_negative_edges_uniform(
        self, edge_type: Key, node_pairs: Pairs, negative_ratio: int
    ) -> Pairs:
        """Some edges, and then the source of each with uniformly drawn destinations.

        Args:
            edge_type: The type of the edges, or None for a graph without types.
            node_pairs: A row (source, destination) for each edge. For a tuple (sources,
                destinations), as in DGL 2.1, the result is such a tuple of the negatives alone.
            negative_ratio: How many negatives each edge gets.

        Returns:
            A row (source, destination) for each edge, and then for each negative.
        """
        caller, rows, edges = "sample_negative_edges_uniform", self._rows(), as_rows(node_pairs)
        if edge_type is not None and edge_type not in rows.etypes:
            raise DGLError(f"{caller}: the graph has no edge type {edge_type!r}.")
        count = (
            self.total_num_nodes if edge_type is None else len(rows.nodes[ends_of(edge_type)[1]])
        )
        src = edges[:, 0].repeat_interleave(as_count(negative_ratio, "negative_ratio", caller))
        with random.stream(random.next_key(per_rank=True, follows_torch=True)):
            dst = random.choice(count, len(src)).to(src)
        return torch.cat([edges, as_rows((src, dst))]) if edges is node_pairs else (src, dst)

    def copy_to_shared_memory(self, shared_memory_name: str) -> FusedCSCSamplingGraph:
        """A copy that `load_from_shared_memory` can open in any process, for as long as it lives.

        Args:
            shared_memory_name: The name to open it by.

        Returns:
            The copy. Keep it for as long as others use the name.
        """
        return FusedCSCSamplingGraph(shared_memory.publish(self.arrays, shared_memory_name))

    def to(self, device: Device) -> FusedCSCSamplingGraph:
        """This graph on a device. Tensors that are there already are shared.

        Args:
            device: Where, or "pinned".

        Returns:
            A new graph.
        """
        twin = copy.copy(self)
        if device == PINNED or torch.device(device) != self.indices.device:
            twin.arrays = moved(self.arrays, device)  # type: ignore[assignment]
        return twin

    def pin_memory_(self) -> FusedCSCSamplingGraph:
        """Pin this graph where it is, so that a GPU samples it for seeds that it holds."""
        self._pins = map_nested(
            lambda each: pin_memory_inplace(each) if isinstance(each, Tensor) else None,
            vars(self.arrays),
        )
        return self

    def __copy__(self) -> FusedCSCSamplingGraph:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, object]:
        return self.arrays.state()

    def __setstate__(self, state: dict[str, object]) -> None:
        FusedCSCSamplingGraph.__init__(self, FusedArrays.from_state(state))

    def __repr__(self) -> str:
        fields = [
            name for name, each in vars(FusedCSCSamplingGraph).items() if isinstance(each, _Field)
        ]
        shown = {name: getattr(self, name) for name in (*fields, "num_nodes", "num_edges")}
        return described(self, {name: each for name, each in shown.items() if each is not None})

    def _rows(self) -> FusedRows:
        if self._checked[0] is not self.arrays:
            self._checked = self.arrays, FusedRows(self.arrays)
        return self._checked[1]

    def _sample(
        self, seeds: Tensors, fanouts: Tensor, draw: Draw, caller: str
    ) -> SampledSubgraphImpl:
        rows, device = self._rows(), self.indices.device
        if device_of(seeds).type == "cuda" and self.indices.is_pinned():
            device = device_of(seeds)
        nodes = rows.seeds(keyed(seeds), device, caller)
        stored, formats, ids = self.arrays.original_edge_ids, {}, dict[Key, Column]()
        for etype, picks in rows.pick(nodes, rows.fanouts(fanouts, caller), draw, caller).items():
            formats[etype] = CSCFormatBase(picks.offsets.to(rows.idtype), picks.nodes)
            ids[etype] = picks.positions
            if stored is not None:  # the places wait with the minibatch, so they are kept small
                is_narrow = len(stored) <= ID_LIMITS[torch.int32]
                ids[etype] = Deferred(
                    stored, picks.positions.int() if is_narrow else picks.positions
                )
        is_lost = stored is None and self.arrays.has_lost_edge_ids
        return SampledSubgraphImpl(unkeyed(formats), None, None, None if is_lost else unkeyed(ids))

    def _weights(self, name: str | None, caller: str) -> Tensor | None:
        weights = _attribute(self.edge_attributes, name, "edge", caller)
        if weights is not None and (weights.numel() != len(self.indices) or weights.is_complex()):
            raise DGLError(
                f"{caller}: the attribute {name!r} must hold one real weight for each edge, but is "
                f"{weights.dtype} of shape {tuple(weights.shape)}."
            )
        return None if weights is None else weights.reshape(-1)

    def _in_time(
        self,
        draw: Draw,
        period: tuple[Tensors, Tensors | None],
        names: tuple[Key, Key],
        caller: str,
    ) -> Draw:
        """`draw` within the seeds' (times, windows), by the `names` of (nodes', edges') times."""
        nodes = _attribute(self.node_attributes, names[0], "node", caller)
        edges = _attribute(self.edge_attributes, names[1], "edge", caller)
        if nodes is not None:
            nodes = as_times(nodes, self.total_num_nodes, repr(names[0]), caller)
        if edges is not None:
            edges = as_times(edges, self.total_num_edges, repr(names[1]), caller)
        times, windows = period
        return draw._replace(
            race=Race(node_times=nodes, edge_times=edges),
            seed_times=keyed(times),
            windows=None if windows is None else keyed(windows),
        )


def _attribute(own: dict[str, Tensor] | None, name: Key, kind: str, caller: str) -> Tensor | None:
    if name is not None and name not in (own or {}):
        raise DGLError(
            f"{caller}: no {kind} attribute is named {name!r}. There are {[*(own or {})]}."
        )
    return None if own is None or name is None else own[name]


def _sharing_luck(draw: Draw, random_seed: Tensor | None, progress: float, caller: str) -> Draw:
    keys = [] if random_seed is None else tensor_of(random_seed).reshape(-1).tolist()
    if len(keys) > 2 or not all(isinstance(key, int) for key in keys) or not 0 <= progress <= 1:
        raise DGLError(
            f"{caller}: random_seed must be one or two integers, and seed2_contribution from 0 "
            f"to 1, but they are {random_seed!r} and {progress}."
        )
    keys = [key % 2**64 for key in keys] or [random.next_key(per_rank=True)]
    race = (draw.race or Race())._replace(shares_luck=True, progress=progress, next_key=keys[-1])
    return draw._replace(race=race, key=keys[0])
