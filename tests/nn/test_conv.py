"""Each convolution against its formula, in dense torch."""

import copy

import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.testing import assert_close as close

import dgl
from dgl import nn
from op_cases import random_edges, reduce_by, softmax_by


def degrees(ends, count):
    return torch.bincount(ends, minlength=count).double()[:, None]


def graph_conv(layer, e, src, dst, w):
    out_degree, in_degree = degrees(e.src, e.num_src)[e.src], degrees(e.dst, e.num_dst)[e.dst]
    divisor = {"both": (out_degree * in_degree).sqrt(), "left": out_degree, "right": in_degree}
    messages = src[e.src] @ layer.weight * w / divisor.get(layer._norm, 1)
    return reduce_by(e.dst, e.num_dst, messages, "sum") + layer.bias


def sage_conv(layer, e, src, dst, w):
    kind = layer._aggre_type
    messages = (layer.fc_pool(src).relu() if kind == "pool" else src)[e.src] * w
    if kind == "gcn":
        total = reduce_by(e.dst, e.num_dst, messages, "sum") + dst
        return layer.fc_neigh(total / (degrees(e.dst, e.num_dst) + 1)) + layer.bias
    if kind == "lstm":
        rows = (messages[e.dst == v] for v in range(e.num_dst))
        joined = torch.stack([layer.lstm(m)[0][-1] if len(m) else m.sum(0) for m in rows])
    else:
        joined = reduce_by(e.dst, e.num_dst, messages, "max" if kind == "pool" else "mean")
    return layer.fc_self(dst) + layer.fc_neigh(joined)


def attention_conv(layer, e, src, dst, w):
    maps = (layer.fc, layer.fc) if hasattr(layer, "fc") else (layer.fc_src, layer.fc_dst)
    heads = (layer._num_heads, layer._out_feats)
    key, query = maps[0](src)[e.src].unflatten(1, heads), maps[1](dst)[e.dst].unflatten(1, heads)
    if isinstance(layer, nn.GATConv):
        scores = leaky_relu((key * layer.attn_l + query * layer.attn_r).sum(2), 0.2)
    elif isinstance(layer, nn.GATv2Conv):
        scores = (leaky_relu(key + query, 0.2) * layer.attn).sum(2)
    else:
        scores = (key * query).sum(2) / heads[1] ** 0.5
    out = reduce_by(e.dst, e.num_dst, key * (softmax_by(e.dst, scores) * w)[..., None], "sum")
    if getattr(layer, "res_fc", None) is not None:
        out = out + layer.res_fc(dst).view(out.shape)
    return out + layer.bias.view(heads) if getattr(layer, "has_explicit_bias", False) else out


ANY = {"allow_zero_in_degree": True}
LAYERS = {
    **{
        f"gcn-{norm}-{out}": (nn.GraphConv(6, out, norm, **ANY), graph_conv)
        for norm in ("both", "left", "right", "none")
        for out in (2, 40)
    },
    **{
        f"sage-{kind}-{out}": (nn.SAGEConv(6, out, kind), sage_conv)
        for kind in ("mean", "gcn", "pool", "lstm")
        for out in (2, 40)
    },
    "gat": (nn.GATConv(6, 4, 3, **ANY), attention_conv),
    "gat-two-maps": (nn.GATConv((6, 6), 4, 3, residual=True, **ANY), attention_conv),
    "gat-identity": (nn.GATConv(6, 2, 3, residual=True, **ANY), attention_conv),
    "gatv2": (nn.GATv2Conv(6, 4, 3, residual=True, **ANY), attention_conv),
    "gatv2-shared": (nn.GATv2Conv(6, 4, 3, share_weights=True, **ANY), attention_conv),
    "dot": (nn.DotGatConv(6, 4, 3, **ANY), attention_conv),
    "dot-two-maps": (nn.DotGatConv((6, 6), 4, 3, **ANY), attention_conv),
}
every_layer = pytest.mark.parametrize("name", LAYERS)


def randomised(name):
    layer = copy.deepcopy(LAYERS[name][0]).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return layer


@every_layer
@pytest.mark.parametrize("kind", ["graph", "weighted", "block", "pair", "no edges"])
def test_matches_its_formula(name, kind):
    layer = randomised(name)
    e = random_edges(
        9, 5 if kind in ("block", "pair") else 9, 0 if kind == "no edges" else 25, skew=2
    )
    src, dst, w = (torch.randn(s).double().requires_grad_() for s in ((9, 6), (5, 6), (25, 1)))
    weighted = kind == "weighted" and not isinstance(layer, nn.GATv2Conv | nn.DotGatConv)
    options = {"edge_weight": w[:, 0]} if weighted else {}
    if kind == "pair":
        got = layer(e.graph(None), (src, dst))
    elif kind == "block":
        got = layer(dgl.create_block((e.src, e.dst), 9, 5), src)
    else:
        got = layer(dgl.graph((e.src, e.dst), num_nodes=9), src, **options)
    want = LAYERS[name][1](
        layer, e, src, dst if kind == "pair" else src[: e.num_dst], w if weighted else 1
    )
    close(got, want)
    leaves = [src, dst, w, *layer.parameters()]
    close(
        *(
            torch.autograd.grad(out.sin().sum(), leaves, materialize_grads=True)
            for out in (got, want)
        )
    )


@every_layer
def test_autocast_tracks_float32(name):
    layer, g, x = randomised(name).float(), dgl.rand_graph(9, 30), torch.randn(9, 6)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        got = layer(g, x)
    got.sum().backward()
    close(got.float(), layer(g, x), atol=0.15, rtol=0.05)
    assert all(parameter.grad.dtype == torch.float32 for parameter in layer.parameters())


@every_layer
def test_no_destinations(name):
    out = randomised(name)(
        random_edges(3, 0, 0).graph(), (torch.ones(3, 6).double(), torch.ones(0, 6).double())
    )
    assert (len(out), out.shape[-1]) == (0, LAYERS[name][0]._out_feats)


@pytest.mark.parametrize("name", ["gcn-both-2", "gcn-both-40", "sage-mean-2", "sage-gcn-40", "gat"])
def test_middle_dimensions_are_independent(name):
    layer, g, x = randomised(name), dgl.rand_graph(9, 30), torch.randn(9, 3, 6).double()
    close(layer(g, x), torch.stack([layer(g, part) for part in x.unbind(1)], 1))


def test_a_weight_for_each_feature():
    layer, e = randomised("gcn-both-2"), random_edges(9, 9, 25)
    x, w = torch.randn(9, 6).double(), torch.randn(25, 2).double()
    close(layer(e.graph(), x, edge_weight=w), graph_conv(layer, e, x, None, w))


@pytest.mark.parametrize("name", ["gat", "gatv2", "dot"])
def test_get_attention(name):
    layer, g = randomised(name), dgl.add_self_loop(dgl.rand_graph(9, 30))
    x = torch.randn(9, 6).double()
    out, weights = layer(g, x, get_attention=True)
    close(out, layer(g, x))
    close(dgl.ops.copy_e_sum(g, weights), torch.ones(9, 3, 1).double())


@pytest.mark.parametrize("kind", [nn.GATConv, nn.GATv2Conv])
def test_attention_dropout_applies_in_training_alone(kind):
    layer, g, x = kind(6, 4, 3, attn_drop=0.5, **ANY), dgl.rand_graph(9, 30), torch.randn(9, 6)
    assert layer(g, x, get_attention=True)[1].eq(0).any()
    assert layer.eval()(g, x, get_attention=True)[1].gt(0).all()


@pytest.mark.parametrize("layer", [nn.GraphConv(2, 2), nn.GATConv(2, 2, 1), nn.DotGatConv(2, 2, 1)])
def test_bad_input_is_refused_by_name(layer):
    g = dgl.graph(([0], [1]))
    with pytest.raises(dgl.DGLError, match=r"0-in-degree.*add_self_loop"):
        layer(g, torch.ones(2, 2))
    with pytest.raises(dgl.DGLError, match="3 rows"):
        layer(g, torch.ones(3, 2))
    with pytest.raises(dgl.DGLError, match="takes 2 features"):
        layer(g, torch.ones(2, 5))
