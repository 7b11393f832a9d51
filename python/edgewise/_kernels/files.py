"""The extension's reader and writer of files, over tensors and plain tuples."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

from edgewise._kernels.backend import FORMAT_CODES, core
from edgewise._kernels.devices import CPU
from edgewise.errors import DGLError

_T = TypeVar("_T")

FileName = str | bytes | os.PathLike[str] | os.PathLike[bytes]
# (type name, count, features, rows of each graph of a batch, graph of each row)
RowsRecord = tuple[str, int, dict[str, Tensor], Tensor | None, Tensor | None]
# (format's number, sources or indptr, destinations or indices, edge ids)
LayoutRecord = tuple[int, Tensor, Tensor, Tensor | None]
# (edges, source type, destination type, layouts, a bit for each allowed format)
RelationRecord = tuple[RowsRecord, int, int, list[LayoutRecord], int]
# (node types, relations, number of source types in a block)
GraphRecord = tuple[list[RowsRecord], list[RelationRecord], int | None]

FORMAT_NAMES = tuple(FORMAT_CODES)

# In the order of the C++ enumerators. An older torch lacks the last.
_ELEMENT_NAMES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "bfloat16", "float32", "float64", "complex32", "complex64", "complex128",
    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
)  # fmt: skip
_DTYPES = [getattr(torch, name, None) for name in _ELEMENT_NAMES]
_ELEMENTS = {dtype: number for number, dtype in enumerate(_DTYPES)}


def read_graphs(
    path: FileName, choose: Callable[[int], Iterable[int]], build: Callable[[GraphRecord], _T]
) -> tuple[list[_T], dict[str, Tensor]]:
    """`build` of the graphs that `choose(number of graphs)` lists, and the labels."""
    return _read(core.read_graphs, path, choose, build)


def read_tensors(path: FileName) -> dict[str, Tensor]:
    return _read(core.read_tensors, path)


def write_graphs(
    path: FileName, count: int, graphs: Iterable[GraphRecord], labels: Mapping[str, Tensor]
) -> None:
    core.write_graphs(local_path(path), count, graphs, dict(labels), _describe)


def write_tensors(path: FileName, tensors: Mapping[str, Tensor]) -> None:
    core.write_tensors(local_path(path), dict(tensors), _describe)


def read_pickled_structure(
    data: bytes, version: int
) -> tuple[list[int], list[tuple[int, int, int]]]:
    """The node counts, and (source type, destination type, format's number) of each relation."""
    return core.read_pickled_structure(data, version)


def local_path(path: FileName) -> bytes:
    """The name for the extension. An address that DGL would take must not become a folder."""
    name = os.fsencode(path)
    if name.startswith((b"s3://", b"hdfs://", b"viewfs://")):
        raise DGLError(f"{os.fsdecode(path)} is not a local file. Copy it to or from one.")
    return name


def _read(reader: Callable[..., _T], path: FileName, *arguments: object) -> _T:
    try:
        return reader(local_path(path), *arguments, _allocate, torch.get_num_threads())
    except UnicodeDecodeError as error:
        raise DGLError(f"{os.fsdecode(path)} is corrupt: a name in it is not UTF-8.") from error


def _allocate(element: int, shape: list[int]) -> Tensor:
    if (dtype := _DTYPES[element]) is None:
        raise DGLError(f"The file holds {_ELEMENT_NAMES[element]}, which needs a newer torch.")
    return torch.empty(shape, dtype=dtype, device=CPU)


def _describe(value: object, name: object) -> tuple[int, int, tuple[int, ...], Tensor]:
    """(address, element type, shape, owner) of the values, as they must lie for writing."""
    if not isinstance(name, str):
        raise DGLError(f"Cannot save the tensor {name!r}: its name must be a string.")
    if not isinstance(value, Tensor):
        raise DGLError(
            f"Cannot save {name!r}: it is a {type(value).__name__}, and must be a tensor. "
            "Convert it with torch.as_tensor."
        )
    element = _ELEMENTS.get(value.dtype)
    if element is None or value.layout is not torch.strided or value.is_nested or value.is_meta:
        raise DGLError(
            f"Cannot save {name!r} ({value.dtype}, {value.layout}, on {value.device}): the format "
            "holds dense tensors of numbers or booleans. Convert it, or use torch.save."
        )
    if not (value.is_cpu and value.is_contiguous()) or value.is_conj() or value.is_neg():
        value = value.detach().cpu().resolve_conj().resolve_neg().contiguous()
    return value.data_ptr(), element, value.shape, value
