"""Relational layers that sum and multiply in one call give what edge after edge would."""

import pytest
import torch
from torch.testing import assert_close

import dgl
import edgewise
from dgl import nn
from edgewise._kernels.backend import context, core
from edgewise.nn import _typed_sums
from edgewise.structure.topology import topology_of

TYPES = 5  # The last has no edge.


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(_typed_sums, "_LEAST_ELEMENTS", 0)
    monkeypatch.setattr(_typed_sums, "_LEAST_PAIRS_PER_LINE", 0)


def typed_block(sources, destinations, edges, idtype=torch.int64):
    ends = torch.randint(sources, (edges,)), torch.randint(destinations, (edges,))
    block = dgl.create_block(ends, sources, destinations, idtype=idtype)
    return block, torch.randint(TYPES - 1, (edges,))


def layer_for(g, *sizes, dtype=torch.float64):
    layer = nn.RelGraphConv(*sizes[:2], TYPES, *sizes[2:], bias=False, self_loop=False).to(dtype)
    return layer, torch.randn(g.num_src_nodes(), sizes[0], dtype=dtype, requires_grad=True)


def edge_by_edge(layer, g, x, types, norm):
    src, dst = (ids.long() for ids in g.edges())
    weights = layer.linear_r._matrices()
    blocks = weights if weights.ndim == 4 else weights.unsqueeze(1)
    rows = x[src].unflatten(1, (blocks.shape[1], -1))
    messages = torch.einsum("eki,ekio->eko", rows, blocks[types]).flatten(1)
    messages = messages if norm is None else messages * norm
    return messages.new_zeros(g.num_dst_nodes(), messages.shape[1]).index_add(0, dst, messages)


def with_gradients(out, inputs, orders=1):
    found = [out]
    for order in range(orders, 0, -1):
        loss = sum(each.sin().sum() for each in found)
        found += torch.autograd.grad(loss, inputs, create_graph=order > 1)
    return found


def ops_of_step(layer, g, x, types, norm=None, orders=1):
    """Compares a step with the reference, and gives the names of the ops that it ran."""
    inputs = [x, *layer.parameters(), *[norm] * (norm is not None and norm.requires_grad)]
    with edgewise.trace() as trace:
        got = with_gradients(layer(g, x, types, norm), inputs, orders)
    expected = with_gradients(edge_by_edge(layer, g, x, types, norm), inputs, orders)
    assert_close(got, expected, **({"atol": 1e-4, "rtol": 1e-4} if x.itemsize == 4 else {}))
    return [record.op for record in trace.records if record.op != "convert"]


@pytest.mark.usefixtures("_every_isa")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "sizes", [(1, 1), (3, 17), (32, 32), (70, 5), (128, 100), (15, 6, "bdd", 3), (8, 8, "basis", 2)]
)
@pytest.mark.parametrize("has_norm", [False, True])
def test_both_passes_store_no_row_for_a_pair(dtype, sizes, has_norm):
    g, types = typed_block(150, 140, 700, torch.int32 if has_norm else torch.int64)
    layer, x = layer_for(g, *sizes, dtype=dtype)
    norm = torch.rand(700, 1, dtype=dtype) if has_norm else None
    assert ops_of_step(layer, g, x, types, norm) == ["typed_sum", "typed_sum", "typed_sum_outer"]


def test_second_derivatives():
    g, types = typed_block(30, 30, 100)
    layer, x = layer_for(g, 6, 4, "bdd", 2)
    assert "typed_sum" in ops_of_step(layer, g, x, types, torch.rand(100, 1).double(), orders=2)


def test_a_vectorized_jacobian():
    g, types = typed_block(9, 9, 20)
    layer, x = layer_for(g, 2, 3)
    jacobian = torch.autograd.functional.jacobian
    got = jacobian(lambda h: layer(g, h, types), x, vectorize=True)
    assert_close(got, jacobian(lambda h: edge_by_edge(layer, g, h, types, None), x))


@pytest.mark.parametrize(
    ("sources", "destinations", "sums_at_once"),
    [(3000, 60, 1), (3000, 10, 0), (10, 3000, 0)],
    ids=["more pairs of sources", "many edges for a pair", "more pairs of destinations"],
)
def test_the_end_with_fewer_pairs_is_multiplied(sources, destinations, sums_at_once):
    g, types = typed_block(sources, destinations, 600)
    layer, x = layer_for(g, 4, 4)
    ops = ops_of_step(layer, g, x, types)
    assert ops.count("typed_sum") == sums_at_once
    assert ("block_mm" in ops) == (sources > destinations)


@pytest.mark.parametrize("destinations", [10, 150])
def test_a_norm_can_be_learnt(destinations):
    g, types = typed_block(150, destinations, 600)
    layer, x = layer_for(g, 4, 4)
    norm = torch.rand(600, 1, dtype=torch.float64, requires_grad=True)
    assert "typed_sum" not in ops_of_step(layer, g, x, types, norm)


def test_a_nan_stays_with_the_nodes_that_it_reaches():
    g, types = typed_block(50, 50, 150)
    layer, x = layer_for(g, 3, 3)
    x.data[7] = torch.nan
    assert_close(layer(g, x, types), edge_by_edge(layer, g, x, types, None), equal_nan=True)


def test_a_hub_keeps_its_digits(monkeypatch):
    monkeypatch.setattr(_typed_sums, "_MOST_EDGES_PER_PAIR", 10**7)
    ids = torch.zeros(3_000_000, dtype=torch.int64)
    g = dgl.graph((ids, ids))
    layer, x = layer_for(g, 1, 1, dtype=torch.float32)
    with edgewise.trace() as trace:
        out = layer(g, x, ids)
    assert "typed_sum" in repr(trace)
    assert_close(out, len(ids) * x * layer.linear_r.W[0], rtol=1e-4, atol=0)


def test_the_bits_do_not_depend_on_the_threads():
    g, types = typed_block(9000, 9000, 40_000)
    layer, x = layer_for(g, 24, 24, dtype=torch.float32)
    results = []
    grad = torch.randn(9000, 24)
    for threads in (1, 2, 7):
        torch.set_num_threads(threads)
        out = layer(g, x, types)
        results.append([out, *torch.autograd.grad(out, [x, layer.linear_r.W], grad)])
    assert_close(results[1:], [results[0]] * 2, atol=0, rtol=0)
    assert "typed_sum" in ops_of_step(layer.double(), g, x.double(), types)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GraphConv(8, 8),
        lambda: nn.GraphConv(8, 2, norm="right"),
        lambda: nn.SAGEConv(8, 5, "mean"),
    ],
)
def test_a_group_of_layers_gives_the_sum_of_their_own_results(make, monkeypatch):
    monkeypatch.setattr("edgewise.nn._summed_means._COST_OF_A_SET", -1e9)
    sizes = {"a": 60, "b": 50}
    etypes = [(u, u + v, v) for u in sizes for v in sizes]
    ends = {e: tuple(torch.randint(sizes[t], (90,)) for t in e[::2]) for e in etypes}
    g = dgl.heterograph(ends, sizes)
    layer = nn.HeteroGraphConv({name: make() for name in g.etypes}).double()
    x = {t: torch.randn(n, 8, dtype=torch.float64, requires_grad=True) for t, n in sizes.items()}
    with edgewise.trace() as trace:
        got = torch.cat(list(layer(g, x).values()))
    own = [sum(layer.mods[u + v](g[u + v], (x[u], x[v])) for u in sizes) for v in sizes]
    inputs = [*x.values(), *layer.parameters()]
    assert "typed_sum" in repr(trace)
    assert_close(with_gradients(got, inputs), with_gradients(torch.cat(own), inputs))


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [
        ("nodes", 99, "must ascend, and be in range"),
        ("nodes", -1, "must ascend, and be in range"),
        ("offsets", 0, "each pair must have an edge"),
        ("neighbours", 99, "out of range"),
    ],
)
def test_the_kernel_refuses_broken_pairs(part, value, cause):
    g, types = typed_block(9, 9, 30)
    pairs = _typed_sums._pairs(topology_of(g).relation().by_type(types, TYPES), "v", None)
    {"nodes": pairs[2], "offsets": pairs[0][1], "neighbours": pairs[0][2]}[part][3] = value
    x, matrices = torch.randn(9, 1, 2), torch.randn(TYPES, 1, 2, 2)
    with pytest.raises(dgl.DGLError, match=cause):
        core.typed_sum(context(x), pairs, x, matrices, False, torch.empty_like(x))
