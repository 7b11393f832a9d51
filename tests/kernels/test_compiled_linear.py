import pytest
import torch
from torch.testing import assert_close

import dgl
from edgewise._kernels.sizes import COMPILER_HINTS


@pytest.mark.parametrize("make", [dgl.nn.GraphConv, lambda *sizes: dgl.nn.SAGEConv(*sizes, "mean")])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("nodes", "learns"), [(3000, False), (3000, True), (30, False)])
def test_compiled_layers_keep_our_product_for_large_inputs_without_gradients(
    make, nodes, learns, dynamic
):
    programs = []

    def backend(module, _):
        programs.append(module.code)
        return module

    torch.compiler.reset()
    layer, g = make(64, 64), dgl.rand_graph(nodes, nodes).add_self_loop()
    x = torch.randn(nodes, 64)
    with torch.set_grad_enabled(learns):
        got = torch.compile(lambda: layer(g, x), backend=backend, fullgraph=True, dynamic=dynamic)()
        assert_close(got, layer(g, x) + 0, atol=1e-4, rtol=1e-4)
    assert ("edgewise.linear" in programs[0]) == (COMPILER_HINTS and nodes == 3000 and not learns)
