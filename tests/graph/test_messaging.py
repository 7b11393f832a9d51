import pytest
import torch
from torch.testing import assert_close

import dgl
import dgl.function as fn


def add_up(nodes):
    return {"y": nodes.mailbox["m"].sum(1)}


SUMS = pytest.mark.parametrize("reducer", [fn.sum("m", "y"), add_up], ids=["builtin", "udf"])


@SUMS
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "message", [fn.e_add_v("w", "x", "m"), lambda e: {"m": e.data["w"] + e.dst["x"]}]
)
def test_builtin_and_user_functions_mix_in_every_float_type(dtype, message, reducer):
    g = dgl.DGLGraph()
    g.add_nodes(3)
    g.ndata["x"] = torch.tensor([3, 5, 8], dtype=dtype)
    g.add_edges([0, 0, 1], [1, 2, 2])
    g.edata["w"] = torch.tensor([10, 20, 40], dtype=dtype)
    g.update_all(message, reducer)
    assert_close(g.ndata["y"], torch.tensor([0, 15, 76], dtype=dtype))


@pytest.mark.parametrize("only", ["coo", "csr", "csc"])
def test_mailboxes_are_in_edge_order_and_pass_gradients(random_graph, only):
    g = random_graph(12, 30).formats(only)
    w = g.edata["w"].requires_grad_()

    def by_position(messages):
        return (messages * torch.arange(1, messages.shape[-2] + 1)[:, None]).sum(-2)

    g.update_all(fn.copy_e("w", "m"), lambda n: {"y": by_position(n.mailbox["m"].mul_(2))})
    want = torch.stack([by_position(2 * w[g.edges()[1] == v]) for v in range(12)])
    assert_close(g.ndata["y"], want)
    assert_close(*[torch.autograd.grad(y.square().sum(), w) for y in (g.ndata["y"], want)])
    assert g.formats()["created"] == [only]


def test_user_functions_see_ids_and_sizes(diamond):
    seen = []

    def message(edges):
        seen.append(([ids.tolist() for ids in edges.edges()], len(edges), edges.canonical_etype))
        return {"m": edges.src["x"]}

    def reducer(nodes):
        seen.append((nodes.nodes().tolist(), nodes.data["x"].tolist(), nodes.mailbox["m"].tolist()))
        return {}

    diamond.send_and_recv([4, 3, 1], message, reducer)
    assert seen == [
        ([[1, 2, 0], [2, 3, 2], [4, 3, 1]], 3, ("_N", "_E", "_N")),
        ([3], [8], [[4]]),
        ([2], [4], [[2, 1]]),
    ]


def test_nodes_without_messages_get_the_initializer(diamond):
    diamond.set_n_initializer(lambda shape, dtype, device, ids: torch.full(shape, -1.0))
    diamond.update_all(fn.copy_u("x", "m"), add_up)
    assert diamond.ndata["y"].tolist() == [-1, 1, 3, 6]


@SUMS
def test_only_the_result_of_the_apply_function_is_stored(diamond, reducer):
    diamond.update_all(fn.copy_u("x", "m"), reducer, lambda n: {"z": n.data["y"] + n.data["x"]})
    assert (list(diamond.ndata), diamond.ndata["z"].tolist()) == (["x", "z"], [1, 3, 7, 14])


@SUMS
@pytest.mark.parametrize(
    ("method", "chosen", "want"),
    [
        ("pull", [3, 0, 3], [0, -1, -1, 220]),
        ("push", [1], [-1, -1, 100, 60]),
        ("send_and_recv", [1, 4], [-1, -1, 120, -1]),
        ("send_and_recv", ([0], [1]), [-1, 10, -1, -1]),
        ("pull", [], [-1, -1, -1, -1]),
        ("push", [3], [-1, -1, -1, -1]),
    ],
)
def test_partial_updates_leave_other_nodes_alone(diamond, reducer, method, chosen, want):
    diamond.ndata["y"] = -torch.ones(4)
    getattr(diamond, method)(chosen, fn.u_mul_e("x", "w", "m"), reducer)
    assert diamond.ndata["y"].tolist() == want


def test_propagation_runs_frontier_by_frontier(diamond):
    by_edges = diamond.clone()
    diamond.prop_nodes([[1], [2], [3]], fn.copy_u("x", "m"), fn.sum("m", "x"))
    by_edges.prop_edges([[0], [1, 4], [2, 3]], fn.copy_u("x", "m"), fn.sum("m", "x"))
    assert diamond.ndata["x"].tolist() == by_edges.ndata["x"].tolist() == [1, 1, 2, 3]


def test_applying_to_some_nodes_and_edges(diamond):
    diamond.apply_edges(fn.u_add_v("x", "x", "w"), [3, 0])
    diamond.apply_nodes(lambda nodes: {"x": -nodes.data["x"]}, [2])
    assert diamond.edata["w"].tolist() == [3, 20, 30, 12, 50]
    assert diamond.filter_nodes(lambda nodes: nodes.data["x"] > 1).tolist() == [1, 3]
    assert diamond.filter_edges(lambda edges: edges.dst["x"] < 0, [4, 0, 1]).tolist() == [4, 1]


def test_user_edge_function_on_an_empty_relation():
    g = dgl.heterograph({("a", "some", "b"): ([0], [1]), ("a", "none", "b"): ([], [])})
    g.nodes["a"].data["x"] = torch.ones(1, 3)
    g.apply_edges(lambda edges: {"y": 2 * edges.src["x"]}, etype="none")
    assert g.edges["none"].data["y"].shape == (0, 3)


def test_apply_edges_over_all_relations_of_one_node_type():
    g = dgl.heterograph({("n", "near", "n"): ([0, 1], [1, 2]), ("n", "far", "n"): ([0, 2], [2, 0])})
    g.ndata["x"] = torch.tensor([2.0, 3.0, 5.0])
    g.edata["w"] = {"near": torch.tensor([10.0, 100.0]), "far": torch.tensor([-1.0, 4.0])}
    g.apply_edges(fn.u_mul_e("x", "w", "y"))
    assert [g.edges[name].data["y"].tolist() for name in ("near", "far")] == [[20, 300], [-2, 20]]


@pytest.mark.parametrize(
    ("reducer", "want"), [("sum", [3, 102]), ("max", [2, 100]), ("min", [1, 2])]
)
def test_update_all_reduces_over_all_relations(shop, reducer, want):
    shop.update_all(fn.copy_u("x", "m"), getattr(fn, reducer)("m", "y"))
    assert {t: y.tolist() for t, y in shop.ndata["y"].items()} == {"item": want, "user": [0, 1, 2]}


@pytest.mark.parametrize(
    ("cross", "want"),
    [
        ("sum", [3, 102]),
        ("mean", [1.5, 51]),
        ("max", [3, 100]),
        ("min", [0, 2]),
        ("stack", [[0, 3], [100, 2]]),
        (lambda values: values[0] - values[1], [3, -98]),
    ],
)
def test_multi_update_all(shop, cross, want):
    funcs = {
        "buys": (fn.copy_u("x", "m"), add_up),
        "makes": (fn.copy_u("x", "m"), fn.sum("m", "y")),
    }
    shop.multi_update_all(funcs, cross, lambda nodes: {"z": -nodes.data["y"]})
    assert shop.nodes["item"].data["y"].tolist() == (-shop.nodes["item"].data["z"]).tolist() == want


@pytest.mark.parametrize(
    ("message", "reducer", "cause"),
    [
        (fn.copy_u("h", "m"), fn.sum("m", "y"), "no source node feature is named 'h'"),
        (fn.copy_u("x", "m"), fn.sum("n", "y"), "reads the message 'n'"),
        (fn.sum("m", "y"), fn.sum("m", "y"), "cannot serve as the message function"),
        (fn.copy_u("x", "m"), fn.copy_u("x", "m"), "cannot serve as the reduce function"),
        (lambda edges: edges.src["x"], add_up, "must return a dict"),
        (lambda edges: {"m": torch.ones(2)}, add_up, "number of rows"),
        (fn.copy_u("x", "m"), lambda nodes: {"y": nodes.mailbox["m"]}, "for every degree"),
    ],
)
def test_misused_functions_are_explained(diamond, message, reducer, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        diamond.update_all(message, reducer)
    assert list(diamond.ndata) == ["x"]


def test_a_failure_in_one_relation_changes_no_other(shop):
    shop.edges["makes"].data["w"] = torch.ones(1)
    for call, cause in [
        (lambda: shop.apply_edges(fn.copy_e("w", "y")), "'buys'.* is named 'w'"),
        (lambda: shop.update_all(fn.copy_u("x", "m"), add_up), "only built-in"),
        (lambda: shop.update_all(fn.copy_u("x", "m"), fn.mean("m", "y")), "ambiguous"),
        (lambda: shop.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"), lambda n: 0), "dict"),
        (lambda: shop.multi_update_all({}, "product"), "cross_reducer"),
    ]:
        with pytest.raises(dgl.DGLError, match=cause):
            call()
    assert (list(shop.ndata), list(shop.edata)) == (["x"], ["w"])
