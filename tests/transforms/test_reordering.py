import pytest
import torch

import dgl
from transform_cases import multigraph, pairs, shapes, typed


@pytest.mark.parametrize("nodes", [None, "rcmk", "custom"])
@pytest.mark.parametrize("edges", ["src", "dst", "custom"])
def test_only_the_ids_change(nodes, edges):
    for g in shapes():
        config = {
            "nodes_perm": torch.randperm(g.num_nodes()),
            "edges_perm": torch.randperm(g.num_edges()),
        }
        new = g.reorder_graph(nodes, edges, permute_config=config)
        old_nodes, old_edges = new.ndata[dgl.NID].tolist(), new.edata[dgl.EID].tolist()
        assert (sorted(old_nodes), len(set(old_edges))) == (g.nodes().tolist(), g.num_edges())
        assert [(old_nodes[u], old_nodes[v]) for u, v in pairs(new)] == [
            pairs(g)[i] for i in old_edges
        ]
        assert new.ndata["x"].equal(g.ndata["x"][old_nodes])
        assert new.edata["w"].equal(g.edata["w"][old_edges])
        assert nodes != "custom" or old_nodes == config["nodes_perm"].tolist()
        if edges == "custom":
            assert old_edges == config["edges_perm"].tolist()
        else:
            assert (new.edges()[edges == "dst"].diff() >= 0).all()


def test_rcmk_and_metis_bring_neighbours_together():
    path = torch.randperm(40)
    g = dgl.to_bidirected(dgl.graph((path[:-1], path[1:])))
    assert {abs(u - v) for u, v in pairs(dgl.reorder_graph(g, "rcmk"))} == {1}
    halves = dgl.reorder_graph(g, "metis", permute_config={"k": 2})
    assert sum(u < 20 <= v for u, v in pairs(halves)) <= 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("best",), "node_permute_algo"),
        ((None, "eid"), "edge_permute_algo"),
        (("metis",), "needs 'k'"),
        (("custom", "src", True, {"nodes_perm": [0, 1]}), "length 2"),
        (("custom", "src", True, {"nodes_perm": [0, 1, 1]}), "duplicate"),
        (("custom", "src", True, {"nodes_perm": [0, 1, 3]}), "range"),
    ],
)
def test_bad_orders_are_refused(arguments, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.reorder_graph(multigraph(3), *arguments)
    with pytest.raises(dgl.DGLError, match="homogeneous"):
        dgl.reorder_graph(typed(), *arguments)
