"""Reads the pickles that data sets are published in, without running code from them."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from edgewise.errors import DGLError


class _CsrMatrix:
    """Takes the fields of a pickled scipy matrix, to be checked before scipy indexes with them."""

    _shape: tuple[int, int]
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray

    def checked(self) -> Any:
        from scipy.sparse import csr_matrix

        matrix = csr_matrix((self.data, self.indices, self.indptr), shape=self._shape)
        matrix.check_format(full_check=True)
        return matrix


def _number_type(code: str, *_: object) -> np.dtype:
    # An array of objects would let the file supply pointers.
    if np.dtype(code).kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {code!r}, not of numbers")
    return np.dtype(code, copy=True)


_ALLOWED: dict[str, object] = {
    "builtins.list": list,
    "collections.defaultdict": defaultdict,
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "numpy.dtype": _number_type,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy.core.numeric._frombuffer": lambda data, dtype, shape, order: np.frombuffer(
        data, dtype
    ).reshape(shape, order=order),
    "scipy.sparse.csr.csr_matrix": _CsrMatrix,
}
_RENAMED = {"__builtin__": "builtins", "numpy._core": "numpy.core", "sparse._csr": "sparse.csr"}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}"
        for other, listed in _RENAMED.items():
            key = key.replace(other, listed)
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not plain data")
        return _ALLOWED[key]


def read_pickle(path: Path) -> Any:
    """Built-in containers, numeric arrays or a CSR matrix, as Python 2 or 3 pickled them."""
    try:
        with path.open("rb") as file:
            value = _Unpickler(file, encoding="latin1").load()
        return value.checked() if isinstance(value, _CsrMatrix) else value
    except Exception as error:  # a damaged pickle can raise anything
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise DGLError(f"{path} cannot be read: {cause}. Replace it with a fresh copy.") from error
