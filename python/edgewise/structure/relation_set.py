"""Several relations as one, so that a single kernel call serves them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple, TypeVar

import torch
from torch import Tensor

from edgewise._kernels.devices import is_capturing
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.typed_products import STARTS_ON_HOST
from edgewise._kernels.uploads import vector_on

Rows = Literal["nodes", "pairs", "all pairs"]
"""What one end of the edges is numbered by.

- "nodes": the nodes of all the types at that end, type after type.
- "all pairs": each relation has its own copy of its nodes, relation after relation.
- "pairs": as "all pairs", without those that have no edge.
"""

_T = TypeVar("_T")
_Key = TypeVar("_Key")
# Up to so many possible pairs for each edge, marking those that occur is faster than a sort.
_MOST_PAIRS_TO_MARK = 16


class Pairs(NamedTuple):
    """Pairs of a relation and a node at one of its ends, relation by relation.

    What depends on those two alone is computed once for the pair, and not for each of its edges.
    """

    of_edges: Tensor  # the pair that each edge has at this end
    nodes: Layouts  # from each pair to its node
    relations: Layouts  # from each pair to its relation


class End(NamedTuple):
    """The sources or the destinations of a set."""

    ids: Tensor  # for each edge, among the nodes of all types
    total: int  # the nodes of all types
    starts: list[int]  # for each relation, where its node type starts
    sizes: list[int]  # for each relation, the nodes of its type


class RelationSet:
    """The edges of several relations, with the forms of them that kernels have asked for.

    Args:
        ends: The sources under "u", and the destinations under "v".
        relation_ids: The relation of each edge, counted from 0 within the set.
    """

    def __init__(self, ends: dict[str, End], relation_ids: Tensor) -> None:
        self.ends = ends
        self.relation_ids = relation_ids
        self._pairs: dict[tuple[str, Rows], Pairs] = {}
        self._edges: dict[tuple[Rows, Rows], Layouts] = {}
        self._scales: dict[tuple[float, float, torch.dtype], Tensor] = {}

    @staticmethod
    def of_relations(
        relations: Sequence[Layouts], node_types: Sequence[tuple[int, int]]
    ) -> RelationSet:
        """Join relations. Their edges are numbered relation after relation.

        Args:
            relations: The edges of each.
            node_types: The ids of each one's source type and destination type. At each end, the
                types that occur are put in ascending order.
        """
        sizes = [each.num_edges for each in relations]
        counts = vector_on(sizes, relations[0].device).to(_idtype(sum(sizes)))
        relation_ids = torch.repeat_interleave(counts, output_size=sum(sizes))
        ends = {}
        for i, (end, local) in enumerate(
            zip("uv", _local_ends(relations, relation_ids), strict=True)
        ):
            sizes = [each.count(end) for each in relations]
            by_type = dict(sorted(zip([pair[i] for pair in node_types], sizes, strict=True)))
            *firsts, count = accumulate(by_type.values(), initial=0)
            first_of = dict(zip(by_type, firsts, strict=True))
            starts = [first_of[pair[i]] for pair in node_types]
            ends[end] = End(_shifted(local, starts, relation_ids, count), count, starts, sizes)
        return RelationSet(ends, relation_ids)

    @staticmethod
    def of_typed_edges(relation: Layouts, types: Tensor, count: int) -> RelationSet:
        """One `relation` as a set of `count`, into which its edges fall by their `types`."""
        ends = {
            end: End(ids, relation.count(end), [0] * count, [relation.count(end)] * count)
            for end, ids in zip("uv", relation.coo(), strict=True)
        }
        return RelationSet(ends, types)

    def pairs(self, end: str, rows: Rows) -> Pairs:
        """The "pairs" or "all pairs", as `rows` says, at the `end` "u" or "v"."""
        return self._kept(self._pairs, (end, rows), lambda: self._find_pairs(self.ends[end], rows))

    def num_pairs(self, end: str) -> int:
        """How many "pairs" there are at the `end` "u" or "v"."""
        return self.pairs(end, "pairs").nodes.num_edges

    def edges(self, sources: Rows, destinations: Rows) -> Layouts:
        """All the edges as one relation, with its `sources` and `destinations` so numbered."""

        def make() -> Layouts:
            (src, num_src), (dst, num_dst) = self._ids("u", sources), self._ids("v", destinations)
            idtype = _idtype(num_src, num_dst, src.shape[0])
            return Layouts("coo", src.to(idtype), dst.to(idtype), None, num_src, num_dst)

        return self._kept(self._edges, (sources, destinations), make)

    def degree_scales(self, src_power: float, dst_power: float, dtype: torch.dtype) -> Tensor:
        """For each edge, `out_degree ** src_power * in_degree ** dst_power` in its own relation.

        The result is a column of the type `dtype`. It is shared: do not change it.
        """

        def make() -> Tensor:
            scales = torch.ones_like(self.relation_ids, dtype=dtype)
            for end, power in (("u", src_power), ("v", dst_power)):
                if power:
                    ids, count = self._ids(end, "pairs")
                    degrees = ids.new_zeros(count).index_add_(0, ids, torch.ones_like(ids))
                    scales *= degrees.to(dtype).pow(power).index_select(0, ids)
            return scales.unsqueeze(1)

        return self._kept(self._scales, (src_power, dst_power, dtype), make)

    def held(self) -> Iterator[Tensor]:
        """The tensors that the set keeps alive."""
        yield from (self.relation_ids, self.ends["u"].ids, self.ends["v"].ids)
        yield from self._scales.values()
        relations = list(self._edges.values())
        for pairs in self._pairs.values():
            yield pairs.of_edges
            relations += [pairs.nodes, pairs.relations]
        for relation in relations:
            yield from (tensor for *_, tensor in relation.held())

    def _kept(self, cache: dict[_Key, _T], key: _Key, make: Callable[[], _T]) -> _T:
        if key in cache:
            return cache[key]
        with torch.inference_mode(False):  # or it would break the training step that follows
            made = make()
        return made if is_capturing(self.relation_ids.device) else cache.setdefault(key, made)

    def _ids(self, end: str, rows: Rows) -> tuple[Tensor, int]:
        if rows == "nodes":
            return self.ends[end].ids, self.ends[end].total
        pairs = self.pairs(end, rows)
        return pairs.of_edges, pairs.nodes.num_edges

    def _find_pairs(self, end: End, rows: Rows) -> Pairs:
        offsets = list(accumulate(end.sizes, initial=0))
        shifts = [offset - start for offset, start in zip(offsets, end.starts, strict=False)]
        of_edges, device = _shifted(end.ids, shifts, self.relation_ids, offsets[-1]), end.ids.device
        if rows == "all pairs" or is_capturing(device):  # A capture cannot wait for a count.
            keys, starts = torch.arange(offsets[-1], device=device), offsets
        else:
            keys, of_edges, starts = _distinct(of_edges, offsets)
        count = keys.shape[0]
        idtype = _idtype(count, end.total, len(end.sizes))
        indptr = vector_on(starts, device)
        owners = torch.repeat_interleave(indptr.diff(), output_size=count)
        nodes = keys - vector_on(shifts, device).index_select(0, owners)
        numbers = torch.arange(count, dtype=idtype, device=device)
        relations = Layouts("csc", indptr.to(idtype), numbers, None, count, len(end.sizes))
        if device.type != "cpu":
            relations.plans[STARTS_ON_HOST] = torch.tensor(starts, device="cpu")
        by_node = Layouts("coo", numbers, nodes.to(idtype), None, count, end.total)
        return Pairs(of_edges.to(idtype), by_node, relations)


def join_rows(parts: Sequence[Tensor]) -> Tensor:
    """The rows of `parts` end to end. A single part is not copied."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


def split_rows(whole: Tensor, counts: list[int]) -> Sequence[Tensor]:
    """Runs of `counts` rows of `whole`, which nothing else may use afterwards.

    The pieces of a plain split would refuse to be changed in place.
    """
    return [whole] if len(counts) == 1 else whole.unsafe_split_with_sizes(counts)


def _local_ends(relations: Sequence[Layouts], relation_ids: Tensor) -> tuple[Tensor, Tensor]:
    """The sources and the destinations of all the edges, as their own relations number them."""
    if not all(each.layout == "csc" and each.csc().edge_ids is None for each in relations):
        sources, destinations = zip(*[each.coo() for each in relations], strict=True)
        return torch.cat(sources), torch.cat(destinations)
    # Sampled blocks come so. The step from one indptr down to the next counts as an empty row.
    indptrs, sources, _ = zip(*[each.csc() for each in relations], strict=True)
    degrees = torch.cat(indptrs).diff().clamp_(min=0)
    rows = torch.repeat_interleave(degrees, output_size=relation_ids.shape[0])
    firsts = accumulate([-len(indptr) for indptr in indptrs[:-1]], initial=0)
    return torch.cat(sources), _shifted(rows, list(firsts), relation_ids, len(degrees))


def _shifted(ids: Tensor, shifts: list[int], relation_ids: Tensor, bound: int) -> Tensor:
    """Each edge's id plus the shift of its relation, in the narrowest type that holds `bound`."""
    ids = ids.to(_idtype(bound))
    if not any(shifts):
        return ids
    return vector_on(shifts, ids.device).to(ids.dtype).index_select(0, relation_ids).add_(ids)


def _distinct(keys: Tensor, offsets: list[int]) -> tuple[Tensor, Tensor, list[int]]:
    """(the distinct keys in order, each key's place among them, how many precede each offset).

    All keys lie below the last of the ascending `offsets`. A GPU is waited for once.
    """
    bound, limits = offsets[-1], vector_on(offsets, keys.device)
    if bound > _MOST_PAIRS_TO_MARK * keys.shape[0]:
        ordered, order = keys.long().sort()
        is_first = ordered.diff(prepend=ordered[:1] - 1) > 0
        before = torch.nn.functional.pad(is_first.cumsum(0, dtype=keys.dtype), (1, 0))
        starts = before[torch.searchsorted(ordered, limits)].tolist()
        places = torch.empty_like(keys).index_copy_(0, order, before[1:] - 1)
    else:
        occurs = keys.new_zeros(bound + 1, dtype=torch.bool)
        occurs[1:].index_fill_(0, keys.long(), True)
        before = occurs.cumsum(0, dtype=keys.dtype)
        starts, places = before[limits].tolist(), before.index_select(0, keys)
        if keys.is_cpu:
            return occurs[1:].nonzero().squeeze(1), places, starts
    return keys.new_empty(starts[-1]).scatter_(0, places.long(), keys).long(), places, starts


def _idtype(*counts: int) -> torch.dtype:
    return torch.int32 if max(counts) < 2**31 else torch.int64
