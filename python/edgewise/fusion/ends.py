"""Catches `x[src]` and `x.index_add(0, dst, m)` in a module, with the ids from `g.edges()`.

Neither `x` nor a plain `src` would tell us of that call, so the ids get a class of their own. They
have their usual memory and no gradient, and all that is computed from them is ordinary.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import checkpoints, switch
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import expression_of, gather
from edgewise.fusion.expression import Term
from edgewise.fusion.frozen import frozen_if_known
from edgewise.fusion.indexing import row_index
from edgewise.fusion.lowering import reduced
from edgewise.fusion.stand_in import (
    StandIn,
    concerns_the_object,
    is_making_a_parameter,
)

_ADDS = {torch.index_add: Tensor.add, Tensor.index_add: Tensor.add, Tensor.index_add_: Tensor.add_}
_RESHAPING = ("__set__", "set_", "resize_", "resize_as_", "squeeze_", "unsqueeze_", "as_strided_")
_MOST_FRAMES = 8
_MODULE_GLOBALS = vars(torch.nn.modules.module)


class Ends(StandIn):
    """The source (`side` "u") or destination ("v") of each edge of `relation`."""

    relation: Layouts
    side: str
    run: checkpoints.Run | None
    is_reshaped = False

    @staticmethod
    def from_python(call: Call, _types: Sequence[type]) -> object:
        if isinstance(ends := row_index(call), Ends) and _may_defer(call.args[0], ends):
            return gather(ends.relation, call.args[0], ends.side)
        if call.func in _ADDS and (result := _summed(call)) is not None:
            return result
        found = call.operands(Ends)
        is_own = bool(found and call.args) and call.args[0] is found[0]
        if not found or (is_own and concerns_the_object(call.name)):
            with private.without_overrides(), private.without_dispatch():
                result = call.run()
                if is_own and call.name in _RESHAPING:
                    found[0].numbers, found[0].is_reshaped = found[0].data, True
                return result
        if is_own and call.name == "detach" and is_making_a_parameter():
            return _marked(found[0].numbers, found[0].relation, found[0].side)
        result = call.replaced(Ends, lambda each: each.numbers).run()
        return found[0] if call.func is Tensor.long and result is found[0].numbers else result


def ends_of(relation: Layouts) -> tuple[Tensor, Tensor]:
    """`relation.coo()`, marked as such if the caller is a user's module and the graph is large."""
    src, dst = relation.coo()
    if private.is_dynamo_tracing():
        return src, dst
    least = switch.LEAST_EDGES_TO_CATCH * switch.speed_of(relation.device)
    if not switch.has_edges(relation, least):
        return src, dst
    if not (_is_called_by_a_module() and "coo" in relation.formats and switch.may_fuse(relation)):
        return src, dst
    return _marked(src, relation, "u"), _marked(dst, relation, "v")


def _marked(ids: Tensor, relation: Layouts, side: str) -> Ends:
    with (
        private.without_overrides(),
        private.without_dispatch(),
        torch.inference_mode(ids.is_inference()),
    ):
        ends = private.tensor_without_memory(Ends, ids, ids.device)
        ends.data = ids
    ends.numbers, ends.relation, ends.side = ids, relation, side
    ends.run = checkpoints.current_run()
    return ends


def _is_called_by_a_module() -> bool:
    """Elsewhere the ids mostly go into new graphs, files and other libraries."""
    caller = sys._getframe(3)  # noqa: SLF001
    if caller.f_globals.get("__name__", "").startswith("edgewise."):
        return False
    for _ in range(_MOST_FRAMES):
        if caller.f_globals is _MODULE_GLOBALS:
            return True
        if caller.f_back is None:
            break
        caller = caller.f_back
    # When a checkpoint runs its function again, the module that called it is long gone.
    return checkpoints.current_run() is not None


def _summed(call: Call) -> Tensor | None:
    """The result of `total.index_add(0, dst, messages)`, if the messages are deferred."""
    if len(call.args) != 4 or call.kwargs:
        return None
    total, dim, ends, messages = call.args
    if not (isinstance(ends, Ends) and ends.side == "v" and _is_intact(ends)):
        return None
    relation = frozen_if_known(ends.relation, "v")
    found = expression_of(messages, relation)
    if found is None or type(dim) is not int or dim != 0 or not private.is_plain(total):
        return None
    expected = (relation.num_dst, *found.row_shape), found.dtype, relation.device, torch.strided
    if (total.shape, total.dtype, total.device, total.layout) != expected:
        return None
    return _ADDS[call.func](total, reduced(relation, Term("e", messages), "sum", call.name))


def _may_defer(rows: Tensor, ends: Ends) -> bool:
    return (
        _is_intact(ends)
        and private.is_plain(rows)
        and rows.shape[:1] == (ends.relation.count(ends.side),)
        and switch.is_worth_deferring(ends.relation, rows, ends.side)
        and switch.is_in_order(rows)
    )


def _is_intact(ends: Ends) -> bool:
    """Whether the ids may be taken for those of the relation."""
    if ends.is_reshaped or ends.run is not checkpoints.current_run():
        return False
    # On a GPU, a write is only noticed if torch counts it on the graph's own tensor.
    with private.without_overrides(), private.without_dispatch():
        return ends.numbers.is_cpu or not private.version(ends)
