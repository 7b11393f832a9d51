"""`--task link`, from the command line."""

import os
import runpy

import numpy as np
import pandas as pd
import pytest

from edgewise.cli.links import link_predictions, paths, reading

LINK = "--task link --epochs 3"


def groups(nodes=120, edges=900, size=20, seed=0):
    """Distinct edges within groups of nodes."""
    random = np.random.default_rng(seed)
    src = random.integers(nodes, size=edges)
    dst = src // size * size + random.integers(size, size=edges)
    table = pd.DataFrame({"src": src, "dst": dst})
    return table[src < dst].drop_duplicates().reset_index(drop=True)


def watched():
    """Users and films, both numbered from 0. A user watches films of the next group."""
    table = pd.concat([groups(), groups(seed=1).rename(columns={"src": "dst", "dst": "src"})])
    return pd.DataFrame({"user": table.src, "film": (table.dst + 20) % 120}).drop_duplicates()


def triples():
    table = pd.concat([groups().assign(kind="near"), watched().set_axis(["src", "dst"], axis=1)])
    return table.fillna({"kind": "next"})


def pairs_of(table, ends=("src", "dst")):
    return set(zip(*(table[end] for end in ends), strict=True))


def either_way(table):
    return pairs_of(table) | pairs_of(table, ("dst", "src"))


@pytest.mark.parametrize(
    "flags",
    [
        "--epochs 3",
        "--epochs 3 --directed",
        "--model paths",
        "--model ease",
        "--model lightgcn --epochs 2",
    ],
)
def test_models_find_groups_and_list_only_new_links(train, predict, flags):
    edges = groups()
    metrics, _ = train(f"--task link {flags} --embeddings vectors.csv", edges=edges)
    assert metrics["test_recall_at_20"] > 0.7 > metrics["baseline_test_recall_at_20"]
    assert sorted(pd.read_csv("vectors.csv").id) == sorted({*edges.src, *edges.dst})

    top, _ = predict("--top 3")
    assert list(top.columns) == ["src", "dst", "score", "rank"]
    assert list(top["rank"]) == [1, 2, 3] * top.src.nunique()
    assert (top.groupby("src").score.diff().dropna() <= 0).all()
    known = pairs_of(edges) if "directed" in flags else either_way(edges)
    assert not pairs_of(top) & known and (top.src != top.dst).all()
    assert (top.src // 20 == top.dst // 20).mean() > 0.8

    shuffled = top.sample(frac=1, random_state=0)
    scored, _ = predict("--pairs pairs.csv", pairs=shuffled[["src", "dst"]])
    assert scored[["src", "dst"]].values.tolist() == shuffled[["src", "dst"]].values.tolist()
    np.testing.assert_allclose(scored.score, shuffled.score, atol=1e-4)


def test_a_user_and_a_film_with_one_id_are_two_nodes(train, predict):
    edges = watched()
    metrics, _ = train(f"{LINK} --bipartite --embeddings vectors.csv", edges=edges)
    assert metrics["test_recall_at_20"] > 0.8
    assert pd.read_csv("vectors.csv").type.value_counts().to_dict() == {"user": 120, "film": 120}
    top, _ = predict("--top 1000")
    assert len(top) == 120 * 120 - len(edges)
    assert (5, 5) in pairs_of(top) and not pairs_of(top) & pairs_of(edges, ("user", "film"))


def test_unseen_ids_are_counted_and_get_the_popular_films(train, predict):
    edges = pd.concat([watched(), pd.DataFrame({"user": range(200, 260), "film": 7})])
    train(f"{LINK} --bipartite", edges=edges)
    pairs = {"user": ["new", "new", "3", "3"], "film": ["7", "8", "unknown", "25"]}
    scored, printed = predict("--pairs pairs.csv", pairs=pairs)
    assert "3 of 4 pairs have an unseen id" in printed
    assert list(scored.src) == pairs["user"] and list(scored.dst) == pairs["film"]
    assert scored.score[0] > scored.score[1] and scored.score[3] > scored.score[2]

    top, printed = predict("--top 1 --pairs pairs.csv", pairs={"user": ["new", "3", "new"]})
    assert "1 of 2 sources are unseen" in printed
    assert list(top.src) == ["new", "3"] and top.dst[0] == 7


def test_triples_and_new_ones(train, predict):
    edges = triples()
    metrics, _ = train("--task link --relation kind --width 16 --epochs 8", edges=edges)
    assert metrics["test_mrr"] > 2 * metrics["baseline_test_mrr"]
    top, _ = predict("--top 2")
    assert list(top.columns) == ["src", "dst", "relation", "score", "rank"]
    assert not pairs_of(top, ("src", "dst", "relation")) & pairs_of(edges, ("src", "dst", "kind"))
    shift = (top.relation == "next").astype(int)
    assert ((top.src // 20 + shift) % 6 == top.dst // 20).mean() > 0.9

    pairs = {"src": [1, 1, 1], "dst": [25, 25, 25], "kind": ["next", "near", "new"]}
    scored, printed = predict("--pairs pairs.csv", pairs=pairs)
    assert "1 of 3 pairs" in printed and scored.score[0] > scored.score[1]

    train("--task link --relation kind --width 16 --epochs 4 --model complex")
    more = pd.DataFrame({"src": 500, "dst": range(60, 70), "kind": "near"})
    asked = {"src": [500], "kind": "next"}
    top, _ = predict("--top 5 --pairs pairs.csv", edges=pd.concat([edges, more]), pairs=asked)
    assert list(top.dst // 20) == [4] * 5


@pytest.mark.parametrize("flags", ["", "--directed", "--relation kind --width 8", "--time when"])
def test_repeats_and_reverses_give_nothing_away(train, flags):
    """The edges are random, so only a leak could find them."""
    random = np.random.default_rng(0)
    once = pd.DataFrame(random.integers(150, size=(1200, 2)), columns=["src", "dst"])
    edges = pd.concat([once, once, once.rename(columns={"src": "dst", "dst": "src"})])
    edges = edges.assign(kind="a", when=np.tile(np.arange(1200), 3) + np.arange(3600) // 1200 * 90)
    metrics, rows = train(f"{LINK} {flags}", edges=edges)
    assert metrics["test_auc"] < 0.6
    parts = [either_way(rows[rows.split == part]) for part in ("train", "val", "test")]
    assert all(parts) and sum(map(len, parts)) == len(set.union(*parts))


def recall_of_lists(predict, edges, rows):
    """The Recall@5 on the test `rows` of what `predict` lists, given the other `edges`."""
    top, _ = predict("--top 5", edges=edges[rows.split.isin(["train", "val"]).values])
    test, listed = rows[rows.split == "test"].drop_duplicates(["src", "dst"]), pairs_of(top)
    found = pd.Series([pair in listed for pair in zip(test.src, test.dst, strict=True)])
    return found.groupby(test.src.values).mean().mean()


@pytest.mark.parametrize("flags", ["", "--split part"])
def test_follow_backs_are_learnt_without_times(train, predict, flags):
    random = np.random.default_rng(0)
    follows = pd.DataFrame(random.integers(300, size=(1200, 2)), columns=["src", "dst"])
    back = follows[:600].rename(columns={"src": "dst", "dst": "src"})
    edges = pd.concat([follows, back], ignore_index=True)
    if flags:
        edges["part"] = random.choice(["train"] * 8 + ["val", "test"], len(edges))
    metrics, rows = train(f"{LINK} --directed --top 5 {flags}", edges=edges)
    assert metrics["test_recall_at_5"] == pytest.approx(recall_of_lists(predict, edges, rows))
    assert metrics["test_recall_at_5"] > 0.5


def test_a_paper_is_not_told_to_cite_those_that_cite_it(train, predict):
    edges = groups(edges=2400)
    metrics, rows = train(f"{LINK} --directed --top 5", edges=edges)
    assert metrics["test_recall_at_5"] == pytest.approx(recall_of_lists(predict, edges, rows))
    top, _ = predict("--top 1", edges=edges)
    assert len(pairs_of(top) & pairs_of(edges, ("dst", "src"))) < 0.1 * len(top)


def test_a_later_reverse_is_a_link_to_find_and_the_lists_score_as_reported(train, predict):
    """Half of the random follows are followed back."""
    random = np.random.default_rng(0)
    follows = pd.DataFrame(random.integers(300, size=(1200, 2)), columns=["src", "dst"])
    follows["when"] = random.random(1200)
    back = follows[:600].rename(columns={"src": "dst", "dst": "src"}).eval("when = when + 0.3")
    edges = pd.concat([follows, back], ignore_index=True)
    metrics, rows = train(f"{LINK} --directed --time when --top 5", edges=edges)
    assert metrics["test_recall_at_5"] == pytest.approx(recall_of_lists(predict, edges, rows))
    assert metrics["test_recall_at_5"] > 0.7


@pytest.mark.parametrize("is_given", [False, True])
def test_a_reverse_at_the_same_time_gives_nothing_away(command, is_given):
    random = np.random.default_rng(0)
    once = pd.DataFrame(random.integers(300, size=(500, 2)), columns=["src", "dst"])
    once["when"] = range(500)
    edges = pd.concat([once, once.rename(columns={"src": "dst", "dst": "src"})], ignore_index=True)
    if is_given:
        edges["part"] = random.choice(["train", "val", "test"], len(edges))
    line = "train --task link --edges edges.csv --directed --time when --model paths --out run"
    assert ("later than the first test edge" in command(line, edges=edges)) == is_given
    parts = pd.read_csv("run/predictions.csv").split.groupby(edges.when).nunique()
    assert parts.max() == 1


def test_time_holds_out_the_latest_and_is_a_clue(train):
    """Each user watches a run of films in order, so the next one is plain only from the times."""
    random = np.random.default_rng(0)
    user, step = np.divmod(np.arange(150 * 12), 12)
    film = (random.integers(80, size=150)[user] + step) % 80
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(step, "D")
    edges = pd.DataFrame({"user": user, "film": film, "day": days}).sample(frac=1, random_state=0)
    metrics, rows = train(f"{LINK} --bipartite --time day --model blend", edges=edges)
    days = edges.day.groupby(rows.split.values)
    assert days.max()["train"] < days.min()["val"] and days.max()["val"] < days.min()["test"]
    assert metrics["test_hits_at_1"] > 0.8


def test_a_split_column_is_followed_and_its_test_edges_change_nothing(train, command):
    edges = groups()
    edges["part"] = np.resize(["Train"] * 7 + ["valid", "test", "later"], len(edges))
    copy = edges[edges.part == "test"][:1].rename(columns={"src": "dst", "dst": "src"})
    edges = pd.concat([edges, copy.assign(part="Train")], ignore_index=True)
    first, rows = train(f"{LINK} --split part", edges=edges)
    names = edges.part.map({"Train": "train", "valid": "val", "test": "test", "later": ""})
    assert list(rows.split) == [*names[:-1], ""]
    assert rows.score[rows.split.isin(["test", ""])].notna().all()
    weights = dict(np.load("run/model.npz"))

    # Other test edges, after all nodes were named in the same order.
    more = pd.DataFrame({"src": edges.src[0], "dst": edges.dst, "part": "test"})
    more = more[more.src // 20 != more.dst // 20][:20]
    second, _ = train(f"{LINK} --split part", edges=pd.concat([edges, more]))
    assert second["val_ndcg_at_20"] == first["val_ndcg_at_20"]
    assert second["test_auc"] != first["test_auc"]
    np.testing.assert_equal(dict(np.load("run/model.npz")), weights)


def test_without_validation_rows_the_latest_training_rows_validate(train):
    edges = groups().sample(frac=1, random_state=0)
    edges = edges.assign(when=range(len(edges)), part=["train"] * (len(edges) - 9) + ["test"] * 9)
    _, rows = train("--task link --model paths --split part --time when", edges=edges)
    assert list(rows.split[rows.split != rows.split.shift()]) == ["train", "val", "test"]


@pytest.mark.parametrize("bipartite", [False, True])
def test_features_find_links_that_the_graph_cannot(train, predict, bipartite):
    edges = groups(nodes=600, edges=1300, size=60)
    nodes = pd.DataFrame({"id": range(600), "town": [f"t{i // 60}" for i in range(600)]})
    flags = "--nodes nodes.csv"
    if bipartite:
        flags = "--bipartite --nodes src=nodes.csv --nodes dst=nodes.csv"
    plain, _ = train(f"{LINK} {'--bipartite' * bipartite}", edges=edges)
    metrics, _ = train(f"{LINK} {flags} --model blend", nodes=nodes)
    assert metrics["test_auc"] > max(plain["test_auc"] + 0.1, 0.9)
    top, _ = predict("--top 1")  # The run remembers the features.
    assert (top.src // 60 == top.dst // 60).mean() > 0.9


def test_the_model_alone_holds_no_ids_and_suits_another_graph(train, predict):
    edges = groups().map("secret{}".format)
    train(f"{LINK} --model blend", edges=edges)
    assert not any(b"secret" in array.tobytes() for array in np.load("run/model.npz").values())
    os.remove("run/training_data.npz")
    top, _ = predict("--top 1", edges=groups(nodes=200, edges=1500, seed=5))
    assert (top.src // 20 == top.dst // 20).mean() > 0.9


def test_the_smallest_graphs_train(train, predict):
    metrics, _ = train(LINK, edges={"src": ["a", "b", "c"], "dst": ["b", "c", "d"]})
    assert metrics["edges"] == {"train": 1, "val": 1, "test": 1}
    assert len(predict("--top 9")[0]) == 6


def test_a_star_teaches_no_blend(train, predict):
    edges = {"src": "hub", "dst": [f"leaf{i}" for i in range(12)]}
    assert train(f"{LINK} --bipartite", edges=edges)[0]["model"] != "blend"
    assert predict("--top 20")[0].empty


def test_tables_without_a_header_lose_no_row(train, predict):
    groups().to_csv("edges.csv", header=False, index=False)
    train("--task link --model paths")
    pd.DataFrame([[1, 2], [30, 31]]).to_csv("pairs.csv", header=False, index=False)
    assert list(predict("--pairs pairs.csv")[0].src) == [1, 30]
    assert list(predict("--pairs pairs.csv --top 1")[0].src) == [1, 30]


def test_the_script_repeats_the_run(train, command):
    metrics, _ = train(LINK, edges=groups())
    command("script run --out again.py")
    runpy.run_path("again.py", run_name="__main__")
    assert pd.read_json("run-script/metrics.json", typ="series").test_mrr == pytest.approx(
        metrics["test_mrr"]
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--bipartite --directed", "--directed would have no effect"),
        ("--model ease --depth 2", "--depth would have no effect"),
        ("--model ease --nodes nodes.csv", "uses no features"),
        ("--model complex", "is not one of"),
        ("--label src", "--label would have no effect"),
        ("--categorical town", "--categorical 'town' is no column"),
        ("--time always", "Too few distinct edges or times"),
        ("--bipartite --nodes nodes.csv", "either end"),
        ("--nodes nodes.csv", "--add-nodes"),
    ],
)
def test_training_refuses(command, flags, message):
    tables = {"edges": groups().assign(always=1), "nodes": {"id": range(50), "town": "a"}}
    assert message in command(f"train --task link --edges edges.csv {flags}", status=2, **tables)


def test_a_large_graph_gets_the_model_that_can_list_all_its_links(train, predict, monkeypatch):
    monkeypatch.setattr(link_predictions, "_MOST_WORK", 2000)
    monkeypatch.setattr(paths, "_MOST_SIMILAR", 8)
    metrics, _ = train("--task link --bipartite", edges=watched())
    assert list(metrics["tried"]) == ["popular", "paths"]
    top, _ = predict("--top 1")
    assert len(top) == 120 and ((top.src // 20 + 1) % 6 == top.dst // 20).all()


def test_predicting_refuses(train, command, monkeypatch):
    train("--task link --model lightgcn --epochs 1", edges=groups())
    line = "predict run --edges edges.csv"
    assert "--top K or --pairs" in command(line, status=2)
    assert "without --time" in command(f"{line} --top 1 --time src", status=2)
    monkeypatch.setattr(link_predictions, "_MOST_WORK", 1000)
    assert "a file for --pairs" in command(f"{line} --top 1", status=2)
    monkeypatch.setattr(reading, "_MOST_NODES", 100)
    assert "nodes are too many" in command(f"{line} --top 1", status=2)
    os.remove("run/training_data.npz")
    assert "training_data.npz" in command(f"{line} --top 1", status=2)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--task link --model paths", 0, "3 of 'userId', 4 of 'movieId'"),
        ("--task edge --label y --model biases --directed", 0, "3 of 'userId', 4 of 'movieId'"),
        ("--task link --relation y", 2, "a prefix"),
        ("--nodes n.csv --label y", 2, "--edges user:item=FILE"),
    ],
)
def test_a_user_and_a_film_with_equal_ids_never_become_one_node(command, flags, status, words):
    e = {"userId": [1, 2, 5] * 4, "movieId": [5, 6, 7, 8] * 3, "y": [0, 1] * 6}
    n = {"id": range(12), "y": [0, 1] * 6}
    printed = command(f"train --edges e.csv {flags}", status, e=e, n=n)
    assert "are different things, though both have the id '5'" in printed
    assert words in printed


@pytest.mark.parametrize(("space", "counts"), [("Movie", "3 of"), ("Actor", "6 nodes")])
def test_neo4j_s_id_spaces_keep_equal_ids_apart(command, space, counts):
    e = {":START_ID(Actor)": [1, 2, 5] * 4, f":END_ID({space})": [5, 6, 7, 8] * 3}
    assert f"Data: {counts}" in command("train --task link --edges e.csv --model paths", e=e)
