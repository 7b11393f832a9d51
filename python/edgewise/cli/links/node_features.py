"""The node tables of a task on pairs: which end each describes, and the vectors that it gives."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgewise.cli.columns import Columns
from edgewise.cli.columns.leaks import LabelCheck, telling_note
from edgewise.cli.edge_table import EdgeTable
from edgewise.cli.links.features import Vectoriser
from edgewise.cli.links.pairs import Links
from edgewise.cli.links.reading import DESTINATIONS, SOURCES, Numbering
from edgewise.cli.model_file import Stored
from edgewise.cli.node_table import NodeTable
from edgewise.cli.settings import Flags, Request, Settings
from edgewise.data._tables import Table, cells, positions
from edgewise.errors import DGLError

_NAMES = ("src", "dst")
_MOST_FEATURES = 2**25  # of all nodes of a table together
_ROWS_COMPARED = 50_000


@dataclass
class NodeFeatures:
    """For the sources, the destinations or both: a table, and the vectors of the nodes."""

    numbering: Numbering
    tables: dict[int, NodeTable] = field(default_factory=dict)
    vectorisers: dict[int, Vectoriser] = field(default_factory=dict)
    vectors: dict[int, Tensor] = field(default_factory=dict)

    def read(self, flags: Flags, edges: EdgeTable, text: list[str]) -> None:
        """Load the tables of `--nodes` in `flags` for `edges`, with the columns `text` as text."""
        if not flags.nodes:
            flags.refuse("id", "add_nodes", because="there is no --nodes")
        for types, path in flags.tables("nodes"):
            table = NodeTable(path, flags.dialect(), (), flags.id, self._usual_ids(types, edges))
            others = [name for name in table.columns if name != table.id_column]
            table.load(
                others, {found for name in text if (found := table.find(name) or table.at(name))}
            )
            side = self._side(types, path, table, edges)
            if side in self.tables:
                raise DGLError(f"{path} and {self.tables[side].source} describe the same nodes.")
            ends = (edges.ids, edges.dst_ids)[side]
            if (lacking := positions(table.ids, ends) < 0).any() and not flags.add_nodes:
                raise DGLError(
                    f"{edges.table.source}: {cells.shown(ends[lacking][0])} is not in the column "
                    f"{table.id_column!r} of {table.source}. To add such nodes, give --add-nodes."
                )
            self.numbering.add(side, table.ids)
            self.tables[side] = table

    def _named_side(self, types: tuple[str, ...], edges: EdgeTable) -> int:
        if not self.numbering.layout.bipartite:
            raise DGLError(
                f"--nodes {':'.join(types)}=...: no such file, and only --bipartite graphs "
                "have two kinds of node."
            )
        for names in (edges.ends, self.numbering.layout.ends, _NAMES):
            if ":".join(types) in names:
                return [*names].index(":".join(types))
        raise DGLError(f"--nodes {':'.join(types)}=...: name an end, {' or '.join(edges.ends)}.")

    def _usual_ids(self, types: tuple[str, ...], edges: EdgeTable) -> list[str]:
        if types:
            return [edges.ends[self._named_side(types, edges)]]
        return [*edges.ends] if self.numbering.layout.bipartite else []

    def _side(self, types: tuple[str, ...], path: Path, table: NodeTable, edges: EdgeTable) -> int:
        if types or not self.numbering.layout.bipartite:
            return self._named_side(types, edges) if types else SOURCES
        named = [table.find(end) == table.id_column for end in edges.ends]
        # Users and films may both be numbered from 1, so only ids that one end lacks can tell.
        shared = [
            bool((positions(table.ids, ids) >= 0).any()) for ids in (edges.ids, edges.dst_ids)
        ]
        for fits in (named, shared):
            if sum(fits) == 1:
                return fits.index(True)
        raise DGLError(
            f"{path}: its ids could be those of either end. Give --nodes {edges.ends[0]}={path} "
            f"or --nodes {edges.ends[1]}={path}."
        )

    def fit(self, train: Links, settings: Settings, width: int, intact: int = 0) -> None:
        """Learn from the nodes of the edges `train` how to make vectors, as `settings` say.

        `width` and `intact` are as for `Vectoriser.fit`.
        """
        degrees = (train if train.bipartite else train.both_ways()).degrees()
        for side, table in self.tables.items():
            rows = (degrees[side][self.numbering.find(side, table.ids)] > 0).numpy()
            if not rows.any():
                raise DGLError(f"{table.source} has no node of a training edge. Check --id.")
            columns = Columns.fit(table, table.values, rows, settings)
            print(
                f"Nodes: {table.source}, with ids in {table.id_column!r}", *columns.notes, sep="\n"
            )
            if columns.features:
                most = (min(size, _MOST_FEATURES // len(table.ids)) for size in (width, intact))
                self.vectorisers[side] = Vectoriser.fit(columns, table, table.values[rows], *most)
                self._encode(side)

    def point_out_copies(self, train: Links, y: np.ndarray) -> None:
        """Print the columns that are the labels `y` of the edges `train`, kept with an end."""
        step = len(y) // _ROWS_COMPARED + 1
        train, check = train[::step], LabelCheck(y[::step])
        for kind, ends in ((SOURCES, train.src), (DESTINATIONS, train.dst)):
            if (side := self.numbering.side(kind)) not in self.vectorisers:
                continue
            table = self.tables[side]
            rows = positions(table.ids, self.numbering.ids(side))[ends.numpy()]
            for name in self.vectorisers[side].columns.names:
                column = table.values[name].reset_index(drop=True).reindex(rows)
                if check.is_copy(column.reset_index(drop=True)):
                    print(f"{table.source}:", telling_note(name))

    def _encode(self, side: int) -> None:
        table, vectoriser = self.tables[side], self.vectorisers[side]
        old = self.vectors.get(side, torch.zeros(0, vectoriser.width))
        self.vectors[side] = vectors = _padded(old, len(self.numbering.ids(side)))
        vectors[self.numbering.find(side, table.ids)] = vectoriser(table, table.values)

    def of(self, links: Links) -> tuple[Tensor, Tensor] | None:
        """The vectors of the sources and destinations of `links`. Unknown ones are zeros."""
        if not self.vectors:
            return None
        src, dst = (self.vectors.get(self.numbering.side(i), torch.zeros(0, 0)) for i in range(2))
        return _padded(src, links.num_src), _padded(dst, links.num_dst)

    def described(self, links: Links) -> tuple[Tensor, Tensor]:
        """The masks of the sources and destinations of `links` that a table has."""
        masks = torch.zeros(links.num_src).bool(), torch.zeros(links.num_dst).bool()
        for kind in (SOURCES, DESTINATIONS):
            if table := self.tables.get(self.numbering.side(kind)):
                masks[kind][self.numbering.find(kind, table.ids)] = True
        return masks

    def store(self, model: Stored, data: Stored) -> None:
        """Keep the encodings in `model`, and the nodes' vectors in `data`."""
        for side, vectoriser in self.vectorisers.items():
            model.put(f"{_NAMES[side]}_columns", vectoriser.stored())
            data.arrays[f"{_NAMES[side]}_features"] = self.vectors[side].numpy()

    @classmethod
    def load(
        cls,
        model: Stored,
        data: Stored | None,
        request: Request,
        edges: EdgeTable,
        numbering: Numbering,
    ) -> "NodeFeatures":
        """Those of a run's `model` and `data`, brought up to date by the tables of `request`."""
        features = cls(numbering)
        for side, name in enumerate(_NAMES):
            if f"{name}_columns" in model.settings:
                features.vectorisers[side] = Vectoriser.load(model.part(f"{name}_columns"))
                if data is not None:
                    features.vectors[side] = torch.tensor(data.arrays[f"{name}_features"])
        text = [name for each in features.vectorisers.values() for name in each.columns.text_names]
        features.read(request, edges, text)
        for side, vectoriser in features.vectorisers.items():
            if side in features.tables:
                features._encode(side)
            elif data is None:
                names = ", ".join(map(repr, vectoriser.columns.names[:6]))
                raise DGLError(f"predict: the model needs --nodes, with columns such as {names}.")
        return features


def check_column_flags(settings: Settings, tables: list[Table], edges: Table) -> None:
    """Refuse a column that `settings` say how to treat, if none of the `tables` of features has it.

    One of `edges` may be ignored or kept all the same, if it only looks like a split.
    """
    for flag in ("ignore", "categorical", "text", "keep"):
        searched = [*tables, edges] if flag in ("ignore", "keep") else tables
        for name in getattr(settings, flag) or ():
            if not any(table.find(name) or table.at(name) for table in searched):
                raise DGLError(f"--{flag} {name!r} is no column of a table of features.")


def _padded(vectors: Tensor, count: int) -> Tensor:
    return torch.cat([vectors, torch.zeros(count - len(vectors), vectors.shape[1])])
