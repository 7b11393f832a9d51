"""Whole programs for compare.py, written against DGL's API so that they run on either library.

Each function returns the call to time.
"""

import os
from pathlib import Path

import graphs
import numpy as np
import torch
import torch.nn.functional as F
from graphs import normal
from torch import nn

MOVIELENS_BATCHES, MOVIELENS_BATCH_SIZE = 20, 512


def molecules(width=32):
    """An epoch of GIN over 4,096 molecules, 32 at a time."""
    import dgl

    parts = [dgl.graph((s, d), num_nodes=n) for s, d, n in graphs.molecules(4096)]
    for part in parts:
        part.ndata["h"] = normal(part.num_nodes(), width)
        part.edata["e"] = normal(part.num_edges(), 4)
    mlps = [
        nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)) for _ in range(3)
    ]
    layers = [dgl.nn.GINConv(mlp) for mlp in mlps]
    items = [(part, 0.0) for part in parts]
    loader = dgl.dataloading.GraphDataLoader(items, batch_size=32, shuffle=True)

    def epoch():
        for g, y in loader:
            h = g.ndata["h"]
            for layer in layers:
                h = layer(g, h)
            g.ndata["h"] = h
            (dgl.mean_nodes(g, "h").sum(1) - y).square().mean().backward()

    return epoch


def links():
    """20 batches of link prediction: negatives, exclusion of the batch's edges, two SAGE layers."""
    import dgl

    src, dst, n = graphs.power_law("arxiv")
    g, half = dgl.graph((src[:-n], dst[:-n]), num_nodes=n), (len(src) - n) // 2
    g.ndata["x"] = normal(n, 64)
    sampler = _link_sampler(exclude="reverse_id", reverse_eids=torch.arange(2 * half).roll(half))
    loader = dgl.dataloading.DataLoader(g, torch.arange(20 * 512) * 100, sampler, batch_size=512)
    layers = [dgl.nn.SAGEConv(64, 64, "mean") for _ in range(2)]

    def epoch():
        for _, positive, negative, blocks in loader:
            h = blocks[0].srcdata["x"]
            for layer, block in zip(layers, blocks, strict=True):
                h = layer(block, h).relu()
            margins = dgl.ops.u_dot_v(negative, h, h) - dgl.ops.u_dot_v(positive, h, h)
            F.softplus(margins).mean().backward()

    return epoch


def wide_sage():
    """Five batches of sampled SAGE at Reddit's usual sizes: 602 features, then 256, then 41."""
    import dgl

    src, dst, n = graphs.power_law("reddit")
    g = dgl.graph((src, dst), num_nodes=n)
    g.ndata["x"] = normal(n, 602)
    first, second = dgl.nn.SAGEConv(602, 256, "mean"), dgl.nn.SAGEConv(256, 41, "mean")
    sampler = dgl.dataloading.NeighborSampler([10, 10])
    loader = dgl.dataloading.DataLoader(g, torch.arange(5 * 1024), sampler, batch_size=1024)

    def epoch():
        for _, _, blocks in loader:
            h = first(blocks[0], blocks[0].srcdata["x"]).relu()
            second(blocks[1], h).square().mean().backward()

    return epoch


def sampled_gat():
    """Three batches of sampled GAT: 100 features, twice 4 heads of 128, and then 47 classes."""
    import dgl

    src, dst, n = graphs.power_law("products")
    g = dgl.graph((src, dst), num_nodes=n)
    g.ndata["x"] = normal(n, 100)
    layers = [dgl.nn.GATConv(*sizes, 4) for sizes in [(100, 128), (512, 128), (512, 47)]]
    sampler = dgl.dataloading.NeighborSampler([10, 10, 10])
    loader = dgl.dataloading.DataLoader(g, torch.arange(3 * 256) * 100, sampler, batch_size=256)

    def epoch():
        for _, _, blocks in loader:
            h = blocks[0].srcdata["x"]
            for layer, block in zip(layers[:2], blocks, strict=False):
                h = F.elu(layer(block, h).flatten(1))
            layers[2](blocks[2], h).mean(1).square().mean().backward()

    return epoch


def inference():
    """One SAGE layer over all nodes, 4,096 at a time, on features that the program indexes."""
    import dgl

    src, dst, n = graphs.power_law("arxiv")
    g, x, layer = dgl.graph((src, dst), num_nodes=n), normal(n, 64), dgl.nn.SAGEConv(64, 64, "mean")
    sampler = dgl.dataloading.MultiLayerFullNeighborSampler(1)
    loader = dgl.dataloading.DataLoader(g, torch.arange(n), sampler, batch_size=4096)
    y = torch.empty_like(x)

    @torch.no_grad()
    def epoch():
        for input_nodes, output_nodes, (block,) in loader:
            y[output_nodes] = layer(block, x[input_nodes]).relu()

    return epoch


def relations():
    """Forward and backward through two layers, with a GraphConv for each of 60 relations."""
    import dgl

    rng, n = np.random.default_rng(0), 2000
    ends = {
        (f"t{r % 6}", f"r{r}", f"t{r // 10}"): rng.integers(n, size=(2, 40_000 // (1 + r)))
        for r in range(60)
    }
    edges = {etype: tuple(torch.tensor(ids)) for etype, ids in ends.items()}
    g = dgl.heterograph(edges, {f"t{t}": n for t in range(6)})
    layers = [
        dgl.nn.HeteroGraphConv({name: dgl.nn.GraphConv(32, 32, norm="right") for name in g.etypes})
        for _ in range(2)
    ]
    x = normal(6, n, 32).requires_grad_()

    def step():
        h, x.grad = dict(zip(g.ntypes, x, strict=True)), None
        for layer in layers:
            h = {ntype: rows.relu() for ntype, rows in layer(g, h).items()}
        sum(rows.square().sum() for rows in h.values()).backward()

    return step


def movielens():
    """20 training steps of sampled SAGE that predict which user rated which movie."""
    import dgl

    users, movies, ids = _ratings()
    rates = ("user", "rates", "movie")
    g = dgl.heterograph({rates: (users, movies), ("movie", "rated", "user"): (movies, users)})
    sampler = _link_sampler(exclude="reverse_types", reverse_etypes={"rates": "rated"})
    loader = dgl.dataloading.DataLoader(g, {rates: ids}, sampler, batch_size=MOVIELENS_BATCH_SIZE)
    tables = nn.ModuleDict({ntype: nn.Embedding(g.num_nodes(ntype), 64) for ntype in g.ntypes})
    first, second = (
        dgl.nn.HeteroGraphConv({name: dgl.nn.SAGEConv(64, 64, "mean") for name in g.etypes})
        for _ in range(2)
    )
    optimizer = torch.optim.Adam(nn.ModuleList([tables, first, second]).parameters())

    def epoch():
        for nodes, positive, negative, blocks in loader:
            h = first(blocks[0], {ntype: tables[ntype](own) for ntype, own in nodes.items()})
            h = second(blocks[1], {ntype: rows.relu() for ntype, rows in h.items()})
            right, wrong = (
                dgl.ops.u_dot_v(pairs[rates], h["user"], h["movie"])
                for pairs in (positive, negative)
            )
            optimizer.zero_grad()
            F.softplus(wrong - right).mean().backward()
            optimizer.step()

    return epoch


def movielens_in_pyg():
    """The same model and batches. PyG's loader does not leave out the edges that it predicts."""
    from torch_geometric.data import HeteroData
    from torch_geometric.loader import LinkNeighborLoader
    from torch_geometric.nn import HeteroConv, SAGEConv

    users, movies, ids = _ratings()
    rates, data = ("user", "rates", "movie"), HeteroData()
    data["user"].num_nodes, data["movie"].num_nodes = int(users.max()) + 1, int(movies.max()) + 1
    data[rates].edge_index = edges = torch.stack([users, movies])
    data["movie", "rated", "user"].edge_index = edges.flip(0)
    loader = LinkNeighborLoader(
        data,
        [10, 10],
        edge_label_index=(rates, edges[:, ids]),
        neg_sampling="triplet",
        batch_size=MOVIELENS_BATCH_SIZE,
    )
    tables = nn.ModuleDict({k: nn.Embedding(data[k].num_nodes, 64) for k in data.node_types})
    first, second = (HeteroConv({k: SAGEConv(64, 64) for k in data.edge_types}) for _ in range(2))
    optimizer = torch.optim.Adam(nn.ModuleList([tables, first, second]).parameters())

    def epoch():
        for batch in loader:
            h = first(
                {k: table(batch[k].n_id) for k, table in tables.items()}, batch.edge_index_dict
            )
            h = second({k: rows.relu() for k, rows in h.items()}, batch.edge_index_dict)
            own, pairs = h["user"][batch["user"].src_index], batch["movie"]
            margins = own * (h["movie"][pairs.dst_neg_index] - h["movie"][pairs.dst_pos_index])
            optimizer.zero_grad()
            F.softplus(margins.sum(1)).mean().backward()
            optimizer.step()

    return epoch


def _ratings():
    """The user and the movie of each rating in ml-latest-small, and the ratings to train on."""
    path = Path(os.environ["EDGEWISE_TEST_DATA"], "ml-latest-small/ratings.csv")
    columns = np.loadtxt(path, np.int64, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    users, movies = (torch.from_numpy(np.unique(ids, return_inverse=True)[1]) for ids in columns)
    order = np.random.default_rng(0).permutation(len(users))
    return users, movies, torch.from_numpy(order[: MOVIELENS_BATCHES * MOVIELENS_BATCH_SIZE])


def _link_sampler(**exclusion):
    from dgl import dataloading

    return dataloading.as_edge_prediction_sampler(
        dataloading.NeighborSampler([10, 10]),
        negative_sampler=dataloading.negative_sampler.Uniform(1),
        **exclusion,
    )
