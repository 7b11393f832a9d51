"""CPU seconds of each op of dgl.sparse on one thread. Run it under Edgewise and under DGL.

    python benchmarks/sparse_ops.py [PEERS]

With the folder that benchmarks/make-peers filled, it also runs DGL and prints the ratios. The
target is 1 or more in every row. "fresh" rows start from a matrix that has no format cached.
"""

import json
import sys
import time

import torch
from peer import answer_of, python_of

import dgl.sparse as dglsp

SIZE, ENTRIES, WIDTH = 50_000, 500_000, 64


def random_matrix(entries):
    keys = torch.randint(SIZE * SIZE, (entries,)).unique()
    keys = keys[torch.randperm(len(keys))]
    return torch.stack([keys // SIZE, keys % SIZE]), torch.rand(len(keys))


def cases():
    first, second, small = random_matrix(ENTRIES), random_matrix(ENTRIES), random_matrix(2 * SIZE)

    def fresh(parts=first):
        return dglsp.spmatrix(*parts, (SIZE, SIZE))

    A, B, S, D = fresh(), fresh(second), fresh(small), dglsp.diag(torch.rand(SIZE))
    X, heads, ids = torch.rand(SIZE, WIDTH), torch.rand(SIZE, 8, 8), torch.randperm(SIZE)[:5000]
    V = dglsp.val_like(A, torch.rand(A.nnz, 8))
    Xt, heads_t = X.T.contiguous(), heads.transpose(0, 1).contiguous()

    def trained(op, matrix, *dense):
        learnt = dglsp.val_like(matrix, matrix.val.detach().requires_grad_())
        result = op(learnt, *(x.detach().requires_grad_() for x in dense))
        result = getattr(result, "val", result)
        result.backward(torch.ones_like(result))

    return {
        "spmatrix": fresh,
        "spmm": lambda: A @ X,
        "spmm, fresh": lambda: fresh() @ X,
        "spmm, transposed": lambda: A.T @ X,
        "spmm, vector": lambda: A @ D.val,
        "spmm and gradients": lambda: trained(dglsp.spmm, A, X),
        "bspmm": lambda: dglsp.bspmm(V, heads),
        "sddmm": lambda: dglsp.sddmm(A, X, Xt),
        "sddmm and gradients": lambda: trained(dglsp.sddmm, A, X, Xt),
        "bsddmm": lambda: dglsp.bsddmm(A, heads, heads_t),
        "spspmm": lambda: S @ S,
        "spspmm and gradients": lambda: trained(lambda M: M @ M, S),
        "D @ A @ D": lambda: D @ A @ D,
        "D @ X": lambda: D @ X,
        "softmax": A.softmax,
        "softmax, vectors": V.softmax,
        "softmax and gradients": lambda: trained(dglsp.softmax, A),
        "sum": lambda: A.sum(1),
        "sum, fresh": lambda: fresh().sum(1),
        "smax": lambda: A.smax(0),
        "smean, vectors": lambda: V.smean(1),
        "sprod": lambda: A.sprod(1),
        "add": lambda: A + B,
        "mul, fresh": lambda: fresh() * fresh(second),
        "div, fresh": lambda: fresh() / fresh(),
        "sp_mul_v": lambda: dglsp.sp_mul_v(A, D.val),
        "coalesce, fresh": lambda: fresh().coalesce(),
        "has_duplicate, fresh": lambda: fresh().has_duplicate(),
        "csr, fresh": lambda: fresh().csr(),
        "index_select": lambda: A.index_select(0, ids),
        "range_select": lambda: A.range_select(1, slice(100, 20_000)),
        "sample": lambda: A.sample(0, 5, ids),
        "compact": lambda: A.compact(1, ids),
        "to_torch_sparse_csr": lambda: dglsp.to_torch_sparse_csr(A),
    }


def seconds(case):
    """The least of four calls, or of up to 100 that fit in 0.25 s."""
    times = []
    while len(times) < 4 or (len(times) < 100 and sum(times) < 0.25):
        start = time.process_time()
        case()
        times.append(time.process_time() - start)
    return min(times)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    ours = {name: seconds(case) for name, case in cases().items()}
    if len(sys.argv) == 1:
        print(json.dumps(ours))
        return
    theirs = answer_of(python_of(sys.argv[1]), __file__, threads=1)
    print(f"{'':24}{'DGL ms':>10}{'ours ms':>10}{'ratio':>8}")
    for name, own in ours.items():
        print(f"{name:24}{theirs[name] * 1e3:10.2f}{own * 1e3:10.2f}{theirs[name] / own:8.1f}")


if __name__ == "__main__":
    main()
