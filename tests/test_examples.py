"""The examples run as scripts and learn. examples/README.md has the full ten-seed runs."""

import re
import runpy
from pathlib import Path

import pytest

from edgewise.data import citation_graph

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("script", "dataset", "epochs", "at_least"),
    [
        ("gcn.py", "cora", 200, 79),
        ("gcn.py", "citeseer", 200, 67),
        ("gat.py", "cora", 60, 75),
        ("sage.py", "cora", 100, 75),
        ("sage_sampled.py", "pubmed", 10, 70),
        ("link_prediction.py", "cora", 1, 85),
    ],
)
def test_one_seed_learns(script, dataset, epochs, at_least, data_dir, monkeypatch, capsys):
    arguments = [f"--dataset={dataset}", f"--data-dir={data_dir}", f"--epochs={epochs}"]
    monkeypatch.setattr(citation_graph, "_PUBLISHER", "http:///")  # never download
    monkeypatch.setattr("sys.argv", [script, "--seeds=1", *arguments])
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    assert float(re.search(r"mean ([\d.]+)", capsys.readouterr().out)[1]) >= at_least
