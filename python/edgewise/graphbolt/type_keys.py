"""How GraphBolt names types. A value is bare for a graph without types, and else in a dict.

Inside this package a bare value goes under the key None, so that one loop serves both.
"""

from collections.abc import Mapping
from typing import TypeVar, cast

from torch import Tensor

from edgewise.errors import DGLError
from edgewise.structure.schema import CanonicalEtype

CANONICAL_ETYPE_DELIMITER = ":"

Key = str | None
Tensors = Tensor | dict[str, Tensor]
"""A tensor, or one for each node type or each edge type "source:name:destination"."""

_Value = TypeVar("_Value")


def keyed(value: Mapping[str, _Value] | _Value | None) -> dict[Key, _Value]:
    """A new dict of `value` by type. It is empty for None."""
    if value is None:
        return {}
    return dict(value.items()) if isinstance(value, Mapping) else {None: value}


def unkeyed(values: dict[Key, _Value]) -> dict[str, _Value] | _Value:
    """The reverse of `keyed`."""
    return values[None] if None in values else cast(dict[str, _Value], values)


def ends_of(etype: Key) -> tuple[Key, Key]:
    """The source and destination types of `etype`."""
    return (None, None) if etype is None else etype_str_to_tuple(etype)[::2]


def etype_str_to_tuple(c_etype: str) -> CanonicalEtype:
    """An edge type as (source type, name, destination type).

    Args:
        c_etype: The edge type as "source:name:destination". A tuple stays as it is.

    Returns:
        A tuple of three names.

    >>> import dgl.graphbolt as gb
    >>> gb.etype_str_to_tuple("user:plays:game")
    ('user', 'plays', 'game')
    """
    parts = c_etype.split(CANONICAL_ETYPE_DELIMITER) if isinstance(c_etype, str) else c_etype
    if not isinstance(parts, (list, tuple)) or len(parts) != 3:
        raise DGLError(f"An edge type must look like 'user:buys:item', but is {c_etype!r}.")
    return parts[0], parts[1], parts[2]


def etype_tuple_to_str(c_etype: CanonicalEtype | str) -> str:
    """An edge type as "source:name:destination".

    Args:
        c_etype: The edge type as (source type, name, destination type). Text stays as it is.

    Returns:
        The three names, joined by colons.

    >>> import dgl.graphbolt as gb
    >>> gb.etype_tuple_to_str(("user", "plays", "game"))
    'user:plays:game'
    """
    text = c_etype if isinstance(c_etype, str) else CANONICAL_ETYPE_DELIMITER.join(c_etype)
    etype_str_to_tuple(text)
    return text


def seed_type_str_to_ntypes(seed_type: str, seed_size: int) -> list[str]:
    """The node type of each column of some seeds.

    Args:
        seed_type: An edge type, or the node types of a hyperlink joined by colons.
        seed_size: The number of columns.

    Returns:
        A list of `seed_size` names.

    >>> import dgl.graphbolt as gb
    >>> gb.seed_type_str_to_ntypes("user:plays:game", 2)
    ['user', 'game']
    """
    parts = seed_type.split(CANONICAL_ETYPE_DELIMITER)
    if len(parts) == 3 and seed_size == 2:
        return parts[::2]
    if len(parts) != seed_size:
        raise DGLError(
            f"The seeds of {seed_type!r} have {seed_size} columns, so their type must be an edge "
            "type, or one node type for each column joined by colons."
        )
    return parts
