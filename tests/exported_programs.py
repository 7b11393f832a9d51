"""Models as people write them, each with an example and other arguments to try it on."""

import numpy as np
import torch
from torch.nn import Linear

import dgl
import dgl.function as fn
import dgl.sparse as dglsp
from dgl import nn
from export_routes import Call

CASES = {}


def graph(nodes, edges, idtype=torch.int64):
    g = dgl.graph(tuple(torch.randint(nodes, (2, edges))), num_nodes=nodes, idtype=idtype)
    g.ndata["x"], g.edata["w"] = torch.randn(nodes, 4), torch.rand(edges, 1) + 0.5
    return g


def graphs():
    return [(graph(*sizes),) for sizes in ((9, 31), (23, 40), (5, 0))]


def batches():
    sizes = ([(3, 7), (5, 9), (6, 10)], [(7, 9), (1, 0), (4, 12), (2, 2), (9, 5)], [(4, 0)])
    return [(dgl.batch([graph(*each, torch.int32) for each in batch]),) for batch in sizes]


def pairs():
    return [(a, b) for (a,), (b,) in zip(graphs(), [(graph(6, 17),), *graphs()[:2]], strict=True)]


def edge_lists():
    return [(*g.edges(), g.ndata["x"]) for (g,) in graphs()]


def blocks():
    def sampled(nodes, edges, seeds):
        sampler = dgl.dataloading.NeighborSampler([3, 3])
        inputs, _, made = sampler.sample(graph(nodes, edges), torch.arange(seeds))
        return made, torch.randn(len(inputs), 4)

    return [sampled(40, 200, 3), sampled(90, 150, 8), sampled(6, 0, 2)]


def typed_graphs():
    def typed(users, items, edges):
        bought = torch.randint(users, (edges,)), torch.randint(items, (edges,))
        relations = {("user", "buys", "item"): bought, ("item", "sold", "user"): bought[::-1]}
        relations["user", "knows", "user"] = tuple(torch.randint(users, (2, edges // 2)))
        g = dgl.heterograph(relations, {"user": users, "item": items})
        g.ndata["x"] = {name: torch.randn(g.num_nodes(name), 4) for name in g.ntypes}
        return g

    sizes = ([(3, 4, 8), (2, 5, 10)], [(7, 2, 20), (1, 1, 0), (3, 3, 4)], [(2, 2, 0)])
    return [(dgl.batch([typed(*each) for each in batch]),) for batch in sizes]


def case(inputs, *layers):
    def add(function):
        CASES[function.__name__] = lambda: (Call(function, *layers), *inputs())
        return function

    return add


def spread(g, x):
    return dgl.ops.copy_u_sum(g, x)


def summary(g):
    """What a changed graph has, in a form that shows the order of its edges and its batch."""
    g = g.local_var()
    g.ndata["y"] = spread(g, g.ndata["x"])
    return *g.edges(), dgl.mean_nodes(g, "y"), g.batch_num_edges(), *g.edata.values()


# Messages


@case(graphs)
def builtins(g):
    g = g.local_var()
    g.apply_edges(fn.u_dot_v("x", "x", "score"))
    g.edata["a"] = dgl.ops.edge_softmax(g, g.edata["score"], norm_by="src")
    g.update_all(fn.u_mul_e("x", "a", "m"), fn.mean("m", "mean"))
    g.update_all(fn.v_sub_u("x", "x", "m"), fn.min("m", "min"))
    g.update_all(fn.u_div_e("x", "w", "m"), fn.max("m", "max"))
    counts = dgl.ops.copy_u_sum(g, g.in_degrees()) + dgl.ops.copy_u_max(g, g.out_degrees())
    return g.ndata["mean"], g.ndata["min"], g.ndata["max"], counts, dgl.norm_by_dst(g)


mix, score = Linear(9, 4), Linear(8, 1)


@case(graphs, mix)
def edge_function(g):
    def message(edges):
        return {"m": mix(torch.cat([edges.src["x"], edges.dst["x"], edges.data["w"]], 1)).tanh()}

    with g.local_scope():
        g.update_all(message, fn.sum("m", "y"), lambda nodes: {"y": nodes.data["y"].relu()})
        g.apply_nodes(lambda nodes: {"y": nodes.data["y"] / g.num_nodes()})
        return g.ndata["y"]


def by_mailbox(g, reduce):
    def message(edges):
        return {"m": edges.src["x"], "s": score(torch.cat([edges.src["x"], edges.dst["x"]], 1))}

    with g.local_scope():
        g.update_all(message, reduce)
        # Without any edge, eager mode never calls the function.
        return g.ndata.get("y", torch.zeros_like(g.ndata["x"]))


@case(graphs, score)
def mailbox_attention(g):
    def reduce(nodes):
        y = (torch.softmax(nodes.mailbox["s"], 1) * nodes.mailbox["m"]).sum(1)
        return {"y": (1 - 2**y) ** 2 + 1 / y.exp()}

    return by_mailbox(g, reduce)


@case(graphs, score)
def mailbox_statistics(g):
    def reduce(nodes):
        m = nodes.mailbox["m"]
        count, degree, _ = m.shape
        heads = m.view(count, degree, 2, -1).max(1)[0].reshape(count, 4)
        mixed = torch.bmm(nodes.mailbox["s"].transpose(1, 2), m).squeeze(1) / degree
        spread = m.std(1, unbiased=False) * np.log(degree + 1)
        return {"y": heads + mixed + spread + nodes.data["x"] / m.abs().sum(1)}

    return by_mailbox(g, reduce)


# Kinds of graph


@case(batches)
def readouts(g):
    g = g.local_var()
    g.ndata["h"] = dgl.softmax_nodes(g, "x") - dgl.broadcast_nodes(g, dgl.max_nodes(g, "x"))
    g.edata["v"] = dgl.softmax_edges(g, "w") + dgl.broadcast_edges(g, dgl.mean_edges(g, "w"))
    by_segment = dgl.ops.segment_reduce(g.batch_num_nodes(), g.ndata["h"], "min")
    top = dgl.topk_nodes(g, "x", 2)
    return dgl.sum_nodes(g, "h") / g.batch_size, dgl.sum_edges(g, "v", "w"), by_segment, top


first, second = nn.SAGEConv(4, 3, "mean"), nn.GATConv(3, 2, 2, allow_zero_in_degree=True)


@case(blocks, first, second)
def sampled_blocks(made, x):
    return second(made[1], first(made[0], x).relu())


@case(typed_graphs)
def relations(g):
    g = g.local_var()
    g.multi_update_all({e: (fn.copy_u("x", "m"), fn.mean("m", "y")) for e in g.etypes}, "sum")
    g.update_all(fn.copy_u("y", "m"), fn.max("m", "z"))
    g["buys"].apply_edges(fn.u_dot_v("z", "z", "score"))
    return g.ndata["z"], g.edges["buys"].data["score"], dgl.mean_nodes(g, "y", ntype="user")


@case(typed_graphs)
def softmax_across_relations(g):
    g = g.local_var()
    g.apply_edges(fn.u_dot_v("x", "x", "score"))
    return list(dgl.ops.edge_softmax(g, g.edata["score"]).values())


@case(batches)
def edges_by_their_ends(g):
    both = dgl.add_reverse_edges(g)
    return g.has_edges_between(*g.edges()[::-1]), both.edge_ids(*both.edges()[::-1])


# Graphs that are made or changed in forward


@case(edge_lists)
def from_edges(src, dst, x):
    return spread(dgl.graph((src, dst), num_nodes=x.shape[0]), x)


@case(edge_lists)
def with_implied_size(src, dst, x):
    loops = torch.arange(x.shape[0], device=x.device)
    return spread(dgl.graph((torch.cat([src, loops]), torch.cat([dst, loops]))), x)


@case(edge_lists)
def from_chosen_edges(src, dst, x):
    near = (x[src] - x[dst]).square().sum(1) < 8
    g = dgl.graph((src[near], dst[near]), num_nodes=x.shape[0])
    g.ndata["x"], g.edata["w"] = x, x[src[near], :1]
    return builtins(g), summary(dgl.add_self_loop(g))


@case(edge_lists)
def typed_from_edges(src, dst, x):
    count = x.shape[0]
    g = dgl.heterograph({("a", "to", "b"): (src, dst)}, {"a": count, "b": count + 1})
    return spread(g, x), spread(dgl.create_block((src, dst), count, count), x)


@case(graphs)
def self_loops(g):
    return summary(dgl.add_self_loop(dgl.remove_self_loop(g)))


@case(batches)
def self_loops_in_batch(g):
    return summary(g.remove_self_loop().add_self_loop(fill_data="sum"))


@case(graphs)
def reverse_edges(g):
    return summary(dgl.add_reverse_edges(g, copy_edata=True)), summary(dgl.reverse(g))


@case(batches)
def reverse_edges_in_batch(g):
    return summary(dgl.add_reverse_edges(g, copy_edata=True))


@case(pairs)
def batched(a, b):
    return summary(dgl.batch([a, b, a]))


@case(graphs)
def with_virtual_node(g):
    count = g.num_nodes()
    g = dgl.add_nodes(g, 1)
    return summary(dgl.add_edges(g, torch.arange(count), torch.zeros(count).long() + count))


@case(batches)
def line_graph(g):
    lines = dgl.line_graph(g, shared=True)
    return *lines.edges(), spread(lines, lines.ndata["w"]), dgl.sum_nodes(lines, "w")


@case(typed_graphs)
def homogeneous(g):
    flat = dgl.to_homogeneous(g, ndata=["x"])
    return spread(flat, flat.ndata["x"]), flat.ndata[dgl.NTYPE], flat.edata[dgl.ETYPE]


nearest, within = nn.KNNGraph(3), nn.RadiusGraph(2.0)


@case(graphs, nearest, within)
def from_points(g):
    x = g.ndata["x"]
    return spread(nearest(x), x), spread(within(x), x)


# Sparse matrices


@case(graphs)
def sparse_product(g):
    a = g.adj()
    return a @ g.ndata["x"], a.T @ g.ndata["x"], g.ndata["x"].T @ a


@case(edge_lists)
def sparse_attention(src, dst, x):
    a = dglsp.spmatrix(torch.stack([src, dst]), shape=(x.shape[0], x.shape[0]))
    weights = (dglsp.sddmm(a, x, x.T) / 2).softmax()
    scale = dglsp.diag((a.sum(1) + 1) ** -0.5)
    return scale @ (weights @ x), a.smax(0)


def matrices():
    return [(g.adj(eweight_name="w"), g.ndata["x"][:, :, None]) for (g,) in graphs()]


@case(matrices)
def sparse_argument(a, x):
    return a @ x


@case(graphs)
def sparse_normalisation(g):
    looped = g.adj() + dglsp.identity((g.num_nodes(), g.num_nodes()), device=g.device)
    scale = dglsp.diag(looped.sum(1)) ** -0.5
    return scale @ looped @ scale @ g.ndata["x"], looped.to_dense()


@case(graphs)
def sparse_times_sparse(g):
    a = dglsp.val_like(g.adj(), g.edata["w"][:, 0])
    products = a @ a.T, a.T @ g.adj(), dglsp.diag(a.sum(1)) @ a, a * a.T
    return [(each.indices(), each.val) for each in products]


@case(graphs)
def sparse_reductions(g):
    a = dglsp.val_like(g.adj(), -g.edata["w"])
    return a.smax(), a.smin(), a.smean(), a.sprod(), a.sprod(1)


@case(graphs)
def both_directions(g):
    return summary(dgl.to_bidirected(g, copy_ndata=True))
