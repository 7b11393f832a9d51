"""The methods of DGLGraph that show and restrict how it is stored."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from edgewise._kernels.layouts import Layouts
from edgewise.errors import DGLError
from edgewise.graph.features import Features
from edgewise.graph.schema import Etype
from edgewise.structure.adjacency import FORMATS
from edgewise.structure.memory import MemoryUsage

_Labelled = tuple[str, str, str, Tensor]


class Storage(Features):
    """Sparse formats and memory."""

    def formats(self, formats: str | Sequence[str] | None = None) -> Any:
        """Report the sparse formats, or return a copy that may store only the given ones.

        The report lists the allowed formats as "created" or "not created".
        """
        if formats is None:
            allowed = self._adjacencies[0].allowed
            made = [name for name in allowed if all(name in a.formats for a in self._adjacencies)]
            return {"created": made, "not created": [name for name in allowed if name not in made]}
        wanted = [formats] if isinstance(formats, str) else list(formats)
        if not wanted or any(name not in FORMATS for name in wanted):
            raise DGLError(f"formats: choose one or more of {FORMATS}, not {formats!r}.")
        allowed = tuple(name for name in FORMATS if name in wanted)
        twin = self.local_var()
        twin._adjacencies = [adjacency.restricted(allowed) for adjacency in self._adjacencies]
        return twin

    def create_formats_(self) -> None:
        """Create every allowed format now, for example before forking worker processes."""
        for adjacency in self._adjacencies:
            for name in adjacency.allowed:
                getattr(adjacency, name)()

    def adj_tensors(self, fmt: str, etype: Etype | None = None) -> tuple[Tensor, ...]:
        """The stored tensors, shared: (src, dst) for "coo", else (indptr, indices, edge ids)."""
        if fmt not in FORMATS:
            raise DGLError(f"adj_tensors: the format must be one of {FORMATS}, not {fmt!r}.")
        adjacency = self._adjacency(etype)
        adjacency.require((fmt,), "adj_tensors")
        return adjacency.stored(fmt)

    adj_sparse = adj_tensors

    def memory_usage(self) -> MemoryUsage:
        """The bytes that this graph keeps alive, by format, plan, feature and device."""
        return MemoryUsage(self._tensors())

    def _tensors(self) -> Iterator[_Labelled]:
        """Every tensor that the graph holds, as (kind, type, name, tensor)."""
        schema = self._schema
        ntypes = schema.ntypes if len(schema.node_ids) > 1 else [""] * len(schema.ntypes)
        etypes = [":".join(e) if len(schema.ends) > 1 else "" for e in schema.canonical_etypes]
        for etype, adjacency in zip(etypes, self._adjacencies, strict=True):
            yield from _layout_tensors(adjacency, etype)
        for owners, partitions in (
            (ntypes, self._node_partitions),
            (etypes, self._edge_partitions),
        ):
            for i, partition in partitions.items():
                held = [partition.counts, partition.scattered]
                if partition.cached is not None:
                    held += [tensor for *_, tensor in _layout_tensors(partition.cached, "")]
                yield from (("plan", owners[i], "batch", t) for t in held if t is not None)
        for i, frame in enumerate(self._node_frames):
            view = "ndata"
            if schema.num_srctypes is not None:
                view = "srcdata" if i < schema.num_srctypes else "dstdata"
            yield from (("feature", ntypes[i], f"{view}[{k!r}]", v) for k, v in frame.held())
        for etype, frame in zip(etypes, self._edge_frames, strict=True):
            yield from (("feature", etype, f"edata[{k!r}]", v) for k, v in frame.held())


def _layout_tensors(layouts: Layouts, owner: str) -> Iterator[_Labelled]:
    for name, tensors in layouts.formats.items():
        yield from (("format", owner, name, tensor) for tensor in tensors if tensor is not None)
    yield from (("plan", owner, name, tensor) for name, tensor in layouts.plans.items())
