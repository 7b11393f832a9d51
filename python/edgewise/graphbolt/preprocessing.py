"""Makes the graph of a data set from its edge lists, or from what DGL made of them."""

import contextlib
import dataclasses
import warnings
from pathlib import Path

import torch
from torch import Tensor

from edgewise._kernels.devices import on_host
from edgewise.errors import DGLError, DGLWarning
from edgewise.features.frame import Scheme
from edgewise.graphbolt.building import fuse
from edgewise.graphbolt.files import read_edges, read_tensor
from edgewise.graphbolt.fused_arrays import ORIGINAL_EDGE_ID, FusedArrays
from edgewise.graphbolt.metadata import RawGraph
from edgewise.graphbolt.type_keys import Key, ends_of, etype_str_to_tuple
from edgewise.io.atomic import atomic
from edgewise.structure.ids import ID_LIMITS, as_ids, check_range
from edgewise.structure.relation import Relation
from edgewise.structure.schema import HOMOGENEOUS, Schema
from edgewise.structure.topology import Topology

CACHE = "edgewise_graph.pt"
_MARK = "a graph that Edgewise made from the edge lists beside it"


@on_host()
def cached_graph(raw: RawGraph, source: Path, narrow: bool, force: bool) -> FusedArrays:
    """The graph `raw` of the metadata file `source`, kept beside it until its files change.

    With `narrow`, ids have 32 bits if they fit. With `force` it is made anew.
    """
    path = source.parent / CACHE
    files = [each.path for each in raw.edges] + [each.path for each in raw.feature_data]
    stamp = repr((raw, narrow, [_stamp(source.parent / name) for name in files]))
    stored = _stored(path)
    if stored is not None and stored["stamp"] == stamp and not force:
        with contextlib.suppress(DGLError, KeyError):  # of another version, or damaged
            (arrays := FusedArrays.from_state(stored)).check()
            return arrays
    arrays = _build(raw, source, narrow)
    if stored is None and path.exists():
        message = f"{path} is damaged or not Edgewise's, so the graph is not kept. Move it away."
        warnings.warn(message, DGLWarning, stacklevel=3)
        return arrays
    # The folder may be read-only, or the disk full.
    with contextlib.suppress(OSError, RuntimeError, DGLError), atomic(path) as temporary:
        torch.save({"mark": _MARK, "stamp": stamp, **arrays.state()}, temporary)
    return arrays


def repaired(arrays: FusedArrays, path: Path) -> FusedArrays:
    """The `arrays` that DGL's preprocessing stored at `path`, with each attribute at its edge.

    DGL sorts the edges by destination, but leaves their attributes in the order of the files.
    """
    attributes = dict(arrays.edge_attributes or {})
    if (ids := attributes.pop(ORIGINAL_EDGE_ID, None)) is None:
        if attributes:
            warnings.warn(
                f"{path} does not say which edges the rows of {list(attributes)} belong to, so "
                "these attributes are left out. Restore the data set's edge lists to get them.",
                DGLWarning,
                stacklevel=3,
            )
        return dataclasses.replace(arrays, edge_attributes=None, has_lost_edge_ids=True)
    if not attributes:
        return arrays
    places = ids.long()
    if arrays.type_per_edge is not None:
        counts = arrays.type_per_edge.bincount()
        places = places + (counts.cumsum(0) - counts)[arrays.type_per_edge.long()]
    check_range(places, len(ids), ORIGINAL_EDGE_ID, str(path))
    attributes = {name: rows[places] for name, rows in attributes.items()}
    return dataclasses.replace(arrays, edge_attributes={**attributes, ORIGINAL_EDGE_ID: ids})


def check_rows(path: Path | str, rows: int, domain: str, key: Key, count: int) -> None:
    """Refuse the file `path` of `rows` rows, for the `count` nodes or edges of the type `key`."""
    if rows != count:
        of_type = "" if key is None else f" of the type {key!r}"
        raise DGLError(f"{path} has {rows} rows, but the graph has {count} {domain}s{of_type}.")


def _stamp(path: Path) -> tuple[int, ...] | None:
    stat = path.stat() if path.exists() else None
    return stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def _stored(path: Path) -> dict[str, object] | None:
    """What `path` holds, if `cached_graph` wrote it."""
    with contextlib.suppress(Exception):  # another file can make torch raise anything
        stored = torch.load(path, mmap=True, weights_only=True)
        return stored if stored["mark"] == _MARK else None
    return None


def _build(raw: RawGraph, source: Path, narrow: bool) -> FusedArrays:
    counts = {each.type: each.num for each in sorted(raw.nodes, key=lambda each: str(each.type))}
    files = {each.type: each for each in sorted(raw.edges, key=lambda each: str(each.type))}
    is_typed = [*counts, *files] != [None, None]
    if not (counts and files) or len(counts) + len(files) != len(raw.nodes) + len(raw.edges):
        raise DGLError(f"{source}: the graph needs nodes and edges, with one entry for each type.")
    if is_typed and (None in counts or None in files):
        raise DGLError(f"{source}: either all nodes and edges of the graph have a type, or none.")
    for etype in files:
        if not counts.keys() >= set(ends_of(etype)):
            raise DGLError(f"{source}: {etype!r} joins types that are not among {list(counts)}.")

    edges = {key: read_edges(source.parent / each.path, each.format) for key, each in files.items()}
    sizes = {etype: own.shape[1] for etype, own in edges.items()}
    fits = max(sum(counts.values()), sum(sizes.values())) < ID_LIMITS[torch.int32]
    idtype, relations = torch.int32 if narrow and fits else torch.int64, []
    for etype, entry in files.items():
        caller, bounds = str(source.parent / entry.path), [counts[key] for key in ends_of(etype)]
        src, dst = (
            as_ids(ids, idtype, None, "an edge", caller).clone() for ids in edges.pop(etype)
        )
        check_range(src, bounds[0], "the column of sources", caller)
        check_range(dst, bounds[1], "the column of destinations", caller)
        relations.append(Relation.from_edges(src, dst, bounds[0], bounds[1]))

    schema = HOMOGENEOUS
    if is_typed:
        schema = Schema(list(map(str, counts)), [etype_str_to_tuple(str(key)) for key in files])
    return fuse(
        Topology(schema, list(counts.values()), relations),
        is_typed,
        _attributes(raw, source, "node", counts),
        _attributes(raw, source, "edge", sizes),
        torch.uint8 if narrow and len(files) <= 256 else torch.int64,
    )


def _attributes(
    raw: RawGraph, source: Path, domain: str, counts: dict[Key, int]
) -> dict[str, list[Tensor]]:
    """For each attribute of the nodes or the edges, the tensor of each type."""
    found: dict[str, dict[Key, Tensor]] = {}
    for entry in (each for each in raw.feature_data if each.domain == domain):
        if entry.type not in counts:
            raise DGLError(f"{source}: {entry.name!r} is for the unknown type {entry.type!r}.")
        rows = read_tensor(path := source.parent / entry.path, entry.format)
        check_rows(path, len(rows), domain, entry.type, counts[entry.type])
        found.setdefault(entry.name, {})[entry.type] = rows
    for name, parts in found.items():
        if parts.keys() != counts.keys() or len(set(map(Scheme.of, parts.values()))) > 1:
            raise DGLError(
                f"{source}: the graph's attribute {name!r} must be given for each of the types "
                f"{list(counts)}, with rows of one shape and dtype."
            )
    return {name: [parts[key] for key in counts] for name, parts in found.items()}
