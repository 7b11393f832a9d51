"""The parts of a partitioned graph as GraphBolt's graphs, which is imported only when needed."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from edgewise.base import EID, ETYPE, NID
from edgewise.distributed.loading import Config, FileName, with_halo
from edgewise.graph import graph
from edgewise.io.atomic import atomic

if TYPE_CHECKING:
    from edgewise.graphbolt import FusedCSCSamplingGraph

_KEY = "part_graph_graphbolt"


def dgl_partition_to_graphbolt(
    part_config: FileName,
    *,
    store_eids: bool = True,
    store_inner_node: bool = False,
    store_inner_edge: bool = False,
    graph_formats: str | Sequence[str] | None = None,
    n_jobs: int = 1,
    njobs: int = 1,
) -> None:
    """Store each part also as the graph that `load_partition` gives with `use_graphbolt`.

    `DistGraph` does not need this: it samples any parts with the same kernels.

    Args:
        part_config: The JSON file that `partition_graph` wrote. DGL's files are checked and left as
            they are: `load_partition` converts them when it reads them.
        store_eids: Whether the graphs have the edge attribute `EID`. Default: True.
        store_inner_node: Whether they have the node attribute "inner_node". Default: False.
        store_inner_edge: Whether they have the edge attribute "inner_edge". Default: False.
        graph_formats: A hint of further formats. Those are made when they are needed. By default
            there is no hint.
        n_jobs: A hint of how many processes to use. Default: 1.
        njobs: The same, as GraphStorm spells it. Default: 1.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> dgl.distributed.dgl_partition_to_graphbolt("parts/ring.json")
    """
    config = Config(part_config)
    if not config.is_ours:
        for part_id in range(config.num_parts):
            config.part(part_id)
        return
    wanted = {EID: store_eids, "inner_node": store_inner_node, "inner_edge": store_inner_edge}
    for part_id in range(config.num_parts):
        file = Path(config.fields["folder"], f"part{part_id}", "fused_csc_sampling_graph.pt")
        with atomic(config.root / file) as temporary:
            torch.save(_converted(config, part_id, wanted), temporary)
        config.fields[f"part-{part_id}"][_KEY] = {"file": file.as_posix()}
    with atomic(config.path) as temporary:
        temporary.write_text(json.dumps(config.fields, indent=1))


def fused_part(config: Config, part_id: int) -> FusedCSCSamplingGraph:
    """The graph that was stored for one part, or else one with all attributes."""
    from edgewise.graphbolt import FusedCSCSamplingGraph
    from edgewise.graphbolt.files import read_graph

    if config.is_ours and (entry := config.fields[f"part-{part_id}"].get(_KEY)):
        return FusedCSCSamplingGraph(read_graph(config.root / entry["file"]))
    return _converted(config, part_id, {})


def _converted(config: Config, part_id: int, wanted: dict[str, bool]) -> FusedCSCSamplingGraph:
    """The part with its halo. Its nodes are not grouped by type, so only its edges have types."""
    from edgewise.graphbolt import FusedCSCSamplingGraph, from_dglgraph

    whole = with_halo(config.part(part_id))
    types = whole.edata.get(ETYPE)
    order = torch.arange(whole.num_edges()) if types is None else types.argsort(stable=True)
    src, dst = whole.edges()
    g = graph((src[order], dst[order]), num_nodes=whole.num_nodes())
    g.ndata.update({k: whole.ndata[k] for k in (NID, "inner_node") if wanted.get(k, True)})
    g.edata.update({k: whole.edata[k][order] for k in (EID, "inner_edge") if wanted.get(k, True)})
    arrays = from_dglgraph(g, is_homogeneous=True).arrays
    ids = order if arrays.edge_ids is None else order[arrays.edge_ids]
    by_edge = None if types is None else types[ids]
    return FusedCSCSamplingGraph(dataclasses.replace(arrays, type_per_edge=by_edge, edge_ids=ids))
