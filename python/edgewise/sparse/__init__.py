"""Sparse matrices with differentiable operations: `import dgl.sparse as dglsp`."""

from edgewise.sparse import flattening as flattening
from edgewise.sparse import selection as selection
from edgewise.sparse.constructors import (
    diag,
    from_coo,
    from_csc,
    from_csr,
    identity,
    spmatrix,
    val_like,
)
from edgewise.sparse.elementwise import (
    add,
    div,
    inv,
    mul,
    neg,
    power,
    sp_add_v,
    sp_broadcast_v,
    sp_div_v,
    sp_mul_v,
    sp_sub_v,
    sub,
)
from edgewise.sparse.matrix import SparseMatrix
from edgewise.sparse.products import bsddmm, bspmm, matmul, sddmm, spmm
from edgewise.sparse.reductions import reduce, smax, smean, smin, softmax, sprod, sum
from edgewise.sparse.sparse_product import spspmm
from edgewise.sparse.torch_tensors import (
    from_torch_sparse,
    to_torch_sparse_coo,
    to_torch_sparse_csc,
    to_torch_sparse_csr,
)

__all__ = [
    "SparseMatrix",
    "add",
    "bsddmm",
    "bspmm",
    "diag",
    "div",
    "from_coo",
    "from_csc",
    "from_csr",
    "from_torch_sparse",
    "identity",
    "inv",
    "matmul",
    "mul",
    "neg",
    "power",
    "reduce",
    "sddmm",
    "smax",
    "smean",
    "smin",
    "softmax",
    "sp_add_v",
    "sp_broadcast_v",
    "sp_div_v",
    "sp_mul_v",
    "sp_sub_v",
    "spmatrix",
    "spmm",
    "sprod",
    "spspmm",
    "sub",
    "sum",
    "to_torch_sparse_coo",
    "to_torch_sparse_csc",
    "to_torch_sparse_csr",
    "val_like",
]
