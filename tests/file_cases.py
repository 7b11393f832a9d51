"""What the fixtures in io/fixtures hold, in calls that every DGL from 0.5 and Edgewise accept.

Running this file under a release of either writes that release's fixtures. They are never written
again, since they stand for what users have stored.
"""

import pickle
from pathlib import Path

import torch

import dgl

FIXTURES = Path(__file__).parent / "io" / "fixtures"


def simple():
    g = dgl.graph(([2, 0, 3, 0], [1, 3, 0, 1]), num_nodes=5)
    g.ndata["x"] = torch.arange(10.0).view(5, 2)
    g.edata["w"] = torch.tensor([7, 8, 9, 10])
    return g


def typed():
    """Each node type has its own size, and one relation has no edge."""
    edges = {
        ("user", "buys", "item"): ([2, 0, 0], [0, 1, 0]),
        ("user", "knows", "user"): ([1], [2]),
        ("marque é", "makes", "item"): ([], []),
    }
    g = dgl.heterograph(edges, {"user": 3, "item": 2, "marque é": 4}, idtype=torch.int32)
    g.nodes["item"].data["price"] = torch.tensor([1.5, 2.5], dtype=torch.float64)
    g.edges["buys"].data["stars"] = torch.tensor([[1], [2], [3]], dtype=torch.int16)
    return g


def saved_graphs():
    empty = dgl.graph(([], []))
    return [simple(), typed(), typed().formats("csr"), typed().formats("csc"), empty]


def tensors():
    return {"y": torch.tensor([[1.0], [0.0]]), "scale": torch.tensor(3), "none": torch.zeros(0, 2)}


def beyond_dgl_files():
    """Graphs that DGL can pickle, but whose dtypes, sides or sizes its files would lose."""
    masked = simple()
    masked.ndata["mask"] = torch.tensor([True, False, False, True, True])
    return [masked, dgl.to_block(simple(), torch.tensor([3, 1, 0])), dgl.batch([typed(), typed()])]


def pickled_graphs():
    named = simple()
    named.title = "mine"
    lazy = dgl.edge_subgraph(simple(), torch.tensor([3, 1]))
    return [named, typed(), typed().formats("csr"), lazy, *beyond_dgl_files()]


def model():
    from dgl.nn import GATConv, GraphConv, SAGEConv

    layers = [
        GraphConv(2, 3, activation=torch.nn.functional.relu, allow_zero_in_degree=True),
        SAGEConv(3, 3, "pool"),
        GATConv(3, 2, 2, residual=True, allow_zero_in_degree=True),
    ]
    return torch.nn.ModuleList(layers)


def output(layers, g):
    h = g.ndata["x"]
    for layer in layers:
        h = layer(g, h)
    return h.detach()


def describe(g):
    """All that must survive, in a form that `==` compares."""

    def features(data):
        return {
            name: (str(value.dtype), value.shape, value.tolist()) for name, value in data.items()
        }

    sides = [(g.srctypes, g.srcnodes, g.num_src_nodes), (g.dsttypes, g.dstnodes, g.num_dst_nodes)]
    nodes = [(t, count(t), features(view[t].data)) for names, view, count in sides for t in names]
    edges = [
        (t, torch.stack(g.edges(etype=t)).tolist(), features(g.edges[t].data))
        for t in g.canonical_etypes
    ]
    sizes = [g.batch_num_nodes(t).tolist() for t in g.ntypes]
    sizes += [g.batch_num_edges(t).tolist() for t in g.canonical_etypes]
    return g.is_block, str(g.idtype), g.ntypes, nodes, edges, sizes


def write_first_version(release):
    g = dgl.DGLGraph()
    g.add_nodes(5, {"x": torch.arange(10.0).view(5, 2)})
    g.add_edges([2, 0, 3, 0], [1, 3, 0, 1], {"w": torch.tensor([7, 8, 9, 10])})
    lone = dgl.DGLGraph()
    lone.add_nodes(2)
    labels = {"y": tensors()["y"]}
    dgl.data.utils.save_graphs(str(FIXTURES / f"{release}.graphs"), [g, lone], labels)


def write_fixtures(release):
    is_ours = release.startswith("edgewise")
    graphs = saved_graphs() + (beyond_dgl_files() if is_ours else [])
    dgl.save_graphs(str(FIXTURES / f"{release}.graphs"), graphs, tensors())
    dgl.data.utils.save_tensors(str(FIXTURES / f"{release}.tensors"), tensors())
    (FIXTURES / f"{release}.pickle").write_bytes(pickle.dumps(pickled_graphs(), 4))
    if is_ours or release >= "dgl-1.1":
        path = str(FIXTURES / f"{release}.formats")
        dgl.save_graphs(path, typed(), formats=["coo", "csr", "csc"])
        layers, g = model(), simple()
        saved = {"model": layers, "graph": g, "ndata": g.ndata, "output": output(layers, g)}
        torch.save(saved, FIXTURES / f"{release}.pt")


if __name__ == "__main__":
    import dgl.data.utils

    if "edgewise" in dgl.__version__:
        import edgewise

        write_fixtures(f"edgewise-{edgewise.__version__[:3]}")
    elif dgl.__version__ < "0.5":
        write_first_version(f"dgl-{dgl.__version__[:3]}")
    else:
        write_fixtures(f"dgl-{dgl.__version__[:3]}")
