"""Times sampling and loaders, without a model. It uses DGL's API, so it runs on either library.

    python benchmarks/minibatches.py [PEERS_DIR]

Each figure is the best CPU time of several runs on one thread. With the folder that make-peers
filled it also runs DGL, which must be faster in no row. Exits 1 when a target is missed.
"""

import json
import sys
import time

import torch
from peer import answer_of, python_of

import dgl
from dgl import dataloading

# (row, the row that it is compared with): the largest ratio of their times
TARGETS = {
    ("hub, one edge excluded", "hub"): 20,
    ("block, 100 relations", "block, 1 relation"): 2,
}


def milliseconds(run, repeats=7):
    run()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def hub_rows():
    """Ten of the million edges of one node."""
    g = dgl.graph((torch.arange(1, 10**6 + 1), torch.zeros(10**6, dtype=torch.int64)))
    one = torch.tensor([7])
    yield "hub", lambda: g.sample_neighbors([0], 10)
    yield "hub, one edge excluded", lambda: g.sample_neighbors([0], 10, exclude_edges=one)


def relation_rows():
    """The same 20,000 edges among 2,000 nodes, of which 200 take all of theirs."""
    src, dst = torch.randint(2000, (2, 20_000))
    seeds, sampler = torch.arange(200), dataloading.NeighborSampler([100], fused=False)
    for count, name in ((1, "1 relation"), (100, "100 relations")):
        g = dgl.heterograph(
            {("a", f"r{i}", "a"): (src[i::count], dst[i::count]) for i in range(count)}, {"a": 2000}
        )
        frontier = g.sample_neighbors(seeds, 100)
        yield f"sample_neighbors, {name}", lambda g=g: g.sample_neighbors(seeds, 100)
        yield f"to_block, {name}", lambda frontier=frontier: dgl.to_block(frontier, seeds)
        yield f"block, {name}", lambda g=g: sampler.sample(g, seeds)


def weighted_rows():
    """Ten of about 250 edges for each of 2,000 nodes."""
    g = dgl.graph(tuple(torch.randint(20_000, (2, 5 * 10**6))))
    g.edata["w"] = torch.rand(g.num_edges())
    g.edata["mask"], seeds = g.edata["w"] < 0.7, torch.arange(2000)
    for name, feature in (("weights", "w"), ("mask", "mask")):
        yield f"by {name}", lambda feature=feature: g.sample_neighbors(seeds, 10, prob=feature)


def loader_rows():
    """20 batches with fan-outs of 10 and 10, from 100,000 nodes and 2 million edges."""
    src, dst = torch.randint(100_000, (2, 10**6))
    g = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])))
    g.ndata["x"] = torch.randn(g.num_nodes(), 8)
    neighbors = dataloading.NeighborSampler([10, 10])
    links = dataloading.as_edge_prediction_sampler(
        neighbors,
        exclude="reverse_id",
        reverse_eids=torch.arange(2 * 10**6).roll(10**6),
        negative_sampler=dataloading.negative_sampler.Uniform(1),
    )
    typed = dgl.heterograph({("u", "rates", "v"): (src, dst), ("v", "rated", "u"): (dst, src)})
    for size in (64, 512):
        ids = torch.arange(20 * size)
        for name, graph, indices, sampler in (
            ("nodes", g, ids, neighbors),
            ("links", g, ids, links),
            ("two node types", typed, {"u": ids}, neighbors),
        ):
            loader = dataloading.DataLoader(graph, indices, sampler, batch_size=size, shuffle=True)
            yield f"{name}, batches of {size}", lambda loader=loader: sum(1 for _ in loader)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    groups = (hub_rows, relation_rows, weighted_rows, loader_rows)
    times = {name: milliseconds(run) for rows in groups for name, run in rows()}
    if sys.argv[1:] == ["--here"]:
        return print(json.dumps(times))
    theirs = answer_of(python_of(sys.argv[1]), __file__, "--here") if sys.argv[1:] else {}
    print("| Call | Edgewise ms | DGL ms |\n|---|--:|--:|")
    for name, ms in times.items():
        print(f"| {name} | {ms:.2f} | {format(theirs[name], '.2f') if theirs else ''} |")
    misses = [f"Missed: {name}, slower than DGL" for name in theirs if theirs[name] < times[name]]
    for (name, other), most in TARGETS.items():
        if times[name] > most * times[other]:
            misses.append(f"Missed: {name}, over {most} times {other}")
    print("", *misses, sep="\n")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
