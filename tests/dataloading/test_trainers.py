"""Loaders inside Lightning and Accelerate, which take a loader apart and make it again."""

import os
import socket

import accelerate
import pytest
import pytorch_lightning as pl
import torch

import dgl
from dgl import dataloading
from dgl import graphbolt as gb
from loader_cases import in_children
from rank_programs import LOOPBACK

IDS = list(range(30))
QUIET = dict.fromkeys(
    ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
)
KINDS = ["nodes", "older nodes", "older edges", "graphs"]
DIVIDED_KINDS = [*KINDS, "graphbolt", "distributed"]
pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")


def loader_of(kind, **options):
    g = dgl.graph((IDS, IDS[1:] + IDS[:1]))
    sampler = dataloading.NeighborSampler([2])
    if kind == "graphs":
        samples = [(g.subgraph([i]), i) for i in IDS]
        return dataloading.GraphDataLoader(samples, batch_size=8, **options)
    if kind == "graphbolt":
        divided = options.pop("use_ddp", False)
        sample = gb.DistributedItemSampler if divided else gb.ItemSampler
        items = sample(gb.ItemSet(torch.tensor(IDS), names="seeds"), 8, **options)
        return gb.DataLoader(items.sample_neighbor(gb.from_dglgraph(g, True), [2]))
    if kind == "distributed":
        options.pop("use_ddp", None)
        parted = dgl.distributed.DistGraph("ring", part_config="ring.json")
        own = dgl.distributed.node_split(torch.ones(30), parted.get_partition_book())
        return dataloading.DistNodeDataLoader(parted, own, sampler, batch_size=8, **options)
    make = {
        "nodes": dataloading.DataLoader,
        "older nodes": dataloading.NodeDataLoader,
        "older edges": dataloading.EdgeDataLoader,
    }[kind]
    return make(g, torch.tensor(IDS), sampler, batch_size=8, **options)


def ids_of(batch):
    if isinstance(batch, gb.MiniBatch):
        return batch.seeds.tolist()
    return (batch[1].edata[dgl.EID] if isinstance(batch[1], dgl.DGLGraph) else batch[1]).tolist()


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def training_step(self, batch, index):
        self.seen += ids_of(batch)
        return self.weight.square()

    validation_step = training_step

    def predict_step(self, batch, index):
        return ids_of(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Data(pl.LightningDataModule):
    def __init__(self, kind, options):
        super().__init__()
        self.kind, self.options = kind, options

    def predict_dataloader(self):
        return loader_of(self.kind, **self.options)


def run_lightning(kind, strategy="auto", devices=1, **options):
    """The ids of fit, validate, predict, and predict with a loader that a hook makes."""
    model = Model()
    trainer = pl.Trainer(
        accelerator="cpu", devices=devices, max_epochs=1, strategy=strategy, **QUIET
    )  # fmt: skip
    trainer.fit(model, loader_of(kind, shuffle=True, **options))
    fitted, model.seen = model.seen, []
    trainer.validate(model, loader_of(kind, **options), verbose=False)
    predictions = (
        trainer.predict(model, loader_of(kind, **options)),
        trainer.predict(model, datamodule=Data(kind, options)),
    )
    return [sorted(fitted), model.seen, *([i for b in each for i in b] for each in predictions)]


@pytest.mark.parametrize("kind", KINDS)
def test_lightning_sees_every_id_once(kind):
    assert run_lightning(kind) == [IDS] * 4


def join_two_ranks(rank, folder, port):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", OMP_NUM_THREADS="1")
    os.environ.update(GLOO_SOCKET_IFNAME=LOOPBACK, MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.chdir(folder)
    dgl.distributed.initialize()
    torch.distributed.init_process_group("gloo")


def on_two_ranks(program, folder):
    """What `program` gives for each kind of loader, as a pair of the ranks' results."""
    ring = dgl.graph((IDS, IDS[1:] + IDS[:1]))
    dgl.distributed.partition_graph(ring, "ring", 2, folder, part_method="random")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return zip(*in_children(program, 2, folder, port), strict=True)


def lightning_epochs(*place):
    join_two_ranks(*place)
    epochs = [run_lightning(kind, "ddp", 2, use_ddp=True) for kind in DIVIDED_KINDS]
    epochs.append(run_lightning("graphs", "ddp", 2))  # which Lightning divides itself
    dgl.distributed.exit_client()
    return epochs


def test_lightning_with_ddp_divides_every_loader(tmp_path):
    for ranks in on_two_ranks(lightning_epochs, tmp_path):
        for first, second in zip(*ranks, strict=True):
            assert sorted(first + second) == IDS


def prepared_epochs(*place):
    join_two_ranks(*place)
    # Accelerate keeps one state for a process, and this one inherits that of earlier tests.
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    loaders = [loader_of(kind, shuffle=True, use_ddp=kind not in KINDS) for kind in DIVIDED_KINDS]
    prepared = accelerate.Accelerator(cpu=True).prepare(*loaders)
    epochs = [[i for batch in loader for i in ids_of(batch)] for loader in prepared]
    dgl.distributed.exit_client()
    return epochs


def test_accelerate_divides_every_loader(tmp_path):
    for first, second in on_two_ranks(prepared_epochs, tmp_path):
        assert {*first, *second} == set(IDS)
        assert max(len(first), len(second)) <= 16


def test_the_data_set_of_a_loader_yields_batches_of_ids():
    loader = loader_of("nodes")
    assert isinstance(loader.dataset, torch.utils.data.IterableDataset)
    assert (torch.cat(list(loader.dataset)).tolist(), len(loader.dataset)) == (IDS, 4)
    loader.dataset.shuffle()
    shuffled = [i for ids in loader.dataset for i in ids_of(loader.collate_fn(ids))]
    assert sorted(shuffled) == IDS != shuffled
