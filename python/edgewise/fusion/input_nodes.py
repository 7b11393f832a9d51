"""Follows a minibatch's input nodes to `features[input_nodes]`, which gets the faster gather.

On the CPU, torch copies such rows one number at a time, and is slow to write an embedding's
gradient. The ids are an ordinary tensor in all but their class, and go back to `Tensor` when
anything else is asked of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import get_worker_info

from edgewise._kernels import torch_private as private
from edgewise._kernels.backend import FLOATS
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.op import wants_derivative
from edgewise._kernels.sampling.gather import gather_rows
from edgewise.fusion import switch
from edgewise.fusion.calls import Call
from edgewise.fusion.expression import Term
from edgewise.fusion.indexing import table_and_ids
from edgewise.fusion.stand_in import AsTensor, Relabelled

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
        ids, found = operands[0], table_and_ids(call, Tensor)
        if found is not None and found[1] is ids and _fits(*found):
            rows = _rows_of(*found)
            _follow(ids)  # for the next feature
            return rows
        result = call.run()
        return _follow(ids) if call.func in _CONVERSIONS and result is ids else result


def followed_ids(ids: Tensor) -> Tensor:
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
    return _follow(ids.detach()) if is_worth_it else ids


def with_input_nodes_followed(batch: Any) -> Any:
    """A minibatch with `followed_ids` of its first item, or of that for each type."""
    if type(batch) is not tuple or not batch:
        return batch
    first, *others = batch
    if type(first) is dict:
        return {key: followed_ids(ids) for key, ids in first.items()}, *others
    return followed_ids(first), *others


def _follow(ids: Tensor) -> Tensor:
    ids.__class__ = InputNodes
    return ids


def _rows_of(features: Tensor, ids: Tensor) -> Tensor:
    least = max(switch.LEAST_ELEMENTS_OF_TABLE, len(features) * switch.LEAST_WIDTH_OF_TABLE)
    if not (features.numel() >= least and features.dtype in FLOATS and wants_derivative(features)):
        return gather_rows(features, ids)
    # The gradient is then our sum, which writes each row once, to huge pages.
    places = torch.arange(len(ids), dtype=ids.dtype)
    relation = Layouts("coo", ids.clone(), places, None, len(features), len(ids))
    return Term("u", features).compute(relation)


def _fits(features: Tensor, ids: Tensor) -> bool:
    """Whether a gather gives what indexing would. Torch wraps negative ids, and names bad ones."""
    if not (
        private.is_plain(features, ids)
        and features.is_cpu
        and features.ndim > 1
        and ids.ndim == 1
        and features.is_contiguous()
        # A checkpoint may find the ids ordinary when it runs again.
        and not private.has_saved_tensor_hooks()
    ):
        return False
    lowest, highest = ids.aminmax()
    return 0 <= int(lowest) <= int(highest) < features.shape[0]
