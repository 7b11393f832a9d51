"""Rows that each have a type, and their products with one matrix for each type."""

from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.block_products import block_mm
from edgewise._kernels.facts import are_known_below, facts_about, note_bound
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.sizes import differ
from edgewise._kernels.structure_ops import from_ends
from edgewise._kernels.torch_private import assert_on_device, is_plain
from edgewise._kernels.typed_products import typed_mm
from edgewise.errors import DGLError
from edgewise.fusion.stand_in import stored
from edgewise.nn._shapes import unflattened
from edgewise.ops.arguments import common_type
from edgewise.structure.ids import as_ids, check_range
from edgewise.structure.relation import Relation
from edgewise.structure.relation_set import RelationSet

TypeIds = Tensor | np.ndarray | Sequence[int]


def as_types(
    types: TypeIds, rows: int, count: int, device: torch.device | None, name: str, caller: str
) -> Tensor:
    """A user's type ids: one below `count` for each of the rows. Do not change the result."""
    types = _ordinary(types, caller)
    if _are_on_gpu(types):
        return typed_rows(types, rows, count, device, name, caller).coo()[1]
    return _checked(types, rows, count, device, name, caller)


def typed_rows(
    types: TypeIds, rows: int, count: int, device: torch.device | None, name: str, caller: str
) -> Layouts:
    """`rows_to` the types that `as_types` gives.

    On a GPU it is made from a copy and remembered, so that the next layer or step need not wait.
    """
    types = _ordinary(types, caller)
    if not _are_on_gpu(types):
        return rows_to(_checked(types, rows, count, device, name, caller), count)
    facts, key = facts_about(types), ("typed rows", rows, count, device)
    if (known := facts.get(key)) is not None:
        # Torch does not count a write through `.data`, or by the replay of a CUDA graph.
        is_unchanged = (known.coo()[1].to(types.device) == types.reshape(-1)).all()
        assert_on_device(is_unchanged, f"{caller}: {name} was changed behind torch's back.")
        return known
    with torch.inference_mode(False):
        copy = _checked(types, rows, count, device, name, caller).clone()
        facts[key] = made = rows_to(note_bound(copy, count), count)
    return made


def _ordinary(types: TypeIds, caller: str) -> TypeIds:
    return stored(types, caller) if isinstance(types, Tensor) else types


def _are_on_gpu(types: TypeIds) -> TypeGuard[Tensor]:
    return isinstance(types, Tensor) and is_plain(types) and types.is_cuda


def _checked(
    types: TypeIds, rows: int, count: int, device: torch.device | None, name: str, caller: str
) -> Tensor:
    is_in_range = _are_on_gpu(types) and are_known_below(types, count)
    if isinstance(types, Tensor) and types.dtype == torch.bool:
        types = types.long()
    types = as_ids(types, torch.int64, device, name, caller)
    if differ(types.shape[0], rows):
        raise DGLError(f"{caller}: {name} must hold {rows} type ids, but holds {types.shape[0]}.")
    if not is_in_range:
        check_range(types, count, name, caller)
    return types


def rows_to(ids: Tensor, count: int) -> Layouts:
    """The relation in which edge i goes from row i to `ids[i]`."""
    rows = torch.arange(ids.shape[0], device=ids.device)
    return from_ends(rows, ids, ids.shape[0], count)


def typed_product(types: Layouts, x: Tensor, weight: Tensor, caller: str) -> Tensor:
    """Each row of x times the matrix of its type.

    `weight` is (types, in, out), or (types, blocks, in, out) for block-diagonal matrices.
    """
    dtype = common_type((weight, x), ("the layer", "the input"), caller)
    if x.device != weight.device:
        raise DGLError(f"{caller}: the input is on {x.device} but the layer on {weight.device}.")
    if weight.ndim == 3:
        return typed_mm(types, x.to(dtype), weight.to(dtype))
    return block_mm(
        types, unflattened(x.to(dtype), 1, weight.shape[1:3]), weight.to(dtype)
    ).flatten(1)


class TypedSources(NamedTuple):
    """The distinct pairs of an edge's source and its type.

    A typed message is the same on all the edges of a pair, so it is computed for the pair.
    """

    nodes: Layouts  # from each pair to its node
    types: Layouts  # from each pair to its type
    edges: Layouts  # the graph's edges, each starting at its pair
    relations: RelationSet | None = None  # what all that came from, unless it is traced

    def ids(self) -> tuple[Tensor, Tensor]:
        """The type and the node of each pair."""
        return self.types.coo()[1], self.nodes.coo()[1]


def typed_sources(relation: Layouts, etypes: TypeIds, count: int, caller: str) -> TypedSources:
    """The pairs of `relation`, whose edges have the user's `etypes`, each below `count`."""
    types = as_types(etypes, relation.num_edges, count, relation.device, "etypes", caller)
    if isinstance(relation, Relation) and relation.is_plain(types):
        relations = relation.by_type(types, count)
        pairs = relations.pairs("u", "pairs")
        edges = relations.edges("pairs", "nodes")
        return TypedSources(pairs.nodes, pairs.relations, edges, relations)
    # A traced program cannot know how many pairs are distinct.
    src, dst = (ids.long() for ids in relation.coo())
    return TypedSources(
        rows_to(src, relation.num_src), rows_to(types, count), rows_to(dst, relation.num_dst)
    )
