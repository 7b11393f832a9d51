"""`train` and `predict` on users' tables."""

import csv
import io
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from edgewise.cli import results

FIXTURES = Path(__file__).with_name("fixtures")
IDS = ["007", "7", "NA", "=1+1", "Zoë, M.", "-5", *(f"n{i}" for i in range(6, 90))]
DRAW_CURVE = results._draw_curve  # slow, so only one test draws
CLASSES = ["red", "@blue"]


def write(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def correct(rows):
    return np.mean([row["prediction"].lstrip("'") == CLASSES[i % 2] for i, row in enumerate(rows)])


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Writes two classes, which show in the edges if `alike`. Every ninth node has no label."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "_draw_curve", lambda path, history: None)

    def make(alike=True, seed=0, **columns):
        rng = random.Random(seed)
        ends = [
            (i, rng.choice(range(i % 2, 90, 2) if alike else range(90))) for i in [*range(90)] * 3
        ]
        write("e.csv", [("source", "target"), *((IDS[u], IDS[v]) for u, v in ends)])
        labels = ["" if i % 9 == 8 else CLASSES[i % 2] for i in range(90)]
        values = ([column(i) for i in range(90)] for column in columns.values())
        write("n.csv", [("id", "kind", *columns), *zip(IDS, labels, *values, strict=True)])
        return "train", "--edges=e.csv", "--nodes=n.csv", "--label=kind", "--epochs=25"

    return make


def nodes_with(*cells):
    return "id,y,x\n" + "".join(f'n{i},{i % 2},"{cell}"\n' for i, cell in enumerate(cells))


def test_a_graph_without_features_is_learnt_and_everything_is_written(run, tables, monkeypatch):
    command = tables()
    with monkeypatch.context() as patch:
        patch.setattr(results, "_draw_curve", DRAW_CURVE)
        status, out, _ = run(*command, "--out=a/run")
    assert (status, "Features: none" in out) == (0, True)
    assert Path("a/run/learning_curve.png").read_bytes().startswith(b"\x89PNG")

    rows = rows_of(Path("a/run/predictions.csv").read_text("utf-8"))
    assert [row["id"] for row in rows] == [name.replace("=", "'=") for name in IDS]
    assert {row["prediction"] for row in rows} == {"red", "'@blue"}
    assert [row["split"] == row["label"] == "" for row in rows] == [i % 9 == 8 for i in range(90)]
    assert correct(rows) > 0.95
    tested = [row["prediction"] == row["label"] for row in rows if row["split"] == "test"]
    metrics = json.loads(Path("a/run/metrics.json").read_text())
    assert (metrics["test_accuracy"], metrics["nodes"]["test"]) == (np.mean(tested), len(tested))

    again = rows_of(run("predict", "a/run", "--edges=e.csv", "--nodes=n.csv")[1])
    assert again == [{key: row[key] for key in again[0]} for row in rows]
    assert [*rows[0]] == ["id", "prediction", "confidence", "label", "split", "p_@blue", "p_red"]
    assert run("predict", "a/run/model.npz", "--edges=e.csv", "--out=p.csv")[0] == 0
    by_id = {row["id"]: row["prediction"] for row in rows_of(Path("p.csv").read_text("utf-8"))}
    assert by_id == {row["id"]: row["prediction"] for row in rows}
    assert "overwrite" in run("predict", "a/run", "--edges=e.csv", "--out=e.csv")[2]

    tables(seed=1)
    assert "not those of the training graph" in run("predict", "a/run", "--edges=e.csv")[2]


@pytest.mark.parametrize(
    "options", [["--model=gcn"], ["--model=gat"], ["--model=sage", "--fanout=4", "--directed"]]
)
def test_other_ways_to_train(run, tables, options):
    assert run(*tables(), *options, "--out=run")[0] == 0
    assert correct(rows_of(run("predict", "run", "--edges=e.csv", "--nodes=n.csv")[1])) > 0.85


def test_features_carry_over_to_another_graph(run, tables):
    columns = {
        "size": lambda i: "" if i % 7 == 0 else 1e6 + i % 2,
        "zone": lambda i: "NE"[i % 2] + "A",
    }
    assert run(*tables(alike=False, **columns), "--keep=size", "--keep=zone", "--out=run")[0] == 0
    tables(alike=False, seed=1, zone=columns["zone"], extra=str, size=columns["size"])
    status, out, err = run("predict", "run", "--edges=e.csv", "--nodes=n.csv")
    assert (status, "its labels cannot help" in err) == (0, True)
    assert correct(rows_of(out)) > 0.95

    assert "needs --nodes" in run("predict", "run", "--edges=e.csv")[2]
    tables(size=str)
    assert "no column 'zone'" in run("predict", "run", "--edges=e.csv", "--nodes=n.csv")[2]
    tables(size=lambda i: "big", zone=str)
    assert "row 2: 'big'" in run("predict", "run", "--edges=e.csv", "--nodes=n.csv")[2]


def test_stored_labels_find_ids_whose_accents_are_apart(run, tables):
    def save(letter):
        for name, text in texts.items():
            Path(name).write_text(re.sub(r"\bn(?=\d)", letter, text), "utf-8")

    def confidences():
        return [row["confidence"] for row in rows_of(run("predict", "run", "--edges=e.csv")[1])]

    command = tables()
    texts = {name: Path(name).read_text("utf-8") for name in ("e.csv", "n.csv")}
    save("\u00f1")
    run(*command, "--epochs=2", "--out=run")
    before = confidences()
    save("n\u0303")
    assert (len(before), confidences()) == (90, before)


def test_a_graph_without_edges(run, tables):
    command = tables(size=lambda i: i % 2)
    Path("e.csv").write_text("source,target\n")
    assert run(*command, "--keep=size", "--out=run")[0] == 0
    assert correct(rows_of(run("predict", "run", "--edges=e.csv", "--nodes=n.csv")[1])) == 1


def test_no_label_leaks_and_training_stops_early(run, tables):
    _, out, _ = run(
        *tables(alike=False), "--model=sage", "--epochs=500", "--patience=5", "--out=run"
    )
    metrics = json.loads(Path("run/metrics.json").read_text())
    losses = [epoch["val_loss"] for epoch in metrics["history"]]
    assert len(losses) - 5 == metrics["best_epoch"] == np.argmin(losses) + 1
    assert "stopped early" in out
    assert min(losses) > 0.5


@pytest.mark.parametrize(
    ("nodes", "edges", "words"),
    [
        ("id,y\n7,a\n", "src,dst\n7,7\n7,007\n", "e.csv, row 3: '007' .* --add-nodes"),
        ("id,y\n7,a\n7,b\n", "", "n.csv, row 3: '7' .* above"),
        (",name,y\n0,a,b\n", "", "first column has no name"),
        ("y,name\n0,a\n", "", "taken for the ids"),
        ("id,z\n0,a\n", "", "no column 'y'"),
        ("id,y\n", "", "no nodes"),
        ("id,y\n0,a\n1,a\n", "a,b\n", "1 different label"),
        ("id,y\n0,1.5\n1,2.5\n", "a,b\n", "quantity"),
        ("id,y\n0,a\n", "only\n0\n", "two columns"),
        (nodes_with(1, 2, "3kg", 4, 5, 6), "a,b\n", "row 4: '3kg' .* --categorical"),
        (nodes_with(*["[1 2]", "[3 4]", "[5 6 7]"] * 2), "a,b\n", "row .* --ignore"),
        ("id,y\na,1\n", "id,one,other\n1,a,a\n", "row 2: '1' .* --src and --dst"),
        (nodes_with(*[1, "inf"] * 3), "a,b\n", "row 3: 'inf' .* infinite"),
        (nodes_with(*[1, "1e300"] * 3), "a,b\n", "row 3: .* too large"),
    ],
)
def test_bad_tables_are_explained_and_nothing_is_written(run, tables, nodes, edges, words):
    Path("n.csv").write_text(nodes)
    Path("e.csv").write_text(edges)
    status, _, err = run("train", "--edges=e.csv", "--nodes=n.csv", "--label=y", "--out=run")
    assert (status, bool(re.search(words, err))) == (2, True), err
    assert sorted(path.name for path in Path().iterdir()) == ["e.csv", "n.csv"]


def test_the_folder_is_replaced_whole_or_not_at_all(run, tables, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in Path().glob("**/*.*")}

    def fill_the_disk(path, history):
        raise OSError("No space left on device")

    command = *tables(), "--model=gcn", "--epochs=1", "--out=run"
    run(*command)
    first = contents()
    assert run(*command, "--seed=1")[0] == 0
    second = contents()
    assert first.keys() == second.keys()
    assert first != second

    monkeypatch.setattr(results, "_draw_curve", fill_the_disk)
    assert "No space" in run(*command)[2]
    assert contents() == second
    Path("run/notes.txt").touch()
    assert "holds 'notes.txt'" in run(*command)[2]


@pytest.mark.parametrize("version", ["version1", "version2"])
def test_a_stored_model_predicts_as_it_did(run, version):
    """That of version 2 blends every kind of model, on every kind of column."""
    folder = FIXTURES / version
    _, out, _ = run("predict", folder, "--edges", folder / "e.csv", "--nodes", folder / "n.csv")
    now, then = rows_of(out), rows_of((folder / "predictions.csv").read_text())
    assert [row["prediction"] for row in now] == [row["prediction"] for row in then]
    confidences = ([float(row["confidence"]) for row in rows] for rows in (now, then))
    np.testing.assert_allclose(*confidences, atol=2e-4)


def test_later_and_damaged_models_are_refused(run, tmp_path):
    np.savez(tmp_path / "model.npz", settings=np.frombuffer(b'{"version": 3}', np.uint8))
    assert "version 3" in run("predict", tmp_path, "--edges=e.csv")[2]
    whole = (FIXTURES / "version1" / "model.npz").read_bytes()
    for damaged in (whole[:-30], whole[:3000] + b"oops" + whole[3004:], b""):
        (tmp_path / "model.npz").write_bytes(damaged)
        assert "model.npz is damaged" in run("predict", tmp_path, "--edges=e.csv")[2]


def test_musae_facebook_is_learnt_from_its_edges(run, data_dir):
    edges, nodes = (data_dir / "musae_facebook" / f"facebook_{x}.csv" for x in ("edges", "target"))
    options = "--model=propagation", "--ignore=page_name"
    _, out, _ = run("train", "--edges", edges, "--nodes", nodes, "--label=page_type", *options)
    assert "22,470 nodes, 171,002 edges" in out
    assert float(re.search(r"accuracy: ([\d.]+)%", out)[1]) > 85
