"""Every layer, with an example and the arguments on which its exported form is tried."""

import dataclasses
import functools

import torch

import conv_cases
import dgl
import module_cases
from dgl import nn
from export_routes import Call

# (nodes, edges). The first is the example. The others have isolated nodes, or no edges at all.
SIZES = [(9, 31), (23, 40), (5, 0), (1, 1)]
BATCHES = [(3, 5, 2), (7, 1, 11, 4, 2), (1,)]


def conv_arguments(names, nodes, edges):
    src, dst = torch.randint(nodes, (2, edges))
    made = {
        "g": dgl.graph((src, dst), num_nodes=nodes),
        **{name: torch.randn(nodes, 6) for name in ("x", "x0", "p")},
        "f": torch.randn(edges, 6),
        "w": torch.rand(edges) + 0.1,
        "column": torch.rand(edges, 1) + 0.1,
        "etypes": torch.randint(3, (edges,)),
        "ntypes": torch.randint(2, (nodes,)),
        "atoms": torch.randint(3, (nodes, 1)),
        "adj": torch.rand(9, 9),
        "none": None,
        "peak": [1.5],
    }
    if "adj" in names:
        made["x"] = torch.randn(9, 6)
    return tuple(made[name] for name in names.split())


def _conv(case):
    layer = case.randomised().float()
    return Call(layer), *(conv_arguments(case.arguments, *sizes) for sizes in SIZES)


def _module(make, inputs):
    layer = make()
    # Layers on padded batches vary in their first dimension alone.
    is_padded = getattr(inputs(BATCHES[0])[0], "ndim", 0) >= 3 or "degree" in inputs.__name__
    batches = [(3, 5, 2), (5, 1, 4, 4, 2)] if is_padded else BATCHES
    if inputs is module_cases.degrees:  # Its first dimension is the two directions.
        batches = [(3, 5, 2), (5, 1, 4)]
    return Call(layer), *map(inputs, batches)


def _typed_graph(users, items, edges):
    def ends(first, second):
        return torch.randint(first, (edges,)), torch.randint(second, (edges,))

    bought = ends(users, items)
    relations = {
        ("user", "buys", "item"): bought,
        ("item", "sold", "user"): bought[::-1],
        ("user", "knows", "user"): tuple(ids[1:] for ids in ends(users, users)),
    }
    g = dgl.heterograph(relations, {"user": users, "item": items})
    return g, {"item": torch.randn(items, 4), "user": torch.randn(users, 4)}


TYPED_SIZES = [(5, 7, 12), (11, 3, 20), (2, 2, 0)]


def _hetero_conv(aggregate):
    layers = {
        "buys": nn.SAGEConv(4, 3, "mean"),
        "sold": nn.GraphConv(4, 3, allow_zero_in_degree=True),
        "knows": nn.SAGEConv(4, 3, "pool"),
    }
    layer = nn.HeteroGraphConv(layers, aggregate)
    return layer, *(_typed_graph(*sizes) for sizes in TYPED_SIZES)


def _by_type(layer, inputs):
    return Call(layer), *(inputs(rows) for rows in (7, 12, 0))


CASES = {
    **{
        name: functools.partial(_conv, case)
        for name, case in (conv_cases.CORE_CASES | conv_cases.CASES).items()
    },
    **{
        name: functools.partial(_module, *case)
        for name, case in module_cases.CASES.items()
        if case[1] is not module_cases.nothing
    },
    **{f"hetero-{how}": functools.partial(_hetero_conv, how) for how in ("sum", "max", "stack")},
    "dense-cheb": lambda: _conv(
        dataclasses.replace(conv_cases.CASES["dense-cheb"], arguments="adj x peak")
    ),
    "LightGCN": lambda: (
        Call(nn.LightGCN(9, 4, 2)),
        *((dgl.rand_graph(9, edges),) for edges in (31, 12, 0)),
    ),
    "HeteroLinear": lambda: _by_type(
        nn.HeteroLinear({"a": 4}, 3), lambda n: ({"a": torch.randn(n, 4)},)
    ),
    "HeteroEmbedding": lambda: _by_type(
        nn.HeteroEmbedding({"a": 4}, 3), lambda n: ({"a": torch.randint(4, (n,))},)
    ),
    "TypedLinear": lambda: _by_type(
        nn.TypedLinear(4, 3, 9), lambda n: (torch.randn(n, 4), torch.randint(9, (n,)))
    ),
}
