import os
import pickle
import random

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from dgl import DGLError
from dgl.data import CitationGraphDataset, CoraGraphDataset


def load(folder, **options):
    return CoraGraphDataset(raw_dir=folder, verbose=False, **options)[0]


def edges(g):
    return list(zip(*(ids.tolist() for ids in g.edges()), strict=True))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_small_graph_is_read_exactly(write_planetoid, tmp_path, protocol):
    g = load(write_planetoid(tmp_path, protocol=protocol))
    assert edges(g) == [(0, 3), (0, 1), (1, 0), (1, 5), (2, 2), (3, 0), (5, 1)]
    assert g.ndata["feat"].tolist() == [[0.5, 0.5], [0, 1], [0, 0], [1, 0], [0, 0], [0.25, 0.75]]
    assert g.ndata["label"].tolist() == [0, 1, 2, 1, 0, 2]
    splits = [g.ndata[f"{s}_mask"].nonzero().flatten().tolist() for s in ("train", "val", "test")]
    assert splits == [[0], [1, 2], [3, 5]]


def test_options(write_planetoid, tmp_path):
    plain = load(write_planetoid(tmp_path))
    assert edges(load(tmp_path, reverse_edge=False)) == [(0, 3), (0, 1), (1, 5), (2, 2)]
    assert load(tmp_path, transform=lambda g: g.num_edges()) == 7

    moved = load(tmp_path, reorder=True)
    assert moved.edges()[1].tolist() == sorted(moved.edges()[1].tolist())
    for new, old in zip(moved.edges(), plain.edges(), strict=True):
        expected = plain.ndata["feat"][old[moved.edata["__orig__"]]]
        assert torch.equal(moved.ndata["feat"][new], expected)


@pytest.mark.parametrize(
    ("place", "name"), [("cora_v2_d697a464", "cora_v2"), ("cora", "cora"), (".", "cora")]
)
def test_files_are_found_and_nothing_is_written(write_planetoid, tmp_path, place, name):
    write_planetoid(tmp_path / "default" / place, name)
    before = sorted(tmp_path.rglob("*"))
    assert load(None).num_nodes() == 6
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("text", ["\ufeff5\r\n3\r\n", "5\r3", "\n 5 \n\n3\t\n\n"])
def test_the_index_reads_as_editors_save_it(write_planetoid, tmp_path, text):
    (write_planetoid(tmp_path) / "ind.cora.test.index").write_bytes(text.encode())
    assert load(tmp_path).ndata["label"].tolist() == [0, 1, 2, 1, 0, 2]


class RunsCode:
    def __reduce__(self):
        return os.getcwd, ()


def matrix_with_a_bad_column():
    matrix = csr_matrix(np.eye(2))
    matrix.indices[1] = 10**6
    return matrix


@pytest.mark.parametrize(
    ("part", "content", "words"),
    [
        ("test.index", b"5\n", "lists 1 nodes, but there are features for 2"),
        ("test.index", b"5\n5\n", "line 2: node 5 is already on line 1"),
        ("test.index", b"5\n1\n", "line 2: '1' is not the id of a test node"),
        ("test.index", b"5\n-3\n", "line 2"),
        ("test.index", "5\n3\n".encode("utf-16"), "UTF-8"),
        ("x", b"<!DOCTYPE html>", "cannot be read"),
        ("x", b"", "cannot be read"),
        ("x", RunsCode(), "getcwd, which is not plain data"),
        ("x", [1], "does not hold a matrix"),
        ("x", csr_matrix((1, 2**31)), "past the limit"),
        ("tx", matrix_with_a_bad_column(), "indices"),
        ("ty", np.array([[None]]), "not of numbers"),
        ("ty", np.eye(3), "do not belong together"),
        ("graph", {0: [7]}, "names a node 7"),
        ("graph", [], "lists of neighbours"),
    ],
)
def test_a_bad_file_is_named(write_planetoid, tmp_path, part, content, words):
    data = content if isinstance(content, bytes) else pickle.dumps(content)
    (write_planetoid(tmp_path) / f"ind.cora.{part}").write_bytes(data)
    with pytest.raises(DGLError, match=rf"ind\.cora\..*{words}"):
        load(tmp_path)


def test_a_file_cut_short_anywhere_is_refused(write_planetoid, tmp_path):
    cuts = random.Random(0)
    for part in ("allx", "ally", "graph"):
        file = write_planetoid(tmp_path) / f"ind.cora.{part}"
        whole = file.read_bytes()
        for length in cuts.sample(range(len(whole)), 30):
            file.write_bytes(whole[:length])
            with pytest.raises(DGLError, match=file.name):
                load(tmp_path)


def test_an_unknown_name_is_refused():
    with pytest.raises(DGLError, match="'arxiv' is not one of cora, citeseer, pubmed"):
        CitationGraphDataset("arxiv")
