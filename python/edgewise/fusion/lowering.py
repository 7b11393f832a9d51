"""Where built-in messages and reductions meet deferred tensors."""

from functools import partial

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import linear
from edgewise._kernels.op import wants_derivative
from edgewise.fusion import routes, starts, switch, tiling
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import Deferred, changing, defer, expression_of, long_route, store
from edgewise.fusion.expression import Concat, Pair, Term, own_end, reduce
from edgewise.fusion.followed import follow
from edgewise.fusion.frozen import Frozen, frozen, frozen_if_known
from edgewise.fusion.stand_in import stored
from edgewise.fusion.tiles import Tiled


def reduced(
    relation: Layouts, message: Term | Pair, reducer: str, caller: str, is_last_use: bool = False
) -> Tensor:
    """The `reducer` of each node's messages. A deferred message is not stored on the way.

    One that is computed in tiles is stored as well, unless the hint `is_last_use` says that
    nothing else is likely to read it.
    """
    if type(message) is Term and message.side == "e" and _may_have_deferred(relation):
        # Stored messages go to the private copy too, so that all of backward sees the same ids.
        relation = frozen_if_known(relation, "v")
        with changing:
            result = _reduce_deferred(relation, message.rows, reducer, is_last_use)
        if result is not None:
            return result
    return reduce(relation, _of_stored(message, caller), reducer)


def _may_have_deferred(relation: Layouts) -> bool:
    if private.is_dynamo_tracing():  # A compiled program must not depend on it.
        return False
    has_copy = relation.private_copy is not None or type(relation) is Frozen
    return has_copy and relation.is_plain()


def _reduce_deferred(
    relation: Layouts, messages: Tensor, reducer: str, is_last_use: bool
) -> Tensor | None:
    found, is_extreme = expression_of(messages, relation), reducer in ("max", "min")
    if found is None or not isinstance(messages, Deferred):
        return None
    if isinstance(found, Tiled):
        is_sole_reader = found is messages.memory.expression and found.is_kept is None
        # A GPU would add the tiles' rows in another order each time.
        if is_extreme or not (is_last_use or is_sole_reader) or relation.device.type != "cpu":
            return None
    elif is_extreme and not _has_same_winners(found):
        return None
    if tracing.active:
        tracing.note_fusion("fused", f"{reducer} of {found} onto the nodes")
    call = Call(reducer, partial(_reduce_stored, relation, reducer), (messages,), {})
    with private.without_overrides():
        long = long_route(call)
        if isinstance(found, Tiled):
            if long is not None:
                long = long._replace(values=[routes.term_of_sum(long.values[0])])
            return routes.computed(_reduce_tiles(messages, found, reducer, is_last_use), long)
        return routes.computed(reduce(relation, found, reducer), long)


def _reduce_tiles(messages: Deferred, tiled: Tiled, reducer: str, is_last_use: bool) -> Tensor:
    """A sum or mean. A linear map at the end of the tiles runs after it, on the nodes."""
    memory, (_, weight, bias) = messages.memory, tiled.summand()
    relation, port = memory.relation, memory.sum_port
    if port is None or tiled is not memory.expression:
        port = tiled.ports(relation)[1]
    total = routes.alias(partial(tiled.summed, relation, not is_last_use), port)
    if not is_last_use:
        store(messages, "a later use")
    if weight is not None:
        with torch.autocast(relation.device.type, enabled=False):
            total = linear(total, weight)
    if bias is not None:
        total = torch.addcmul(total, relation.degrees("v").unsqueeze(1).to(total.dtype), bias)
    if reducer == "sum":
        return total
    return total * relation.degree_power("v", -1.0, total.dtype).view(-1, *[1] * (total.ndim - 1))


def _has_same_winners(message: Term | Pair | Concat) -> bool:
    """Whether the kernel for extremes gives the gradients that the stored messages would."""
    if isinstance(message, Concat):
        return all(map(_has_same_winners, message.parts))
    if isinstance(message, Term) or not wants_derivative(*message.leaves):
        return True
    if message.dtype.itemsize < 4:  # It compares before rounding, which would make ties.
        return False
    if message.combine in ("add", "sub"):
        return True
    if not message.lhs.rows.is_cpu:  # Looking at the numbers would wait for the device.
        return False
    # It skips the messages that lose, where 0 times a factor that is not finite gives NaN.
    lhs, rhs = (leaf.detach() for leaf in message.leaves)
    return bool((lhs.sum() + (rhs if message.combine == "mul" else 1 / rhs).sum()).isfinite())


def computed(relation: Layouts, message: Term | Pair, caller: str) -> Tensor:
    """The message of each edge, in memory."""
    return _of_stored(message, caller).compute(relation)


def maybe_deferred(relation: Layouts, message: Term | Pair, caller: str) -> Tensor:
    """The message of each edge. A large one is deferred, for its user to absorb."""
    message = _of_stored(message, caller)
    if isinstance(message, Term):
        terms = [message]
    elif message.combine == "mul" or _suits_tiles(relation, message):
        terms = [message.lhs, message.rhs]
    else:
        result = message.compute(relation)
        return follow(result) if message.combine == "add" else result
    for term in terms:
        if term.side != "e" and switch.is_worth_deferring(relation, term.rows, term.side):
            break
    else:
        return message.compute(relation)
    for term in terms:
        is_large = len(term.rows) >= relation.num_edges and term.row_shape == message.row_shape
        if is_large or not private.is_plain(
            term.rows
        ):  # Owning it would cost what deferring saves.
            return message.compute(relation)
    relation = frozen(relation, "".join(term.side for term in terms))
    owned = [
        Term("e", term.rows.clone())
        if term.side == "e"
        else own_end(relation, term.rows, term.side)
        for term in terms
    ]
    return defer(relation, owned[0] if isinstance(message, Term) else Pair(message.combine, *owned))


def _suits_tiles(relation: Layouts, pair: Pair) -> bool:
    if pair.combine not in ("add", "sub") or not starts.may_start(relation):
        return False
    return tiling.is_large(relation, pair.row_shape)


def _reduce_stored(relation: Layouts, reducer: str, messages: Tensor) -> Tensor:
    return reduce(relation, Term("e", stored(messages, reducer)), reducer)


def _of_stored(message: Term | Pair, caller: str) -> Term | Pair:
    if isinstance(message, Term):
        rows = message.rows
        return message if type(rows) is Tensor else Term(message.side, stored(rows, caller))
    lhs, rhs = message.lhs, message.rhs
    if type(lhs.rows) is Tensor is type(rhs.rows):
        return message
    return Pair(message.combine, *(Term(t.side, stored(t.rows, caller)) for t in (lhs, rhs)))
