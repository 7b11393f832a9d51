"""The native products by type, at the sizes where their tiles and chunks end."""

import pytest
import torch
from torch.testing import assert_close

import dgl
from edgewise._kernels.block_products import block_mm
from edgewise.nn._typed_rows import rows_to


def product_and_gradients(a, b, types):
    out = block_mm(rows_to(types, len(b)), a, b)
    return out, *torch.autograd.grad(out, (a, b), out.detach().cos())


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (3, 5, 5), (1, 7, 17), (2, 33, 8), (1, 128, 129)], ids=str
)
@pytest.mark.parametrize("counts", [[0, 0], [1, 0, 5, 6, 7], [97, 0, 300]], ids=str)
def test_products_match_dense_torch(backend, shape, counts):
    torch.manual_seed(0)
    types = torch.repeat_interleave(torch.tensor(counts))[torch.randperm(sum(counts))].to(backend)
    a = torch.randn(len(types), *shape[:2], dtype=torch.float64, device=backend, requires_grad=True)
    b = torch.randn(len(counts), *shape, dtype=torch.float64, device=backend, requires_grad=True)
    out = torch.einsum("nki,nkij->nkj", a, b[types])
    want = out, *torch.autograd.grad(out, (a, b), out.detach().cos())
    assert_close(product_and_gradients(a, b, types), want)


def test_the_bits_do_not_depend_on_the_threads():
    torch.manual_seed(0)
    types = (torch.rand(20_000) ** 8 * 5).long()
    a, b = (
        torch.randn(20_000, 1, 40, requires_grad=True),
        torch.randn(5, 1, 40, 24, requires_grad=True),
    )
    found = []
    for count in (1, 5):
        torch.set_num_threads(count)
        found.append(product_and_gradients(a, b, types))
    assert_close(*found, rtol=0, atol=0)


def test_a_nan_stays_with_its_row_and_its_type():
    a, b = torch.ones(3, 2), torch.ones(2, 2, 3)
    a[1], b[1, 0, 0] = torch.nan, torch.nan
    out = dgl.ops.gather_mm(a, b, idx_b=[0, 0, 1])
    assert out.isnan().tolist() == [[False] * 3, [True] * 3, [True, False, False]]
