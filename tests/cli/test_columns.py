"""What the columns of a table of nodes become."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from edgewise.cli.nodes.tables import read_problem
from edgewise.cli.settings import Settings
from edgewise.cli.splits import random_split
from edgewise.errors import DGLError


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    """Gives the problem that columns make, and what was printed."""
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


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-04 06:00", "2024-01-18"],
        ["2024/01/04 06:00", "2024/01/18"],
        ["1/4/2024 6:00", "1/18/2024"],
        ["1/4/2024 6:00:00 AM", "1/18/24 12:00 AM"],
        ["4-Jan-24 06:00", "January 18, 2024"],
        ["04.01.2024 06:00:00", "18.01.2024"],
    ],
)
def test_a_date_gives_its_age_its_hour_and_its_weekday(read, cells):
    """Both days are Thursdays, as the first of 1970 was."""
    problem, _ = read(x=cells * 4, split=["train"] * 6 + ["val", "test"])
    angle = 2 * np.pi / 28
    expected = [[-1, 1, np.sin(angle), 0, np.cos(angle)], [1, 0, 0, 1, 1]]
    np.testing.assert_allclose(problem.graph.dense, expected * 4, atol=1e-6)


def test_a_date_that_is_mostly_the_first_of_1970_is_a_date(read):
    assert "'x' (date)" in read(x=["1970-01-01", "1970-01-01", "2024-03-05"] * 10)[1]


def test_dates_that_may_be_read_either_way_are_no_quantity(read):
    assert "'x' (2 categories)" in read(x=["1/4/2024", "1/5/2024"] * 10, y=[0, 0, 1, 1] * 5)[1]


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


COUNT = 120
RANDOM = random.Random(0)
CLASSES = RANDOM.choices("abc", k=COUNT)
AMOUNTS = [round(RANDOM.uniform(1, 99), 3) for _ in range(COUNT)]
PARTS = ["train", "train", "train", "val", "test"] * (COUNT // 5)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("status", [{"a": "x", "b": "y", "c": "z"}[c] for c in CLASSES], "a copy"),
        ("code", [ord(c) * 1.5 for c in CLASSES], "a copy"),
        ("is_b", [c == "b" for c in CLASSES], "a copy"),
        ("older", ["b" if CLASSES[0] == "a" else "a", *CLASSES[1:]], "a copy"),
        ("partial", [c if i % 3 else "" for i, c in enumerate(CLASSES)], "a copy"),
        (
            "closed",
            [x if c == "a" else "" for c, x in zip(CLASSES, AMOUNTS, strict=True)],
            "a copy",
        ),
        ("row", range(1000, 1000 + 7 * COUNT, 7), "an identifier"),
        ("accountId", RANDOM.sample(range(10**9), COUNT), "an identifier"),
        ("ticket", [f"{c}-{i}" for i, c in enumerate(CLASSES)], "an identifier"),
        ("fold", [i % 5 for i in range(COUNT)], "a split"),
    ],
)
def test_a_leak_is_left_out_unless_it_is_kept(read, name, cells, reason):
    problem, notes = read(y=CLASSES, **{name: cells})
    assert (problem.graph.dense.size, problem.graph.words.nnz) == (0, 0)
    assert re.search(f"No feature, being {reason}.*'{name}'", notes)
    assert f"Features: '{name}'" in read(options={"keep": [name]}, y=CLASSES, **{name: cells})[1]


def test_a_quantity_in_other_units_is_a_copy_but_a_good_predictor_is_none(read):
    logarithm, near = np.log(AMOUNTS).round(2), [x + RANDOM.gauss(0, 0.3) for x in AMOUNTS]
    _, notes = read(options={"regression": True}, y=AMOUNTS, logarithm=logarithm, near=near)
    assert re.search("Features: 'near' .number.\n.*a copy.*'logarithm'\nNote: 'near'", notes)


def test_a_finer_class_is_pointed_out_and_a_label_given_by_place_is_no_feature(read):
    finer = [f"{c}{i % 2}" for i, c in enumerate(CLASSES)]
    _, notes = read(options={"label": ["2"]}, y=CLASSES, finer=finer)
    assert "Features: 'finer' (6 categories)\nNote: 'finer' alone tells the label" in notes


def test_a_label_within_a_text_or_a_vector_is_pointed_out(read):
    y = ["fraud", "fine"] * 30
    _, notes = read(
        y=y,
        remark=[f"closed as {label} on day {i}" for i, label in enumerate(y)],
        vector=[f"[{i / 7}, {i % 2}]" for i in range(60)],
        story=[f"opened {'early' if i % 3 else 'late'} on day {i}" for i in range(60)],
    )
    assert sorted(re.findall("'(.*)' alone tells the label", notes)) == ["remark", "vector"]


@pytest.mark.parametrize(
    ("words", "sizes"),
    [("train train dev eval", [10, 5, 5]), ("train train eval test", [10, 5, 5])],
)
def test_eval_is_the_test_unless_there_is_one(read, words, sizes):
    split = read(subset=words.split() * 5)[0].split
    assert [part.sum() for part in split] == sizes
    assert split.test[3::4].all()


def test_held_out_rows_do_not_change_how_the_others_are_encoded(read):
    def encoded(amount, text):
        held = [part != "train" for part in PARTS]
        amounts = np.where(held, amount, np.array(AMOUNTS) ** 6)
        texts = np.where(held, text, [f"word{i % 70} word{i % 3}" for i in range(COUNT)])
        graph = read(y=CLASSES, split=PARTS, amount=amounts, text=texts)[0].graph
        return np.hstack([graph.dense, graph.words.toarray()])[~np.array(held)]

    np.testing.assert_array_equal(encoded(1, "word1"), encoded(1e15, "other words"))


def test_lists_of_codes_are_words_and_repeated_ids_are_categories(read):
    lists = [" ".join(map(str, RANDOM.sample(range(30), 1 + i % 6))) for i in range(COUNT)]
    _, notes = read(y=CLASSES, words=lists, shop_id=[i % 7 for i in range(COUNT)])
    assert "'words' (text, 30 terms), 'shop_id' (7 categories)" in notes


def test_a_bag_of_words_is_not_standardised(read):
    bag = np.random.default_rng(0).random((150, COUNT)) < 0.05
    problem, notes = read(y=CLASSES, **{f"w{i}": word.astype(int) for i, word in enumerate(bag)})
    assert "'w0' to 'w149' (150 counts)" in notes
    np.testing.assert_array_equal(problem.graph.words.toarray() > 0, bag.T)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"s": ["Train", "TRAINING", " train_set", "Valid", "Testing", "other"]}, {"split": "s"}),
        ({"s": ["train", "tr", "train", "dev", "test", ""]}, {}),
        ({"train_mask": [1, 1, 1, 0, 0, 0], "val_mask": "000100", "test_mask": "000010"}, {}),
    ],
)
def test_the_table_s_split_is_followed(read, columns, options):
    problem, notes = read(options=options, **{name: [*v] * 2 for name, v in columns.items()})
    assert problem.split.names().tolist() == ["train", "train", "train", "val", "test", ""] * 2
    assert "Features: none" in notes


def test_validation_rows_come_from_the_training_rows_if_the_table_has_none(read):
    split = read(y=CLASSES, s=["train", "train", "test"] * 40)[0].split
    assert split.test.tolist() == [False, False, True] * 40
    assert split.val.sum() in range(15, 19)
    assert (np.sum(split, 0) == 1).all()


def test_two_splits_or_an_unknown_spelling_are_refused(read):
    with pytest.raises(DGLError, match=r"'a', 'b' each hold a split.*--split"):
        read(a=PARTS, b=PARTS[::-1])
    with pytest.raises(DGLError, match=r"train, val or test, and holds '0', '1'"):
        read(options={"split": "a"}, a=[0, 1] * 5)
    assert (
        "No feature, being a split (see --keep): 'b'"
        in read(options={"split": "a"}, a=PARTS, b=PARTS[::-1])[1]
    )
