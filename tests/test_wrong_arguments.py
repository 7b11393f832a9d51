"""Each argument of each way into native code, replaced in turn by each wrong value."""

import warnings

import pytest
import torch

import dgl
from dgl import ops, sampling, sparse

N, E = 6, 8
SRC, DST = torch.tensor([[0, 0, 1, 2, 3, 4, 4, 5], [1, 2, 2, 3, 0, 4, 5, 0]])
IDS, LENGTHS = torch.tensor([0, 4]), torch.tensor([2, 4])
X, W = torch.linspace(1, 2, N * 3).view(N, 3), torch.linspace(1, 2, E)


def graph():
    g = dgl.graph((SRC, DST))
    g.ndata["x"], g.edata["w"] = X, W
    return g


def matrix():
    return sparse.from_coo(SRC, DST, W, (N, N))


def used(g):
    """Ids that were let in must be safe for what follows."""
    return ops.copy_u_sum(g, torch.ones(g.num_src_nodes())), g.out_edges(0), dgl.to_simple(g)


G, A = graph(), matrix()
CALLS = {
    "graph": (lambda u, v, n: used(dgl.graph((u, v), num_nodes=n)), SRC, DST, N),
    "graph from csr": (lambda *csr: used(dgl.graph(("csr", csr))), *G.adj_tensors("csr")),
    "gspmm": (ops.gspmm, G, "mul", "max", X, W),
    "gsddmm": (ops.gsddmm, G, "dot", X, X),
    "edge_softmax": (ops.edge_softmax, G, W[:2], IDS),
    "segment_reduce": (ops.segment_reduce, LENGTHS, X, "min"),
    "segment_mm": (ops.segment_mm, X, torch.ones(2, 3, 2), LENGTHS),
    "GATConv": (dgl.nn.GATConv(3, 2, 2), G, X, W),
    "GATv2Conv": (dgl.nn.GATv2Conv(3, 2, 2), G, X),
    "GraphConv": (dgl.nn.GraphConv(3, 2), G, X, None, W),
    "RelGraphConv": (dgl.nn.RelGraphConv(3, 2, N), G, X, SRC, W[:, None]),
    "batch": (lambda *graphs: used(dgl.batch(graphs)), G, G),
    "broadcast_nodes": (dgl.broadcast_nodes, G, X[:1]),
    "edge_ids": (G.edge_ids, SRC, DST),
    "sample_neighbors": (sampling.sample_neighbors, G, IDS, 2, "in", "w", True),
    "exclude_edges": (lambda ids: sampling.sample_neighbors(G, IDS, 1, exclude_edges=ids), IDS),
    "sample_labors": (sampling.sample_labors, G, IDS, 1, "in", "w", 1),
    "select_topk": (sampling.select_topk, G, 1, "w", IDS),
    "random_walk": (
        lambda g, v, n, p: sampling.random_walk(g, v, length=n, restart_prob=p),
        G,
        IDS,
        3,
        0.1,
    ),
    "node2vec": (sampling.node2vec_random_walk, G, IDS, 0.5, 2.0, 3),
    "negative": (sampling.global_uniform_negative_sampling, G, 3),
    "to_block": (dgl.to_block, G, torch.arange(N)),
    "node_subgraph": (dgl.node_subgraph, G, IDS),
    "edge_subgraph": (dgl.edge_subgraph, G, IDS),
    "khop_in_subgraph": (dgl.khop_in_subgraph, G, IDS, 2),
    "compact_graphs": (dgl.compact_graphs, G, IDS),
    "to_simple": (dgl.to_simple, G),
    "line_graph": (dgl.line_graph, G),
    "reorder_graph": (
        lambda g, order: dgl.reorder_graph(g, "custom", "src", True, {"nodes_perm": order}),
        G,
        torch.arange(N),
    ),
    "bfs": (dgl.bfs_edges_generator, G, IDS),
    "dfs": (dgl.dfs_labeled_edges_generator, G, IDS),
    "topological": (dgl.topological_nodes_generator, dgl.graph(([0], [1]))),
    "shortest_dist": (dgl.shortest_dist, G, 0, True),
    "knn_graph": (dgl.knn_graph, X, 2),
    "segmented_knn_graph": (dgl.segmented_knn_graph, X, 2, LENGTHS),
    "knn": (dgl.knn, 2, X, LENGTHS, X, LENGTHS),
    "radius_graph": (dgl.radius_graph, X, 0.5, 2),
    "farthest_points": (dgl.geometry.farthest_point_sampler, X[None], 2, 1),
    "neighbor_matching": (dgl.geometry.neighbor_matching, G, W),
    "from_coo": (lambda *parts: sparse.from_coo(*parts) @ X, SRC, DST, W, (N, N)),
    "from_csr": (lambda *parts: sparse.from_csr(*parts).T @ X, *A.csr()[:2], W, (N, N)),
    "spmm": (sparse.spmm, A, X),
    "sddmm": (sparse.sddmm, A, X, X.T),
    "spspmm": (sparse.spspmm, A, A),
    "sparse sample": (A.sample, 0, 2, IDS),
    "save_tensors": (lambda value: dgl.data.save_tensors("file", {"a": value}), X),
    "save_graphs": (lambda g, label: dgl.save_graphs("file", [g], {"a": label}), G, X),
}


def wrong_values(right):
    yield from (None, "text")
    if isinstance(right, torch.Tensor):
        yield from (
            right[:0],
            right[:-1],
            right[None],
            right.flatten()[0],
            right.repeat_interleave(2, 0),
        )
        yield from (right.to(t) for t in (torch.bool, torch.int8, torch.float16, torch.complex64))
        yield from (right.to("meta"), right.to_sparse(), -right - 1, right + 50, right.flip(0))
        extreme = torch.nan if right.is_floating_point() else 2**62
        yield right.clone().index_fill_(0, torch.tensor(len(right) - 1), extreme)
    elif isinstance(right, dgl.DGLGraph):
        typed = dgl.heterograph({("a", "to", "b"): ([0], [9]), ("b", "back", "a"): ([], [])})
        yield from (dgl.graph(([], [])), typed, dgl.to_block(G), G.int())
        yield from (G.formats("csc"), G.formats("csr"), dgl.add_nodes(G, 3))
    elif isinstance(right, sparse.SparseMatrix):
        yield from (sparse.identity((2, 9)), A.long(), sparse.val_like(A, torch.ones(E, 2)))
    elif isinstance(right, tuple):
        yield from ((2, 2), (-1, N), (N,), (N, 2**62))
    elif not isinstance(right, str | bool):
        yield from (0, -2, 50, 1.5, torch.nan, torch.inf, 2**62, 2**70)


@pytest.mark.parametrize("name", CALLS)
def test_none_crashes_hangs_or_leaks_a_cpp_error(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("ignore")
    function, *arguments = CALLS[name]
    function(*arguments)
    unclear = []
    for place, right in enumerate(arguments):
        for wrong in wrong_values(right):
            try:
                function(*arguments[:place], wrong, *arguments[place + 1 :])
            except Exception as error:
                if any(
                    sign in repr(error)
                    for sign in ("std::", "incompatible function", "SystemError")
                ):
                    unclear.append((place, wrong, error))
    assert not unclear
