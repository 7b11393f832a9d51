import gc
import weakref

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close as close

import edgewise
from edgewise import ops
from edgewise._kernels.backend import core
from edgewise._kernels.concatenate import concatenate_compressed, concatenate_edges, interleave_runs
from edgewise._kernels.layouts import Layouts
from op_cases import edge_lists, random_edges

idtypes = st.sampled_from([torch.int32, torch.int64])


def layouts_of(edges, idtype=torch.int64, device="cpu"):
    ends = (ids.to(device, idtype) for ids in (edges.src, edges.dst))
    return Layouts("coo", *ends, None, edges.num_src, edges.num_dst)


@given(edges=edge_lists() | st.just(random_edges(500, 700, 30000, skew=3)), idtype=idtypes)
def test_formats_are_stable_sorts_and_convert_back(backend, edges, idtype):
    coo = layouts_of(edges, idtype, backend)
    for name, side, keys, others in (("csr", "u", *coo.coo()), ("csc", "v", *coo.coo()[::-1])):
        counts = torch.bincount(keys, minlength=edges.count(side)).to(idtype)
        close(coo.degrees(side), counts)
        indptr, indices, edge_ids = getattr(coo, name)()
        order = keys.sort(stable=True).indices
        close((indptr.diff(), indices), (counts, others[order]))
        assert (list(range(len(keys))) if edge_ids is None else edge_ids.tolist()) == order.tolist()
        stored = Layouts(name, indptr, indices, edge_ids, edges.num_src, edges.num_dst)
        close((stored.degrees("u"), stored.degrees("v")), (coo.degrees("u"), coo.degrees("v")))
        close(stored.coo(), coo.coo())


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(("rows", "skew"), [(1025, 1), (4096, 30), (5_000_001, 2)])
def test_large_formats_are_stable_sorts(idtype, rows, skew):
    count = 2**20 + 1
    keys = (torch.rand(count, dtype=torch.float64) ** skew * rows).to(idtype)
    keys[0], others = rows - 1, torch.randint(9, (count,), dtype=idtype)
    ascending, order = keys.sort(stable=True)
    starts = torch.searchsorted(ascending, torch.arange(rows + 1)).to(idtype)
    close(
        Layouts("coo", keys, others, None, rows, 9).csr(), (starts, others[order], order.to(idtype))
    )
    close(Layouts("coo", ascending, others, None, rows, 9).csr(), (starts, others, None))
    keys[-1] = rows
    with pytest.raises(edgewise.DGLError, match="out of range"):
        Layouts("coo", keys, others, None, rows, 9).csr()


@given(parts=st.lists(edge_lists(), min_size=1, max_size=4), idtype=idtypes)
def test_concatenation_shifts_each_part(backend, parts, idtype):
    src, dst = concatenate_edges([layouts_of(part, idtype, backend) for part in parts])
    for got, ends, count in ((src, "src", "num_src"), (dst, "dst", "num_dst")):
        starts = [sum(getattr(part, count) for part in parts[:i]) for i in range(len(parts))]
        want = [getattr(part, ends) + start for part, start in zip(parts, starts, strict=True)]
        close(got.cpu(), torch.cat(want).to(idtype))


@pytest.mark.parametrize("name", ["csr", "csc"])
@given(parts=st.lists(edge_lists(), min_size=1, max_size=4), idtype=idtypes)
def test_joined_formats_are_those_of_the_joined_edges(backend, name, parts, idtype):
    parts = [layouts_of(part, idtype, backend) for part in parts]
    for part in parts:
        part.real_format(name)
    sizes = (sum(part.count(side) for part in parts) for side in "uv")
    want = Layouts("coo", *concatenate_edges(parts), None, *sizes).real_format(name)
    got = concatenate_compressed(parts, name)
    close(got[:2], want[:2])
    in_order = list(range(len(got.indices)))
    ids = [in_order if each is None else each.tolist() for each in (got[2], want[2])]
    assert ids[0] == ids[1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bool, torch.int32, torch.complex64])
@pytest.mark.parametrize("width", [0, 3])
@given(lengths=st.lists(st.tuples(*[st.integers(0, 3)] * 2), min_size=1), idtype=idtypes)
def test_runs_are_interleaved(backend, dtype, width, lengths, idtype):
    counts = torch.tensor(lengths, dtype=idtype, device=backend).T
    a, b = (torch.randint(9, (width, int(each.sum()))).to(backend, dtype).T for each in counts)
    runs = zip(a.split(counts[0].tolist()), b.split(counts[1].tolist()), strict=True)
    want = torch.cat([run for both in runs for run in both])
    close(interleave_runs(a, counts[0], b, counts[1]), want)


def test_interleaving_keeps_gradients_and_checks_lengths():
    a, lengths = torch.ones(3, requires_grad=True), torch.tensor([1, 2])
    (interleave_runs(a, lengths, torch.ones(3), lengths) * torch.arange(6)).sum().backward()
    assert a.grad.tolist() == [0, 2, 3]
    with pytest.raises(edgewise.DGLError, match="do not fit the rows"):
        interleave_runs(a.detach(), lengths + 1, a.detach(), lengths)


def test_caches_filled_in_inference_mode_serve_training():
    layouts, x = layouts_of(random_edges(5, 5, 12)), torch.ones(5, 2, requires_grad=True)
    with torch.inference_mode():
        ops.copy_u_mean(layouts, x)
        layouts.degrees("v")
    assert not any(t.is_inference() for t in (*layouts.csc(), *layouts.plans.values()))
    ops.copy_u_mean(layouts, x).sum().backward()
    close(x.grad.sum(), 2.0 * layouts.degrees("v").count_nonzero())


def test_the_transpose_is_made_only_when_backward_runs():
    layouts, x = layouts_of(random_edges(5, 5, 12)), torch.ones(5, 2, requires_grad=True)
    out = ops.copy_u_sum(layouts, x)
    assert set(layouts.formats) == {"coo", "csc"}
    out.sum().backward()
    assert set(layouts.formats) == {"coo", "csc", "csr"}
    watched = weakref.ref(layouts)
    del layouts, out
    gc.collect()
    assert watched() is None


def test_raw_ops_check_the_ids_that_they_are_given():
    ids, x = torch.tensor([0, 9]), torch.ones(2, 2)
    with pytest.raises(edgewise.DGLError, match="id 9, which is out of range"):
        torch.ops.edgewise.spmm("coo", ids, ids, None, 2, 2, x, None, "copy", "u", "e", "sum", "v")


def test_a_trace_shows_formats_kernels_and_conversions():
    edges, x = random_edges(5, 5, 12), torch.ones(5, 2, requires_grad=True)
    g, restricted = edges.graph(None), edges.graph("csr")
    with edgewise.trace() as trace:
        ops.copy_u_sum(g, x).sum().backward()
        ops.copy_u_sum(g, x)
        ops.copy_u_sum(g, x.long())
        ops.copy_u_sum(restricted, x)
    ops.copy_u_sum(g, x)
    assert [(r.format, r.kernel, r.isa, r.conversions) for r in trace.records] == [
        ("csc", "cpu", core.isa(), ["coo -> csc"]),
        ("csr", "cpu", core.isa(), ["coo -> csr"]),
        ("csc", "cpu", core.isa(), []),
        ("coo", "portable", "", []),
        ("csc", "cpu", core.isa(), ["csr -> csc (not kept)"]),
    ]
    assert str(trace).splitlines()[1].startswith("spmm(copy, sum)  csc")


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(edgewise.DGLError, match=r"'sse9' .* baseline"):
        core.set_isa("sse9")


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("power", [-1.0, -0.5])
def test_powers_of_degrees_have_the_same_bits_from_any_format(idtype, dtype, power):
    ends = torch.arange(60).repeat_interleave(torch.arange(60)).to(idtype)
    listed = Layouts("coo", ends, ends.flip(0), None, 61, 62)
    by_rows = Layouts("csr", *Layouts(*listed.flatten()).csr(), 61, 62)
    by_columns = Layouts("csc", *Layouts(*listed.flatten()).csc(), 61, 62)
    for side, count in (("u", 61), ("v", 62)):
        degrees = torch.bincount(ends, minlength=count).clamp(min=1)
        expected = degrees.to(dtype).pow(power)[:, None]
        for layouts in (listed, by_rows, by_columns):
            assert layouts.degree_power(side, power, dtype).equal(expected)
