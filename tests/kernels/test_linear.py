import pytest
import torch
from torch.testing import assert_close as close

from edgewise._kernels import huge_pages, linear


@pytest.fixture(autouse=True)
def _everything_is_large(monkeypatch):
    monkeypatch.setattr(huge_pages, "_LEAST_ELEMENTS", 0)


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
