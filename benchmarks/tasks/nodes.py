"""`edgewise train` with its defaults, beside simple baselines on the same split.

    python benchmarks/tasks/nodes.py DATA [NAME ...] [--split N]

DATA has a folder of its publisher's files for each data set. The score is the test accuracy, or
the AUC for two classes. Each baseline picks its penalty, rounds or epochs on the validation nodes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import node_data
import numpy as np
import scipy.sparse
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch.nn import functional as F

import edgewise
from edgewise.nn import GraphConv


def score(probabilities, y):
    if probabilities.shape[1] == 2:
        return roc_auc_score(y, probabilities[:, 1])
    return (probabilities.argmax(1) == y).mean()


def regression(x, adjacency, y, train, val):
    """Logistic regression on TF-IDF, its neighbour means and the adjacency."""
    x = scipy.sparse.hstack([x, normalize(adjacency, "l1") @ x, normalize(adjacency)]).tocsr()
    models = [LogisticRegression(C=c, max_iter=200).fit(x[train], y[train]) for c in (0.3, 3, 30)]
    return max((m.predict_proba(x) for m in models), key=lambda p: score(p[val], y[val]))


def trees(x, adjacency, y, train, val):
    """Boosted trees on the features, their one- and two-hop means and the degree."""
    mean = normalize(adjacency, "l1")
    x = np.hstack([x, mean @ x, mean @ (mean @ x), adjacency.sum(1)[:, None]])
    model = HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=1000, early_stopping=True, n_iter_no_change=30
    )
    return model.fit(x[train], y[train], X_val=x[val], y_val=y[val]).predict_proba(x)


def gcn(x, adjacency, y, train, val):
    """Two layers of width 64, for 200 epochs."""
    torch.manual_seed(0)
    g = edgewise.add_self_loop(edgewise.from_scipy(adjacency))
    x, labels = torch.tensor(x.toarray(), dtype=torch.float32), torch.tensor(y)
    first, second = GraphConv(x.shape[1], 64, activation=F.relu), GraphConv(64, y.max() + 1)
    weights = [*first.parameters(), *second.parameters()]
    optimizer, best = torch.optim.Adam(weights, 0.01, weight_decay=5e-4), (0, None)
    for _ in range(200):
        hidden = first(g, x)
        with torch.no_grad():
            found = second(g, hidden).softmax(1).numpy()
        best = max(best, (score(found[val], y[val]), found), key=lambda pair: pair[0])
        optimizer.zero_grad()
        F.cross_entropy(second(g, F.dropout(hidden, 0.5))[train], labels[train]).backward()
        optimizer.step()
    return best[1]


# The defaults were chosen on the first three. The others are held out.
CASES = {
    "cora": (lambda root, _: node_data.citations(root, "cora"), [gcn, regression]),
    "facebook": (lambda root, _: node_data.facebook(root), [regression]),
    "tolokers": (lambda root, i: node_data.heterophilous(root, "tolokers", i), [trees]),
    "citeseer": (lambda root, _: node_data.citations(root, "citeseer"), [gcn, regression]),
    "pubmed": (lambda root, _: node_data.citations(root, "pubmed"), [gcn, regression]),
    "actor": (node_data.actor, [gcn, regression]),
    "chameleon": (
        lambda root, i: node_data.heterophilous(root, "chameleon_filtered", i),
        [gcn, regression],
    ),
}


def run_baseline(baseline, tables):
    y = np.unique(tables.nodes["label"], return_inverse=True)[1]
    train, val, test = (tables.nodes["split"].to_numpy() == p for p in ("train", "val", "test"))
    src, dst = tables.edges.query("src != dst").to_numpy().T
    listed = scipy.sparse.csr_array((np.ones(len(src)), (src, dst)), (len(y), len(y)))
    adjacency = (listed + listed.T).sign()
    return score(baseline(tables.features, adjacency, y, train, val)[test], y[test])


def run_command(tables):
    """The score, the wall and CPU seconds of the whole command, and the models that it blended."""
    with tempfile.TemporaryDirectory() as folder:
        tables.nodes.to_csv(Path(folder, "nodes.csv"), index=False)
        tables.edges.to_csv(Path(folder, "edges.csv"), index=False)
        flags = "--edges edges.csv --nodes nodes.csv --label label --split split --out run"
        command, before = [sys.executable, "-m", "edgewise", "train", *flags.split()], os.times()
        subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
        spent = np.subtract(os.times(), before)
        metrics = json.loads(Path(folder, "run", "metrics.json").read_text())
    found = metrics.get("test_auc", metrics["test_accuracy"])
    return found, spent[4], spent[2] + spent[3], metrics["blend"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=[*CASES])
    parser.add_argument("--split", type=int, default=0, help="which of the official splits")
    arguments = parser.parse_args()
    for name in arguments.names:
        read, baselines = CASES[name]
        tables = read(arguments.data, arguments.split)
        theirs = {baseline.__name__: run_baseline(baseline, tables) for baseline in baselines}
        ours, seconds, cpu, blend = run_command(tables)
        verdict = "met" if ours >= max(theirs.values()) and seconds <= 300 else "MISSED"
        listed = ", ".join(f"{baseline} {found:.1%}" for baseline, found in theirs.items())
        times = f"{seconds:.0f} s ({cpu:.0f} of CPU)"
        print(f"{name}: {ours:.1%} in {times}; {listed}: {verdict}. {blend}", flush=True)


if __name__ == "__main__":
    main()
