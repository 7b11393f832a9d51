"""What the columns of a table of nodes become."""

from pathlib import Path

import numpy as np
import pytest

from edgewise.cli.nodes.tables import read_problem
from edgewise.cli.settings import Settings
from edgewise.cli.splits import random_split


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    """Gives the problem that columns make, and what was printed. The last six rows only test."""
    monkeypatch.chdir(tmp_path)

    def problem(edges="a,b\n", options=None, **columns):
        count = len(next(iter(columns.values())))
        table = {
            "id": [f"n{i}" for i in range(count)],
            "y": [i % 2 for i in range(count)],
        } | columns
        rows = [table, *zip(*table.values(), strict=True)]
        Path("n.csv").write_text(
            "".join(",".join(f'"{c}"' for c in r) + "\n" for r in rows), "utf-8"
        )
        Path("e.csv").write_text(edges)
        settings = Settings(edges=["e.csv"], nodes=["n.csv"], **{"label": ["y"]} | (options or {}))
        return read_problem(settings)[0], capsys.readouterr().out

    return problem


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("1 3 1 3 1 3", {}, [[-1], [1]] * 3),
        ("$1 $3 1% 3€ 1 3", {}, [[-1], [1]] * 3),
        ("1.5 3.5 NA 1.5 3.5 ?", {}, [[-1, 0], [1, 0], [0, 1]] * 2),
        ("1,5 3,5 NA 1,5 3,5 ?", {"decimal": ","}, [[-1, 0], [1, 0], [0, 1]] * 2),
        ("false TRUE NA False True NA", {}, [[-1, 0], [1, 0], [0, 1]] * 2),
        ("[0,5] [2,3] [0,5] [2,3] [0,5] [2,3]", {}, [[-1, 1], [1, -1]] * 3),
        ("2020-01-01 2021-03-04 " * 3, {}, [[-1], [1]] * 3),
        ("NA EU NA EU NA AS", {}, [[1, 0], [0, 1], [1, 0], [0, 1], [1, 0], [0, 0]]),
        ("01 1 01 1.0 01 1", {"categorical": ["X"]}, [[1, 0], [0, 1]] * 3),
        ("1 3 1 3 1 3", {"ignore": ["x"]}, [[]] * 6),
        ("al bo cy di ed flo", {}, [[]] * 6),
        ("2 2 2 2 2 2", {}, [[]] * 6),
        ("\u00e9 e\u0301 a \u00e9 e\u0301 a", {}, [[1, 0], [1, 0], [0, 1]] * 2),
    ],
)
def test_columns_become_features(read, cells, options, expected):
    cells = cells.split()
    problem, _ = read(options=options, x=cells + cells[:2], split=["train"] * 6 + ["val", "test"])
    assert problem.graph.dense[:6].tolist() == expected
    assert problem.graph.words.nnz == 0


def test_a_telephone_number_is_no_vector(read):
    problem, _ = read(x=[f"555 123-456{i}" for i in range(10)])
    assert (problem.graph.dense.size, problem.graph.words.nnz) == (0, 0)


def test_accents_may_be_apart_in_labels_and_names(read):
    options = {"ignore": ["\u00e2ge"], "unlabelled": ["u\u0308"]}
    columns = {"y": ["\u00e9", "e\u0301", "a", "\u00fc"] * 3, "a\u0302ge": range(12)}
    problem, _ = read(options=options, **columns)
    assert (problem.target.names, problem.graph.dense.size) == (["a", "\u00e9"], 0)


def test_nodes_that_only_edges_name_can_be_added(read):
    options, split = {"add_nodes": True, "directed": True}, ["train"] * 3 + ["val"] * 3
    problem, _ = read("to,from\nn0,new\n", options, x=[1, 3, ""] * 2, split=split)
    assert (problem.graph.ids[""][6], problem.graph.merged[0, 6]) == ("new", 1)
    assert (problem.graph.dense[6].tolist(), np.isnan(problem.y[6]).all()) == ([0, 1], True)


@pytest.mark.parametrize(
    ("labels", "unlabelled", "classes"),
    [
        ("1 01 NA", [], ["01", "1"]),
        ("1.0 1 0.0", [], ["0.0", "1"]),
        ("1 2 -1.0", ["-1"], ["1", "2"]),
        ("a b NA", [], ["NA", "a", "b"]),
        ("a b x", ["x"], ["a", "b"]),
    ],
)
def test_what_counts_as_a_class(read, labels, unlabelled, classes):
    assert read(options={"unlabelled": unlabelled}, y=labels.split() * 3)[0].target.names == classes


def test_doubtful_classes_are_pointed_out(read):
    _, notes = read(y=["red", "Red.", "n/a", "a|b"] * 3)
    assert "'Red.' and 'red' differ in spelling" in notes
    assert "'n/a' is a class" in notes
    assert "--multilabel" in notes


def test_each_class_is_split_alike():
    labels = np.array([0] * 10 + [1] * 5 + [2, -1])
    first, other = (random_split(labels >= 0, seed, labels) for seed in (0, 1))
    counts = [np.bincount(labels[mask], minlength=3).tolist() for mask in first]
    assert counts == [[6, 3, 1], [2, 1, 0], [2, 1, 0]]
    assert not np.array_equal(first.test, other.test)
