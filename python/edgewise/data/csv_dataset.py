"""Graphs from a folder of CSV files that a meta.yaml describes."""

import json
import os
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from edgewise.data.csv_dataset_base import DefaultDataParser
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph import DGLGraph
from edgewise.io import load_graphs, save_graphs

__all__ = ["CSVDataset"]


class CSVDataset(DGLDataset):
    """The graphs that `data_path`/meta.yaml describes, with nodes in the order of their ids.

    A parser turns a DataFrame of a file's columns, without the ids, into a dict of arrays. Those
    for nodes and edges may be dicts by type. An item is a graph or, if graphs have features,
    (graph, feature) or (graph, dict of features). The result is cached in the folder until a
    file or a parser's name changes; after editing a parser, use `force_reload`. A lambda or a
    `partial` has no name, and runs every time.
    """

    META_YAML_NAME = "meta.yaml"

    def __init__(
        self,
        data_path: str | os.PathLike[str],
        force_reload: bool = False,
        verbose: bool = True,
        ndata_parser: Any = None,
        edata_parser: Any = None,
        gdata_parser: Any = None,
        transform: Any = None,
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

        self._processed = self._stamp()  # first, in case a file changes while it is read
        self._keep(*read_graphs(Path(self.raw_dir), self.meta_yaml, *self._parsers()))

    def has_cache(self) -> bool:
        if not self._cache(".bin").is_file():
            return False
        if not any(Path(self.raw_dir, name).exists() for name in self.meta_yaml.file_names):
            return True  # the cache is all that was kept
        if any(map(_is_nameless, self._parsers())):
            return False
        stamp = self._cache(".stamp")
        return stamp.is_file() and stamp.read_bytes() == self._stamp()

    def save(self) -> None:
        try:
            self._cache(".stamp").unlink(missing_ok=True)
            save_graphs(str(self._cache(".bin")), self.graphs, self.data)
            self._cache(".stamp").write_bytes(getattr(self, "_processed", b""))
        except (OSError, DGLError) as error:
            warnings.warn(f"{self.name}: no cache is kept: {error}", DGLWarning, stacklevel=4)

    def load(self) -> None:
        self._processed = self._stamp()
        self._keep(*load_graphs(str(self._cache(".bin"))))

    def __getitem__(self, i: Any) -> Any:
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

    def _parsers(self) -> tuple[Any, Any, Any]:
        return self.ndata_parser, self.edata_parser, self.gdata_parser

    def _cache(self, suffix: str) -> Path:
        return Path(self.save_path, self.name + suffix)

    def _stamp(self) -> bytes:
        """What the cache depends on."""
        paths = [Path(self.raw_dir, name) for name in self.meta_yaml.file_names]
        files = [(s.st_size, s.st_mtime_ns) for s in (p.stat() for p in paths if p.exists())]
        return json.dumps([repr(self.meta_yaml), files, [*map(_name, self._parsers())]]).encode()


def _name(parser: Any) -> Any:
    if isinstance(parser, Mapping):
        return [(key, _name(each)) for key, each in parser.items()]
    return getattr(parser, "__qualname__", type(parser).__qualname__)


def _is_nameless(parser: Any) -> bool:
    if isinstance(parser, Mapping):
        return any(map(_is_nameless, parser.values()))
    return isinstance(parser, partial) or _name(parser).endswith("<lambda>")
