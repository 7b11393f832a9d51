"""`features[input_nodes]` takes our gather, and in all else the ids are an ordinary tensor."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close as close
from torch.utils.checkpoint import checkpoint

import dgl
from compilers import jit_trace
from edgewise import fusion
from edgewise.fusion import input_nodes as following
from edgewise.fusion import switch

NODES, SEEDS = 20_000, 5_000


def loader(g=None, seeds=None, **options):
    g = g or dgl.rand_graph(NODES, 3 * NODES)
    seeds = torch.arange(3 * SEEDS, dtype=g.idtype) if seeds is None else seeds
    sampler = dgl.dataloading.NeighborSampler([2])
    return dgl.dataloading.DataLoader(g, seeds, sampler, batch_size=SEEDS, **options)


@pytest.fixture
def ids():
    """The input nodes of a minibatch, and an ordinary copy."""
    input_nodes, _, blocks = next(iter(loader()))
    assert type(input_nodes) is following.InputNodes
    return input_nodes, blocks[0].srcdata[dgl.NID].clone()


@pytest.fixture
def gathers(monkeypatch):
    """A list with an entry for each of our gathers."""
    calls, gather = [], following.gather_rows
    monkeypatch.setattr(following, "gather_rows", lambda *args: calls.append(1) or gather(*args))
    return calls


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}, {"use_prefetch_thread": True}])
@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_every_batch_gathers_each_feature(options, idtype, gathers):
    x, tokens = torch.randn(NODES, 2, 9), torch.randint(99, (NODES, 3))
    g = dgl.rand_graph(NODES, 3 * NODES, idtype=idtype)
    for input_nodes, _, (block,) in loader(g, **options):
        plain = block.srcdata[dgl.NID].clone()
        close(x[input_nodes], x[plain], rtol=0, atol=0)
        close(tokens[input_nodes.to("cpu").cpu()], tokens[plain])
    assert len(gathers) == 6


def test_ids_by_type(gathers):
    edges = torch.randint(NODES, (2, 3 * NODES)).unbind()
    g = dgl.heterograph({("a", "r", "b"): edges}, {"a": NODES, "b": NODES, "c": 1})
    input_nodes, _, (block,) = next(iter(loader(g, {"b": torch.arange(SEEDS)})))
    x = torch.randn(NODES, 4)
    for ntype, own in input_nodes.items():
        close(x[own], x[block.srcdata[dgl.NID][ntype].clone()])
    assert len(gathers) == 2
    close(x[block.srcdata[dgl.NID]["a"]], x[block.srcnodes["a"].data[dgl.NID]])
    assert len(gathers) == 4


def test_the_ids_of_a_block(gathers):
    g = dgl.rand_graph(NODES, NODES)
    block, x = dgl.to_block(g), torch.randn(NODES, 4)
    for data in (block.srcdata, block.dstdata, block.edata):
        close(x[data[dgl.NID]], x[data[dgl.NID].clone()])
    assert len(gathers) == 3
    block.srcdata[dgl.NID][0] = 7
    assert block.srcdata[dgl.NID][0] == 7
    g.ndata[dgl.NID] = ids = g.nodes()
    assert g.ndata[dgl.NID] is ids


def test_a_compiled_function_reads_the_ids_of_a_block():
    block, x = dgl.to_block(dgl.rand_graph(NODES, NODES)), torch.randn(NODES, 4)

    def rows(b):
        return x[b.srcdata[dgl.NID]]

    close(torch.compile(rows, backend="aot_eager", fullgraph=True)(block), rows(block))


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.bfloat16, torch.float64, torch.complex64]
)
def test_any_type_of_features(ids, dtype):
    x = torch.randint(2, (NODES, 5)).to(dtype).conj()
    close(x[ids[0]], x[ids[1]])


LOOKUPS = {
    "index": lambda table, ids: table[ids],
    "whole rows": lambda table, ids: table[ids, :],
    "index_select": lambda table, ids: table.index_select(0, ids),
    "embedding": lambda table, ids: F.embedding(ids, table),
    "padded": lambda table, ids: F.embedding(ids, table, padding_idx=3),
    "sparse": lambda table, ids: F.embedding(ids, table, sparse=True),
    "checkpoint": lambda table, ids: checkpoint(lambda: table[ids], use_reentrant=False),
}


@pytest.mark.parametrize("least", [0, 1 << 23], ids=["large", "small"])
@pytest.mark.parametrize("look_up", LOOKUPS.values(), ids=LOOKUPS)
def test_gradients(look_up, least, monkeypatch):
    monkeypatch.setattr(switch, "LEAST_ELEMENTS_OF_TABLE", least)
    plain, found = torch.randint(500, (SEEDS,)), []
    start, grad = torch.randn(900, 16).double(), torch.randn(SEEDS, 16).double()
    for own in (following.followed_ids(plain), plain):
        table = torch.nn.Parameter(start.clone())
        rows = look_up(table, own)
        len(own)  # makes them ordinary
        with torch.no_grad():
            table += 1  # Backward does not need it.
        found.append((rows, *torch.autograd.grad(rows, table, grad)))
    close(*found)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_learnt_rows_keep_their_type_under_autocast_and_take_writes(ids, dtype, monkeypatch):
    monkeypatch.setattr(switch, "LEAST_ELEMENTS_OF_TABLE", 0)
    table = torch.randn(NODES, 2, 8).to(dtype).requires_grad_()
    with torch.autocast("cpu"):
        found = [table[own].relu_() for own in ids]
    close(*found, rtol=0, atol=0)
    close(*(torch.autograd.grad(rows.sum(), table) for rows in found), rtol=0, atol=0)


def test_second_derivatives(ids, monkeypatch):
    monkeypatch.setattr(switch, "LEAST_ELEMENTS_OF_TABLE", 0)
    table, found = torch.randn(NODES, 16).double().requires_grad_(), []
    for own in ids:
        (slope,) = torch.autograd.grad(table[own].sin().sum(), table, create_graph=True)
        found.append(torch.autograd.grad(slope.square().sum(), table))
    close(*found)


def test_the_rows_are_a_copy(ids):
    x = torch.zeros(NODES, 4)
    rows = x[ids[0]]
    x += 1
    assert not rows.any()


@pytest.mark.parametrize("features", [torch.randn(4, NODES).T, torch.randn(NODES)])
def test_other_layouts_are_left_to_torch(ids, features, gathers):
    got, want = (features[each] for each in ids)
    close(got, want, check_stride=True)
    assert not gathers


def test_ids_out_of_range_go_as_in_torch():
    batches, x = iter(loader()), torch.randn(NODES, 4)
    with pytest.raises(IndexError, match="out of bounds"):
        x[:SEEDS][next(batches)[0]]
    input_nodes, _, (block,) = next(batches)
    block.srcdata[dgl.NID].numpy()[0] = -1
    close(x[input_nodes][0], x[-1])


def saved_and_loaded(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


USES = {
    "arithmetic": lambda ids: ids + 1,
    "as the indexed": lambda ids: ids[5:9],
    "by itself": lambda ids: ids.new_zeros(NODES, 2).index_put_((ids,), ids[:, None])[ids],
    "in a tuple": lambda ids: torch.arange(2.0 * NODES).view(-1, 2)[ids, 1:],
    "embedding": lambda ids: torch.embedding(torch.arange(NODES * 1.0)[:, None], ids),
    "numpy": lambda ids: torch.from_numpy(np.arange(NODES)[ids]),
    "dlpack": torch.from_dlpack,
    "pickle": lambda ids: pickle.loads(pickle.dumps(ids)),
    "save": saved_and_loaded,
    "deepcopy": copy.deepcopy,
    "another type": lambda ids: ids.to(torch.int32),
    "graph": lambda ids: dgl.graph((ids.long(), ids.long())).in_degrees(),
    "subgraph": lambda ids: dgl.rand_graph(NODES, 9).subgraph(ids).ndata[dgl.NID],
    "compile": lambda ids: torch.compile(lambda i: torch.ones(NODES, 2)[i], backend="aot_eager")(
        ids
    ),
    "trace": lambda ids: jit_trace(lambda i: torch.ones(NODES, 2)[i], ids)(ids[:7]),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_other_uses(ids, use):
    got, want = map(use, ids)
    assert type(got) is torch.Tensor
    close(got, want)


def test_an_exported_program_takes_them(ids):
    table = torch.nn.Embedding(NODES, 2)
    program = torch.export.export(table, (ids[0],)).module()
    close(program(ids[1]), table(ids[1]))


def test_they_print_and_compare_as_a_tensor(ids):
    close(*ids)
    assert repr(next(iter(loader()))[0]).startswith("tensor([")


def test_few_ids_and_those_without_fusion_are_ordinary():
    assert type(next(iter(loader(seeds=torch.arange(9))))[0]) is torch.Tensor
    fusion.set_enabled(False)
    try:
        assert type(next(iter(loader()))[0]) is torch.Tensor
    finally:
        fusion.set_enabled(True)
