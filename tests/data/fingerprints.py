"""Checksums that tell whether a data set holds what DGL's does.

This also runs under the original DGL, for the differential suite.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import torch
from scipy import sparse

import dgl

# Reverse Cuthill-McKee leaves ties to NumPy's sort, and DGL's sort of the edges is not stable.
RENUMBERED = ("Reddit", "Yelp", "CoraFull", "Coauthor", "AmazonCoBuy", "WikiCS")


def in_order_of_features(g):
    nodes = torch.tensor(np.lexsort(g.ndata["feat"].numpy().T))
    assert len(g.ndata["feat"].unique(dim=0)) == len(nodes)
    src, dst = (nodes.argsort()[ids] for ids in g.edges())
    assert g.edges()[1].diff().min() >= 0
    return {k: v[nodes] for k, v in g.ndata.items()}, (src * len(nodes) + dst).sort().values


def fingerprint(dataset):
    """A checksum of all the items' edges, features and labels, with their types and shapes."""

    def parts(item):
        if isinstance(item, dgl.DGLGraph):
            yield from parts([item.edges(etype=etype) for etype in item.canonical_etypes])
            views = [item.nodes[t] for t in item.ntypes] + [
                item.edges[t] for t in item.canonical_etypes
            ]
            yield from parts([sorted(view.data.items()) for view in views])
            yield repr((item.canonical_etypes, [item.num_nodes(t) for t in item.ntypes]))
        elif isinstance(item, tuple | list):
            yield from (part for each in item for part in parts(each))
        elif isinstance(item, str):
            yield item
        else:
            values = item.toarray() if sparse.issparse(item) else np.asarray(item)
            yield f"{values.dtype} {np.float32(values).round(3).tolist()}"

    count = 1 if "Fraud" in type(dataset).__name__ else len(dataset)  # DGL's len fails
    items, kind = [dataset[i] for i in range(count)], type(dataset).__name__
    if kind.startswith(RENUMBERED):
        items = [
            (sorted(ndata.items()), pairs) for ndata, pairs in map(in_order_of_features, items)
        ]
    elif kind.endswith("SuperPixelDataset"):  # their edges depend on NumPy's build
        items = [(g.ndata["feat"], g.out_degrees(), label) for g, label in items]
    return zlib.crc32(" ".join(parts(items)).encode())


# What DGL 2.3 makes of each case. The differential suite checks that it still does.
FINGERPRINTS = json.loads(Path(__file__).with_name("fingerprints.json").read_text())
