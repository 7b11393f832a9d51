"""Shapes and values that take the CUDA kernels down paths of their own, against the portable path.

These run on every back end, and on the CUDA shim.
"""

import pytest
import torch

import dgl
from edgewise import ops
from edgewise._kernels.backend import portable_only
from edgewise._kernels.block_products import block_mm
from edgewise.nn._typed_rows import rows_to
from op_cases import FLOATS, Edges

SCORES = ["additive", "gatv2", "dot"]
# Rows that end on, before and after the cuts between chunks, and runs of empty rows.
DEGREES = [0, 0, 64, 64, 65, 0, 63, 128, 1, 129, 0, 0, 0, 2, 700, 3, 256, 0]


def graph_with(degrees, device, idtype=torch.int32):
    """The first source is a hub too, and the edge ids follow neither end."""
    dst = torch.repeat_interleave(torch.tensor(degrees))
    src = (torch.rand(len(dst)) ** 3 * 30).long()
    edges = Edges(src, dst[torch.randperm(len(dst))], 31, len(degrees))
    return edges.graph(None, idtype, device)


def normal(g, target, *shape, dtype=torch.float64):
    rows = {"u": g.num_src_nodes(), "v": g.num_dst_nodes(), "e": g.num_edges()}[target]
    return torch.randn(rows, *shape).to(g.device, dtype)


def misaligned(tensor):
    """A contiguous copy that starts one element into its memory."""
    return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)


def results_and_gradients(op, inputs, place=torch.clone):
    torch.manual_seed(1)
    inputs = [place(tensor).requires_grad_() for tensor in inputs]
    outputs = op(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    upstream = [place((torch.randint(-8, 9, out.shape) / 8).to(out)) for out in outputs]
    return [*outputs, *torch.autograd.grad(outputs, inputs, upstream)]


def assert_matches_portable(op, *inputs):
    with portable_only():
        expected = results_and_gradients(op, inputs)
    torch.testing.assert_close(results_and_gradients(op, inputs), expected, rtol=1e-9, atol=1e-9)


def attention_on(g, score, heads, key_size, value_size, dtype=torch.float64, **options):
    """The op with every optional input, and those inputs."""
    key_size = 1 if score == "additive" else key_size
    inputs = {
        "query": normal(g, "v", heads, key_size, dtype=dtype),
        "key": normal(g, "u", heads, key_size, dtype=dtype),
        "value": normal(g, "u", heads, value_size, dtype=dtype),
        "edge_weight": normal(g, "e", dtype=dtype),
        "bias": normal(g, "u", heads, value_size, dtype=dtype)[0],
    }
    if score == "gatv2":
        inputs["vector"] = normal(g, "u", heads, key_size, dtype=dtype)[0]

    def op(*values):
        given = dict(zip(inputs, values, strict=True))
        return ops.attention(g, **given, score=score, get_attention=True, **options)

    return op, *inputs.values()


@pytest.mark.parametrize("width", [1, 7, 32, 47, 80, 100, 602])
@pytest.mark.parametrize("name", ["copy_u_mean", "copy_e_max", "u_mul_e_sum", "u_dot_v", "u_sub_v"])
def test_messages_at_every_width(backend, name, width):
    g = graph_with(DEGREES if width < 602 else DEGREES[:5], backend)
    targets = [part for part in name.split("_") if part in "uev"]
    inputs = [normal(g, t, 1 if (name, t) == ("u_mul_e_sum", "e") else width) for t in targets]
    assert_matches_portable(lambda *values: getattr(ops, name)(g, *values), *inputs)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 5), (1, 32, 33), (2, 70, 31)], ids=str)
@pytest.mark.parametrize("counts", [[0, 0], [1, 0, 31, 32, 33], [0, 700, 3, 129]], ids=str)
def test_typed_products_across_squares_and_chunks(backend, shape, counts):
    types = torch.repeat_interleave(torch.tensor(counts))[torch.randperm(sum(counts))]
    a = torch.randn(len(types), *shape[:2], dtype=torch.float64).to(backend)
    b = torch.randn(len(counts), *shape, dtype=torch.float64).to(backend)
    rows = rows_to(types.to(backend), len(counts))
    assert_matches_portable(lambda a, b: block_mm(rows, a, b), a, b)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("heads", "key_size", "value_size"), [(1, 132, 4), (2, 3, 131), (2, 136, 200), (37, 1, 2)]
)
def test_attention_with_heads_wider_or_more_than_a_warp(
    backend, score, heads, key_size, value_size
):
    g = graph_with([0, 70, 3, 1, 130], backend, torch.int64)
    assert_matches_portable(*attention_on(g, score, heads, key_size, value_size))


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("shape", [(3, 8, 8), (1, 264, 16), (2, 8, 272), (33, 16, 8)], ids=str)
@pytest.mark.parametrize("place", [torch.clone, misaligned])
def test_attention_with_heads_of_whole_wide_lanes(backend, score, shape, place):
    g = graph_with([0, 70, 3, 1, 130], backend)
    op, *inputs = attention_on(g, score, *shape, torch.float32, dropout=0.2)
    with portable_only():
        expected = results_and_gradients(op, [each.double() for each in inputs])
    for got, want in zip(results_and_gradients(op, inputs, place), expected, strict=True):
        torch.testing.assert_close(got.double(), want, rtol=0, atol=1e-4 * want.abs().max().item())


@pytest.mark.parametrize("score", SCORES)
def test_attention_drops_the_same_weights_in_every_pass(backend, score):
    assert_matches_portable(
        *attention_on(graph_with(DEGREES, backend), score, 3, 4, 2, dropout=0.4)
    )


@pytest.mark.parametrize("score", SCORES)
def test_attention_recomputes_huge_scores_exactly(backend, score):
    """One bit more in a recomputed score would overflow its exponential."""
    g = graph_with([5, 70], backend)
    op, query, key, *others = attention_on(g, score, 2, 8, 8, torch.float32)
    out = op((query * 1e10).requires_grad_(), key.mul_(1e10).requires_grad_(), *others)[0]
    assert torch.autograd.grad(out, key, misaligned(torch.ones_like(out)))[0].isfinite().all()


@pytest.mark.parametrize("reducer", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("lengths", [[70_000], [0] * 3000 + [9000] + [0] * 3000])
def test_one_segment_holds_every_row(backend, reducer, lengths):
    values = torch.randn(sum(lengths), 3, dtype=torch.float64).to(backend)
    assert_matches_portable(lambda v: ops.segment_reduce(lengths, v, reducer), values)


@pytest.mark.parametrize("reducer", ["max", "min"])
@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("special", [1.0, torch.inf, -torch.inf, torch.nan])
def test_the_first_of_equal_messages_wins_across_chunks(backend, reducer, width, special):
    best = special if reducer == "max" else -special
    values = torch.full((1500, width), best if special == -torch.inf else 0.0, device=backend)
    values[[701, 702, 900, 1499]] = best
    # Not segment_reduce, which would give 0 where all of the messages are masks.
    g = dgl.graph(([0] * 1500, [0] * 3 + [1] * 1497), device=backend)
    out = getattr(ops, f"copy_e_{reducer}")(g, values.requires_grad_())[1]
    torch.testing.assert_close(out, torch.full_like(out, best), equal_nan=True)
    winners = torch.autograd.grad(out.sum(), values)[0].nonzero()[:, 0]
    assert winners.tolist() == [3 if special == -torch.inf else 701] * width


def test_softmax_masks_whole_chunks_with_minus_infinity(backend):
    scores = torch.full((1200, 4), -torch.inf)
    scores[[650, 1100], :2] = torch.tensor([[0.0, 1e30], [1.0, 0.0]])
    scores[5, 2] = torch.nan
    got = ops.segment_softmax([1200], scores.to(backend))
    torch.testing.assert_close(got.cpu(), scores.softmax(0), equal_nan=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_operands_need_no_alignment(backend, dtype):
    g = graph_with([0, 70, 3, 1], backend)
    u, v, e = (normal(g, target, 2, 8, dtype=dtype) for target in "uve")
    calls = [
        (lambda u: ops.copy_u_sum(g, u), u),
        (lambda u: ops.copy_u_max(g, u), u),
        (lambda u, e: ops.u_mul_e_sum(g, u, e), u, e),
        (lambda u, v: ops.u_add_v(g, u, v), u, v),
        (lambda u, v: ops.u_dot_v(g, u, v), u, v),
        (lambda e: ops.edge_softmax(g, e), e),
        *(attention_on(g, score, 2, 8, 8, dtype) for score in SCORES),
    ]
    for op, *inputs in calls:
        moved, aligned = (results_and_gradients(op, inputs, p) for p in (misaligned, torch.clone))
        for got, want in zip(moved, aligned, strict=True):
            # Another path may add in another order.
            tolerance = 16 * torch.finfo(dtype).eps * want.abs().max().item()
            torch.testing.assert_close(got, want, rtol=0, atol=tolerance)
