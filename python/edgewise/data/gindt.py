"""The graph classification sets of the GIN paper (Xu et al. 2019)."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from edgewise.data._builtin import Fields, LabelledGraphs
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import floats, longs, read_lines, reading
from edgewise.data._graphs import make
from edgewise.data._pickles import read_pickle
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.graph import DGLGraph

__all__ = ["GINDataset"]

_URL = "https://raw.githubusercontent.com/weihua916/powerful-gnns/master/dataset.zip"
_NUMBERINGS = ("glabel_dict", "nlabel_dict")
_WORTH_CACHING = 2**21  # bytes of text


class GINDataset(LabelledGraphs):
    """Pairs of a graph and its class.

    `name` is one of MUTAG, COLLAB, IMDBBINARY, IMDBMULTI, NCI1, PROTEINS, PTC, REDDITBINARY and
    REDDITMULTI5K. `ndata` holds "label" and "attr", which is the label one-hot unless the file has
    attributes. Labels count from 0 as they appear. With `degree_as_nlabel` they are in-degrees,
    and "attr" is always those one-hot.

    Args:
        name: The set.
        self_loop: Whether to add an edge from each node to itself.
        degree_as_nlabel: Whether in-degrees stand in for the nodes' labels and attributes. Default:
            False.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.GINDataset("MUTAG", self_loop=True)[0]  # doctest: +SKIP
    """

    def __init__(
        self,
        name: str,
        self_loop: bool,
        degree_as_nlabel: bool = False,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self.self_loop, self.degree_as_nlabel = self_loop, degree_as_nlabel
        self.elabel_dict: dict[int, int] = {}
        self.ndegree_dict: dict[int, int] = {}
        key = name, self_loop, degree_as_nlabel
        super().__init__(name, _URL, raw_dir, key, force_reload, verbose, transform)

    @property
    def raw_path(self) -> str:
        return str(Path(self.raw_dir, "GINDataset"))

    def _archive_name(self) -> str:
        return "GINDataset.zip"

    def _files(self) -> list[str]:
        return [f"{self.name}.txt"]

    def _dgl_folder(self) -> Path:
        return Path(self.raw_path, "dataset", self.name)

    def _settings(self) -> tuple[bool, bool]:
        return bool(self.self_loop), bool(self.degree_as_nlabel)

    def _is_slow(self) -> bool:
        folder = self._find()
        return folder is None or (folder / self._files()[0]).stat().st_size > _WORTH_CACHING

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"gin_{self.name}_{self.hash}.bin")

    def _read_dgl_cache(self, path: Path) -> Stored:
        (graphs, fields), info = read_graphs(path), read_pickle(path.with_suffix(".pkl"))
        return graphs, fields | {name: longs(list(info[name])) for name in _NUMBERINGS}

    def _read(self, folder: Path) -> Stored:
        path = folder / self._files()[0]
        with reading(path):
            entries = list(_parse(read_lines(path), self.self_loop))
        graphs = [entry.graph for entry in entries]
        classes = _numbering(entry.label for entry in entries)
        kinds = _numbering(x for g in graphs for x in g.ndata["label"].tolist())
        for g in graphs:
            g.ndata["label"] = longs([kinds[x] for x in g.ndata["label"].tolist()])
        if self.degree_as_nlabel or not any("attr" in g.ndata for g in graphs):
            self._encode_labels(graphs)
        fields = {"glabel_dict": longs(list(classes)), "nlabel_dict": longs(list(kinds))}
        return graphs, fields | {"labels": longs([classes[entry.label] for entry in entries])}

    def _encode_labels(self, graphs: list[DGLGraph]) -> None:
        # Stored models depend on the order of the columns, which in DGL is that of this set.
        seen: set[int] = set()
        for g in graphs:
            if self.degree_as_nlabel:
                g.ndata["label"] = g.in_degrees()
            seen = seen | set(g.ndata["label"].tolist())
        columns = _numbering(seen)
        rows = torch.eye(len(columns))
        for g in graphs:
            g.ndata["attr"] = rows[longs([columns[x] for x in g.ndata["label"].tolist()])]

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        super()._adopt(graphs, fields)
        self.glabel_dict, self.nlabel_dict = (_numbering(fields[n].tolist()) for n in _NUMBERINGS)
        self.N = len(graphs)
        self.n = sum(g.num_nodes() for g in graphs)
        self.m = sum(g.num_edges() for g in graphs)
        self.gclasses, self.nclasses = len(self.glabel_dict), len(self.nlabel_dict)
        self.eclasses = 0
        self.dim_nfeats = graphs[0].ndata["attr"].shape[1]
        self.nlabels_flag = self.nclasses > 1

    @property
    def num_classes(self) -> int:
        """The number of classes of graphs."""
        return self.gclasses


class _Entry(NamedTuple):
    graph: DGLGraph
    label: int


def _numbering(values: Iterable[int]) -> dict[int, int]:
    return {value: i for i, value in enumerate(dict.fromkeys(values))}


def _parse(lines: list[str], self_loop: bool) -> Iterator[_Entry]:
    """The file has the number of graphs, then for each a line "NODES LABEL" and a line per node.

    That line is "LABEL DEGREE NEIGHBOUR... ATTRIBUTE...".
    """
    at = 1
    for number in range(int(lines[0])):
        if at >= len(lines):
            raise ValueError(f"it ends before graph {number}")
        count, label = map(int, lines[at].split())
        rows = [line.split() for line in lines[at + 1 : at + 1 + count]]
        if len(rows) != count:
            raise ValueError(f"graph {number} has {len(rows)} lines for {count} nodes")
        at += 1 + count
        src, dst, attributes = [], [], []
        for node, (_, degree, *rest) in enumerate(rows):
            if not 0 <= int(degree) <= len(rest):
                raise ValueError(f"node {node} of graph {number} lacks its {degree} neighbours")
            neighbours = [*map(int, rest[: int(degree)]), *[node] * bool(self_loop)]
            src += [node] * len(neighbours)
            dst += neighbours
            attributes.append(rest[int(degree) :])
        g = make(src, dst, count, {"attr": floats(attributes)} if any(attributes) else {})
        g.ndata["label"] = longs([int(row[0]) for row in rows])
        yield _Entry(g, label)
    if at != len(lines):
        raise ValueError(f"more follows its {lines[0]} graphs")
