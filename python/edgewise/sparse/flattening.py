"""A sparse matrix as a list of tensors, as `graph.flattening` gives one for a graph."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels.examples import SEPARATORS, Claims, set_example_apart
from edgewise._kernels.layouts import Layouts
from edgewise.sparse.matrix import SparseMatrix, check_values
from edgewise.structure.ids import are_ids, are_shape_specifications
from edgewise.structure.relation import Relation

# Whether it is stored transposed, and whether it is diagonal.
_Outline = tuple[bool, bool]


def flatten(matrix: SparseMatrix) -> tuple[list[Any], _Outline]:
    """The tensors of `matrix`, and the outline that makes a matrix of them again."""
    if (hollow := getattr(matrix, "hollow", None)) is not None:
        return list(hollow[0]), hollow[1]
    set_example_apart()
    return [*_structure_of(matrix.relation), matrix.val], (matrix.flipped, matrix.is_diag())


def unflatten(values: Iterable[Any], outline: _Outline) -> Any:
    """The matrix that `flatten` took apart. See `graph.flattening.unflatten` for other values."""
    values = list(values)
    if not are_ids(values[:4]):
        if are_shape_specifications(values):
            return values
        hollow: Any = object.__new__(SparseMatrix)
        hollow.hollow = values, outline
        return hollow
    src, dst, sources, destinations, val = values
    flat = "coo", src.contiguous(), dst.contiguous(), None, sources.shape[0], destinations.shape[0]
    is_real = private.is_plain(src, dst) and not src.is_meta
    known = Layouts.unflatten(flat, check_for="A matrix from tensors") if is_real else None
    relation = known if isinstance(known, Relation) else Relation(*flat)
    if not relation.has_plain_ids:  # A tracer flattens it again, and knows only these tensors.
        relation.sized_inputs = sources, destinations
    check_values(val, relation, "A matrix from tensors")
    return SparseMatrix(relation, val, *outline)


def _structure_of(relation: Relation) -> list[Tensor]:
    if private.is_dynamo_tracing() or not relation.has_plain_ids:
        counts = relation.sized_inputs[:2] or [_rows(relation, side) for side in "uv"]
        return [*relation.coo(), *counts]
    with private.outside_transforms():
        return [*relation.as_inputs(), *(_rows(relation, side) for side in "uv")]


def _separate(matrix: SparseMatrix, claims: Claims) -> None:
    """Gives `matrix` an alias of each of its tensors that another part of an example has."""
    if hasattr(matrix, "hollow") or not matrix.relation.has_plain_ids:
        return
    claims.insist_on([matrix], "matrix", "val_like(A, A.val)")
    if not claims.take_all(_structure_of(matrix.relation)):
        matrix.relation = matrix.relation.mapped(Tensor.detach)
        claims.take_all(_structure_of(matrix.relation))
    matrix._val = claims.own(matrix.val, "the matrix's `val`")  # noqa: SLF001


def _rows(relation: Relation, side: str) -> Tensor:
    """An empty tensor whose length is the number of rows or columns."""
    return relation.plan(
        f"count of {side}", lambda: relation.flatten()[2].new_zeros((relation.count(side), 0))
    )


def _names(outline: _Outline) -> list[str]:
    if outline[0]:
        return ["col", "row", "columns", "rows", "val"]
    return ["row", "col", "rows", "columns", "val"]


SEPARATORS[SparseMatrix] = _separate
private.trace_matmul_between(SparseMatrix)
private.register_container(
    SparseMatrix, "dgl.sparse.SparseMatrix", flatten, unflatten, _names, list, tuple
)
