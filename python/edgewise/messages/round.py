"""One round of message passing over a relation, or over some of its edges."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.backend import FLOATS
from edgewise.base import ALL, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, MissingFeatureError, check_feature
from edgewise.function.builtin import BuiltinFunction, MessageFunction, ReduceFunction
from edgewise.fusion import lookups, lowering, starts
from edgewise.fusion.deferred import Deferred
from edgewise.fusion.expression import Term
from edgewise.messages.bucketing import reduce_by_degree
from edgewise.messages.mailbox import reduce_at_once
from edgewise.messages.traced import reduce_traced
from edgewise.messages.udf import EdgeBatch, EndRows, Message, NodeBatch, NodeFunction, Reduce, Rows
from edgewise.ops.arguments import describe
from edgewise.ops.message import edge_messages, reduce_messages, zero_masked
from edgewise.structure.relation import Relation
from edgewise.structure.topology import Graph, topology_of

_FUNCTIONS = (FunctionType, MethodType)


class Step(NamedTuple):
    """The functions of one round."""

    message: Message
    reduce: Reduce
    apply: NodeFunction | None = None


class Round:
    """A relation with the features of its sources "u", edges "e" and destinations "v".

    Nothing here writes to the graph: results are returned.

    Args:
        graph: The graph, which users' functions are shown.
        node_frames: Its features by node type.
        edge_frames: Its features by edge type.
        type_id: The relation's edge type.
        caller: The method's name, for errors.
    """

    def __init__(
        self,
        graph: Graph,
        node_frames: list[Frame],
        edge_frames: list[Frame],
        type_id: int,
        caller: str,
    ) -> None:
        self.topology = topology_of(graph)
        src_id, dst_id = self.topology.schema.ends[type_id]
        self.graph = graph
        self.type_id = type_id
        self.caller = caller
        self.relation = self.topology.relations[type_id]
        self.dst_frame = node_frames[dst_id]
        self.data: dict[str, MutableMapping[str, Tensor]] = {
            "u": node_frames[src_id],
            "e": edge_frames[type_id],
            "v": self.dst_frame,
        }
        self.edge_ids: Tensor | None = None
        self.receivers: Tensor | None = None

    def keep_edges(self, src: Tensor, dst: Tensor, ids: Tensor, receivers: Tensor | None) -> None:
        """Narrow to some edges and, if given, to the ascending destination nodes `receivers`."""
        num_dst = self.relation.num_dst
        if receivers is not None:
            dst = torch.searchsorted(receivers, dst, out_int32=dst.dtype == torch.int32)
            num_dst = receivers.shape[0]
            self.data["v"] = Rows(self.dst_frame, receivers)
        self.relation = Relation.from_edges(src, dst, self.relation.num_src, num_dst)
        self.data["e"] = Rows(self.data["e"], ids)
        self.edge_ids, self.receivers = ids, receivers

    def is_builtin_on_all(self, step: Step, ids: Tensor) -> bool:
        """Whether no function of the user's runs, and `ids` are all the edges in their order."""
        relation = self.relation
        is_builtin = isinstance(step.message, MessageFunction) and isinstance(
            step.reduce, ReduceFunction
        )
        if not (is_builtin and step.apply is None and relation.is_plain(ids) and ids.is_cpu):
            return False
        # Among equal messages the first wins, so each row must list its edges by id.
        is_in_order = relation.layout == "coo" and "csc" in relation.allowed
        return (
            is_in_order
            and 0 < len(ids) == relation.num_edges
            and ids.equal(relation.all_edge_ids())
        )

    def messages(self, func: Message) -> dict[str, Tensor]:
        """What a built-in or user-defined function gives for each edge."""
        if isinstance(func, MessageFunction):
            lhs, rhs, names = self._operands(func)
            value = edge_messages(
                self.relation, func.combine, lhs, func.lhs_target, rhs, func.rhs_target,
                self.caller, names, may_defer=True,
            )  # fmt: skip
            return {func.out_field: value}
        count, device = self.relation.num_edges, self.relation.device
        own = self.data["e"]
        if not lookups.may_catch(self.relation):
            return call_udf(func, self.edge_batch(), "message", device, self.caller, count)
        may_start = starts.may_start(self.relation)
        held = own.held() if may_start and isinstance(own, Frame) else ()
        with (
            starts.watching(self.relation, [feature for _, feature in held]),
            lookups.Marks(self.relation) as marks,
        ):
            return call_udf(func, self.edge_batch(marks), "message", device, self.caller, count)

    def edge_batch(self, marks: lookups.Marks | None = None) -> EdgeBatch:
        """The argument of a user-defined edge function. Its integers join any `marks`."""
        src, dst = self.relation.coo()
        return EdgeBatch(
            self.graph,
            ALL if self.edge_ids is None else self.edge_ids,
            self.topology.schema.canonical_etypes[self.type_id],
            EndRows(self.data["u"], src, self.relation, "u", marks),
            self.data["e"] if marks is None else lookups.Watched(self.data["e"], marks),
            EndRows(self.data["v"], dst, self.relation, "v", marks),
        )

    def run(self, step: Step) -> dict[str, Tensor]:
        """The new features of the destinations: what `step.apply` gives, or else the reduction."""
        message_func, reduce_func, apply_func = step
        if isinstance(reduce_func, ReduceFunction):
            values = zero_masked(self.reduce(message_func, reduce_func), reduce_func.name)
            reduced = {reduce_func.out_field: values}
        else:
            check_udf(reduce_func, "reduce", self.caller)
            reduced = self._reduce_with_udf(self.messages(message_func), reduce_func)
        if apply_func is None:
            return reduced
        data = (
            self.dst_frame.clone()
            if self.receivers is None
            else Rows(self.dst_frame, self.receivers)
        )
        for name, value in reduced.items():
            data[name] = value
        nodes = NodeBatch(self.graph, self._node_ids(), self._dsttype(), data)
        return call_udf(apply_func, nodes, "apply", self.relation.device, self.caller)

    def reduce(self, message_func: Message, reducer: ReduceFunction) -> Tensor:
        """A built-in reduction. With a built-in message, no message is stored."""
        field = reducer.msg_field
        if isinstance(message_func, MessageFunction):
            if message_func.out_field != field:
                raise self._unsent(field, [message_func.out_field])
            lhs, rhs, names = self._operands(message_func)
            return reduce_messages(
                self.relation, message_func.combine, reducer.name, lhs, message_func.lhs_target,
                rhs, message_func.rhs_target, self.caller, names,
            )  # fmt: skip
        sent = self.messages(message_func)
        if field not in sent:
            raise self._unsent(field, list(sent))
        messages = sent[field]
        if type(messages) is Deferred or (
            type(messages) is Tensor
            and messages.dtype in FLOATS
            and messages.layout is torch.strided
        ):  # Its rows and device have just been checked.
            message = Term("e", messages)
            return lowering.reduced(self.relation, message, reducer.name, self.caller, True)
        return reduce_messages(
            self.relation, "copy", reducer.name, messages, "e", None, "e", self.caller,
            (field, field),
        )  # fmt: skip

    def _reduce_with_udf(
        self, messages: dict[str, Tensor], func: NodeFunction
    ) -> dict[str, Tensor]:
        ids, ntype, device = self._node_ids(), self._dsttype(), self.relation.device

        def reduce_bucket(nodes: Tensor, mailbox: Rows) -> dict[str, Tensor]:
            data = Rows(self.data["v"], nodes)
            batch = NodeBatch(self.graph, ids.index_select(0, nodes), ntype, data, mailbox)
            return call_udf(func, batch, "reduce", device, self.caller, nodes.shape[0])

        initializers = self.dst_frame.initializers
        everyone = NodeBatch(self.graph, ids, ntype, self.data["v"], messages)
        fused = reduce_traced(self.relation, func, everyone, initializers, self.caller)
        if fused is None:
            fused = reduce_at_once(self.relation, func, everyone, initializers)
        if fused is not None:
            return fused
        return reduce_by_degree(self.relation, messages, reduce_bucket, initializers, self.caller)

    def _operands(self, func: MessageFunction) -> tuple[Tensor, Tensor | None, tuple[str, str]]:
        lhs = self._feature(func.lhs_target, func.lhs_field)
        if func.rhs_field is None:
            return lhs, None, (func.lhs_field, func.lhs_field)
        return lhs, self._feature(func.rhs_target, func.rhs_field), (func.lhs_field, func.rhs_field)

    def _feature(self, target: str, name: str) -> Tensor:
        data = self.data[target]
        if type(data) is Frame and name in data.columns:  # in a third of the time
            return data.columns[name]
        if name not in data:
            etype = self.topology.schema.canonical_etypes[self.type_id]
            where = "" if self.topology.schema.is_homogeneous else f" in {etype}"
            raise MissingFeatureError(
                f"{self.caller}: no {describe(target)}{where} is named {name!r}. "
                f"There are {list(data)}."
            )
        return data[name]

    def _node_ids(self) -> Tensor:
        if self.receivers is not None:
            return self.receivers
        # DGL programs rely on seeing the parent graph's ids when they update a block or subgraph.
        if NID in self.dst_frame:
            return self.dst_frame[NID]
        return self.topology.arange(self.relation.num_dst)

    def _dsttype(self) -> str:
        return self.topology.schema.canonical_etypes[self.type_id][2]

    def _unsent(self, field: str, sent: list[str]) -> DGLError:
        return MissingFeatureError(
            f"{self.caller}: the reduce function reads the message {field!r}, "
            f"but the message function sends {sent}."
        )


def check_udf(func: object, role: str, caller: str) -> None:
    """Refuse what cannot be a user-defined function."""
    if isinstance(func, BuiltinFunction) or not callable(func):
        raise DGLError(f"{caller}: {func!r} cannot serve as the {role} function.")


def call_udf(
    func: Callable[[Any], object],
    batch: EdgeBatch | NodeBatch,
    role: str,
    device: torch.device,
    caller: str,
    count: int | None = None,
) -> dict[str, Tensor]:
    """Call a user-defined function, and check that it gave `count` rows, or the batch's number."""
    if type(func) not in _FUNCTIONS:
        check_udf(func, role, caller)
    result = func(batch)
    if type(result) is dict:
        features = dict(result)
    elif isinstance(result, Mapping):
        features = {name: result[name] for name in result}
    else:
        raise DGLError(
            f"{caller}: the {role} function must return a dict of tensors, "
            f"not a {type(result).__name__}."
        )
    count = batch.batch_size() if count is None else count
    for name, value in features.items():
        check_feature(name, value, count, device)
    return features
