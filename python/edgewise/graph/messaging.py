"""Runs rounds of message passing on a graph, and stores their results in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

from torch import Tensor

from edgewise._kernels.refusals import forbid_tracing
from edgewise._kernels.sizes import differ
from edgewise.base import ALL, All, is_all
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.features.lazy import entries_of
from edgewise.function.builtin import MessageFunction, ReduceFunction
from edgewise.messages import relations
from edgewise.messages.cross_type import CrossReducer, check_cross_reducer
from edgewise.messages.round import Round, Step, call_udf
from edgewise.messages.udf import EdgeBatch, Message, NodeBatch, NodeFunction, Rows
from edgewise.structure.ids import Ids
from edgewise.structure.queries import Edges, Triple, select_edges, select_nodes
from edgewise.structure.schema import Etype

if TYPE_CHECKING:
    from edgewise.graph.dglgraph import DGLGraph

_ALL_NODES = "Use update_all, with a weight of 0 on the other edges."


def update_all(g: DGLGraph, step: Step, etype: Etype | None) -> None:
    """See `DGLGraph.update_all`."""
    if etype is None and len(g._edge_frames) > 1:
        _update_all_relations(g, step)
        return
    round_ = _round(g, etype, "update_all")
    round_.dst_frame.columns.update(round_.run(step))


def multi_update_all(
    g: DGLGraph,
    etype_dict: Mapping[Any, tuple[Any, ...]],
    cross_reducer: CrossReducer,
    apply_func: NodeFunction | None,
) -> None:
    """See `DGLGraph.multi_update_all`."""
    caller = "multi_update_all"
    check_cross_reducer(cross_reducer)
    steps = {}
    for etype, funcs in etype_dict.items():
        if not isinstance(funcs, (tuple, list)) or len(funcs) not in (2, 3):
            raise DGLError(
                f"{caller}: {etype!r} needs (message_func, reduce_func[, apply_node_func]), "
                f"not {funcs!r}."
            )
        steps[g._graph.schema.etype_id(etype)] = Step(*funcs)
    results = _all_relations(g, caller).run(steps, cross_reducer)
    _store_by_type(g, results, apply_func, caller)


def pull(g: DGLGraph, v: Ids, step: Step, etype: Etype | None) -> None:
    """See `DGLGraph.pull`."""
    forbid_tracing(_ALL_NODES)
    round_ = _round(g, etype, "pull")
    receivers = g._graph.ids(v, round_.relation.num_dst, "v", "pull").unique()
    _update_some(round_, round_.relation.incident(receivers, "v"), receivers, step)


def push(g: DGLGraph, u: Ids, step: Step, etype: Etype | None) -> None:
    """See `DGLGraph.push`."""
    forbid_tracing(_ALL_NODES)
    round_ = _round(g, etype, "push")
    edges = round_.relation.incident(g._graph.ids(u, round_.relation.num_src, "u", "push"), "u")
    _update_some(round_, edges, edges[1].unique(), step)


def send_and_recv(g: DGLGraph, edges: Edges, step: Step, etype: Etype | None) -> None:
    """See `DGLGraph.send_and_recv`."""
    forbid_tracing(_ALL_NODES)
    round_ = _round(g, etype, "send_and_recv")
    ids = select_edges(g._graph, edges, round_.type_id, round_.caller)
    ids = round_.relation.all_edge_ids() if ids is None else ids
    if round_.is_builtin_on_all(step, ids):  # The graph's own formats then serve.
        receivers = round_.relation.degrees("v").nonzero().squeeze(1)
        round_.dst_frame.assign(Rows(round_.run(step), receivers), receivers)
        return
    src, dst = round_.relation.endpoints(ids)
    _update_some(round_, (src, dst, ids), dst.unique(), step)


def apply_edges(g: DGLGraph, func: Message, edges: Edges, etype: Etype | None) -> None:
    """See `DGLGraph.apply_edges`."""
    if etype is None and len(g._edge_frames) > 1 and is_all(edges):
        if not isinstance(func, MessageFunction):
            raise _not_builtin("apply_edges")
        results = _all_relations(g, "apply_edges").messages(func)
        for frame, values in zip(g._edge_frames, results, strict=True):
            frame.columns[func.out_field] = values
        return
    if edges is ALL:  # The round has checked the results, and there is nothing to select.
        round_ = _round(g, etype, "apply_edges")
        g._edge_frames[round_.type_id].columns.update(round_.messages(func))
        return
    round_ = _over_edges(g, edges, etype, "apply_edges")
    g._edge_frames[round_.type_id].assign(round_.messages(func), round_.edge_ids)


def apply_nodes(g: DGLGraph, func: NodeFunction, v: Ids | All, ntype: str | None) -> None:
    """See `DGLGraph.apply_nodes`."""
    type_id = g._graph.schema.ntype_id(ntype)
    frame, ids = g._node_frames[type_id], select_nodes(g._graph, v, type_id, "apply_nodes")
    nodes = _node_batch(g, type_id, frame, ids)
    frame.assign(call_udf(func, nodes, "apply", frame.device, "apply_nodes"), ids)


def filter_nodes(
    g: DGLGraph, predicate: Callable[[NodeBatch], Tensor], nodes: Ids | All, ntype: str | None
) -> Tensor:
    """See `DGLGraph.filter_nodes`."""
    type_id = g._graph.schema.ntype_id(ntype)
    ids = select_nodes(g._graph, nodes, type_id, "filter_nodes")
    batch = _node_batch(g, type_id, g._node_frames[type_id].clone(), ids)
    return _passing(batch.nodes(), predicate(batch), "filter_nodes")


def filter_edges(
    g: DGLGraph, predicate: Callable[[EdgeBatch], Tensor], edges: Edges, etype: Etype | None
) -> Tensor:
    """See `DGLGraph.filter_edges`."""
    batch = _over_edges(g, edges, etype, "filter_edges").edge_batch()
    ids = _passing(batch.edges()[2], predicate(batch), "filter_edges")
    return ids.long() if is_all(edges) else ids


def _round(g: DGLGraph, etype: Etype | None, caller: str) -> Round:
    return Round(g, g._node_frames, g._edge_frames, g._graph.schema.etype_id(etype), caller)


def _all_relations(g: DGLGraph, caller: str) -> relations.Rounds:
    return relations.Rounds(g, g._node_frames, g._edge_frames, caller)


def _over_edges(g: DGLGraph, edges: Edges, etype: Etype | None, caller: str) -> Round:
    round_ = _round(g, etype, caller)
    ids = select_edges(g._graph, edges, round_.type_id, caller)
    if ids is not None:
        round_.keep_edges(*round_.relation.endpoints(ids), ids, None)
    return round_


def _node_batch(g: DGLGraph, type_id: int, frame: Frame, ids: Tensor | None) -> NodeBatch:
    ntype = g._graph.schema.ntypes[type_id]
    if ids is None:
        return NodeBatch(g, g._graph.arange(frame.num_rows), ntype, frame)
    return NodeBatch(g, ids, ntype, Rows(frame, ids))


def _update_all_relations(g: DGLGraph, step: Step) -> None:
    message, reducer = step.message, step.reduce
    if not (isinstance(message, MessageFunction) and isinstance(reducer, ReduceFunction)):
        raise _not_builtin("update_all")
    if reducer.name == "mean":
        raise DGLError(
            "update_all: a mean over several edge types is ambiguous. Use multi_update_all."
        )
    steps = dict.fromkeys(range(len(g._edge_frames)), Step(message, reducer))
    results = _all_relations(g, "update_all").run(steps, reducer.name)
    _store_by_type(g, results, step.apply, "update_all")


def _store_by_type(
    g: DGLGraph, results: dict[int, dict[str, Tensor]], apply_func: NodeFunction | None, caller: str
) -> None:
    """Store features, and what `apply_func` makes of them, once all types have succeeded."""
    drafts = {i: g._node_frames[i].clone() for i in results}
    for i, draft in drafts.items():
        draft.assign(results[i])
        if apply_func is not None:
            nodes = _node_batch(g, i, draft, None)
            draft.assign(call_udf(apply_func, nodes, "apply", draft.device, caller))
    for i, draft in drafts.items():
        g._node_frames[i].columns.update(cast(Any, entries_of(draft)))  # still unread


def _update_some(round_: Round, edges: Triple, receivers: Tensor, step: Step) -> None:
    if receivers.shape[0]:
        round_.keep_edges(*edges, receivers)
        round_.dst_frame.assign(round_.run(step), receivers)


def _not_builtin(caller: str) -> DGLError:
    return DGLError(
        f"{caller}: only built-in functions run on several edge types at once. "
        "Name one with etype=, or use multi_update_all."
    )


def _passing(ids: Tensor, mask: object, caller: str) -> Tensor:
    if not isinstance(mask, Tensor) or differ(mask.numel(), ids.shape[0]):
        raise DGLError(f"{caller}: the predicate must return a tensor of length {ids.shape[0]}.")
    return ids[mask.reshape(-1).bool()]
