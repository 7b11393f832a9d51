"""A dict of tensors in DGL's file format."""

from collections.abc import Mapping
from typing import Literal, overload

from torch import Tensor

from edgewise._arrays import NDArray
from edgewise._kernels.files import FileName, read_tensors, write_tensors
from edgewise.errors import DGLError


def save_tensors(filename: FileName, tensor_dict: Mapping[str, Tensor]) -> bool:
    """Write tensors by name to a file that DGL reads too.

    An existing file is replaced only once the new one is whole.

    Args:
        filename: The file to write. Missing folders are made.
        tensor_dict: Dense tensors by name, on any device.

    Returns:
        True, as in DGL. A failure raises.

    >>> dgl.data.save_tensors("tensors.bin", {"x": torch.ones(2)})
    True
    """
    if not isinstance(tensor_dict, Mapping):
        raise DGLError(
            f"save_tensors: tensor_dict must be a dict, not a {type(tensor_dict).__name__}."
        )
    write_tensors(filename, tensor_dict)
    return True


@overload
def load_tensors(
    filename: FileName, return_dgl_ndarray: Literal[False] = False
) -> dict[str, Tensor]: ...
@overload
def load_tensors(filename: FileName, return_dgl_ndarray: Literal[True]) -> dict[str, NDArray]: ...
def load_tensors(
    filename: FileName, return_dgl_ndarray: bool = False
) -> dict[str, Tensor] | dict[str, NDArray]:
    """Read the tensors of a file, onto the CPU.

    Args:
        filename: A file that `save_tensors` wrote, in Edgewise or in DGL.
        return_dgl_ndarray: Whether to give DGL's kind of array in place of each tensor. Default:
            False.

    Returns:
        The tensors by name.

    >>> _ = dgl.data.save_tensors("tensors.bin", {"x": torch.ones(2)})
    >>> dgl.data.load_tensors("tensors.bin")
    {'x': tensor([1., 1.])}
    """
    tensors = read_tensors(filename)
    return {k: NDArray(v) for k, v in tensors.items()} if return_dgl_ndarray else tensors
