"""The Long Range Graph Benchmark (Dwivedi et al. 2022)."""

from pathlib import Path
from typing import ClassVar, overload

import torch
from torch import Tensor

from edgewise.data._builtin import BuiltinDataset, Fields, dropbox_url, one_of
from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs
from edgewise.data._graphs import make
from edgewise.data._peptides import PeptidesFunctionalDataset, PeptidesStructuralDataset
from edgewise.data._pickles import read_pickle
from edgewise.data._splits import Subset
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

__all__ = [
    "COCOSuperpixelsDataset",
    "PeptidesFunctionalDataset",
    "PeptidesStructuralDataset",
    "VOCSuperpixelsDataset",
]

_CONSTRUCTIONS = ("edge_wt_only_coord", "edge_wt_coord_feat", "edge_wt_region_boundary")
_UNUSED_IN_COCO = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


class _Segmentation(BuiltinDataset):
    _NAME: str
    _STEM: str
    _LINKS: ClassVar[dict[int, tuple[str, str, str]]]  # by compactness, for each construction

    def __init__(
        self,
        raw_dir: Folder | None = None,
        split: str = "train",
        construct_format: str = "edge_wt_region_boundary",
        slic_compactness: int = 30,
        force_reload: bool | None = None,
        verbose: bool | None = None,
        transform: Transform | None = None,
    ) -> None:
        self.split = one_of(split, ("train", "val", "test"), "split", self)
        self.construct_format = one_of(construct_format, _CONSTRUCTIONS, "construct_format", self)
        self.slic_compactness = one_of(slic_compactness, self._LINKS, "slic_compactness", self)
        self._packed = f"{self._STEM}_superpixels_{construct_format}"
        link = self._LINKS[slic_compactness][_CONSTRUCTIONS.index(construct_format)]
        url = dropbox_url(f"{link}/{self._packed}.zip")
        super().__init__(self._NAME, url, raw_dir, (), bool(force_reload), bool(verbose), transform)

    def _files(self) -> list[str]:
        return [f"{self.split}.pickle"]

    def _dgl_folder(self) -> Path:
        variant = f"slic_compactness_{self.slic_compactness}"
        return Path(self.raw_path, variant, self.construct_format)

    def _own_folder(self) -> Path:
        return Path(self.raw_dir, f"{self.name}-{self.slic_compactness}", self._packed)

    def _archive_name(self) -> str:
        return f"{self._packed}_{self.slic_compactness}.zip"

    def _unpack_into(self) -> Path:
        return self._own_folder().parent

    def _classes(self, labels: Tensor) -> Tensor:
        return labels

    def _read(self, folder: Path) -> Stored:
        graphs = []
        for nodes, edges, (src, dst), labels in read_pickle(folder / self._files()[0]):
            ndata = {"feat": floats(nodes), "label": self._classes(torch.as_tensor(labels))}
            graphs.append(make(src, dst, len(labels), ndata, {"feat": floats(edges)}))
        return graphs, {}

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self.graphs = self._graphs = graphs

    @overload
    def __getitem__(self, idx: int) -> DGLGraph: ...
    @overload
    def __getitem__(self, idx: Tensor) -> DGLGraph | Subset: ...
    def __getitem__(self, idx: int | Tensor) -> DGLGraph | Subset:
        if isinstance(idx, Tensor) and idx.dim() == 1:
            return Subset(self, idx.cpu())
        return self._graph_at(idx)


class VOCSuperpixelsDataset(_Segmentation):
    """Pascal VOC's images as graphs with "feat", each superpixel with one of 21 "label"s.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        split: "train", "val" or "test". Default: "train".
        construct_format: How edges are made: "edge_wt_only_coord", "edge_wt_coord_feat" or
            "edge_wt_region_boundary". Default: "edge_wt_region_boundary".
        slic_compactness: That of the superpixels, 10 or 30. Default: 30.
        force_reload: Whether to pass over the cache. By default it is used.
        verbose: A hint to print more. By default there is no hint.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.VOCSuperpixelsDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _STEM, num_classes = "PascalVOC-SP", "voc", 21
    _LINKS: ClassVar = {
        10: ("rk6pfnuh7tq3t37", "2a53nmfp6llqg8y", "6pfz2mccfbkj7r3"),
        30: ("toqulkdpb1jrswk", "xywki8ysj63584d", "8x722ai272wqwl4"),
    }


class COCOSuperpixelsDataset(_Segmentation):
    """COCO's images as graphs with "feat", each superpixel with one of 81 "label"s.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        split: "train", "val" or "test". Default: "train".
        construct_format: How edges are made: "edge_wt_only_coord", "edge_wt_coord_feat" or
            "edge_wt_region_boundary". Default: "edge_wt_region_boundary".
        slic_compactness: That of the superpixels, 10 or 30. Default: 30.
        force_reload: Whether to pass over the cache. By default it is used.
        verbose: A hint to print more. By default there is no hint.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.COCOSuperpixelsDataset()  # doctest: +SKIP
    >>> g = dataset[0]  # doctest: +SKIP
    """

    _NAME, _STEM, num_classes = "COCO-SP", "coco", 81
    _LINKS: ClassVar = {
        10: ("prqizdep8gk0ndk", "zftoyln1pkcshcg", "fhihfcyx2y978u8"),
        30: ("hrbfkxmc5z9lsaz", "4rfa2d5ij1gfu9b", "r6ihg1f4pmyjjy0"),
    }

    def _classes(self, labels: Tensor) -> Tensor:
        """COCO's ids, with their gaps closed."""
        return labels - torch.searchsorted(longs(_UNUSED_IN_COCO), labels).to(labels.dtype)
