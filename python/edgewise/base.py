"""Constants that DGL programs share with the library."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Final, Literal

from edgewise.errors import DGLError, DGLWarning

if TYPE_CHECKING:
    import warnings
from typing_extensions import TypeIs

__all__ = ["ALL", "EID", "ETYPE", "NID", "NTYPE", "DGLError", "DGLWarning", "is_all"]

All = Literal["__ALL__"]
ALL: Final = "__ALL__"
"""Stands for every node, edge or feature."""

NID = EID = "_ID"
"""The feature that holds the ids which nodes or edges had in the graph they came from."""

NTYPE = ETYPE = "_TYPE"
"""The feature that holds the type ids which nodes or edges had in the graph they came from."""


def is_all(arg: object) -> TypeIs[All]:
    """Whether an argument stands for all nodes or all edges.

    Args:
        arg: Ids, or `dgl.ALL`.

    Returns:
        True for `dgl.ALL`.

    >>> dgl.is_all(dgl.ALL), dgl.is_all([0, 1])
    (True, False)
    """
    return isinstance(arg, str) and arg == ALL


def is_internal_column(name: str) -> bool:
    """Whether the feature `name` is one that the library sets: `NID`, `EID`, `NTYPE` or `ETYPE`."""
    return name in (NID, NTYPE)


def dgl_warning(message: str, category: type[Warning] = DGLWarning, stacklevel: int = 2) -> None:
    """`warnings.warn` of `message`, with DGL's defaults for `category` and `stacklevel`."""
    warnings.warn(message, category, stacklevel)
