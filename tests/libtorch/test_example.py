"""examples/cpp, as its user runs it."""

import os
import re
import runpy
import subprocess
from pathlib import Path

import pytest
import torch

import dgl

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def train_gcn(build):
    def run(*arguments, **environment):
        command = [build / "example/train_gcn", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        return done.returncode, done.stdout + done.stderr

    return run


def accuracy(result):
    assert result[0] == 0, result[1]
    return float(re.search(r"test accuracy ([\d.]+)", result[1])[1])


def test_it_learns_the_built_in_graph(train_gcn, device):
    assert accuracy(train_gcn(*["--device=cuda"] * (device.type == "cuda"))) > 85


def test_it_matches_python_on_cora(train_gcn, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(dgl.data.citation_graph, "_PUBLISHER", "http:///")  # never download
    monkeypatch.syspath_prepend(EXAMPLES)
    g = dgl.data.CoraGraphDataset(raw_dir=str(data_dir))[0]
    dgl.save_graphs(path := str(tmp_path / "cora.bin"), [g])
    example = runpy.run_path(str(EXAMPLES / "gcn.py"))
    torch.manual_seed(0)
    want = 100 * example["citation"].accuracy(g, example["train"](g, 7, 200), "test")
    # Both draw the same random numbers, so only rounding can part them.
    assert 79 <= accuracy(train_gcn(path)) == pytest.approx(want, abs=0.5)


def test_bad_input_gets_a_reason(train_gcn, tmp_path):
    dgl.save_graphs(bare := str(tmp_path / "bare.bin"), [dgl.rand_graph(3, 4)])
    for arguments, words in (
        ([bare], "no feature 'feat'"),
        ([tmp_path / "absent.bin"], "absent.bin"),
        (["--epochs=0"], "at least 1"),
        (["--fast"], "usage:"),
    ):
        status, output = train_gcn(*arguments)
        assert (status, words in output) == (2, True), output


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU-only libtorch")
def test_a_cpu_libtorch_is_told_from_a_dropped_cuda_library(train_gcn, tmp_path):
    status, output = train_gcn("--device=cuda")
    assert (status, "is a CPU-only build" in output) == (2, True), output

    for library in (Path(torch.__file__).parent / "lib").glob("*.so*"):
        (tmp_path / library.name).symlink_to(library)
    (tmp_path / "libtorch_cuda.so").touch()
    status, output = train_gcn("--device=cuda", LD_LIBRARY_PATH=str(tmp_path))
    assert (status, "the linker dropped libtorch_cuda.so" in output) == (2, True), output


def test_as_needed_keeps_the_library_that_loads_cuda(build):
    """The program uses no symbol of libtorch.so, which is what depends on libtorch_cuda.so."""
    needed = subprocess.check_output(["readelf", "-d", build / "example/train_gcn"], text=True)
    assert "[libtorch.so]" in needed
