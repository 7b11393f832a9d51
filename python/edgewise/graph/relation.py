"""One round of message passing over a relation, or over some of its edges."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from edgewise.base import ALL, NID
from edgewise.errors import DGLError
from edgewise.function.builtin import BuiltinFunction, MessageFunction, ReduceFunction
from edgewise.graph.bucketing import reduce_by_degree
from edgewise.graph.core import GraphCore
from edgewise.graph.frame import MissingFeatureError, check_feature
from edgewise.graph.udf import EdgeBatch, NodeBatch, Rows
from edgewise.ops.arguments import describe
from edgewise.ops.message import edge_messages, reduce_messages
from edgewise.structure.adjacency import Adjacency


class Relation:
    """An adjacency with the features of its sources "u", edges "e" and destinations "v".

    Nothing here writes to the graph: results are returned.
    """

    def __init__(self, graph: GraphCore, type_id: int, caller: str) -> None:
        src_id, dst_id = graph._schema.ends[type_id]
        self.graph = graph
        self.type_id = type_id
        self.caller = caller
        self.adjacency = graph._adjacencies[type_id]
        self.dst_frame = graph._node_frames[dst_id]
        self.data: dict[str, Mapping[str, Tensor]] = {
            "u": graph._node_frames[src_id],
            "e": graph._edge_frames[type_id],
            "v": self.dst_frame,
        }
        self.edge_ids: Tensor | None = None
        self.receivers: Tensor | None = None

    def keep_edges(self, src: Tensor, dst: Tensor, ids: Tensor, receivers: Tensor | None) -> None:
        """Narrow to some edges and, if given, to the ascending destination nodes `receivers`."""
        num_dst = self.adjacency.num_dst
        if receivers is not None:
            dst = torch.searchsorted(receivers, dst, out_int32=dst.dtype == torch.int32)
            num_dst = receivers.shape[0]
            self.data["v"] = Rows(self.dst_frame, receivers)
        self.adjacency = Adjacency("coo", src, dst, None, self.adjacency.num_src, num_dst)
        self.data["e"] = Rows(self.data["e"], ids)
        self.edge_ids, self.receivers = ids, receivers

    def messages(self, func: Any) -> dict[str, Tensor]:
        """What a built-in or user-defined function gives for each edge."""
        if isinstance(func, MessageFunction):
            lhs, rhs, names = self._operands(func)
            value = edge_messages(
                self.adjacency, func.combine, lhs, func.lhs_target, rhs, func.rhs_target,
                self.caller, names,
            )  # fmt: skip
            return {func.out_field: value}
        return call_udf(func, self.edge_batch(), "message", self.adjacency.device, self.caller)

    def edge_batch(self) -> EdgeBatch:
        """The argument of a user-defined edge function."""
        src, dst = self.adjacency.coo()
        return EdgeBatch(
            self.graph,
            ALL if self.edge_ids is None else self.edge_ids,
            self.graph._schema.canonical_etypes[self.type_id],
            Rows(self.data["u"], src),
            self.data["e"],
            Rows(self.data["v"], dst),
        )

    def run(self, message_func: Any, reduce_func: Any, apply_func: Any) -> dict[str, Tensor]:
        """The new features of the destinations: the result of `apply_func`, or of the reduction."""
        if isinstance(reduce_func, ReduceFunction):
            reduced = {reduce_func.out_field: self.reduce(message_func, reduce_func)}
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
        return call_udf(apply_func, nodes, "apply", self.adjacency.device, self.caller)

    def reduce(self, message_func: Any, reducer: ReduceFunction) -> Tensor:
        """A built-in reduction. With a built-in message, no message is stored."""
        field = reducer.msg_field
        if isinstance(message_func, MessageFunction):
            if message_func.out_field != field:
                raise self._unsent(field, [message_func.out_field])
            lhs, rhs, names = self._operands(message_func)
            return reduce_messages(
                self.adjacency, message_func.combine, reducer.name, lhs, message_func.lhs_target,
                rhs, message_func.rhs_target, self.caller, names,
            )  # fmt: skip
        sent = self.messages(message_func)
        if field not in sent:
            raise self._unsent(field, list(sent))
        return reduce_messages(
            self.adjacency, "copy", reducer.name, sent[field], "e", None, "e", self.caller,
            (field, field),
        )  # fmt: skip

    def _reduce_with_udf(self, messages: dict[str, Tensor], func: Any) -> dict[str, Tensor]:
        ids, ntype, device = self._node_ids(), self._dsttype(), self.adjacency.device

        def reduce_bucket(nodes: Tensor, mailbox: Mapping[str, Tensor]) -> dict[str, Tensor]:
            data = Rows(self.data["v"], nodes)
            batch = NodeBatch(self.graph, ids.index_select(0, nodes), ntype, data, mailbox)
            return call_udf(func, batch, "reduce", device, self.caller)

        initializers = self.dst_frame.initializers
        return reduce_by_degree(self.adjacency, messages, reduce_bucket, initializers, self.caller)

    def _operands(self, func: MessageFunction) -> tuple[Tensor, Tensor | None, tuple[str, str]]:
        lhs = self._feature(func.lhs_target, func.lhs_field)
        if func.rhs_field is None:
            return lhs, None, (func.lhs_field, func.lhs_field)
        return lhs, self._feature(func.rhs_target, func.rhs_field), (func.lhs_field, func.rhs_field)

    def _feature(self, target: str, name: str) -> Tensor:
        data = self.data[target]
        if name not in data:
            etype = self.graph._schema.canonical_etypes[self.type_id]
            where = "" if self.graph.is_homogeneous else f" in {etype}"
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
        return self.graph._arange(self.adjacency.num_dst)

    def _dsttype(self) -> str:
        return self.graph._schema.canonical_etypes[self.type_id][2]

    def _unsent(self, field: str, sent: list[str]) -> DGLError:
        return MissingFeatureError(
            f"{self.caller}: the reduce function reads the message {field!r}, "
            f"but the message function sends {sent}."
        )


def check_udf(func: Any, role: str, caller: str) -> None:
    """Refuse what cannot be a user-defined function."""
    if isinstance(func, BuiltinFunction) or not callable(func):
        raise DGLError(f"{caller}: {func!r} cannot serve as the {role} function.")


def call_udf(
    func: Callable[[Any], Any],
    batch: EdgeBatch | NodeBatch,
    role: str,
    device: torch.device,
    caller: str,
) -> dict[str, Tensor]:
    """Call a user-defined function, and check that it gave one row per node or edge."""
    check_udf(func, role, caller)
    result = func(batch)
    if not isinstance(result, Mapping):
        raise DGLError(
            f"{caller}: the {role} function must return a dict of tensors, "
            f"not a {type(result).__name__}."
        )
    features = {name: result[name] for name in result}
    count = batch.batch_size()
    for name, value in features.items():
        check_feature(name, value, count, device)
    return features
