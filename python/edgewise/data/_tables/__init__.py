"""Reads tables as people save them. Importing this imports pandas, so do it where it is needed."""

from edgewise.data._tables.table import Rows, Table
from edgewise.data._tables.text import Dialect

__all__ = ["Dialect", "Rows", "Table"]
