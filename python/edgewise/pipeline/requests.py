"""How a sampler names the features that the loader should fetch ahead of their use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from edgewise.base import NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, LazyFeature, MissingFeatureError
from edgewise.features.lazy import Column, columns_of, value_of
from edgewise.features.store import FeatureStore
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.pipeline.source import Source
from edgewise.structure.ids import Ids, as_ids, check_range
from edgewise.structure.topology import topology_of

FeatureNames = Sequence[str] | Mapping[Any, Sequence[str]]
"""Names of features for every type, or for each in a dict."""

REQUESTS = "_features_to_prefetch"  # a graph's attribute: (of edges, type ids, name) triples


def set_node_lazy_features(g: DGLGraph, feature_names: FeatureNames | None) -> None:
    """Have the loader prefetch node features.

    Args:
        g: A graph of the minibatch.
        feature_names: A list, or a dict of lists by node type.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.set_node_lazy_features(g.subgraph([1, 2]), ["feat"])  # in a sampler's `sample`
    """
    _request(g, False, range(len(node_frames_of(g))), g.get_ntype_id, feature_names)


def set_src_lazy_features(g: DGLGraph, feature_names: FeatureNames | None) -> None:
    """Have the loader prefetch features of source nodes.

    Args:
        g: A block of the minibatch.
        feature_names: A list, or a dict of lists by node type.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> block = dgl.to_block(g.in_subgraph([2]), [2])
    >>> dgl.set_src_lazy_features(block, ["feat"])  # in a sampler's `sample`
    """
    types = topology_of(g).schema.src_ids.values()
    _request(g, False, types, g.get_ntype_id_from_src, feature_names)


def set_dst_lazy_features(g: DGLGraph, feature_names: FeatureNames | None) -> None:
    """Have the loader prefetch features of destination nodes.

    Args:
        g: A block of the minibatch.
        feature_names: A list, or a dict of lists by node type.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> block = dgl.to_block(g.in_subgraph([2]), [2])
    >>> dgl.set_dst_lazy_features(block, ["feat"])  # in a sampler's `sample`
    """
    types = topology_of(g).schema.dst_ids.values()
    _request(g, False, types, g.get_ntype_id_from_dst, feature_names)


def set_edge_lazy_features(g: DGLGraph, feature_names: FeatureNames | None) -> None:
    """Have the loader prefetch edge features.

    Args:
        g: A graph of the minibatch.
        feature_names: A list, or a dict of lists by edge type.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.set_edge_lazy_features(g.subgraph([1, 2]), ["feat"])  # in a sampler's `sample`
    """
    _request(g, True, range(len(edge_frames_of(g))), g.get_etype_id, feature_names)


def _request(
    g: DGLGraph,
    of_edges: bool,
    every: Iterable[int],
    type_id: Callable[[Any], int],
    names: FeatureNames | None,
) -> None:
    if not names:
        return
    groups: list[tuple[tuple[int, ...], Sequence[str]]]
    if isinstance(names, Mapping):
        groups = [((type_id(key),), own) for key, own in names.items()]
    else:
        groups = [(tuple(every), names)]
    added = [
        (of_edges, types, name)
        for types, own in groups
        for name in ([own] if isinstance(own, str) else own)
    ]
    setattr(g, REQUESTS, tuple(dict.fromkeys([*getattr(g, REQUESTS, ()), *added])))


def has_requests(sub: DGLGraph) -> bool:
    """Whether a graph of a minibatch asks for any feature to be prefetched."""
    frames = *node_frames_of(sub), *edge_frames_of(sub)
    return hasattr(sub, REQUESTS) or any(
        isinstance(entry, LazyFeature) for frame in frames for entry in columns_of(frame).values()
    )


class Columns(NamedTuple):
    """The features of one type of a minibatch, and the names of those to prefetch."""

    entries: dict[str, Column]
    wanted: set[str]


def linked_columns(sub: DGLGraph, source: Source, of_edges: bool) -> list[Columns]:
    """The node or edge features of `sub` by type, with those requested of `source` added."""
    frames = edge_frames_of(sub) if of_edges else node_frames_of(sub)
    found = [Columns(dict(columns_of(frame)), set()) for frame in frames]
    for i, (entries, wanted) in enumerate(found):
        for name, entry in entries.items():
            if isinstance(entry, LazyFeature):
                origin = _origin(sub, source, of_edges, i)
                entries[name] = _link(origin, entry.name or name, entry.id_, entries, frames[i])
                wanted.add(name)
    for kind, type_ids, name in getattr(sub, REQUESTS, ()):
        if kind != of_edges:
            continue
        for i in type_ids:
            entries, wanted = found[i]
            if name not in entries or (source.prefers_stores and name not in wanted):
                origin = _origin(sub, source, of_edges, i)
                if name in origin.stores:
                    entries[name] = _link(origin, name, None, entries, frames[i])
            if name in entries:
                wanted.add(name)
        if not any(name in found[i].wanted for i in type_ids):
            raise MissingFeatureError(
                f"DataLoader: cannot prefetch {name!r}: the graph's "
                f"{'edges' if of_edges else 'nodes'} have no feature of that name."
            )
    return found


class _Origin(NamedTuple):
    """The type of the whole graph that a type of the minibatch comes from."""

    stores: Mapping[str, FeatureStore]
    num_rows: int


def _origin(sub: DGLGraph, source: Source, of_edges: bool, type_id: int) -> _Origin:
    schema = source.topology.schema
    frames = source.edge_frames if of_edges else source.node_frames
    if len(frames) == 1:
        found = 0
    elif of_edges:
        etype = sub.canonical_etypes[type_id]
        turned = etype not in schema.edge_ids  # as edge_dir="out" leaves it
        found = schema.etype_id(etype[::-1] if turned else etype)
    else:
        found = schema.ntype_id(sub.ntypes[type_id])
    return _Origin(source.stores(of_edges, found), frames[found].num_rows)


def _link(
    origin: _Origin, name: str, ids: Ids | None, entries: dict[str, Column], frame: Frame
) -> Column:
    if name not in origin.stores:
        raise MissingFeatureError(
            f"DataLoader: cannot prefetch {name!r}. There are {list(origin.stores)}."
        )
    if ids is None:
        if NID not in entries:
            raise DGLError(
                f"DataLoader: to prefetch {name!r}, the minibatch needs the ids that its rows "
                "have in the graph, as the feature dgl.NID or dgl.EID."
            )
        ids = value_of(entries[NID])
    ids = as_ids(ids, torch.int64, None, f"the ids of {name!r}", "DataLoader")
    if len(ids) != frame.num_rows:
        raise DGLError(f"DataLoader: {name!r} has {len(ids)} ids for {frame.num_rows} rows.")
    check_range(ids, origin.num_rows, f"the ids of {name!r}", "DataLoader")
    return origin.stores[name].read_later(ids)
