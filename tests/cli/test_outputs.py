"""`--out` replaces only what the same command wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from edgewise.cli import results

TABLES = "--edges=e.csv", "--nodes=n.csv"
TRAIN = "train", *TABLES, "--label=y", "--model=gcn", "--epochs=1"


@pytest.fixture(autouse=True)
def trained(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "_draw_curve", lambda path, history: path.write_text("curve"))
    Path("e.csv").write_text("src,dst\n" + "".join(f"{i},{(i + 2) % 20}\n" for i in range(20)))
    Path("n.csv").write_text("id,y\n" + "".join(f"{i},{'ab'[i % 2]}\n" for i in range(20)))
    assert run(*TRAIN, "--out=run")[0] == 0


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(run, words, *command):
    before = contents()
    status, _, err = run(*command)
    assert (status, words in err) == (2, True), err
    assert contents() == before


@pytest.mark.parametrize("name", ["model.npz", "predictions.csv", "metrics.json"])
def test_train_keeps_a_file_that_was_changed(run, name):
    path = Path("run", name)
    if name == "metrics.json":
        path.write_text(json.dumps(json.loads(path.read_text()) | {"note": "mine"}))
    else:
        path.write_bytes(path.read_bytes().replace(b"a", b"b"))
    assert_refused(run, f"holds {name!r}", *TRAIN, "--out=run")


def test_train_keeps_a_folder_with_the_users_own_model(run):
    Path("own").mkdir()
    np.savez("own/model.npz", weights=np.ones(3))
    assert_refused(run, "holds 'model.npz'", *TRAIN, "--out=own")


def test_train_replaces_a_run_of_the_first_release(run):
    Path("old").mkdir()
    for name in ("model.npz", "predictions.csv"):
        shutil.copy(Path(__file__).with_name("fixtures") / "version1" / name, "old")
    metrics = json.loads(Path("run/metrics.json").read_text())
    del metrics["sha256"]
    Path("old/metrics.json").write_text(json.dumps(metrics))
    assert run(*TRAIN, "--out=old")[0] == 0
    assert Path("old/predictions.csv").read_text() == Path("run/predictions.csv").read_text()


@pytest.mark.parametrize("name", ["run/../run/predictions.csv", "soft", "hard"])
def test_train_keeps_its_input(run, name):
    Path("soft").symlink_to("run/predictions.csv")
    Path("hard").hardlink_to("run/predictions.csv")
    command = "train", "--edges=e.csv", f"--nodes={name}", "--label=label", "--out=run"
    assert_refused(run, "overwrite the input", *command)


def test_a_failed_run_leaves_no_folders(run):
    assert_refused(run, "no column 'z'", *TRAIN, "--label=z", "--out=a/b/run")


@pytest.mark.parametrize(
    "name", ["run/predictions.csv", "run/metrics.json", "run/model.npz", "soft", "hard", "mine.csv"]
)
def test_predict_keeps_what_it_did_not_write(run, name):
    Path("soft").symlink_to("e.csv")
    Path("hard").hardlink_to("n.csv")
    Path("mine.csv").write_text("id,prediction,confidence\n1,a,high\n")
    assert_refused(run, "overwrite", "predict", "run", *TABLES, f"--out={name}")


def test_predict_replaces_its_own_file_and_an_empty_one(run):
    Path("p.csv").touch()
    for _ in range(2):
        assert run("predict", "run", *TABLES, "--out=p.csv")[0] == 0
    assert len(Path("p.csv").read_text().splitlines()) == 21


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["train", "--data-dir=data"], "name a --dataset"),
        ([*TRAIN, "--categorical=id"], "no feature"),
        (["predict", "run", "--edges=e.csv", "--id=name"], "Give --nodes"),
        (["info", "run", "--src=a"], "for a table of edges"),
    ],
)
def test_an_option_without_effect_is_refused(run, command, words):
    assert_refused(run, words, *command)
