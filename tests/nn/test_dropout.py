"""The dropout of layers on large CPU tensors is torch's in all but the choice of the mask."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import dgl
from edgewise.nn._dropout import dropped

SHAPE = 301, 101  # whole runs and vectors, and a remainder of each


def seeded(function, *args):
    torch.manual_seed(0)
    return function(*args)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_every_type_and_processor_gets_the_same_mask(backend, dtype):
    module, x = torch.nn.Dropout(0.75), torch.randn(SHAPE).to(dtype).requires_grad_()
    factors = seeded(dropped, module, torch.ones(SHAPE)).to(dtype)
    out = seeded(dropped, module, x)
    assert "_Dropout" in out.grad_fn.name() and factors.unique().tolist() == [0, 4]
    assert_close(out, x * factors, atol=0, rtol=0)
    assert_close(torch.autograd.grad(out, x, x)[0], out, atol=0, rtol=0)


@pytest.mark.parametrize("rate", [0.01, 0.5, 0.9])
def test_numbers_are_dropped_independently(rate):
    masks = [dropped(torch.nn.Dropout(rate), torch.ones(1 << 20)) == 0 for _ in range(2)]
    assert masks[0].float().mean() == pytest.approx(rate, abs=0.002)
    others = [masks[1], *(masks[0].roll(step) for step in (1, 16, 255, 256, 257, 4096))]
    correlations = torch.stack([masks[0], *others]).float().corrcoef()[0, 1:]
    assert correlations.abs().max() < 0.005


def test_the_threads_change_nothing():
    before, masks = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            masks.append(seeded(dropped, torch.nn.Dropout(), torch.ones(1 << 20)))
    finally:
        torch.set_num_threads(before)
    assert masks[0].equal(masks[1])


def test_transposed_inputs_nans_and_higher_derivatives():
    x = torch.randn(SHAPE[::-1]).T.requires_grad_()
    factors = seeded(dropped, torch.nn.Dropout(), torch.ones(SHAPE))
    out = seeded(dropped, torch.nn.Dropout(), x)
    (first,) = torch.autograd.grad(out.pow(3).sum(), x, create_graph=True)
    assert_close(torch.autograd.grad(first.sum(), x, retain_graph=True)[0], 6 * factors**3 * x)
    grads = torch.randn(2, *SHAPE)
    assert_close(torch.autograd.grad(out, x, grads, is_grads_batched=True)[0], grads * factors)
    assert dropped(torch.nn.Dropout(), torch.full(SHAPE, torch.nan)).isnan().all()


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_repeats_the_mask_under_another_mode(reentrant):
    def square(x):
        return dropped(torch.nn.Dropout(), x).square()

    x = torch.randn(SHAPE, requires_grad=True)
    out = checkpoint(square, x, use_reentrant=reentrant)
    with FlopCounterMode(display=False):
        out.sum().backward()
    assert_close(x.grad, 2 * out / x)


def test_hooks_run_and_leave_the_mask_as_it_is():
    module, x = torch.nn.Dropout(), torch.ones(SHAPE)
    plain = seeded(dropped, module, x)
    module.register_forward_hook(lambda _module, _args, out: -out)
    assert_close(seeded(dropped, module, x), -plain)


@pytest.mark.parametrize(
    "make",
    [
        torch.nn.AlphaDropout,
        lambda: torch.nn.Dropout().eval(),
        lambda: torch.nn.Dropout(0),
        lambda: torch.nn.Dropout(1),
        lambda: torch.nn.Dropout(inplace=True),
    ],
)
def test_any_other_module_is_called(make):
    assert_close(seeded(dropped, make(), torch.ones(SHAPE)), seeded(make(), torch.ones(SHAPE)))


def test_transforms_get_torchs_own():
    module, x = torch.nn.Dropout(), torch.ones(SHAPE)
    got = seeded(torch.func.grad(lambda rows: dropped(module, rows).sum()), x)
    assert_close(got, seeded(module, x))


def test_a_layer_drops_its_input_so():
    g, x = dgl.rand_graph(SHAPE[0], 900), torch.randn(SHAPE)
    layer = dgl.nn.SAGEConv(SHAPE[1], 4, "mean", feat_drop=0.5)
    got, thinned = seeded(layer, g, x), seeded(dropped, layer.feat_drop, x)
    assert_close(got, layer.eval()(g, thinned))
