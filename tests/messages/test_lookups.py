"""Edge functions that look up weights by integer features give what they give unfused."""

import contextlib
import pickle
import random

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import dgl
import dgl.function as fn
import edgewise
from fusion_cases import (
    EDGES,
    NODES,
    assert_same_unfused,
    drawn,
    small_graph,
    with_derivatives,
)

TYPES = 4  # The last has no edge.
BY_TYPE = "by the matrix of each edge's type"

pytestmark = pytest.mark.usefixtures("fuses_everything")


def typed_graph(idtype=torch.int64):
    g = small_graph()
    types = torch.randint(TYPES - 1, (EDGES,), generator=torch.Generator().manual_seed(0))
    g.edata["t"], g.edata["norm"] = types.to(idtype), drawn(EDGES, 1, seed=3).detach()
    return g


def step(message, g=None, weight=None):
    """`message(sources' rows, weight, the edges' features)`, summed, and its derivatives."""
    g = typed_graph() if g is None else g
    x, weight = drawn(NODES, 6), drawn(TYPES, 6, 6, seed=1) if weight is None else weight
    g.ndata["x"] = x
    g.update_all(lambda e: {"m": message(e.src["x"], weight, e.data)}, fn.sum("m", "y"))
    assert all(type(feature) is torch.Tensor for feature in g.edata.values())
    return with_derivatives([g.ndata["y"]], [x, weight])


def tutorial(h, w, data):
    return torch.bmm(h.unsqueeze(1), w[data["t"]]).squeeze() * data["norm"]


def in_blocks(h, w, data):
    blocks = w.view(TYPES, -1).index_select(0, data["t"]).view(-1, 3, 6)
    return torch.bmm(h.view(-1, 1, 3), blocks).view(EDGES, -1)


PRODUCTS = {
    "tutorial": tutorial,
    "blocks": in_blocks,
    "blocks on the left": lambda h, w, d: (w[d["t"]].reshape(-1, 6, 2) @ h.reshape(-1, 2, 1)).view(
        EDGES, -1
    ),
    "heads": lambda h, w, d: h.view(-1, 2, 1, 3) @ w[d["t"]].view(-1, 2, 3, 6),
    "on the left": lambda h, w, d: torch.matmul(torch.index_select(w, 0, d["t"]), h[:, :, None]),
    "transposed": lambda h, w, d: h[:, None].bmm(w[d["t"].long(), :].transpose(1, 2)),
    "embedding": lambda h, w, d: F.embedding(d["t"], w.flatten(1)).view(-1, 6, 6) @ h[..., None],
    "einsum": lambda h, w, d: torch.einsum("ei,eio->eo", h, w[d["t"].view(-1, 1).squeeze()]),
    "einsum of heads": lambda h, w, d: torch.einsum(
        "ehoi,ehi->eho", w[d["t"]].view(-1, 3, 6, 2), h.view(-1, 3, 2)
    ),
    "after work on the types": lambda h, w, d: h.tanh()[:, None] @ (2 * w[d["t"]]).softmax(1),
    "several rows": lambda h, w, d: h.view(-1, 2, 3) @ w[d["t"]][:, :3],
    "twice": lambda h, w, d: (h[:, None] @ w[d["t"]]).relu() @ w[d["t"]],
    "rows of the types": lambda h, w, d: w[:, :1][d["t"]] @ w[d["t"]] + h[:, None],
    "written to": lambda h, w, d: (h[:, None] @ w[d["t"]]).mul_(3),
}
OTHERS = {
    "several columns": lambda h, w, d: w[d["t"]][..., :3] @ h.view(-1, 3, 2),
    "several rows for a block": lambda h, w, d: (h.view(-1, 3, 1) @ w[d["t"]].view(-1, 1, 18)).view(
        EDGES, -1
    ),
    "with itself": lambda h, w, d: (own := w[d["t"]]) @ own + h[:, None],
    "blocks that are stored": lambda h, w, d: (
        w[d["t"]].view(-1, 3, 2).sin().view(EDGES, 6, 6) @ h.T
    ),
    "an einsum that sums more": lambda h, w, d: torch.einsum("ei,eio->e", h, w[d["t"]]),
    "an einsum of the diagonal": lambda h, w, d: torch.einsum("ei,eii->ei", h, w[d["t"]]),
    "an einsum that broadcasts": lambda h, w, d: torch.einsum("ei,eio->eo", h[:, :1], w[d["t"]]),
    "one row for all": lambda h, w, d: h[:1, None] @ w[d["t"]],
    "composition": lambda h, w, d: (h * w[:, 0].clone()[d["t"]]) @ w[0],
    "joined": lambda h, w, d: F.linear(torch.cat([w[:, 0].clone()[d["t"]], h], 1), w.view(-1, 12)),
    "from the end": lambda h, w, d: h[:, None] @ w[d["t"] - 2],
    "padding": lambda h, w, d: h * F.embedding(d["t"], w[:, 0], padding_idx=1),
    "by frequency": lambda h, w, d: (
        h * F.embedding(d["t"], w[:, 0], scale_grad_by_freq=True).detach()
    ),
    "a column of ids": lambda h, w, d: w[d["t"].view(-1, 1)].squeeze(1) @ h[..., None],
    "a mask": lambda h, w, d: torch.where((d["t"] == 1)[:, None], h @ w[1], h),
    "a typed layer": lambda h, w, d: dgl.ops.gather_mm(h, w, idx_b=d["t"]),
}


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("name", PRODUCTS)
def test_no_matrix_is_copied_for_an_edge(name, idtype):
    trace = assert_same_unfused(lambda: step(PRODUCTS[name], typed_graph(idtype)))
    assert BY_TYPE in repr(trace)
    stored = [note.what for note in trace.fusion if note.outcome == "stored"]
    assert not [what for what in stored if f"({EDGES}, 6, 6)" in what or f"({EDGES}, 36)" in what]


@pytest.mark.parametrize("name", OTHERS)
def test_other_uses_are_the_same(name):
    assert BY_TYPE not in repr(assert_same_unfused(lambda: step(OTHERS[name])))


def test_a_linear_map_of_the_sources_still_moves_to_the_nodes():
    assert "linear of cat(e, u)" in repr(assert_same_unfused(lambda: step(OTHERS["joined"])))


@pytest.mark.parametrize("message", [tutorial, in_blocks])
@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu", torch.bfloat16)]
)
def test_modes(message, mode):
    def program():
        g, weight = typed_graph(), drawn(TYPES, 6, 6, dtype=torch.float32)
        g.ndata["x"] = drawn(NODES, 6, dtype=torch.float32).detach().round()
        with mode():
            g.apply_edges(lambda e: {"m": message(e.src["x"], weight, e.data)})
        return g.edata["m"], g.edata["m"].requires_grad

    assert BY_TYPE in repr(assert_same_unfused(program, atol=0.1, rtol=0.02))


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("is_asked_first", [False, True])
def test_a_hook_on_the_matrices_sees_their_gradient(is_cut, is_asked_first):
    def program():
        seen = []

        def message(h, w, data):
            matrices = w[data["t"]].view(-1, 3, 6) if is_cut else w[data["t"]]
            if is_asked_first:
                matrices.register_hook(seen.append)
            out = h.reshape(len(matrices), 1, -1) @ matrices
            if not is_asked_first:
                matrices.register_hook(seen.append)
            return out.view(EDGES, -1)

        return step(message), seen[0]

    assert BY_TYPE in repr(assert_same_unfused(program))


def test_later_writes_reach_neither_the_matrices_nor_the_next_call():
    def program():
        g, weight, results = typed_graph(), drawn(TYPES, 6, 6).detach(), []
        for _ in range(2):
            g.apply_edges(lambda e: {"w": weight[e.data["t"]]})
            weight.data += 1
            g.edata["t"].data.copy_(g.edata["t"].flip(0))
            results.append(torch.ones(EDGES, 1, 6).double() @ g.edata["w"])
        return results

    assert BY_TYPE in repr(assert_same_unfused(program))


def test_a_write_to_the_matrices_reaches_their_blocks():
    def message(h, w, data):
        matrices = w[data["t"]]
        blocks = matrices.view(-1, 3, 6)
        matrices[0] = 0
        return (h.view(-1, 1, 3) @ blocks).view(EDGES, -1)

    assert_same_unfused(lambda: step(message))


def test_an_unused_type_may_hold_anything():
    def program():
        weight = drawn(TYPES, 6, 6)
        weight.data[-1] = torch.nan
        return step(PRODUCTS["after work on the types"], weight=weight)

    assert BY_TYPE in repr(assert_same_unfused(program))


@pytest.mark.parametrize("bad", [-1, TYPES])
def test_ids_out_of_range_are_torchs_business(bad):
    g = typed_graph()
    g.edata["t"][5] = bad
    if bad < 0:
        assert_same_unfused(lambda: step(tutorial, g))
    with pytest.raises((IndexError, RuntimeError), match=r"out of (range|bounds|DATA)"):
        step(in_blocks, g)
    assert type(g.edata["t"]) is torch.Tensor


@pytest.mark.parametrize(
    "wrong",
    [
        lambda h, w, d: h[:, None, :5] @ w[d["t"]],
        lambda h, w, d: h[:, None].float() @ w[d["t"]],
        lambda h, w, d: torch.bmm(h.view(-1, 2, 1, 3), w[d["t"]].view(-1, 2, 3, 6)),
        lambda h, w, d: w[d["t"]].view(-1, 7, 7),
    ],
)
def test_wrong_calls_raise_as_ever(wrong):
    with pytest.raises(RuntimeError):
        step(wrong)


def test_subgraphs_and_chosen_edges():
    def program():
        g, chosen = typed_graph(), torch.arange(0, EDGES, 2)
        g.ndata["x"], weight = drawn(NODES, 6), drawn(TYPES, 6, 6)
        part = g.edge_subgraph(chosen, relabel_nodes=False)
        part.apply_edges(lambda e: {"m": tutorial(e.src["x"], weight, e.data)})
        g.apply_edges(lambda e: {"m": tutorial(e.src["x"], weight, e.data)}, chosen)
        return with_derivatives([part.edata["m"], g.edata["m"]], [weight])

    assert repr(assert_same_unfused(program)).count(BY_TYPE) == 2


@pytest.mark.parametrize("reentrant", [False, True])
def test_in_a_checkpoint(reentrant):
    def program():
        g, x, weight = typed_graph(), drawn(NODES, 6), drawn(TYPES, 6, 6)

        def layer(h, w):
            with g.local_scope():
                g.ndata["x"] = h
                g.update_all(lambda e: {"m": tutorial(e.src["x"], w, e.data)}, fn.sum("m", "y"))
                return g.ndata["y"]

        checkpoint(layer, x, weight, use_reentrant=reentrant).sin().sum().backward()
        return x.grad, weight.grad

    assert_same_unfused(program)


def test_a_compiled_part_of_the_function_takes_the_ids():
    torch.compiler.reset()
    compiled = torch.compile(lambda h, w, t: (h[:, None] @ w[t])[:, 0], backend="eager")
    assert_same_unfused(lambda: step(lambda h, w, d: compiled(h.contiguous(), w, d["t"])))


def test_the_copy_of_the_types_is_kept_and_counted():
    g = typed_graph()
    step(tutorial, g)
    with edgewise.trace() as trace:
        step(tutorial, g)
    assert "convert" not in [record.op for record in trace.records]
    assert "copy for fusion" in repr(g.memory_usage())
    g.ndata.clear()
    assert "copy for fusion" not in repr(pickle.loads(pickle.dumps(g)).memory_usage())


def test_the_edges_features_are_still_a_frame():
    def function(edges):
        edges.data["kept"] = edges.data.pop("norm")
        assert set(edges.data.schemes) == set(edges.data) == {"t", "kept"} and "t" in edges.data
        return edges.data

    g = typed_graph()
    g.apply_edges(function)
    assert {name: type(value) for name, value in g.edata.items()} == dict.fromkeys(
        ("t", "kept"), torch.Tensor
    )


ON_MATRICES = [
    lambda m: m.transpose(1, 2),
    lambda m: m.view(-1, 3, 6).view(-1, 6, 6),
    lambda m: m.reshape(-1, 36).unflatten(1, (6, 6)),
    lambda m: m.tanh(),
    lambda m: m.clone(),
    lambda m: m.contiguous(),
    lambda m: m.detach(),
    lambda m: m.flip(0),
    lambda m: m.mul_(2),
    lambda m: m + m.mT,
    lambda m: m * torch.arange(EDGES).view(-1, 1, 1),
    lambda m: F.dropout(m, 0.5),
]
LAST = [
    lambda h, m: h[:, None] @ m,
    lambda h, m: m @ h[..., None],
    lambda h, m: h.reshape(-1, 1, 2) @ m.reshape(-1, 2, 6),
    lambda h, m: torch.einsum("eoi,ei->eo", m, h),
    lambda h, m: (m * h[..., None]).sum(1),
]


@pytest.mark.parametrize("seed", range(60))
def test_random_functions(seed):
    rng = random.Random(seed)
    steps, last = rng.choices(ON_MATRICES, k=rng.randrange(4)), rng.choice(LAST)

    def message(h, w, data):
        matrices = w[data["t"]]
        for each in steps:
            matrices = each(matrices)
        return last(h, matrices).reshape(EDGES, -1)

    def program():
        with contextlib.suppress(RuntimeError):  # A view may not suit the strides.
            return step(message)
        return []

    assert_same_unfused(program)


def with_node_ids(message, kind="graph"):
    g, table = small_graph(kind=kind), drawn(30, 4)
    for data, count in ((g.srcdata, g.num_src_nodes()), (g.dstdata, g.num_dst_nodes())):
        data["id"] = torch.arange(count) * 2
        data["id"][-1] = 99  # The last node has no edges.
    g.edata["w"] = drawn(EDGES, 1, seed=2)
    g.update_all(lambda edges: {"m": message(edges, table)}, fn.sum("m", "y"))
    return with_derivatives([g.dstdata["y"]], [table, g.edata["w"]])


@pytest.mark.parametrize("kind", ["graph", "block", "bipartite"])
@pytest.mark.parametrize(
    ("message", "fused"),
    [
        (lambda e, table: F.embedding(e.src["id"], table) * e.data["w"], "sum of u_mul_e"),
        (lambda e, table: table[e.src["id"].long()] * table[e.dst["id"]], "sum of u_mul_v"),
        (lambda e, table: table.index_select(0, e.dst["id"]).tanh(), "sum of v"),
    ],
)
def test_a_look_up_by_the_ids_of_an_end_runs_on_the_nodes(kind, message, fused):
    assert fused in repr(assert_same_unfused(lambda: with_node_ids(message, kind)))


@pytest.mark.parametrize(
    "write",
    [
        lambda e: e.src["id"][:3].zero_(),
        lambda e: e.src["id"].view(-1).data.zero_(),
        lambda e: e.src["id"].numpy().fill(4),
        lambda e: torch.jit.script(_cleared)(e.src["id"]),
        lambda e: (e.src["id"], e._graph.ndata["id"].data.zero_()),
    ],
)
def test_a_look_up_sees_the_ids_as_they_are_by_then(write):
    def message(edges, table):
        write(edges)
        return table[edges.src["id"]]

    assert_same_unfused(lambda: with_node_ids(message))


def _cleared(ids: torch.Tensor) -> torch.Tensor:
    return ids.zero_()


def test_a_bad_id_of_a_node_with_edges_raises_as_ever():
    with pytest.raises(IndexError, match="out of"):
        with_node_ids(lambda edges, table: table[:5][edges.src["id"]])
