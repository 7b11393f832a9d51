"""Every convolution over its options: first weights, attributes, results, gradients and pickles."""

import io
import itertools
from types import SimpleNamespace

import pytest
import torch
from torch.nn import Linear, Tanh

import dgl
from dgl import nn

NODES, DESTINATIONS, EDGES = 12, 7, 60
BOTH = (False, True)
ANY = {"allow_zero_in_degree": True}
STATISTICS = ["mean", "max", "min", "sum", "std", "var", "moment3", "moment4", "moment5"]
SCALERS = ["identity", "amplification", "attenuation"]


def inputs(kind):
    """A "sparse" graph has nodes without edges. In the others, each has three sources or more."""
    count = DESTINATIONS if kind in ("block", "pair") else NODES
    dst = torch.arange(EDGES) % count
    src = (torch.arange(EDGES) // count * 2 + torch.randint(2, (EDGES,)) + dst + 1) % NODES
    if kind == "sparse":
        src, dst = torch.randint(1, NODES, (EDGES,)), (torch.rand(EDGES) ** 3 * (NODES - 2)).long()
    order = torch.randperm(EDGES)
    ends = src[order], dst[order]
    if kind == "block":
        g = dgl.create_block(ends, NODES, count)
    elif kind == "pair":
        g = dgl.heterograph({("a", "to", "b"): ends}, {"a": NODES, "b": count})
    else:
        g = dgl.graph(ends, num_nodes=NODES, idtype=torch.int32 if kind == "int32" else None)
    if kind == "batch":
        g = dgl.batch([g.subgraph(range(5)), g.subgraph(range(5, NODES))])
    edges = g.num_edges()
    shapes = {
        "src": (NODES, 6),
        "dst": (count, 6),
        "other": (NODES, 6),
        "points": (NODES, 3),
        "f": (edges, 6),
        "w": (edges,),
    }
    leaves = {
        name: (torch.rand(shape).double() + 0.1 - 0.6 * (name != "w")).requires_grad_()
        for name, shape in shapes.items()
    }
    adj = torch.zeros(count, NODES).double().index_put(g.edges()[::-1], leaves["w"], True)
    return SimpleNamespace(
        g=g,
        x=(leaves["src"], leaves["dst"]) if kind == "pair" else leaves["src"],
        column=leaves["w"][:, None],
        adj=adj.detach(),
        atoms=torch.randint(3, (NODES, 1)).double(),
        peaks=[1.5, 1.8][: g.batch_size],
        etypes=torch.randint(4, (edges,)),
        ntypes=torch.randint(2, (NODES,)),
        none=None,
        yes=True,
        leaves=list(leaves.values()),
        **leaves,
    )


CASES = {}


def add(layer, arguments, calls, kinds="graph sparse block pair", fixed=None, **choices):
    """A case for each combination of `choices`. `calls` name the inputs, as in "g x, g x w"."""
    for values in itertools.product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        label = ",".join(f"{k}={getattr(v, '__name__', v)}" for k, v in options.items())

        def make(options=options):
            given = arguments() if callable(arguments) else arguments
            return getattr(nn, layer)(*given, **(fixed or {}), **options)

        CASES[f"{layer}-{len(CASES)}({label:.60})"] = make, calls.split(", "), kinds.split()


def kernels():
    return torch.tensor([0.8, 2.0, 0.5]), torch.rand(3), torch.rand(3)


WHOLE = "graph sparse int32"
RELU = (None, torch.relu)
REDUCERS = ("sum", "mean", "max")
# fmt: off
add("GraphConv", (6,), "g x, g x none w", fixed=ANY, out_feats=(2, 9),
    norm=("both", "left", "right", "none"), bias=BOTH, activation=RELU)
add("GraphConv", (6, 6), "g x", fixed=ANY, weight=(False,))
add("SAGEConv", (6,), "g x, g x w", out_feats=(2, 9), bias=BOTH, activation=RELU,
    aggregator_type=("mean", "gcn", "pool"))
add("SAGEConv", (6, 4, "lstm"), "g x", norm=(None, torch.tanh))
add("GATConv", (6,), "g x, g x w yes", fixed=ANY, out_feats=(2, 4), num_heads=(3,),
    residual=BOTH, bias=BOTH, activation=RELU)
add("GATConv", ((6, 6), 4, 3), "g x", "pair", residual=BOTH, negative_slope=(0.1,))
add("GATv2Conv", (6,), "g x yes", "graph sparse block", fixed=ANY, out_feats=(2, 4),
    num_heads=(3,), residual=BOTH, bias=BOTH, share_weights=BOTH)
add("GATv2Conv", ((6, 6), 4, 3), "g x", "pair", residual=BOTH, activation=RELU)
add("DotGatConv", (6, 4, 3), "g x yes", "graph sparse block", fixed=ANY)
add("DotGatConv", ((6, 6), 4, 3), "g x", "pair")
add("GINConv", lambda: [Linear(6, 4)], "g x, g x w, g x f", aggregator_type=REDUCERS,
    init_eps=(0.3,), learn_eps=BOTH, activation=RELU)
add("GINConv", (), "g x")
add("GINEConv", lambda: [Linear(6, 4)], "g x f", init_eps=(0, 0.3), learn_eps=BOTH)
add("NNConv", lambda: [6, 4, Linear(6, 24)], "g x f", aggregator_type=REDUCERS, residual=BOTH,
    bias=BOTH)
add("NNConv", lambda: [(6, 6), 6, Linear(6, 36)], "g x f", residual=(True,))
add("NNConv", lambda: [6, 70, Linear(6, 420)], "g x f", aggregator_type=REDUCERS)
add("CFConv", (6, 6, 5, 4), "g x f")
add("RelGraphConv", (6, 4, 4), "g x etypes, g x etypes column", "graph sparse block int32",
    regularizer=(None, "basis", "bdd"), num_bases=(2,), bias=BOTH, self_loop=BOTH,
    layer_norm=BOTH, activation=(torch.tanh,))
add("RelGraphConv", (6, 4, 4, "basis"), "g x etypes", "graph")
add("HGTConv", (6,), "g x ntypes etypes", "graph sparse block", fixed={"dropout": 0.0},
    head_size=(2, 4), num_heads=(1, 3), num_ntypes=(2,), num_etypes=(5,), use_norm=BOTH)
add("APPNPConv", (), "g x, g x w", WHOLE, k=(0, 3), alpha=(0.2,))
add("SGConv", (6,), "g x, g x w", WHOLE, ANY, out_feats=(2, 9), k=(1, 3), bias=BOTH,
    norm=(None, torch.tanh))
add("SGConv", (6, 2), "g x", "graph", cached=(True,))
add("TAGConv", (6,), "g x, g x w", WHOLE, out_feats=(2, 9), k=(0, 3), bias=BOTH, activation=RELU)
add("ChebConv", (6, 4), "g x, g x peaks", "graph sparse batch", k=(1, 2, 4), bias=BOTH,
    activation=RELU)
add("GCN2Conv", (6, 2), "g x other, g x other w", WHOLE, ANY, alpha=(0.3,), lambda_=(0.5,),
    project_initial_features=BOTH, bias=BOTH, activation=RELU)
add("EdgeWeightNorm", (), "g w", norm=("both", "right", "none"), eps=(0.0, 0.5))
add("AGNNConv", (1.5,), "g x", fixed=ANY, learn_beta=BOTH)
add("AtomicConv", kernels, "g atoms column, g x column", WHOLE)
add("AtomicConv", lambda: [*kernels(), torch.tensor([0.0, 2.0])], "g atoms column", WHOLE)
add("DenseGraphConv", (6,), "adj src", out_feats=(2, 9), norm=("both", "right", "none"),
    bias=BOTH, activation=RELU)
add("DenseSAGEConv", (6, 4), "adj x", "graph sparse pair", bias=BOTH, activation=RELU,
    norm=(None, torch.tanh))
add("DenseChebConv", (6, 4), "adj x peak", "graph sparse", k=(1, 2, 4), bias=BOTH)
add("EdgeConv", (6, 4), "g x", fixed=ANY, batch_norm=BOTH)
add("EGATConv", (), "g x f, g x f w yes", "graph pair", in_node_feats=(6, (6, 6)),
    in_edge_feats=(6,), out_node_feats=(4,), out_edge_feats=(5,), num_heads=(3,))
add("EdgeGATConv", (6, 6), "g x f yes", fixed=ANY, out_feats=(2, 4), num_heads=(3,),
    residual=BOTH, bias=BOTH, activation=RELU)
add("EdgeGATConv", ((6, 6), 6, 4, 3), "g x f", "pair")
add("EGNNConv", (6, 5, 4), "g x points", "batch")
add("EGNNConv", (6, 5, 4, 6), "g x points f", "batch")
add("GMMConv", (6,), "g x f", fixed=ANY, out_feats=(4, 6), dim=(6,), n_kernels=(3,),
    aggregator_type=REDUCERS, residual=BOTH, bias=BOTH)
add("GatedGCNConv", (6, 6), "g x f", WHOLE, output_feats=(4, 6), batch_norm=BOTH, residual=BOTH,
    activation=RELU)
add("GatedGraphConv", (6,), "g x etypes", WHOLE, out_feats=(6, 8), n_steps=(1, 3),
    n_etypes=(5,), bias=BOTH)
add("GatedGraphConv", (6, 8, 2, 1), "g x", WHOLE)
add("GroupRevRes", lambda: [nn.SAGEConv(3, 3, "mean", activation=Tanh())], "g copy", WHOLE)
add("GroupRevRes", lambda: [nn.GINEConv(Linear(2, 2)), 3], "g copy f", WHOLE)
for size, f in ((0, "none"), (6, "f")):
    add("PNAConv", (6,), f"g x {f}", "graph", out_size=(4, 6), aggregators=(STATISTICS,),
        scalers=(SCALERS,), delta=(2.5,), num_towers=(1, 2), edge_feat_size=(size,), residual=BOTH)
    add("DGNConv", (6, 6, ["dir1-av", "dir2-dx", "dir3-av", "max"], SCALERS, 2.5),
        f"g x {f} points", "graph sparse batch", num_towers=(1, 2), edge_feat_size=(size,))
add("PNAConv", (6, 4, STATISTICS[:4], SCALERS, 2.5), "g x", "sparse batch")
add("TWIRLSConv", (6, 4, 5, 4), "g x", "graph", num_mlp_before=(0, 1, 2), num_mlp_after=(1, 2),
    norm=("none", "batch", "layer"), precond=BOTH, attention=BOTH)
add("TWIRLSConv", (6, 4, 4, 4), "g x", "graph", num_mlp_after=(0, 1), alp=(0.3,), lam=(0.7,),
    attention=BOTH, attn_bef=BOTH, use_eta=BOTH, p=(0.5,))
add("TWIRLSUnfoldingAndAttention", (6, 0, 0.5, 3), "g x", WHOLE, attn_aft=(-1, 0, 2), tau=(0.6,),
    T=(-1, 1.0), init_att=BOTH)
# fmt: on

every_case = pytest.mark.parametrize("name", CASES)


def run(layer, call, given):
    # DGL's GroupRevRes frees its input.
    special = {"copy": lambda: given.src.clone(), "peak": lambda: 1.7}
    # Some of DGL's layers make constants in the default type, and refuse features of another.
    torch.set_default_dtype(torch.float64)
    try:
        return layer(*(special[n]() if n in special else getattr(given, n) for n in call.split()))
    finally:
        torch.set_default_dtype(torch.float32)


def settings(layer):
    """The names of what each submodule holds, with the values of the simple ones."""
    common = vars(torch.nn.Module()).keys() - {"training"}
    return {
        f"{path}.{key}": value if isinstance(value, int | float | str) else None
        for path, module in layer.named_modules()
        if not type(module).__module__.startswith("torch")
        for key, value in {**vars(module), **module._parameters, **module._buffers}.items()
        if key not in common
    }


@every_case
def test_a_seed_gives_the_same_layer(name, original):
    layer = CASES[name][0]()
    original.agrees([list(layer.state_dict()), layer.state_dict(), torch.rand(1)])
    original.agrees([(key, p.requires_grad) for key, p in layer.named_parameters()])
    theirs, ours = original.take(settings(layer)), settings(layer)
    assert {key: ours.get(key, "missing") for key in theirs} == theirs
    if original.take(hasattr(layer, "reset_parameters")):
        layer.reset_parameters()
        original.agrees(layer.state_dict())


@every_case
def test_results_and_gradients(name, original):
    make, calls, kinds = CASES[name]
    for call, kind in itertools.product(calls, kinds):
        layer = make().double()
        with torch.no_grad():
            for parameter in layer.parameters():
                parameter += 0.2 * torch.randn_like(parameter) * parameter.requires_grad
        given = inputs(kind)
        out = run(original.weights(layer), call, given)
        if name.startswith("GroupRevRes"):  # DGL's refuses torch.autograd.grad.
            original.agrees(out)
            out.backward(out.detach().cos())
            original.agrees([x.grad for x in (given.src, *layer.parameters())])
        else:  # DGL computes some factors in float32.
            original.agrees_with_gradients(out, layer, *given.leaves, rtol=1e-5, atol=1e-5)


@every_case
def test_a_pickled_layer_runs(name, original):
    make, calls, kinds = CASES[name]
    file = io.BytesIO()
    torch.save(make().double().eval(), file)
    saved = original.take(torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8))
    layer = torch.load(io.BytesIO(saved.numpy().tobytes()), weights_only=False)
    original.agrees(run(layer, calls[-1], inputs(kinds[0])), rtol=1e-5, atol=1e-5)
    assert repr(layer)


def is_graph(value):
    """Torch's pytree opens a graph of ours, but not one of DGL's."""
    return isinstance(value, dgl.DGLGraph)


@every_case
def test_submodules_see_the_same_tensors(name, original):
    make, calls, kinds = CASES[name]
    for kind in kinds:
        layer, seen = original.weights(make().double()), {}

        def note(path, arguments, seen=seen):
            leaves = torch.utils._pytree.tree_leaves(arguments, is_leaf=is_graph)
            # DGL's GroupRevRes frees its input.
            seen.setdefault(path, []).append([x.clone() for x in leaves if torch.is_tensor(x)])

        for path, module in list(layer.named_modules())[1:]:
            module.register_forward_pre_hook(lambda _, given, path=path: note(path, given))
        run(layer, calls[-1], inputs(kind))
        if getattr(layer, "cacheable", False):  # DGL does not call this MLP, which has no layers.
            seen.pop("mlp_bef", None)
        original.agrees(seen, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("GINEConv", "message"),
        ("RelGraphConv", "message"),
        ("HGTConv", "message"),
        ("EGNNConv", "message"),
        ("PNAConv", "message"),
        ("PNAConv", "reduce_func"),
        ("DGNConv", "message"),
        ("DGNConv", "reduce_func"),
        ("SAGEConv", "_lstm_reducer"),
    ],
)
def test_overridden_methods_return_the_same_fields(name, method, original):
    make, calls, kinds = [case for key, case in CASES.items() if key.startswith(f"{name}-")][-1]
    layer = original.weights(make().double())
    owner = layer.towers[0] if hasattr(layer, "towers") else layer
    inherited, results = getattr(owner, method), []

    def changed(batch):
        results.append(inherited(batch))
        return {key: value.tanh() for key, value in results[-1].items()}

    setattr(owner, method, changed)
    original.agrees([run(layer, calls[-1], inputs(kinds[0])), results], rtol=1e-5, atol=1e-5)
