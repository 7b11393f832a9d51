"""Every graph operation gives on a GPU what it gives on the CPU, and leaves its result there."""

import gc
import pickle

import pytest
import torch

import dgl
import dgl.function as fn
from edgewise._kernels.backend import portable_only


def ids(g, *values):
    return torch.tensor(values, dtype=g.idtype, device=g.device)


def changed(method, *args):
    def change(g):
        getattr(g, method)(*args)
        return g

    return change


def double(edges):
    return {"m": edges.src["x"] * 2 + edges.data["w"]}


def largest(nodes):
    return {"y": nodes.mailbox["m"].amax(1)}


def typed(g):
    src, dst = g.edges()
    relations = {("a", "r", "b"): (src, dst), ("b", "s", "b"): (dst, src)}
    h = dgl.heterograph(relations, {"a": g.num_nodes(), "b": g.num_nodes()})
    h.ndata["x"] = {"a": g.ndata["x"], "b": -g.ndata["x"]}
    return h


def across_types(g):
    h = typed(g)
    h.multi_update_all(dict.fromkeys("rs", (fn.copy_u("x", "m"), fn.sum("m", "y"))), "max")
    return h


def pair(g):
    return dgl.batch([g, dgl.reverse(g, copy_edata=True)])


def retyped(g):
    h = typed(g)
    return dgl.to_heterogeneous(dgl.to_homogeneous(h, ndata=["x"]), h.ntypes, h.etypes)


SUM = (fn.u_mul_e("x", "w", "m"), fn.sum("m", "y"))
OPERATIONS = {
    "edges": lambda g: [g.nodes(), g.edges("all", "srcdst"), g.find_edges(ids(g, 3, 1))],
    "degrees": lambda g: [g.in_degrees(), g.out_degrees(ids(g, 2, 0)), g.in_degrees(1)],
    "incident": lambda g: [g.in_edges(ids(g, 0, 4), "all"), g.out_edges(ids(g, 1), "all")],
    "neighbours": lambda g: [g.predecessors(0), g.successors(0)],
    "has": lambda g: [g.has_nodes(ids(g, 1, 99)), g.has_edges_between(*g.edges()[::-1])],
    "edge_ids": lambda g: [g.edge_ids(*g.edges()), g.edge_ids(*g.edges(), return_uv=True)],
    "multigraph": lambda g: g.is_multigraph,
    "formats": lambda g: [g.adj_tensors("csr"), g.adj_tensors("csc"), g.formats("csc").in_edges(0)],
    "id types": lambda g: [g.int(), g.long()],
    "copies": lambda g: [g.clone(), pickle.loads(pickle.dumps(g))],
    "add_nodes": changed("add_nodes", 2),
    "add_edges": changed("add_edges", [0, 14], [1, 2]),
    "remove_nodes": changed("remove_nodes", [0, 5]),
    "remove_edges": changed("remove_edges", [0, 5]),
    "loops": lambda g: [dgl.add_self_loop(g), dgl.remove_self_loop(g)],
    "filter": lambda g: g.filter_edges(lambda edges: edges.src["x"][:, 0] > 0),
    "apply_edges": changed("apply_edges", fn.u_dot_v("x", "x", "d")),
    "apply to some": changed("apply_edges", double, [4, 2]),
    "update_all": changed("update_all", *SUM),
    "user functions": changed("update_all", double, largest),
    "pull": changed("pull", [0, 3], *SUM),
    "push": changed("push", [0, 3], *SUM),
    "send_and_recv": changed("send_and_recv", [1, 7, 9], *SUM),
    "multi_update_all": across_types,
    "conversion": retyped,
    "block": lambda g: dgl.block_to_graph(dgl.create_block(g.edges())),
    "batch": lambda g: [pair(g), dgl.unbatch(pair(g)), dgl.slice_batch(pair(g), 1)],
    "readout": lambda g: [dgl.mean_nodes(pair(g), "x"), dgl.max_edges(pair(g), "w")],
    "softmax": lambda g: dgl.softmax_nodes(pair(g), "x"),
    "broadcast": lambda g: dgl.broadcast_edges(pair(g), g.ndata["x"][:2]),
    "topk": lambda g: dgl.topk_nodes(pair(g), "x", 3),
    "integer products": lambda g: dgl.ops.segment_mm(
        g.edges()[0].view(10, 6), g.edges()[1].view(2, 6, 5), [3, 7]
    ),
    "integer distances": lambda g: dgl.pairwise_squared_distance(g.edges()[0].view(2, 10, 3)),
}


def contents(result, device):
    """The result as nested lists of tensors and numbers. Every tensor must be on `device`."""
    if isinstance(result, dgl.DGLGraph):
        g = result
        nodes = [(g.num_nodes(t), *g.nodes[t].data.values()) for t in g.ntypes]
        edges = [(*g.edges(etype=t), *g.edges[t].data.values()) for t in g.canonical_etypes]
        return contents([nodes, edges], device)
    if isinstance(result, list | tuple):
        return [contents(part, device) for part in result]
    assert not isinstance(result, torch.Tensor) or result.device == device
    return result


def make_graph(idtype):
    generator = torch.Generator().manual_seed(0)
    ends = torch.randint(12, (2, 60), generator=generator)
    g = dgl.graph(tuple(ends), num_nodes=13, idtype=idtype)
    g.ndata["x"] = torch.randn(13, 4, generator=generator)
    g.edata["w"] = torch.randn(60, 1, generator=generator)
    return g


every_operation = pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)


@every_operation
@pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str)
def test_matches_the_cpu(gpu, operation, idtype):
    got = contents(operation(make_graph(idtype).to(gpu)), gpu)
    expected = contents(operation(make_graph(idtype)), torch.device("cpu"))
    torch.testing.assert_close(got, expected, check_device=False)


@every_operation
def test_new_tensors_follow_the_graph_and_not_the_default_device(operation):
    """Needs no GPU: it runs a GPU's structure code, on a graph off the default device."""
    g = make_graph(torch.int32)
    with torch.device("meta"), portable_only():
        got = contents(operation(g), g.device)
    torch.testing.assert_close(got, contents(operation(make_graph(torch.int32)), g.device))


def test_a_pinned_graph_goes_to_the_gpu_and_back(gpu):
    g = make_graph(torch.int64).pin_memory_()
    assert g.is_pinned() and g.ndata["x"].is_pinned() and g.edges()[0].is_pinned()
    moved = g.to(gpu, non_blocking=True)
    moved.record_stream(torch.cuda.Stream())
    torch.testing.assert_close(contents(moved.cpu(), g.device), contents(g, g.device))
    assert not g.unpin_memory_().is_pinned() and not g.ndata["x"].is_pinned()


def test_memory_usage_agrees_with_torch(gpu, real_gpu, hub_graph):
    """Every tensor is below 1 MB, where torch's allocator rounds up to 512 bytes and no further."""
    hub_graph.ndata["x"] = torch.randn(hub_graph.num_nodes(), 16)
    gc.collect()
    before = torch.cuda.memory_allocated(gpu)
    g = hub_graph.to(gpu)
    g.create_formats_()
    g.in_degrees()
    g.update_all(fn.copy_u("x", "m"), fn.mean("m", "y"))
    usage = g.memory_usage()
    assert usage.devices == {str(gpu): usage.total}
    rounding = torch.cuda.memory_allocated(gpu) - before - usage.total
    assert 0 <= rounding < 3 * 512 * len(usage.parts)  # a part has up to three tensors


def test_set_transformer_takes_a_graph_on_the_cpu(gpu):
    """The graph gives only the sizes of the sets."""
    batch, x = dgl.batch([dgl.rand_graph(n, 1) for n in (2, 3)]), torch.randn(5, 4, device=gpu)
    layer = dgl.nn.SetTransformerEncoder(4, 2, 2, 4).to(gpu)
    torch.testing.assert_close(layer(batch, x), layer(batch.to(gpu), x))


def test_empty_edge_ids_may_be_on_the_cpu(gpu):
    indptr, indices = torch.tensor([0, 1, 2], device=gpu), torch.tensor([1, 0], device=gpu)
    g = dgl.graph(("csc", (indptr, indices, torch.tensor([], dtype=torch.int64))))
    assert g.device == gpu and g.edges()[0].tolist() == [1, 0]


@pytest.mark.parametrize("transform", [dgl.DropEdge(0.25), dgl.DropNode(0.25), dgl.NodeShuffle()])
def test_a_large_graph_is_disturbed_without_the_hosts_draws(gpu, stand_in, transform):
    count = 100_000
    loops = torch.arange(count, device=gpu)
    g = dgl.graph((loops, loops))
    g.ndata["x"] = loops
    stand_in.events.clear()
    changed = transform(g)
    assert stand_in.events["bytes", "gpu", ""] < 100
    in_place = (changed.ndata["x"] == changed.nodes()).float().mean()
    if isinstance(transform, dgl.NodeShuffle):
        assert in_place < 0.001 and changed.ndata["x"].sort().values.equal(loops)
    else:
        assert changed.num_edges() == pytest.approx(0.75 * count, rel=0.02)
