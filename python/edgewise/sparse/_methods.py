"""Makes the package's functions the methods and operators of SparseMatrix."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from edgewise.sparse import elementwise, entries, products, reductions, selection
from edgewise.sparse.elementwise import is_scalar
from edgewise.sparse.matrix import SparseMatrix


def _is_matrix(value: object) -> bool:
    return isinstance(value, SparseMatrix)


def _is_dense(value: object) -> bool:
    return isinstance(value, Tensor)


def _operator(function: Callable[..., Any], *takes: Callable[[Any], bool]) -> Callable[..., Any]:
    def method(matrix: SparseMatrix, other: Any) -> Any:
        for accepts in takes:
            if accepts(other):
                return function(matrix, other)
        return NotImplemented

    return method


_METHODS = {
    "__add__": _operator(elementwise.add, _is_matrix),
    "__sub__": _operator(elementwise.sub, _is_matrix),
    "__mul__": _operator(elementwise.mul, _is_matrix, is_scalar),
    "__rmul__": _operator(elementwise.mul, is_scalar),
    "__truediv__": _operator(elementwise.div, _is_matrix, is_scalar),
    "__pow__": _operator(elementwise.power, is_scalar),
    "__matmul__": _operator(products.matmul, _is_dense, _is_matrix),
    "__rmatmul__": _operator(lambda matrix, dense: products.matmul(dense, matrix), _is_dense),
    "__neg__": elementwise.neg,
    **{
        function.__name__: function
        for function in (
            elementwise.inv,
            elementwise.neg,
            entries.coalesce,
            reductions.reduce,
            reductions.smax,
            reductions.smean,
            reductions.smin,
            reductions.softmax,
            reductions.sprod,
            reductions.sum,
            selection.compact,
            selection.index_select,
            selection.range_select,
            selection.sample,
        )
    },
}
for _name, _method in _METHODS.items():
    setattr(SparseMatrix, _name, _method)
