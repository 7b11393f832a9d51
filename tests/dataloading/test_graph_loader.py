from collections import namedtuple
from multiprocessing.reduction import ForkingPickler

import pytest
import torch

import dgl
from dgl.dataloading import GraphDataLoader
from loader_cases import plain

Sample = namedtuple("Sample", "graph facts")


def path(n):
    g = dgl.graph((torch.arange(n), torch.arange(n) + 1))
    g.ndata["x"] = torch.full((n + 1,), float(n))
    return g


def test_samples_keep_their_nesting():
    samples = [(Sample(path(n), {"label": n, "name": f"p{n}"}), torch.ones(2)) for n in (1, 2, 3)]
    loader = GraphDataLoader(samples, batch_size=2)
    sample, ones = next(iter(loader))
    assert sample.graph.batch_num_edges().tolist() == sample.facts["label"].tolist() == [1, 2]
    assert (sample.facts["name"], ones.shape, len(loader)) == (["p1", "p2"], (2, 2), 2)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_give_the_same_batches(method):
    samples = [(path(n % 9 + 1), n) for n in range(1200)]  # more tensors than files may be open
    loader = GraphDataLoader(samples, batch_size=500, num_workers=1, multiprocessing_context=method)
    batches = list(loader)
    assert loader.dataset is samples
    assert plain(batches) == plain(GraphDataLoader(samples, batch_size=500))
    assert dgl.mean_nodes(batches[0][0], "x")[:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize("collate", [dgl.batch, list])
def test_workers_of_torchs_own_loader_open_no_file_for_a_small_tensor(collate):
    graphs = [path(n % 9 + 1) for n in range(6)]
    graphs[0].name = "first"
    batches = list(torch.utils.data.DataLoader(graphs, 4, collate_fn=collate, num_workers=1))
    assert plain(batches) == plain([collate(graphs[:4]), collate(graphs[4:])])
    first = batches[0][0] if collate is list else batches[0]
    assert not first.ndata["x"].is_shared()
    assert collate is dgl.batch or first.name == "first"


def test_other_processes_share_a_graphs_features():
    g = path(2)
    ForkingPickler.loads(ForkingPickler.dumps(g)).ndata["x"].fill_(7)
    assert g.ndata["x"].tolist() == [7] * 3


def test_own_collation_and_none():
    graphs = [path(1), path(2)]
    assert list(GraphDataLoader(graphs, collate_fn=len, batch_size=2)) == [2]
    assert list(GraphDataLoader(graphs, batch_size=None)) == graphs


def test_bad_input_is_refused():
    with pytest.raises(dgl.DGLError, match="one length"):
        list(GraphDataLoader([(path(1), 1), (path(1),)], batch_size=2))
    with pytest.raises(dgl.DGLError, match="init_process_group"):
        GraphDataLoader([path(1)], use_ddp=True)
    with pytest.raises(dgl.DGLError, match="use_ddp"):
        GraphDataLoader([path(1)]).set_epoch(1)
