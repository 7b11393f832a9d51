"""`edgewise train --task graph` beside random forests, on the same split.

The folder of data holds ogbg_molesol and ogbg_molbace as OGB unpacks them, moleculenet/BBBP.csv,
and the TU folders MUTAG and PROTEINS.
"""

import argparse
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator
from sklearn import ensemble, metrics
from sklearn.feature_extraction.text import CountVectorizer

from edgewise.cli import main

SETS = ("esol", "bace", "bbbp", "MUTAG", "PROTEINS")


def with_ogb_split(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "mapping/mol.csv.gz")
    table = pd.DataFrame({"smiles": table["smiles"], "y": table.iloc[:, 0]})
    for part in ("train", "valid", "test"):
        rows = pd.read_csv(folder / f"split/scaffold/{part}.csv.gz", header=None)[0]
        table.loc[rows, "split"] = part
    return table


def molecule_features(smiles: pd.Series) -> dict[str, np.ndarray]:
    with rdBase.BlockLogs():
        molecules = [Chem.MolFromSmiles(text) or Chem.MolFromSmiles("C") for text in smiles]
        descriptors = pd.DataFrame(map(Descriptors.CalcMolDescriptors, molecules))
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    return {
        "descriptors": descriptors.fillna(0).clip(-1e30, 1e30).to_numpy(),
        "fingerprints": np.stack([*map(morgan.GetFingerprintAsNumPy, molecules)]),
    }


def tu_features(folder: Path) -> dict[str, np.ndarray]:
    """Sums and means of the nodes' features and degrees, and Weisfeiler-Lehman counts."""

    def read(part: str) -> pd.DataFrame:
        path = folder / f"{folder.name}_{part}.txt"
        return pd.read_csv(path, header=None) if path.exists() else pd.DataFrame()

    owners, kinds = read("graph_indicator")[0], read("node_labels")[0]
    g = nx.Graph()
    g.add_nodes_from((node, {"kind": kind}) for node, kind in kinds.items())
    g.add_edges_from(read("A").to_numpy() - 1)
    degrees = pd.Series(dict(g.degree))
    nodes = pd.concat([*map(pd.get_dummies, (kinds, degrees)), read("node_attributes")], axis=1)
    by_graph = nodes.astype(float).groupby(owners)
    hashes = nx.weisfeiler_lehman_subgraph_hashes(g, node_attr="kind", include_initial_labels=True)
    words = pd.Series(hashes).groupby(owners).sum()
    return {
        "descriptors": np.hstack([by_graph.sum(), by_graph.mean()]),
        "fingerprints": CountVectorizer(analyzer=list, min_df=2).fit_transform(words).toarray(),
    }


def compare(name: str, data: Path, scratch: Path, seed: int) -> str:
    if name.isupper():
        options = ["--graphs", data / name]
    elif name == "bbbp":
        options = ["--molecules", data / "moleculenet/BBBP.csv", "--label", "p_np"]
    else:
        with_ogb_split(data / f"ogbg_mol{name}").to_csv(scratch / "table.csv", index=False)
        options = ["--molecules", scratch / "table.csv", "--label", "y", "--split", "split"]
    is_regression = name == "esol"
    options += ["--seed", seed, "--out", scratch / "run", *["--regression"] * is_regression]
    began = time.process_time()
    if main(["train", *map(str, options)]):
        raise SystemExit(1)
    seconds = time.process_time() - began

    rows = pd.read_csv(scratch / "run/predictions.csv")
    train, test, y = rows["split"] == "train", rows["split"] == "test", rows["label"]
    features = tu_features(data / name) if name.isupper() else molecule_features(rows["smiles"])
    found = {"edgewise": rows.loc[test, "prediction" if is_regression else f"p_{y.max()}"]}
    for kind, x in features.items():
        options = {"n_estimators": 500, "random_state": seed, "n_jobs": -1}
        if is_regression:
            forest = ensemble.RandomForestRegressor(max_features=1 / 3, **options)
            found[f"forest on {kind}"] = forest.fit(x[train], y[train]).predict(x[test])
        else:
            forest = ensemble.RandomForestClassifier(**options).fit(x[train], y[train])
            found[f"forest on {kind}"] = forest.predict_proba(x[test])[:, 1]

    def score(predictions: np.ndarray) -> str:
        if is_regression:
            return f"RMSE {metrics.root_mean_squared_error(y[test], predictions):.3f}"
        accuracy = np.mean((predictions > 0.5) == (y[test] == y.max()))
        return f"AUC {metrics.roc_auc_score(y[test], predictions):.1%}, accuracy {accuracy:.1%}"

    scores = "; ".join(f"{model}: {score(predictions)}" for model, predictions in found.items())
    return f"{name}, {test.sum()} test graphs, {seconds:.0f} CPU s. {scores}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    lines = []
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            lines.append(compare(name, arguments.data, Path(scratch), arguments.seed))
    print("", *lines, sep="\n")
