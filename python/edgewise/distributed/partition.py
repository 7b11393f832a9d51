"""Divides a graph into parts on disk."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.devices import on_host
from edgewise.distributed.assignment import Labels, assign
from edgewise.distributed.feature_files import link_parts, write_copies
from edgewise.distributed.graph_partition_book import _etype_tuple_to_str
from edgewise.distributed.id_map import bounds_of, ranges_of
from edgewise.distributed.loading import Config, FileName, OriginalIds
from edgewise.distributed.part_files import Writer
from edgewise.distributed.replacing import earlier_partition, replacing
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.ops.arguments import check_choice
from edgewise.structure.ids import as_count
from edgewise.structure.topology import topology_of

_CALLER = "partition_graph"
_CHUNK_EDGES = 1 << 22


@on_host()
def partition_graph(
    g: DGLGraph,
    graph_name: str,
    num_parts: int,
    out_path: FileName,
    num_hops: int = 1,
    part_method: str = "metis",
    balance_ntypes: Labels | None = None,
    balance_edges: bool = False,
    return_mapping: bool = False,
    num_trainers_per_machine: int = 1,
    objtype: str = "cut",
    graph_formats: str | Sequence[str] | None = None,
    use_graphbolt: bool = False,
    *,
    reshuffle: bool = True,
    store_eids: bool = True,
    store_inner_node: bool = False,
    store_inner_edge: bool = False,
    n_jobs: int = 1,
    dgl_feature_files: bool = True,
) -> OriginalIds | None:
    """Write the parts of `g`, and `out_path/graph_name.json`, which describes them.

    An earlier partition of the same name is replaced, whole or not at all. Any other file of that
    name is refused.

    Args:
        g: The graph, with its features.
        graph_name: The name of the JSON file, and of the `DistGraph`.
        num_parts: How many parts to make.
        out_path: The folder to write to. It is made if it is missing.
        num_hops: How far the halo of `load_partition` reaches. Default: 1.
        part_method: "metis" or "random". The random one holds a few numbers for each node and the
            edges of one part, so `g` may consist of memory-mapped tensors. Default: "metis".
        balance_ntypes: A label for each node, such as a training mask, or a dict of them by node
            type. Each label is spread evenly. By default only the node types are.
        balance_edges: Whether to give the parts even numbers of edges too. Default: False.
        return_mapping: Nodes and edges get new ids. This gives their old ones, as
            `load_original_ids` does. Default: False.
        num_trainers_per_machine: With several, the node feature "trainer_id" divides each part
            among them. Default: 1.
        objtype: What METIS keeps low: "cut" for cut edges, or "vol" for the nodes in halos.
            Default: "cut".
        graph_formats: A hint among "coo", "csr" and "csc". Parts are stored in CSC, and the other
            formats are made when they are needed. By default there is no hint.
        use_graphbolt: A hint to store parts for GraphBolt's sampler. One sampler reads all.
            Default: False.
        reshuffle: Must be True: each part's ids always form a range. Default: True.
        store_eids: A hint. A part always knows its edges' ids. Default: True.
        store_inner_node: A hint. A part always knows which nodes it owns. Default: False.
        store_inner_edge: A hint. A part always knows which edges it owns. Default: False.
        n_jobs: A hint of how many processes to use. Default: 1.
        dgl_feature_files: Whether to copy the features to `partI/node_feat.dgl` and
            `partI/edge_feat.dgl` too, for programs that read or rewrite those. Default: True.

    Returns:
        None, or with `return_mapping` the old ids of the nodes and those of the edges.

    >>> g = dgl.rand_graph(100, 500)
    >>> dgl.distributed.partition_graph(g, "demo", 2, "parts", part_method="random")
    >>> dgl.distributed.load_partition_book("parts/demo.json", 0)[0].num_partitions()
    2
    """
    num_parts = as_count(num_parts, "num_parts", _CALLER)
    trainers = as_count(num_trainers_per_machine, "num_trainers_per_machine", _CALLER)
    num_hops = as_count(num_hops, "num_hops", _CALLER)
    check_choice(part_method, ("metis", "random"), "part_method", _CALLER)
    check_choice(objtype, ("cut", "vol"), "objtype", _CALLER)
    for name in [graph_formats] if isinstance(graph_formats, str) else graph_formats or ():
        check_choice(name, ("coo", "csr", "csc"), "graph_formats", _CALLER)
    if not reshuffle:
        raise DGLError(f"{_CALLER}: ids always change. Give return_mapping, not reshuffle=False.")
    if num_hops < 1:
        raise DGLError(f"{_CALLER}: num_hops must be 1 or more, since a part has its in-edges.")
    if part_method == "random" and objtype != "cut":
        raise DGLError(f'{_CALLER}: objtype={objtype!r} needs part_method="metis".')
    _check(g, graph_name, num_parts * trainers)
    path = Path(out_path, f"{graph_name}.json")
    earlier_partition(path)  # to refuse another file before the long work
    g = g.cpu().local_var()
    owners = assign(g, num_parts * trainers, part_method, balance_ntypes, balance_edges, objtype)
    if trainers > 1:
        for frame, own in zip(node_frames_of(g), owners, strict=True):
            frame["trainer_id"] = own
        owners = [own // trainers for own in owners]

    with replacing(path) as (folder, fields):
        fields.update(graph_name=graph_name, part_method=part_method, halo_hops=num_hops)
        fields.update(_write_parts(g, owners, num_parts, folder))
        config = Config(folder.with_name(path.name), fields)
        if num_hops > 1:
            _write_halos(config, num_hops, folder)
        for i in range(num_parts if dgl_feature_files else 0):
            fields[f"part-{i}"] |= write_copies(config.part(i), folder.parent, folder / f"part{i}")
    link_parts(folder, num_parts if dgl_feature_files else 0)
    return Config(path).original_ids() if return_mapping else None


def _check(g: DGLGraph, name: str, pieces: int) -> None:
    if not isinstance(g, DGLGraph) or g.is_block:
        raise DGLError(f"{_CALLER}: g must be a graph, not a {type(g).__name__}.")
    if not isinstance(name, str) or not name or Path(name).name != name:
        raise DGLError(f"{_CALLER}: graph_name becomes a file's name, so it cannot be {name!r}.")
    if not 1 <= pieces <= max(1, g.num_nodes()):
        raise DGLError(f"{_CALLER}: {g.num_nodes()} nodes cannot make {pieces} parts.")
    for each in (*g.ntypes, *g.etypes):
        if ":" in each:
            raise DGLError(f"{_CALLER}: the name of a type cannot hold ':', as {each!r} does.")


def _write_parts(g: DGLGraph, owners: list[Tensor], count: int, folder: Path) -> dict[str, Any]:
    node_sizes = torch.stack([own.bincount(minlength=count) for own in owners])
    firsts = bounds_of(node_sizes)
    old_ids = [own.argsort(stable=True) for own in owners]
    new_ids = [torch.empty_like(old).scatter_(0, old, torch.arange(len(old))) for old in old_ids]
    topology = topology_of(g)
    edges = [relation.coo() for relation in topology.relations]
    for i, (_, v) in enumerate(topology.schema.ends):
        _spill(edges[i][1], owners[v], [folder / f"edges-{i}-{part}" for part in range(count)])

    fields: dict[str, Any] = {}
    edge_sizes, cut = torch.zeros(len(edges), count, dtype=torch.int64), 0
    for part in range(count):
        write = Writer(folder.parent, folder / f"part{part}")
        entries = fields[f"part-{part}"] = {
            key: []
            for key in ("relations", "node_ids", "node_features", "edge_ids", "edge_features")
        }
        for i, frame in enumerate(node_frames_of(g)):
            ids = old_ids[i][firsts[i, part] : firsts[i, part + 1]]
            entries["node_ids"].append(write.ids(ids))
            entries["node_features"].append({k: write.rows(v, ids) for k, v in frame.items()})
        for i, (u, v) in enumerate(topology.schema.ends):
            ids = _take_spilt(folder / f"edges-{i}-{part}")
            places, order = (new_ids[v][edges[i][1][ids]] - firsts[v, part]).sort(stable=True)
            indptr = torch.searchsorted(places, torch.arange(int(node_sizes[v, part]) + 1))
            ids = ids[order]
            sources = new_ids[u][edges[i][0][ids]]
            cut += int(((sources < firsts[u, part]) | (sources >= firsts[u, part + 1])).sum())
            edge_sizes[i, part], frame = len(ids), edge_frames_of(g)[i]
            csc = {"indptr": write.ids(indptr), "sources": write.ids(sources)}
            entries["relations"].append(csc)
            entries["edge_ids"].append(write.ids(ids))
            entries["edge_features"].append({k: write.rows(v, ids) for k, v in frame.items()})

    etypes = [_etype_tuple_to_str(each) for each in g.canonical_etypes]
    return {
        "num_parts": count,
        "num_nodes": g.num_nodes(),
        "num_edges": g.num_edges(),
        "cut_edges": cut,
        "ntypes": {name: i for i, name in enumerate(g.ntypes)},
        "etypes": {name: i for i, name in enumerate(etypes)},
        "node_map": dict(zip(g.ntypes, ranges_of(node_sizes).tolist(), strict=True)),
        "edge_map": dict(zip(etypes, ranges_of(edge_sizes).tolist(), strict=True)),
        **fields,
    }


def _spill(destinations: Tensor, owners: Tensor, paths: list[Path]) -> None:
    """Write the ids of each part's edges to its file, in one pass over them."""
    for start in range(0, max(1, len(destinations)), _CHUNK_EDGES):
        parts = owners[destinations[start : start + _CHUNK_EDGES]]
        ids = parts.argsort(stable=True).add_(start)
        sizes = parts.bincount(minlength=len(paths)).tolist()
        for path, own in zip(paths, ids.split(sizes), strict=True):
            with path.open("ab") as file:
                file.write(own.numpy().data)


def _take_spilt(path: Path) -> Tensor:
    ids = torch.from_numpy(np.fromfile(path, np.int64))
    path.unlink()
    return ids


def _write_halos(config: Config, hops: int, folder: Path) -> None:
    """Give each part the edges that lead to it in 2 to `hops` steps."""
    parts = [config.part(i) for i in range(config.num_parts)]
    for i, part in enumerate(parts):
        seen = part.book.partid2nids(i)
        layers = [part.edges_into(seen)]
        for _ in range(hops - 1):
            reached = layers[-1][0].unique()
            fresh = reached[~torch.isin(reached, seen)]
            seen = torch.cat([seen, fresh])
            layers.append(torch.cat([each.edges_into(fresh) for each in parts], 1))
        write = Writer(folder.parent, folder / f"part{i}" / "halo")
        config.fields[f"part-{i}"]["halo_edges"] = write.ids(torch.cat(layers[1:], 1))
