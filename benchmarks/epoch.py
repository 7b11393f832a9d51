"""One epoch of sampled GraphSAGE, written against DGL's API so that it runs on either library.

python benchmarks/epoch.py
"""

import time

import graphs
import torch
from torch.nn import functional as F

import dgl


def sage_epoch():
    """Returns a function that trains for one epoch on the products shape, and gives its loss.

    As in ogbn-products, there are 100 features and 47 classes, and 8% of the nodes train.
    """
    src, dst, n = graphs.power_law("products")
    g = dgl.graph((src, dst), num_nodes=n)
    g.ndata["feat"] = graphs.normal(n, 100)
    g.ndata["label"] = g.ndata["feat"][:, :47].argmax(1)
    sampler = dgl.dataloading.NeighborSampler(
        [5, 10, 15], prefetch_node_feats=["feat"], prefetch_labels=["label"]
    )
    train_ids = torch.arange(n * 8 // 100)  # node ids are shuffled
    loader = dgl.dataloading.DataLoader(g, train_ids, sampler, batch_size=1024, shuffle=True)
    sizes = [(100, 128), (128, 128), (128, 47)]
    layers = torch.nn.ModuleList(dgl.nn.SAGEConv(*size, "mean") for size in sizes)
    optimizer = torch.optim.Adam(layers.parameters(), lr=0.003)

    def epoch():
        losses = []
        for _, _, blocks in loader:
            h = blocks[0].srcdata["feat"]
            for layer, block in zip(layers[:-1], blocks, strict=False):
                h = F.relu(layer(block, h))
            loss = F.cross_entropy(layers[-1](blocks[-1], h), blocks[-1].dstdata["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean()

    return epoch


if __name__ == "__main__":
    run = sage_epoch()
    for number in (1, 2):
        start = time.perf_counter()
        loss = run()
        print(f"epoch {number}: {time.perf_counter() - start:.1f} s, loss {loss:.3f}", flush=True)
