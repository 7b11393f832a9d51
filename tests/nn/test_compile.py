"""Whole models under Inductor and torch.export."""

import pytest
import torch
from torch.testing import assert_close as close

import dgl
from dgl import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gcn, self.sage = nn.GraphConv(6, 5), nn.SAGEConv(5, 4, "pool")
        self.gat, self.gatv2 = nn.GATConv(4, 3, 2), nn.GATv2Conv(6, 3, 2)

    def forward(self, g, x):
        x = self.sage(g, self.gcn(g, x).tanh())
        return self.gatv2(g, self.gat(g, x).flatten(1))


def looped(nodes, edges):
    return dgl.add_self_loop(dgl.rand_graph(nodes, edges))


@pytest.fixture(autouse=True)
def _fresh_compiler(monkeypatch, tmp_path):
    torch._dynamo.reset()
    # Torch's cache of compiled programs does not notice changes to our derivative rules.
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))


@torch._dynamo.config.patch(error_on_recompile=True)
def test_inductor_compiles_once_for_all_graph_sizes_and_shares_the_graphs_cache():
    model = Model()
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for nodes, edges in ((11, 30), (23, 90), (40, 31)):
        g, x = looped(nodes, edges), torch.randn(nodes, 6)
        with dgl.trace() as trace:
            for _ in range(2):
                got = compiled(g, x)
                grads = torch.autograd.grad(got.sin().sum(), model.parameters())
        assert [c for r in trace.records for c in r.conversions] == ["coo -> csc", "coo -> csr"]
        want = model(g, x)
        close(got, want)
        close(
            grads, torch.autograd.grad(want.sin().sum(), model.parameters()), atol=1e-4, rtol=1e-4
        )
    with pytest.raises(dgl.DGLError, match="0-in-degree"):
        compiled(dgl.graph(([0] * 20, [1] * 20), num_nodes=12), torch.randn(12, 6))


class FromTensors(Model):
    def forward(self, src, dst, x):
        return super().forward(dgl.graph((src, dst), num_nodes=x.shape[0]), x)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_takes_other_graphs(strict, tmp_path):
    model = FromTensors()
    nodes, edges = ({0: torch.export.Dim(name, max=2**30)} for name in ("nodes", "edges"))
    example = (*looped(11, 30).edges(), torch.randn(11, 6))
    program = torch.export.export(
        model, example, dynamic_shapes=(edges, edges, nodes), strict=strict
    )
    torch.export.save(program, tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    src, dst = looped(20, 70).edges()
    x = torch.randn(20, 6)
    close(loaded(src, dst, x), model(src, dst, x))
    with pytest.raises(dgl.DGLError, match="out of range"):
        loaded(src + 1, dst, x)


@pytest.mark.parametrize("strict", [False, True])
def test_exporting_with_a_fixed_graph_leaves_it_usable(strict):
    class Fixed(Model):
        def forward(self, x):
            return super().forward(self.g, x)

    model, x = Fixed(), torch.randn(11, 6)
    model.g = looped(11, 30)
    program = torch.export.export(model, (x,), strict=strict)
    close(program.module()(x), model(x))
