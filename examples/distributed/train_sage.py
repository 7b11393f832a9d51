"""GraphSAGE on a partitioned graph: torchrun --nproc-per-node 2 train_sage.py

Without --part-config, the first rank generates a graph of communities and partitions it, which
suits one machine. The graph needs the node features feat, label, train_mask and test_mask.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn import functional as F

import dgl
from dgl.dataloading import DistNodeDataLoader, NeighborSampler
from dgl.distributed import DistGraph, node_split


class SAGE(torch.nn.Module):
    def __init__(self, features: int, hidden: int, out: int) -> None:
        super().__init__()
        self.first = dgl.nn.SAGEConv(features, hidden, "mean", feat_drop=0.5, activation=F.relu)
        self.second = dgl.nn.SAGEConv(hidden, out, "mean", feat_drop=0.5)

    def forward(self, blocks: list[dgl.DGLGraph]) -> torch.Tensor:
        return self.second(blocks[1], self.first(blocks[0], blocks[0].srcdata["feat"]))


def communities(nodes: int = 4000, classes: int = 4) -> dgl.DGLGraph:
    """Most edges stay in a class, and the features alone say little of it."""
    src, dst = torch.randint(nodes, (2, 5 * nodes))
    dst = torch.where(torch.rand(len(src)) < 0.8, dst - dst % classes + src % classes, dst)
    g = dgl.to_bidirected(dgl.graph((src, dst), num_nodes=nodes))
    g.ndata["label"] = torch.arange(nodes) % classes
    g.ndata["feat"] = F.one_hot(g.ndata["label"], 16) + torch.randn(nodes, 16)
    g.ndata["train_mask"] = torch.rand(nodes) < 0.2
    g.ndata["test_mask"] = ~g.ndata["train_mask"]
    return g


def open_generated() -> DistGraph:
    with tempfile.TemporaryDirectory() as own:
        folder = torch.tensor(list(own.encode().ljust(4096)))
        if dist.get_rank() == 0:
            g = communities()
            dgl.distributed.partition_graph(
                g, "generated", dist.get_world_size(), own, part_method="random"
            )
        dist.broadcast(folder, 0)
        config = Path(bytes(folder.tolist()).decode().rstrip(), "generated.json")
        return DistGraph("generated", part_config=config)


def train(g: DistGraph, epochs: int, batch_size: int) -> torch.Tensor:
    """How many test nodes of all ranks are classified rightly, and how many there are."""
    classes = g.ndata["label"][node_split(g.ndata["train_mask"])].max() + 1
    dist.all_reduce(classes, dist.ReduceOp.MAX)
    model = SAGE(g.ndata["feat"].shape[1], 16, int(classes))
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)

    def loader(mask: str, fanout: int, size: int) -> DistNodeDataLoader:
        sampler = NeighborSampler(
            [fanout] * 2, prefetch_node_feats=["feat"], prefetch_labels=["label"]
        )
        ids = node_split(g.ndata[mask])
        return DistNodeDataLoader(g, ids, sampler, batch_size=size, shuffle=True)

    batches = loader("train_mask", 10, max(1, batch_size // dist.get_world_size()))
    for _ in range(epochs):
        with parallel.join():  # Ranks may have different numbers of batches.
            for _, _, blocks in batches:
                optimizer.zero_grad()
                F.cross_entropy(parallel(blocks), blocks[-1].dstdata["label"]).backward()
                optimizer.step()

    model.eval()
    counts = torch.zeros(2)
    with torch.no_grad():
        for _, nodes, blocks in loader("test_mask", -1, 1000):
            right = (model(blocks).argmax(1) == blocks[-1].dstdata["label"]).sum()
            counts += torch.tensor([right, len(nodes)])
    dist.all_reduce(counts)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part-config", type=Path, help="the JSON file from edgewise partition")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=200, help="over all ranks")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    dgl.distributed.initialize()
    dist.init_process_group("gloo")
    torch.manual_seed(args.seed * dist.get_world_size() + dist.get_rank())
    if args.part_config is None:
        g = open_generated()
    else:
        name = json.loads(args.part_config.read_bytes())["graph_name"]
        g = DistGraph(name, part_config=args.part_config)
    # destroy_process_group can hang in older torch if the tensor last reduced has been dropped.
    counts = train(g, args.epochs, args.batch_size)
    if g.rank() == 0:
        print(f"Test accuracy {counts[0] / counts[1]:.1%} on {dist.get_world_size()} ranks")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
