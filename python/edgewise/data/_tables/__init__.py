"""Reads tables as people save them. Importing this imports pandas, so do it where it is needed."""

from edgewise.data._tables.table import Table, is_unnamed
from edgewise.data._tables.text import Dialect

__all__ = ["Dialect", "Table", "is_unnamed"]
