"""Catches an edge function's look-ups, such as `weight[edges.data["type"]]`, and defers them.

`weight` would not tell us of that call, so integer features get a class of their own for the length
of the function. A look-up by a feature of one end, as in `embedding(edges.src["id"])`, runs on the
nodes. One by a feature of the edges is a gather on another relation, from each edge to its type.
Row-wise work on that runs on the types, and `typed_products` takes its products.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.facts import are_known_below, facts_about
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import wants_derivative
from edgewise.features.mappings import FeatureMapping
from edgewise.fusion import switch
from edgewise.fusion.calls import Call, spellings
from edgewise.fusion.deferred import defer
from edgewise.fusion.expression import Term, own_end
from edgewise.fusion.frozen import frozen
from edgewise.fusion.indexing import table_and_ids
from edgewise.fusion.stand_in import QUESTIONS, Relabelled

_ID_TYPES = (torch.int32, torch.int64)
_LEAST_MATRIX_SIZE = 256
# A look-up by type defers more calls than a gather does, which a GPU repays only at a larger size.
_MORE_ON_GPU = 4
_RESPELLINGS = spellings(["long", "int", "to", "squeeze", "flatten", "view", "reshape"])


class Types(Layouts):
    """The relation from each edge to its type, in ids that no program has seen."""


class Keys(Relabelled):
    """An integer for each edge. If it was gathered, `edgewise_end` is what it was gathered from."""

    edgewise_marks: Marks
    edgewise_end: Term | None
    goes_first = True

    @staticmethod
    def from_python(call: Call, types: Sequence[type]) -> object:
        operands = call.operands(Keys)
        if call.func in QUESTIONS or not operands or private.is_compiler_running():
            with private.without_overrides():
                return call.run()
        own = dict(vars(operands[0]))  # Threads may share it.
        marks, end = own.get("edgewise_marks"), own.get("edgewise_end")
        if marks is not None and all(kind in (Keys, Tensor) for kind in types):
            if (found := table_and_ids(call, Keys)) is not None:
                deferred = _deferred(marks.relation, call, *found, end)
                with private.without_overrides():
                    return call.run() if deferred is None else deferred
            if call.func in _RESPELLINGS:
                with private.without_overrides():
                    result = call.run()
                if result is not operands[0]:  # It may be a view, through which a write can come.
                    vars(operands[0])["edgewise_end"] = None
                    marks.add(result)
                return result
        for operand in operands:
            Keys.ordinary(operand, call.name)
        return call.run()


def may_catch(relation: Layouts) -> bool:
    """Whether to watch the integer features of these edges."""
    return switch.may_watch(relation, switch.LEAST_EDGES_FOR_LOOKUPS)


class Marks:
    """The `Keys` of one edge function on `relation`, which end with it. Ask `may_catch` first."""

    def __init__(self, relation: Layouts) -> None:
        self.relation = relation
        self._keys: list[Tensor] | None = []

    def __enter__(self) -> Marks:
        return self

    def __exit__(self, *_: object) -> None:
        marked, self._keys = self._keys, None
        for keys in marked or ():
            if isinstance(keys, Keys):
                keys.ordinary("")

    def add(self, feature: object, end: Term | None = None) -> None:
        """Marks a `feature` if it is an integer for each edge. It may be the gather of an `end`."""
        # The function may call one that is compiled.
        if private.is_dynamo_tracing() or self._keys is None or type(feature) is not Tensor:
            return
        if feature.dtype in _ID_TYPES and feature.numel() == self.relation.num_edges:
            own = None if end is None else Term(end.side, end.rows.clone())
            vars(feature).update(edgewise_marks=self, edgewise_end=own)
            self._keys.append(feature)
            feature.__class__ = Keys


class Watched(FeatureMapping[str, Tensor]):
    """The edges' `features`, which join the `marks` as they are read."""

    def __init__(self, features: MutableMapping[str, Tensor], marks: Marks) -> None:
        self._features = features
        self._marks = marks

    def __getitem__(self, name: str) -> Tensor:
        feature = self._features[name]
        self._marks.add(feature)
        return feature

    def __getattr__(self, name: str) -> Any:
        """Such as a frame's `schemes`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._features, name)

    def __setitem__(self, name: str, value: Tensor) -> None:
        self._features[name] = value

    def __delitem__(self, name: str) -> None:
        del self._features[name]

    def __contains__(self, name: object) -> bool:
        return name in self._features

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def __repr__(self) -> str:
        return repr(self._features)


def _deferred(
    relation: Layouts, call: Call, table: Tensor, keys: Keys, end: Term | None
) -> Tensor | None:
    """The result of the look-up `call`, if it pays to defer that."""
    if table.ndim < 2 or relation.num_edges * math.prod(table.shape[1:]) < switch.LEAST_ELEMENTS:
        return None
    with private.without_overrides():
        ids = keys.detach()
    if not (
        ids.shape == (relation.num_edges,)
        and ids.device == relation.device
        and private.is_plain(table, ids)
        and may_catch(relation)
        and switch.is_in_order(table)
    ):
        return None
    end = end if end is not None and _is_gather(ids, end, relation) else None
    count = len(table) if end is None else len(end.rows)
    if not (len(table) and switch.is_worth_gathering_later(relation, table, count)):
        return None
    if end is not None:
        relation = frozen(relation, end.side)
        of_nodes = own_end(relation, end.rows, end.side).rows
        return defer(relation, Term(end.side, call.replaced(Keys, lambda _: of_nodes).run()))
    if not _pays_by_type(table, relation.num_edges):
        return None
    types = _types_of(relation, ids, count)
    return None if types is None else defer(types, own_end(types, table, "v"))


def _pays_by_type(table: Tensor, num_edges: int) -> bool:
    width = math.prod(table.shape[1:])
    holds_matrices = table.ndim > 2 or width >= _LEAST_MATRIX_SIZE
    if table.is_cpu:  # Other rows gain in backward alone, where torch adds them up slowly.
        return holds_matrices or wants_derivative(table)
    least = _MORE_ON_GPU * switch.LEAST_ELEMENTS * switch.speed_of(table.device)
    return holds_matrices and num_edges * width >= least


def _is_gather(ids: Tensor, end: Term, relation: Layouts) -> bool:
    """Whether `ids` still are what they were gathered from. A GPU is not waited for to compare."""
    if not ids.is_cpu:
        return not private.version(ids)
    return ids.equal(end.rows.index_select(0, relation.coo()[end.side == "v"]))


def _types_of(relation: Layouts, ids: Tensor, count: int) -> Types | None:
    """None unless all `ids` are below `count`, and none is negative. The latest is kept."""
    known: Any = facts_about(ids).get(Types) if ids.is_cuda else relation.private_types
    is_alike = isinstance(known, Types) and known.num_dst == count
    # On a GPU comparing would wait, so a write is only noticed if torch counts it.
    if is_alike and (ids.is_cuda or known.coo()[1].equal(ids)):
        return known
    if not are_known_below(ids, count):
        least, most = torch.stack(ids.aminmax()).tolist()
        if least < 0 or most >= count:
            return None
    with torch.inference_mode(False):
        edges = torch.arange(len(ids), dtype=ids.dtype, device=ids.device)
        own = ids.clone(memory_format=torch.contiguous_format)
        made = Types("coo", edges, own, None, len(ids), count)
    facts_about(ids)[Types] = relation.private_types = made
    return made
