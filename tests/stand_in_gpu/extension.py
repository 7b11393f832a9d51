"""Runs the extension's CUDA calls: under the CUDA shim as they are, and otherwise on the CPU."""

import contextlib
import ctypes

import torch
import torch.utils.dlpack
from torch.utils._python_dispatch import _disable_current_modes

from stand_in_gpu.memory import GPU, note, on_gpu, tag, tag_of, tensors_in

KERNELS = {"spmm", "sddmm", "scatter_winners", "edge_softmax", "edge_softmax_backward"}
KERNELS |= {"attention", "attention_backward", "compress", "expand", "labor", "farthest_points"}
KERNELS |= {"most_visited", "typed_product", "typed_outer"}
# These learn a size or a fault, for which they wait once. The shim counts their real waits.
WAITING = {"pick_neighbors", "sample_block", "renumber", "random_walk", "node2vec_walk"}
WAITING |= {"close_pairs", "race_neighbors", "radius_pairs"}
READING_PINNED = {"gather_rows", *WAITING} - {"renumber", "close_pairs", "radius_pairs"}
DLPACK_CUDA = 2
# The CUDA shim's stream is the number of its device.
STREAM = ctypes.c_int(0)

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_context(value):
    if not (type(value) is tuple and value and type(value[0]) is int):
        return False
    return len(value) == 2 or (len(value) == 5 and callable(value[-1]))


def check_memory(name, context, args):
    if name == "random_walk":  # its metapath and its chances to stop stay on the host
        args = args[0], args[3]
    tags = {tag_of(tensor) for tensor in tensors_in(args) if tensor.numel()} - {"any"}
    if context[0] < 0:
        if "gpu" in tags:
            raise RuntimeError(f"core.{name}: a CPU kernel was given GPU memory")
    elif name not in KERNELS | WAITING | READING_PINNED:
        raise RuntimeError(f"core.{name} has no CUDA kernel")
    elif tags - ({"gpu", "pinned"} if name in READING_PINNED else {"gpu"}):
        raise RuntimeError(f"core.{name}: a GPU kernel was given host memory")


def close_pairs(context, points, radius, make):
    """The one kernel without a namesake on the CPU."""
    is_close = (points.unsqueeze(1) - points).square().sum(2) <= radius**2
    for ends in is_close.nonzero(as_tuple=True):
        make(True, len(ends)).copy_(ends)


def checked(name, function, shim):
    def call(*args):
        if not (args and is_context(args[0])):
            return function(*args)
        context, *rest = args
        check_memory(name, context, rest)
        if context[0] < 0:
            note("host kernel", name)
            with _disable_current_modes():
                return function(*args)
        note("kernel", name)
        if shim is None:
            if name in WAITING:
                note("wait", name)
            with _disable_current_modes():
                return (close_pairs if name == "close_pairs" else function)((-1, 1), *rest)
        waits, launches = shim.shim_waits(), shim.shim_launches()
        try:
            with _disable_current_modes():
                return function(*args)
        finally:
            note("launch", name, shim.shim_launches() - launches)
            if shim.shim_waits() > waits:
                note("wait", name, shim.shim_waits() - waits)

    return call


def export_as_tagged(tensor, export=torch.utils.dlpack.to_dlpack):
    capsule = export(tensor)
    if tag_of(tensor) == "gpu" or (tag_of(tensor) == "any" and tensor.is_cuda):
        # A DLTensor starts with its address, and then has its kind of device.
        kind = _capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        ctypes.c_int.from_address(kind).value = DLPACK_CUDA
    return capsule


def following_operands(run):
    """For a call that the rules do not see: its results are where its operands are."""

    def tagged(call):
        is_on_gpu, result = any(map(on_gpu, tensors_in(call.args))), run(call)
        for each in tensors_in(result) if is_on_gpu else ():
            tag(each, "gpu")
        return result

    return tagged


def install():
    from edgewise import _core
    from edgewise._kernels import devices, torch_private
    from edgewise.fusion.deferred import Deferred

    shim = ctypes.CDLL(_core.__file__) if _core.build_info()["compiler"] == "shim" else None
    if shim is not None:
        torch.Tensor.__dlpack_c_exchange_api__ = None
        torch.utils.dlpack.to_dlpack = export_as_tagged
    devices._native[GPU] = True
    torch_private.devices._raw_stream = lambda index: ctypes.addressof(STREAM)
    torch_private.modes._dispatch_modes = lambda: torch._C._len_torch_dispatch_stack() > 1
    # Edgewise must not take the rules for a mode of the user's, nor hide its ops from them.
    hide = torch_private.without_dispatch
    torch_private.without_dispatch = lambda even_modes=False: (
        hide(even_modes) if even_modes else contextlib.nullcontext()
    )
    Deferred.from_cpp = staticmethod(following_operands(Deferred.from_cpp))
    for name, function in list(vars(_core).items()):
        if type(function).__name__ == "nb_func":
            setattr(_core, name, checked(name, function, shim))
