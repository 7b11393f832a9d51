"""Chiang et al., "Cluster-GCN", 2019."""

from __future__ import annotations

import hashlib
import os
import warnings
import zipfile
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise.dataloading.sampler import (
    Sampler,
)
from edgewise.dataloading.typed_ids import retyped, untyped
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph.dglgraph import DGLGraph
from edgewise.io.atomic import atomic
from edgewise.pipeline.requests import FeatureNames, set_edge_lazy_features, set_node_lazy_features
from edgewise.structure.ids import Ids, as_ids, check_range
from edgewise.structure.ranges import expand_ranges
from edgewise.structure.schema import EdgesByType
from edgewise.structure.topology import topology_of
from edgewise.transforms import metis_partition_assignment


class ClusterGCNSampler(Sampler):
    """Divides `g` into `k` clusters with METIS, and gives the subgraph induced by some of them.

    The loader's indices are cluster numbers: `torch.arange(k)`.

    Args:
        g: The graph.
        k: The number of clusters.
        cache_path: The file that keeps the division, or None. It is made again if the graph or the
            options change. A file that this class did not write is left alone. Default:
            "cluster_gcn.pkl".
        balance_ntypes: A class for each node, of which every cluster gets an even share. By default
            there are no classes.
        balance_edges: Whether the clusters also get even shares of the edges. Default: False.
        mode: METIS's method, "k-way" or "recursive". Default: "k-way".
        prefetch_ndata: Node features for the loader to fetch ahead of their use: a list, or a dict
            of lists by type. By default, none.
        prefetch_edata: The same for edges. By default, none.
        output_device: Where the minibatch goes. By default, where it was sampled.

    >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0]))
    >>> sampler = dgl.dataloading.ClusterGCNSampler(g, 2)
    >>> [part.num_nodes() for part in dgl.dataloading.DataLoader(g, torch.arange(2), sampler)]
    [2, 2]
    """

    def __init__(
        self,
        g: DGLGraph,
        k: int,
        cache_path: str | os.PathLike[str] | None = "cluster_gcn.pkl",
        balance_ntypes: Tensor | None = None,
        balance_edges: bool = False,
        mode: str = "k-way",
        prefetch_ndata: FeatureNames | None = None,
        prefetch_edata: FeatureNames | None = None,
        output_device: Device | None = None,
    ) -> None:
        super().__init__()
        options = (untyped(g), k, balance_ntypes, balance_edges, mode)
        if cache_path is None:
            parts = metis_partition_assignment(*options)
        else:
            parts = _cached_parts(Path(cache_path), *options)
        sizes = torch.bincount(parts, minlength=k)
        self.partition_offset = torch.constant_pad_nd(sizes.cumsum(0), (1, 0))
        self.partition_node_ids = parts.argsort(stable=True)
        self.prefetch_ndata = prefetch_ndata or []
        self.prefetch_edata = prefetch_edata or []
        self.output_device = output_device

    def sample(self, g: DGLGraph, partition_ids: EdgesByType) -> DGLGraph:
        """Take the subgraph on the nodes of some clusters.

        Args:
            g: The graph.
            partition_ids: The numbers of the clusters.

        Returns:
            The subgraph, with the old ids in `NID` and `EID`.
        """
        caller, offsets = "ClusterGCNSampler", self.partition_offset
        if g.num_nodes() != len(self.partition_node_ids):
            raise DGLError(
                f"{caller}: the clusters are for {len(self.partition_node_ids)} nodes, "
                f"but this graph has {g.num_nodes()}."
            )
        chosen = as_ids(
            cast(Ids, partition_ids), torch.int64, offsets.device, "partition_ids", caller
        )
        check_range(chosen, len(offsets) - 1, "partition_ids", caller)
        _, places = expand_ranges(offsets[chosen], offsets[chosen + 1] - offsets[chosen])
        subgraph = g.subgraph(retyped(g, self.partition_node_ids[places]), relabel_nodes=True)
        set_node_lazy_features(subgraph, self.prefetch_ndata)
        set_edge_lazy_features(subgraph, self.prefetch_edata)
        return subgraph.to(self.output_device)


def _cached_parts(
    path: Path, g: DGLGraph, k: int, types: Tensor | None, edges: bool, mode: str
) -> Tensor:
    digest = hashlib.blake2b(f"{g.num_nodes()} {k} {bool(edges)} {mode}".encode())
    for values in (*topology_of(g).relation().coo(), *([] if types is None else [types])):
        digest.update(torch.as_tensor(values).to("cpu", torch.int64).contiguous().numpy().data)
    question = digest.hexdigest()

    if path.exists():
        try:
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as stored:
                if str(stored["edgewise_clusters_of"]) == question:
                    return torch.from_numpy(stored["parts"])
        except (zipfile.BadZipFile, KeyError):
            warnings.warn(
                f"ClusterGCNSampler: {path} is not a cache of Edgewise's, so it is neither used "
                "nor replaced. Choose another cache_path to keep the clusters.",
                DGLWarning,
                stacklevel=3,
            )
            return metis_partition_assignment(g, k, types, edges, mode)

    parts = metis_partition_assignment(g, k, types, edges, mode)
    with atomic(path) as draft, draft.open("wb") as out:  # other ranks may be reading
        np.savez(out, edgewise_clusters_of=question, parts=parts.numpy())
    return parts
