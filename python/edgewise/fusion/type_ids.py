"""Catches `weight[edges.data["type"]]` in an edge function, which would copy a matrix per edge.

`weight` would not tell us of that call, so the edges' integer features get a class of their own for
the length of the function. The result is deferred as a gather on another relation, from each edge
to its type. Row-wise work on it then runs on the types, and `typed_products` takes its products.
"""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.facts import are_known_below, facts_about
from edgewise._kernels.layouts import Layouts
from edgewise.features.mappings import FeatureMapping
from edgewise.fusion import switch
from edgewise.fusion.calls import Call, spellings
from edgewise.fusion.deferred import defer
from edgewise.fusion.ends import row_index
from edgewise.fusion.expression import own_end
from edgewise.fusion.stand_in import QUESTIONS, Relabelled

_ID_TYPES = (torch.int32, torch.int64)
_RESPELLINGS = spellings(["long", "int", "to", "squeeze", "flatten", "view", "reshape"])
_PLAIN_EMBEDDING = {
    "padding_idx": None,
    "max_norm": None,
    "scale_grad_by_freq": False,
    "sparse": False,
}


class Types(Layouts):
    """The relation from each edge to its type, in ids that no program has seen."""


class TypeIds(Relabelled):
    """An integer for each edge of `edgewise_relation`."""

    edgewise_relation: Layouts
    edgewise_marked: list[TypeIds]  # all that lose this class when the edge function ends
    goes_first = True

    @staticmethod
    def from_python(call: Call, types: Sequence[type]) -> object:
        operands = call.operands(TypeIds)
        if call.func in QUESTIONS or not operands or private.is_compiler_running():
            with private.without_overrides():
                return call.run()
        own = dict(vars(operands[0]))  # Threads may share it.
        is_ours = "edgewise_marked" in own and all(kind in (TypeIds, Tensor) for kind in types)
        if is_ours and (found := _table_of(call)) is not None:
            gathered = _deferred(own["edgewise_relation"], *found)
            with private.without_overrides():
                return call.run() if gathered is None else gathered
        if is_ours and call.func in _RESPELLINGS:
            with private.without_overrides():
                result = call.run()
            _mark(result, own["edgewise_relation"], own["edgewise_marked"])
            return result
        for operand in operands:
            TypeIds.ordinary(operand, call.name)
        return call.run()

    def ordinary(self, cause: str) -> Tensor:
        vars(self).pop("edgewise_marked", None)
        return Relabelled.ordinary(self, cause)


def may_catch(relation: Layouts) -> bool:
    """Whether to watch the integer features of these edges."""
    return (
        not private.is_dynamo_tracing()
        and switch.has_edges(relation, switch.LEAST_TYPED_EDGES)
        and switch.may_fuse(relation)
        # A checkpoint may find the feature in another state when it runs again.
        and not private.has_saved_tensor_hooks()
    )


class Watched(FeatureMapping[str, Tensor]):
    """The `features` of the edges of `relation`, for one edge function. Ask `may_catch` first."""

    def __init__(self, relation: Layouts, features: MutableMapping[str, Tensor]) -> None:
        self._relation: Layouts | None = relation
        self._features = features
        self._marked: list[TypeIds] = []

    def __enter__(self) -> Watched:
        return self

    def __exit__(self, *_: object) -> None:
        self._relation = None
        for ids in self._marked:
            if type(ids) is TypeIds:
                ids.ordinary("")

    def __getitem__(self, name: str) -> Tensor:
        feature = self._features[name]
        # The function may call one that is compiled.
        if not private.is_dynamo_tracing() and self._relation is not None:
            _mark(feature, self._relation, self._marked)
        return feature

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


def _mark(ids: object, relation: Layouts, marked: list[TypeIds]) -> None:
    if type(ids) is Tensor and ids.dtype in _ID_TYPES and ids.numel() == relation.num_edges:
        vars(ids).update(edgewise_relation=relation, edgewise_marked=marked)
        marked.append(ids)  # type: ignore[arg-type]
        ids.__class__ = TypeIds


def _table_of(call: Call) -> tuple[Tensor, TypeIds] | None:
    """The operands of `table[ids]`, of `index_select` like it, or of a plain embedding."""
    if call.func is F.embedding:
        is_plain = all(call.kwargs.get(name, ...) is v for name, v in _PLAIN_EMBEDDING.items())
        ids, table = call.args if is_plain and len(call.args) == 2 else (None, None)
        table = table if isinstance(table, Tensor) and table.ndim == 2 else None
    else:
        table, ids = next(iter(call.args), None), row_index(call)
    return (table, ids) if isinstance(table, Tensor) and isinstance(ids, TypeIds) else None


def _deferred(relation: Layouts, table: Tensor, marked: TypeIds) -> Tensor | None:
    """`table[marked]`, if it pays to defer that."""
    with private.without_overrides():
        ids = marked.detach()
    if not (
        ids.shape == (relation.num_edges,)
        and ids.device == relation.device
        and private.is_plain(table, ids)
        and table.ndim > 1
        and may_catch(relation)
        and switch.is_worth_gathering_later(relation, table, len(table))
        and switch.is_in_order(table)
    ):
        return None
    types = _types_of(relation, ids, len(table))
    return None if types is None else defer(types, own_end(types, table, "v"))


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
