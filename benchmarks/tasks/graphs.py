"""`edgewise train --task graph` beside random forests, on the same split.

The default ends by learning from the validation graphs too, so each forest is run both ways.

The folder of data holds ogbg_molesol and ogbg_molbace as OGB unpacks them, moleculenet/BBBP.csv,
and the TU folders MUTAG and PROTEINS. A set may also be a CSV file of the package MoleculeACE; its
molecules are classed by whether their activity is above the median.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import torch
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator
from sklearn import ensemble, metrics
from sklearn.feature_extraction.text import CountVectorizer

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


def run_command(name: str, data: Path, scratch: Path, seed: int) -> tuple[pd.DataFrame, float]:
    """The default's predictions, and the seconds on the clock that the whole command took."""
    if name.endswith(".csv"):
        table = pd.read_csv(name, usecols=["smiles", "y"])
        table.assign(y=1 * (table.y > table.y.median())).to_csv(scratch / "table.csv", index=False)
        options = ["--molecules", scratch / "table.csv", "--label", "y"]
    elif name.isupper():
        options = ["--graphs", data / name]
    elif name == "bbbp":
        options = ["--molecules", data / "moleculenet/BBBP.csv", "--label", "p_np"]
    else:
        with_ogb_split(data / f"ogbg_mol{name}").to_csv(scratch / "table.csv", index=False)
        options = ["--molecules", scratch / "table.csv", "--label", "y", "--split", "split"]
    options += ["--seed", seed, "--out", scratch / "run", *["--regression"] * (name == "esol")]
    began = time.monotonic()
    command = [sys.executable, "-m", "edgewise", "train", *map(str, options)]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return pd.read_csv(scratch / "run/predictions.csv"), time.monotonic() - began


def forest_predictions(x: np.ndarray, y: pd.Series, rows: pd.Series, seed: int) -> np.ndarray:
    """For all of `x`, by a forest that learns from `rows`."""
    options = {"n_estimators": 500, "random_state": seed, "n_jobs": torch.get_num_threads()}
    if y.nunique() > 2:
        forest = ensemble.RandomForestRegressor(max_features=1 / 3, **options)
        return forest.fit(x[rows], y[rows]).predict(x)
    return ensemble.RandomForestClassifier(**options).fit(x[rows], y[rows]).predict_proba(x)[:, 1]


def compare(name: str, data: Path, scratch: Path, seeds: int) -> pd.DataFrame:
    """A row of test scores for each seed. The seed decides the split too, except for OGB's."""
    features, results = {}, []
    for seed in range(seeds):
        rows, seconds = run_command(name, data, scratch, seed)
        features = features or (
            tu_features(data / name) if name.isupper() else molecule_features(rows["smiles"])
        )
        train, val, test = (rows["split"] == part for part in ("train", "val", "test"))
        y, is_regression = rows["label"], "confidence" not in rows
        found = {"default": rows["prediction" if is_regression else f"p_{y.max()}"]}
        for kind, x in features.items():
            found[kind] = forest_predictions(x, y, train, seed)
            found[f"{kind}, with val"] = forest_predictions(x, y, train | val, seed)
        score = metrics.root_mean_squared_error if is_regression else metrics.roc_auc_score
        scores = {model: score(y[test], each[test]) for model, each in found.items()}
        results.append({**scores, "seconds": seconds})
    return pd.DataFrame(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS, help=f"of {SETS}, or files")
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    arguments = parser.parse_args()
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            table = compare(name, arguments.data, Path(scratch), arguments.seeds)
        table.loc["mean"] = table.mean()
        print(
            f"{name}, {'RMSE' if name == 'esol' else 'AUC'}:", table.round(3).to_string(), sep="\n"
        )
