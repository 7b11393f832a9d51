"""Picks edges from a fused graph, with the kernels that sample a DGLGraph."""

from __future__ import annotations

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.devices import tensor_of
from edgewise._kernels.sampling.gather import gather_rows
from edgewise._kernels.sampling.neighbors import Picks, Request, Rule, pick_all
from edgewise._kernels.sampling.race import Race, as_times, race_neighbors
from edgewise.errors import DGLError
from edgewise.graphbolt.fused_arrays import FusedArrays
from edgewise.graphbolt.type_keys import Key, ends_of
from edgewise.random import next_key
from edgewise.structure.ids import ID_LIMITS, as_ids, check_range, id_bound
from edgewise.structure.relation import Relation

_MISMATCH = "type_per_edge gives an edge a type that does not join the types of its nodes"


class Draw(NamedTuple):
    """How to pick, in all edge types alike."""

    replace: bool = False
    weights: Tensor | None = None
    race: Race | None = None  # without the times of the seeds, which are by node type
    key: int | None = None
    seed_times: dict[Key, Tensor] | None = None
    windows: dict[Key, Tensor] | None = None


class FusedRows:
    """The in-edges of each node of `arrays`, which are checked here."""

    def __init__(self, arrays: FusedArrays) -> None:
        arrays.check()
        indptr, indices = arrays.csc_indptr, arrays.indices
        count = len(indptr) - 1
        is_narrow = (
            indices.dtype == torch.int32 and max(count, len(indices)) < ID_LIMITS[torch.int32]
        )
        self.idtype = torch.int32 if is_narrow else torch.int64
        indptr, indices = (each.to(self.idtype).contiguous() for each in (indptr, indices))
        self._whole = Relation("csc", indptr, indices, None, count, count)
        self._types = arrays.type_per_edge
        starts, ntypes = arrays.type_starts(), arrays.node_type_to_id
        self.nodes: dict[Key, range] = {None: range(count)}
        self.etypes: dict[Key, int] = {None: 0}
        if ntypes and arrays.edge_type_to_id:
            self.nodes = {name: range(*starts[i : i + 2]) for name, i in _by_id(ntypes)}
            self.etypes = dict(_by_id(arrays.edge_type_to_id))
        self._entering = {
            ntype: [etype for etype in self.etypes if ends_of(etype)[1] == ntype]
            for ntype in self.nodes
        }

    def fanouts(self, given: Tensor, caller: str) -> list[int]:
        """The checked fan-outs: one for all edge types together, or one for each."""
        numbers = as_ids(tensor_of(given), torch.int64, None, "fanouts", caller).tolist()
        if len(numbers) not in (1, len(self.etypes)) or min(numbers) < -1:
            raise DGLError(
                f"{caller}: a layer needs one fan-out, or one for each of the {len(self.etypes)} "
                f"edge types, from 0 or -1 for all; but it has {numbers}."
            )
        if len(numbers) > 1:
            _ = self._by_type  # made now, so that forked workers share it
        return numbers

    def seeds(
        self, given: dict[Key, Tensor], device: torch.device, caller: str
    ) -> dict[Key, Tensor]:
        """The checked seeds of every node type. Seeds without a type have fused ids."""
        seeds = {
            key: as_ids(ids, self.idtype, device, "seeds", caller) for key, ids in given.items()
        }
        if None in seeds and None not in self.nodes:
            ids = seeds[None]
            check_range(ids, self._whole.num_dst, "seeds", caller)
            return {
                ntype: ids[(ids >= own.start) & (ids < own.stop)] - own.start
                for ntype, own in self.nodes.items()
            }
        for ntype, ids in seeds.items():
            if ntype not in self.nodes:
                known = "no types" if None in self.nodes else f"only {list(self.nodes)}"
                raise DGLError(
                    f"{caller}: there are seeds of {ntype!r}, but the graph has {known}."
                )
            check_range(ids, len(self.nodes[ntype]), "seeds", caller)
        none = torch.empty(0, dtype=self.idtype, device=device)
        return {ntype: seeds.get(ntype, none) for ntype in self.nodes}

    def pick(
        self, seeds: dict[Key, Tensor], fanouts: list[int], draw: Draw, caller: str
    ) -> dict[Key, Picks]:
        """For every edge type, the picks around the checked `seeds`, with sources of their type."""
        key = (
            draw.key if draw.key is not None else next_key(per_rank=True) if max(fanouts) > 0 else 0
        )
        shares_luck = draw.race is not None and draw.race.shares_luck
        choice = "replace" if draw.replace else "distinct"
        requests: list[tuple[Key, Request]] = []
        for ntype, ids in seeds.items():
            for relation, rows, fanout in self._rows_of(ntype, ids, fanouts):
                own_key = key if shares_luck else key + len(requests)
                rule = Rule(fanout, choice, own_key, draw.weights)
                requests.append((ntype, Request(relation, rows, rule)))
        if draw.race is None:
            picks = pick_all([request for _, request in requests], "csc", caller)
        else:
            picks = [_race(request, ntype, draw.race, draw, caller) for ntype, request in requests]
        if None in self.etypes:
            return {None: picks[0]}
        if len(fanouts) == 1:
            picks = [
                own
                for (ntype, _), joint in zip(requests, picks, strict=True)
                for own in self._split(joint, ntype, caller)
            ]
        found = dict(zip((e for ntype in seeds for e in self._entering[ntype]), picks, strict=True))
        return {etype: self._localised(found[etype], etype, caller) for etype in self.etypes}

    def _rows_of(
        self, ntype: Key, ids: Tensor, fanouts: list[int]
    ) -> list[tuple[Relation, Tensor, int]]:
        if len(fanouts) == 1:
            start = self.nodes[ntype].start
            return [(self._whole, ids + start if start else ids, fanouts[0])]
        relation, starts = self._by_type
        entering = self._entering[ntype]
        first = ids.to(relation.idtype) * len(entering) + starts[ntype]
        return [(relation, first + i, fanouts[self.etypes[e]]) for i, e in enumerate(entering)]

    def _split(self, picks: Picks, ntype: Key, caller: str) -> list[Picks]:
        """The `picks` of each edge type that enters `ntype`."""
        assert self._types is not None
        types = gather_rows(self._types, picks.positions)
        places = [(types == self.etypes[e]).nonzero().squeeze(1) for e in self._entering[ntype]]
        if sum(map(len, places)) != len(types):
            raise DGLError(f"{caller}: {_MISMATCH}.")
        return [picks.kept(own) for own in places]

    def _localised(self, picks: Picks, etype: Key, caller: str) -> Picks:
        sources = self.nodes[ends_of(etype)[0]]
        nodes = (picks.nodes - sources.start).to(self.idtype)
        if len(nodes) and (int(nodes.min()) < 0 or id_bound(nodes, "ids", caller) > len(sources)):
            raise DGLError(f"{caller}: {_MISMATCH}.")
        return picks._replace(nodes=nodes)

    @functools.cached_property
    def _by_type(self) -> tuple[Relation, dict[Key, int]]:
        """The same edges in a row for each node and each type that enters it, and for each node
        type its first row. Only the offsets are new."""
        assert self._types is not None
        indptr, indices, _ = self._whole.real_format("csc")
        begins = torch.ones_like(self._types, dtype=torch.bool)
        begins[1:] = self._types[1:] != self._types[:-1]
        begins[indptr[indptr < len(indices)]] = True
        runs = begins.nonzero().squeeze(1)  # of edges with one destination and one type
        nodes = torch.searchsorted(indptr.long(), runs, right=True) - 1

        starts, count, table = {}, 0, {}
        for ntype, own in self.nodes.items():
            starts[ntype], width = count, len(self._entering[ntype])
            for i, etype in enumerate(self._entering[ntype]):
                table[self.etypes[etype]] = (own.start, own.stop, width, count + i)
            count += len(own) * width
        known = torch.tensor([table[i] for i in range(len(table))], device=runs.device)
        first, last, widths, offsets = known[self._types[runs].long()].unbind(1)
        rows = (nodes - first) * widths + offsets
        if bool(((nodes < first) | (nodes >= last)).any()):
            raise DGLError(f"FusedCSCSamplingGraph: {_MISMATCH}.")
        if bool((rows.diff() <= 0).any()):
            raise DGLError(
                "FusedCSCSamplingGraph: a fan-out for each edge type needs the edges of each node "
                "to be sorted by type_per_edge."
            )
        sizes = runs.new_zeros(count + 1)
        sizes[rows + 1] = runs.diff(append=runs.new_tensor([len(indices)]))
        idtype = self.idtype if count < ID_LIMITS[self.idtype] else torch.int64
        indptr, indices = sizes.cumsum(0).to(idtype), indices.to(idtype)
        return Relation("csc", indptr, indices, None, self._whole.num_src, count), starts


def _by_id(ids: dict[str, int]) -> list[tuple[Key, int]]:
    return sorted(ids.items(), key=lambda item: item[1])


def _race(request: Request, ntype: Key, race: Race, draw: Draw, caller: str) -> Picks:
    times, windows = (
        None
        if given is None
        else as_times(given.get(ntype, request.seeds[:0]), len(request.seeds), name, caller)
        for given, name in ((draw.seed_times, "timestamp"), (draw.windows, "pre_time_window"))
    )
    return race_neighbors(request, "csc", race._replace(seed_times=times, windows=windows), caller)
