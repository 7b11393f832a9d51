"""`edgewise train --task link` and `--task edge` with their defaults, beside simple baselines.

The command is given only the training rows. Its predictions and the baselines' are scored here.
"""

import argparse
import contextlib
import json
import os
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from edgewise.cli import main as edgewise

K = 20


def command(line: str, **tables: pd.DataFrame) -> float:
    """Run it, after writing the tables as NAME.csv. Returns the seconds."""
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    start = time.monotonic()
    with contextlib.redirect_stdout(sys.stderr):
        if edgewise(line.split()):
            raise SystemExit(f"edgewise {line} failed")
    return time.monotonic() - start


def ours(flags: str, ask: str, **tables: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The default model's predictions, and what they cost."""
    training = command(f"train --edges edges.csv --out run {flags}", **tables)
    Path("out.csv").unlink(missing_ok=True)
    predicting = command(f"predict run --edges edges.csv --out out.csv {ask}")
    return pd.read_csv("out.csv"), f"seconds {training:.0f} + {predicting:.0f}"


def recall(top: pd.DataFrame, test: pd.DataFrame) -> str:
    """The mean over the sources in `test` of the share of their edges that `top` has."""
    found = test[["src", "dst"]].merge(top[["src", "dst"]], how="left", indicator=True)
    return f"Recall@{K} {(found['_merge'] == 'both').groupby(found.src).mean().mean():.4f}"


def top_table(scores: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
    best = np.argpartition(-scores, K, axis=1)[:, :K]
    return pd.DataFrame({"src": sources.repeat(K), "dst": best.ravel()})


def movielens(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ratings, and each user's last fifth. Ids are numbers from 0."""
    table = pd.read_csv(data / "ml-latest-small/ratings.csv")
    table = table.sort_values(["userId", "timestamp"], kind="stable")
    table["src"], table["dst"] = (
        pd.factorize(table.pop(name))[0] for name in ("userId", "movieId")
    )
    users = table.groupby("src").src
    is_test = users.cumcount() >= (0.8 * users.transform("size")).astype(int)
    return table[~is_test], table[is_test]


def recommend(data: Path) -> None:
    train, test = movielens(data)
    x = np.zeros((train.src.max() + 1, max(train.dst.max(), test.dst.max()) + 1))
    x[train.src, train.dst] = 1
    for penalty in (50, 100, 200, 500):
        # Steck's weights, by Woodbury's identity, since there are fewer users than films.
        solved = np.linalg.solve(x @ x.T + penalty * np.eye(len(x)), x)
        scores = (x @ x.T) @ solved / (1 - (x * solved).sum(0))
        top = top_table(np.where(x, -np.inf, scores), np.arange(len(x)))
        print(f"MovieLens, EASE with a penalty of {penalty}: {recall(top, test)}")
    for more in ("--seed 0", "--seed 1", "--seed 2", "--time timestamp"):
        flags = f"--bipartite {more}"
        top, cost = ours(f"--task link {flags}", f"--top {K}", edges=train)
        print(f"MovieLens, {flags}: {recall(top, test)}, {cost}")


def rate(data: Path) -> None:
    train, test = movielens(data)

    def rmse(predictions: pd.Series) -> str:
        return f"RMSE {np.mean((predictions.to_numpy() - test.rating.to_numpy()) ** 2) ** 0.5:.4f}"

    rest, users = train.rating - train.rating.mean(), pd.Series(0.0, train.src.unique())
    for _ in range(10):
        films = (rest - train.src.map(users)).groupby(train.dst).agg(["sum", "size"])
        films = films["sum"] / (films["size"] + 5)
        users = (rest - train.dst.map(films)).groupby(train.src).agg(["sum", "size"])
        users = users["sum"] / (users["size"] + 5)
    biases = train.rating.mean() + test.src.map(users) + test.dst.map(films).fillna(0)
    print(f"MovieLens, user and film biases: {rmse(biases)}")
    for more in ("", " --time timestamp"):
        flags = f"--task edge --bipartite --label rating --regression{more}"
        found, cost = ours(flags, "--pairs pairs.csv", edges=train, pairs=test[["src", "dst"]])
        print(f"MovieLens, {flags}: {rmse(found.prediction)}, {cost}")


def friends(data: Path) -> None:
    """A random tenth of the links among Facebook pages."""
    edges = pd.read_csv(data / "musae_facebook/facebook_edges.csv").set_axis(["src", "dst"], axis=1)
    edges = edges[edges.src != edges.dst].sample(frac=1, random_state=0)
    train, test = edges[len(edges) // 10 :], edges[: len(edges) // 10]
    test = pd.concat([test, test.rename(columns={"src": "dst", "dst": "src"})])
    count = edges.max(axis=None) + 1
    a = scipy.sparse.csr_array((np.ones(len(train)), (train.src, train.dst)), shape=(count, count))
    a = a + a.T
    shares = a.multiply(1 / np.log(a.sum(1).clip(2))[:, None]).tocsr()
    tops = []
    for sources in np.array_split(test.src.unique(), 50):
        scores = (a[sources] @ shares - 1e9 * a[sources]).toarray() + 1e-9 * a.sum(0)
        scores[np.arange(len(sources)), sources] = -np.inf
        tops.append(top_table(scores, sources))
    print(f"Facebook, Adamic-Adar: {recall(pd.concat(tops), test)}")
    top, cost = ours("--task link", f"--top {K}", edges=train)
    print(f"Facebook: {recall(top, test)}, {cost}")


def triples(data: Path) -> None:
    """The published split. These figures are the command's own."""
    with tarfile.open(data / "FB15k-237/FB15k-237.tar.gz") as archive:
        columns = ["head", "relation", "tail"]
        table = pd.concat(
            pd.read_csv(archive.extractfile(f"{part}.txt"), sep="\t", names=columns).assign(
                split=part
            )
            for part in ("train", "valid", "test")
        )
    flags = "--task link --relation relation --split split"
    seconds = command(f"train --edges edges.csv --out run {flags}", edges=table)
    metrics = json.loads(Path("run/metrics.json").read_text())
    for name, start in (("counting", "baseline_test"), (metrics["model"], "test")):
        mrr, hits = metrics[f"{start}_mrr"], metrics[f"{start}_hits_at_10"]
        print(f"FB15k-237, {name}: filtered MRR {mrr:.4f}, Hits@10 {hits:.4f}")
    print(f"FB15k-237: seconds {seconds:.0f}")


def main() -> None:
    cases = {case.__name__: case for case in (recommend, rate, friends, triples)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ml-latest-small, musae_facebook, FB15k-237")
    parser.add_argument("--only", choices=cases, action="append")
    args = parser.parse_args()
    data, home = args.data.resolve(), Path.cwd()
    for name in args.only or cases:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            cases[name](data)
            os.chdir(home)


if __name__ == "__main__":
    main()
