"""Makes a schema of the types that a file or a pickle gives by number."""

from collections.abc import Sequence

from edgewise.errors import DGLError
from edgewise.graph.schema import HOMOGENEOUS, Schema


def stored_schema(
    ntypes: Sequence[str],
    relations: Sequence[tuple[int, str, int]],
    num_srctypes: int | None,
    origin: str,
) -> Schema:
    """The schema whose relations are (source type's id, name, destination type's id).

    DGL does not record that a graph is a block. A node type that stands twice shows it.
    """
    if num_srctypes is None and len(set(ntypes)) < len(ntypes):
        num_srctypes = min(
            next(i for i, name in enumerate(ntypes) if name in ntypes[:i]),
            *(v for _, _, v in relations),
        )
    sides = [ntypes[:num_srctypes], ntypes[num_srctypes or 0 :]]
    etypes = [(ntypes[u], name, ntypes[v]) for u, name, v in relations]
    if any(len(set(names)) < len(names) for names in (*sides, etypes)) or not (
        num_srctypes is None or all(u < num_srctypes <= v for u, _, v in relations)
    ):
        raise DGLError(f"{origin} is corrupt: its types {ntypes} and {etypes} are not distinct.")
    schema = Schema(ntypes, etypes, num_srctypes)
    return HOMOGENEOUS if schema.same_types(HOMOGENEOUS) else schema
