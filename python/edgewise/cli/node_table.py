"""A user's table of nodes."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from edgewise.cli.edge_table import KnownNodes
from edgewise.data._tables import Dialect, Table, is_unnamed
from edgewise.errors import DGLError

_USUAL_NAMES = ("node_id", "id", "node")


class NodeTable(Table):
    """Its header is the row that has one of `names`. `load` fills `ids` and `values`."""

    def __init__(
        self,
        path: Path,
        dialect: Dialect,
        names: Collection[str],
        id_column: str | None,
        usual_id: Sequence[str] = (),
    ) -> None:
        super().__init__(path, dialect, names)
        found = self.find(*usual_id, *_USUAL_NAMES) if id_column is None else None
        self.id_column = found or (self.require(id_column) if id_column else self.columns[0])
        if id_column is None and is_unnamed(self.id_column) and not found:
            raise DGLError(
                f"{self.source}: the first column has no name, so it may hold ids or row "
                f"numbers. Name the ids' column with --id; it is called {self.id_column!r}."
            )

    def load(self, values: Sequence[str], text: Collection[str]) -> None:
        rows = self.read([self.id_column], values, text)
        if not len(rows):
            raise DGLError(f"{self.source} has a header but no nodes.")
        codes = rows.codes[self.id_column]
        if (repeated := pd.Index(codes).duplicated()).any():
            problem = "is the id of a node above. If the ids are in another column, give --id."
            raise rows.error(repeated, self.id_column, problem)
        self.ids, self.values = rows.ids[codes], rows.values

    def known(self, may_add: bool) -> KnownNodes:
        return KnownNodes(self.ids, f"the column {self.id_column!r} of {self.source}", may_add)
