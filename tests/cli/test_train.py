import re

import pytest
import torch
from torch.nn.functional import cross_entropy

from edgewise import _core
from edgewise.cli import tasks
from edgewise.cli.training import Training


def accuracy(output):
    return float(re.search(r"Test accuracy: ([\d.]+)%", output)[1])


def training_loss(training):
    mask = training._g.ndata["train_mask"]
    return cross_entropy(training._logits(training._x)[mask], training._labels[mask]).item()


def test_the_default_needs_no_arguments(run):
    status, out, err = run("train")
    assert status == 0
    assert accuracy(out) > 80
    assert f"Kernel path: cpu ({_core.isa()})\n" in out
    assert "100%" in err


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("kind", ["gcn", "sage", "gat"])
def test_every_model_learns_in_every_type(kind, dtype):
    torch.manual_seed(0)
    training = Training(tasks.built_in("karate", None).g, kind, torch.device("cpu"), dtype)
    types = set()
    for layer in training._model.children():
        layer.register_forward_hook(lambda layer, inputs, output: types.add(output.dtype))
    before = training_loss(training)
    for _ in range(60):
        training.run_epoch()
    assert training_loss(training) < before / 2
    assert training.accuracy(training.best_logits(), "test") > 0.8
    assert types == {dtype}


@pytest.mark.parametrize("kind", ["gcn", "sage", "gat"])
def test_a_fanout_trains_on_sampled_blocks(run, kind):
    status, out, _ = run("train", "--model", kind, "--fanout=3", "--epochs=60")
    assert status == 0
    assert accuracy(out) > 80

    training = Training(
        tasks.built_in("karate", None).g, kind, torch.device("cpu"), torch.float32, 3
    )
    graphs = []
    training._model.first.register_forward_hook(lambda layer, args, _: graphs.append(args[0]))
    training.run_epoch()
    assert (graphs[0].is_block, graphs[0].in_degrees().max()) == (True, 3)


def test_cora_trains_and_the_seed_decides_the_result(run, data_dir):
    def train(seed):
        return run("train", "--dataset=cora", "--data-dir", data_dir, "--epochs=30", "--seed", seed)

    first, again, other = (accuracy(train(seed)[1]) for seed in (0, 0, 1))
    assert first == again != other
    assert min(first, other) > 50


def test_missing_data_is_explained(run, tmp_path):
    status, out, err = run("train", "--dataset", "citeseer", "--data-dir", tmp_path)
    assert (status, out) == (2, "")
    assert "ind.citeseer.graph" in err.splitlines()[-1]
    assert str(tmp_path / "citeseer") in err.splitlines()[-1]
