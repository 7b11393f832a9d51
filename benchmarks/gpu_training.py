"""The workloads of gpu.py that train a model: each as our call and a peer's.

A call runs a step or an epoch. Where both compute the same, it returns what they should agree on.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import graphs
import torch
import torch_geometric.nn as pyg
import user_functions as programs
from torch import Tensor
from torch_geometric import loader as pyg_loader
from torch_geometric import typing as pyg_typing
from torch_geometric.data import Data

import edgewise
from edgewise import DGLGraph, dataloading, fusion, nn

WIDTH = 128  # With it, the features of arxiv and products exceed an H100's 50 MB of L2 cache.
FANOUTS, BATCH_SIZE, BATCHES = [10, 10, 10], 1024, 16
MOLECULES, RELATIONS = 16384, 8
MOLECULE_BATCHES = (256, 8192)  # The first is usual, and the second exceeds the cache.


class Contest(NamedTuple):
    """One row of the output."""

    name: str
    ours: Callable[[], Tensor | None]
    peer: Callable[[], Tensor | None] | None  # None if it is not installed
    peer_name: str = "PyG"
    computes_the_same: bool = True


def epoch(layers: torch.nn.Module, batches: Iterable[Any], predict: Callable[[Any], Tensor]) -> Any:
    """A call that trains `layers` on all `batches`."""
    optimizer = torch.optim.Adam(layers.parameters())

    def run() -> None:
        for batch in batches:
            optimizer.zero_grad()
            predict(batch).square().mean().backward()
            optimizer.step()

    return run


def stack(make: Callable[[], torch.nn.Module], depth: int, device: torch.device) -> Any:
    return torch.nn.ModuleList(make() for _ in range(depth)).to(device)


def whole_graph(g: DGLGraph, shrink: int) -> Iterator[Contest]:
    """A step of two GCN or SAGE layers on `g`, and on a graph of the size of Cora."""
    small = edgewise.add_self_loop(edgewise.rand_graph(2708, 10556)).to(g.device)
    kinds = {
        "gcn": (nn.GraphConv, partial(pyg.GCNConv, cached=True)),
        "sage": (partial(nn.SAGEConv, aggregator_type="mean"), pyg.SAGEConv),
    }

    def step(kind: Any, x: Tensor, apply: Callable[[Any, Tensor], Tensor]) -> Any:
        layers = stack(lambda: kind(WIDTH, WIDTH), 2, g.device)
        return epoch(layers, [x], lambda h: apply(layers[1], apply(layers[0], h).relu()))

    def contests(graph: DGLGraph, suffix: str) -> Iterator[Contest]:
        x = torch.randn(graph.num_nodes(), WIDTH, device=g.device)
        edges = torch.stack(graph.edges())
        for name, (ours, theirs) in kinds.items():
            yield Contest(
                name + suffix,
                step(ours, x, lambda layer, h: layer(graph, h)),
                step(theirs, x, lambda layer, h: layer(h, edges)),
            )

    yield from contests(g, "")
    yield from contests(small, "-2708-nodes")


def sampled_sage(g: DGLGraph, shrink: int) -> Iterator[Contest]:
    """An epoch of three layers. We sample on the device, and PyG in its workers."""
    g, device = g.local_var(), g.device
    x = g.ndata["x"] = torch.randn(g.num_nodes(), WIDTH, device=device)
    seeds = torch.randperm(g.num_nodes())[: max(BATCH_SIZE * BATCHES // shrink, 1)]
    ours = stack(lambda: nn.SAGEConv(WIDTH, WIDTH, "mean"), len(FANOUTS), device)
    theirs = stack(lambda: pyg.SAGEConv(WIDTH, WIDTH), len(FANOUTS), device)

    def predict(batch: Any) -> Tensor:
        h = batch[2][0].srcdata["x"]
        for layer, block in zip(ours, batch[2], strict=True):
            h = layer(block, h).relu()
        return h

    def predict_with_pyg(batch: Any) -> Tensor:
        h, edges = x[batch.n_id.to(device)], batch.edge_index.to(device)
        for layer in theirs:
            h = layer(h, edges).relu()
        return h[: batch.batch_size]

    options = {"batch_size": BATCH_SIZE, "shuffle": True}
    sampler = dataloading.NeighborSampler(FANOUTS, prefetch_node_feats=["x"])
    blocks, peer = dataloading.DataLoader(g, seeds.to(device), sampler, **options), None
    if pyg_typing.WITH_PYG_LIB or pyg_typing.WITH_TORCH_SPARSE:
        data = Data(edge_index=torch.stack(g.edges()).cpu(), num_nodes=g.num_nodes())
        options |= {"num_workers": 8, "persistent_workers": True}
        subgraphs = pyg_loader.NeighborLoader(data, FANOUTS, input_nodes=seeds, **options)
        peer = epoch(theirs, subgraphs, predict_with_pyg)
    yield Contest("sampled-sage", epoch(ours, blocks, predict), peer)


def molecules(g: DGLGraph, shrink: int) -> Iterator[Contest]:
    """Epochs of GIN on batches that are made on the host. Of `g`, only the device counts."""
    device, ours, theirs = g.device, [], []
    for src, dst, count in graphs.molecules(max(MOLECULES // shrink, 1)):
        ours.append(edgewise.graph((src, dst), num_nodes=count))
        ours[-1].ndata["x"] = torch.randn(count, WIDTH)
        theirs.append(Data(ours[-1].ndata["x"], torch.stack([src, dst])))
    layers = stack(lambda: nn.GINConv(torch.nn.Linear(WIDTH, WIDTH)), 4, device)
    pyg_layers = stack(lambda: pyg.GINConv(torch.nn.Linear(WIDTH, WIDTH)), 4, device)
    pool = nn.SumPooling()

    def predict(batch: DGLGraph) -> Tensor:
        batch = batch.to(device)
        h = batch.ndata["x"]
        for layer in layers:
            h = layer(batch, h).relu()
        return pool(batch, h)

    def predict_with_pyg(batch: Any) -> Tensor:
        batch = batch.to(device)
        h = batch.x
        for layer in pyg_layers:
            h = layer(h, batch.edge_index).relu()
        return pyg.global_add_pool(h, batch.batch, batch.num_graphs)

    for size in MOLECULE_BATCHES:
        yield Contest(
            f"molecules-{size}",
            epoch(layers, dataloading.GraphDataLoader(ours, batch_size=size), predict),
            epoch(pyg_layers, pyg_loader.DataLoader(theirs, batch_size=size), predict_with_pyg),
        )


def both_passes(compute: Callable[[Tensor], Tensor], x: Tensor) -> Callable[[], Tensor]:
    """A call that gives the gradient at `x`."""
    return lambda: torch.autograd.grad(compute(x).square().mean(), x)[0]


def relational(g: DGLGraph, shrink: int) -> Iterator[Contest]:
    """R-GCN, a SAGE layer for each relation, and HGT, over edges with random types."""
    device = g.device
    x = torch.randn(g.num_nodes(), WIDTH, device=device, requires_grad=True)
    types = torch.randint(RELATIONS, (g.num_edges(),), device=device)
    edges = torch.stack(g.edges())
    ours = nn.RelGraphConv(WIDTH, WIDTH, RELATIONS, bias=False, self_loop=False).to(device)
    theirs = pyg.RGCNConv(WIDTH, WIDTH, RELATIONS, aggr="sum", root_weight=False, bias=False)
    theirs.to(device).weight.data.copy_(ours.linear_r.W.data)
    yield Contest(
        "rgcn",
        both_passes(lambda h: ours(g, h, types), x),
        both_passes(lambda h: theirs(h, edges, types), x),
    )

    by_type = {("n", f"r{r}", "n"): edges[:, types == r] for r in range(RELATIONS)}
    typed = edgewise.heterograph({e: tuple(ends) for e, ends in by_type.items()}, {"n": len(x)})
    sages = {etype: nn.SAGEConv(WIDTH, WIDTH, "mean", bias=False) for etype in by_type}
    pyg_sages = {etype: pyg.SAGEConv(WIDTH, WIDTH, bias=False) for etype in by_type}
    for etype, sage in sages.items():
        pyg_sages[etype].lin_l.weight.data.copy_(sage.fc_neigh.weight.data)
        pyg_sages[etype].lin_r.weight.data.copy_(sage.fc_self.weight.data)
    hetero, pyg_hetero = nn.HeteroGraphConv(sages).to(device), pyg.HeteroConv(pyg_sages).to(device)
    yield Contest(
        "hetero-sage",
        both_passes(lambda h: hetero(typed, {"n": h})["n"], x),
        both_passes(lambda h: pyg_hetero({"n": h}, by_type)["n"], x),
    )

    # PyG's layer has another formula, so only the times compare.
    hgt = nn.HGTConv(WIDTH, WIDTH // 8, 8, 1, RELATIONS, dropout=0.0).to(device)
    pyg_hgt = pyg.HGTConv(WIDTH, WIDTH, (["n"], list(by_type)), heads=8).to(device)
    node_types = types.new_zeros(len(x))
    yield Contest(
        "hgt",
        both_passes(lambda h: hgt(g, h, node_types, types), x),
        both_passes(lambda h: pyg_hgt({"n": h}, by_type)["n"], x),
        computes_the_same=False,
    )


def user_functions(g: DGLGraph, shrink: int) -> Iterator[Contest]:
    """A layer of each program in user_functions.py, against the same with fusion off."""
    width = WIDTH // 4  # Unfused, each keeps several tensors with a row for every edge.
    x = torch.randn(g.num_nodes(), width, device=g.device, requires_grad=True)

    def running(layer: torch.nn.Module, e: Tensor, is_fused: bool) -> Callable[[], Tensor]:
        def compute(h: Tensor) -> Tensor:
            before = fusion.is_enabled()
            fusion.set_enabled(is_fused)
            try:
                return layer(g.local_var(), h, e)[0]
            finally:
                fusion.set_enabled(before)

        return both_passes(compute, x)

    for name, (make, sizes, *_) in programs.ROWS.items():
        if issubclass(make, programs.RelationMatrices):
            continue  # Unfused, a matrix for each of these edges would not fit.
        layer = make(width).to(g.device)
        e = torch.randn(g.num_edges(), min(sizes["edge_width"], width), device=g.device)
        yield Contest(name, running(layer, e, True), running(layer, e, False), "unfused")


# name: (its contests, the least speed-up over the peer if there is a target)
WORKLOADS = {
    "whole-graph": (whole_graph, None),
    "sampled-sage": (sampled_sage, 2.0),
    "molecules": (molecules, 2.0),
    "relational": (relational, None),
    "user-functions": (user_functions, None),
}
