"""A model from torch.export and AOTInductor runs in a process without Python."""

import subprocess

import torch
from torch.testing import assert_close

import dgl
from dgl import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.GraphConv(3, 4)
        self.attend = nn.GATConv(4, 2, 2)
        self.pool = nn.SAGEConv(4, 2, "pool")

    def forward(self, src, dst, x):
        g = dgl.graph((src, dst), num_nodes=x.shape[0])
        h = self.pool(g, self.attend(g, self.conv(g, x)).flatten(1))
        g.ndata["h"] = dgl.ops.copy_e_sum(g, dgl.ops.edge_softmax(g, dgl.ops.u_dot_v(g, h, h))) * h
        return g.ndata["h"] + dgl.mean_nodes(g, "h")


def request(nodes, edges):
    src, dst = dgl.rand_graph(nodes, edges).add_self_loop().edges()
    return [src, dst, torch.randn(nodes, 3)]


def test_an_exported_model_is_served(build, package, tmp_path):
    model = Model().eval()
    nodes, edges = (torch.export.Dim(name, max=10**6) for name in ("nodes", "edges"))
    with torch.no_grad():
        shapes = ({0: edges}, {0: edges}, {0: nodes})
        program = torch.export.export(model, tuple(request(5, 9)), dynamic_shapes=shapes)
    path = package(program)

    def serve(requests):
        torch.save(requests, tmp_path / "in")
        command = [build / "serve", path, tmp_path / "in", tmp_path / "out"]
        return subprocess.run(command, capture_output=True, text=True)

    requests = [request(7, 20), request(7, 20), request(30, 100)]
    served = serve(requests)
    assert served.returncode == 0, served.stderr
    assert_close(list(torch.load(tmp_path / "out")), [model(*given) for given in requests])
    assert "python.so" not in subprocess.check_output(["ldd", build / "serve"], text=True)

    requests[0][1][0] = 7
    refused = serve(requests)
    assert refused.returncode == 1
    assert "out of range" in refused.stderr
