"""Node splits with a structural distribution shift (Bazhenov et al. 2023)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from edgewise.data._splits import Items, check_fractions, masks_of, stored_graphs
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, to_networkx

_PARTS = ("in_train_mask", "in_valid_mask", "in_test_mask", "out_valid_mask", "out_test_mask")
_PROPERTIES = ("popularity", "locality", "density")


def mask_nodes_by_property(
    property_values: ArrayLike, part_ratios: Sequence[float], random_seed: int | None = None
) -> dict[str, Tensor]:
    """Five masks of the sizes `part_ratios`. Ties are broken at random.

    The nodes with the lowest values are shared at random among "in_train_mask", "in_valid_mask"
    and "in_test_mask". The next are in "out_valid_mask", and the highest in "out_test_mask".

    Args:
        property_values: A number for each node.
        part_ratios: The five fractions, in that order, which sum to 1.
        random_seed: The seed of the draws. By default each call draws anew.

    Returns:
        The five boolean masks by name.

    >>> masks = dgl.data.utils.mask_nodes_by_property(torch.arange(10), [0.2] * 5)
    >>> masks["out_test_mask"].nonzero().flatten()
    tensor([8, 9])
    """
    check_fractions(part_ratios, 5, "mask_nodes_by_property")
    values, random = np.asarray(property_values), np.random.RandomState(random_seed)
    shuffled = random.permutation(len(values))
    order = shuffled[np.argsort(values[shuffled])]
    sizes = np.round(np.multiply(part_ratios[:4], len(values))).astype(int)
    inside = sizes[:3].sum()
    order[:inside] = random.permutation(order[:inside])
    return masks_of(np.split(order, sizes.cumsum()), len(values), _PARTS)


def add_node_property_split(
    dataset: Items,
    part_ratios: Sequence[float],
    property_name: str,
    ascending: bool = True,
    random_seed: int | None = None,
) -> None:
    """Give each graph's nodes the masks of `mask_nodes_by_property`.

    Args:
        dataset: A data set of graphs. The masks go on the graphs that it stores, before any
            transform.
        part_ratios: The fractions of the five masks, which sum to 1.
        property_name: "popularity" is PageRank, "locality" is PageRank restarted at the most
            popular node, and "density" is the clustering coefficient.
        ascending: Whether the lowest values are out of distribution, or else the highest. Default:
            True.
        random_seed: The seed of the draws. By default each call draws anew.

    >>> club = dgl.data.KarateClubDataset()
    >>> dgl.data.utils.add_node_property_split(club, [0.2] * 5, "popularity")
    >>> "out_test_mask" in club[0].ndata
    True
    """
    if property_name not in _PROPERTIES:
        raise DGLError(f"add_node_property_split: {property_name!r} is not one of {_PROPERTIES}.")
    check_fractions(part_ratios, 5, "add_node_property_split")
    for g in stored_graphs(dataset):
        values = _measure(g, property_name) * (-1 if ascending else 1)
        for name, mask in mask_nodes_by_property(values, part_ratios, random_seed).items():
            g.ndata[name] = mask.to(g.device)


def _measure(g: DGLGraph, name: str) -> np.ndarray:
    import networkx

    plain = networkx.Graph(to_networkx(g.cpu()))
    values = networkx.clustering(plain) if name == "density" else networkx.pagerank(plain)
    if name == "locality":
        values = networkx.pagerank(plain, personalization={max(values, key=values.get): 1})
    return np.array([values[node] for node in range(g.num_nodes())])
