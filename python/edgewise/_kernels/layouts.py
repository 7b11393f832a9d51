"""One relation's edges, and the formats and plans derived from them."""

import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from edgewise._kernels import convert, tracing, validate
from edgewise._kernels.backend import (
    FORMAT_CODES,
    WIDE_FLOATS,
    accumulator,
    context,
    converts_natively,
    core,
    has_kernels_for,
)
from edgewise._kernels.devices import is_capturing, may_keep_results
from edgewise._kernels.recorded import call_op
from edgewise._kernels.refusals import check_traceable, forbid_tracing, run_uncompiled
from edgewise._kernels.torch_private import is_dynamo_tracing, is_plain, is_tracing
from edgewise.errors import DGLError

_T = TypeVar("_T")

GROUPED_BY = {"u": "csr", "v": "csc"}


class Compressed(NamedTuple):
    """CSR or CSC. `edge_ids` is None when the edges are already in id order."""

    indptr: Tensor
    indices: Tensor
    edge_ids: Tensor | None


class CompactRows(NamedTuple):
    """CSR or CSC in int32, for the CPU's message kernels and samplers. See compact_rows.py."""

    indptr: Tensor
    indices: Tensor
    edge_ids: Tensor | None  # None until a kernel reads them
    order: Tensor | None = None  # the node of each row, if that is not the row's number


# A WeakValueDictionary would cost a small graph more than the rest of making it.
_Index = dict[int, "weakref.ref[Layouts]"]
_by_anchor: _Index = {}
# Some versions of torch detach a compiled function's inputs, which makes new tensor objects.
_by_address: _Index = {}


class Layouts:
    """Immutable edges in the format `layout`, with a cache of the other `allowed` formats.

    For "coo", `first` and `second` are the sources and destinations; for "csr" and "csc" they are
    indptr and indices. All tensors are contiguous and share one integer type and device.

    Torch's tracers and transforms see only those tensors (`flatten`). A kernel that really runs
    finds this object again from them (`unflatten`) and fills the cache then. So a compiled program
    does not depend on what is cached, and the cache never holds a traced tensor.
    """

    # The formats that were converted from another, whose rows list their edges in id order.
    made_here: frozenset[str] = frozenset()
    # By format: what kernels read in place of one that is not made, or its rows in another order.
    compact: Mapping[str, CompactRows] = MappingProxyType({})
    # On a GPU: for the formats of which the host knows it, a bound on the edges of a row.
    longest_rows: Mapping[str, int] = MappingProxyType({})
    # On a GPU: the formats of which the host knows that they list the edges in id order.
    in_id_order: frozenset[str] = frozenset()
    # What keeps host memory pinned for as long as this lives.
    pins: tuple[object, ...] = ()
    # Whether a sum onto the sources has tried to do without CSR. The next one makes it.
    skipped_sort = False
    # How many more numbers other sums may add up before they sort the edges. See unsorted.py.
    unsorted_terms = 0
    # The result of `as_inputs`, once it has been asked for.
    _inputs: tuple[Tensor, Tensor] | None = None
    # The inputs whose lengths stand for `sizes`.
    sized_inputs: tuple[Tensor, ...] = ()
    # The same edges in ids that no program can write to, once fusion has needed that.
    private_copy: "Layouts | None" = None
    # From each edge to its type, by the integer feature that fusion last gathered with.
    private_types: "Layouts | None" = None

    def __init__(
        self,
        layout: str,
        first: Tensor,
        second: Tensor,
        edge_ids: Tensor | None,
        num_src: int,
        num_dst: int,
        allowed: Sequence[str] = tuple(FORMAT_CODES),
        are_plain: bool = False,  # if the caller knows that `is_plain` holds for the tensors
    ) -> None:
        self.layout = layout
        self.num_src = num_src
        self.num_dst = num_dst
        self.num_edges = second.shape[0]
        self.sizes = (num_src, num_dst, self.num_edges)
        self.idtype = second.dtype
        self.device = second.device
        self.allowed = allowed
        self.formats: dict[str, Any] = {
            layout: (first, second) if layout == "coo" else Compressed(first, second, edge_ids)
        }
        self.plans: dict[str, Tensor] = {}
        self.large_gathers = 0  # ops so far that a better order of the rows would have sped up
        self.reaches_all = False  # whether every destination is known to have an edge
        self.has_plain_ids = are_plain or is_plain(first, second, edge_ids)
        if self.has_plain_ids:
            # A tensor object of our own, since several graphs may be made from the same one.
            first = first.detach()
            self._be_found_from(first)
        self._stored = (first, second, edge_ids)

    def _be_found_from(self, anchor: Tensor) -> None:
        """Each entry removes itself when this object dies, unless another has replaced it."""
        key, address = id(anchor), anchor.data_ptr()
        _by_anchor[key] = weakref.ref(self, functools.partial(_by_anchor.pop, key))
        _by_address[address] = weakref.ref(self, functools.partial(_by_address.pop, address))

    def flatten(self) -> tuple[Any, ...]:
        """The arguments with which every op's schema begins."""
        if self._inputs is not None:
            if is_dynamo_tracing():
                # Strict export in older torch makes constants of our sizes. Comparing them with
                # the inputs' has it refuse other sizes, which would get a wrong answer.
                for rows, size in zip(self.sized_inputs, self.sizes):  # noqa: B905
                    if rows.shape[0] != size:
                        raise DGLError("The graph's tensors were resized in place.")
            return ("coo", *self._inputs, None, self.num_src, self.num_dst)
        return (self.layout, *self._stored, self.num_src, self.num_dst)

    def as_inputs(self) -> tuple[Tensor, Tensor]:
        """(sources, destinations) as a program's inputs, which ops are given from now on.

        They are objects of their own, since a tracer tells its inputs by their identity.
        """
        if self._inputs is None:
            src, dst = (ids.detach() for ids in self.real_format("coo")[:2])
            self._be_found_from(src)
            self._inputs = src, dst
        return self._inputs

    @staticmethod
    def unflatten(flat: Sequence[Any], check_for: str | None = None) -> "Layouts":
        """The object that `flat` came from, or else a new one, validated if a caller is named."""
        entry = _by_anchor.get(id(flat[1]))
        if entry is None and is_plain(flat[1]):
            entry = _by_address.get(flat[1].data_ptr())
        found = None if entry is None else entry()
        if found is not None and (flat[4], flat[5]) == (found.num_src, found.num_dst):
            own = found.flatten()
            if flat[0] == own[0] and all(map(_has_address, flat[1:4], own[1:4])):
                return found
        arguments: list[Any] = [a.contiguous() if isinstance(a, Tensor) else a for a in flat]
        made = Layouts(*arguments)
        if check_for is not None:
            made.has_plain_ids = True
            if not is_capturing(made.device):
                made.validate(check_for)
        return made

    def validate(self, caller: str) -> None:
        """Raises DGLError unless the stored tensors describe a graph of this size."""
        if is_tracing() and not self.has_plain_ids:
            return  # The values are unknown. They are checked when a kernel receives them.
        first, second, edge_ids = self._stored
        if self.layout == "coo":
            if first.shape[0] != second.shape[0]:
                raise DGLError(
                    f"{caller}: the sources have length {len(first)} "
                    f"but the destinations have length {len(second)}."
                )
            validate.check_range(first, self.num_src, "src", caller)
        else:
            rows = self.num_src if self.layout == "csr" else self.num_dst
            validate.check_indptr(first, rows, self.num_edges, caller)
        if self.layout == "csc":
            validate.check_range(second, self.num_src, "src", caller)
        else:
            validate.check_range(second, self.num_dst, "dst", caller)
        if edge_ids is not None:
            validate.check_edge_ids(edge_ids, self.num_edges, caller)

    def count(self, target: str) -> int:
        """The number of sources ("u"), destinations ("v") or edges ("e")."""
        if target == "e":
            return self.num_edges
        return self.num_src if target == "u" else self.num_dst

    def held(self) -> Iterator[tuple[str, str, Tensor]]:
        """Every tensor that this keeps alive, as ("format" or "plan", its name, the tensor)."""
        for name, tensors in self.formats.items():
            yield from (("format", name, tensor) for tensor in tensors if tensor is not None)
        yield from (("plan", name, tensor) for name, tensor in self.plans.items())
        for copy in filter(None, (self.private_copy, self.private_types)):
            yield from (("plan", "copy for fusion", part[2]) for part in copy.held())
        for name, rows in self.compact.items():
            label = ("plan", f"{name} in node order") if name in self.formats else ("format", name)
            yield from ((*label, tensor) for tensor in rows if tensor is not None)

    def made(self) -> set[str]:
        """The formats that exist, in full or as compact rows."""
        return {*self.formats, *self.compact}

    @property
    def origin(self) -> str:
        """The format that others are converted from."""
        return "coo" if "coo" in self.formats else self.layout

    def is_plain(self, *values: object) -> bool:
        """Whether a kernel may be called directly on this structure and these arguments."""
        return is_plain(*values) and self.has_plain_ids

    def coo(self) -> tuple[Tensor, Tensor]:
        """(sources, destinations) in edge-id order."""
        arrays = self._format("coo")
        return arrays[0], arrays[1]

    def csr(self) -> Compressed:
        return Compressed(*self._format("csr"))

    def csc(self) -> Compressed:
        return Compressed(*self._format("csc"))

    def degrees(self, side: str) -> Tensor:
        """Out-degrees ("u") or in-degrees ("v"). The tensor is shared: do not change it."""
        if not self.is_plain():
            if not self.has_plain_ids:
                check_traceable()
            return call_op(torch.ops.edgewise.degrees.default, *self.flatten(), side)
        return self.real_degrees(side)

    def degree_power(self, side: str, power: float, dtype: torch.dtype) -> Tensor:
        """max(degree, 1) ** power, as a column. The tensor is shared: do not change it."""
        if self.is_plain():
            name = f"degrees of {side} ** {power}, {dtype}"
            return self.real_plan(name, lambda: self._real_power(side, power, dtype))
        return _power(self.degrees(side), power, dtype)

    def _format(self, name: str) -> Any:
        if is_plain() and self.has_plain_ids:
            return (not tracing.active and self.formats.get(name)) or self.real_format(name)
        if not self.has_plain_ids:
            check_traceable()
        if name == "coo" and self._inputs is not None:
            return self._inputs
        if name == self.layout and self._inputs is None:
            return self._stored if is_tracing() else self.formats[name]
        return call_op(torch.ops.edgewise.convert.default, *self.flatten(), name)

    # The rest is for kernels, which see real tensors.

    def real_format(self, name: str) -> Any:
        """The format's tensors. One that is not allowed is made for this use alone."""
        if not self.has_plain_ids:
            forbid_tracing()
        arrays = self.formats.get(name)
        if arrays is None:
            arrays = outside_inference_mode(self._convert, name)
            if name in self.allowed and may_keep_results(self.device):
                arrays = self.formats.setdefault(name, arrays)
                self.made_here |= {name}
                if name in self.compact:
                    self._drop_what_repeats(name)
        if tracing.active:
            tracing.note_format(name)
        return arrays

    def _drop_what_repeats(self, name: str) -> None:
        """Beside the full format, compact rows are kept only for another order of the nodes."""
        kept = dict(self.compact)
        rows = kept.pop(name, None)
        if rows is not None and rows.order is not None:
            kept[name] = rows._replace(edge_ids=None)
        self.compact = kept

    def native(self, name: str) -> tuple[Any, ...]:
        """A format as the extension takes it."""
        arrays = self.formats.get(name)
        if arrays is None or tracing.active or not self.has_plain_ids:
            arrays = self.real_format(name)
        edge_ids = None if name == "coo" else arrays[2]
        native = (FORMAT_CODES[name], arrays[0], arrays[1], edge_ids, self.num_src, self.num_dst)
        return (*native, None, self.longest_rows[name]) if name in self.longest_rows else native

    def stored_natively(self, name: str) -> tuple[Any, ...]:
        """`native` for a format that exists on the CPU. A trace does not list it as read."""
        arrays = self.formats[name]
        edge_ids = None if name == "coo" else arrays[2]
        return FORMAT_CODES[name], arrays[0], arrays[1], edge_ids, self.num_src, self.num_dst

    def real_degrees(self, side: str) -> Tensor:
        return self.real_plan(f"degrees of {side}", lambda: self.count_edges(side))

    def real_plan(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """A tensor that depends on the structure alone, made once."""
        if (plan := self.plans.get(name)) is not None:
            return plan
        plan = outside_inference_mode(make)
        return self.plans.setdefault(name, plan) if may_keep_results(self.device) else plan

    def _real_power(self, side: str, power: float, dtype: torch.dtype) -> Tensor:
        name, like = GROUPED_BY[side], self._stored[1]
        is_usual = power in (-1, -0.5) and dtype in WIDE_FLOATS
        if not (is_usual and converts_natively(like)) or name in self.compact:
            return _power(self.real_degrees(side), power, dtype)
        # A minibatch uses these once, and torch's ops would cost more than its kernel does.
        out = like.new_empty(self.count(side), 1, dtype=dtype)
        edges = self.stored_natively(name if name in self.formats else self.origin)
        core.inverse_degrees(context(out), edges, side == "u", power == -0.5, out)
        return out

    def count_edges(self, side: str) -> Tensor:
        """The degrees, counted anew."""
        if (grouped := self.formats.get(GROUPED_BY[side])) is not None:
            return grouped.indptr.diff()
        if (rows := self.compact.get(GROUPED_BY[side])) is not None and rows.order is None:
            return rows.indptr.diff().to(self.idtype)
        ends = self.formats["coo"][side == "v"] if "coo" in self.formats else self._stored[1]
        if ends.is_cpu:  # On a GPU, bincount would wait for the device.
            validate.check_range(ends, self.count(side), "the graph", "degrees")
            return torch.bincount(ends, minlength=self.count(side)).to(self.idtype)
        return ends.new_zeros(self.count(side)).index_add_(0, ends, torch.ones_like(ends))

    def ends_for_now(self) -> tuple[Tensor, Tensor]:
        """(sources, destinations) in edge-id order. If they have to be made, they are not kept."""
        origin = self.origin
        if origin == "coo":
            return self.formats[origin]
        return convert.expand(origin, self.formats[origin], self.num_src, self.num_dst)

    def _convert(self, name: str) -> Any:
        if not tracing.active:
            return self._make(name)
        with tracing.recording("convert", self.device, has_kernels_for(self._stored[1])) as record:
            record.conversions.append(
                f"{self.origin} -> {name}" + ("" if name in self.allowed else " (not kept)")
            )
            tracing.note_format(name)
            return self._make(name)

    def _make(self, name: str) -> Any:
        coo = self.ends_for_now()
        if name == "coo":
            return coo
        compress = convert.compress_ordered if name in self.in_id_order else convert.compress
        return Compressed(*compress(name, coo[0], coo[1], self.num_src, self.num_dst))


def _power(degrees: Tensor, power: float, dtype: torch.dtype) -> Tensor:
    column = degrees.clamp(min=1).to(accumulator(dtype)).pow(power).unsqueeze(1)
    return column if column.dtype == dtype else column.to(dtype)


def _has_address(tensor: Tensor | None, stored: Tensor | None) -> bool:
    """A compiler may hand a kernel another alias of the tensor that it was given."""
    if tensor is stored or tensor is None or stored is None:
        return tensor is stored
    return is_plain(tensor) and tensor.is_set_to(stored)


def outside_inference_mode(make: Callable[..., _T], *args: object) -> _T:
    """`make(*args)` for a cache, where an inference tensor would break the next training step."""
    run_uncompiled()
    if not torch.is_inference_mode_enabled():
        return make(*args)
    with torch.inference_mode(False):
        return make(*args)
