"""The latency of one request by each route of docs/serving.md, beside eager mode and PyG.

    python benchmarks/serving.py [ROUTE ...]

The model is a GCN of two layers and 64 features. It is exported once, on another graph than it
serves. Each figure is the best of several rounds, in which the routes take turns.
The control has the same linear maps and no graph, so its routes differ by torch's own costs alone.
Exits 1 when a route that should be no slower than eager mode is.
"""

import argparse
import io
import sys
import tempfile
import time
import warnings

import torch

import dgl

WIDTH = 64
SIZES = {"50 nodes": (50, 200), "1M edges": (100_000, 900_000)}  # and a loop at each node
# These store a message for each edge.
WITHOUT_TARGET = {"eager", "plain", "onnx", "pyg"}
NOISE = 1.03


class OnGraph(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (dgl.nn.GraphConv(WIDTH, WIDTH) for _ in range(2))

    def forward(self, g, x):
        return self.second(g, self.first(g, x).relu())


class FromEdges(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, src, dst):
        return self.model(dgl.graph((src, dst), num_nodes=x.shape[0]), x)


class Control(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (torch.nn.Linear(WIDTH, WIDTH) for _ in range(2))

    def forward(self, x, src, dst):
        return self.second(self.first(x).relu())


def request(nodes, edges):
    ends = torch.cat([torch.randint(nodes, (2, edges)), torch.arange(nodes).expand(2, -1)], 1)
    return torch.randn(nodes, WIDTH), ends[0].clone(), ends[1].clone()


def program_of(model, example):
    return torch.export.export(model, example, dynamic_shapes=dgl.export.dynamic_shapes(*example))


def unchecked(model, example):
    module = program_of(model, example).module(check_guards=False)
    module.validate_inputs = False
    return module


def ahead_of_time(model, example):
    with tempfile.TemporaryDirectory() as folder:
        program, path = program_of(model, example), f"{folder}/model.pt2"
        torch._inductor.aoti_compile_and_package(program, package_path=path)
        return torch._inductor.aoti_load_package(path)


def in_onnxruntime(model, example):
    import onnxruntime

    file, names = io.BytesIO(), ["x", "src", "dst"]
    axes = {name: [0] for name in names}
    torch.onnx.export(model, example, file, input_names=names, dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(file.getvalue(), options)

    def run(*args):
        feed = {name: tensor.numpy() for name, tensor in zip(names, args, strict=True)}
        return torch.from_numpy(session.run(None, feed)[0])

    return run


def in_pyg(model, example):
    from torch_geometric.nn import GCNConv

    first, second = (GCNConv(WIDTH, WIDTH, add_self_loops=False) for _ in range(2))

    def run(x, src, dst):
        edges = torch.stack([src, dst])
        return second(first(x, edges).relu(), edges)

    return run


ROUTES = {
    "eager": lambda model, example: model,
    "compile": lambda model, example: torch.compile(model, fullgraph=True, dynamic=True),
    "export": lambda model, example: program_of(model, example).module(),
    "unchecked": unchecked,
    "aoti": ahead_of_time,
    "jit": lambda model, example: torch.jit.trace(model, example),
    "plain": lambda model, example: dgl.export.to_plain(program_of(model, example)).module(),
    "onnx": in_onnxruntime,
    "pyg": in_pyg,
}


def latencies(rows, repeats, seconds):
    """For each row of (runs, arguments), the least time of a call of each run, in seconds."""
    for runs, args in rows.values():
        want = runs["eager"](*args)
        for name in runs.keys() - {"pyg"}:  # which has other weights and another normalisation
            torch.testing.assert_close(runs[name](*args), want, atol=1e-4, rtol=1e-4)
    best = {title: dict.fromkeys(runs, float("inf")) for title, (runs, _) in rows.items()}
    end, rounds = time.perf_counter() + seconds, 0
    while (rounds := rounds + 1) <= 3 or time.perf_counter() < end:
        for title, (runs, args) in rows.items():
            for name, run in runs.items():
                start = time.perf_counter()
                for _ in range(repeats):
                    run(*args)
                best[title][name] = min(best[title][name], (time.perf_counter() - start) / repeats)
    return best


def report(title, times):
    """Prints a row, and says whether all of it meets the target."""
    print(f"{title}: " + ", ".join(f"{name} {1e3 * t:.3g} ms" for name, t in times.items()))
    return all(times[name] <= NOISE * times["eager"] for name in times.keys() - WITHOUT_TARGET)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", help=f"some of {', '.join(ROUTES)}")
    names = dict.fromkeys(["eager", *(parser.parse_args().routes or ROUTES)])
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    model, (x, src, dst) = OnGraph().eval(), request(20, 70)
    from_edges = {name: ROUTES[name](FromEdges(model).eval(), (x, src, dst)) for name in names}
    on_graph = {
        name: ROUTES[name](model, (dgl.graph((src, dst)), x))
        for name in names
        if name in ("eager", "export", "unchecked")
    }
    control = Control().eval()
    controls = {
        name: ROUTES[name](control, (x, src, dst))
        for name in names
        if name == "eager" or name not in WITHOUT_TARGET
    }
    met = []
    for size, (nodes, edges) in SIZES.items():
        x, src, dst = args = request(nodes, edges)
        torch.compiler.reset()  # It tunes a program to the size of the first call.
        rows = {
            "new edges": (from_edges, args),
            "kept graph": (on_graph, (dgl.graph((src, dst)), x)),
        }
        if is_small := nodes < 1000:
            rows["control"] = controls, args
        for title, times in latencies(rows, *((20, 6) if is_small else (1, 12))).items():
            met.append(report(f"{size}, {title}", times) or title == "control")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    with torch.no_grad():
        main()
