"""What holds for every layer outside `nn.conv`."""

import pickle

import pytest
import torch
from torch.func import functional_call
from torch.utils._pytree import tree_leaves, tree_map_only

import dgl
from conv_cases import in_type
from dgl import nn
from module_cases import CASES

SIZES = [3, 1, 4]


def outputs(layer, inputs):
    return tree_leaves(layer(*inputs))


@pytest.mark.parametrize("name", CASES)
def test_precisions_agree(name):
    make, make_inputs = CASES[name]
    layer, inputs = make().eval(), make_inputs(SIZES)
    single = outputs(layer, inputs)
    with torch.autocast("cpu", torch.bfloat16):
        low = outputs(layer, inputs)
    double = outputs(layer.double(), in_type(inputs, torch.float64))
    for x, y, z in zip(single, low, double, strict=True):
        assert z.dtype == (torch.float32 if "LabelPropagation" in name else torch.float64)
        torch.testing.assert_close(x, z.float(), rtol=1e-4, atol=1e-5)
        assert (y - x).norm() <= 0.05 * x.norm()


@pytest.mark.parametrize("name", [name for name in CASES if "LabelPropagation" not in name])
def test_gradients_match_differences(name):
    make, make_inputs = CASES[name]
    layer, inputs = make().double().eval(), in_type(make_inputs(SIZES), torch.float64)
    # An embedding's padding row is used but, by design, gets no gradient.
    padded = {id(m.weight) for m in layer.modules() if getattr(m, "padding_idx", None) is not None}
    weights = {key: p for key, p in layer.named_parameters() if id(p) not in padded}
    moved = [weights, inputs]
    directions = tree_map_only(torch.Tensor, lambda x: torch.randn(x.shape).double(), moved)

    def along(step):
        noise = iter(x for x in tree_leaves(directions) if torch.is_tensor(x))

        def move(x):
            direction = next(noise)
            return x + step * direction if x.is_floating_point() else x

        out = functional_call(layer, *tree_map_only(torch.Tensor, move, moved))
        return sum((y.flatten() * torch.arange(y.numel()).cos()).sum() for y in tree_leaves(out))

    step = torch.zeros((), dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda step: along(step) + step, step, eps=1e-7)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("sizes", [[0], [2, 0]])
def test_empty_graphs_give_finite_results(name, sizes):
    make, make_inputs = CASES[name]
    layer = make().eval()
    usual = outputs(layer, make_inputs(SIZES))
    for empty, full in zip(outputs(layer, make_inputs(sizes)), usual, strict=True):
        assert empty.ndim == full.ndim
        assert empty.isfinite().all()


@pytest.mark.parametrize(
    "path",
    [
        "glob.SumPooling",
        "glob.MultiHeadAttention",
        "glob.PMALayer",
        "gt.biased_mha.BiasedMHA",
        "gt.spatial_encoder.SpatialEncoder3d",
        "link.edgepred.EdgePredictor",
        "network_emb.DeepWalk",
        "explain.pgexplainer.HeteroPGExplainer",
        "factory.KNNGraph",
        "utils.Identity",
    ],
)
def test_pickles_find_classes_at_dgls_paths(path):
    module, _, name = path.rpartition(".")
    assert pickle.loads(f"cdgl.nn.pytorch.{module}\n{name}\n.".encode()).__name__ == name


RING = dgl.graph(([0, 1, 2], [1, 2, 0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.SumPooling()(RING, torch.ones(2, 4)), "SumPooling.* 2 rows"),
        (lambda: nn.MaxPooling()(torch.ones(3), RING), "expected a graph"),
        (lambda: nn.Set2Set(3, 1, 1)(RING, torch.ones(3, 4)), "takes 3 features"),
        (lambda: nn.GlobalAttentionPooling(nn.Identity())(RING, torch.ones(3, 4)), "gate_nn"),
        (lambda: nn.SetTransformerEncoder(4, 2, 2, 4, block_type="isab"), "needs m"),
        (lambda: nn.SetTransformerEncoder(4, 2, 2, 4, block_type="mab"), "sab, isab"),
        (lambda: nn.Sequential(nn.SumPooling())([RING, RING], torch.ones(3)), "2 graphs"),
        (lambda: nn.JumpingKnowledge("lstm"), "needs in_feats"),
        (lambda: nn.LabelPropagation(1, 0.5)(RING, torch.tensor([0, -1, 1])), "from 0 up"),
        (lambda: nn.EdgePredictor("sum"), "dot, cos"),
        (lambda: nn.EdgePredictor("dot", out_feats=2), "both in_feats and out_feats"),
        (lambda: nn.EdgePredictor("dot", bias=True), "both in_feats and out_feats"),
        (lambda: nn.BiasedMHA(5, 2), "divisible"),
        (lambda: nn.DegreeEncoder(3, 4)(torch.ones(3, 5).long()), "stacked"),
        (lambda: nn.DeepWalk(RING, walk_length=5), "must exceed"),
        (lambda: nn.DeepWalk(RING)(torch.zeros(2, 5).long()), "walks, 40"),
        (lambda: nn.MetaPath2Vec(RING, ["_E"], 3), "window_size 3"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(dgl.DGLError, match=message):
        call()
