"""Runs a reduce function's torch calls for all degrees at once.

Work within a message or a node runs as it is, on all edges or all nodes. Work along the mailbox's
second dimension goes to `segments`. Any other call raises before it has had an effect.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, handle_torch_function

from edgewise._kernels.torch_private import is_plain
from edgewise.fusion import rowwise
from edgewise.fusion.calls import Call
from edgewise.messages import contractions
from edgewise.messages.mail import NODES, Degree, Mail, NeedsBuckets, Unknown
from edgewise.messages.segments import Segments

_ARITHMETIC = frozenset(" ".join(rowwise.ARITHMETIC.values()).split())
REDUCTIONS = ("sum", "mean", "max", "min", "amax", "amin", "var", "std")
_QUESTIONS = ("__get__", "size", "dim", "t", "__len__")
_LAST_TWO = ({1, 2}, {-1, -2}, {1, -1}, {2, -2})


class Extreme(NamedTuple):
    """What `max` and `min` give along a dimension."""

    values: Mail
    indices: Mail | Unknown


def unobserved(make: Callable[[], Mail]) -> Mail:
    """`make()`, whose own torch calls do not come to the mode."""
    return handle_torch_function(_make, (NODES,), make)


def _make(make: Callable[[], Mail]) -> Mail:
    return make()


class AllDegrees(TorchFunctionMode):
    """While it is entered, torch's calls on this thread come here."""

    def __init__(self, segments: Segments) -> None:
        super().__init__()
        self.segments = segments

    def __torch_function__(
        self,
        func: Callable[..., Any],
        _types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name = rowwise.NAMES.get(func) or getattr(func, "__name__", "")
        call = Call(name, func, tuple(args), kwargs or {})
        mails = call.operands(Mail)
        if func is _make or (name in _QUESTIONS and not mails):
            return call.run()
        if (func not in rowwise.NAMES and name != "expand_as") or rowwise.has_effects(call):
            raise NeedsBuckets(f"it calls {name}")
        if not self._accepts(call.operands(Tensor)):
            raise NeedsBuckets(f"it calls {name} with a subclass of Tensor")
        if mails:
            return self._call(call, mails)
        if degrees := call.operands(Degree):
            return degrees[0].combined(lambda *each: func(*each, **call.kwargs), *args)
        return call.run()

    def _accepts(self, tensors: Sequence[Tensor]) -> bool:
        return is_plain(*tensors)

    def _call(self, call: Call, mails: list[Mail]) -> object:
        segments, first = self.segments, call.args[0] if call.args else None
        has_messages = any(mail.at != "v" for mail in mails)
        is_product = call.name in rowwise.PRODUCTS.split() and call.name != "mm"
        if is_product and has_messages and [mail.ndim for mail in mails] == [3, 3]:
            return contractions.matrix_product(segments, *call.args)
        if any(mail.at == "t" for mail in mails):
            raise NeedsBuckets(f"it calls {call.name} on a transposed mailbox")
        if call.name == "einsum" and has_messages and (parts := rowwise.einsum_parts(call)):
            operands: Sequence[Any] = parts[2]
            if len(operands) == 2 and all(isinstance(each, Mail) for each in operands):
                return contractions.einsum(segments, parts[0], parts[1], operands)
        if call.name in ("view", "reshape", "expand", "expand_as", "repeat"):
            return self._reshaped(call)
        if isinstance(first, Mail) and first.at == "e":
            result = self._along_mailbox(call, first)
            if result is not None:
                return result
        if call.name in _ARITHMETIC and len(mails) == 1:
            call = call.replaced(Degree, lambda d: segments.mail(segments.column(d, mails[0]), "v"))
        return self._rowwise(call)

    def _rowwise(self, call: Call) -> object:
        if len(call.operands(Degree)) + len(call.operands(Unknown)):
            raise NeedsBuckets(f"it passes a size or position to {call.name}")
        mails = call.operands(Mail)
        at = "e" if any(mail.at == "e" for mail in mails) else "v"
        if call.name not in rowwise.BROADCASTING and any(mail.at != at for mail in mails):
            raise NeedsBuckets(f"it calls {call.name} on nodes and messages together")
        tensors = {id(m): m.tensor if m.at == at else self.segments.spread(m.tensor) for m in mails}
        call = call.replaced(Mail, lambda mail: tensors[id(mail)])
        rowed = rowwise.Rowed(list(tensors.values()), 2 if at == "e" else 1)
        # Without a dimension, squeeze would drop that of a bucket with a single node.
        is_vague = call.name == "squeeze" and call.argument(1, "dim") is None
        if is_vague or rowwise.for_any_rows(call, rowed) is None:
            raise NeedsBuckets(f"its call of {call.name} looks across messages or nodes")
        result = call.run()
        if isinstance(result, Tensor):
            return self.segments.mail(result, at)
        parts = tuple(self.segments.mail(part, at) for part in result)
        return Extreme(*parts) if call.name in ("max", "min") else parts

    def _reshaped(self, call: Call) -> object:
        """Its sizes must leave the nodes and the degree to each bucket."""
        degree, mail, sizes = self.segments.degree, call.args[0], list(call.args[1:])
        if call.name == "expand_as":
            call, sizes = call._replace(name="expand", func=Tensor.expand), list(sizes[0].shape)
        elif len(sizes) == 1 and isinstance(sizes[0], (list, tuple)):
            sizes = list(sizes[0])
        if not isinstance(mail, Mail) or call.kwargs:
            raise NeedsBuckets(f"it passes a size to {call.name}")
        same = 1 if call.name == "repeat" else -1
        is_spread = call.name in ("expand", "repeat") and len(sizes) > 1 and sizes[1] is degree
        if is_spread and mail.at == "v":
            mail, sizes[1] = self.segments.mail(self.segments.spread(mail.tensor), "e"), same
        for dim, whole in enumerate([NODES, degree] if mail.at == "e" else [NODES]):
            if sizes[dim] is whole and call.name != "repeat":
                sizes[dim] = mail.tensor.shape[dim]
            elif type(sizes[dim]) is not int or sizes[dim] != same:
                raise NeedsBuckets(f"its call of {call.name} mixes messages or nodes")
        return self._rowwise(call._replace(args=(mail, sizes)))

    def _along_mailbox(self, call: Call, mail: Mail) -> Mail | Extreme | None:
        """The result of a call that works along the second dimension, if there is a kernel."""
        segments = self.segments
        if call.name == "transpose" and mail.ndim == 3 and set(call.args[1:]) in _LAST_TWO:
            return segments.mail(mail.tensor, "t")
        dim = call.argument(1, "dim", "axis")
        dim = dim[0] if isinstance(dim, (list, tuple)) and len(dim) == 1 else dim
        if call.name == "unsqueeze" and mail.ndim == 2 and dim in (1, -2):
            return segments.mail(mail.tensor.unsqueeze(2), "t")
        is_known = call.name in (*REDUCTIONS, "softmax")
        if not is_known or type(dim) is not int or dim not in (1, 1 - mail.ndim):
            return None
        is_spread = call.name in ("var", "std")
        is_narrow = mail.dtype.is_floating_point and mail.dtype.itemsize < 4
        if is_narrow and (is_spread or torch.is_autocast_enabled(mail.device.type)):
            return None  # Torch would work in float32, and might give that.
        options = _options(call)
        if call.name == "softmax":
            is_valid = not options and mail.dtype.is_floating_point
            return segments.mail(segments.softmax(mail.source), "e") if is_valid else None
        keeps = options.pop("keepdim", False)
        correction = options.pop("correction", options.pop("unbiased", 1)) if is_spread else 0
        if options or type(keeps) is not bool:
            return None
        if is_spread:
            result = (segments.deviation if call.name == "std" else segments.variance)(
                mail, correction
            )
        else:
            result = segments.reduction(mail, call.name)
        values = segments.mail(result if keeps else result.squeeze(1), "v")
        return Extreme(values, Unknown()) if call.name in ("max", "min") else values


def _options(call: Call) -> dict[str, Any]:
    """The arguments of a reduction that follow its dimension, by name."""
    names = ("unbiased", "keepdim", "more") if call.name in ("var", "std") else ("keepdim", "more")
    options = {**call.kwargs, **dict(zip(names, call.args[2:], strict=False))}
    ignored = ("dim", "axis", "_stacklevel")
    return {name: v for name, v in options.items() if v is not None and name not in ignored}
