import itertools

import pytest
import torch
from torch.testing import assert_close as close

from edgewise._kernels import huge_pages, linear
from edgewise._kernels.backend import core


@pytest.fixture(autouse=True, params=["torch", "kernel"])
def _everything_is_large(request, monkeypatch):
    monkeypatch.setattr(huge_pages, "_LEAST_ELEMENTS", 0)
    monkeypatch.setattr(linear, "_LEAST_ROWS", 0)
    monkeypatch.setattr(linear, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(core, "suits_linear", lambda *sizes: request.param == "kernel")


def value_and_gradients(function, inputs):
    out = function(*inputs)
    return [out, *torch.autograd.grad(out, inputs, out.detach())]


@pytest.mark.parametrize("addend", [[], [(2,)], [(4, 2)]])
def test_values_and_derivatives(addend):
    inputs = [torch.randn(s).double().requires_grad_() for s in ((4, 3), (2, 3), *addend)]
    out = linear.linear(*inputs)
    assert "_Linear" in out.grad_fn.name()
    close(out, inputs[0] @ inputs[1].T + sum(inputs[2:]))
    assert torch.autograd.gradcheck(
        linear.linear, inputs, check_forward_ad=True, check_batched_grad=True
    )
    assert torch.autograd.gradgradcheck(linear.linear, inputs)


def test_a_hooked_module_is_still_called():
    module, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
    plain = linear.apply_linear(module, x)
    close(plain, module(x))
    module.register_forward_hook(lambda module, inputs, output: -output)
    close(linear.apply_linear(module, x), -plain)


SHAPES = [(1, 1, 1), (49, 7, 33), (1700, 33, 1), (2500, 16, 48), (130, 701, 515)]
SHAPES += [(100, 64, 32), (101, 128, 65), (53, 80, 192)]  # widths around the end of a strip


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_instruction_set_and_thread_count(dtype, shape):
    rows, in_size, out_size = shape
    # Small integers add up exactly in any order.
    sizes = (rows, in_size), (out_size, in_size), (out_size,)
    inputs = [torch.randint(-2, 3, size, dtype=dtype).requires_grad_() for size in sizes]
    want = value_and_gradients(torch.nn.functional.linear, inputs)
    for name, count in itertools.product(core.supported_isas(), (1, 3)):
        core.set_isa(name)
        torch.set_num_threads(count)
        close(value_and_gradients(linear.linear, inputs), want, rtol=0, atol=0)


def test_strided_operands_and_a_broadcast_gradient():
    x, weight = torch.randn(3, 8).T.requires_grad_(), torch.randn(3, 2).T.requires_grad_()
    for rows in (x, x.contiguous()):
        addend = torch.randn(2).expand(8, 2)
        out, want = linear.linear(rows, weight, addend), rows @ weight.T + addend
        close(out, want)
        close(*(torch.autograd.grad(each.sum(), weight) for each in (out, want)))


def test_operands_that_do_not_fit_get_torch_s_error():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        linear.linear(torch.ones(4, 3), torch.ones(2, 5))
    with pytest.raises(RuntimeError, match="dtype"):
        linear.linear(torch.ones(4, 3), torch.ones(2, 3).double())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_bias_that_learns_alone(dtype):
    x, weight, bias = (torch.ones(shape, dtype=dtype) for shape in ((4, 3), (2, 3), (2,)))
    linear.linear(x, weight, bias.requires_grad_()).sum().backward()
    assert bias.grad.tolist() == [4, 4]


def test_a_product_is_added_in_place():
    def added(start, x, weight):
        total = start.clone()
        linear.add_linear_(total, x, weight)
        return total

    inputs = [torch.randn(s).double().requires_grad_() for s in ((50, 19), (50, 3), (19, 3))]
    close(added(*inputs), inputs[0] + inputs[1] @ inputs[2].T)
    assert torch.autograd.gradcheck(added, inputs, check_batched_grad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(added, inputs, fast_mode=True)
