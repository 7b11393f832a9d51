"""The CUDA kernels for ids give what the CPU's do. The CUDA shim runs these on the stand-in."""

import pytest
import torch

import dgl
from dgl.sampling.blocks import sample_block
from edgewise._kernels import convert
from edgewise._kernels.sampling.relabel import NodeSet, renumber
from edgewise._kernels.sampling.walks import most_visited
from edgewise.structure.topology import topology_of
from op_cases import FLOATS, random_edges

every_idtype = pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str)


def assert_as_on_cpu(call, gpu, *inputs):
    with dgl.random.stream(0):
        want = call(*inputs)
    with dgl.random.stream(0):
        got = call(*(each.to(gpu) for each in inputs))
    torch.testing.assert_close(got, want, check_device=False)


def skewed_graph(idtype=torch.int64):
    edges = random_edges(60, 60, 900, skew=3)
    g = dgl.graph((edges.src, edges.dst), num_nodes=64, idtype=idtype)
    g.edata["w"] = torch.rand(900).mul(4).floor().double()
    return g


@every_idtype
@pytest.mark.parametrize("rows", [1, 256, 257, 70_000])
@pytest.mark.parametrize("edges", [0, 1, 500])
def test_formats_keep_the_order_of_edges(gpu, idtype, rows, edges):
    src, dst = (torch.randint(n, (edges,), dtype=idtype) for n in (rows, 7))
    for name, keys, others, count in (("csr", src, dst, rows), ("csc", dst, src, 7)):
        arrays = convert.compress(name, src.to(gpu), dst.to(gpu), rows, 7)
        order = keys.argsort(stable=True)
        assert arrays[0].cpu().diff().equal(keys.bincount(minlength=count).to(idtype))
        assert arrays[1].cpu().equal(others[order])
        assert arrays[2] is None or arrays[2].tolist() == order.tolist()
        back = convert.expand(name, arrays, rows, 7)
        torch.testing.assert_close(back, (src, dst), check_device=False)


@every_idtype
@pytest.mark.parametrize(("end", "name"), [(0, "csr"), (1, "csc")])
@pytest.mark.parametrize("swaps_the_last", [False, True])
def test_edges_in_the_order_of_rows_need_no_ids(gpu, idtype, end, name, swaps_the_last):
    ends = torch.randint(1, 60, (2, 2000), dtype=idtype)
    ends[end] = ends[end].sort().values
    ends[end, -1] *= not swaps_the_last
    host = dgl.graph(tuple(ends), num_nodes=64)
    g = host.to(gpu)
    assert (topology_of(g).relation().real_format(name).edge_ids is None) != swaps_the_last
    torch.testing.assert_close(g.adj_tensors(name), host.adj_tensors(name), check_device=False)
    x, weights = torch.randn(64, 4).double(), torch.randn(2000, 1).double()

    def both_passes(g, x, weights):
        out = dgl.ops.u_mul_e_sum(g, x.requires_grad_(), weights.requires_grad_())
        return out, torch.autograd.grad(out, (x, weights), out.detach())

    assert_as_on_cpu(both_passes, gpu, host, x, weights)


@every_idtype
@pytest.mark.parametrize("size", [0, 1, 70, 3000])
def test_renumbering(gpu, idtype, size):
    def numbered(known, a, b):
        sets = [NodeSet(known, 500), NodeSet(known[:0], 9), NodeSet(known, 500, False)]
        sets += [NodeSet(known[:0], 2**31 - 1)]
        return tuple(renumber(sets, [(2, known), (0, a), (3, b), (2, a), (0, a.flip(0)), (2, a)]))

    known = torch.tensor([7, 3, 7, 499, 0], dtype=idtype)
    a, b = (torch.randint(bound, (size,), dtype=idtype) for bound in (500, 2**31 - 1))
    assert_as_on_cpu(numbered, gpu, known, a, b)


def test_renumbering_refuses_an_id_out_of_range(gpu):
    ids = torch.tensor([1, 5], device=gpu)
    with pytest.raises(dgl.DGLError, match="out of range"):
        renumber([NodeSet(ids[:0], 5)], [(0, ids)])


@every_idtype
@pytest.mark.parametrize("fanout", [2, 40, -1, 2**40, {"x": 3, "y": 0, "z": 1}])
def test_a_block_of_several_relations_takes_one_call(gpu, idtype, fanout):
    def block_of(g):
        block = sample_block(g, {"a": [5, 0, 5, 9], "b": range(50)}, fanout)
        edges = [(*block.edges(etype=e), block.edges[e].data[dgl.EID]) for e in block.etypes]
        return edges, block.srcdata[dgl.NID]

    ends = [skewed_graph().edges() for _ in range(3)]
    etypes = [("a", "x", "a"), ("a", "y", "b"), ("c", "z", "b")]
    g = dgl.heterograph(dict(zip(etypes, ends, strict=True)), dict.fromkeys("abc", 64), idtype)
    assert_as_on_cpu(block_of, gpu, g)


def test_too_many_picks_are_refused(gpu):
    with pytest.raises(dgl.DGLError, match="overflows"):
        skewed_graph().to(gpu).sample_neighbors(range(60), 2**62, replace=True)


@pytest.mark.parametrize("ascending", [False, True])
def test_the_best_edges_of_hubs(gpu, ascending):
    g = skewed_graph()
    got = g.to(gpu).select_topk(5, "w", ascending=ascending).edata[dgl.EID].tolist()
    weights, sign = g.edata["w"].tolist(), 1 if ascending else -1
    rows = [g.in_edges(node, "eid").tolist() for node in range(64)]
    assert got == [e for row in rows for e in sorted(row, key=lambda e: sign * weights[e])[:5]]


@every_idtype
@pytest.mark.parametrize("prob", [None, "w"])
def test_walks(gpu, idtype, prob):
    def walks(g):
        options = {"prob": prob, "return_eids": True}
        plain = dgl.sampling.random_walk(g, range(64), length=5, restart_prob=0.1, **options)
        return plain, dgl.sampling.node2vec_random_walk(g, range(64), 0.01, 30, 5, **options)

    g = skewed_graph(idtype)
    assert_as_on_cpu(walks, gpu, g)
    assert_as_on_cpu(walks, gpu, g.reverse(copy_edata=True))  # which leaves hubs


def test_a_walk_refuses_a_bad_weight(gpu):
    g = dgl.graph(([0, 1], [1, 0])).to(gpu)
    g.edata["w"] = torch.tensor([1.0, -1.0], device=gpu)
    with pytest.raises(dgl.DGLError, match="from node 1 has a probability"):
        dgl.sampling.random_walk(g, [0], length=3, prob="w")


@pytest.mark.parametrize("fanout", [1, 50])
def test_weighted_draws_from_hubs(gpu, fanout):
    def drawn(g):
        options = {"prob": "w", "replace": True, "exclude_edges": range(0, 900, 7)}
        return g.sample_neighbors(range(64), fanout, **options).edata[dgl.EID]

    g = skewed_graph()
    g.edata["w"][g.in_edges(0, "eid")[40:]] = 0  # whole turns of a warp without a candidate
    assert_as_on_cpu(drawn, gpu, g)


def test_a_walk_refuses_a_bad_weight_on_a_hub(gpu):
    g = dgl.graph(([0] + [1] * 99, [1] * 100)).to(gpu)
    g.edata["w"] = torch.arange(98.0, -2, -1, device=gpu)
    with pytest.raises(dgl.DGLError, match="from node 1 has a probability"):
        dgl.sampling.random_walk(g, [0, 0], length=3, prob="w")


@every_idtype
@pytest.mark.parametrize("k", [0, 3, 30])
@pytest.mark.parametrize("shape", [(0, 4), (3, 0), (2, 1), (9, 20), (2, 300)], ids=str)
def test_most_visited(gpu, idtype, k, shape):
    visits = torch.randint(-1, 8 + shape[1] // 3, shape, dtype=idtype)
    visits[:1] = -1
    assert_as_on_cpu(lambda given: most_visited(given, k), gpu, visits)


@every_idtype
@pytest.mark.parametrize("fanout", [3, -1, {"x": 0, "y": 5}], ids=str)
@pytest.mark.parametrize("random_seed", [[1], [1, 2]], ids=str)
def test_plain_labor_judges_each_edge_as_the_cpu_does(gpu, idtype, fanout, random_seed):
    def sampled(g):
        options = {"random_seed": random_seed, "seed2_contribution": 0.3}
        options["exclude_edges"] = {"y": range(0, 900, 2)}
        part, weights = g.sample_labors({"a": [0, 63, 1, 30], "b": range(9)}, fanout, **options)
        return part.edata[dgl.EID], weights

    ends = {("b", "x", "a"): skewed_graph().edges(), ("a", "y", "b"): skewed_graph().edges()}
    assert_as_on_cpu(sampled, gpu, dgl.heterograph(ends, {"a": 64, "b": 64}, idtype))


@pytest.mark.parametrize("rounds", [0, 2, -1])
@pytest.mark.parametrize("prob", [None, "w"])
def test_labor(gpu, prob, rounds):
    def sampled(g):
        options = {"random_seed": [1, 2], "seed2_contribution": 0.3} if rounds else {}
        part, weights = g.sample_labors([0, 63, 1, 30], 4, "in", prob, rounds, **options)
        return part.edata[dgl.EID], weights

    assert_as_on_cpu(sampled, gpu, skewed_graph())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_typed_products_sum_in_float32(gpu, dtype):
    """In 16 bits a running sum of these ones would stall."""
    a, b = (torch.ones(shape, dtype=dtype, device=gpu) for shape in ((4096, 3), (2, 3, 2)))
    out = dgl.ops.gather_mm(a, b.requires_grad_(), idx_b=[1] * 4096)
    (grad,) = torch.autograd.grad(out, b, torch.ones_like(out))
    assert out.eq(3).all() and grad[0].eq(0).all() and grad[1].eq(4096).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_points(gpu, dtype):
    def found(points):
        picks = dgl.geometry.farthest_point_sampler(points, 20, start_idx=3)
        g, lengths = dgl.radius_graph(points[0], 2, get_distances=True)
        return picks, g.edges(), lengths, dgl.radius_graph(points[1], 1, self_loop=True).edges()

    assert_as_on_cpu(found, gpu, torch.randint(5, (2, 70, 3)).to(dtype))  # with many ties
    with pytest.raises(dgl.DGLError, match="NaN"):
        dgl.geometry.farthest_point_sampler(torch.full((1, 4, 3), torch.nan, device=gpu), 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("cap", [None, 6])
def test_radius_graphs_of_cells_and_batches(gpu, dtype, cap):
    def found(x, cells, pbc, segs):
        options = {"cell": cells, "pbc": pbc, "segs": segs, "max_neighbors": cap}
        g, lengths = dgl.radius_graph(x, 1.5, get_distances=True, **options)
        assert g.device == x.device
        wide = dgl.radius_graph(torch.cat([x, x], 1), 2, max_neighbors=cap)
        return g.edges(), g.edata["shift"], g.batch_num_edges(), lengths, wide.edges()

    x = torch.randint(-3, 9, (90, 3)).to(dtype) / 2  # with many ties
    cell = torch.tensor([[5.0, 0, 0], [7, 4, 0], [1, -1, 3]], dtype=dtype)
    cells, segs = torch.stack([cell, cell, cell / 4, cell]), torch.tensor([70, 0, 3, 17])
    pbc = torch.tensor([[1, 0, 1], [1, 1, 1], [1, 1, 1], [0, 0, 0]]).bool()
    assert_as_on_cpu(found, gpu, x, cells, pbc, segs)
    assert_as_on_cpu(found, gpu, x[:0], cells, pbc, 0 * segs)
    for given, cause in [
        ((x / 0, cells, pbc, segs), "NaN"),
        ((x, 0 * cells, pbc, segs), "not zero"),
        ((x, cells, pbc, segs + 1), "add up"),
        ((x, cells, pbc, -segs), "add up"),
    ]:
        with pytest.raises(dgl.DGLError, match=cause):
            found(*(each.to(gpu) for each in given))
