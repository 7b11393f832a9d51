"""Turns RDF triples into a heterograph for classifying entities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from edgewise.base import ETYPE, NID, NTYPE
from edgewise.data._builtin import Fields
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import longs, read_lines, reading
from edgewise.data._graphs import make
from edgewise.data._removed import removed
from edgewise.data._single_graph import SingleGraphDataset
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, to_heterogeneous

# A relation's name becomes an attribute of torch modules, which already have "type".
_RENAMED = {"type": "rdftype", "rev-type": "rev-rdftype"}
_SPLIT_FILES = {"train_mask": "trainingSet.tsv", "test_mask": "testSet.tsv"}
_OF_ENTITIES = "dataset[0].nodes[dataset.predict_category].data[{!r}]".format

Triple = tuple[str, str, str]  # rdflib's terms are kinds of str


class Entity:
    """A node: its name `e_id` among those of its type, and that type `cls`."""

    def __init__(self, e_id: str, cls: str) -> None:
        self.id, self.cls = e_id, cls

    def __str__(self) -> str:
        return f"{self.cls}/{self.id}"


@dataclass
class Predicate:
    """An edge type, whose name is `cls`."""

    cls: str

    def __str__(self) -> str:
        return self.cls


class RDFGraphDataset(SingleGraphDataset):
    """A heterograph from the .nt and .n3 files of a folder, as rdflib reads them.

    The nodes of the type `predict_category` have "label" (also as "labels"; -1 where unknown),
    "train_mask" and "test_mask". `insert_reverse` adds a relation "rev-NAME" for each.
    Subclasses write the four methods that interpret terms and lines. `print_every` is a hint,
    and nothing is printed. See `DGLDataset` for the other arguments.
    """

    _SLOW = True

    def __init__(
        self,
        name: str,
        url: str | None,
        predict_category: str,
        print_every: int = 10000,
        insert_reverse: bool = True,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.predict_category, self._insert_reverse = predict_category, bool(insert_reverse)
        super().__init__(name, url, raw_dir, (), force_reload, verbose, transform)

    def parse_entity(self, term: str) -> Entity | None:
        """The node for a subject or object, or None to leave its triples out."""
        raise NotImplementedError

    def parse_relation(self, term: str) -> Predicate | None:
        """The edge type for a predicate, or None to leave its triples out."""
        raise NotImplementedError

    def process_tuple(
        self, raw_tuple: Triple, sbj: Entity | None, rel: Predicate | None, obj: Entity | None
    ) -> tuple[Entity, Predicate, Entity] | None:
        """The parsed triple as it enters the graph, or None.

        Args:
            raw_tuple: The triple as it was read.
            sbj: Its parsed subject, or None.
            rel: Its parsed predicate, or None.
            obj: Its parsed object, or None.

        Returns:
            (subject, predicate, object), or None to leave the triple out.
        """
        return None if sbj is None or rel is None or obj is None else (sbj, rel, obj)

    def process_idx_file_line(self, line: str) -> tuple[str, str]:
        """An entity's address and its label, from a line of the training or test set."""
        raise NotImplementedError

    @removed("dataset[0]")
    def graph(self) -> DGLGraph:
        return self._g

    @removed(_OF_ENTITIES("label"))
    def labels(self) -> Tensor:
        return self._g.nodes[self.predict_category].data["label"]

    @removed(_OF_ENTITIES("train_mask"))
    def train_idx(self) -> Tensor:
        return self._g.nodes[self.predict_category].data["train_mask"].nonzero().squeeze(1)

    @removed(_OF_ENTITIES("test_mask"))
    def test_idx(self) -> Tensor:
        return self._g.nodes[self.predict_category].data["test_mask"].nonzero().squeeze(1)

    def _files(self) -> list[str]:
        return list(_SPLIT_FILES.values())

    def _settings(self) -> tuple[object, ...]:
        return self._insert_reverse, self.predict_category, type(self).__qualname__

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"{self.save_name}.bin")

    def _read_dgl_cache(self, path: Path) -> Stored:
        graphs, fields = read_graphs(path)
        if any(name.startswith("rev-") for name in graphs[0].etypes) != self._insert_reverse:
            raise DGLError(f"{path} was made with insert_reverse={not self._insert_reverse}")
        return graphs, fields

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self._graphs, ndata = graphs, graphs[0].nodes[self.predict_category].data
        ndata["label"] = ndata["labels"]
        self._num_classes = int(ndata["label"].max()) + 1

    def _read(self, folder: Path) -> Stored:
        g, nodes = self._assemble(_read_triples(folder))
        ndata = g.nodes[self.predict_category].data
        position = {node: i for i, node in enumerate(ndata[NID].tolist())}
        labels, classes = torch.full((len(position),), -1), dict[str, int]()
        for mask, name in _SPLIT_FILES.items():
            ndata[mask] = torch.zeros(len(position), dtype=torch.bool)
            with reading(path := folder / name):
                for address, label in map(self.process_idx_file_line, read_lines(path)[1:]):
                    # An entity that has no other triple than its label is not in the graph.
                    if (node := nodes.get(str(self.parse_entity(address)))) is not None:
                        ndata[mask][position[node]] = True
                        labels[position[node]] = classes.setdefault(label, len(classes))
                if not ndata[mask].any():
                    raise ValueError("none of its entities is in the graph")
        ndata["labels"] = labels
        return [g], {}

    def _assemble(self, triples: Iterable[Triple]) -> tuple[DGLGraph, dict[str, int]]:
        """The graph, and each entity's `NID`. All is numbered in order of appearance."""
        nodes: dict[str, int] = {}
        ntypes: dict[str, int] = {}
        etypes: dict[str, int] = {}
        node_kinds: list[int] = []
        rows = []

        def number(entity: Entity) -> int:
            node = nodes.setdefault(str(entity), len(nodes))
            if node == len(node_kinds):
                node_kinds.append(ntypes.setdefault(entity.cls, len(ntypes)))
            return node

        for raw in triples:
            parsed = (
                self.parse_entity(raw[0]),
                self.parse_relation(raw[1]),
                self.parse_entity(raw[2]),
            )
            if (kept := self.process_tuple(raw, *parsed)) is not None:
                rows.append(
                    (number(kept[0]), number(kept[2]), etypes.setdefault(kept[1].cls, len(etypes)))
                )
        if not rows:
            raise ValueError("it has no .nt or .n3 file with triples of this data set")
        (src, dst, kinds), names = longs(rows).T, list(etypes)
        if self._insert_reverse:
            src, dst = torch.cat([src, dst]), torch.cat([dst, src])
            kinds = torch.cat([kinds, kinds + len(names)])
            names += [f"rev-{name}" for name in names]
        g = make(src, dst, len(nodes), {NTYPE: longs(node_kinds)}, {ETYPE: kinds})
        return to_heterogeneous(g, list(ntypes), [_RENAMED.get(n, n) for n in names]), nodes


def _read_triples(folder: Path) -> list[Triple]:
    try:
        import rdflib
    except ImportError as error:
        raise ImportError("The RDF data sets need rdflib: pip install rdflib") from error

    def triples(path: Path) -> Iterator[Any]:
        with reading(path):
            yield from rdflib.Graph().parse(
                data=path.read_text("utf-8-sig"), format=path.suffix[1:]
            )

    files = (path for path in folder.iterdir() if path.suffix in (".nt", ".n3"))
    return sorted(triple for path in files for triple in triples(path))
