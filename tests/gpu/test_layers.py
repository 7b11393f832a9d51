"""Every layer gives on a GPU what it gives on the CPU."""

import copy

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

import conv_cases
import dgl
import module_cases

CONVOLUTIONS = conv_cases.CASES | conv_cases.CORE_CASES
SIZES = [3, 1, 4]


def moved(values, device):
    """Graphs and tensors on the device. Those that need a gradient become leaves there."""
    values = tree_map_only(dgl.DGLGraph, lambda g: g.to(device), values)
    return tree_map_only(
        torch.Tensor, lambda x: x.detach().to(device).requires_grad_(x.requires_grad), values
    )


@pytest.fixture(params=[1, 2], ids=["first", "second"])
def orders(request):
    """The stand-in device cannot place the zero tensors of torch's second derivatives."""
    if request.param == 2:
        request.getfixturevalue("real_gpu")
    return request.param


def derivatives(layer, arguments, device, orders):
    """The outputs on the device, and a list of gradients for each order."""
    layer, arguments = copy.deepcopy(layer).to(device), moved(arguments, device)
    tensors = [x for x in (*tree_leaves(arguments), *layer.parameters()) if torch.is_tensor(x)]
    leaves = [x for x in tensors if x.requires_grad]
    found = [tree_leaves(layer(*arguments))]
    assert all(part.device == device for part in found[0])
    for _ in range(orders if leaves else 0):
        loss = sum(part.sin().sum() for part in (*found[-1], *leaves))
        found.append(torch.autograd.grad(loss, leaves, create_graph=orders > 1))
    return found


def assert_same_as_on_the_cpu(layer, arguments, gpu, orders):
    # Torch's fused attention and cuDNN's recurrent layers have no second derivative.
    with sdpa_kernel(SDPBackend.MATH), torch.backends.cudnn.flags(enabled=False):
        got, expected = (
            derivatives(layer, arguments, at, orders) for at in (gpu, torch.device("cpu"))
        )
    assert_close(got, expected, check_device=False, rtol=1e-6, atol=1e-6)


def arguments_of(case, kind, dtype=torch.float64):
    inputs = conv_cases.inputs(kind, dtype)
    return [getattr(inputs, name) for name in case.arguments.split()]


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(gpu, name, orders):
    case = CONVOLUTIONS[name]
    for kind in conv_cases.KINDS:
        if kind != "block" or case.blocks:
            assert_same_as_on_the_cpu(case.randomised(), arguments_of(case, kind), gpu, orders)


@pytest.mark.parametrize("name", module_cases.CASES)
def test_other_layers(gpu, name, orders):
    make, make_inputs = module_cases.CASES[name]
    arguments = conv_cases.in_type(make_inputs(SIZES), torch.float64)
    assert_same_as_on_the_cpu(make().double().eval(), arguments, gpu, orders)


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_tracks_float32(real_gpu, name, dtype):
    case = CONVOLUTIONS[name]
    layer = case.randomised().float().to(real_gpu)
    arguments = moved(arguments_of(case, "graph", torch.float32), real_gpu)
    with torch.backends.cudnn.flags(enabled=False), torch.autocast("cuda", dtype=dtype):
        got = tree_leaves(layer(*arguments))
    sum(part.sum() for part in got).backward()
    assert_close(got, tree_leaves(layer(*arguments)), atol=0.15, rtol=0.05, check_dtype=False)
    assert all(p.grad.isfinite().all() for p in layer.parameters() if p.grad is not None)
