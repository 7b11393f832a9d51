"""`--task edge`, from the command line."""

import os
import runpy

import numpy as np
import pandas as pd
import pytest

RATINGS = "--task edge --bipartite --label stars --regression"


def ratings(count=2500):
    """A term for the user, one for the film, and their product. Both are numbered from 0."""
    random = np.random.default_rng(0)
    user, film = np.divmod(random.choice(80 * 60, count, replace=False), 60)
    u, f = random.normal(size=(2, 80)), random.normal(size=(2, 60))
    stars = 30 + u[0, user] + f[0, film] + u[1, user] * f[1, film] + random.normal(0, 0.1, count)
    return pd.DataFrame({"user": user, "film": film, "stars": stars})


def random_pairs(count=900, nodes=200):
    ends = np.random.default_rng(0).integers(nodes, size=(count, 2))
    return pd.DataFrame(ends, columns=["src", "dst"])


def rmse(found, wanted):
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(wanted)) ** 2))


def test_ratings_beat_the_biases_and_pairs_keep_their_order(train, predict):
    edges, later = ratings()[:2300], ratings()[2300:]
    biases, _ = train(f"{RATINGS} --model biases", edges=edges)
    metrics, _ = train(f"{RATINGS} --epochs 3 --embeddings vectors.csv")
    assert metrics["test_rmse"] < 0.6 * biases["test_rmse"] < 0.5 * metrics["baseline_test_rmse"]
    assert pd.read_csv("vectors.csv").type.value_counts().to_dict() == {"user": 80, "film": 60}

    found, printed = predict("--pairs pairs.csv", pairs=later[["film", "user"]])
    assert list(found.src) == list(later.user) and list(found.dst) == list(later.film)
    assert rmse(found.prediction, later.stars) < 0.6 * biases["test_rmse"]
    assert "0 of 200 pairs have an unseen id" in printed

    means = edges.groupby("film").stars.mean()
    pairs = {"user": "new", "film": [means.idxmax(), means.idxmin(), "new"]}
    found, printed = predict("--pairs pairs.csv", pairs=pairs)
    assert "3 of 3 pairs have an unseen id" in printed
    assert found.prediction[0] > found.prediction[2] > found.prediction[1]
    assert found.prediction[2] == pytest.approx(edges.stars.mean(), abs=0.7)


def test_an_edge_s_own_columns_are_features_and_may_be_absent(train, predict, command):
    edges = random_pairs()
    edges["amount"], edges["noise"] = np.random.default_rng(1).normal(size=(2, len(edges)))
    edges["kind"] = np.where(edges.amount > 0.5, "fraud", "fine")
    edges.loc[:9, "kind"] = None
    metrics, rows = train("--task edge --label kind --epochs 3", edges=edges)
    assert metrics["test_auc"] > 0.95
    assert set(rows.split[:10]) == {""} and rows.prediction.notna().all()

    pairs = pd.DataFrame({"src": [1, 1], "dst": [2, 2], "amount": [2, -2], "noise": 0})
    found, _ = predict("--pairs pairs.csv", pairs=pairs)
    assert list(found.prediction) == ["fraud", "fine"]
    np.testing.assert_allclose(found.p_fraud + found.p_fine, 1, atol=1e-3)
    found, printed = predict("--pairs pairs.csv", pairs=pairs[["src", "dst"]])
    assert "lacks 'amount'" in printed and 0.05 < found.p_fraud[0] < 0.7
    line = "predict run --edges edges.csv --pairs pairs.csv"
    assert "amount" in command(line, status=2, pairs=pairs.drop(columns="amount"))


@pytest.mark.parametrize("model", ["trees", "network --epochs 15"])
def test_node_features_tell_the_class(train, model):
    edges = random_pairs(nodes=1000)
    nodes = pd.DataFrame({"id": range(1000), "team": np.resize(["red", "blue"], 1000)})
    edges["kind"] = edges.src % 2 + edges.dst % 2
    flags = f"--task edge --label kind --nodes nodes.csv --model {model}"
    assert train(flags, edges=edges, nodes=nodes)[0]["test_accuracy"] > 0.95


@pytest.mark.parametrize("table", ["edges", "nodes"])
def test_a_number_and_a_category_tell_the_class_among_many_categories(train, table):
    random = np.random.default_rng(0)
    edges = pd.DataFrame({"src": range(1500), "dst": random.integers(1500, size=1500)})
    facts = pd.DataFrame(random.integers(40, size=(1500, 3)), columns=[*"abc"]).map(
        "kind {}".format
    )
    facts["age"] = random.normal(size=1500)
    edges["y"] = facts.a.str.endswith(("0", "1", "2")) & (facts.age > 0)
    flags = "--task edge --label y --directed --model trees"
    if table == "edges":
        metrics, _ = train(flags, edges=edges.join(facts))
    else:
        nodes = facts.reset_index(names="id")
        metrics, _ = train(f"{flags} --nodes nodes.csv", edges=edges, nodes=nodes)
    assert metrics["test_average_precision"] > 0.95


def test_a_cell_is_read_as_its_whole_column_shows(command):
    edges = ratings(60).assign(price=["1,234"] * 30 + ["1,234.5"] * 30, x=["1 2 3", "4 5 6"] * 30)
    printed = command(f"train --edges edges.csv {RATINGS} --epochs 1", edges=edges)
    assert "'price' (number), 'x' (3 numbers)" in printed


def reviews(count):
    """Texts of ten words out of 400, and the sum of their words' worth."""
    random = np.random.default_rng(0)
    words, worth = random.integers(400, size=(count, 10)), random.normal(size=400)
    texts = [" ".join(map("w{}".format, row)) for row in words]
    return random_pairs(count).assign(review=texts, y=worth[words].sum(1))


def test_all_the_words_of_a_review_count(train, predict):
    edges, later = reviews(2200)[:2000], reviews(2200)[2000:]
    metrics, _ = train("--task edge --label y --regression --model trees", edges=edges)
    assert metrics["test_r2"] > 0.85
    found, _ = predict("--pairs pairs.csv", pairs=later.drop(columns="y"))
    assert rmse(found.prediction, later.y) < 0.4 * later.y.std()


def test_words_that_say_nothing_are_not_learnt_by_heart(train):
    once = reviews(500).assign(amount=np.random.default_rng(1).normal(size=500))
    once["y"] = once.amount + np.random.default_rng(2).normal(size=500)
    flags, edges = "--task edge --label y --regression --model trees", pd.concat([once, once])
    plain, _ = train(f"{flags} --ignore review", edges=edges)
    assert train(flags)[0]["val_rmse"] < 1.1 * plain["val_rmse"]


@pytest.mark.parametrize("flags", ["--bipartite", "--directed"])
def test_a_pair_s_earlier_labels_tell_the_next(train, predict, flags):
    random = np.random.default_rng(0)
    pairs = random_pairs(400, 60).drop_duplicates(ignore_index=True)
    pairs["usual"] = random.normal(size=len(pairs))
    edges = pairs.sample(2400, replace=True, random_state=0).assign(when=range(2400))
    edges["y"] = edges.pop("usual") + random.normal(0, 0.1, len(edges))
    line = f"--task edge --label y --regression --time when --model trees {flags}"
    assert train(line, edges=edges)[0]["test_rmse"] < 0.2
    assert rmse(predict("--pairs pairs.csv", pairs=pairs)[0].prediction, pairs.usual) < 0.25


def test_a_label_that_the_node_table_holds_too_is_pointed_out(command):
    edges = random_pairs(300, 50).eval("fraud = dst % 3 == 0")
    nodes = pd.DataFrame({"id": range(50)}).eval("blocked = id % 3 == 0").eval("age = id % 7")
    line = "train --task edge --edges e.csv --nodes n.csv --label fraud --model trees"
    printed = command(line, e=edges, n=nodes[::-1])
    assert "'blocked' alone tells the label" in printed and "'age' alone" not in printed


@pytest.mark.parametrize("flags", ["", "--directed", "--split part"])
def test_repeats_and_reverses_give_nothing_away(train, flags):
    """The labels are random, so only a leak could tell them."""
    random = np.random.default_rng(0)
    once = random_pairs(1000, 1000).assign(y=random.normal(size=1000))
    edges = pd.concat([once, once, once.rename(columns={"src": "dst", "dst": "src"})])
    if "split" in flags:
        edges["part"] = random.choice(["train", "val", "test"], len(edges), p=[0.8, 0.1, 0.1])
    metrics, _ = train(f"--task edge --label y --regression --model factors {flags}", edges=edges)
    assert metrics["test_rmse"] > 0.97 * metrics["baseline_test_rmse"]


def test_test_labels_of_a_given_split_never_reach_a_prediction(train, predict):
    edges = ratings(1000).assign(part=np.resize(["train", "train", "val", "test"], 1000))
    is_test = edges.part == "test"
    found = []
    for stars in (edges.stars, edges.stars.mask(is_test, 99)):
        _, rows = train(f"{RATINGS} --split part --epochs 2", edges=edges.assign(stars=stars))
        found.append([rows.prediction, predict("")[0].prediction])
    np.testing.assert_array_equal(*found)


def test_a_drawn_test_can_be_repeated_and_then_helps_other_pairs(train, predict):
    edges = ratings(600).assign(when=range(600))
    edges.loc[590:, ["user", "stars"]] = 99, 40
    _, rows = train(f"{RATINGS} --time when --model biases", edges=edges)
    test = rows[rows.split == "test"]
    found, _ = predict("--pairs pairs.csv", pairs=test[["src", "dst"]])
    np.testing.assert_allclose(found.prediction, test.prediction, atol=1e-3)
    assert predict("--pairs pairs.csv", pairs={"user": [99], "film": ["new"]})[0].prediction[0] > 35


def test_time_holds_out_the_latest_and_is_no_feature(train, predict):
    edges = ratings(600).assign(when=np.random.default_rng(0).integers(50, size=600))
    _, rows = train(f"{RATINGS} --time when --model trees", edges=edges)
    when = edges.when.groupby(rows.split)
    assert when.max()["train"] < when.min()["val"] and when.max()["val"] < when.min()["test"]
    assert "lacks" not in predict("--pairs pairs.csv", pairs=edges[["user", "film"]])[1]


@pytest.mark.parametrize("flags", ["", "--time when"])
def test_the_hour_and_the_weekday_tell_the_class(train, predict, flags):
    edges = random_pairs(1200)
    minutes = np.random.default_rng(0).integers(200_000, size=len(edges))
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    edges["when"], edges["y"] = when, (when.hour < 6) | (when.day_of_week == 6)
    metrics, _ = train(f"--task edge --label y --model trees {flags}", edges=edges)
    assert metrics["test_auc"] > 0.97

    times = ["2025-01-01 03:00", "2025-01-01 15:00", "2025-01-05 15:00", None]
    found, _ = predict("--pairs pairs.csv", pairs={"src": 1, "dst": 2, "when": times})
    assert list(found.prediction[:3]) == [True, False, True]
    found, printed = predict("--pairs pairs.csv", pairs={"src": [1], "dst": [2]})
    assert "lacks 'when'" in printed and len(found) == 1


def test_the_dates_of_pairs_have_the_order_of_training(train, predict):
    days = pd.date_range("2024", periods=300)
    edges = ratings(300).assign(when=days.strftime("%d/%m/%Y %I:%M %p"))
    train(f"{RATINGS} --time when --model network --epochs 1", edges=edges)
    pairs = {"user": 1, "film": 2, "when": ["3/4/2024 3:00 PM", "2024-04-03 15:00", "4/3/2024"]}
    found = predict("--pairs pairs.csv", pairs=pairs)[0].prediction
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("flags", ["--model biases", "--epochs 1"])
def test_dates_do_no_harm_where_the_biases_are_best(train, predict, flags):
    edges = ratings(300).assign(when=pd.date_range("2024", periods=300))
    train(f"{RATINGS} --time when {flags}", edges=edges)
    assert predict("")[0].prediction.between(25, 35).all()


def test_pairs_without_their_columns_get_no_rash_guess(train, predict):
    edges = random_pairs(1600)
    edges["a"], edges["b"] = np.random.default_rng(1).normal(size=(2, len(edges)))
    edges["y"], later = edges.a * edges.b > 0, slice(1000, None)
    train("--task edge --label y", edges=edges[:1000])
    found, _ = predict("--pairs pairs.csv", pairs=edges[["src", "dst"]][later])
    loss = -np.log(np.where(edges.y[later], found.p_True, found.p_False)).mean()
    assert loss < 1.03 * np.log(2)


def test_the_model_holds_no_ids_and_guesses_without_them(train, predict):
    edges = ratings(600)
    edges["user"] = edges.user.map("secret{}".format)
    train(f"{RATINGS} --epochs 2", edges=edges)
    assert not any(b"secret" in array.tobytes() for array in np.load("run/model.npz").values())
    os.remove("run/training_data.npz")
    found, printed = predict("")
    assert "Without training_data.npz" in printed
    assert len(found) == len(edges) and found.prediction.between(27, 33).all()


def test_the_smallest_tables_train(train):
    edges = {"src": [*"abcdef"], "dst": [*"bcdefg"], "y": [*"xyxyxy"]}
    _, rows = train("--task edge --label y --epochs 1", edges=edges)
    assert set(rows.prediction) <= {"x", "y"} and set(rows.split) == {"train", "val", "test"}


def test_the_script_repeats_the_run(train, command):
    _, rows = train(f"{RATINGS} --model network --epochs 1", edges=ratings(300))
    command("script run --out again.py")
    runpy.run_path("again.py", run_name="__main__")
    assert list(pd.read_csv("run-script/predictions.csv").prediction) == list(rows.prediction)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs --label"),
        ("--label nothing", "nothing"),
        ("--label stars --regression --model trees --width 3", "--width would have no effect"),
        ("--label stars --regression --ignore nothing", "--ignore 'nothing' is no column"),
    ],
)
def test_training_refuses(command, flags, message):
    line = f"train --task edge --edges edges.csv {flags}"
    assert message in command(line, status=2, edges=ratings(50))
