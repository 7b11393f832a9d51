"""Message passing over several relations of a graph at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_tracing
from edgewise.features.frame import Frame
from edgewise.function.builtin import MessageFunction, ReduceFunction
from edgewise.messages.cross_type import (
    CrossReducer,
    cross_reduce,
    cross_reduce_traced,
    extreme_across,
)
from edgewise.messages.round import Round, Step
from edgewise.ops.message import edge_messages, reduce_messages, zero_masked
from edgewise.structure.relation import Relation
from edgewise.structure.relation_set import Rows, join_rows, split_rows
from edgewise.structure.topology import Graph, topology_of

Results = dict[int, dict[str, Tensor]]
"""New features by node type."""

# Running one more relation on its own costs about as much as copying so many elements.
_ELEMENTS_PER_CALL = 1 << 16


class _Operand(NamedTuple):
    """The tensors that several relations read as one side of a message, to be put end to end."""

    target: str
    rows: Rows
    parts: list[Tensor]


class Rounds:
    """One round for each of several relations. Nothing here writes to the graph.

    Built-in functions of one kind run on the relations as a set. Anything else, and anything that
    may be an error, runs relation by relation.

    Args:
        graph: The graph, which users' functions are shown.
        node_frames: Its features by node type.
        edge_frames: Its features by edge type.
        caller: The method's name, for errors.
    """

    def __init__(
        self, graph: Graph, node_frames: list[Frame], edge_frames: list[Frame], caller: str
    ) -> None:
        self.graph = graph
        self.topology = topology_of(graph)
        self.node_frames = node_frames
        self.edge_frames = edge_frames
        self.caller = caller

    def messages(self, func: MessageFunction) -> Sequence[Tensor]:
        """What the built-in `func` gives for the edges of each type."""
        type_ids = tuple(range(len(self.edge_frames)))
        operands = None if func.name == "copy_e" else self._operands(type_ids, [func])
        if operands is None or not _pays(operands, len(type_ids), 0):
            return [self._round(i).messages(func)[func.out_field] for i in type_ids]
        edges = self.topology.relation_set(type_ids).edges("nodes", "nodes")
        values = edge_messages(edges, func.combine, *_joined(operands), caller=self.caller)
        return split_rows(values, self.topology.edge_counts)

    def run(self, steps: dict[int, Step], cross: CrossReducer) -> Results:
        """Run the `steps` of some edge types, and combine by `cross` what reaches each node."""
        if (results := self._as_a_set(steps, cross)) is not None:
            return results
        groups = self.topology.schema.by_destination(tuple(steps))
        return {i: self._one_by_one({k: steps[k] for k in ids}, cross) for i, ids in groups.items()}

    def _as_a_set(self, steps: dict[int, Step], cross: CrossReducer) -> Results | None:
        type_ids = tuple(steps)
        if len(type_ids) < 2 or (builtins := _builtins_of_one_kind(steps)) is None:
            return None
        messages, reducer = builtins
        if (operands := self._operands(type_ids, messages)) is None:
            return None
        groups = self.topology.schema.by_destination(type_ids)
        counts = self.topology.node_counts
        results_saved = sum([(len(ids) - 1) * counts[i] for i, ids in groups.items()])
        if not _pays(operands, len(type_ids), results_saved):
            return None

        rows: dict[str, Rows] = {"u": "nodes", "v": _destination_rows(reducer.name, cross)}
        for operand in operands:
            if operand.rows != "nodes":
                rows[operand.target] = operand.rows
        if rows["v"] != "nodes" and any(operand.target == "v" for operand in operands):
            if reducer.name in ("max", "min") and cross in ("max", "min"):
                return None  # Relations without messages would have to be left out.
            rows["v"] = "all pairs"
            operands = [self._for_each_relation(operand, type_ids) for operand in operands]
        relations = self.topology.relation_set(type_ids)
        edges = relations.edges(rows["u"], rows["v"])
        arguments = _joined(operands)
        values = reduce_messages(
            edges, messages[0].combine, reducer.name, *arguments, caller=self.caller
        )
        values, name = zero_masked(values, reducer.name), reducer.out_field

        if rows["v"] == "all pairs":
            pieces = dict(zip(type_ids, split_rows(values, relations.ends["v"].sizes), strict=True))
            return {
                i: cross_reduce({k: {name: pieces[k]} for k in ids}, cross, self.caller)
                for i, ids in groups.items()
            }
        if rows["v"] == "pairs":
            onto_nodes, how = relations.pairs("v", "pairs").nodes, str(cross).replace("mean", "sum")
            values = zero_masked(reduce_messages(onto_nodes, "copy", how, values, "e"), how)
        node_types = sorted(groups)
        totals = dict(
            zip(node_types, split_rows(values, [counts[i] for i in node_types]), strict=True)
        )
        if cross == "mean":
            totals = {i: _share(total, len(groups[i])) for i, total in totals.items()}
        return {i: {name: totals[i]} for i in groups}

    def _operands(
        self, type_ids: tuple[int, ...], messages: list[MessageFunction]
    ) -> list[_Operand] | None:
        """What the relations read, or None unless it is all there and alike.

        `messages` has one function for each relation, or one for all.
        """
        if not self.topology.relations[0].is_plain():
            return None  # A traced program could not keep the set.
        first = messages[0]
        sides = [(first.lhs_target, [each.lhs_field for each in messages])]
        if first.rhs_field is not None:
            sides.append((first.rhs_target, [str(each.rhs_field) for each in messages]))
        try:
            operands = [self._operand(type_ids, target, names) for target, names in sides]
        except KeyError:
            return None
        return operands if all(_can_be_joined(operand.parts) for operand in operands) else None

    def _operand(self, type_ids: tuple[int, ...], target: str, names: list[str]) -> _Operand:
        schema, is_shared = self.topology.schema, len(set(names)) == 1
        if target != "e" and is_shared:
            node_types = schema.node_types_at(target, type_ids)
            return _Operand(target, "nodes", [self.node_frames[i][names[0]] for i in node_types])
        if target == "e":
            frames = [self.edge_frames[i] for i in type_ids]
        else:
            frames = [self.node_frames[schema.ends[i][target == "v"]] for i in type_ids]
        named = zip(frames, names[:1] * len(frames) if is_shared else names, strict=True)
        return _Operand(target, "all pairs", [frame[name] for frame, name in named])

    def _for_each_relation(self, operand: _Operand, type_ids: tuple[int, ...]) -> _Operand:
        """A feature of the destinations, with a copy of it for each relation."""
        if operand.target != "v" or operand.rows != "nodes":
            return operand
        schema = self.topology.schema
        by_type = dict(zip(schema.node_types_at("v", type_ids), operand.parts, strict=True))
        return _Operand("v", "all pairs", [by_type[schema.ends[i][1]] for i in type_ids])

    def _one_by_one(self, steps: dict[int, Step], cross: CrossReducer) -> dict[str, Tensor]:
        if cross not in ("max", "min") or not all(_is_extreme(step) for step in steps.values()):
            results = {i: self._round(i).run(step) for i, step in steps.items()}
            if is_tracing():
                return cross_reduce_traced(
                    results, self._may_give_nothing(steps), cross, self.caller
                )
            return cross_reduce(results, cross, self.caller)
        extremes: dict[str, list[tuple[Tensor, Tensor]]] = {}
        for type_id, (message, reducer, _) in steps.items():
            assert isinstance(reducer, ReduceFunction)
            round_ = self._round(type_id)
            values, sent = round_.reduce(message, reducer), round_.relation.degrees("v") > 0
            if reducer.name != cross:
                values = zero_masked(values, reducer.name)
            extremes.setdefault(reducer.out_field, []).append((values, sent))
        return {k: extreme_across(k, v, str(cross), self.caller) for k, v in extremes.items()}

    def _may_give_nothing(self, steps: dict[int, Step]) -> dict[int, Relation]:
        """The relations whose step has no result in eager mode, if they have no edges."""
        return {
            i: self.topology.relations[i]
            for i, step in steps.items()
            if step.apply is None and not isinstance(step.reduce, ReduceFunction)
        }

    def _round(self, type_id: int) -> Round:
        return Round(self.graph, self.node_frames, self.edge_frames, type_id, self.caller)


def _builtins_of_one_kind(
    steps: dict[int, Step],
) -> tuple[list[MessageFunction], ReduceFunction] | None:
    """The messages and the reducer, if the steps differ only in the features that they read."""
    listed = list(steps.values())
    if listed.count(listed[0]) == len(listed):
        listed = listed[:1]
    messages, kinds = [], set()
    for message, reducer, apply in listed:
        if not (isinstance(message, MessageFunction) and isinstance(reducer, ReduceFunction)):
            return None
        if apply is not None or message.out_field != reducer.msg_field:
            return None
        messages.append(message)
        kinds.add((message.name, reducer.name, reducer.out_field))
    assert isinstance(reducer, ReduceFunction)
    return (messages, reducer) if len(kinds) == 1 else None


def _destination_rows(reducer: str, cross: CrossReducer) -> Rows:
    """How far the results of the relations must be kept apart, until `cross` combines them."""
    if (reducer, cross) in (("sum", "sum"), ("sum", "mean"), ("max", "max"), ("min", "min")):
        return "nodes"
    if cross in ("sum", "mean") or (reducer, cross) in (("max", "min"), ("min", "max")):
        return "pairs"
    return "all pairs"


def _can_be_joined(parts: list[Tensor]) -> bool:
    kinds = {
        (part.shape[1:], part.dtype, part.layout) if isinstance(part, Tensor) else None
        for part in parts
    }
    return len(kinds) == 1 and None not in kinds and parts[0].layout == torch.strided


def _pays(operands: list[_Operand], relations: int, rows_saved: int) -> bool:
    """Whether putting the operands end to end costs less than the calls and results it saves."""
    copied = sum([sum(map(Tensor.numel, each.parts)) for each in operands if len(each.parts) > 1])
    width = max([each.parts[0].shape[1:].numel() for each in operands])
    # A result that is saved would have been written, read and added.
    return copied <= relations * _ELEMENTS_PER_CALL + 2 * rows_saved * width


def _joined(operands: list[_Operand]) -> tuple[Tensor, str, Tensor | None, str]:
    """The operands and their targets, as the ops take them."""
    lhs, *rhs = operands
    if not rhs:
        return join_rows(lhs.parts), lhs.target, None, "e"
    return join_rows(lhs.parts), lhs.target, join_rows(rhs[0].parts), rhs[0].target


def _share(total: Tensor, relations: int) -> Tensor:
    return total if relations == 1 else total / relations


def _is_extreme(step: Step) -> bool:
    reducer = step.reduce
    is_builtin = isinstance(reducer, ReduceFunction) and step.apply is None
    return is_builtin and getattr(reducer, "name", None) in ("max", "min")
