"""The example programs serve packages from `save_package`, in processes without Python."""

import subprocess

import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl import nn
from force_field_cases import ForceField, described, results_of, structure

ETYPES = [("user", "follows", "user"), ("user", "buys", "café"), ("café", "serves", "user")]


def run(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_a_force_field_gives_the_forces_of_eager_mode(build, package):
    model, program = ForceField().eval(), build / "example/forces"
    path = package(dgl.export.force_field(model, *structure(5)))

    for given in (structure(23), structure(1), structure(2, volume=10_000)):
        assert_close(results_of(program, path, given, like=model(*given)), model(*given))
    assert "python.so" not in run("ldd", program).stdout
    numbers, positions, cell = structure(3)
    assert "not zero" in run(program, path, text=described(numbers, positions, 0 * cell)).stderr
    assert "9 numbers" in run(program, path, text="1 2 x").stderr


class Typed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"user": 3, "café": 2}
        self.conv = nn.HeteroGraphConv(
            {name: nn.SAGEConv((sizes[u], sizes[v]), 2, "mean") for u, name, v in ETYPES}
        )

    def forward(self, g):
        out = self.conv(g, g.ndata["x"])
        g.nodes["user"].data["h"] = out["user"]
        near = dgl.knn_graph(g.nodes["user"].data["x"], 2)
        spent = dgl.ops.copy_e_sum(g["buys"], g.edges["buys"].data["price"])
        return {
            "nodes": out,
            "pooled": dgl.sum_nodes(g, "h", ntype="user"),
            "near": dgl.ops.copy_u_sum(near, out["user"]),
            "spent": spent,
        }


def shop(users, cafes, edges, idtype=torch.int64):
    counts = {"user": users, "café": cafes}
    ends = {
        (u, name, v): (torch.randint(counts[u], (size,)), torch.randint(counts[v], (size,)))
        for (u, name, v), size in zip(ETYPES, edges, strict=True)
    }
    g = dgl.heterograph(ends, counts, idtype=idtype)
    g.ndata["x"] = {"user": torch.randn(users, 3), "café": torch.randn(cafes, 2)}
    g.edges["buys"].data["price"] = torch.rand(edges[1])
    return g


@pytest.fixture(scope="module")
def typed(package):
    model, g = Typed().eval(), dgl.batch([shop(5, 4, (9, 8, 7)), shop(6, 3, (5, 7, 9))])
    with torch.no_grad():
        program = torch.export.export(model, (g,), dynamic_shapes=dgl.export.dynamic_shapes(g))
    return model, package(program)


def served(build, path, graphs, folder):
    dgl.save_graphs(folder / "graphs.bin", graphs)
    return run(build / "example/serve_graph", path, folder / "graphs.bin", folder / "out.bin")


def test_a_typed_model_is_served_on_a_graph_file(build, typed, tmp_path):
    model, path = typed
    graphs = [shop(40, 9, (90, 0, 31)), shop(1, 1, (0, 1, 1), torch.int32)]
    graphs.append(dgl.batch([shop(3 + i, 2, (4, 5, i)) for i in range(3)]))
    graphs[0].nodes["café"].data["a"] = torch.zeros(9)  # which the model does not take
    result = served(build, path, graphs, tmp_path)
    assert result.returncode == 0, result.stderr
    want = {}
    for i, g in enumerate(graphs):
        out = model(g)
        out |= {f"nodes.{ntype}": rows for ntype, rows in out.pop("nodes").items()}
        want |= {f"{i}/{name}": rows for name, rows in out.items()}
    assert_close(dgl.data.utils.load_labels(tmp_path / "out.bin"), want)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g.nodes["user"].data.update(x=torch.zeros(4, 5)), "fixes dimension 1 at 3"),
        (lambda g: g.nodes["user"].data.update(x=torch.zeros(4)), "needs 2 dimensions"),
        (lambda g: g.nodes["user"].data.update(x=torch.zeros(4, 3).double()), "takes Float"),
        (lambda g: g.edges["buys"].data.clear(), "lacks the feature 'price'"),
        (lambda g: g.edge_type_subgraph(["buys", "serves"]), "with the types"),
    ],
)
def test_a_graph_unlike_the_example_is_refused(build, typed, tmp_path, change, cause):
    g = shop(4, 3, (5, 6, 7))
    result = served(build, typed[1], [change(g) or g], tmp_path)
    assert result.returncode == 2
    assert cause in result.stderr
    assert not (tmp_path / "out.bin").exists()


def test_a_missing_package_is_named(build, tmp_path):
    assert "cannot open" in served(build, tmp_path / "absent.pt2", [], tmp_path).stderr
