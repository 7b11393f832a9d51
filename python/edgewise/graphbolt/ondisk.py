"""Data sets in folders with a metadata.yaml."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from edgewise.data._archives import unpack
from edgewise.data._download import download
from edgewise.data.utils import _get_dgl_url
from edgewise.errors import DGLError, DGLWarning
from edgewise.graphbolt import preprocessing
from edgewise.graphbolt.batch import OLDER_SEEDS
from edgewise.graphbolt.building import showing_edge_ids
from edgewise.graphbolt.datasets import Dataset, Items, OnDiskTask, all_nodes, joined
from edgewise.graphbolt.files import FilePath, read_graph, read_tensor
from edgewise.graphbolt.fused_graph import FusedCSCSamplingGraph
from edgewise.graphbolt.items import ItemSet
from edgewise.graphbolt.metadata import (
    OnDiskMetaData,
    OnDiskTVTSet,
    OnDiskTVTSetData,
    parse_metadata,
    read_yaml,
)
from edgewise.graphbolt.stores import TorchBasedFeatureStore
from edgewise.graphbolt.type_keys import keyed
from edgewise.structure.ids import as_ids

_BUILT_IN = (
    "cora",
    "ogbn-arxiv",
    "ogbn-products",
    "ogbn-mag",
    "ogbn-papers100M",
    "ogbl-citation2",
    "ogb-lsc-mag240m",
)


class OnDiskDataset(Dataset):
    """A data set in a folder, which its metadata.yaml describes. Call `load` before using it.

    The graph is made from its edge lists once, and kept in the folder until they change. A folder
    that has only what DGL's preprocessing wrote opens too. No other file is ever written.

    Args:
        path: The folder.
        include_original_edge_id: Whether the edges' ids are also the graph's attribute
            `ORIGINAL_EDGE_ID`. Samples have them either way. Default: False.
        force_preprocess: True makes the graph anew. False takes what DGL has preprocessed, if that
            lacks nothing, without comparing it with the edge lists. By default it is made anew only
            if the edge lists have changed.
        auto_cast_to_optimal_dtype: Whether the graph and the seeds have int32 ids if they fit.
            Default: True.

    >>> import dgl.graphbolt as gb
    >>> import pathlib
    >>> gb.numpy_save_aligned("edges.npy", torch.tensor([[0, 1], [1, 2]]).numpy())
    >>> _ = pathlib.Path("metadata.yaml").write_text('''
    ... dataset_name: path
    ... graph: {nodes: [{num: 3}], edges: [{format: numpy, path: edges.npy}]}
    ... ''')
    >>> gb.OnDiskDataset(".").load().graph.num_edges
    2
    """

    def __init__(
        self,
        path: FilePath,
        include_original_edge_id: bool = False,
        force_preprocess: bool | None = None,
        auto_cast_to_optimal_dtype: bool = True,
    ) -> None:
        self._dataset_dir = str(path)  # programs read it by this name
        self._casts_seeds = auto_cast_to_optimal_dtype
        self.metadata_path = _metadata_in(Path(path), include_original_edge_id, force_preprocess)
        self.yaml_data = read_yaml(self.metadata_path)
        """The fields of the metadata, which may be changed before `load`."""
        raw = parse_metadata(self.yaml_data, self.metadata_path).graph
        self._built = None
        if raw is not None:
            arrays = preprocessing.cached_graph(
                raw, self.metadata_path, auto_cast_to_optimal_dtype, bool(force_preprocess)
            )
            self._built = showing_edge_ids(arrays) if include_original_edge_id else arrays

    def load(self, tasks: Sequence[str] | str | None = None) -> OnDiskDataset:
        """Read the graph, the features and the tasks, and return this data set.

        Args:
            tasks: The names of the tasks to read. By default, all.

        Returns:
            This data set.
        """
        meta = parse_metadata(self.yaml_data, self.metadata_path)
        graph = self._read_graph(meta)
        feature = self._read_features(meta, graph)
        names = [task.extra_fields.get("name") for task in meta.tasks]
        wanted = names if tasks is None else [tasks] if isinstance(tasks, str) else list(tasks)
        if unknown := [name for name in wanted if name not in names]:
            message = f"{self.metadata_path} has none of the tasks {unknown}, only {names}."
            warnings.warn(message, DGLWarning, stacklevel=2)
        self.tasks = [
            OnDiskTask(
                task.extra_fields,
                *(self._read_items(getattr(task, part), graph) for part in task.FIELDS),
            )
            for name, task in zip(names, meta.tasks, strict=True)
            if name in wanted
        ]
        self.dataset_name, self.graph, self.feature = meta.dataset_name, graph, feature
        self.all_nodes_set = None if graph is None else all_nodes(graph)
        return self

    def __getattr__(self, name: str) -> object:
        advice = " Call load() first." if name in Dataset.__annotations__ else ""
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.{advice}")

    def _read_graph(self, meta: OnDiskMetaData) -> FusedCSCSamplingGraph | None:
        arrays = self._built
        if arrays is None and meta.graph_topology is not None:
            arrays = read_graph(path := Path(self._dataset_dir, meta.graph_topology.path))
            if "include_original_edge_id" in meta.extra_fields:  # DGL's preprocessing wrote it
                arrays = preprocessing.repaired(arrays, path)
        return None if arrays is None else FusedCSCSamplingGraph(arrays)

    def _read_features(
        self, meta: OnDiskMetaData, graph: FusedCSCSamplingGraph | None
    ) -> TorchBasedFeatureStore:
        for entry in meta.feature_data:
            entry.path = str(Path(self._dataset_dir, entry.path))
        store = TorchBasedFeatureStore(meta.feature_data)
        if graph is not None:
            counts = {"node": keyed(graph.num_nodes), "edge": keyed(graph.num_edges)}
            for entry, (domain, key, name) in zip(meta.feature_data, store.keys(), strict=True):
                if key in counts.get(domain, {}):
                    rows = store.count(domain, key, name)
                    preprocessing.check_rows(entry.path, rows, domain, key, counts[domain][key])
        return store

    def _read_items(
        self, entries: list[OnDiskTVTSet], graph: FusedCSCSamplingGraph | None
    ) -> Items | None:
        types = [entry.type for entry in entries]
        if len(set(types)) != len(types) or (None in types and len(types) > 1):
            raise DGLError(f"{self.metadata_path}: a set has entries for the types {types}.")
        sets = {}
        for entry in entries:
            columns = tuple(self._read_column(column, graph) for column in entry.data)
            if len(set(map(len, columns))) != 1:
                lengths = {each.path: len(x) for each, x in zip(entry.data, columns, strict=True)}
                raise DGLError(
                    f"{self.metadata_path}: the files of a set differ in length: {lengths}."
                )
            names = [column.name for column in entry.data if column.name is not None]
            sets[entry.type] = ItemSet(columns, names if len(names) == len(columns) else None)
        return joined(sets) if sets else None

    def _read_column(self, entry: OnDiskTVTSetData, graph: FusedCSCSamplingGraph | None) -> Tensor:
        path = Path(self._dataset_dir, entry.path)
        rows = read_tensor(path, entry.format, entry.in_memory)
        is_narrow = graph is not None and graph.indices.dtype == torch.int32
        if (
            is_narrow
            and self._casts_seeds
            and entry.in_memory
            and entry.name in ("seeds", *OLDER_SEEDS)
        ):
            return as_ids(rows.flatten(), torch.int32, None, "a seed", str(path)).view(rows.shape)
        return rows


class BuiltinDataset(OnDiskDataset):
    """One of the data sets that DGL publishes for GraphBolt. It is downloaded if it is missing.

    Args:
        name: "cora", "ogbn-arxiv", "ogbn-products", "ogbn-mag", "ogbn-papers100M", "ogbl-citation2"
            or "ogb-lsc-mag240m"; or any data set that is in `root` already.
        root: The folder that holds the folders of data sets. Default: "datasets".

    >>> import dgl.graphbolt as gb
    >>> dataset = gb.BuiltinDataset("cora").load()  # doctest: +SKIP
    """

    def __init__(self, name: str, root: FilePath = "datasets") -> None:
        stem = name.removesuffix("-seeds")
        folder = Path(root, f"{stem}-seeds")
        if not folder.exists() and Path(root, name).is_dir():  # as DGL 2.1 named it
            folder = Path(root, name)
        if not folder.exists():
            if stem not in _BUILT_IN:
                raise DGLError(
                    f"BuiltinDataset: {name!r} is not in {root}, nor one of {_BUILT_IN}."
                )
            _fetch(folder)
        super().__init__(folder, force_preprocess=False)


def preprocess_ondisk_dataset(
    dataset_dir: FilePath,
    include_original_edge_id: bool = False,
    force_preprocess: bool | None = None,
    auto_cast_to_optimal_dtype: bool = True,
) -> str:
    """Make and keep the graph of a data set ahead of its use, and return its metadata's path.

    Args:
        dataset_dir: The folder.
        include_original_edge_id: As in `OnDiskDataset`. Default: False.
        force_preprocess: The same. By default it is made anew only if the edge lists have changed.
        auto_cast_to_optimal_dtype: The same. Default: True.

    Returns:
        The path of the metadata file.

    >>> import dgl.graphbolt as gb
    >>> import pathlib
    >>> gb.numpy_save_aligned("edges.npy", torch.tensor([[0, 1], [1, 2]]).numpy())
    >>> _ = pathlib.Path("metadata.yaml").write_text('''
    ... dataset_name: path
    ... graph: {nodes: [{num: 3}], edges: [{format: numpy, path: edges.npy}]}
    ... ''')
    >>> pathlib.Path(gb.preprocess_ondisk_dataset(".")).name
    'metadata.yaml'
    """
    options = (include_original_edge_id, force_preprocess, auto_cast_to_optimal_dtype)
    return str(OnDiskDataset(dataset_dir, *options).metadata_path)


def _metadata_in(folder: Path, needs_edge_ids: bool, force: bool | None) -> Path:
    """The folder's own metadata, or else that which DGL's preprocessing wrote."""
    own, theirs = folder / "metadata.yaml", folder / "preprocessed" / "metadata.yaml"
    if force or not theirs.is_file():
        return own
    if not own.exists():
        return theirs
    meta = parse_metadata(read_yaml(own), own)
    if not all((folder / name).exists() for name in meta.paths()):
        return theirs
    features = [*meta.feature_data, *(meta.graph.feature_data if meta.graph else [])]
    needs_edge_ids = needs_edge_ids or any(entry.domain == "edge" for entry in features)
    if force is None or (needs_edge_ids and not read_yaml(theirs).get("include_original_edge_id")):
        return own
    return theirs


def _fetch(folder: Path) -> None:
    archive = folder.with_name(f"{folder.name}.zip")
    is_ours = not archive.exists()
    download(_get_dgl_url(f"dataset/graphbolt/{archive.name}"), archive, overwrite=False)
    try:
        unpack(archive, folder.parent, replace=False)
    finally:
        if is_ours:
            archive.unlink()
