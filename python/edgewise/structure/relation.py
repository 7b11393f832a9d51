"""One relation's edges, with the queries and copies that a graph needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import converts_natively
from edgewise._kernels.devices import is_capturing
from edgewise._kernels.facts import note_bound
from edgewise._kernels.find_edges import find_induced_edges
from edgewise._kernels.layouts import GROUPED_BY, Compressed, Layouts
from edgewise._kernels.refusals import forbid_tracing
from edgewise._kernels.rows import copy_rows, repeat_ids
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.relabel import locate
from edgewise._kernels.structure_ops import with_cache
from edgewise._kernels.torch_private import is_tracing
from edgewise.errors import DGLError
from edgewise.structure.ids import check_fits
from edgewise.structure.ranges import expand_ranges
from edgewise.structure.relation_set import RelationSet

FORMATS = ("coo", "csr", "csc")
_MIRRORED = {"coo": "coo", "csr": "csc", "csc": "csr"}
_FEW_EDGES = 1 << 14


class Relation(Layouts):
    """The immutable edges from `num_src` nodes to `num_dst` nodes. Arguments are not checked."""

    pinned = False
    edges_searched = 0  # read so far to find edges by their ends, which an index would have saved
    _by_type: RelationSet | None = None

    @staticmethod
    def from_edges(
        src: Tensor, dst: Tensor, num_src: int, num_dst: int, allowed: Sequence[str] = FORMATS
    ) -> Relation:
        """Hold these edges in the first of the allowed formats."""
        if is_tracing():
            src, dst = with_cache(src, dst, num_src, num_dst)
        relation = Relation("coo", src, dst, None, num_src, num_dst)
        return relation if len(allowed) == len(FORMATS) else relation.restricted(allowed)

    @staticmethod
    def from_formats(
        formats: dict[str, Any], num_src: int, num_dst: int, allowed: Sequence[str]
    ) -> Relation:
        """Hold several formats of the same edges. The first is the one that copies must keep."""
        layout = next(iter(formats))
        first, second = formats[layout][:2]
        edge_ids = None if layout == "coo" else formats[layout][2]
        relation = Relation(layout, first, second, edge_ids, num_src, num_dst, allowed)
        for name, tensors in formats.items():
            relation.formats[name] = tuple(tensors) if name == "coo" else Compressed(*tensors)
        return relation

    def restricted(self, allowed: Sequence[str]) -> Relation:
        """The same edges in the allowed formats only."""
        kept = {name: tensors for name, tensors in self.formats.items() if name in allowed}
        if not kept:
            source = self.from_formats(self.formats, self.num_src, self.num_dst, (self.layout,))
            kept[allowed[0]] = getattr(source, allowed[0])()
        return self.from_formats(kept, self.num_src, self.num_dst, allowed)

    def mapped(self, convert: Callable[[Tensor], Tensor]) -> Relation:
        """The same edges, with each stored tensor moved or cast by `convert`."""
        formats = {
            name: [None if tensor is None else convert(tensor) for tensor in tensors]
            for name, tensors in self.formats.items()
        }
        return self.from_formats(formats, self.num_src, self.num_dst, self.allowed)

    def reversed(self) -> Relation:
        """Every edge turned round, with the same id. No tensor is copied."""
        formats = {
            _MIRRORED[name]: tensors[::-1] if name == "coo" else tensors
            for name, tensors in self.formats.items()
        }
        allowed = tuple(name for name in FORMATS if _MIRRORED[name] in self.allowed)
        turned = self.from_formats(formats, self.num_dst, self.num_src, allowed)
        if self.is_plain() and self.compact:
            turned.compact = {_MIRRORED[name]: rows for name, rows in self.compact.items()}
        return turned

    def require(self, formats: Sequence[str], caller: str) -> None:
        """Refuse a query that none of the allowed formats serves."""
        for name in formats:
            if name in self.allowed:
                return
        raise DGLError(
            f"{caller} needs the {' or '.join(formats)} format, but this graph is restricted to "
            f"{' and '.join(self.allowed)}. Allow it with "
            f"g = g.formats({[*self.allowed, formats[-1]]})."
        )

    def all_edge_ids(self) -> Tensor:
        """The ids 0 to `num_edges` - 1."""
        return torch.arange(self.num_edges, dtype=self.idtype, device=self.device)

    def stored(self, name: str) -> tuple[Tensor, ...]:
        """The tensors of one format, with implicit edge ids spelt out."""
        tensors = getattr(self, name)()
        if name == "coo" or tensors.edge_ids is not None:
            return tuple(tensors)
        return tensors.indptr, tensors.indices, self.plan("edge ids", self.all_edge_ids)

    def plan(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """A tensor derived from the structure, which is kept unless torch is tracing."""
        return self.real_plan(name, make) if self.is_plain() else make()

    def by_type(self, types: Tensor, count: int) -> RelationSet:
        """These edges as a set of `count` relations, into which they fall by their `types`.

        The latest is kept, since every layer of a model asks for the same one on every step.
        On a GPU, where comparing makes the host wait, `types` must be a copy that nobody changes.
        """
        known = self._by_type
        if known is not None and len(known.ends["u"].sizes) == count:
            if known.relation_ids is types:
                return known
            if known.relation_ids.equal(types):
                known.relation_ids = types if types.is_cuda else known.relation_ids
                return known
        with torch.inference_mode(False):
            made = RelationSet.of_typed_edges(
                self, types if types.is_cuda else types.clone(), count
            )
        if not is_capturing(self.device):
            self._by_type = made
        return made

    def held(self) -> Iterator[tuple[str, str, Tensor]]:
        """See `Layouts.held`."""
        yield from super().held()
        if self._by_type is not None:
            yield from (("plan", "edges by type", tensor) for tensor in self._by_type.held())

    def endpoints(self, edge_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The sources and destinations of some edges."""
        src, dst = self.coo()
        src, dst = gather_rows(src, edge_ids), gather_rows(dst, edge_ids)
        return note_bound(src, self.num_src), note_bound(dst, self.num_dst)

    def between(self, sources: Tensor, destinations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(src, dst, ids) of the edges among these distinct nodes. The ends are places in them.

        They come in the order of `sources`, where CSR is allowed.
        """
        forbid_tracing()
        if not (sources.shape[0] and destinations.shape[0]):
            return sources[:0], sources[:0], sources[:0]
        if "csr" not in self.allowed and "coo" in self.allowed:
            src, dst = self.coo()
            src, dst = locate(sources, src, self.num_src), locate(destinations, dst, self.num_dst)
            kept = (torch.minimum(src, dst) >= 0).nonzero().squeeze(1)
            return gather_rows(src, kept), gather_rows(dst, kept), kept.to(self.idtype)
        if "csr" not in self.allowed:
            dst, src, ids = self.reversed().between(destinations, sources)
            return src, dst, ids
        # Where most edges stay, copying whole rows costs less than growing lists does.
        is_selective = 4 * destinations.shape[0] <= self.num_dst or self.num_edges <= _FEW_EDGES
        if is_selective and converts_natively(sources) and self.is_plain(sources, destinations):
            return find_induced_edges(self, sources, destinations)
        indptr, dst, ids = self.rows("csr", sources)
        src = torch.repeat_interleave(indptr.diff(), output_size=ids.shape[0])
        dst = locate(destinations, dst, self.num_dst)
        kept = (dst >= 0).nonzero().squeeze(1)
        return gather_rows(src, kept), gather_rows(dst, kept), gather_rows(ids, kept)

    def rows(self, name: str, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(indptr, far ends, edge ids) of the rows `nodes` of the format "csr" or "csc"."""
        if converts_natively(nodes) and self.is_plain(nodes):
            return copy_rows(
                self, name, nodes if nodes.dtype == self.idtype else nodes.to(self.idtype)
            )
        forbid_tracing()
        indptr, indices, edge_ids = getattr(self, name)()
        starts = indptr.index_select(0, nodes)
        counts = indptr[1:].index_select(0, nodes) - starts
        _, positions = expand_ranges(starts, counts)
        check_fits(positions.shape[0], self.idtype, "edges", "select_rows")
        offsets = torch.cat([indptr[:1], counts.cumsum(0, dtype=self.idtype)])
        ids = positions.to(self.idtype) if edge_ids is None else edge_ids.index_select(0, positions)
        return offsets, indices.index_select(0, positions), ids

    def far_ends(self, name: str, nodes: Tensor) -> Tensor:
        """That part of `rows`, for `nodes` of this id type."""
        if converts_natively(nodes) and self.is_plain(nodes):
            return copy_rows(self, name, nodes, with_ids=False)[1]
        return self.rows(name, nodes)[1]

    def span(self, name: str, node: int) -> tuple[Compressed, slice]:
        """The format "csr" or "csc", and the places of one node's edges in it."""
        stored = self.real_format(name)
        return stored, slice(*stored.indptr[node : node + 2].tolist())

    def incident(self, nodes: Tensor, end: str) -> tuple[Tensor, Tensor, Tensor]:
        """(src, dst, ids) of the edges whose end "u" or "v" is in `nodes`, node by node."""
        indptr, others, ids = self.rows(GROUPED_BY[end], nodes)
        if converts_natively(nodes) and self.is_plain(nodes):
            own = repeat_ids(nodes, indptr, ids.shape[0])
        else:
            own = nodes.repeat_interleave(indptr.diff(), output_size=ids.shape[0])
        return (own, others, ids) if end == "u" else (others, own, ids)
