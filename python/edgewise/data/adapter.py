"""Gives any data set, OGB's included, the splits and attributes of one task."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, TypedDict

import numpy as np
import torch
from torch import Tensor

from edgewise.data import _link_split
from edgewise.data._builtin import Fields
from edgewise.data._cache import cache_path, read_graphs, write_cache
from edgewise.data._files import longs, read_arrays
from edgewise.data._splits import MASKS, Items, Subset, check_fractions, cut, is_whole, masks_of
from edgewise.data.dgl_dataset import DGLDataset, Folder, Transform, warn_of_cache
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph import DGLGraph, graph

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["AsGraphPredDataset", "AsLinkPredDataset", "AsNodePredDataset"]

Ratio = Sequence[float] | None
Pairs = tuple[Tensor, Tensor]
_INDICES = ("train_idx", "val_idx", "test_idx")
_OGB_PARTS = ("train", "valid", "test")
_USUAL_NEG_RATIO = 3


class _Options(TypedDict, total=False):
    """The arguments that an adapter hands on to `DGLDataset`."""

    raw_dir: Folder | None
    save_dir: Folder | None
    force_reload: bool
    verbose: bool
    transform: Transform | None


class _Adapter(DGLDataset):
    """A random split is stored, so that a later run tests on what this one did not train on.

    Only the split is: the graphs are always those of `dataset`.
    """

    def __init__(
        self, dataset: Items, ratio: Ratio, task: str, key: tuple[object, ...], options: _Options
    ) -> None:
        if ratio is not None:
            check_fractions(ratio, 3, type(self).__name__, whole=False)
        self.dataset, self.split_ratio = dataset, ratio
        name = getattr(dataset, "name", type(dataset).__name__)
        super().__init__(f"{name}-as-{task}", hash_key=(*key, name, task), **options)

    def _download(self) -> None:
        """There is nothing to fetch, and no folder to make."""

    def _remembered(
        self,
        size: object,
        theirs: str,
        read_theirs: Callable[[Path], Fields | None],
        complete: Callable[[Fields | None], Fields],
    ) -> Fields:
        """The split for data of this `size`, from our cache or else DGL's file `theirs`.

        `complete` is given what is stored, if anything, and gives it back or draws a new split.
        """
        # Where the fractions leave a rest, DGL and Edgewise 0.1 stored it among the test items.
        as_in_dgl = is_whole(self.split_ratio or ())
        key = (self._hash_key, size) if as_in_dgl else (self._hash_key, size, "with a rest")
        ours = cache_path(self.save_dir, self.name, key)
        sources = [(ours, _read_split), (Path(self.save_path, theirs), read_theirs)]
        stored = None
        for path, read in [] if self._force_reload else sources[: 1 + as_in_dgl]:
            try:
                if path.is_file() and (stored := read(path)):
                    break
            except (DGLError, KeyError) as error:
                warn_of_cache(self.name, error)
        split = complete(stored or None)
        if split is not stored:
            write_cache(ours, [], split)
        return split

    def _draw(self, count: int) -> Fields:
        parts = cut(np.random.permutation(count), self.split_ratio or ())
        return dict(zip(_INDICES, map(longs, parts), strict=True))

    def _lacks_split(self) -> DGLError:
        return DGLError(f"{type(self).__name__}: the data set has no split. Give `split_ratio`.")


def _read_split(path: Path) -> Fields | None:
    return read_graphs(path)[1]


class _OneGraph(_Adapter):
    g: DGLGraph

    def __getitem__(self, idx: SupportsIndex) -> DGLGraph:
        return self._transformed([self.g][idx])

    def __len__(self) -> int:
        return 1


class AsNodePredDataset(_OneGraph):
    """The first graph of `dataset`, for classifying the nodes of the type `target_ntype`.

    Those have "label", "train_mask", "val_mask" and "test_mask"; `train_idx`, `val_idx` and
    `test_idx` list the same nodes.

    Args:
        dataset: A data set of graphs, or one of OGB's for node properties.
        split_ratio: The fractions that train, validate and test, drawn with `np.random` and stored
            for later runs. By default the split is the data set's own.
        target_ntype: The node type to classify. By default, the only one.
        kwargs: `raw_dir`, `save_dir`, `force_reload`, `verbose` and `transform` of `DGLDataset`.

    >>> club = dgl.data.KarateClubDataset()
    >>> task = dgl.data.AsNodePredDataset(club, split_ratio=[0.5, 0.25, 0.25])
    >>> len(task.train_idx), task.num_classes
    (17, 2)
    """

    def __init__(
        self,
        dataset: Items,
        split_ratio: Ratio = None,
        target_ntype: str | None = None,
        **kwargs: Unpack[_Options],
    ) -> None:
        self.target_ntype = target_ntype
        super().__init__(dataset, split_ratio, "nodepred", (split_ratio, target_ntype), kwargs)

    def process(self) -> None:
        item, ntype = self.dataset[0], self.target_ntype
        from_ogb = getattr(self.dataset, "get_idx_split", None)
        self.g = (item[0] if from_ogb else item).clone()
        count, ndata = self.g.num_nodes(ntype), self.g.nodes[ntype].data

        def of_target(value: Tensor | dict[str | None, Tensor]) -> Tensor:
            return value[ntype] if isinstance(value, dict) else value

        if from_ogb:
            ndata["label"] = of_target(item[1]).squeeze(-1)
        if "label" not in ndata:
            raise DGLError('AsNodePredDataset: the nodes have no feature "label".')
        parts = None
        if self.split_ratio is not None:
            theirs = f"graph_{self.hash}.bin"
            split = self._remembered(
                count, theirs, self._dgl_split, lambda s: s or self._draw(count)
            )
            parts = [split[name] for name in _INDICES]
        elif from_ogb:
            split = from_ogb()
            parts = [of_target(split[name]) for name in _OGB_PARTS]
        elif not all(name in ndata for name in MASKS):
            raise self._lacks_split()
        if parts is not None:
            ndata.update({name: m.to(self.g.device) for name, m in masks_of(parts, count).items()})
        self.train_idx, self.val_idx, self.test_idx = (_marked(ndata[name]) for name in MASKS)
        stated = getattr(self.dataset, "num_classes", None)
        self.num_classes = len(ndata["label"].unique()) if stated is None else stated

    def _dgl_split(self, path: Path) -> Fields | None:
        ntype, [stored] = self.target_ntype, read_graphs(path)[0]
        if stored.num_nodes(ntype) != self.g.num_nodes(ntype):
            return None
        ids = (_marked(stored.nodes[ntype].data[name]) for name in MASKS)
        return dict(zip(_INDICES, ids, strict=True))


def _marked(mask: Tensor) -> Tensor:
    return mask.nonzero().squeeze(1)


class AsLinkPredDataset(_OneGraph):
    """The first graph of `dataset`, for predicting edges.

    `train_graph` has the training edges and the nodes' "feat". `val_edges` and `test_edges` are
    each ((sources, destinations), (sources, destinations)): edges, and `neg_ratio` times as many
    pairs that no edge joins in either direction. A random split keeps an edge with its reverse and
    its parallel copies, and no negative pair serves both validation and test, either way round.

    Args:
        dataset: A data set of homogeneous graphs, or one of OGB's for links.
        split_ratio: The fractions of the edges that train, validate and test, drawn with
            `np.random` and stored for later runs. By default the split is OGB's.
        neg_ratio: The negative pairs for each held-out edge of a random split. A very dense graph
            may have fewer. Default: 3.
        kwargs: `raw_dir`, `save_dir`, `force_reload`, `verbose` and `transform` of `DGLDataset`.

    >>> task = dgl.data.AsLinkPredDataset(dgl.data.BAShapeDataset(), [0.8, 0.1, 0.1])
    >>> positives, negatives = task.test_edges
    >>> len(negatives[0]) // len(positives[0])
    3
    """

    def __init__(
        self,
        dataset: Items,
        split_ratio: Ratio = None,
        neg_ratio: float = _USUAL_NEG_RATIO,
        **kwargs: Unpack[_Options],
    ) -> None:
        if neg_ratio < 0:
            raise DGLError(f"AsLinkPredDataset: neg_ratio must be 0 or more, not {neg_ratio}.")
        self.g, self.neg_ratio = dataset[0], neg_ratio
        self.num_nodes = self.g.num_nodes()
        super().__init__(dataset, split_ratio, "linkpred", (neg_ratio, split_ratio), kwargs)

    def process(self) -> None:
        if self.split_ratio is None:
            return self._take_ogb_split()
        if not self.g.is_homogeneous:
            raise DGLError("AsLinkPredDataset: the graph must have one node and one edge type.")
        src, dst = self.g.edges()
        size = self.num_nodes, len(src), int((src.long() * self.num_nodes + dst).pow(3).sum())
        split = self._remembered(size, f"graph_{self.hash}.bin", self._dgl_split, self._sound)

        def pairs(name: str) -> Pairs:
            return split[f"{name}_src"].to(src), split[f"{name}_dst"].to(src)

        self.train_graph = graph(pairs("train_pos"), num_nodes=self.num_nodes)
        if "feat" in self.g.ndata:
            self.train_graph.ndata["feat"] = self.g.ndata["feat"]
        self.val_edges = pairs("val_pos"), pairs("val_neg")
        self.test_edges = pairs("test_pos"), pairs("test_neg")

    def _take_ogb_split(self) -> None:
        if not hasattr(self.dataset, "get_edge_split"):
            raise self._lacks_split()
        if self.neg_ratio != _USUAL_NEG_RATIO:
            raise DGLError(
                "AsLinkPredDataset: OGB's split has its own negatives. With neg_ratio, give "
                "split_ratio too."
            )
        self.edge_split, self.train_graph = self.dataset.get_edge_split(), self.g
        self.val_edges, self.test_edges = (_ogb_pairs(self.edge_split[p]) for p in _OGB_PARTS[1:])

    def _sound(self, stored: Fields | None) -> Fields:
        """The stored split, with whatever leaks in it drawn anew."""
        edges, ratio = torch.stack(self.g.edges()).long().numpy(force=True), self.split_ratio or ()
        if stored is None or not _link_split.edges_fit(edges, stored, ratio):
            split = _link_split.draw_edges(edges, ratio)
        elif _link_split.edges_leak(stored):
            warnings.warn(
                f"{self.name}: the stored split has reversed or parallel copies of held-out edges "
                "in other parts, so a new one is drawn. Train again what learnt from the old one.",
                DGLWarning,
                stacklevel=2,
            )
            split = _link_split.draw_edges(edges, ratio)
        elif _link_split.negatives_leak(edges, stored):
            split = stored
        else:
            return stored
        return split | _link_split.draw_negatives(edges, self.num_nodes, split, self.neg_ratio)

    def _dgl_split(self, path: Path) -> Fields | None:
        [stored], split = read_graphs(path)
        src, dst = stored.edges()
        fits = stored.num_nodes() == self.num_nodes
        return {**split, "train_pos_src": src, "train_pos_dst": dst} if fits else None

    @property
    def feat_size(self) -> int:
        """The width of the nodes' "feat"."""
        return self.train_graph.ndata["feat"].shape[-1]


def _ogb_pairs(part: dict[str, Tensor]) -> tuple[Pairs, Pairs]:
    if "source_node" in part:
        src, others = part["source_node"], part["target_node_neg"]
        return (src, part["target_node"]), (src.repeat_interleave(others.shape[1]), others.ravel())
    if "edge" not in part:
        raise DGLError(f"AsLinkPredDataset: a split with {list(part)} is not supported.")
    edges, absent = part["edge"], part["edge_neg"].reshape(-1, 2)
    return (edges[:, 0], edges[:, 1]), (absent[:, 0], absent[:, 1])


class AsGraphPredDataset(_Adapter):
    """`dataset`'s pairs of a graph and a label, split by `train_idx`, `val_idx` and `test_idx`.

    Args:
        dataset: A data set of such pairs, or one of OGB's for graph properties.
        split_ratio: The fractions that train, validate and test, drawn with `np.random` and stored
            for later runs. By default the split is the data set's own.
        kwargs: `raw_dir`, `save_dir`, `force_reload`, `verbose` and `transform` of `DGLDataset`.

    >>> task = dgl.data.AsGraphPredDataset(dgl.data.MiniGCDataset(16, 8, 12), [0.5, 0.25, 0.25])
    >>> len(task.train_idx)
    8
    """

    def __init__(
        self, dataset: Items, split_ratio: Ratio = None, **kwargs: Unpack[_Options]
    ) -> None:
        super().__init__(dataset, split_ratio, "graphpred", (split_ratio,), kwargs)

    def process(self) -> None:
        if self.split_ratio is not None:
            count, theirs = len(self), f"split_{self.hash}.npz"
            split = self._remembered(
                count, theirs, self._dgl_split, lambda s: s or self._draw(count)
            )
            parts = [split[name] for name in _INDICES]
        elif hasattr(self.dataset, "get_idx_split"):
            split = self.dataset.get_idx_split()
            parts = [split.get(name, split.get("val")) for name in _OGB_PARTS]
        elif all(hasattr(self.dataset, name) for name in _INDICES):
            parts = [getattr(self.dataset, name) for name in _INDICES]
        else:
            raise self._lacks_split()
        self.train_idx, self.val_idx, self.test_idx = parts
        self.num_classes = getattr(self.dataset, "num_classes", None)
        self.num_tasks = getattr(self.dataset, "num_tasks", 1)

    def _dgl_split(self, path: Path) -> Fields | None:
        parts = list(map(longs, read_arrays(path, *_INDICES)))
        return (
            dict(zip(_INDICES, parts, strict=True)) if sum(map(len, parts)) == len(self) else None
        )

    @property
    def node_feat_size(self) -> int | None:
        """The width of the nodes' "feat", or None if they have none."""
        ndata = self[0][0].ndata
        return ndata["feat"].shape[-1] if "feat" in ndata else None

    @property
    def edge_feat_size(self) -> int | None:
        """The width of the edges' "feat", or None if they have none."""
        edata = self[0][0].edata
        return edata["feat"].shape[-1] if "feat" in edata else None

    def __getitem__(self, idx: int | Tensor) -> Any:
        if isinstance(idx, Tensor) and idx.dim() == 1:
            return Subset(self, idx.cpu())
        item = self.dataset[idx]
        return item if self._transform is None else (self._transform(item[0]), *item[1:])

    def __len__(self) -> int:
        return len(self.dataset)
