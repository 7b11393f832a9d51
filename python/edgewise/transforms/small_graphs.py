"""The edges of subgraphs by numpy, whose calls cost a fraction of torch's on a small graph."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.backend import converts_natively
from edgewise.structure.adjacency import Adjacency
from edgewise.transforms.extraction import Edges

_MOST_NODES_AND_EDGES = 4096


def is_small(adjacency: Adjacency, name: str, nodes: Tensor) -> bool:
    """Whether to read the rows `nodes` of the format `name` with the functions here."""
    return (
        sum(adjacency.sizes) <= _MOST_NODES_AND_EDGES
        and name in adjacency.allowed
        and converts_natively(nodes)
        and adjacency.is_plain(nodes)
    )


def small_edges_at(adjacency: Adjacency, name: str, nodes: Tensor) -> Edges:
    """The edges in these rows of the "csr" or "csc"."""
    places, far, ids = _rows(adjacency, name, nodes)
    near = nodes.numpy()[places]
    return Edges(*map(torch.from_numpy, (near, far, ids) if name == "csr" else (far, near, ids)))


def small_between(adjacency: Adjacency, sources: Tensor, destinations: Tensor) -> Edges:
    """The edges among these distinct nodes, by source. Their ends are places in them."""
    src, dst, ids = _rows(adjacency, "csr", sources)
    places = np.full(adjacency.num_dst, -1, ids.dtype)
    places[destinations.numpy()] = np.arange(destinations.shape[0])
    dst = places[dst]
    kept = (dst >= 0).nonzero()
    return Edges(*[torch.from_numpy(each[kept]) for each in (src, dst, ids)])


def _rows(adjacency: Adjacency, name: str, nodes: Tensor) -> tuple[np.ndarray, ...]:
    """(the place in `nodes`, the far end, the id) of each edge in those rows."""
    stored, rows = adjacency.real_format(name), nodes.numpy()
    indptr = stored.indptr.numpy()
    stops = indptr[1:][rows]
    lengths = stops - indptr[rows]
    places = np.arange(len(rows), dtype=indptr.dtype).repeat(lengths)
    at = np.arange(len(places)) + (stops - lengths.cumsum())[places]
    ids = at.astype(indptr.dtype) if stored.edge_ids is None else stored.edge_ids.numpy()[at]
    return places, stored.indices.numpy()[at], ids
