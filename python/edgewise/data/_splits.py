"""Splits a data set's graphs or nodes at random."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import DGLError

MASKS = ("train_mask", "val_mask", "test_mask")


class Subset:
    """The items of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, item: Any) -> Any:
        return self.dataset[self.indices[item]]

    def __len__(self) -> int:
        return len(self.indices)


def split_dataset(
    dataset: Any,
    frac_list: Sequence[float] | None = None,
    shuffle: bool = False,
    random_state: int | None = None,
) -> list[Subset]:
    """One `Subset` for each fraction, by default 0.8, 0.1 and 0.1. The last takes what is left."""
    fractions = [0.8, 0.1, 0.1] if frac_list is None else frac_list
    check_fractions(fractions, None, "split_dataset")
    count = len(dataset)
    order = np.random.RandomState(random_state).permutation(count) if shuffle else np.arange(count)
    return [Subset(dataset, part) for part in cut(order, fractions)]


def add_nodepred_split(dataset: Any, ratio: Sequence[float], ntype: str | None = None) -> None:
    """Give each graph's nodes "train_mask", "val_mask" and "test_mask", drawn with `np.random`."""
    check_fractions(ratio, 3, "add_nodepred_split", whole=False)
    for i in range(len(dataset)):
        g = dataset[i]
        count = g.num_nodes(ntype)
        parts = cut(np.random.permutation(count), ratio)
        for name, mask in masks_of(parts, count).items():
            g.nodes[ntype].data[name] = mask.to(g.device)


def check_fractions(fractions: Any, count: int | None, caller: str, whole: bool = True) -> None:
    if count is not None and len(fractions) != count:
        raise DGLError(f"{caller}: give {count} fractions, not {fractions}.")
    total = float(sum(fractions))
    if min(fractions, default=0) < 0 or not (np.isclose(total, 1) or (total < 1 and not whole)):
        raise DGLError(f"{caller}: the fractions {fractions} must be at least 0 and sum to 1.")


def cut(order: np.ndarray, fractions: Sequence[float]) -> list[np.ndarray]:
    """Consecutive parts, each rounded down but the last."""
    return np.split(
        order, np.cumsum([int(len(order) * each) for each in fractions[:-1]], dtype=int)
    )


def masks_of(parts: Sequence[Any], count: int, names: Sequence[str] = MASKS) -> dict[str, Tensor]:
    """A boolean mask for each list of ids."""
    masks = {name: torch.zeros(count, dtype=torch.bool) for name in names}
    for (name, mask), part in zip(masks.items(), parts, strict=True):
        ids = torch.as_tensor(part, dtype=torch.int64, device="cpu")
        if ids.numel() and not 0 <= ids.min() <= ids.max() < count:
            raise DGLError(f"The ids for {name} must be from 0 to {count - 1}.")
        mask[ids] = True
    return masks


def idx2mask(idx: Any, len: int) -> np.ndarray:
    """`len` numbers: 1 at the positions `idx`, and 0 elsewhere."""
    mask = np.zeros(len)
    mask[idx] = 1
    return mask


def generate_mask_tensor(mask: Any) -> Tensor:
    """An array of zeros and ones as a boolean tensor."""
    return torch.tensor(np.asarray(mask), dtype=torch.bool)
