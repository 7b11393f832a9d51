"""Splits a data set's graphs or nodes at random."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, Protocol, SupportsIndex

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from edgewise.data._transform import untransformed
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph

MASKS = ("train_mask", "val_mask", "test_mask")

Random = np.random.RandomState | ModuleType  # the module is `np.random`, for its global generator


class Items(Protocol):
    """A data set of any library, or a list."""

    def __getitem__(self, index: Any, /) -> Any: ...

    def __len__(self) -> int: ...


class Subset:
    """Some items of a data set.

    Args:
        dataset: The data set, which is not copied.
        indices: The items' positions in it.

    >>> dgl.data.utils.Subset(["a", "b", "c"], [2, 0])[0]
    'c'
    """

    def __init__(self, dataset: Items, indices: Items) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, item: SupportsIndex) -> Any:
        return self.dataset[self.indices[item]]

    def __len__(self) -> int:
        return len(self.indices)


def split_dataset(
    dataset: Items,
    frac_list: Sequence[float] | None = None,
    shuffle: bool = False,
    random_state: int | None = None,
) -> list[Subset]:
    """Divide a data set into a `Subset` for each fraction.

    Args:
        dataset: Anything with a length and items.
        frac_list: Fractions that sum to 1, by default 0.8, 0.1 and 0.1. Each part is rounded down
            but the last.
        shuffle: Whether to draw the items at random, or else take them in order. Default: False.
        random_state: The seed of the shuffle. By default each call draws anew.

    Returns:
        A `Subset` for each fraction.

    >>> [len(part) for part in dgl.data.utils.split_dataset(range(100))]
    [80, 10, 10]
    """
    fractions = [0.8, 0.1, 0.1] if frac_list is None else frac_list
    check_fractions(fractions, None, "split_dataset")
    count = len(dataset)
    order = np.random.RandomState(random_state).permutation(count) if shuffle else np.arange(count)
    return [Subset(dataset, part) for part in cut(order, fractions)]


def add_nodepred_split(dataset: Items, ratio: Sequence[float], ntype: str | None = None) -> None:
    """Give each graph's nodes "train_mask", "val_mask" and "test_mask", drawn with `np.random`.

    Args:
        dataset: A data set of graphs. The masks go on the graphs that it stores, before any
            transform.
        ratio: The three fractions. If they sum to less than 1, the other nodes are in no mask.
        ntype: The node type to split. By default, the only one.

    >>> club = dgl.data.KarateClubDataset()
    >>> dgl.data.utils.add_nodepred_split(club, [0.5, 0.25, 0.25])
    >>> int(club[0].ndata["train_mask"].sum())
    17
    """
    check_fractions(ratio, 3, "add_nodepred_split", whole=False)
    for g in stored_graphs(dataset):
        count = g.num_nodes(ntype)
        parts = cut(np.random.permutation(count), ratio)
        for name, mask in masks_of(parts, count).items():
            g.nodes[ntype].data[name] = mask.to(g.device)


def stored_graphs(dataset: Items) -> Iterator[DGLGraph]:
    """The graphs on which a feature stays once it is set."""
    view = _without_transform(dataset)
    return (view[i] for i in range(len(view)))


def _without_transform(dataset: Items) -> Items:
    if type(dataset) is Subset:
        return Subset(_without_transform(dataset.dataset), dataset.indices)
    return untransformed(dataset)


def check_fractions(
    fractions: Sequence[float], count: int | None, caller: str, whole: bool = True
) -> None:
    if count is not None and len(fractions) != count:
        raise DGLError(f"{caller}: give {count} fractions, not {fractions}.")
    total = float(sum(fractions))
    if min(fractions, default=0) < 0 or not (np.isclose(total, 1) or (total < 1 and not whole)):
        raise DGLError(f"{caller}: the fractions {fractions} must be at least 0 and sum to 1.")


def is_whole(fractions: Sequence[float]) -> bool:
    return bool(np.isclose(sum(fractions), 1))


def cut(order: np.ndarray, fractions: Sequence[float]) -> list[np.ndarray]:
    """Consecutive parts, rounded down. If the fractions sum to 1, the last takes what is left."""
    ends = np.cumsum([int(len(order) * each) for each in fractions], dtype=int)
    return np.split(order, ends[:-1]) if is_whole(fractions) else np.split(order, ends)[:-1]


def masks_of(
    parts: Sequence[ArrayLike], count: int, names: Sequence[str] = MASKS
) -> dict[str, Tensor]:
    """A boolean mask for each list of ids."""
    masks = {name: torch.zeros(count, dtype=torch.bool) for name in names}
    for (name, mask), part in zip(masks.items(), parts, strict=True):
        ids = torch.as_tensor(part, dtype=torch.int64, device="cpu")
        if ids.numel() and not 0 <= ids.min() <= ids.max() < count:
            raise DGLError(f"The ids for {name} must be from 0 to {count - 1}.")
        mask[ids] = True
    return masks


def idx2mask(idx: Sequence[int] | np.ndarray | Tensor, len: int) -> np.ndarray:
    """Turn positions into a mask.

    Args:
        idx: The positions.
        len: The length of the mask.

    Returns:
        An array with 1 at those positions, and 0 elsewhere.

    >>> dgl.data.utils.idx2mask([0, 2], 4)
    array([1., 0., 1., 0.])
    """
    mask = np.zeros(len)
    mask[idx] = 1
    return mask


def generate_mask_tensor(mask: ArrayLike) -> Tensor:
    """Turn an array of zeros and ones into a mask.

    Args:
        mask: The array.

    Returns:
        A boolean tensor of the same shape.

    >>> dgl.data.utils.generate_mask_tensor([1, 0, 1])
    tensor([ True, False,  True])
    """
    return torch.tensor(np.asarray(mask), dtype=torch.bool)
