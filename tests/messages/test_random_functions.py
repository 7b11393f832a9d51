"""Random edge and reduce functions give the same with fusion as without, to second derivatives."""

import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import dgl.function as fn
from edgewise.fusion import switch
from fusion_cases import (
    FUSES_IN_CHECKPOINTS,
    assert_same_unfused,
    drawn,
    outcomes,
    small_graph,
    with_derivatives,
)

pytestmark = pytest.mark.usefixtures("fuses_everything")

D = 4
WEIGHTS = {"square": (D, D), "wide": (D, 3 * D), "pair": (D, 2 * D), "bias": (D,), "one": (1, D)}
FEATURES = {"u": D, "v": D, "e": D, "narrow": 1}


def write_in_place(w, a, b, c):
    total = a + b
    product = total - c
    total[:, :1].mul_(2)
    return product + total


def accumulated(w, a, b, c):
    total = same = a @ w["square"]
    before = total * b
    total += b
    total *= w["narrow"].detach()
    return F.leaky_relu(total.add_(c), 0.1, inplace=True) + same * before.detach()


def gated(w, a, b, c):
    hidden = F.silu(F.linear(torch.cat([a, c], 1), w["pair"]))
    return F.linear(hidden, w["square"], w["bias"]).sigmoid() * b


def hooked(w, a, b, c):
    total = a * b
    result = (total * 3).sum(-1, keepdim=True) + c
    if total.requires_grad:
        total.register_hook(lambda grad: None if grad is None else 2 * grad)
    return result


def gradient_by(w, a, b, c):
    joined = torch.cat([a, b], 1)
    energy = F.linear(joined, w["pair"]).tanh().sum()
    if not joined.requires_grad:
        return c
    return torch.autograd.grad(energy, joined, create_graph=True)[0][:, 2:6]


def frozen(w, a, b, c):
    with torch.no_grad():
        constant, product = (a @ w["square"]).tanh(), b * c
    return constant * b + product * 2


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rows):
        ctx.save_for_backward(rows)
        return rows**3 / 9

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0] ** 2 / 3


# Each makes a value of shape (edges, D) from the weights and three such values.
EDGE_STEPS = [
    lambda w, a, b, c: a + b,
    lambda w, a, b, c: torch.sub(a, b),
    lambda w, a, b, c: a.sub(b, alpha=2),
    lambda w, a, b, c: a * b,
    lambda w, a, b, c: a * b * c,
    lambda w, a, b, c: a / (b.square() + 1),
    lambda w, a, b, c: 1 - a * b / 3,
    lambda w, a, b, c: 2 / (2 + a.cos()),
    lambda w, a, b, c: w["bias"] * (a * b),
    lambda w, a, b, c: a * w["narrow"],
    lambda w, a, b, c: w["narrow"] * a * b[:, :1],
    lambda w, a, b, c: w["narrow"] - a,
    lambda w, a, b, c: (a[:, :1] + b[:, 1:2]) * w["e"],
    lambda w, a, b, c: a * b * w["narrow"],
    lambda w, a, b, c: a + w["one"],
    lambda w, a, b, c: F.silu(a),
    lambda w, a, b, c: F.silu(F.linear(torch.cat([a, b, c], 1), w["wide"]) + c),
    lambda w, a, b, c: F.layer_norm(F.linear(torch.cat([a, c], 1), w["pair"]), [D], eps=0.1),
    lambda w, a, b, c: F.leaky_relu(a, 0.1).tanh(),
    lambda w, a, b, c: F.dropout(a, 0.5),
    lambda w, a, b, c: F.dropout(a * b, 0.5, training=False).contiguous().double(),
    lambda w, a, b, c: F.layer_norm(a, (D,), w["bias"], eps=0.1),
    lambda w, a, b, c: F.batch_norm(a, None, None, training=True, eps=0.1),
    lambda w, a, b, c: F.normalize(a + 3, dim=-1),
    lambda w, a, b, c: a.softmax(1) + b.softmax(0),
    lambda w, a, b, c: a - a.mean(0),
    lambda w, a, b, c: a @ w["square"],
    lambda w, a, b, c: F.linear(w["e"], w["square"], w["bias"]).sin() * a,
    lambda w, a, b, c: F.linear((a + b).tanh(), w["square"], w["bias"]),
    lambda w, a, b, c: F.linear(a - b, w["square"], w["bias"]),
    lambda w, a, b, c: F.linear(torch.cat([a, b, c], -1), w["wide"], w["bias"]),
    lambda w, a, b, c: F.linear(torch.hstack((a, torch.concat([b - c, c], dim=1))), w["wide"]),
    lambda w, a, b, c: torch.cat([a, b], 1) @ w["pair"].T,
    lambda w, a, b, c: torch.cat([a, b], 1)[:, 1:5],
    lambda w, a, b, c: torch.cat([a[:, :1], (b * c)[..., 1:]], 1),
    lambda w, a, b, c: torch.cat([a, b], 0)[1::2],
    lambda w, a, b, c: torch.stack([a, b], 1).sum(1),
    lambda w, a, b, c: (a * b).sum(-1, keepdim=True) * c,
    lambda w, a, b, c: torch.mean(a * b, dim=1).unsqueeze(-1) + c,
    lambda w, a, b, c: (a.reshape(-1, 2, 2) * b.reshape(len(b), 2, 2)).sum(2).repeat(1, 2),
    lambda w, a, b, c: (a.unflatten(1, (2, 2)) * b[:, :2, None]).flatten(1),
    lambda w, a, b, c: (a[:, None] * b.unsqueeze(2)).sum(1),
    lambda w, a, b, c: a.reshape(-1, 2, 2).transpose(1, 2).tanh().transpose(1, 2).view(-1, D),
    lambda w, a, b, c: a.reshape(-1, 2, 2).permute(0, 2, 1).reshape(-1, D),
    lambda w, a, b, c: a.reshape(D, -1).T,
    lambda w, a, b, c: torch.einsum("ed,ed->e", a, b)[:, None] * c,
    lambda w, a, b, c: torch.einsum("ed,fd->ef", a, w["square"]),
    lambda w, a, b, c: torch.bmm(a.unsqueeze(1), b.unsqueeze(2)).squeeze(2) * c,
    lambda w, a, b, c: torch.cat((a * b).chunk(2, 1)[::-1], 1),
    lambda w, a, b, c: a[:, :1].expand(-1, D) * b,
    lambda w, a, b, c: torch.where(a > 0, b, c),
    lambda w, a, b, c: a.max(1, keepdim=True).values + torch.maximum(b, c + 0.1),
    lambda w, a, b, c: a.detach() * b,
    lambda w, a, b, c: a.clone().mul_(2) + a,
    lambda w, a, b, c: w["e"].type_as(a) * b.to(c),
    lambda w, a, b, c: Cube.apply(a.tanh()),
    write_in_place,
    accumulated,
    gated,
    lambda w, a, b, c: F.relu(a - b, inplace=True),
    lambda w, a, b, c: w["e"] + (a + b) - c,
    hooked,
    gradient_by,
    frozen,
]

# From values of shape (nodes, degree, D), and one of shape (nodes, D), to the first shape.
MAIL_STEPS = [
    lambda w, m, n, h: m * n,
    lambda w, m, n, h: m - h.unsqueeze(1),
    lambda w, m, n, h: h[:, None] * m.tanh(),
    lambda w, m, n, h: m - n.mean(1, keepdim=True),
    lambda w, m, n, h: F.softmax(m, dim=1) * n,
    lambda w, m, n, h: torch.softmax(m.sum(-1, keepdim=True), -2) * n,
    lambda w, m, n, h: m.softmax(-1),
    lambda w, m, n, h: F.linear(torch.cat([m, n], 2), w["pair"], w["bias"]),
    lambda w, m, n, h: torch.cat([m, h.unsqueeze(1).expand_as(n)], -1) @ w["pair"].T,
    lambda w, m, n, h: m + h.unsqueeze(1).repeat(1, m.size(1), 1),
    lambda w, m, n, h: m.reshape(m.shape[0], m.shape[1], 2, 2).sum(3).repeat(1, 1, 2),
    lambda w, m, n, h: m.reshape(m.shape[0], -1).tanh().view(m.shape),
    lambda w, m, n, h: m / (m.shape[1] + 1) ** 0.5,
    lambda w, m, n, h: m if m.shape[1] > 4 else n,
    lambda w, m, n, h: torch.bmm(m, h.unsqueeze(2)) * n,
    lambda w, m, n, h: torch.einsum("bkd,bd->bk", m, h).unsqueeze(-1) * n,
    lambda w, m, n, h: torch.where(m > 0, n, 0.5),
    lambda w, m, n, h: F.dropout(m, 0.5),
    lambda w, m, n, h: m.cumsum(1),
    lambda w, m, n, h: m - m.mean(0),
]
# From the same, to the shape (nodes, D).
MAIL_ENDS = [
    lambda w, m, n, h: m.sum(1),
    lambda w, m, n, h: torch.mean(m, dim=-2) + h,
    lambda w, m, n, h: m.max(1)[0] - torch.min(n, dim=1).values,
    lambda w, m, n, h: m.amax(1) + n.amin((1,)),
    lambda w, m, n, h: m.var(1, unbiased=False) + (n.var(dim=1, correction=0) + 1).sqrt(),
    lambda w, m, n, h: m.sum(1) / m.shape[1] + 1,
    lambda w, m, n, h: m.sum(1) / ((n > 0).sum(1) + 1),
    lambda w, m, n, h: F.linear(torch.cat([m.sum(1), h], 1), w["pair"]).tanh(),
    lambda w, m, n, h: m.sum(1) / n.square().add(0.1).sum(1),
    lambda w, m, n, h: torch.bmm(m[:, :, :1].transpose(1, 2), n).squeeze(1),
    lambda w, m, n, h: (m[..., 0].unsqueeze(1) @ n)[:, 0],
    lambda w, m, n, h: torch.einsum("nk,nkd->nd", m[:, :, 1], n),
    lambda w, m, n, h: m[:, 0] + n[:, -1],
]


def composed(rng, steps, count, known):
    """Steps, each with the positions of its operands. Recent values are likelier."""
    return [
        (rng.choice(steps), [rng.choice([*range(known + i), known + i - 1]) for _ in range(3)])
        for i in range(count)
    ]


def program_of(seed, device="cpu", wrap=lambda function: function(), odd=None):
    rng = random.Random(seed)
    kind = rng.choice(["graph", "block", "bipartite", "connected"])
    g = small_graph(seed, kind, device)
    first, second = (composed(rng, EDGE_STEPS, rng.randint(0, 3), known) for known in (3, 4))
    mail_steps = [rng.choice(MAIL_STEPS) for _ in range(rng.randint(0, 2))]
    end, reducer = rng.choice(MAIL_ENDS), rng.choice(["sum", "mean", "max", None, None, None])
    builtin = rng.choice(
        [
            None,
            None,
            fn.u_add_v("u", "v", "s"),
            fn.u_mul_v("u", "v", "s"),
            fn.u_mul_e("u", "narrow", "s"),
        ]
    )
    keeps_edges = rng.random() < 0.3
    counts = {"u": g.num_src_nodes(), "v": g.num_dst_nodes()}

    def program():
        shapes = {name: (counts.get(name, g.num_edges()), size) for name, size in FEATURES.items()}
        shapes |= WEIGHTS
        w = {k: drawn(*v, seed=seed + i, device=device) for i, (k, v) in enumerate(shapes.items())}
        if kind != "connected":
            w["u"].data[-1], w["v"].data[-1] = torch.nan, torch.inf
        if odd is not None:
            w["uve"[seed % 3]].data[2, seed % D] = odd

        def run(steps, values):
            for step, positions in steps:
                values.append(step(w, *(values[i] for i in positions)))
            return values[-1]

        def stage(edges):
            return {"s": run(first, [edges.data["e"], edges.dst["v"], edges.src["u"]])}

        def message(edges):
            values = [edges.data["e"], edges.dst["v"], edges.src["u"], edges.data["s"]]
            return {"m": run(second, values), "n": edges.src["u"]}

        def reduce(nodes):
            m, n, h = nodes.mailbox["m"], nodes.mailbox["n"], nodes.data["v"]
            for step in mail_steps:
                m = step(w, m, n, h)
            return {"out": end(w, m, n, h)}

        def layer():
            with g.local_scope():
                g.srcdata["u"], g.dstdata["v"] = w["u"], w["v"]
                g.edata["e"], g.edata["narrow"] = w["e"], w["narrow"]
                g.apply_edges(builtin or stage)
                g.update_all(message, getattr(fn, reducer)("m", "out") if reducer else reduce)
                return [g.dstdata["out"], *[g.edata["s"]] * keeps_edges]

        return with_derivatives(wrap(layer), list(w.values()))

    return program


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_random_functions(first, monkeypatch):
    if first == 200:  # Then narrow values are computed at once.
        monkeypatch.setattr(switch, "LEAST_ELEMENTS", 100)
    seen = []
    for seed in range(first, first + 100):
        try:
            seen += outcomes(assert_same_unfused(program_of(seed), rtol=1e-6, atol=1e-6))
        except Exception as error:
            raise AssertionError(f"with the seed {seed}") from error
    assert seen.count("fused") > 60 and "stored" in seen and "buckets" in seen


def test_random_functions_on_each_backend(backend):
    for seed in range(1000, 1020):
        assert_same_unfused(program_of(seed, backend), rtol=1e-6, atol=1e-6)


def test_random_functions_in_a_checkpoint():
    wrap, seen = partial(checkpoint, use_reentrant=False), []
    for seed in range(2000, 2040):
        seen += outcomes(assert_same_unfused(program_of(seed, wrap=wrap), rtol=1e-6, atol=1e-6))
    assert (seen.count("fused") > 20) == FUSES_IN_CHECKPOINTS


def test_the_same_values_and_gradients_are_not_finite():
    for seed in range(3000, 3030):
        program = program_of(seed, odd=[torch.nan, torch.inf][seed % 2])

        def masked(program=program):
            return [[each.nan_to_num(7, 7, 7) for each in found] for found in program()[:2]]

        assert_same_unfused(masked, rtol=1e-6, atol=1e-6)
