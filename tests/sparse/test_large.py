"""Matrices that are large enough to be shared among threads, with hubs and repeated entries."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import dgl.sparse as dglsp
from dgl import DGLError


def skewed(shape, count, device="cpu", idtype=torch.int64):
    indices = torch.stack([(torch.rand(count) ** 3 * size).to(idtype) for size in shape])
    val = torch.randn(count, dtype=torch.float64, device=device, requires_grad=True)
    return dglsp.spmatrix(indices.to(device), val, shape)


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_a_product_and_its_gradients(backend, idtype):
    A, B = skewed((300, 200), 3000, backend, idtype), skewed((200, 400), 2000, backend)
    C, weights = A @ B, torch.randn(300, 400, dtype=torch.float64, device=backend)
    got, want = C.to_dense(), A.to_dense() @ B.to_dense()
    assert_close(got, want)
    assert torch.stack([C.row, C.col], 1).equal(want.nonzero())
    assert_close(
        *(torch.autograd.grad((each * weights).sum(), (A.val, B.val)) for each in (got, want))
    )


def test_higher_derivatives_of_a_product(backend):
    A, B = skewed((5, 4), 9, backend), skewed((6, 4), 11, backend)

    def product(a, b):
        return (dglsp.val_like(A, a) @ dglsp.val_like(B, b).T).val

    assert gradcheck(product, (A.val, B.val), fast_mode=True, check_forward_ad=True)
    assert gradgradcheck(product, (A.val, B.val), fast_mode=True, check_fwd_over_rev=True)


def test_a_product_notices_indices_that_were_changed_in_place():
    A = skewed((30, 30), 100)
    A.compressed(0).indices[7] = 30
    with pytest.raises(DGLError, match="out of range"):
        A @ A


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
def test_selecting_and_coalescing(dtype):
    A = skewed((300, 200), 50_000)
    A = dglsp.val_like(A, torch.randint(100, (A.nnz,)).to(dtype))
    dense, ids = A.to_dense(), torch.randint(300, (500,))
    assert A.index_select(0, ids).to_dense().equal(dense[ids])
    assert A.range_select(1, slice(1, 190)).to_dense().equal(dense[:, 1:190])
    assert A.coalesce().to_dense().equal(dense)


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("dim", [0, 1])
def test_selected_values_are_the_same_with_and_without_gradients(idtype, dim):
    learnt, ids = skewed((300, 200), 50_000, idtype=idtype), torch.randint(200, (500,))
    indptr, columns, order = learnt.csr()
    for A in (learnt, dglsp.from_csr(indptr, columns, learnt.val[order], learnt.shape)):
        want = A.index_select(dim, ids)
        with torch.no_grad():
            got = A.index_select(dim, ids)
        assert want.val.requires_grad
        assert_close((got.coo(), got.val), (want.coo(), want.val), rtol=0, atol=0)
        assert_close(got.to_dense(), A.to_dense().index_select(dim, ids))


def test_selecting_notices_places_that_were_changed_in_place():
    A = dglsp.val_like(skewed((30, 30), 100), torch.ones(100))
    A.compressed(0).edge_ids[7] = 100
    with pytest.raises(DGLError, match="changed in place"):
        A.index_select(0, torch.arange(30))


def test_a_softmax_over_long_and_short_rows(backend):
    A = skewed((500, 2000), 20_000, backend).coalesce()
    order = torch.randperm(A.nnz, device=backend)
    val = (50 * A.val[order]).detach().requires_grad_()
    A, weights = dglsp.spmatrix(A.indices()[:, order], val, A.shape), torch.randn_like(val)
    dense = val.new_full(A.shape, -1e9).index_put(A.coo(), val)
    got, want = A.softmax().val, dense.softmax(1)[A.coo()]
    assert_close(got, want)
    assert_close(*(torch.autograd.grad(each, val, weights) for each in (got, want)))
