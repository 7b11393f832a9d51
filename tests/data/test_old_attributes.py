"""The attributes that data sets had before DGL 1.0."""

import pickle

import numpy as np
import pytest
import torch

import dgl
from data import made_up

pytestmark = pytest.mark.filterwarnings("ignore:dataset.* is deprecated")


def load(kind, root):
    return made_up.first(f"{kind}Dataset").write(root).load(root)


def test_a_citation_graph_comes_in_parts(write_planetoid, tmp_path):
    data = dgl.data.citegrh.load_cora(write_planetoid(tmp_path))
    with pytest.warns(DeprecationWarning, match=r"Use dataset\[0\].ndata\['feat'\]") as caught:
        assert torch.FloatTensor(data.features).equal(data[0].ndata["feat"])
    assert caught[0].filename == __file__
    assert (type(data.labels), data.labels.tolist()) == (np.ndarray, [0, 1, 2, 1, 0, 2])
    masks = data.train_mask, data.val_mask, data.test_mask
    assert [mask.nonzero()[0].tolist() for mask in masks] == [[0], [1, 2], [3, 5]]
    assert torch.stack(dgl.DGLGraph(data.graph).edges()).equal(torch.stack(data[0].edges()))

    data.graph.add_edge(4, 4)
    data.features = "mine"
    copy = pickle.loads(pickle.dumps(data))
    assert (copy.graph.number_of_edges(), copy[0].num_edges(), copy.features) == (8, 7, "mine")


def test_triples_are_those_of_the_files(tmp_path):
    data, files = load("WN18", tmp_path), made_up.first("WN18Dataset").files()
    for part in ("train", "valid", "test"):
        rows = [f"/m/{s}\tr{r}\t/m/{o}" for s, r, o in getattr(data, part)]
        assert sorted(rows) == sorted(files[f"{part}.txt"].splitlines())


def test_ppi_gives_the_rows_of_all_its_graphs(tmp_path):
    data, files = load("PPI", tmp_path), made_up.first("PPIDataset").files()
    np.testing.assert_allclose(data.features, files[f"{data.mode}_feats.npy"], rtol=1e-6)
    np.testing.assert_array_equal(data.labels, files[f"{data.mode}_labels.npy"])


def test_entities_are_listed(tmp_path):
    data = load("AIFB", tmp_path)
    ndata = data.graph.nodes[data.predict_category].data
    assert data.labels is ndata["label"]
    for ids, mask in ((data.train_idx, ndata["train_mask"]), (data.test_idx, ndata["test_mask"])):
        assert ids.tolist() == np.flatnonzero(mask).tolist()


def test_the_other_names(tmp_path):
    reddit, sst, club = load("Reddit", tmp_path), load("SST", tmp_path), dgl.data.KarateClub()
    assert (reddit.graph, reddit.num_labels, club.data) == (reddit[0], 41, [club[0]])
    assert reddit.labels is reddit[0].ndata["label"]
    assert (sst.trees, sst.num_vocabs) == (list(sst), sst.vocab_size)
