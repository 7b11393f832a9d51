"""The methods of DGLGraph that pass messages and apply functions."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from torch import Tensor

from edgewise.base import ALL, is_all
from edgewise.errors import DGLError
from edgewise.function.builtin import MessageFunction, ReduceFunction
from edgewise.graph.cross_type import check_cross_reducer, cross_reduce, reduce_across
from edgewise.graph.frame import Frame
from edgewise.graph.lazy import entries_of
from edgewise.graph.queries import Queries
from edgewise.graph.relation import Relation, call_udf
from edgewise.graph.schema import Etype
from edgewise.graph.udf import EdgeBatch, NodeBatch, Rows
from edgewise.structure.adjacency import Adjacency


class Messaging(Queries):
    """Message passing.

    A message function is a built-in or maps an `EdgeBatch` to a dict of tensors; a reduce function
    is a built-in or maps a `NodeBatch` to one. If an `apply_node_func` is given, it sees the
    reduced values among the node features, and only its own result is stored. `edges` are ids, or
    a tuple (sources, destinations).
    """

    def update_all(
        self,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: Etype | None = None,
    ) -> None:
        """Send a message along every edge, and reduce those that reach each node."""
        if etype is None and len(self._adjacencies) > 1:
            self._update_all_relations(message_func, reduce_func, apply_node_func)
            return
        relation = Relation(self, self._schema.etype_id(etype), "update_all")
        relation.dst_frame.columns.update(relation.run(message_func, reduce_func, apply_node_func))

    def multi_update_all(
        self,
        etype_dict: Mapping[Any, tuple[Any, ...]],
        cross_reducer: Any,
        apply_node_func: Any = None,
    ) -> None:
        """Run `update_all` with each edge type's (message, reduce[, apply]); combine the results.

        `cross_reducer` is "sum", "mean", "max", "min", "stack", or a function of a list of tensors.
        """
        caller = "multi_update_all"
        check_cross_reducer(cross_reducer)
        results: dict[int, dict[int, dict[str, Tensor]]] = {}
        for etype, funcs in etype_dict.items():
            if not isinstance(funcs, (tuple, list)) or len(funcs) not in (2, 3):
                raise DGLError(
                    f"{caller}: {etype!r} needs (message_func, reduce_func[, apply_node_func]), "
                    f"not {funcs!r}."
                )
            type_id = self._schema.etype_id(etype)
            apply_func = funcs[2] if len(funcs) == 3 else None
            result = Relation(self, type_id, caller).run(funcs[0], funcs[1], apply_func)
            results.setdefault(self._schema.ends[type_id][1], {})[type_id] = result
        combined = {i: cross_reduce(each, cross_reducer) for i, each in results.items()}
        self._store_by_type(combined, apply_node_func, caller)

    def pull(
        self,
        v: Any,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: Etype | None = None,
    ) -> None:
        """Update the nodes `v` from the messages along all edges that enter them."""
        relation = Relation(self, self._schema.etype_id(etype), "pull")
        receivers = self._ids(v, relation.adjacency.num_dst, "v", "pull").unique()
        edges = relation.adjacency.incident(receivers, "v")
        _update_some(relation, edges, receivers, (message_func, reduce_func, apply_node_func))

    def push(
        self,
        u: Any,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: Etype | None = None,
    ) -> None:
        """Send messages along all edges that leave the nodes `u`, and update their destinations."""
        relation = Relation(self, self._schema.etype_id(etype), "push")
        senders = self._ids(u, relation.adjacency.num_src, "u", "push")
        edges = relation.adjacency.incident(senders, "u")
        funcs = (message_func, reduce_func, apply_node_func)
        _update_some(relation, edges, edges[1].unique(), funcs)

    def send_and_recv(
        self,
        edges: Any,
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: Etype | None = None,
    ) -> None:
        """Send messages along the given edges, and update their destinations."""
        relation = Relation(self, self._schema.etype_id(etype), "send_and_recv")
        ids = self._select_edges(edges, relation.type_id, relation.caller)
        ids = relation.adjacency.all_edge_ids() if ids is None else ids
        src, dst = relation.adjacency.endpoints(ids)
        funcs = (message_func, reduce_func, apply_node_func)
        _update_some(relation, (src, dst, ids), dst.unique(), funcs)

    def prop_nodes(
        self,
        nodes_generator: Iterable[Any],
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: Etype | None = None,
    ) -> None:
        """Call `pull` on each set of nodes in turn."""
        for nodes in nodes_generator:
            self.pull(nodes, message_func, reduce_func, apply_node_func, etype)

    def prop_edges(
        self,
        edges_generator: Iterable[Any],
        message_func: Any,
        reduce_func: Any,
        apply_node_func: Any = None,
        etype: Etype | None = None,
    ) -> None:
        """Call `send_and_recv` on each set of edges in turn."""
        for edges in edges_generator:
            self.send_and_recv(edges, message_func, reduce_func, apply_node_func, etype)

    def apply_edges(self, func: Any, edges: Any = ALL, etype: Etype | None = None) -> None:
        """Store what a message function gives as edge features.

        A built-in runs on every edge type if none is named.
        """
        if etype is None and len(self._adjacencies) > 1 and is_all(edges):
            _require_builtin(isinstance(func, MessageFunction), "apply_edges")
            type_ids = range(len(self._adjacencies))
            results = [Relation(self, i, "apply_edges").messages(func) for i in type_ids]
            for frame, result in zip(self._edge_frames, results, strict=True):
                frame.columns.update(result)
            return
        relation = self._over_edges(edges, etype, "apply_edges")
        self._edge_frames[relation.type_id].assign(relation.messages(func), relation.edge_ids)

    def apply_nodes(self, func: Any, v: Any = ALL, ntype: str | None = None) -> None:
        """Store what a function of a `NodeBatch` gives as features of the nodes `v`."""
        type_id = self._schema.ntype_id(ntype)
        frame, ids = self._node_frames[type_id], self._select_nodes(v, type_id, "apply_nodes")
        nodes = self._node_batch(type_id, frame, ids)
        frame.assign(call_udf(func, nodes, "apply", frame.device, "apply_nodes"), ids)

    def filter_nodes(
        self, predicate: Callable[[NodeBatch], Tensor], nodes: Any = ALL, ntype: str | None = None
    ) -> Tensor:
        """The ids of those `nodes` for which the predicate's boolean vector is true."""
        type_id = self._schema.ntype_id(ntype)
        ids = self._select_nodes(nodes, type_id, "filter_nodes")
        batch = self._node_batch(type_id, self._node_frames[type_id].clone(), ids)
        return _passing(batch.nodes(), predicate(batch), "filter_nodes")

    def filter_edges(
        self, predicate: Callable[[EdgeBatch], Tensor], edges: Any = ALL, etype: Etype | None = None
    ) -> Tensor:
        """The ids of those `edges` for which the predicate's boolean vector is true."""
        batch = self._over_edges(edges, etype, "filter_edges").edge_batch()
        ids = _passing(batch.edges()[2], predicate(batch), "filter_edges")
        return ids.long() if is_all(edges) else ids

    def _over_edges(self, edges: Any, etype: Etype | None, caller: str) -> Relation:
        relation = Relation(self, self._schema.etype_id(etype), caller)
        ids = self._select_edges(edges, relation.type_id, caller)
        if ids is not None:
            relation.keep_edges(*relation.adjacency.endpoints(ids), ids, None)
        return relation

    def _node_batch(self, type_id: int, frame: Frame, ids: Tensor | None) -> NodeBatch:
        ntype = self._schema.ntypes[type_id]
        if ids is None:
            return NodeBatch(self, self._arange(frame.num_rows), ntype, frame)
        return NodeBatch(self, ids, ntype, Rows(frame, ids))

    def _update_all_relations(self, message_func: Any, reducer: Any, apply_func: Any) -> None:
        builtin = isinstance(message_func, MessageFunction) and isinstance(reducer, ReduceFunction)
        _require_builtin(builtin, "update_all")
        if reducer.name == "mean":
            raise DGLError(
                "update_all: a mean over several edge types is ambiguous. Use multi_update_all."
            )
        partial: dict[int, list[tuple[Adjacency, Tensor]]] = {}
        for type_id, (_, dst_id) in enumerate(self._schema.ends):
            value = Relation(self, type_id, "update_all").reduce(message_func, reducer)
            partial.setdefault(dst_id, []).append((self._adjacencies[type_id], value))
        name = reducer.out_field
        reduced = {
            i: {name: reduce_across(name, each, reducer.name)} for i, each in partial.items()
        }
        self._store_by_type(reduced, apply_func, "update_all")

    def _store_by_type(
        self, results: dict[int, dict[str, Tensor]], apply_func: Any, caller: str
    ) -> None:
        """Store features, and what `apply_func` makes of them, once all types have succeeded."""
        drafts = {i: self._node_frames[i].clone() for i in results}
        for i, draft in drafts.items():
            draft.assign(results[i])
            if apply_func is not None:
                nodes = self._node_batch(i, draft, None)
                draft.assign(call_udf(apply_func, nodes, "apply", draft.device, caller))
        for i, draft in drafts.items():
            self._node_frames[i].columns.update(cast(Any, entries_of(draft)))  # still unread


def _update_some(
    relation: Relation,
    edges: tuple[Tensor, Tensor, Tensor],
    receivers: Tensor,
    funcs: tuple[Any, Any, Any],
) -> None:
    if receivers.shape[0]:
        relation.keep_edges(*edges, receivers)
        relation.dst_frame.assign(relation.run(*funcs), receivers)


def _require_builtin(is_builtin: bool, caller: str) -> None:
    if not is_builtin:
        raise DGLError(
            f"{caller}: only built-in functions run on several edge types at once. "
            "Name one with etype=, or use multi_update_all."
        )


def _passing(ids: Tensor, mask: Any, caller: str) -> Tensor:
    if not isinstance(mask, Tensor) or mask.numel() != ids.shape[0]:
        raise DGLError(f"{caller}: the predicate must return a tensor of length {ids.shape[0]}.")
    return ids[mask.reshape(-1).bool()]
