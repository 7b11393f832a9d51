"""Edge cut, traffic and memory of partitioned GraphSAGE, on the products shape.

    python benchmarks/distributed.py [--ranks 1 2 4] [--method metis|random] [--batches 40]

All ranks run on this machine and share its cores, so it reports no times. "Part" is the bytes of a
rank's edges and features, and "peak" the growth of its resident memory, mapped files included.
Exits 1 if one of 4 ranks holds more than 40% of the graph.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import graphs
import torch
import torch.distributed as dist

import dgl

FEATURES, CLASSES, BATCH_SIZE, FANOUTS = 100, 47, 1000, [10, 10]
TARGET_SHARE = 0.4
MIB = 2**20


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def train(config, batches):
    """One rank. The first prints (part bytes, bytes sent, peak growth) of each."""
    dgl.distributed.initialize()
    dist.init_process_group("gloo")
    sizes = [FEATURES, 128, CLASSES]
    layers = torch.nn.ModuleList(
        dgl.nn.SAGEConv(*pair, "mean") for pair in itertools.pairwise(sizes)
    )
    layers.forward = lambda blocks, h: layers[1](blocks[1], layers[0](blocks[0], h).relu())
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.Adam(model.parameters())
    before = memory("VmRSS")

    g = dgl.distributed.DistGraph("products", part_config=config)
    sampler = dgl.dataloading.NeighborSampler(
        FANOUTS, prefetch_node_feats=["feat"], prefetch_labels=["label"]
    )
    ids = dgl.distributed.node_split(g.ndata["train_mask"])
    ids = ids[torch.randperm(len(ids))[: batches // dist.get_world_size() * BATCH_SIZE]]
    for _, _, blocks in dgl.distributed.DistNodeDataLoader(g, ids, sampler, batch_size=BATCH_SIZE):
        optimizer.zero_grad()
        scores = model(blocks, blocks[0].srcdata["feat"])
        torch.nn.functional.cross_entropy(scores, blocks[1].dstdata["label"]).backward()
        optimizer.step()
    g.barrier()

    held = [t.local_partition for t in g.ndata.values()] + [*g._part.relations[0].csc()[:2]]
    own = [sum(t.nbytes for t in held), dgl.distributed.bytes_sent(), memory("VmHWM") - before]
    every = [torch.tensor(own) for _ in range(dist.get_world_size())]
    dist.all_gather(every, torch.tensor(own))
    if g.rank() == 0:
        print(json.dumps(torch.stack(every).tolist()))


def report(args):
    src, dst, n = graphs.power_law("products")
    g = dgl.graph((src, dst), num_nodes=n)
    g.ndata["feat"] = graphs.normal(n, FEATURES)
    g.ndata["label"] = torch.arange(n) % CLASSES
    g.ndata["train_mask"] = torch.arange(n) % 10 == 0
    print("| Ranks | Edges cut | Largest part, MiB | Share | Peak, MiB | Sent per batch, MiB |")
    print("|--:|--:|--:|--:|--:|--:|")
    missed = False
    for count in args.ranks:
        with tempfile.TemporaryDirectory() as folder:
            dgl.distributed.partition_graph(
                g, "products", count, folder, 1, args.method, g.ndata["train_mask"], True
            )
            config = Path(folder, "products.json")
            cut = json.loads(config.read_bytes())["cut_edges"] / g.num_edges()
            command = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
            command += ["--local-addr=127.0.0.1", f"--nproc-per-node={count}", __file__]
            command += ["--train", config, f"--batches={args.batches}"]
            held, sent, peak = torch.tensor(json.loads(subprocess.check_output(command))).T / MIB
        share = held.max() / held.sum()
        missed |= count == 4 and bool(share > TARGET_SHARE)
        print(
            f"| {count} | {cut:.0%} | {held.max():.0f} | {share:.0%} | {peak.max():.0f} "
            f"| {sent.sum() / args.batches:.1f} |",
            flush=True,
        )
    return missed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--method", choices=["metis", "random"], default="metis")
    parser.add_argument("--batches", type=int, default=40, help="over all ranks")
    parser.add_argument("--train", help=argparse.SUPPRESS)
    args = parser.parse_args()
    return train(args.train, args.batches) if args.train else report(args)


if __name__ == "__main__":
    sys.exit(main())
