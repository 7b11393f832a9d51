"""The table of op cases: each op beside the same result in dense torch."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from hypothesis import strategies as st
from torch.nn.functional import leaky_relu

import dgl
from edgewise import ops
from edgewise.ops.fused import aggregate
from edgewise.ops.message import edge_messages, reduce_messages

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
# Around each vector width and each tile's end.
WIDTHS = [1, 2, 3, 4, 7, 8, 9, 16, 17, 31, 33, 47, 64, 65, 100, 130]


@dataclass
class Edges:
    src: torch.Tensor
    dst: torch.Tensor
    num_src: int
    num_dst: int

    def count(self, target):
        return {"u": self.num_src, "v": self.num_dst, "e": len(self.src)}[target]

    def gather(self, values, target):
        return values if target == "e" else values[self.src if target == "u" else self.dst]

    def graph(self, layout="coo", idtype=torch.int64, device="cpu"):
        """`layout` is the only format allowed, or None for all."""
        sizes = {"a": self.num_src, "b": self.num_dst}
        g = dgl.heterograph({("a", "to", "b"): (self.src, self.dst)}, sizes, idtype=idtype)
        return (g.formats(layout) if layout else g).to(device)


def assert_near(got, want, dtype):
    """Within a few roundings, at the size of the terms that may have cancelled."""
    assert (got.dtype, got.shape) == (dtype, want.shape)
    scale = max(1.0, want.abs().max().item()) if want.numel() else 1.0
    steps = 4 if dtype.itemsize == 2 else 256
    tolerance = steps * torch.finfo(dtype).eps * scale
    torch.testing.assert_close(got.cpu().double(), want, rtol=0, atol=tolerance)


def random_edges(num_src, num_dst, count, seed=0, skew=1):
    generator = torch.Generator().manual_seed(seed)
    count = count if num_src and num_dst else 0
    src, dst = (
        (torch.rand(count, generator=generator) ** skew * n).long() for n in (num_src, num_dst)
    )
    return Edges(src, dst, num_src, num_dst)


def edge_lists():
    """Multigraphs with hubs, isolated nodes, or no edges or nodes at all."""
    nodes = st.sampled_from([5, 12, 40, 1, 2, 0])
    count = st.sampled_from([30, 150, 9, 1, 0])
    # With seeds of 100 or more, hypothesis would draw constants from whatever code is imported.
    return st.builds(random_edges, nodes, nodes, count, st.integers(0, 99), st.sampled_from([1, 4]))


@st.composite
def shape_pairs(draw, dot=False):
    h, d = draw(st.sampled_from([2, 3, 9, 17])), draw(st.sampled_from(WIDTHS))
    if dot:
        pairs = [((d,), (d,)), ((h, d), (h, d)), ((h, d), (d,)), ((2, 1, d), (1, h, d))]
    else:
        pairs = [((d,), (d,)), ((d,), (1,)), ((h, d), (h, 1)), ((h, d), (d,)), ((h, 1), (1, d))]
        pairs += [
            ((d,), ()),
            ((), ()),
            ((2, h, 3), (2, 1, 3)),
            ((2, h, 3), (1, h, 1)),
            ((0,), (1,)),
        ]
    return draw(st.permutations(draw(st.sampled_from(pairs))))


@dataclass
class Call:
    """One use of an op. Each input is (target, or None if it has no rows; shape)."""

    inputs: list
    run: Callable
    reference: Callable


@dataclass
class Case:
    name: str
    calls: st.SearchStrategy
    small: list
    """Calls on few elements, for checks of higher derivatives."""


def make_inputs(call, edges, dtype, seed=0):
    """Values that every float type holds exactly, and that stay away from 0."""
    generator = torch.Generator().manual_seed(seed)
    inputs = []
    for target, shape in call.inputs:
        size = (*([edges.count(target)] if target else []), *shape)
        steps = torch.randint(64, 256, size, generator=generator)
        signs = torch.randint(2, size, generator=generator) * 2 - 1
        inputs.append((steps * signs / 128).to(dtype))
    return inputs


def messages(edges, combine, targets, lhs, rhs=None):
    lhs = edges.gather(lhs, targets[0])
    if combine == "copy":
        return lhs
    rhs = edges.gather(rhs, targets[1])
    ndim = max(lhs.ndim, rhs.ndim)
    lhs, rhs = (t.reshape(len(t), *[1] * (ndim - t.ndim), *t.shape[1:]) for t in (lhs, rhs))
    return (
        (lhs * rhs).sum(-1, keepdim=True) if combine == "dot" else getattr(torch, combine)(lhs, rhs)
    )


def by_group(groups, count, values, fill):
    """A dense (groups, most members, ...) array, with where each value is in it."""
    members = groups[:, None] == torch.arange(count)
    place = (groups, members.cumsum(0)[members] - 1)
    blank = values.new_full(
        (count, int(members.sum(0).max()) if len(groups) else 1, *values.shape[1:]), fill
    )
    return blank.index_put(place, values), place


def reduce_by(groups, count, values, reducer):
    fill = {"max": -torch.inf, "min": torch.inf}.get(reducer, 0)
    dense = by_group(groups, count, values, fill)[0]
    sizes = torch.bincount(groups, minlength=count).view(-1, *[1] * (values.ndim - 1))
    if fill:
        return torch.where(sizes > 0, getattr(dense, reducer)(1).values, 0)
    return dense.sum(1) / (sizes.clamp(min=1) if reducer == "mean" else 1)


def softmax_by(groups, scores):
    present, groups = groups.unique(return_inverse=True)
    dense, place = by_group(groups, len(present), scores, -torch.inf)
    return dense.softmax(1)[place]


def message_call(combine, reducer, targets, shapes):
    def run(g, lhs, rhs=None):
        operands = (lhs, targets[0], rhs, targets[1])
        if reducer is None:
            return edge_messages(g._graph.relation(), combine, *operands)
        return reduce_messages(g._graph.relation(), combine, reducer, *operands)

    def reference(edges, *inputs):
        values = messages(edges, combine, targets, *inputs)
        return values if reducer is None else reduce_by(edges.dst, edges.num_dst, values, reducer)

    return Call(
        list(zip(targets, shapes, strict=True))[: 1 if combine == "copy" else 2], run, reference
    )


def message_case(combine, reducer):
    targets = st.sampled_from(["ue", "uv", "eu", "ev", "vu", "ve"])
    calls = st.builds(
        message_call, st.just(combine), st.just(reducer), targets, shape_pairs(combine == "dot")
    )
    narrow = (1, 2) if combine == "dot" else (2, 1)
    small = [
        message_call(combine, reducer, "ue", [(2, 2), narrow]),
        message_call(combine, reducer, "ev", [(2,), (2,)]),
    ]
    return Case(f"{combine}-{reducer or 'edges'}", calls, small)


def softmax_call(norm_by, shape):
    return Call(
        [("e", shape)],
        lambda g, scores: ops.edge_softmax(g, scores, norm_by=norm_by),
        lambda edges, scores: softmax_by(getattr(edges, norm_by), scores),
    )


def aggregate_call(powers, weighted, addend_target, width):
    def run(g, x, addend, weight=None):
        options = {"src_power": powers[0], "dst_power": powers[1], "edge_weight": weight}
        return aggregate(g._graph.relation(), x, "test", addend=addend, **options)

    def reference(edges, x, addend, weight=None):
        weight = torch.ones(len(edges.src), dtype=x.dtype) if weight is None else weight
        for ends, power in zip((edges.src, edges.dst), powers, strict=True):
            weight = weight * torch.bincount(ends)[ends].to(x.dtype) ** power
        return reduce_by(edges.dst, edges.num_dst, x[edges.src] * weight[:, None], "sum") + addend

    return Call(
        [("u", (width,)), (addend_target, (width,)), *[("e", ())] * weighted], run, reference
    )


def attention_call(score, heads, key_size, value_size, extras):
    """`value_size` is None where the key is the value."""
    key_size = 1 if score == "additive" else key_size
    inputs = {"query": ("v", (heads, key_size)), "key": ("u", (heads, key_size))}
    if value_size:
        inputs["value"] = ("u", (heads, value_size))
    if score == "gatv2":
        inputs["vector"] = (None, (heads, key_size))
    if extras:
        inputs |= {"edge_weight": ("e", ()), "bias": (None, (heads, value_size or key_size))}

    def run(g, *values):
        given = dict(zip(inputs, values, strict=True))
        return ops.attention(g, **given, score=score, negative_slope=0.25, get_attention=extras)

    def reference(edges, *values):
        given = dict(zip(inputs, values, strict=True))
        key, query = given["key"][edges.src], given["query"][edges.dst]
        if score == "dot":
            scores = (key * query).sum(2) / key_size**0.5
        else:
            scores = (leaky_relu(key + query, 0.25) * given.get("vector", 1)).sum(2)
        weights = softmax_by(edges.dst, scores)[..., None]
        weights = weights * given["edge_weight"][:, None, None] if extras else weights
        value = given.get("value", given["key"])[edges.src]
        out = reduce_by(edges.dst, edges.num_dst, value * weights, "sum")
        return (out + given["bias"], weights) if extras else out

    return Call(list(inputs.values()), run, reference)


def attention_case(score):
    heads, sizes = st.sampled_from([1, 2, 3, 8, 9, 17]), st.sampled_from(WIDTHS[:12])
    calls = st.builds(
        attention_call, st.just(score), heads, sizes, st.none() | sizes, st.booleans()
    )
    small = [attention_call(score, 2, 2, 3, True), attention_call(score, 1, 2, None, False)]
    return Case(f"attention-{score}", calls, small)


def segment_call(reducer, width):
    """The segments are as long as the in-degrees."""
    return Call(
        [("e", (width,))],
        lambda g, values: ops.segment_reduce(g._graph.relation().degrees("v"), values, reducer),
        lambda edges, values: reduce_by(edges.dst.sort().values, edges.num_dst, values, reducer),
    )


def product_call(gathers, rows, columns):
    """The types are the destinations."""

    def run(g, a, b):
        if gathers:
            return ops.gather_mm(a, b, idx_b=g._graph.relation().coo()[1])
        return ops.segment_mm(a, b, g._graph.relation().degrees("v"))

    def reference(edges, a, b):
        return torch.einsum("ni,nij->nj", a, b[edges.dst if gathers else edges.dst.sort().values])

    return Call([("e", (rows,)), ("v", (rows, columns))], run, reference)


_widths = st.sampled_from(WIDTHS)
_powers = st.sampled_from([(-0.5, -0.5), (0.0, -1.0), (-1.0, 0.0), (0.0, 0.0)])
REDUCERS = ["sum", "mean", "max", "min"]
COMBINES = ["copy", "add", "sub", "mul", "div", "dot"]

CASES = [
    *itertools.starmap(message_case, itertools.product(COMBINES, [*REDUCERS, None])),
    Case(
        "edge_softmax",
        st.builds(softmax_call, st.sampled_from(["dst", "src"]), shape_pairs().map(lambda p: p[0])),
        [softmax_call("dst", (2,)), softmax_call("src", ())],
    ),
    Case(
        "aggregate",
        st.builds(aggregate_call, _powers, st.booleans(), st.sampled_from([None, "v"]), _widths),
        [aggregate_call((-0.5, -0.5), True, None, 2), aggregate_call((0.0, -1.0), False, "v", 2)],
    ),
    *map(attention_case, ["additive", "gatv2", "dot"]),
    *(
        Case(f"segment-{r}", st.builds(segment_call, st.just(r), _widths), [segment_call(r, 2)])
        for r in REDUCERS
    ),
    *(
        Case(
            name,
            st.builds(product_call, st.just(gathers), _widths, _widths),
            [product_call(gathers, 2, 3)],
        )
        for name, gathers in (("segment_mm", False), ("gather_mm", True))
    ),
]
