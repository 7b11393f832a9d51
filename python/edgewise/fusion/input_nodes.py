"""Follows a minibatch's input nodes to `features[input_nodes]`, which gets the faster gather.

On the CPU, torch copies such rows one number at a time. The ids are an ordinary tensor in all but
their class, and go back to `Tensor` when anything else is asked of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.utils.data import get_worker_info

from edgewise._kernels import torch_private as private
from edgewise._kernels.sampling.gather import gather_rows
from edgewise.fusion import switch
from edgewise.fusion.calls import Call
from edgewise.fusion.stand_in import AsTensor, Relabelled

_Value = TypeVar("_Value")
# Programs that also run on a GPU call these, which then give the same tensor.
_CONVERSIONS = (Tensor.to, Tensor.cpu, Tensor.long)


class InputNodes(Relabelled, metaclass=AsTensor):
    """Many ids of a block's nodes, or from a loader."""

    goes_first = True

    @staticmethod
    def from_python(call: Call, _types: Sequence[type]) -> object:
        operands = [each for each in call.operands(Relabelled) if type(each) is InputNodes]
        if not operands or private.is_compiler_running():
            with private.without_overrides():
                return call.run()
        for operand in operands:
            InputNodes.ordinary(operand, call.name)
        ids = operands[0]
        if _asks_for_rows(call, ids) and _fits(call.args[0], ids):
            rows = gather_rows(call.args[0], ids)
            _follow(ids)  # for the next feature
            return rows
        result = call.run()
        return _follow(ids) if call.func in _CONVERSIONS and result is ids else result


def followed_ids(ids: _Value) -> _Value:
    """If these are many ids, another tensor on their memory, which is followed from now on."""
    is_worth_it = (
        not private.is_tracing()
        and type(ids) is Tensor
        and ids.numel() >= switch.LEAST_INPUT_NODES
        and ids.is_cpu
        and ids.dtype in (torch.int32, torch.int64)
        and private.is_plain(ids)
        and switch.is_enabled()
        and get_worker_info() is None  # Ordinary tensors are sent faster.
    )
    return _follow(cast(Tensor, ids).detach()) if is_worth_it else ids


def with_input_nodes_followed(batch: Any) -> Any:
    """A minibatch with `followed_ids` of its first item, or of that for each type."""
    if type(batch) is not tuple or not batch:
        return batch
    first, *others = batch
    if type(first) is dict:
        return {key: followed_ids(ids) for key, ids in first.items()}, *others
    return followed_ids(first), *others


def _follow(ids: Tensor) -> Any:
    ids.__class__ = InputNodes
    return ids


def _asks_for_rows(call: Call, ids: Tensor) -> bool:
    """Whether it is `features[ids]`. Older torch wraps the index in a tuple."""
    if call.func is not Tensor.__getitem__:
        return False
    index = call.args[1]
    return index is ids or (type(index) is tuple and len(index) == 1 and index[0] is ids)


def _fits(features: Tensor, ids: Tensor) -> bool:
    """Whether a gather gives what indexing would. Torch wraps negative ids, and names bad ones."""
    if not (
        private.is_plain(features, ids)
        and features.is_cpu
        and features.ndim > 1
        and ids.ndim == 1
        and features.is_contiguous()
    ):
        return False
    lowest, highest = ids.aminmax()
    return 0 <= int(lowest) <= int(highest) < features.shape[0]
