"""Makes torch's factories and the methods of tensors believe in the device."""

import functools
import threading

import torch
from torch import Tensor
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext, _device_constructors
from torch.utils._python_dispatch import _disable_current_modes

from stand_in_gpu.memory import (
    BASE,
    CPU,
    GPU,
    events,
    forcing,
    note,
    on_gpu,
    tag,
    tag_for,
    tag_of,
    tensors_in,
)


def copy_to(tensor, where, non_blocking=False):
    if tensor.numel():
        # Only pinned memory can be sent without holding up the host.
        is_queued = non_blocking and tag_of(tensor) != "host"
        note("copy", f"to {where}")
        if not is_queued:
            note("wait", f"to {where}")
        events["bytes", where, ""] += tensor.numel() * tensor.element_size()
    with forcing(where):
        return tag(tensor.clone(), where)


class Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, where, non_blocking):
        ctx.back = "host" if where == "gpu" else "gpu"
        return copy_to(tensor, where, non_blocking)

    @staticmethod
    def backward(ctx, grad):
        return Move.apply(grad, ctx.back, False), None, None


def to(self, *args, **kwargs):
    copy = kwargs.pop("copy", False)
    if args and isinstance(args[0], Tensor):
        args = (args[0].device, args[0].dtype, *args[1:])
    if args and type(args[0]) is int:
        args = (torch.device("cuda", args[0]), *args[1:])
    if type(kwargs.get("device")) is int:
        kwargs["device"] = torch.device("cuda", kwargs["device"])
    device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
    if device is not None and tag_for(device) is None:
        return BASE.to(self, *args, **kwargs)
    if device is not None and (tag_for(device) == "gpu") != on_gpu(self):
        self = Move.apply(self, tag_for(device), non_blocking)
    return BASE.to(self, dtype or self.dtype, copy=copy)


_default = threading.local()


def set_default_device(device):
    _default.device = device


def default_device():
    """None within `with torch.device(...)`, which torch itself then applies."""
    is_named = any(isinstance(mode, DeviceContext) for mode in _get_current_function_mode_stack())
    return None if is_named else getattr(_default, "device", None)


def factory(function, follows_input):
    name = function.__name__

    @functools.wraps(function)
    def make(*args, **kwargs):
        device, pin = kwargs.get("device"), kwargs.pop("pin_memory", False)
        if device is None and not follows_input:
            device = default_device()
        if device is not None and tag_for(device) is None:
            return function(*args, **kwargs)
        if device is not None:
            kwargs["device"] = CPU
        if name in ("as_tensor", "tensor") and args and isinstance(args[0], Tensor):
            kwargs.pop("device", None)
            source = args[0].detach().clone() if name == "tensor" else args[0]
            return to(function(source, *args[1:], **kwargs), device=device)
        if device is not None:
            where = tag_for(device)
        else:
            inputs = tensors_in(args[: 3 if "sparse" in name else 1], kwargs.get("out"))
            follows = follows_input or "out" in kwargs
            where = "gpu" if follows and any(map(on_gpu, inputs)) else "host"
        if where == "gpu" and name in ("tensor", "as_tensor", "new_tensor"):
            with forcing("host"):
                return copy_to(tag(function(*args, **kwargs), "host"), "gpu")
        where = "pinned" if pin else where
        with forcing(where):
            return tag(function(*args, **kwargs), where)

    return make


def numpy(self, *, force=False):
    if on_gpu(self) and not force:
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
    return BASE.numpy(self.cpu(), force=force)


def tolist(self):
    with _disable_current_modes():
        if on_gpu(self) and self.numel():
            note("wait", "tolist")
        return BASE.tolist(self)


def pin_memory(self):
    if on_gpu(self):
        raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
    if tag_of(self) == "pinned":
        return self
    with forcing("pinned"):
        return tag(self.clone(), "pinned")


def record_stream(self, stream):
    if not on_gpu(self) or self.layout != torch.strided:
        raise NotImplementedError("Could not run 'aten::record_stream' with this backend.")


def deepcopy(self, memo, original=Tensor.__deepcopy__):
    where = "gpu" if on_gpu(self) else "host"
    with _disable_current_modes(), forcing("host"):
        return tag(original(self, memo), where)


def reduce(self, protocol, original=Tensor.__reduce_ex__):
    return (to, (self.detach().cpu(), GPU)) if on_gpu(self) else original(self, protocol)


def wrapper_subclass(*args, device=CPU, original=Tensor._make_wrapper_subclass, **kwargs):
    made = original(*args, device=CPU, **kwargs)
    made._where = tag_for(device)
    return made


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        made = super().__new__(cls)
        made.on_gpu = tag_for(device) == "gpu"
        return made


def install():
    import torch._dynamo  # It reads the factories as it loads.

    for function in list(_device_constructors()):
        name = function.__name__
        if getattr(torch, name, None) is function:
            setattr(torch, name, factory(function, "sparse" in name or name == "asarray"))
    for name in ("sparse_csr_tensor", "sparse_csc_tensor", "sparse_coo_tensor"):
        setattr(torch, name, factory(getattr(torch._C._VariableFunctions, name), True))
    for name in ("empty", "zeros", "ones", "full", "rand", "randn", "randint"):
        setattr(torch, f"{name}_like", factory(getattr(torch, f"{name}_like"), True))
    for name in ("empty", "zeros", "ones", "full", "tensor"):
        setattr(Tensor, f"new_{name}", factory(getattr(BASE, f"new_{name}"), True))
    torch.Generator = Generator
    torch.set_default_device = set_default_device
    members = {
        "device": property(lambda self: GPU if on_gpu(self) else BASE.device.__get__(self)),
        "is_cuda": property(on_gpu),
        "is_cpu": property(lambda self: self.device.type == "cpu"),
        "get_device": lambda self: 0 if on_gpu(self) else -1,
        "cpu": lambda self: to(self, CPU),
        "cuda": lambda self, device=None, **options: to(self, device or GPU, **options),
        "type_as": lambda self, other: to(self, other),
        "is_pinned": lambda self: tag_of(self) == "pinned",
        "_make_wrapper_subclass": staticmethod(wrapper_subclass),
        "__deepcopy__": deepcopy,
        "__reduce_ex__": reduce,
    }
    members |= {each.__name__: each for each in (to, numpy, tolist, pin_memory, record_stream)}
    for name, member in members.items():
        setattr(Tensor, name, member)
