"""Public graphs as an analyst would have them: a table of nodes and a table of edges.

Each reader gives the two tables, and the same features as a matrix for the baselines. The table of
nodes has the columns id, label and split.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

from edgewise.data import CitationGraphDataset


class Tables(NamedTuple):
    nodes: pd.DataFrame
    edges: pd.DataFrame
    features: Any


def tables(columns: pd.DataFrame, labels, ends, features, masks=None) -> Tables:
    """Without `masks`, 60% of the nodes train, 20% validate and 20% test."""
    if masks is None:
        turn = np.random.default_rng(0).permutation(len(labels)) % 5
        masks = turn < 3, turn == 3, turn == 4
    split = np.select([mask.astype(bool) for mask in masks], ["train", "val", "test"], "")
    keys = pd.DataFrame({"id": range(len(labels)), "label": labels, "split": split})
    return Tables(keys.join(columns), pd.DataFrame(ends, columns=["src", "dst"]), features)


def citations(root: Path, name: str) -> Tables:
    """A column for each word."""
    g = CitationGraphDataset(name, raw_dir=root, verbose=False)[0]
    words = g.ndata["feat"].numpy()
    words = words.round(4) if name == "pubmed" else (words > 0).astype(np.int8)
    ends = np.stack([end.numpy() for end in g.edges()], 1)
    columns = pd.DataFrame(words).add_prefix("w")
    features = TfidfTransformer().fit_transform(scipy.sparse.csr_array(words))
    return tables(columns, g.ndata["label"].numpy(), ends[ends[:, 0] < ends[:, 1]], features)


def facebook(root: Path) -> Tables:
    """The pages' names, and their words as text."""
    folder = root / "musae_facebook"
    pages = pd.read_csv(folder / "facebook_target.csv", keep_default_na=False)
    words = json.loads((folder / "facebook.json").read_text())
    pages["words"] = [" ".join(map(str, words[str(i)])) for i in pages["id"]]
    texts = [
        TfidfVectorizer(token_pattern=r"\w+").fit_transform(pages[c])
        for c in ("page_name", "words")
    ]
    ends = pd.read_csv(folder / "facebook_edges.csv").to_numpy()
    columns = pages[["facebook_id", "page_name", "words"]]
    return tables(columns, pages["page_type"], ends, scipy.sparse.hstack(texts).tocsr())


def heterophilous(root: Path, name: str, split: int) -> Tables:
    """A graph of Platonov et al. (2023), with one of its official splits."""
    data = np.load(root / name.partition("_")[0] / f"{name}.npz")
    x = data["node_features"]
    masks = [data[f"{part}_masks"][split] for part in ("train", "val", "test")]
    if name == "tolokers":
        columns, features = pd.DataFrame(x), x
    else:
        columns, features = pd.DataFrame(x.astype(np.int8)), TfidfTransformer().fit_transform(x)
    return tables(columns.add_prefix("f"), data["node_labels"], data["edges"], features, masks)


def actor(root: Path, split: int) -> Tables:
    """The words as lists of codes, with one of Geom-GCN's splits."""
    folder = root / "actor"
    rows = pd.read_csv(folder / "out1_node_feature_label.txt", sep="\t", index_col=0).sort_index()
    words = rows.iloc[:, 0].rename("words")
    ends = pd.read_csv(folder / "out1_graph_edges.txt", sep="\t").to_numpy()
    masks = np.load(folder / f"film_split_0.6_0.2_{split}.npz")
    masks = [masks[f"{part}_mask"] for part in ("train", "val", "test")]
    features = TfidfVectorizer(token_pattern=r"\w+").fit_transform(words)
    return tables(words.to_frame(), rows["label"].to_numpy(), ends, features, masks)
