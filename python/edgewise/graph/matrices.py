"""The methods of DGLGraph that give it as a sparse matrix: our own, torch's or scipy's."""

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.devices import require_device
from edgewise.errors import DGLError
from edgewise.graph.core import GraphCore
from edgewise.graph.schema import Etype
from edgewise.sparse.matrix import SparseMatrix, check_values

_CPU = torch.device("cpu")


class Matrices(GraphCore):
    """Adjacency and incidence matrices."""

    def adj(self, etype: Etype | None = None, eweight_name: str | None = None) -> SparseMatrix:
        """The matrix with a row per source and an entry per edge: 1, or the feature named.

        It shares the graph's formats, and its values are in the order of the edge ids.
        """
        type_id = self._schema.etype_id(etype)
        adjacency = self._adjacencies[type_id]
        if eweight_name is None:
            return SparseMatrix(adjacency, torch.ones(adjacency.num_edges, device=self.device))
        weights = self._edge_frames[type_id][eweight_name]
        check_values(weights, adjacency, "adj")
        return SparseMatrix(adjacency, weights)

    def adjacency_matrix(self, etype: Etype | None = None) -> SparseMatrix:
        """`adj` with entries of 1."""
        return self.adj(etype)

    def adj_external(
        self,
        transpose: bool = False,
        ctx: Any = _CPU,
        scipy_fmt: str | None = None,
        etype: Etype | None = None,
    ) -> Any:
        """The adjacency matrix with a row per source and an entry 1 per edge.

        It is a torch sparse tensor on `ctx`, or a scipy matrix if `scipy_fmt` is "coo" or "csr".
        """
        adjacency = self._adjacency(etype)
        shape = (adjacency.num_src, adjacency.num_dst)[:: -1 if transpose else 1]
        if scipy_fmt not in (None, "coo", "csr"):
            raise DGLError(f"adj_external: scipy_fmt must be 'coo' or 'csr', not {scipy_fmt!r}.")
        rows, columns = adjacency.coo()[:: -1 if transpose else 1]
        if scipy_fmt is None:
            return _sparse(rows, columns, torch.ones(rows.shape[0]), shape, ctx, "adj_external")

        from scipy import sparse

        ones = torch.ones(rows.shape[0], dtype=adjacency.idtype).numpy()
        # scipy sorts and merges entries in place, so it must not share our tensors.
        if scipy_fmt == "coo":
            ends = (rows.numpy(force=True), columns.numpy(force=True))
            return sparse.coo_matrix((ones, ends), shape, copy=True)
        indptr, indices, _ = adjacency.csc() if transpose else adjacency.csr()
        compressed = (ones, indices.numpy(force=True), indptr.numpy(force=True))
        return sparse.csr_matrix(compressed, shape, copy=True)

    def inc(self, typestr: str, ctx: Any = _CPU, etype: Etype | None = None) -> Tensor:
        """The sparse nodes-by-edges incidence matrix.

        "in" marks destinations with 1 and "out" sources. "both" marks sources with -1 and
        destinations with 1, and leaves self-loops out.
        """
        adjacency = self._adjacency(etype)
        (src, dst), ids = adjacency.coo(), adjacency.all_edge_ids()
        if typestr in ("in", "out"):
            nodes, count = (dst, adjacency.num_dst) if typestr == "in" else (src, adjacency.num_src)
            return _sparse(nodes, ids, torch.ones(len(ids)), (count, len(ids)), ctx, "inc")
        if typestr != "both":
            raise DGLError(f"inc: typestr must be 'in', 'out' or 'both', not {typestr!r}.")
        if adjacency.num_src != adjacency.num_dst:
            raise DGLError("inc: 'both' needs as many source nodes as destination nodes.")
        kept = ids[src != dst]
        signs = torch.tensor([-1.0, 1.0]).repeat_interleave(len(kept))
        nodes = torch.cat(adjacency.endpoints(kept))
        return _sparse(nodes, kept.repeat(2), signs, (adjacency.num_src, len(ids)), ctx, "inc")

    incidence_matrix = inc


def _sparse(
    rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, ...], ctx: Any, caller: str
) -> Tensor:
    indices, device = torch.stack([rows, columns]).long(), require_device(ctx, caller)
    return torch.sparse_coo_tensor(
        indices.to(device), values.to(device, torch.float32), shape, check_invariants=True
    )
