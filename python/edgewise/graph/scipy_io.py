"""Makes graphs from scipy's sparse matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.graph.constructors import bipartite, graph
from edgewise.graph.dglgraph import DGLGraph

if TYPE_CHECKING:
    from scipy.sparse import coo_matrix, spmatrix


def from_scipy(
    sp_mat: spmatrix,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Make a graph with an edge from row to column for each stored entry of a matrix.

    Args:
        sp_mat: A square sparse matrix of scipy.
        eweight_name: The edge feature that gets the matrix's values. By default they are dropped.
        idtype: torch.int32 or torch.int64. By default, int64.
        device: Where the graph goes. By default, torch's default device.

    Returns:
        A new graph.

    >>> from scipy.sparse import coo_matrix
    >>> dgl.from_scipy(coo_matrix([[0, 5], [0, 0]])).edges()
    (tensor([0]), tensor([1]))
    """
    matrix = _entries(sp_mat, "from_scipy")
    if matrix.shape[0] != matrix.shape[1]:
        raise DGLError(
            f"from_scipy: the matrix has shape {matrix.shape}, but must be square. "
            "Use bipartite_from_scipy."
        )
    return _weighted(graph(matrix, idtype=idtype, device=device), matrix, eweight_name)


def bipartite_from_scipy(
    sp_mat: spmatrix,
    utype: str,
    etype: str,
    vtype: str,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Like `from_scipy`, with rows as nodes of type `utype` and columns as nodes of `vtype`.

    Args:
        sp_mat: A sparse matrix of scipy, as (sources, destinations).
        utype: The node type of the sources.
        etype: The name of the relation.
        vtype: The node type of the destinations.
        eweight_name: The edge feature that gets the matrix's values. By default they are dropped.
        idtype: torch.int32 or torch.int64. By default, int64.
        device: Where the graph goes. By default, torch's default device.

    Returns:
        A new graph.

    >>> from scipy.sparse import coo_matrix
    >>> dgl.bipartite_from_scipy(coo_matrix([[0, 0, 5]]), "user", "rates", "film").edges()
    (tensor([0]), tensor([2]))
    """
    caller = "bipartite_from_scipy"
    matrix = _entries(sp_mat, caller)
    g = bipartite(matrix, (utype, etype, vtype), matrix.shape, idtype, device, caller)
    return _weighted(g, matrix, eweight_name)


def _entries(sp_mat: spmatrix, caller: str) -> coo_matrix:
    from scipy import sparse

    if not sparse.issparse(sp_mat) or sp_mat.ndim != 2:
        raise DGLError(f"{caller}: expected a scipy sparse matrix, not {sp_mat!r:.60}.")
    return sp_mat.tocoo()


def _weighted(g: DGLGraph, matrix: coo_matrix, name: str | None) -> DGLGraph:
    if name is not None:
        g.edata[name] = torch.from_numpy(matrix.data.copy()).to(g.device)
    return g
