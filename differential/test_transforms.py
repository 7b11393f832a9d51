"""Every transform, on graphs of each shape, with both id types."""

import inspect
from itertools import product

import numpy as np
import pytest
import torch

import dgl
from dgl import transforms as T

IDTYPES = {"int32": torch.int32, "int64": torch.int64}
# name: (nodes, edges)
SIZES = {"multi": (12, 60), "sparse": (30, 25), "large": (300, 1500), "edgeless": (4, 0)}


def draw(high, *shape, seed=0):
    return torch.from_numpy(np.random.default_rng([seed, high]).integers(high, size=shape))


def numbers(*shape):
    return draw(1000, *shape).float() / 1000 + 0.1


def with_features(g):
    for ntype in g.ntypes:
        g.nodes[ntype].data["x"] = numbers(g.num_nodes(ntype), 4)
        g.nodes[ntype].data["label"] = torch.arange(g.num_nodes(ntype))
    for etype in g.canonical_etypes:
        g.edges[etype].data["w"] = numbers(g.num_edges(etype))
        g.edges[etype].data["v"] = numbers(g.num_edges(etype), 3)
    return g


def make(name, idtype=torch.int64):
    if name == "hetero":
        counts = {"a": 9, "b": 5}
        etypes = {
            ("a", "aa", "a"): 30,
            ("a", "ab", "b"): 20,
            ("b", "ba", "a"): 8,
            ("b", "bb", "b"): 0,
        }
        edges = {
            (u, e, v): (draw(counts[u], m), draw(counts[v], m, seed=1))
            for (u, e, v), m in etypes.items()
        }
        return with_features(dgl.heterograph(edges, counts).astype(idtype))
    n, m = SIZES[name]
    return with_features(dgl.graph(tuple(draw(n, 2, m)), num_nodes=n).astype(idtype))


def simple(g):
    return with_features(dgl.to_simple(g, return_counts=None))


def undirected(g):
    return with_features(dgl.to_bidirected(g))


def by_pairs(g):
    """The edges in ascending order, where DGL's is that of a hash table or of an unstable sort."""
    src, dst = g.edges()
    order = (src.long() * g.num_nodes() + dst).argsort(stable=True)
    features = {name: value[order] for name, value in g.edata.items()}
    return g.canonical_etypes, g.num_nodes(), src[order], dst[order], features


def some(count, step=3):
    return list(range(count))[::-step]


def some_nodes(g, step=3):
    return {ntype: some(g.num_nodes(ntype), step) for ntype in g.ntypes}


def some_edges(g):
    return {etype: some(g.num_edges(etype)) for etype in g.canonical_etypes}


ANY_GRAPH = {
    "add_nodes": lambda g: dgl.add_nodes(g, 2, {"new": torch.ones(2)}, g.ntypes[0]),
    "add_edges": lambda g: dgl.add_edges(g, [0, 1], [40, 2], {"w": torch.ones(2)}, g.etypes[0]),
    "remove_nodes": lambda g: dgl.remove_nodes(g, [3, 0], g.ntypes[0], store_ids=True),
    "remove_edges": lambda g: dgl.remove_edges(g, some(g.num_edges(g.etypes[0])), g.etypes[0]),
    "add_self_loop": lambda g: dgl.add_self_loop(g, ["w"], 2.0, g.etypes[0]),
    "remove_self_loop": lambda g: dgl.remove_self_loop(g, g.etypes[0]),
    "reverse": lambda g: (dgl.reverse(g), g.reverse(False, True)),
    "node_subgraph": lambda g: dgl.node_subgraph(g, some_nodes(g, 2)),
    "node_subgraph unlabelled": lambda g: g.subgraph(some_nodes(g, 2), relabel_nodes=False),
    "edge_subgraph": lambda g: dgl.edge_subgraph(g, some_edges(g)),
    "edge_subgraph unlabelled": lambda g: g.edge_subgraph(some_edges(g), relabel_nodes=False),
    "in_subgraph": lambda g: dgl.in_subgraph(g.formats("csc"), some_nodes(g)),
    "out_subgraph": lambda g: dgl.out_subgraph(g.formats("csr"), some_nodes(g)),
    "khop_in_subgraph": lambda g: dgl.khop_in_subgraph(g, {g.ntypes[0]: [1, 0]}, 2),
    "khop_out_subgraph": lambda g: dgl.khop_out_subgraph(g, {g.ntypes[0]: [1, 0]}, 2),
    "node_type_subgraph": lambda g: dgl.node_type_subgraph(g, g.ntypes[:2]),
    "edge_type_subgraph": lambda g: dgl.edge_type_subgraph(g, g.etypes[:2]),
    "compact_graphs": lambda g: dgl.compact_graphs(g, {g.ntypes[0]: [2]}),
    "to_block": lambda g: dgl.to_block(
        dgl.in_subgraph(g.formats("csc"), some_nodes(g)), some_nodes(g)
    ),
    "to_homogeneous": lambda g: dgl.to_homogeneous(T.AddSelfLoop()(g), ["x"], ["w"]),
    "batch": lambda g: dgl.unbatch(dgl.batch([g, g])),
    "add_reverse_edges": lambda g: dgl.add_reverse_edges(g, ignore_bipartite=True),
    "add_reverse_edges, features": lambda g: dgl.add_reverse_edges(g, None, False, True, True),
    "add_reverse_edges, loops": lambda g: dgl.add_reverse_edges(g, None, True, True, True, False),
    "to_simple": lambda g: g.to_simple(writeback_mapping=True),
    "to_simple, sum": lambda g: dgl.to_simple(g, "n", False, False, True, "sum"),
    "to_simple, mean": lambda g: dgl.to_simple(g, None, copy_edata=True, aggregator="mean"),
    "to_simple, arbitrary": lambda g: dgl.to_simple(simple(g), copy_edata=True),
    "to_simple_graph": dgl.to_simple_graph,
    "metapath_reachable_graph": lambda g: dgl.metapath_reachable_graph(
        g, g.etypes[:1] + g.etypes[:3]
    ),
    "norm_by_dst": lambda g: dgl.norm_by_dst(g, g.etypes[0]),
    "casts": lambda g: [f(g) for f in (dgl.to_half, dgl.to_bfloat16, dgl.to_float, dgl.to_double)],
    "AddEdge": T.AddEdge(0.3),
    "AddReverse": T.AddReverse(),
    "AddReverse, features": T.AddReverse(copy_edata=True),
    "AddReverse, types": T.AddReverse(copy_edata=True, sym_new_etype=True),
    "AddSelfLoop": T.AddSelfLoop(),
    "AddSelfLoop, types": T.AddSelfLoop(True, True, ["v"], 3.0),
    "AddMetaPaths": lambda g: T.AddMetaPaths({"m": g.canonical_etypes[:2]})(g),
    "AddMetaPaths alone": lambda g: T.AddMetaPaths({"m": g.canonical_etypes[:3]}, False)(g),
    "Compose": T.Compose([T.RemoveSelfLoop(), T.AddReverse(), T.ToSimple(aggregator="sum")]),
    "DropEdge": T.DropEdge(0.3),
    "DropNode": T.DropNode(0.3),
    "FeatMask": T.FeatMask(0.5, ["x"], ["v"]),
    "GCNNorm": T.GCNNorm(),
    "GCNNorm unweighted": T.GCNNorm("norm"),
    "NodeShuffle": T.NodeShuffle(),
    "RowFeatNormalizer": T.RowFeatNormalizer(False, ["x"], ["v"]),
    "RowFeatNormalizer, min": T.RowFeatNormalizer(True, ["x"]),
}


def shuffled(count):
    return np.random.default_rng(0).permutation(count).tolist()


def custom(g):
    return {"nodes_perm": shuffled(g.num_nodes()), "edges_perm": shuffled(g.num_edges())}


def by_old_id(g, end):
    """numpy's sort, which DGL uses, leaves the edges of one node in no fixed order."""
    order = g.edata[dgl.EID].argsort()
    return g.edges()[end], [ids[order] for ids in g.edges()], g.edata["w"][order], dict(g.ndata)


HOMOGENEOUS = {
    "to_bidirected": lambda g: (dgl.to_bidirected(g), dgl.to_bidirected(g, True)),
    "line_graph": lambda g: (g.line_graph(), dgl.line_graph(g, False, True)),
    "khop_adj": lambda g: [dgl.khop_adj(g, k) for k in range(4)],
    "khop_graph": lambda g: [dgl.khop_graph(g, k, k < 3) for k in range(5 - g.num_nodes() // 100)],
    "reorder_graph": lambda g: by_old_id(g.reorder_graph(), 0),
    "reorder_graph, rcmk": lambda g: by_old_id(dgl.reorder_graph(g, "rcmk", "dst"), 1),
    "reorder_graph, custom": lambda g: dgl.reorder_graph(g, "custom", "custom", True, custom(g)),
    "rcmk_perm": lambda g: T.functional.rcmk_perm(g).tolist(),
    "random_walk_pe": lambda g: [dgl.random_walk_pe(g, k) for k in (1, 8, 13)],
    "random_walk_pe, weighted": lambda g: dgl.random_walk_pe(simple(g), 8, "w"),
    "shortest_dist": lambda g: (dgl.shortest_dist(g), dgl.shortest_dist(g, 1)),
    "shortest_dist, paths": lambda g: [
        dgl.shortest_dist(simple(g), root, True) for root in (None, 2)
    ],
    "double_radius_node_labeling": lambda g: [
        dgl.double_radius_node_labeling(g, *ends) for ends in ((0, 1), (3, 2))
    ],
    "sort_by_tag": lambda g: [
        sort(g, g.ndata["label"].to(g.idtype) % 3).ndata["_TAG_OFFSET"]
        for sort in (dgl.sort_csr_by_tag, dgl.sort_csc_by_tag)
    ],
    "add_self_loop, reduced": lambda g: [
        dgl.add_self_loop(g, fill_data=how) for how in ("sum", "mean")
    ],
    "KHopGraph": T.KHopGraph(2),
    "LineGraph": T.LineGraph(backtracking=False),
    "RandomWalkPE": T.RandomWalkPE(3),
    "ToLevi": lambda g: T.ToLevi()(dgl.add_self_loop(g)),
    **{
        f"SIGNDiffusion, {op}, {w}": T.Compose(
            [T.AddSelfLoop(), T.SIGNDiffusion(3, "x", "y", w, op)]
        )
        for op in ("raw", "rw", "gcn", "ppr")
        for w in (None, "w")
        if w or op in ("raw", "rw")
    },
    "SIGNDiffusion, unweighted": lambda g: T.SIGNDiffusion(2, "x", diffuse_op="ppr")(g).ndata[
        "out_feat_2"
    ],
}

WITHOUT_ANSWER = {
    ("sort_by_tag", "edgeless"),  # DGL fails
    # scipy's choice among nodes of one degree depends on the version of numpy.
    ("rcmk_perm", "sparse"),
    ("reorder_graph, rcmk", "sparse"),
}


@pytest.mark.parametrize("idtype", IDTYPES)
@pytest.mark.parametrize("graph", [*SIZES, "hetero"])
@pytest.mark.parametrize("name", ANY_GRAPH)
def test_any_graph(original, name, graph, idtype):
    original.agrees(ANY_GRAPH[name](make(graph, IDTYPES[idtype])))


@pytest.mark.parametrize("idtype", IDTYPES)
@pytest.mark.parametrize(
    ("name", "graph"),
    [case for case in product(HOMOGENEOUS, SIZES) if case not in WITHOUT_ANSWER],
)
def test_homogeneous(original, name, graph, idtype):
    original.agrees(HOMOGENEOUS[name](make(graph, IDTYPES[idtype])))


def test_signatures(original):
    names = original.take([n for n, v in vars(T).items() if n[0] != "_" and callable(v)])
    for name in [*names, "knn", "rcmk_perm", "metis_perm"]:
        if name != "BaseTransform":
            parameters = inspect.signature(
                getattr(T.functional, name, None) or getattr(T, name)
            ).parameters
            defaults = {p.name: repr(p.default) for p in parameters.values()}
            if "lap" in name.lower() and "padding" in defaults:
                defaults["padding"] = "pads"  # DGL's False does, and our None
            if name == "radius_graph":  # DGL has no periodic cells or batches here.
                for ours in ("cell", "pbc", "segs", "max_neighbors"):
                    defaults.pop(ours, None)
            original.agrees([name, list(defaults.items())])
    original.agrees(repr(ANY_GRAPH["Compose"]))


@pytest.mark.parametrize("graph", ["multi", "sparse", "large"])
def test_weighted_products_and_sums(original, graph):
    a = simple(make(graph))
    b = with_features(dgl.reverse(a))
    weights = [g.edata["w"].requires_grad_() for g in (a, b)]
    for result in (dgl.adj_product_graph(a, b, "w", "ab"), dgl.adj_sum_graph([a, b, a], "w")):
        *structure, features = by_pairs(result)
        original.agrees(structure)
        original.agrees_with_gradients(features["w"], None, *weights)


@pytest.mark.parametrize("graph", ["multi", "sparse", "large"])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "diffusion",
    [T.PPR(eps=0.0123), T.HeatKernel(eps=0.0123), T.GDC([0.4, 0.3, 0.2, 0.1], eps=0.0123)],
    ids=repr,
)
def test_diffusion(original, diffusion, directed, graph):
    g = dgl.add_self_loop(make(graph))
    g = T.GCNNorm()(simple(g) if directed else dgl.to_bidirected(g, copy_ndata=True))
    original.agrees(diffusion(g))


@pytest.mark.parametrize("avg_degree", [2, 12, 13])
def test_diffusion_to_an_average_degree(original, avg_degree):
    original.agrees(T.PPR(avg_degree=avg_degree)(T.GCNNorm()(simple(make("multi")))))


@pytest.mark.parametrize("graph", ["multi", "large"])
def test_spectra(original, graph):
    g = undirected(make(graph))
    original.agrees(dgl.laplacian_lambda_max(dgl.batch([g, make("multi")])), rtol=1e-6, atol=0)
    vectors, values = dgl.lap_pe(g, 3, return_eigval=True)
    # DGL stops its iteration at a relative error of 0.01, and signs are random.
    original.agrees((vectors.abs(), values), rtol=0, atol=0.01)
    original.agrees(dgl.svd_pe(g, 3, random_flip=False).abs())
    original.agrees(T.SVDPE(2)(g).ndata["svd_pe"] / dgl.svd_pe(g, 2, random_flip=False))


def test_padded_spectra(original):
    g = undirected(make("multi"))
    encoded = T.LapPE(14, eigval_name="values", padding=True)(g)
    original.agrees((encoded.ndata["PE"].abs(), encoded.ndata["values"]))
    original.agrees(dgl.svd_pe(g, 14, padding=True).abs())


@pytest.mark.parametrize("graph", ["multi", "large"])
@pytest.mark.parametrize("hops", [0, 1, 2, 3])
@pytest.mark.parametrize("reshuffle", [False, True])
def test_partition_graph_with_halo(original, graph, hops, reshuffle):
    g = make(graph)
    parts = draw(3, g.num_nodes())
    result = dgl.partition_graph_with_halo(g, parts, hops, reshuffle)
    if reshuffle:  # The order within a part is then our own.
        result = [
            [data[name][data["orig_id"].argsort()] for name in ("orig_id", mark)]
            for part in result[0].values()
            for data, mark in ((part.ndata, "inner_node"), (part.edata, "inner_edge"))
        ]
    original.agrees(result)


POINTS = torch.from_numpy(np.random.default_rng(0).standard_normal((3, 200, 3), dtype=np.float32))


@pytest.mark.parametrize("algorithm", ["bruteforce-blas", "bruteforce", "kd-tree"])
@pytest.mark.parametrize("dist", ["euclidean", "cosine"])
@pytest.mark.parametrize("exclude_self", [False, True])
def test_knn_graphs(original, algorithm, dist, exclude_self):
    options, points = (algorithm, dist, exclude_self), POINTS.double()
    for g in (
        dgl.knn_graph(points[0], 7, *options),
        dgl.knn_graph(points, 4, *options),
        dgl.knn_graph(points[:, :5].contiguous(), 9, *options),
        dgl.segmented_knn_graph(points[0], 5, [20, 130, 50], *options),
    ):
        original.agrees((g, g.batch_num_nodes(), g.batch_num_edges()))


@pytest.mark.parametrize("algorithm", ["bruteforce-blas", "bruteforce"])
def test_knn_graph_with_ties(original, algorithm):
    grid = torch.cartesian_prod(*[torch.arange(7.0)] * 2)
    original.agrees(dgl.knn_graph(grid, 4, algorithm))


@pytest.mark.parametrize("algorithm", ["bruteforce", "kd-tree"])
def test_knn(original, algorithm):
    original.agrees(T.functional.knn(4, POINTS[0], [50, 150], POINTS[1], [120, 80], algorithm))


@pytest.mark.parametrize("p", [1, 2, 3, float("inf")])
@pytest.mark.parametrize("self_loop", [False, True])
@pytest.mark.parametrize(("count", "r"), [(30, 1.0), (600, 0.3), (600, 2.0)])
def test_radius_graph(original, count, r, p, self_loop):
    x = POINTS.view(-1, 3)[:count].double().requires_grad_()
    g, lengths = dgl.radius_graph(x, r, p, self_loop, get_distances=True)
    original.agrees((g, dgl.radius_graph(x.detach(), r, p, self_loop, get_distances=True)))
    if self_loop:  # Otherwise DGL overwrites a tensor that its backward pass needs.
        original.agrees_with_gradients(lengths, None, x)
