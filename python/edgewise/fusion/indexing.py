"""The ways in which a program asks torch for some rows of a tensor."""

from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.fusion.calls import Call

_Ids = TypeVar("_Ids", bound=Tensor)
_SELECTS = (torch.index_select, Tensor.index_select)
_PLAIN_EMBEDDING = {
    "padding_idx": None,
    "max_norm": None,
    "scale_grad_by_freq": False,
    "sparse": False,
}


def row_index(call: Call) -> object:
    """The `ids` of `x[ids]`, `x[ids, :]` or `x.index_select(0, ids)`, or else None."""
    index = None
    if call.func is Tensor.__getitem__:
        index = call.args[1]
        if type(index) is tuple and len(index) == 1:
            index = index[0]
        elif type(index) is tuple and len(index) == 2 and call.args[0].ndim > 1:
            is_whole = index[1] is ... or (type(index[1]) is slice and index[1] == slice(None))
            index = index[0] if is_whole else None
    elif call.func in _SELECTS and call.args and "out" not in call.kwargs:
        index = call.argument(2, "index") if call.argument(1, "dim") == 0 else None
    return index


def table_and_ids(call: Call, kind: type[_Ids]) -> tuple[Tensor, _Ids] | None:
    """The operands of a call with a `row_index`, or of a plain embedding, by ids of this `kind`."""
    if call.func is F.embedding:
        is_plain = all(call.kwargs.get(name, ...) is v for name, v in _PLAIN_EMBEDDING.items())
        ids, table = call.args if is_plain and len(call.args) == 2 else (None, None)
        table = table if isinstance(table, Tensor) and table.ndim == 2 else None
    else:
        table, ids = next(iter(call.args), None), row_index(call)
    return (table, ids) if isinstance(table, Tensor) and isinstance(ids, kind) else None
