"""Eigenvalues and eigenvectors of a graph's matrices.

The Laplacian is I - D^-1/2 A D^-1/2, where D holds the in-degrees, or 1 in place of 0.
"""

import warnings
from typing import Literal, overload

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.refusals import run_uncompiled
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.ids import as_count
from edgewise.structure.relation import Relation
from edgewise.transforms.eigenpairs import least_eigenpairs
from edgewise.transforms.members import members_of
from edgewise.transforms.sparse_matrices import Matrix, dense_matrix, numpy_edges, scipy_matrix

_DENSE_NODES = 200  # up to here LAPACK's direct methods are faster than an iteration
_TOLERANCE = 1e-6


def laplacian_lambda_max(g: DGLGraph) -> list[float]:
    """The largest eigenvalue of the Laplacian, for each graph of the batch `g`.

    Args:
        g: A homogeneous graph, or a batch of them.

    Returns:
        A list with a float for each graph.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> round(dgl.laplacian_lambda_max(ring)[0], 3)
    2.0
    """
    caller = "laplacian_lambda_max"
    largest = []
    for relation, _, _ in members_of(g, caller):
        if relation.num_src == 0:
            raise DGLError(f"{caller}: a graph without nodes has no eigenvalues.")
        laplacian, is_symmetric = _laplacian(relation, relation.num_src <= _DENSE_NODES)
        if isinstance(laplacian, np.ndarray):
            values = (np.linalg.eigvalsh if is_symmetric else np.linalg.eigvals)(laplacian)
        else:
            values, _ = _iterate(laplacian, is_symmetric, 1, "LM", caller)
        largest.append(float(values[np.abs(values).argmax()].real))
    return largest


@overload
def lap_pe(
    g: DGLGraph, k: int, padding: bool | None = None, return_eigval: Literal[False] = False
) -> Tensor: ...
@overload
def lap_pe(
    g: DGLGraph, k: int, padding: bool | None = None, *, return_eigval: Literal[True]
) -> tuple[Tensor, Tensor]: ...
@overload
def lap_pe(
    g: DGLGraph, k: int, padding: bool | None = None, return_eigval: bool = False
) -> Tensor | tuple[Tensor, Tensor]: ...
def lap_pe(
    g: DGLGraph, k: int, padding: bool | None = None, return_eigval: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """The Laplacian's eigenvectors of least eigenvalue after the first, as float32 columns.

    numpy's generator gives each a random sign. Each graph of a batch gets its own.

    Args:
        g: A homogeneous graph.
        k: The number of eigenvectors.
        padding: By default a graph with too few nodes gets columns of zeros, whose eigenvalues are
            NaN. With False it is refused.
        return_eigval: Whether to return the eigenvalues too. Default: False.

    Returns:
        The vectors, as (nodes, k). With `return_eigval`, a pair of those and the values, as (k,),
        or (graphs, k) for a batch of several.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.lap_pe(ring, 2).shape
    torch.Size([4, 2])
    """
    members, k = members_of(g, "lap_pe"), as_count(k, "k", "lap_pe")
    vectors = np.zeros((g.num_nodes(), k), np.float32)
    values = np.full((len(members), k), np.nan, np.float32)
    for i, (relation, nodes, _) in enumerate(members):
        count = relation.num_src
        if 0 < count <= k and padding is not None and not padding:
            raise DGLError(f"lap_pe: k is {k}, but a graph has {count} nodes. Pass padding=True.")
        if (found := min(k, count - 1)) > 0:
            least, basis = _least_of_laplacian(relation, found + 1)
            signs = np.where(np.random.rand(found) > 0.5, 1, -1)
            values[i, :found] = least[1:].real
            vectors[nodes.numpy(force=True), :found] = basis[:, 1:].real * signs
    encoding = torch.from_numpy(vectors).to(g.device)
    if not return_eigval:
        return encoding
    return encoding, torch.from_numpy(values).squeeze(0).to(g.device)


def laplacian_pe(
    g: DGLGraph, k: int, padding: bool | None = None, return_eigval: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """The older name of `lap_pe`, with the same arguments.

    Args:
        g: A homogeneous graph.
        k: The number of eigenvectors.
        padding: By default a graph with too few nodes gets columns of zeros, whose eigenvalues are
            NaN. With False it is refused.
        return_eigval: Whether to return the eigenvalues too. Default: False.

    Returns:
        The vectors, as (nodes, k). With `return_eigval`, a pair of those and the values, as (k,),
        or (graphs, k) for a batch of several.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.laplacian_pe(ring, 2).shape
    torch.Size([4, 2])
    """
    run_uncompiled()
    warnings.warn("laplacian_pe is now named lap_pe.", DGLWarning, stacklevel=2)
    return lap_pe(g, k, padding, return_eigval)


def svd_pe(g: DGLGraph, k: int, padding: bool = False, random_flip: bool = True) -> Tensor:
    """The leading left and right singular vectors of the adjacency matrix, side by side.

    Each is scaled by the root of its singular value. Each graph of a batch gets its own.

    Args:
        g: A homogeneous graph.
        k: The number of vectors on each side.
        padding: Whether zeros follow in a graph with fewer than `k` nodes, which is else refused.
            Default: False.
        random_flip: Whether numpy's generator gives each row a random sign. Default: True.

    Returns:
        The encodings, as (nodes, 2 * k).

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.svd_pe(ring, 2).shape
    torch.Size([4, 4])
    """
    members, k = members_of(g, "svd_pe"), as_count(k, "k", "svd_pe")
    encoding = np.zeros((g.num_nodes(), 2 * k), np.float32)
    for relation, nodes, _ in members:
        if k > (count := relation.num_src) and not padding:
            raise DGLError(
                f"svd_pe: k is {k}, but there are only {count} nodes. Pass padding=True."
            )
        left, values, right = _leading_singular_vectors(relation, k)
        halves = np.hstack([basis[:, :k] * np.sqrt(values[:k]) for basis in (left, right)])
        encoding[nodes.numpy(force=True), : halves.shape[1]] = halves
    if random_flip:
        encoding[np.random.rand(len(encoding)) <= 0.5] *= -1
    return torch.from_numpy(encoding).to(g.device)


def _leading_singular_vectors(relation: Relation, k: int) -> tuple[np.ndarray, ...]:
    """At least the first `k` (left vectors, values, right vectors), with the vectors as columns."""
    count = relation.num_src
    if k > 0 and count > max(_DENSE_NODES, 5 * k):
        from scipy.linalg import eigh

        matrix = scipy_matrix(relation, np.float64).tocsr()
        squares, right = eigh((matrix.T @ matrix).toarray(), subset_by_index=(count - k, count - 1))
        # Squaring loses the digits of values that are much smaller than the first.
        if len(squares) == k and squares[0] > 1e-8 * squares[-1]:
            values, right = np.sqrt(squares[::-1]), right[:, ::-1]
            return matrix @ right / values, values, right
    left, values, right = np.linalg.svd(dense_matrix(*numpy_edges(relation), None, count))
    return left, values, right.T


def _laplacian(relation: Relation, dense: bool) -> tuple[Matrix, bool]:
    """The matrix, and whether it is symmetric."""
    (src, dst), count = numpy_edges(relation), relation.num_src
    scales = np.maximum(np.bincount(dst, minlength=count), 1) ** -0.5
    weights = scales[src] * scales[dst]
    if dense:
        matrix = np.eye(count) - dense_matrix(src, dst, weights, count)
        return matrix, np.array_equal(matrix, matrix.T)
    from scipy.sparse import identity

    matrix = identity(count, format="csr") - scipy_matrix(relation, np.float64, weights).tocsr()
    return matrix, (matrix != matrix.T).nnz == 0


def _least_of_laplacian(relation: Relation, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg import eigh

    dense = relation.num_src <= max(_DENSE_NODES, 5 * wanted)
    laplacian, is_symmetric = _laplacian(relation, dense)
    if dense and is_symmetric:
        values, vectors = eigh(laplacian, subset_by_index=(0, wanted - 1), check_finite=False)
    elif dense:
        values, vectors = np.linalg.eig(laplacian)
    elif is_symmetric:
        known = _null_space(relation, laplacian, wanted)
        values, vectors = np.zeros(len(known)), known.T
        if len(known) < wanted:
            more, others = least_eigenpairs(laplacian, known, wanted - len(known))
            values, vectors = np.r_[values, more], np.hstack([vectors, others])
    else:
        values, vectors = _iterate(laplacian, False, wanted, "SR", "lap_pe")
    order = values.argsort(kind="stable")[:wanted]
    return values[order], vectors[:, order]


def _null_space(relation: Relation, laplacian: Matrix, most: int) -> np.ndarray:
    """Rows with the eigenvalue 0: the roots of the degrees in each component that has edges."""
    from scipy.sparse.csgraph import connected_components

    degrees = relation.degrees("v").numpy(force=True)
    _, components = connected_components(laplacian, directed=False)
    volumes = np.bincount(components, degrees)
    chosen = (-volumes).argsort(kind="stable")[: min(most, np.count_nonzero(volumes))]
    rows: np.ndarray = np.sqrt((components == chosen[:, None]) * degrees / volumes[chosen, None])
    return rows


def _iterate(
    matrix: Matrix, is_symmetric: bool, wanted: int, which: str, caller: str
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse.linalg import ArpackError, eigs, eigsh

    start = np.random.default_rng(0).standard_normal(matrix.shape[0])
    try:
        values, vectors = (eigsh if is_symmetric else eigs)(
            matrix, wanted, which=which, v0=start, ncv=max(4 * wanted, 20), tol=_TOLERANCE
        )
    except ArpackError as error:
        raise DGLError(
            f"{caller}: the eigenvalues did not converge. If the graph is directed, "
            "try dgl.to_bidirected first."
        ) from error
    return values, vectors
