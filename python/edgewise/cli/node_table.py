"""A user's table of nodes."""

from collections.abc import Collection, Sequence
from pathlib import Path

from edgewise.cli.edge_table import KnownNodes
from edgewise.data._tables import Dialect, Table, is_unnamed
from edgewise.data._tables.numbering import canonical_ids
from edgewise.errors import DGLError

_USUAL_NAMES = ("node_id", "id", "node")


class NodeTable(Table):
    """A table with a row for each node. `load` fills `ids` and `values`.

    Args:
        path: The file.
        dialect: What the user said about its text.
        names: The header is the row that has one of these. If all are places, counted from 1, the
            table needs no header.
        id_column: The ids' column. By default it has a usual name, or is the first.
        usual_id: Names to try for it before the usual ones.
    """

    def __init__(
        self,
        path: Path,
        dialect: Dialect,
        names: Collection[str],
        id_column: str | None,
        usual_id: Sequence[str] = (),
    ) -> None:
        words = [name for name in names if not name.isdigit()]
        usual = [name for name in (id_column, *usual_id, *_USUAL_NAMES) if name]
        super().__init__(
            path, dialect, words or [n for n in usual if not n.isdigit()], part="nodes"
        )
        key = self.at(id_column or "1")
        if key and all(map(self.at, names)) and self.header_is_data([key]):
            self.drop_header()
        found = self.find(*usual) if id_column is None else None
        self.id_column = found or (self.require(id_column) if id_column else self.columns[0])
        if id_column is None and is_unnamed(self.id_column) and not found:
            raise DGLError(
                f"{self.source}: the first column has no name, so it may hold ids or row "
                f"numbers. Name the ids' column with --id; it is called {self.id_column!r}."
            )

    def load(self, values: Sequence[str], text: Collection[str]) -> None:
        """Read the ids and the columns `values`, of which those in `text` stay text."""
        rows = self.read([self.id_column], values, text)
        if not len(rows):
            raise DGLError(f"{self.source} has a header but no nodes.")
        ids = rows.ids[rows.codes[self.id_column]]
        if (repeated := canonical_ids(ids).duplicated()).any():
            problem = "is the id of a node above. If the ids are in another column, give --id."
            raise rows.error(repeated, self.id_column, problem)
        self.ids, self.values = ids, rows.values

    def known(self, may_add: bool) -> KnownNodes:
        """The ids, for `read_edges`. With `may_add`, edges may have others too."""
        return KnownNodes(self.ids, f"the column {self.id_column!r} of {self.source}", may_add)
