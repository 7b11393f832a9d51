"""Graphs from a folder of CSV files that a meta.yaml describes."""

import os
import warnings
from pathlib import Path
from typing import Any, SupportsIndex

from torch import Tensor

from edgewise.data._csv_cache import CSVCache
from edgewise.data._parser_digest import digest_of
from edgewise.data.csv_dataset_base import DefaultDataParser, EdgeParsers, NodeParsers, Parser
from edgewise.data.dgl_dataset import DGLDataset, Transform
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph import DGLGraph
from edgewise.io import load_graphs

__all__ = ["CSVDataset"]


class CSVDataset(DGLDataset):
    r"""The graphs that `data_path`/meta.yaml describes, with nodes in the order of their ids.

    An item is a graph or, if graphs have features, (graph, feature) or (graph, dict of features).
    The result is cached in the folder until a file or a parser changes.

    Args:
        data_path: The folder with meta.yaml and the tables.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint; nothing is printed. Default: True.
        ndata_parser: Turns a DataFrame of a node file's columns, without the ids, into a dict of
            arrays. It may be a dict of such functions by node type. By default each column of
            numbers, or of lists of numbers, is a feature.
        edata_parser: The same for edge files, or a dict by (source type, name, destination type),
            with the same default.
        gdata_parser: The same for the file of graphs, with the same default.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> import pathlib, tempfile
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> meta = "{dataset_name: d, node_data: [file_name: n.csv], edge_data: [file_name: e.csv]}"
    >>> _ = (folder / "meta.yaml").write_text(meta)
    >>> _ = (folder / "n.csv").write_text("node_id,age\nbo,31\nal,45\n")
    >>> _ = (folder / "e.csv").write_text("src_id,dst_id\nbo,al\n")
    >>> dgl.data.CSVDataset(folder)[0].ndata["age"]
    tensor([45, 31])
    """

    META_YAML_NAME = "meta.yaml"

    def __init__(
        self,
        data_path: str | os.PathLike[str],
        force_reload: bool = False,
        verbose: bool = True,
        ndata_parser: NodeParsers | None = None,
        edata_parser: EdgeParsers | None = None,
        gdata_parser: Parser | None = None,
        transform: Transform | None = None,
    ) -> None:
        from edgewise.data._csv_meta import read_meta

        self.graphs: list[DGLGraph] = []
        self.data: dict[str, Tensor] = {}
        self.ndata_parser = {} if ndata_parser is None else ndata_parser
        self.edata_parser = {} if edata_parser is None else edata_parser
        self.gdata_parser = gdata_parser
        self.default_data_parser = DefaultDataParser()
        self.meta_yaml = read_meta(Path(data_path, self.META_YAML_NAME).expanduser())
        super().__init__(
            self.meta_yaml.dataset_name,
            raw_dir=data_path,
            force_reload=force_reload,
            verbose=verbose,
            transform=transform,
        )

    def process(self) -> None:
        from edgewise.data._csv_graphs import read_graphs

        files = self._file_states()  # first, in case a file changes while it is read
        self._keep(*read_graphs(Path(self.raw_dir), self.meta_yaml, *self._parsers()))
        # Last, so that a parser that keeps what it learns, such as a vocabulary, runs each time.
        self._sources = [*files, digest_of(self._parsers())]

    def has_cache(self) -> bool:
        if not any(Path(self.raw_dir, name).exists() for name in self.meta_yaml.file_names):
            return self._cache_file().is_file()  # the cache is all that was kept
        parsers = digest_of(self._parsers())
        return parsers is not None and self._cache().is_of([*self._file_states(), parsers])

    def save(self) -> None:
        try:
            self._cache().write(self.graphs, self.data, getattr(self, "_sources", ()))
        except (OSError, DGLError) as error:
            warnings.warn(f"{self.name}: no cache is kept: {error}", DGLWarning, stacklevel=4)

    def load(self) -> None:
        self._sources = [*self._file_states(), digest_of(self._parsers())]
        self._keep(*load_graphs(self._cache_file()))

    def __getitem__(self, i: SupportsIndex) -> Any:
        g = self._transformed(self.graphs[i])
        if len(self.data) == 1:
            return g, self.labels[i]
        return (g, {name: value[i] for name, value in self.data.items()}) if self.data else g

    def __len__(self) -> int:
        return len(self.graphs)

    def _keep(self, graphs: list[DGLGraph], data: dict[str, Tensor]) -> None:
        self.graphs, self.data = graphs, data
        if len(data) == 1:
            [self.labels] = data.values()

    def _parsers(self) -> tuple[NodeParsers, EdgeParsers, Parser | None]:
        return self.ndata_parser, self.edata_parser, self.gdata_parser

    def _cache(self) -> CSVCache:
        # The name may be a path, such as ./shop, but the cache stays in the data set's folder.
        name = Path(self.name).name.strip(".") or "cache"
        return CSVCache(Path(self.save_dir, name), name)

    def _cache_file(self) -> Path:
        """Ours, or else the one that DGL may have left."""
        cache = self._cache()
        return cache.path if cache.path.is_file() else cache.usual

    def _file_states(self) -> list[str | None]:
        paths = [Path(self.raw_dir, name) for name in self.meta_yaml.file_names]
        states = (path.stat() for path in paths if path.exists())
        return [repr(self.meta_yaml), *(f"{each.st_size} {each.st_mtime_ns}" for each in states)]
