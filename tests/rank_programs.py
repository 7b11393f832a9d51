"""Programs that the distributed tests run in real processes, which talk on loopback."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import time
import traceback
import weakref

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

import dgl
from dgl import distributed as dd
from dgl.dataloading import MultiLayerFullNeighborSampler, NeighborSampler
from loader_cases import assert_edges_of

LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


def launch(program, size, *args, timeout=60):
    """What each rank returned or raised, or None if it died."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["torch._dynamo", "torch.distributed.checkpoint", "dgl", "pytest"]
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pipes = [context.Pipe(duplex=False) for _ in range(size)]
    ranks = [
        context.Process(target=_run, args=(program, args, rank, size, port, timeout, pipe[1]))
        for rank, pipe in enumerate(pipes)
    ]
    try:
        for process, (_, writer) in zip(ranks, pipes, strict=True):
            process.start()
            writer.close()
        results = [_result(reader) for reader, _ in pipes]
        for process, result in zip(ranks, results, strict=True):
            process.join(0 if result == "frozen" else 120)
            assert result == "frozen" or not process.is_alive(), f"a rank hung after {results}"
        return results
    finally:
        for process in ranks:
            process.kill()


def _result(reader):
    assert reader.poll(180), "a rank hung"
    try:
        return reader.recv()
    except EOFError:
        return None


def _run(program, args, rank, size, port, timeout, writer):
    os.environ.update(
        RANK=str(rank),
        WORLD_SIZE=str(size),
        MASTER_ADDR="127.0.0.1",
        MASTER_PORT=str(port),
        GLOO_SOCKET_IFNAME=LOOPBACK,
    )
    torch.set_num_threads(1)
    dd.initialize("ip_config.txt", timeout=timeout)
    try:
        result = program(*args)
    except BaseException as error:
        writer.send(traceback.format_exc())
        sys.last_value = error  # as Python does for a script, which is what torchrun starts
        raise
    writer.send(result or "passed")
    if result == "frozen":
        os.kill(os.getpid(), signal.SIGSTOP)


def plain_graph():
    torch.manual_seed(0)
    g = dgl.graph(tuple(torch.randint(40, (2, 200))), num_nodes=42)
    g.ndata.update(x=torch.randn(42, 3).double(), old=torch.arange(42), train=torch.rand(42) < 0.6)
    g.edata.update(old=torch.arange(200), kept=torch.rand(200) < 0.5)
    return g


def typed_graph():
    torch.manual_seed(0)
    plays = torch.randint(12, (40,)), torch.randint(5, (40,))
    g = dgl.heterograph(
        {
            ("user", "plays", "game"): plays,
            ("game", "played by", "user"): plays[::-1],
            ("user", "follows", "user"): tuple(torch.randint(12, (2, 20))),
            ("user", "owns", "shop"): ([], []),
        },
        {"user": 12, "game": 5, "shop": 1},
        idtype=torch.int32,
    )
    for ntype in g.ntypes:
        g.nodes[ntype].data["old"] = torch.arange(g.num_nodes(ntype))
    for etype in g.etypes:
        g.edges[etype].data["old"] = torch.arange(g.num_edges(etype))
    return g


def renumbered(whole, g):
    """The original graph under the ids of the distributed one."""
    new = {t: g.nodes[t].data["old"][:].argsort() for t in g.ntypes}
    edges = {}
    for u, e, v in g.canonical_etypes:
        src, dst = whole.find_edges(g.edges[e].data["old"][:], etype=e)
        edges[u, e, v] = new[u][src], new[v][dst]
    return dgl.heterograph(edges, {t: len(ids) for t, ids in new.items()})


def everything(folder):
    g = dd.DistGraph("plain", part_config=folder / "plain.json")
    dist.init_process_group("gloo")
    for check in (structure, tensors, gradients, embeddings, uneven_batches, edge_batches):
        check(g)
        g.barrier()
    types(dd.DistGraph("typed", part_config=folder / "typed.json"))
    if g.rank() == 0:  # The others have ended their programs, and still answer.
        time.sleep(0.2)
        assert g.ndata["old"][:].sort()[0].tolist() == list(range(42))


def structure(g):
    whole = renumbered(plain_graph(), g)
    assert (g.num_nodes(), g.num_edges()) == (42, 200)
    assert_close(g.find_edges(torch.arange(200)), whole.edges())
    assert_close((g.in_degrees(), g.out_degrees()), (whole.in_degrees(), whole.out_degrees()))
    assert g.in_degrees(3) == whole.in_degrees(3)
    seeds, kept = torch.randperm(42)[:30], g.edata["kept"][:]
    for options, allowed in (
        ({"prob": "kept"}, kept),
        ({"exclude_edges": kept.nonzero()[:, 0]}, ~kept),
    ):
        sampled = g.sample_neighbors(seeds, 2, **options)
        assert allowed[sampled.edata[dgl.EID]].all()
        assert_close(sampled.edges(), whole.find_edges(sampled.edata[dgl.EID]))
        available = whole.edges()[1][allowed].bincount(minlength=42)
        assert sampled.in_degrees(seeds).equal(available[seeds].clamp(max=2))
        leaving = g.sample_neighbors(seeds, 2, edge_dir="out", **options)
        assert allowed[leaving.edata[dgl.EID]].all()
        assert_close(leaving.edges(), whole.find_edges(leaving.edata[dgl.EID]))
        available = whole.edges()[0][allowed].bincount(minlength=42)
        assert leaving.out_degrees(seeds).equal(available[seeds].clamp(max=2))
    with pytest.raises(dgl.DGLError, match="42"):
        g.sample_neighbors([42], 2)
    with pytest.raises(dgl.DGLError, match="whole graph"):
        dgl.sampling.random_walk(g, [0], length=2)

    mask, size = g.ndata["train"], dd.get_num_client()
    for even in (True, False):
        shares = [dd.node_split(mask, rank=rank, force_even=even) for rank in range(size)]
        assert torch.cat(shares).equal(mask[:].nonzero()[:, 0])
        assert shares[g.rank()].equal(
            dd.node_split(mask[:], g.get_partition_book(), force_even=even)
        )
    book = g.get_partition_book()
    assert (book.nid2partid(shares[g.rank()]) == book.partid).all()
    assert len(dd.edge_split(torch.ones(200), book)) == 200 // size


def tensors(g):
    exact = dd.DistTensor((42,), torch.float64, "exact")
    exact[[0, 41]] = [0.1, 1700000001.0]
    assert exact[[0, 41]].tolist() == [0.1, 1700000001.0]
    t = dd.DistTensor((42, 2), torch.bfloat16, "scratch")
    own = torch.arange(42)[g.rank() :: dd.get_num_client()]
    t[own] = own[:, None]
    g.barrier()
    if g.rank() == dd.get_num_client() - 1:
        assert t[[41, 0, 41]].tolist() == [[41, 41], [0, 0], [41, 41]]
        assert t[[]].shape == (0, 2)
        before = dd.bytes_sent()
        t[torch.zeros(10_000).long()]
        assert dd.bytes_sent() - before < 1000
        t[[1, 1]] = torch.tensor([[5, 5], [6, 6]])
        assert dd.DistTensor((42, 2), torch.bfloat16, "scratch")[1].tolist() == [[6, 6]]
        with pytest.raises(dgl.DGLError, match="exists already"):
            dd.DistTensor((42, 3), torch.bfloat16, "scratch")
    freed = weakref.ref(t.local_partition)
    del t
    gc.collect()
    g.barrier()
    assert freed() is None
    if dd.get_num_client() > 1:
        with pytest.raises(dgl.DGLError, match="same distributed objects"):
            dd.DistTensor((42, 1 + g.rank()), torch.float32, "mismatched")


class Sage(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.layers = torch.nn.ModuleList(dgl.nn.SAGEConv(3, 3, "mean").double() for _ in range(2))

    def forward(self, graphs, h):
        return self.layers[1](graphs[1], self.layers[0](graphs[0], h).tanh()).square().sum(1)


def gradients(g):
    whole, single, model = plain_graph(), Sage(), torch.nn.parallel.DistributedDataParallel(Sage())
    single([whole, whole], whole.ndata["x"])[whole.ndata["train"]].sum().backward()
    sampler = MultiLayerFullNeighborSampler(2, prefetch_node_feats=["x"])
    ids = dd.node_split(g.ndata["train"])
    ((_, _, blocks),) = dgl.dataloading.DistNodeDataLoader(g, ids, sampler, batch_size=42)
    (model(blocks, blocks[0].srcdata["x"]).sum() * dd.get_num_client()).backward()
    assert_close([p.grad for p in model.parameters()], [p.grad for p in single.parameters()])


def batch_of(rank, step):
    return torch.randint(42, (9,), generator=torch.Generator().manual_seed(10 * step + rank))


def embeddings(g):
    """NodeEmbedding is whole on each rank, and applies the gradients of all."""
    for name in ("SparseAdam", "SparseAdagrad"):
        table = dd.DistEmbedding(42, 2, name, lambda shape, dtype: torch.randn(shape, dtype=dtype))
        single = dgl.nn.NodeEmbedding(42, 2, name)
        single.all_set_embedding(table.weight[:])
        g.barrier()
        partition = dgl.partition.NDArrayPartition(42, dd.get_num_client())
        divided = dgl.nn.NodeEmbedding(42, 2, name, partition=partition)
        divided.all_set_embedding(single.weight)
        assert len(divided.weight) == partition.local_size(g.rank())
        optimizers = {table: getattr(dd.optim, name)([table], 0.1)}
        optimizers |= {each: getattr(dgl.optim, name)([each], 0.1) for each in (single, divided)}
        for step in range(3):
            for embedding, optimizer in optimizers.items():
                embedding(batch_of(g.rank(), step)).sin().sum().backward()
                optimizer.step()
            state = optimizers[single].state_dict()
            assert_close(optimizers[divided].state_dict(), state)
            optimizers[divided].load_state_dict(state)
        assert_close(table.weight[:], single.weight)
        assert_close(divided.all_get_embedding(), single.weight)


def uneven_batches(g):
    """Rank r has r batches in each epoch. Adagrad's state counts the steps that reached a row."""
    table = dd.DistEmbedding(42, 1)
    optimizer = dd.optim.SparseAdagrad([table], 1.0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    for _ in range(2):
        with model.join():
            for _ in dd.DistDataLoader(range(g.rank()), 1):
                (table(torch.tensor([0, 41])).sum() + model(torch.ones(1)).sum()).backward()
                optimizer.step()
        if g.rank() == 0:
            assert list(dd.DistDataLoader(range(3), 2)) == [[0, 1], [2]]
    g.barrier()
    want = -sum(n**-0.5 for n in range(1, 2 * (dd.get_num_client() - 1) + 1))
    assert table.weight[[0, 41]].flatten().tolist() == pytest.approx([want, want])


def edge_batches(g):
    whole, seen = renumbered(plain_graph(), g), []
    negatives = dgl.dataloading.negative_sampler.Uniform(2)
    loader = dd.DistEdgeDataLoader(
        g,
        torch.arange(200),
        NeighborSampler([-1]),
        exclude="self",
        negative_sampler=negatives,
        batch_size=64,
        shuffle=True,
        num_workers=2,
    )
    for _, pairs, negative, (block,) in loader:
        assert_edges_of(pairs, whole)
        assert_edges_of(block, whole)
        assert negative.num_edges() == 2 * pairs.num_edges()
        assert not torch.isin(block.edata[dgl.EID], pairs.edata[dgl.EID]).any()
        seen += pairs.edata[dgl.EID].tolist()
    assert seen != sorted(seen) == list(range(200))
    collator = dd.NodeCollator(g, torch.arange(5), NeighborSampler([2]))
    ((_, outputs, _),) = dd.DistDataLoader(collator.dataset, 5, collate_fn=collator.collate)
    assert outputs.tolist() == list(range(5))


def types(g):
    whole = renumbered(typed_graph(), g)
    sampler = NeighborSampler(
        [2, -1], prefetch_labels={"game": ["old"]}, prefetch_edge_feats=["old"]
    )
    seeds = {"game": torch.arange(5), "user": torch.arange(12)}
    for _, outputs, blocks in dd.DistNodeDataLoader(g, seeds, sampler, batch_size=9, shuffle=True):
        for block in blocks:
            assert_edges_of(block, whole)
        games = outputs.get("game", torch.arange(0))
        assert blocks[1].dstnodes["game"].data["old"].equal(g.nodes["game"].data["old"][games])
        assert blocks[1].in_degrees(etype="plays").equal(whole.in_degrees(games, "plays"))
    outwards = NeighborSampler([-1], edge_dir="out")
    ((_, _, (block,)),) = dd.DistNodeDataLoader(g, seeds, outwards, batch_size=17)
    local = outwards.sample(whole, seeds)[2][0]
    assert block.canonical_etypes == local.canonical_etypes
    for etype in local.canonical_etypes:
        assert block.in_degrees(etype=etype).equal(local.in_degrees(etype=etype))
    options = {"exclude": "self", "batch_size": 40}
    ((_, pairs, (block,)),) = dd.DistEdgeDataLoader(
        g, {"plays": range(40)}, NeighborSampler([-1]), **options
    )
    assert (pairs.num_edges("plays"), block.num_edges("plays")) == (40, 0)


def train_with_checkpoints(folder, dies_after):
    """Four steps, which go on from the checkpoint if there is one."""
    import torch.distributed.checkpoint as dcp

    g = dd.DistGraph("plain", part_config=folder / "plain.json")
    dist.init_process_group("gloo")
    table = dd.DistEmbedding(42, 2, "nodes", lambda shape, dtype: torch.ones(shape, dtype=dtype))
    optimizer = dd.optim.SparseAdam([table], 0.1)
    state = {"table": table, "optimizer": optimizer, "step": torch.tensor(0)}
    if (folder / "checkpoint").exists():
        dcp.load(state, checkpoint_id=folder / "checkpoint")
    first = int(state["step"])
    for step in range(first, 4):
        table(batch_of(g.rank(), step)).sin().sum().backward()
        optimizer.step()
        if step == dies_after:
            state["step"].fill_(step + 1)
            dcp.save(state, checkpoint_id=folder / "checkpoint")
            g.barrier()
            if g.rank() == 1:
                os.kill(os.getpid(), signal.SIGKILL)
    return first, table.weight[:].tolist()


def adagrad_step(config, saved):
    """The rows after a step from the `saved` state if there is one. A new state is saved."""
    g = dd.DistGraph("plain", part_config=config)
    table = dd.DistEmbedding(42, 1, "nodes")
    optimizer = dd.optim.SparseAdagrad([table], 1.0)
    if os.path.exists(f"{saved}_0"):
        optimizer.load(saved)
    (table(torch.arange(42))[:, 0] * torch.arange(1, 43)).sum().backward()
    optimizer.step()
    optimizer.save(saved)
    g.barrier()
    return table.weight[:].flatten().tolist()


def one_rank_stops(how):
    dd.client_barrier()
    if dd.get_rank() == 0:
        if how == "raises":
            raise ValueError("bad luck")
        return how
    dd.client_barrier()


def one_rank_is_slow(seconds):
    time.sleep(seconds * dd.get_rank())
    dd.client_barrier()


def one_rank_skips_a_collective():
    dist.init_process_group("gloo")
    dd.client_barrier()
    if dd.get_rank() == 1:
        dist.all_reduce(torch.ones(1))


class CountResponse(dd.rpc.Response):
    def __init__(self, part, nodes, echo):
        self.part, self.nodes, self.echo = part, nodes, echo


class CountRequest(dd.rpc.Request):
    def __init__(self, echo):
        self.echo = echo

    def __getstate__(self):
        return (self.echo,)

    def __setstate__(self, state):
        (self.echo,) = state

    def process_request(self, server_state):
        nodes = server_state.graph.ndata["inner_node"].sum()
        return CountResponse(server_state.partition_book.partid, nodes, self.echo)


def ask_every_server(config):
    dd.rpc.register_service(7, CountRequest, CountResponse)
    g, echo = dd.DistGraph("shop", part_config=config), {(1, "a"): [None, 0.5]}
    for server in range(dd.rpc.get_num_server()):
        dd.rpc.send_request(server, CountRequest(echo))
    responses = [dd.rpc.recv_response() for _ in range(2)]
    assert [(each.part, each.echo) for each in responses] == [(0, echo), (1, echo)]
    assert sum(each.nodes for each in responses) == g.num_nodes()
    # An epoch that is left early must not keep its rank from leaving.
    next(dd.DistNodeDataLoader(g, {"item": torch.arange(20)}, NeighborSampler([2])))
    g.barrier()
