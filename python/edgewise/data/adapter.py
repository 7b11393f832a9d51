"""Gives any data set, OGB's included, the splits and attributes of one task."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.data._builtin import Fields
from edgewise.data._cache import cache_path, read_graphs, write_cache
from edgewise.data._files import longs, read_arrays
from edgewise.data._splits import MASKS, Subset, check_fractions, cut, masks_of
from edgewise.data.dgl_dataset import DGLDataset, warn_of_cache
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, graph
from edgewise.sampling import global_uniform_negative_sampling

__all__ = ["AsGraphPredDataset", "AsLinkPredDataset", "AsNodePredDataset"]

Ratio = Sequence[float] | None
Pairs = tuple[Tensor, Tensor]
_INDICES = ("train_idx", "val_idx", "test_idx")
_OGB_PARTS = ("train", "valid", "test")


class _Adapter(DGLDataset):
    """A random split is stored, so that a later run tests on what this one did not train on.

    Only the split is: the graphs are always those of `dataset`.
    """

    def __init__(
        self, dataset: Any, ratio: Ratio, task: str, key: tuple[Any, ...], **kwargs: Any
    ) -> None:
        if ratio is not None:
            check_fractions(ratio, 3, type(self).__name__, whole=False)
        self.dataset, self.split_ratio = dataset, ratio
        name = getattr(dataset, "name", type(dataset).__name__)
        super().__init__(f"{name}-as-{task}", hash_key=(*key, name, task), **kwargs)

    def _download(self) -> None:
        """There is nothing to fetch, and no folder to make."""

    def _remembered(
        self, size: Any, draw: Callable[[], Fields], theirs: str, convert: Callable[[Path], Any]
    ) -> Fields:
        """Our stored split for data of this `size`, or else DGL's file `theirs`, or a new one."""
        ours = cache_path(self.save_dir, self.name, (self._hash_key, size))
        sources = (ours, lambda path: read_graphs(path)[1]), (Path(self.save_path, theirs), convert)
        for path, read in () if self._force_reload else sources:
            try:
                if path.is_file() and (split := read(path)):
                    return split
            except (DGLError, KeyError) as error:
                warn_of_cache(self.name, error)
        split = draw()
        write_cache(ours, [], split)
        return split

    def _draw(self, count: int) -> Fields:
        parts = cut(np.random.permutation(count), self.split_ratio or ())
        return dict(zip(_INDICES, map(longs, parts), strict=True))

    def _lacks_split(self) -> DGLError:
        return DGLError(f"{type(self).__name__}: the data set has no split. Give `split_ratio`.")


class _OneGraph(_Adapter):
    g: DGLGraph

    def __getitem__(self, idx: Any) -> Any:
        return self._transformed([self.g][idx])

    def __len__(self) -> int:
        return 1


class AsNodePredDataset(_OneGraph):
    """The first graph of `dataset`, for classifying the nodes of the type `target_ntype`.

    Those have "label", "train_mask", "val_mask" and "test_mask"; `train_idx`, `val_idx` and
    `test_idx` list the same nodes. Without `split_ratio` the split is the data set's own.
    """

    def __init__(
        self,
        dataset: Any,
        split_ratio: Ratio = None,
        target_ntype: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.target_ntype = target_ntype
        super().__init__(dataset, split_ratio, "nodepred", (split_ratio, target_ntype), **kwargs)

    def process(self) -> None:
        item, ntype = self.dataset[0], self.target_ntype
        from_ogb = hasattr(self.dataset, "get_idx_split")
        self.g = (item[0] if from_ogb else item).clone()
        count, ndata = self.g.num_nodes(ntype), self.g.nodes[ntype].data

        def of_target(value: Any) -> Any:
            return value[ntype] if isinstance(value, dict) else value

        if from_ogb:
            ndata["label"] = of_target(item[1]).squeeze(-1)
        if "label" not in ndata:
            raise DGLError('AsNodePredDataset: the nodes have no feature "label".')
        parts = None
        if self.split_ratio is not None:
            theirs = f"graph_{self.hash}.bin"
            split = self._remembered(count, lambda: self._draw(count), theirs, self._dgl_split)
            parts = [split[name] for name in _INDICES]
        elif from_ogb:
            split = self.dataset.get_idx_split()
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
    pairs without one. Without `split_ratio` the split is OGB's.
    """

    def __init__(
        self, dataset: Any, split_ratio: Ratio = None, neg_ratio: int = 3, **kwargs: Any
    ) -> None:
        self.g, self.neg_ratio = dataset[0], neg_ratio
        self.num_nodes = self.g.num_nodes()
        super().__init__(dataset, split_ratio, "linkpred", (neg_ratio, split_ratio), **kwargs)

    def process(self) -> None:
        if self.split_ratio is None:
            if not hasattr(self.dataset, "get_edge_split"):
                raise self._lacks_split()
            self.edge_split, self.train_graph = self.dataset.get_edge_split(), self.g
            self.val_edges, self.test_edges = (
                _ogb_pairs(self.edge_split[p]) for p in _OGB_PARTS[1:]
            )
            return
        # The stored pairs are right only for these very edges.
        src, dst = self.g.edges()
        size = self.num_nodes, len(src), int((src.long() * self.num_nodes + dst).pow(3).sum())
        split = self._remembered(size, self._draw_pairs, f"graph_{self.hash}.bin", self._dgl_split)

        def pairs(name: str) -> Any:
            return tuple(split[f"{name}_{end}"].to(src) for end in ("src", "dst"))

        self.train_graph = graph(pairs("train_pos"), num_nodes=self.num_nodes)
        if "feat" in self.g.ndata:
            self.train_graph.ndata["feat"] = self.g.ndata["feat"]
        self.val_edges = pairs("val_pos"), pairs("val_neg")
        self.test_edges = pairs("test_pos"), pairs("test_neg")

    def _draw_pairs(self) -> Fields:
        edges = torch.stack(self.g.edges()).cpu()
        train, val, test = (edges[:, ids] for ids in self._draw(edges.shape[1]).values())
        held_out = val.shape[1] + test.shape[1]
        drawn = global_uniform_negative_sampling(self.g, int(self.neg_ratio * held_out))
        absent = torch.stack(drawn).cpu()
        border = absent.shape[1] * val.shape[1] // max(held_out, 1)
        parts = {"train_pos": train, "val_pos": val, "test_pos": test}
        parts |= {"val_neg": absent[:, :border], "test_neg": absent[:, border:]}
        ends = enumerate(("src", "dst"))
        return {f"{name}_{end}": part[i] for i, end in ends for name, part in parts.items()}

    def _dgl_split(self, path: Path) -> Fields | None:
        [stored], split = read_graphs(path)
        src, dst = stored.edges()
        ours = self.g.cpu()
        if stored.num_nodes() != self.num_nodes or not ours.has_edges_between(src, dst).all():
            return None
        return {**split, "train_pos_src": src, "train_pos_dst": dst}

    @property
    def feat_size(self) -> int:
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

    Without `split_ratio` the split is the data set's own.
    """

    def __init__(self, dataset: Any, split_ratio: Ratio = None, **kwargs: Any) -> None:
        super().__init__(dataset, split_ratio, "graphpred", (split_ratio,), **kwargs)

    def process(self) -> None:
        if self.split_ratio is not None:
            count, theirs = len(self), f"split_{self.hash}.npz"
            split = self._remembered(count, lambda: self._draw(count), theirs, self._dgl_split)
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
        ndata = self[0][0].ndata
        return ndata["feat"].shape[-1] if "feat" in ndata else None

    @property
    def edge_feat_size(self) -> int | None:
        edata = self[0][0].edata
        return edata["feat"].shape[-1] if "feat" in edata else None

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, Tensor) and idx.dim() == 1:
            return Subset(self, idx.cpu())
        item = self.dataset[idx]
        return item if self._transform is None else (self._transform(item[0]), *item[1:])

    def __len__(self) -> int:
        return len(self.dataset)
