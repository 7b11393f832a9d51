"""Makes graphs from scipy's sparse matrices."""

from typing import Any

import torch

from edgewise.errors import DGLError
from edgewise.graph.constructors import bipartite, graph
from edgewise.graph.dglgraph import DGLGraph


def from_scipy(
    sp_mat: Any,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Any = None,
) -> DGLGraph:
    """An edge from row to column for each stored entry; its value is the feature `eweight_name`."""
    matrix = _entries(sp_mat, "from_scipy")
    if matrix.shape[0] != matrix.shape[1]:
        raise DGLError(
            f"from_scipy: the matrix has shape {matrix.shape}, but must be square. "
            "Use bipartite_from_scipy."
        )
    return _weighted(graph(matrix, idtype=idtype, device=device), matrix, eweight_name)


def bipartite_from_scipy(
    sp_mat: Any,
    utype: str,
    etype: str,
    vtype: str,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Any = None,
) -> DGLGraph:
    """Like `from_scipy`, with rows as nodes of type `utype` and columns as nodes of `vtype`."""
    caller = "bipartite_from_scipy"
    matrix = _entries(sp_mat, caller)
    g = bipartite(matrix, (utype, etype, vtype), matrix.shape, idtype, device, caller)
    return _weighted(g, matrix, eweight_name)


def _entries(sp_mat: Any, caller: str) -> Any:
    from scipy import sparse

    if not sparse.issparse(sp_mat) or sp_mat.ndim != 2:
        raise DGLError(f"{caller}: expected a scipy sparse matrix, not {sp_mat!r:.60}.")
    return sp_mat.tocoo()


def _weighted(g: DGLGraph, matrix: Any, name: str | None) -> DGLGraph:
    if name is not None:
        g.edata[name] = torch.from_numpy(matrix.data.copy()).to(g.device)
    return g
