"""dgl.sparse: entries in the same order, values and first gradients."""

import pytest
import torch

import dgl
import dgl.sparse as dglsp

FORMATS = ["coo", "csr", "csc"]


def draw(original, *shape):
    return original.take(torch.rand(*shape, dtype=torch.float64) + 0.5).requires_grad_()


def matrix(original, form, shape=(7, 5), nnz=16, width=()):
    keys = original.take(torch.randperm(shape[0] * shape[1])[:nnz])
    rows, columns, val = keys // shape[1], keys % shape[1], draw(original, nnz, *width)
    if form == "coo":
        return dglsp.from_coo(rows, columns, val, shape)
    groups, others, count = (
        (rows, columns, shape[0]) if form == "csr" else (columns, rows, shape[1])
    )
    indptr = torch.cat([groups.new_zeros(1), groups.bincount(minlength=count).cumsum(0)])
    make = dglsp.from_csr if form == "csr" else dglsp.from_csc
    return make(indptr, others[groups.argsort(stable=True)], val, shape)


def entries(A):
    return [A.indices(), A.val, A.shape, A.nnz, A.is_diag()]


def check(original, result, *inputs):
    leaves = [x.val if isinstance(x, dglsp.SparseMatrix) else x for x in inputs]
    if isinstance(result, dglsp.SparseMatrix):
        original.agrees(entries(result))
        result = result.val
    original.agrees_with_gradients(result, None, *leaves)


UNARY = {
    "transpose": lambda A: A.T,
    "to_dense": lambda A: A.to_dense(),
    "scalars": lambda A: (-(2 * A * torch.tensor(3.0)) / 4) ** 2,
    "softmax 0": lambda A: A.softmax(0),
    "softmax 1": lambda A: dglsp.softmax(A),
    "softmax transposed": lambda A: A.T.softmax(),
    "index_select 0": lambda A: A.index_select(0, torch.tensor([3, 0, 3, 6])),
    "index_select 1": lambda A: A.index_select(1, torch.tensor([4, 1, 1])),
    "range_select 0": lambda A: A.range_select(0, slice(2, 6)),
    "range_select 1": lambda A: A.range_select(1, slice(1, 4)),
    **{
        f"{name} {dim}": lambda A, name=name, dim=dim: getattr(A, name)(dim)
        for name in ("sum", "smax", "smin", "smean", "sprod")
        for dim in (None, 0, 1)
    },
}


@pytest.mark.parametrize("width", [(), (3,)])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", UNARY)
def test_one_matrix(original, name, form, width):
    A = matrix(original, form, width=width)
    check(original, UNARY[name](A), A)


@pytest.mark.parametrize("form", FORMATS)
def test_formats_and_text(original, form):
    A = matrix(original, form)
    original.agrees([A.coo(), A.has_duplicate(), str(A.dtype)])
    for indptr, others, places in (A.csr(), A.csc()):
        original.agrees([indptr, others, A.val if places is None else A.val[places]])
    plain = dglsp.val_like(A, torch.arange(32.0).view(16, 2))
    original.agrees([repr(plain), repr(dglsp.identity((2, 3)))])


@pytest.mark.parametrize("width", [(), (2,)])
@pytest.mark.parametrize("form", FORMATS)
def test_two_matrices(original, form, width):
    A, B = matrix(original, form, width=width), matrix(original, "coo", width=width)
    check(original, A * B, A, B)
    # DGL gives these no gradient.
    original.agrees([entries(C) for C in (A + B, A - B, A.coalesce(), A.T.coalesce())])


def test_quotient(original):
    A, order = matrix(original, "coo"), original.take(torch.randperm(16))
    B = dglsp.spmatrix(A.indices()[:, order], draw(original, 16), A.shape)
    check(original, A / B, A, B)


@pytest.mark.parametrize("shape", [(5,), (1, 5), (7, 1)])
@pytest.mark.parametrize("width", [(), (2,)])
@pytest.mark.parametrize("name", ["sp_add_v", "sp_sub_v", "sp_mul_v", "sp_div_v"])
def test_broadcast(original, name, width, shape):
    A, v = matrix(original, "coo", width=width), draw(original, *shape)
    check(original, getattr(dglsp, name)(A, v), A, v)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("width", "sizes"), [((), ()), ((), (4,)), ((3,), (4, 3))])
def test_spmm(original, form, width, sizes):
    A = matrix(original, form, width=width)
    X, Y = draw(original, 5, *sizes), draw(original, 7, *sizes)
    check(original, A @ X, A, X)
    check(original, dglsp.spmm(A.T, Y), A, Y)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("width", "left", "right"),
    [
        ((), (7,), (5,)),
        ((), (7, 4), (4, 5)),
        ((), (7, 4, 3), (4, 5, 3)),
        ((3,), (7, 4, 3), (4, 5, 3)),
    ],
)
def test_sddmm(original, form, width, left, right):
    A, X1, X2 = matrix(original, form, width=width), draw(original, *left), draw(original, *right)
    check(original, (dglsp.bsddmm if len(left) == 3 else dglsp.sddmm)(A, X1, X2), A, X1, X2)


@pytest.mark.parametrize("form", FORMATS)
def test_spspmm(original, form):
    A, B = matrix(original, form), matrix(original, "coo", (5, 6))
    product = A @ B
    original.agrees(entries(product.coalesce()))  # DGL's order is that of its hash table.
    check(original, product.to_dense(), A, B)


def test_diagonals(original):
    A = matrix(original, "coo")
    D, E = dglsp.diag(draw(original, 7)), dglsp.diag(draw(original, 5))
    X = draw(original, 7, 3)
    check(original, D**-0.5 @ A @ E.inv(), A, D, E)
    check(original, (D + D * D - D / D) @ D, D)
    check(original, D @ X, D, X)
    original.agrees(entries(A + dglsp.diag(E.val, (7, 5))))
    check(original, dglsp.diag(E.val, (7, 5)) @ dglsp.diag(E.val, (5, 6)), E)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("leading", [None, [4, 1]])
def test_compact(original, dim, leading):
    A = matrix(original, "coo", (20, 20), 9)
    result, kept = A.compact(dim, None if leading is None else torch.tensor(leading))
    original.agrees([entries(result), kept])


@pytest.mark.parametrize("name", FORMATS)
def test_torch_tensors(original, name):
    A = matrix(original, "coo").coalesce()
    tensor = getattr(dglsp, f"to_torch_sparse_{name}")(dglsp.val_like(A, A.val.detach()))
    original.agrees([tensor.to_dense(), entries(dglsp.from_torch_sparse(tensor))])


def test_adj(original):
    g = dgl.heterograph({("a", "r", "b"): ([2, 0, 1], [0, 3, 3]), ("b", "s", "a"): ([1], [1])})
    g.edges["r"].data["w"] = draw(original, 3)
    original.agrees([entries(A) for A in (g.adj("r"), g.adjacency_matrix("s"), g.adj("r", "w"))])
