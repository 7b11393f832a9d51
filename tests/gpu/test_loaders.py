import pytest
import torch
from torch.testing import assert_close

import dgl
from dgl.dataloading import (
    DataLoader,
    LaborSampler,
    NeighborSampler,
    as_edge_prediction_sampler,
    negative_sampler,
)
from loader_cases import assert_edges_of, plain

PREFETCH = {"prefetch_node_feats": ["x"], "prefetch_labels": ["y"]}


@pytest.fixture
def g(hub_graph):
    hub_graph.ndata["x"] = torch.randn(500, 64)
    hub_graph.ndata["y"] = torch.arange(500)
    hub_graph.edata["w"] = torch.rand(hub_graph.num_edges())
    return hub_graph


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2},
        {"use_prefetch_thread": False},
        {"use_alternate_streams": False, "pin_prefetcher": False},
        {"gpu_cache": {"node": {"x": 100}}},
    ],
)
def test_uploaded_batches_equal_those_on_the_cpu(gpu, g, options):
    def epoch(**options):
        dgl.seed(0)
        return DataLoader(
            g, range(500), NeighborSampler([3, 3], **PREFETCH), batch_size=50, **options
        )

    want, got = plain(epoch()), []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in epoch(device=gpu, **options):
            assert batch[0].device == batch[2][0].srcdata["x"].device == gpu
            torch.cuda._sleep(10**7)  # the next copies must not overwrite memory still to be read
            got.append(batch[2][0].srcdata["x"].clone())
            assert batch[2][0].edata["w"].device == gpu
        assert plain(got) == [batch[2][0][1]["x"] for batch in want]


@pytest.mark.parametrize("kind", [NeighborSampler, LaborSampler])
@pytest.mark.parametrize("use_uva", [False, True])
def test_sampling_on_the_gpu(gpu, g, use_uva, kind):
    source = g if use_uva else g.to(gpu)
    sampler = kind([3, 3], **PREFETCH)
    for inputs, outputs, blocks in DataLoader(
        source, range(500), sampler, batch_size=200, use_uva=use_uva
    ):
        assert inputs.device == outputs.device == blocks[0].device == gpu
        assert torch.equal(blocks[0].srcdata["x"].cpu(), g.ndata["x"][inputs.cpu()])
        assert torch.equal(blocks[1].dstdata["y"], outputs)
        assert torch.equal(blocks[1].edata["w"].cpu(), g.edata["w"][blocks[1].edata[dgl.EID].cpu()])
        assert_edges_of(blocks[0].cpu(), g)
    assert source.is_pinned() == use_uva


@pytest.mark.parametrize("use_uva", [False, True])
def test_edge_prediction_on_the_gpu(gpu, g, use_uva):
    sampler = as_edge_prediction_sampler(
        NeighborSampler([-1]), "self", negative_sampler=negative_sampler.Uniform(2)
    )
    source = g if use_uva else g.to(gpu)
    loader = DataLoader(source, range(64), sampler, batch_size=64, use_uva=use_uva)
    ((_, pairs, negatives, (block,)),) = loader
    assert pairs.device == negatives.device == block.device == gpu
    assert negatives.num_edges() == 128
    assert block.edata[dgl.EID].min() >= 64
    assert_edges_of(pairs.cpu(), g)


@pytest.mark.parametrize("kind", [dgl.optim.SparseAdam, dgl.optim.SparseAdagrad])
def test_embeddings_train_alike_wherever_they_are(gpu, kind):
    def trained(stored, used):
        table = dgl.nn.NodeEmbedding(9, 4, "nodes", torch.nn.init.ones_, device=stored)
        optimizer = kind([table], lr=0.1)
        for ids in ([1, 1, 2], [2, 7]):
            table(torch.tensor(ids, device=used), used).square().sum().backward()
            optimizer.step()
        return table.all_get_embedding()

    assert_close(trained("cpu", gpu), trained("cpu", "cpu"))
    assert_close(trained(gpu, gpu), trained("cpu", "cpu"))
