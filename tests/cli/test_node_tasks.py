"""What can be learnt about nodes, and what a run leaves behind."""

import io
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score

from edgewise.cli import results

COUNT = 300
RANDOM = np.random.default_rng(0)
IDS = np.array([f"customer{i:03}" for i in range(COUNT)])
X = RANDOM.normal(size=COUNT).round(3)
SRC, DST = RANDOM.integers(COUNT, size=(2, 2 * COUNT))
SIGN = np.where(X + 0.3 * RANDOM.normal(size=COUNT) > 0, "up", "down")
TABLES = "--edges=e.csv", "--nodes=n.csv"


@pytest.fixture
def train(run, tmp_path, monkeypatch):
    """Writes the columns of nodes, trains, and gives the metrics and the predictions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "_draw_curve", lambda path, history: None)
    write("e.csv", src=IDS[SRC], dst=IDS[DST])

    def command(*options, tables=TABLES, **columns):
        if columns:
            write("n.csv", id=IDS, **columns)
        labels = [] if any("--label" in option for option in options) else ["--label=y"]
        status, _, err = run("train", *tables, *labels, "--out=run", *options)
        assert status == 0, err
        return json.loads(Path("run/metrics.json").read_text()), pd.read_csv("run/predictions.csv")

    return command


def write(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


def assert_predict_repeats(run, trained, *tables):
    status, out, err = run("predict", "run", *(tables or TABLES))
    assert (status, err) == (0, "")
    again = pd.read_csv(io.StringIO(out))
    pd.testing.assert_frame_equal(again, trained[again.columns], atol=1e-4)


def around(values, weights=1):
    """The weighted sum over each node's neighbours."""
    adjacency = np.zeros((COUNT, COUNT))
    np.add.at(adjacency, (DST, SRC), weights * (SRC != DST))
    return np.maximum(adjacency, adjacency.T) @ values


def test_numbers_are_learnt_on_their_own_scale(run, train):
    y = 1e9 + 1e3 * (X + around(X))
    metrics, rows = train(
        "--regression", "--epochs=5", x=X, y=np.where(np.arange(COUNT) < 9, np.nan, y)
    )
    errors = (rows.prediction - y)[rows.split == "test"]
    assert metrics["test_rmse"] == pytest.approx(np.sqrt((errors**2).mean()), rel=1e-3)
    assert metrics["test_rmse"] < 0.1 * metrics["baseline_test_rmse"]
    assert np.abs(rows.prediction - y)[:9].mean() < 300
    assert_predict_repeats(run, rows)


def test_an_exact_sum_of_the_neighbours_is_found_exactly(run, train):
    metrics, rows = train("--regression", "--model=linear", x=X, y=X + around(X))
    assert metrics["test_rmse"] < 0.01 * metrics["baseline_test_rmse"]
    assert_predict_repeats(run, rows)


def test_several_numbers(run, train):
    options = "--regression", "--label=a", "--label=b", "--model=linear"
    metrics, rows = train(
        *options, x=X, a=X + around(X), b=np.where(X > 1, np.nan, 1e4 * around(X))
    )
    assert [*rows] == ["id", "prediction_a", "prediction_b", "label_a", "label_b", "split"]
    assert min(scores["r2"] for scores in metrics["test_labels"].values()) > 0.9
    assert run("train", "--config=run/settings.yaml", "--out=again")[0] == 0
    for _ in range(2):
        assert run("predict", "again", *TABLES, "--out=p.csv")[0] == 0
    np.testing.assert_allclose(pd.read_csv("p.csv").prediction_a, rows.prediction_a, atol=1e-4)


def test_a_rare_class_is_found_and_ranked(run, train):
    risk = X + 0.1 * RANDOM.normal(size=COUNT)
    metrics, rows = train("--epochs=5", x=X, y=(risk > np.quantile(risk, 0.95)).astype(int))
    tested = rows[rows.split == "test"]
    assert metrics["test_auc"] == pytest.approx(roc_auc_score(tested.label, tested.p_1), abs=1e-3)
    precision = average_precision_score(tested.label, tested.p_1)
    assert metrics["test_average_precision"] == pytest.approx(precision, abs=1e-3)
    assert (metrics["test_auc"] > 0.9, metrics["baseline_test_auc"]) == (True, 0.5)
    assert metrics["test_classes"]["1"]["recall"] > 0.5
    assert (rows.prediction == (rows.p_1 > metrics["threshold"])).all()
    assert_predict_repeats(run, rows)


def test_several_labels_as_columns_or_as_lists(run, train):
    noisy = X + 0.1 * RANDOM.normal(size=COUNT)
    holds = pd.DataFrame({"high": noisy > 0, "near": around(X) > 0})
    options = "--model=linear", "--label=high", "--label=near"
    metrics, rows = train(*options, x=X, **holds)
    assert [*rows] == ["id", "prediction", "label", "split", "p_high", "p_near"]
    assert metrics["test_micro_f1"] > 0.85
    assert_predict_repeats(run, rows)
    lists = [str([*holds.columns[row]]) for row in holds.to_numpy()]
    pd.testing.assert_frame_equal(train("--model=linear", "--multilabel", x=X, y=lists)[1], rows)


@pytest.mark.parametrize("options", [["--model=linear"], ["--model=sage", "--epochs=40"]])
def test_weights_say_which_edges_matter(run, train, options):
    weights = np.where(np.arange(len(SRC)) % 2, 1000, 1)
    write("e.csv", strength=weights, src=IDS[SRC], dst=IDS[DST])
    y = around(X, weights) / around(np.ones(COUNT), weights).clip(1)
    metrics, rows = train("--regression", "--weight=strength", *options, x=X, y=y)
    assert metrics["test_r2"] > 0.8
    assert_predict_repeats(run, rows)
    assert train("--regression", *options)[0]["test_r2"] < 0.6


def test_relations_are_told_apart(run, train):
    sign = np.where(np.arange(len(SRC)) % 2, 1, -1)
    write("e.csv", src=IDS[SRC], kind=sign, dst=IDS[DST])
    y = around(X, sign > 0) - around(X, sign < 0)
    metrics, rows = train("--regression", "--relation=kind", "--model=linear", x=X, y=y)
    assert metrics["test_r2"] > 0.9
    assert_predict_repeats(run, rows)
    write("e.csv", src=IDS[SRC], kind=0, dst=IDS[DST])
    assert "did not learn the relation '0'" in run("predict", "run", *TABLES)[2]


@pytest.mark.parametrize("options", [["--epochs=5"], ["--model=sage", "--fanout=3", "--epochs=25"]])
def test_a_typed_graph_keeps_equal_ids_apart(run, train, options):
    """A user's class is their shop's size. Cards have no table, and columns are in any order."""
    users, shop = np.arange(COUNT), RANDOM.integers(100, size=COUNT)
    write("users.csv", user_id=users, y=np.where(X[shop] > 0, "big", "small"))
    write("shops.csv", size=X[:100], shop_id=range(100))
    write("visits.csv", shop_id=shop, user_id=users)
    write("cards.csv", a=users, b=SRC[:COUNT] % 20)
    nodes = "--nodes=shop=shops.csv", "--nodes=user=users.csv"
    tables = *nodes, "--edges=user:shop=visits.csv", "--edges=user:has:card=cards.csv"
    metrics, rows = train(*options, "--embeddings=run/vectors.csv", "--width=16", tables=tables)
    assert metrics["test_auc"] > 0.95
    vectors = pd.read_csv("run/vectors.csv")
    assert vectors.type.value_counts().to_dict() == {"user": COUNT, "shop": 100, "card": 20}
    assert [*vectors][2:] == [f"e{i}" for i in range(16)]
    assert_predict_repeats(run, rows, *tables[::-1])
    assert "--edges user:has:card=FILE" in run("predict", "run", *tables[:3])[2]


def test_the_model_holds_nothing_of_the_training_data(run, train):
    """Nor do the test labels reach any prediction."""
    parts = np.resize(["train", "train", "train", "val", "test"], COUNT)
    columns = {"x": X, "referrer": IDS[SRC[:COUNT] % 9], "split": parts}
    _, rows = train("--model=linear", y=SIGN, **columns)
    with np.load("run/model.npz", allow_pickle=False) as model:
        assert not any(b"customer" in array.tobytes() for array in model.values())
        assert not any({COUNT, 180} & {*array.shape} for array in model.values())

    Path("shared").mkdir()
    shutil.copy("run/model.npz", "shared")
    status, out, err = run("predict", "shared/model.npz", *TABLES)
    assert (status, "Without training_data.npz" in err) == (0, True)
    assert (pd.read_csv(io.StringIO(out)).prediction == SIGN).mean() > 0.8
    train("--model=linear", "--ignore=referrer")
    shutil.copy("run/training_data.npz", "shared")
    assert "belongs to another model" in run("predict", "shared", *TABLES)[2]

    first = train("--epochs=3")[1]
    other = train("--epochs=3", y=np.where(parts == "test", "up", SIGN), **columns)[1]
    assert first.p_up.equals(other.p_up) and not first.label.equals(other.label)
    assert rows.split.tolist() == parts.tolist()


@pytest.mark.parametrize("model", ["linear", "propagation", "spectral", "trees"])
def test_a_grown_and_shuffled_graph_keeps_its_labels(run, train, model):
    side = np.arange(COUNT) % 2
    write("e.csv", src=IDS[SRC], dst=IDS[DST - DST % 2 + side[SRC]])
    _, rows = train(f"--model={model}", y=side)
    edges = pd.read_csv("e.csv").sample(frac=1, random_state=0)
    write("more.csv", src=[*["new"] * 4, *edges.src], dst=[*IDS[1:9:2], *edges.dst])
    found = pd.read_csv(io.StringIO(run("predict", "run", "--edges=more.csv")[1]), index_col="id")
    assert found.prediction["new"] == 1
    assert (found.prediction == rows.set_index("id").prediction.reindex(found.index)).mean() > 0.95


def test_time_runs_out(train):
    metrics, _ = train("--minutes=1e-9", x=X, y=SIGN)
    assert [*metrics["val_losses"]] == ["propagation"]
    assert train("--minutes=1e-9", "--model=gcn")[0]["epochs"] == 1


def test_a_yaml_file_gives_flags_and_a_run_repeats_from_its_own(run, train):
    Path("c.yaml").write_text("model: gcn\ndepth: 3\nwidth: 5\nrate: 1e-2\nepochs: 9\nignore: no\n")
    metrics, rows = train("--config=c.yaml", "--epochs=2", x=X, y=SIGN, no=X)
    assert metrics["epochs"] == 2
    settings = yaml.safe_load(Path("run/settings.yaml").read_text())
    assert [settings[key] for key in ("depth", "rate", "ignore")] == [3, 0.01, ["no"]]
    with np.load("run/model.npz") as model:
        assert {model[key].shape for key in model if key.endswith("layers.2.weight")} == {(5, 2)}
    assert run("train", "--config=run/settings.yaml", "--out=run")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("run/predictions.csv"), rows)


def test_a_run_s_script_repeats_it_and_may_be_changed(run, train, monkeypatch, capsys):
    def execute(*arguments):
        monkeypatch.setattr("sys.argv", ["s.py", *arguments])
        runpy.run_path("s.py", run_name="__main__")

    _, rows = train("--epochs=3", x=X, y=SIGN)
    assert run("script", "run", "--out=s.py")[0] == 0
    assert "overwrite" in run("script", "run", "--out=s.py")[2]
    execute()
    pd.testing.assert_frame_equal(pd.read_csv("run-script/predictions.csv"), rows)
    assert run("predict", "run-script", *TABLES)[0] == 0

    source = Path("s.py").read_text().replace("F.relu(", "F.tanh(")
    Path("s.py").write_text(source.replace("epochs=3,", "epochs=3, model='gcn',"))
    execute()
    changed = pd.read_csv("run-script/predictions.csv")
    assert not changed.p_up.equals(train("--epochs=3", "--model=gcn")[1].p_up)
    assert "python s.py predict" in run("predict", "run-script", *TABLES)[2]
    with pytest.raises(SystemExit, match="0"):
        execute("predict", "run-script", *TABLES, "--out=p.csv")
    np.testing.assert_allclose(pd.read_csv("p.csv").p_up, changed.p_up, atol=1e-5)


def test_outputs_follow_their_suffixes_and_spare_other_files(run, train):
    for _ in range(2):
        _, rows = train("--model=gcn", "--epochs=1", "--embeddings=v.jsonl", x=X, y=SIGN)
        assert run("predict", "run", *TABLES, "--out=p.parquet")[0] == 0
    assert pd.read_json("v.jsonl", lines=True).shape == (COUNT, 65)
    assert pd.read_parquet("p.parquet").prediction.tolist() == rows.prediction.tolist()
    rows[["id", "prediction", "confidence"]].assign(checked="yes").to_csv("mine.csv", index=False)
    write("scores.csv", id=IDS, score=X, p_value=X)
    for name in ("mine.csv", "scores.csv"):
        assert "overwrite" in run("predict", "run", *TABLES, f"--out={name}")[2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--bipartite"], "--bipartite would have no effect"),
        (["--top=3", "--time=t"], "--time, --top would have no effect"),
        (["--model=trees", "--depth=3"], "--depth would have no effect"),
        (["--rate=nan"], "above 0"),
        (["--dropout=1"], "below 1"),
        (["--regression"], "in the column 'y' is not a number"),
        (["--label=x"], "is not 1 or 0"),
        (["--split=y"], "--split names the ids or a label"),
        (["--text=nothing"], "no column 'nothing'"),
        (["--weight=minus"], "row 2: the weight is negative"),
        (["--nodes=n.csv"], "TYPE=FILE"),
        (["--edges=a=e.csv"], "SOURCE:TARGET=FILE"),
        (["--embeddings=n.csv"], "overwrite the input"),
        (["--embeddings=notes.csv"], "which train did not write"),
        (["--embeddings=v.npy"], "tables are written as"),
        (["--embeddings=run/model.npz"], "tables are written as"),
        (["--embeddings=run/predictions.csv"], "run/embeddings.csv"),
        (["--config=notes.csv"], "'depth: 3'"),
        (["--config=unknown.yaml"], "'layers' is no setting"),
        (["--config=twice.yaml"], "has 'ignore' twice"),
        (["--config=wrong.yaml"], "--depth"),
    ],
)
def test_what_cannot_be_honoured_is_refused(run, train, options, words):
    write("n.csv", id=IDS, x=X, y=SIGN)
    write("e.csv", src=IDS[SRC], dst=IDS[DST], minus=-1)
    write("notes.csv", mine=[1])
    Path("unknown.yaml").write_text("layers: 3")
    Path("twice.yaml").write_text("ignore: x\nignore: y")
    Path("wrong.yaml").write_text("depth: 0")
    status, _, err = run("train", *TABLES, "--label=y", "--out=run", *options)
    assert (status, words in err, Path("run").exists()) == (2, True, False), err
