"""Notices a network that starts from a feature of the edges, so that it can run in tiles too.

For the length of an edge function, the feature is of a class of its own and otherwise unchanged.
It goes back to `Tensor` as soon as anything but a large linear map is asked of it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import rowwise, switch, tiling
from edgewise.fusion.calls import Call
from edgewise.fusion.deferred import defer
from edgewise.fusion.frozen import frozen
from edgewise.fusion.site import Site
from edgewise.fusion.stand_in import QUESTIONS, Relabelled

# Few networks are wider than this, so on fewer edges nothing is large enough for tiles.
_WIDEST = 1024


class Start(Relabelled):
    """A feature of the edges of `edgewise_relation`."""

    edgewise_relation: Layouts
    goes_first = True

    @staticmethod
    def from_python(call: Call, types: Sequence[type]) -> object:
        operands = call.operands(Start)
        if call.func in QUESTIONS or not operands or private.is_compiler_running():
            with private.without_overrides():
                return call.run()
        relation = getattr(operands[0], "edgewise_relation", None)  # Threads may share it.
        is_linear = call.func is F.linear and all(kind in (Start, Tensor) for kind in types)
        if is_linear and relation is not None and may_start(relation):
            with private.without_overrides():
                if (result := _in_tiles(relation, call)) is not None:
                    return result
        for operand in operands:
            Start.ordinary(operand, call.name)
        return call.run()


def may_start(relation: Layouts) -> bool:
    """Whether a network on these edges might run in tiles."""
    is_cpu = relation.device.type == "cpu"
    least = switch.LEAST_TILED_ELEMENTS if is_cpu else switch.LEAST_TILED_ELEMENTS_ON_GPU
    return switch.may_watch(relation, least // _WIDEST)


@contextlib.contextmanager
def watching(relation: Layouts, features: Iterable[object]) -> Iterator[None]:
    """Inside, a large linear map of one of these features is deferred. Ask `may_start` first."""
    marked: list[Start] = []
    for feature in features:
        if type(feature) is Tensor and feature.ndim == 2 and len(feature) == relation.num_edges:
            vars(feature)["edgewise_relation"], feature.__class__ = relation, Start
            marked.append(feature)  # type: ignore[arg-type]
    try:
        yield
    finally:
        for start in marked:
            if type(start) is Start:
                start.ordinary("")


def _in_tiles(relation: Layouts, call: Call) -> Tensor | None:
    rows, weight, bias = call.argument(0), call.argument(1, "weight"), call.argument(2, "bias")
    if not isinstance(weight, Tensor) or not private.is_plain(weight, bias):
        return None
    # The tiles own a copy of the feature, which must not be larger than what they spare.
    if weight.ndim != 2 or not rows.shape[1] <= len(weight):
        return None
    if not tiling.is_large(relation, [len(weight)]) or not switch.is_in_order(rows):
        return None
    if not switch.callers_take_deferred():
        return None
    if not (weight.layout == rows.layout == torch.strided and private.is_plain(rows.data)):
        return None
    relation = frozen(relation, "")
    if (tiled := tiling.step(Site(relation, call, {}, rowwise.Rowed([rows])))) is None:
        return None
    if tracing.active:
        tracing.note_fusion("fused", f"linear of e gives {tiled}")
    return defer(relation, tiled)
