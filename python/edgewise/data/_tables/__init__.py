"""Reads and writes users' tables. Importing this imports pandas, so do it where it is needed."""

from edgewise.data._tables.numbering import positions
from edgewise.data._tables.table import Table, is_unnamed
from edgewise.data._tables.text import Dialect
from edgewise.data._tables.writing import check_writable, table_bytes

__all__ = ["Dialect", "Table", "check_writable", "is_unnamed", "positions", "table_bytes"]
