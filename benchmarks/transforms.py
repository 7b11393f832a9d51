"""Times transforms, traversals and geometry on a molecule and on large inputs, beside DGL.

    python benchmarks/transforms.py [CASE ...] [--peers DIR] [--threads N] [--sizes tiny large]

Every call gets a new graph, so that neither library finds its sparse formats ready. A call that
needs quadratic time or memory has a smaller graph as its large one. Exits 1 if DGL is faster
anywhere.
"""

import argparse
import contextlib
import functools
import io
import sys
import time
import warnings
from pathlib import Path

import graphs
import numpy as np
import torch
from peer import Server, python_of, serve

import dgl
import dgl.function as fn
from dgl import geometry
from dgl import transforms as T


def half(count):
    return torch.arange(0, count, 2)


def downhill(g):
    src, dst = g.edges()
    return dgl.graph((src[src < dst], dst[src < dst]), num_nodes=g.num_nodes())


def propagate(g):
    g.ndata["x"] = torch.ones(g.num_nodes(), 8)
    dgl.prop_nodes_topo(g, fn.copy_u("x", "m"), fn.sum("m", "x"))


# name: (nodes of the large graph, call[, what to make of the graph beforehand])
GRAPH_CASES = {
    "add_edges": (200_000, lambda g: dgl.add_edges(g, [0], [1])),
    "add_nodes": (200_000, lambda g: dgl.add_nodes(g, 2)),
    "remove_edges": (200_000, lambda g: dgl.remove_edges(g, half(g.num_edges()))),
    "remove_nodes": (200_000, lambda g: dgl.remove_nodes(g, half(g.num_nodes()))),
    "add_self_loop": (200_000, dgl.add_self_loop),
    "remove_self_loop": (200_000, dgl.remove_self_loop),
    "reverse": (200_000, dgl.reverse),
    "node_subgraph": (200_000, lambda g: dgl.node_subgraph(g, half(g.num_nodes()))),
    "edge_subgraph": (200_000, lambda g: dgl.edge_subgraph(g, half(g.num_edges()))),
    "in_subgraph": (200_000, lambda g: dgl.in_subgraph(g, half(g.num_nodes()))),
    "khop_in_subgraph": (200_000, lambda g: dgl.khop_in_subgraph(g, 0, 3)),
    "compact_graphs": (200_000, dgl.compact_graphs),
    "to_block": (200_000, dgl.to_block),
    "sort_csr_by_tag": (200_000, lambda g: dgl.sort_csr_by_tag(g, g.nodes() % 3)),
    "to_homogeneous": (200_000, dgl.to_homogeneous),
    "add_reverse_edges": (200_000, dgl.add_reverse_edges),
    "to_bidirected": (200_000, dgl.to_bidirected),
    "to_simple": (200_000, dgl.to_simple),
    "reorder_graph": (200_000, lambda g: dgl.reorder_graph(g, "rcmk")),
    "line_graph": (2_000, dgl.line_graph),
    "khop_adj": (2_000, lambda g: dgl.khop_adj(g, 3)),
    "khop_graph": (20_000, lambda g: dgl.khop_graph(g, 2)),
    "metapath_reachable_graph": (20_000, lambda g: dgl.metapath_reachable_graph(g, ["_E"] * 2)),
    "adj_product_graph": (20_000, lambda g: dgl.adj_product_graph(g, g, "w")),
    "adj_sum_graph": (200_000, lambda g: dgl.adj_sum_graph([g, g], "w")),
    "norm_by_dst": (200_000, dgl.norm_by_dst),
    "to_half": (200_000, dgl.to_half),
    "partition_graph_with_halo": (
        50_000,
        lambda g: dgl.partition_graph_with_halo(g, g.nodes() % 4, 1),
    ),
    "laplacian_lambda_max": (5_000, dgl.laplacian_lambda_max),
    "lap_pe": (5_000, lambda g: dgl.lap_pe(g, 8)),
    "svd_pe": (500, lambda g: dgl.svd_pe(g, 8)),
    "random_walk_pe": (1_000, lambda g: dgl.random_walk_pe(g, 16)),
    "shortest_dist": (1_000, dgl.shortest_dist),
    "shortest_paths": (200, lambda g: dgl.shortest_dist(g, return_paths=True)),
    "double_radius_node_labeling": (200_000, lambda g: dgl.double_radius_node_labeling(g, 0, 1)),
    "bfs_nodes_generator": (200_000, lambda g: dgl.bfs_nodes_generator(g, 0)),
    "bfs_edges_generator": (200_000, lambda g: dgl.bfs_edges_generator(g, 0)),
    "dfs_edges_generator": (50_000, lambda g: dgl.dfs_edges_generator(g, 0)),
    "topological_nodes_generator": (200_000, dgl.topological_nodes_generator, downhill),
    "prop_nodes_topo": (1_000, propagate, downhill),
    "neighbor_matching": (200_000, geometry.neighbor_matching),
    "AddEdge": (200_000, T.AddEdge()),
    "AddReverse": (200_000, T.AddReverse()),
    "AddSelfLoop": (200_000, T.AddSelfLoop()),
    "DropEdge": (200_000, T.DropEdge()),
    "DropNode": (200_000, T.DropNode()),
    "FeatMask": (200_000, T.FeatMask(0.5, ["x"])),
    "NodeShuffle": (200_000, lambda g: T.NodeShuffle()(g).ndata["x"]),
    "RowFeatNormalizer": (200_000, T.RowFeatNormalizer(False, ["x"])),
    "GCNNorm": (200_000, T.GCNNorm()),
    "SIGNDiffusion": (200_000, T.SIGNDiffusion(2, "x", diffuse_op="gcn")),
    "ToLevi": (200_000, T.ToLevi()),
    "PPR": (1_000, T.PPR(), T.GCNNorm()),
    "HeatKernel": (1_000, T.HeatKernel(), T.GCNNorm()),
    "GDC": (1_000, T.GDC([0.5, 0.3, 0.2]), T.GCNNorm()),
}
# name: (shape of the large input, call)
POINT_CASES = {
    "knn_graph": ((8, 1024, 3), lambda x: dgl.knn_graph(x, 16)),
    "knn_graph:wide": ((8, 1024, 64), lambda x: dgl.knn_graph(x, 16)),
    "knn_graph:bruteforce": ((1, 5_000, 16), lambda x: dgl.knn_graph(x, 16, "bruteforce")),
    "knn_graph:kd-tree": ((1, 50_000, 3), lambda x: dgl.knn_graph(x, 16, "kd-tree")),
    "knn_graph:nn-descent": ((1, 10_000, 32), lambda x: dgl.knn_graph(x, 16, "nn-descent")),
    "segmented_knn_graph": (
        (1, 5_000, 3),
        lambda x: dgl.segmented_knn_graph(x[0], 4, [10, 15] * (x.shape[1] // 25)),
    ),
    "radius_graph": ((1, 5_000, 3), lambda x: dgl.radius_graph(x[0], 0.3)),
    "farthest_point_sampler": (
        (8, 2048, 3),
        lambda x: geometry.farthest_point_sampler(x, x.shape[1] // 4),
    ),
}


@functools.cache
def edges_of(nodes):
    """A molecule, or a connected simple graph with 8 edges per node, which go both ways."""
    if nodes is None:
        return next(graphs.molecules(1))
    rng, ring = np.random.default_rng(0), np.arange(nodes)
    src, dst = np.c_[rng.integers(nodes, size=(2, 3 * nodes)), [ring, np.roll(ring, 1)]]
    pairs = rng.permutation(np.unique(np.r_[src * nodes + dst, dst * nodes + src]))
    return torch.from_numpy(pairs // nodes), torch.from_numpy(pairs % nodes), nodes


def make_case(name, size):
    """(a function that makes an input, the call to time on it)."""
    if name in POINT_CASES:
        shape, call = POINT_CASES[name]
        points = graphs.normal(*(shape if size == "large" else (1, 25, shape[2])))
        return lambda: points, call
    nodes, call, *prepare = GRAPH_CASES[name]
    src, dst, count = edges_of(nodes if size == "large" else None)

    def make():
        g = dgl.graph((src, dst), num_nodes=count)
        g.ndata["x"], g.edata["w"] = torch.ones(count, 16), torch.ones(len(src))
        return prepare[0](g) if prepare else g

    return make, call


def best_ms(name, size, clock):
    """The least of up to 50 calls after the first, or of those that fit in 0.25 s."""
    (make, call), times = make_case(name, size), []
    while len(times) < 2 or (len(times) <= 50 and sum(times[1:]) < 0.25):
        given = make()
        with contextlib.redirect_stdout(io.StringIO()):  # DGL prints as it partitions
            start = clock()
            call(given)
            times.append(clock() - start)
    return min(times[1:]) * 1e3


def start_peer(args):
    arguments = [__file__, "--serve", "--clock", args.clock]
    return Server(python_of(args.peers), *arguments, threads=args.threads)


def report(args, clock):
    torch.set_num_threads(args.threads)
    peer, slower = args.peers and start_peer(args), 0
    columns = ["ms", *["DGL ms", "speed-up"] * bool(peer)]
    print(f"{'case':29}{'size':6}", *(f"{name:>10}" for name in columns))
    for name in args.cases:
        for size in args.sizes:
            figures = [ours := best_ms(name, size, clock)]
            if peer:
                theirs = peer.measure(name, size)
                figures += [theirs, theirs / ours]
                slower += theirs < ours
            print(f"{name:29}{size:6}", *(f"{f:10.3f}" for f in figures), flush=True)
    if peer:
        peer.close()
    return bool(slower)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = [*GRAPH_CASES, *POINT_CASES]
    parser.add_argument("cases", nargs="*", default=names)
    parser.add_argument("--peers", type=Path, help="the folder that make-peers filled")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--sizes", nargs="+", choices=["tiny", "large"], default=["tiny", "large"])
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(names):
        parser.error(f"no case is named {', '.join(unknown)}; the cases are {', '.join(names)}")
    warnings.simplefilter("ignore")
    clock = time.perf_counter if args.clock == "wall" else time.process_time
    return serve(lambda *case: best_ms(*case, clock)) if args.serve else report(args, clock)


if __name__ == "__main__":
    sys.exit(main())
