"""Whole models that are exported or compiled on a GPU give what they give on the CPU."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

import dgl
import export_routes as routes
from exported_programs import CASES

pytestmark = pytest.mark.skipif(torch.__version__ < (2, 11), reason="needs torch 2.11")

# The C++ that calls the kernels takes far longer to optimise than to run.
QUICK = {"aot_inductor.compile_wrapper_opt_level": "O0"}


def moved(args, device):
    def is_movable(value):
        return isinstance(value, (torch.Tensor, dgl.DGLGraph, dgl.sparse.SparseMatrix))

    return tree_map(lambda v: v.to(device) if is_movable(v) else v, args, is_leaf=is_movable)


def check(route, name, gpu):
    torch.compiler.reset()
    model, example, *others = CASES[name]()
    with torch.no_grad():
        expected = [tree_leaves(model.eval()(*args)) for args in others]
        try:
            served = route(model.to(gpu), moved(example, gpu))
            got = [tree_leaves(served(*moved(args, gpu))) for args in others]
        finally:
            model.cpu()  # The cases share their layers.
    torch.testing.assert_close(got, expected, atol=1e-5, rtol=1e-4, check_device=False)


def by_inductor(model, args):
    return torch.compile(model, fullgraph=True, dynamic=True)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("route", [routes.exported, routes.jit_traced])
def test_other_sizes_are_served(real_gpu, route, name):
    check(route, name, real_gpu)


@pytest.mark.parametrize("name", ["mailbox_attention", "sampled_blocks", "sparse_product"])
def test_inductor_compiles_without_a_break(real_gpu, name):
    check(by_inductor, name, real_gpu)


# C++ has no sparse matrix to pass.
@pytest.mark.parametrize("name", [name for name in CASES if name != "sparse_argument"])
def test_aotinductor_serves_other_sizes(real_gpu, name, tmp_path):
    def packaged(model, args):
        program, path = routes.program_of(model, args), str(tmp_path / "model.pt2")
        dgl.export.save_package(program, path, QUICK)
        return torch._inductor.aoti_load_package(path)

    check(packaged, name, real_gpu)
