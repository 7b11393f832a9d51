"""`--task graph` on tables and TU folders."""

import io
import json
import random
import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from edgewise.cli import results
from edgewise.cli.graphs import forests, kernel, structure, tables
from edgewise.cli.graphs.candidates import steady_blend
from edgewise.cli.graphs.collection import Problem
from edgewise.cli.settings import Settings
from edgewise.cli.splits import Split
from edgewise.cli.targets import Classes

TABLES = "--graphs=g.csv", "--nodes=n.csv", "--edges=e.csv"
TRAIN = "train", "--task=graph", *TABLES, "--label=shape", "--out=run"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Rings and chains, with their rows shuffled. `gold` counts a graph's nodes of that metal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "_draw_curve", lambda *_: None)
    monkeypatch.setattr(forests, "_MOST_TREES", 30)
    monkeypatch.setattr(kernel, "_DIRECTIONS", 256)
    rng, graphs, nodes, edges = random.Random(0), [], [], []
    for i in range(60):
        size = rng.randint(4, 9)
        metals = rng.choices(["gold", "tin"], k=size)
        graphs.append((f"secret{i}", ["chain", "ring"][i % 2], metals.count("gold")))
        nodes += [(f"secret{i}", j, metal) for j, metal in enumerate(metals)]
        edges += [(f"secret{i}", j, (j + 1) % size, rng.random()) for j in range(size - 1 + i % 2)]
    frames = {
        "g": pd.DataFrame(graphs, columns=["graph_id", "shape", "gold"]),
        "n": pd.DataFrame(nodes, columns=["graph_id", "node_id", "metal"]),
        "e": pd.DataFrame(edges, columns=["graph_id", "src", "dst", "length"]),
    }
    for name, frame in frames.items():
        (frame if name == "g" else frame.sample(frac=1, random_state=0)).to_csv(
            f"{name}.csv", index=False
        )
    return frames


def metrics():
    return json.loads(Path("run/metrics.json").read_text())


def predicted(run, *options):
    status, out, err = run("predict", "run", *options)
    assert status == 0, err
    return pd.read_csv(io.StringIO(out))


def test_classes_are_learnt_and_predicted_again(run, files):
    status, _, err = run(*TRAIN, "--ignore=gold", "--epochs=5", "--embeddings=vectors.csv")
    assert (status, metrics()["test_accuracy"]) == (0, 1), err
    trained = pd.read_csv("run/predictions.csv")
    assert trained["id"].tolist() == files["g"]["graph_id"].tolist()
    assert pd.read_csv("vectors.csv").shape == (60, 129)
    again = predicted(run, *TABLES[1:]).set_index("id").loc[trained["id"]]
    np.testing.assert_allclose(again["p_ring"], trained["p_ring"], atol=1e-5)
    assert b"secret" not in np.load("run/model.npz")["settings"].tobytes()
    assert b"secret" not in np.load("run/training_data.npz")["settings"].tobytes()
    assert "needs --nodes" in run("predict", "run", "--edges=e.csv")[2]


@pytest.mark.parametrize(
    "options", [["--model=forest"], ["--model=kernel"], ["--model=gin", "--epochs=40"]]
)
def test_each_model_learns_a_number_from_the_nodes(run, options):
    assert run(*TRAIN[:-2], "--label=gold", "--regression", "--out=run", *options)[0] == 0
    assert metrics()["test_rmse"] < 0.6 * metrics()["baseline_test_rmse"]


def test_a_sum_over_the_nodes_is_learnt_almost_exactly(run):
    assert run(*TRAIN[:-2], "--label=gold", "--regression", "--epochs=2", "--out=run")[0] == 0
    assert metrics()["blend"] == {"linear": pytest.approx(1)}
    assert metrics()["test_rmse"] < 0.05
    again = predicted(run, *TABLES)["prediction"]
    np.testing.assert_allclose(again, pd.read_csv("run/predictions.csv")["prediction"], atol=1e-4)


def test_test_labels_change_no_prediction(run, files):
    graphs = files["g"].assign(part=["train", "train", "train", "val", "test"] * 12)
    found = []
    for shapes in (graphs["shape"], graphs["shape"].mask(graphs["part"] == "test", "ring")):
        graphs.assign(shape=shapes).to_csv("g.csv", index=False)
        assert run(*TRAIN, "--split=part", "--epochs=2")[0] == 0
        found.append(pd.read_csv("run/predictions.csv")["p_ring"])
    assert found[0].equals(found[1])


@pytest.mark.parametrize("model", ["kernel", "forest", "linear"])
def test_validation_labels_are_learnt_but_do_not_help_their_own_rows(run, files, model):
    parts = np.array(["train", "train", "val", "val", "test"] * 12)
    y = files["g"]["gold"] + 100 * (parts == "val")
    files["g"][["graph_id"]].assign(y=y, split=parts).to_csv("g.csv", index=False)
    assert run(*TRAIN[:-2], "--label=y", "--regression", f"--model={model}", "--out=run")[0] == 0
    held_out = pd.read_csv("run/predictions.csv")["prediction"][parts == "val"]
    assert held_out.max() < 10
    assert metrics()["val_mae"] == pytest.approx((y - held_out).mean())
    np.testing.assert_allclose(predicted(run, *TABLES)["prediction"][parts == "val"], held_out)
    Path("run/training_data.npz").unlink()
    assert predicted(run, *TABLES)["prediction"][parts == "val"].mean() > 40


def test_a_copy_of_the_label_on_the_nodes_is_no_feature(run, files):
    files["n"].merge(files["g"][["graph_id", "shape"]]).to_csv("n.csv", index=False)
    assert "copy of the label (see --keep): 'shape'" in run(*TRAIN, "--model=kernel")[1]


def test_the_script_repeats_the_run(run):
    assert run(*TRAIN, "--epochs=1", "--model=gin")[0] == 0
    assert run("script", "run", "--out=s.py")[0] == 0
    runpy.run_path("s.py", run_name="__main__")
    assert Path("run-script/predictions.csv").read_text() == Path("run/predictions.csv").read_text()


def test_a_tu_folder(run, files):
    nodes = files["n"].assign(graph=pd.factorize(files["n"]["graph_id"])[0] + 1)
    first = nodes.reset_index().groupby("graph_id")["index"].min() + 1
    parts = {
        "A": files["e"][["src", "dst"]].add(files["e"]["graph_id"].map(first), axis=0),
        "graph_indicator": nodes["graph"],
        "node_labels": (nodes["metal"] == "gold").astype(int),
        "edge_attributes": files["e"][["length", "length"]],
        "graph_labels": files["g"]["shape"].map({"chain": -1, "ring": 1}),
        "graph_attributes": files["g"]["gold"],
    }
    Path("tu").mkdir()
    for part, table in parts.items():
        table.to_csv(f"tu/SET_{part}.txt", header=False, index=False)
    command = "train", "--graphs=tu", "--model=kernel", "--out=run"
    assert run(*command)[0] == 0
    assert predicted(run, "--graphs=tu")["prediction"].tolist() == [-1, 1] * 30
    assert run(*command, "--regression")[0] == 0
    assert metrics()["test_r2"] > 0.6
    assert "--label would have no effect" in run(*command, "--label=y")[2]
    Path("tu/SET_node_labels.txt").write_text("1\n")
    assert "SET_node_labels.txt has 1 rows" in run(*command)[2]


def test_ids_within_graphs_or_overall_and_edges_either_way_are_the_same_graphs(files):
    def described(nodes="n.csv"):
        flags = {"graphs": Path("g.csv"), "edges": ["e.csv"], "nodes": nodes and [nodes]}
        graphs = tables.read_problem(Settings(**flags, label=["shape"]))[0].graphs
        return np.hstack([graphs.descriptors, graphs.fingerprints.toarray()])

    nodes, edges = files["n"].drop(columns="metal"), files["e"].drop(columns="length")
    nodes.to_csv("n.csv", index=False)
    edges.to_csv("e.csv", index=False)
    expected = described()
    np.testing.assert_allclose(described(None), expected, atol=1e-5)
    nodes.assign(node_id=nodes["graph_id"] + "/" + nodes["node_id"].astype(str)).to_csv("n.csv")
    ends = edges[["src", "dst"]].astype(str).radd(edges["graph_id"] + "/", axis=0)
    pd.concat([ends, ends.set_axis(["dst", "src"], axis=1)]).to_csv("e.csv", index=False)
    np.testing.assert_allclose(described(), expected, atol=1e-5)


def test_a_cautious_model_that_ranks_best_stays_in_the_blend():
    rng = np.random.default_rng(0)
    truth, every = np.arange(200) % 2, np.ones(200, bool)
    shares = {
        "cautious": 0.49 + 0.02 * truth,
        "bold": np.where(truth ^ (rng.random(200) < 0.1), 0.9, 0.1),
        "useless": rng.random(200),
    }
    target = Classes(["a", "b"])
    problem = Problem(None, target, target.one_hot(truth), Split(~every, every, ~every), Settings())
    weights = steady_blend(problem, {name: np.stack([1 - p, p], 1) for name, p in shares.items()})
    assert min(weights["cautious"], weights["bold"]) > 0.3
    assert weights.get("useless", 0) < 0.05


def test_triangles_are_counted():
    g = nx.gnp_random_graph(30, 0.3, seed=0)
    g.add_edge(0, 0)
    found = structure._triangles(nx.to_scipy_sparse_array(g))
    assert found.tolist() == list(nx.triangles(g).values())


@pytest.mark.parametrize(
    ("name", "row", "words"),
    [
        ("g", "secret0,ring,1", "'secret0' in the column 'graph_id' is the id of a graph above"),
        ("n", "secret0,0.0,tin", "is the id of a node above"),
        ("n", "other,0,tin", "'other' in the column 'graph_id' is no graph of g.csv"),
        ("e", "secret0,0,99,1", "'99' in the column 'dst' is no node of that row's graph"),
    ],
)
def test_ids_that_do_not_fit_are_named(run, name, row, words):
    with open(f"{name}.csv", "a") as file:
        print(row, file=file)
    status, _, err = run(*TRAIN)
    assert (status, words in err, Path("run").exists()) == (2, True, False), err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model=forest", "--depth=2"], "--depth would have no effect"),
        (["--smiles=x"], "--smiles would have no effect"),
        (["--ignore=colour"], "none of the tables has a column 'colour'"),
        (["--graph-id=key"], "no column 'key'"),
    ],
)
def test_options_that_do_not_fit_are_named(run, options, words):
    assert words in run(*TRAIN, *options)[2]
