"""A dict of tensors in DGL's file format."""

from collections.abc import Mapping

from torch import Tensor

from edgewise._kernels.files import FileName, read_tensors, write_tensors
from edgewise.errors import DGLError


def save_tensors(filename: FileName, tensor_dict: Mapping[str, Tensor]) -> bool:
    """Write tensors by name to a file that DGL reads too. Returns True, as DGL does.

    An existing file is replaced only once the new one is whole.
    """
    if not isinstance(tensor_dict, Mapping):
        raise DGLError(
            f"save_tensors: tensor_dict must be a dict, not a {type(tensor_dict).__name__}."
        )
    write_tensors(filename, tensor_dict)
    return True


def load_tensors(filename: FileName, return_dgl_ndarray: bool = False) -> dict[str, Tensor]:
    """Read the tensors of a file, onto the CPU.

    Edgewise has no array type of its own, so `return_dgl_ndarray` gives torch tensors too.
    """
    return read_tensors(filename)
