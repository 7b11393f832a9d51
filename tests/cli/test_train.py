import re

import pytest
import torch

from edgewise import _core
from edgewise.cli.nodes.network import Network

NETWORKS = ["gcn", "sage", "gat", "residual"]


def accuracy(output):
    return float(re.search(r"Test accuracy: ([\d.]+)%", output)[1])


def test_the_default_needs_no_arguments(run):
    status, out, err = run("train")
    assert status == 0
    assert accuracy(out) > 80
    assert f"Kernel path: cpu ({_core.isa()})\n" in out
    assert "100%" in err


@pytest.fixture
def steps(monkeypatch):
    """The first graph and the outputs of each pass through a network in training."""
    seen, forward = [], Network.forward

    def watched(network, graphs, dense, words):
        outputs, states = forward(network, graphs, dense, words)
        if network.training:
            seen.append((graphs[0], outputs))
        return outputs, states

    monkeypatch.setattr(Network, "forward", watched)
    return seen


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("kind", NETWORKS)
def test_every_model_learns_in_every_type(run, steps, kind, dtype):
    status, out, _ = run("train", "--model", kind, "--dtype", dtype, "--epochs=60")
    assert (status, accuracy(out) > 80) == (0, True), out
    assert {outputs.dtype for _, outputs in steps} == {getattr(torch, dtype)}


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_fanout_trains_on_sampled_blocks(run, steps, kind):
    status, out, _ = run("train", "--model", kind, "--fanout=3", "--epochs=60")
    assert status == 0
    assert accuracy(out) > 80
    assert (steps[0][0].is_block, steps[0][0].in_degrees().max()) == (True, 3)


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
