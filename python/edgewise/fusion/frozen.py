"""A private copy of a relation, for work that reads its ids later than the program asked for it.

A graph shares its ids with the program, which may write to them in ways that torch does not count.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.layouts import Layouts
from edgewise.structure.relation import Relation


class Frozen(Relation):
    """The edges that a relation had at one moment, in tensors that no program has seen.

    Args:
        original: The relation. Its own format is kept, and with it the order within each row.
    """

    def __init__(self, original: Layouts) -> None:
        ids = _ids_of(original)
        self.versions = {key: private.version(tensor) for key, tensor in ids.items()}
        copies = {key: tensor.clone() for key, tensor in ids.items()}
        layout, sizes = original.layout, (original.num_src, original.num_dst)
        stored = copies[layout, 0], copies[layout, 1], copies.get((layout, 2))
        super().__init__(layout, *stored, *sizes, tuple({*original.allowed, "coo"}))
        if ("coo", 0) in copies:
            self.formats["coo"] = copies["coo", 0], copies["coo", 1]
        self.longest_rows, self.reaches_all = original.longest_rows, original.reaches_all

    def matches(self, original: Layouts, sides: str) -> bool:
        """Whether the relation still has these sources ("u" in `sides`) and destinations ("v")."""
        unread = [("coo", place) for place, side in enumerate("uv") if side not in sides]
        return all(
            self._is_copy(key, ids) for key, ids in _ids_of(original).items() if key not in unread
        )

    def _is_copy(self, key: tuple[str, int], ids: Tensor) -> bool:
        if not ids.is_cpu:  # Comparing would wait for the device.
            return private.version(ids) == self.versions.setdefault(key, private.version(ids))
        name, place = key
        own = (self.formats.get(name) or self.coo())[place]
        return np.array_equal(np.from_dlpack(ids), np.from_dlpack(own))  # faster than torch.equal


def frozen(relation: Layouts, sides: str) -> Frozen:
    """The relation's private copy. It is made anew if the ends in `sides` have changed."""
    found = frozen_if_known(relation, sides)
    if isinstance(found, Frozen):
        return found
    with torch.inference_mode(False):
        relation.private_copy = made = Frozen(relation)
    return made


def frozen_if_known(relation: Layouts, sides: str) -> Layouts:
    """The private copy that the relation has, if those ends still match; or else the relation."""
    known = relation.private_copy
    return known if isinstance(known, Frozen) and known.matches(relation, sides) else relation


def _ids_of(relation: Layouts) -> dict[tuple[str, int], Tensor]:
    """The tensors that define the edges, and those that `g.edges()` shows, by format and place."""
    return {
        (name, place): tensor
        for name in (relation.layout, "coo")
        for place, tensor in enumerate(relation.formats.get(name, ()))
        if tensor is not None
    }
