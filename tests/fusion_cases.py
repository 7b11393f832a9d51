"""What the tests of fusion share: graphs with awkward nodes, and a comparison with fusion off."""

import contextlib

import torch

import dgl
import edgewise
from edgewise._kernels import linear
from edgewise.fusion import lookups, switch

NODES, EDGES = 9, 40
# An older torch does not say whose hooks are active.
FUSES_IN_CHECKPOINTS = hasattr(torch._C._autograd, "_top_saved_tensors_default_hooks")


@contextlib.contextmanager
def unfused():
    edgewise.fusion.set_enabled(False)
    try:
        yield
    finally:
        edgewise.fusion.set_enabled(True)


def small_graph(seed=0, kind="graph", device="cpu"):
    """The last node of each side has no edges, and the first sends but receives nothing."""
    generator = torch.Generator().manual_seed(seed)
    src = torch.randint(NODES - 1, (EDGES,), generator=generator)
    dst = torch.randint(1, NODES - 1, (EDGES,), generator=generator)
    if kind == "block":
        g = dgl.create_block((src, dst), NODES + 2, NODES)
    elif kind == "bipartite":
        g = dgl.heterograph({("a", "r", "b"): (src.int(), dst.int())}, {"a": NODES + 3, "b": NODES})
    elif kind == "connected":
        g = dgl.add_self_loop(dgl.graph((src, dst), num_nodes=NODES))
    else:
        g = dgl.graph((src, dst), num_nodes=NODES)
    return g.to(device)


def drawn(*shape, seed=0, device="cpu", dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=dtype).to(device).requires_grad_()


def with_derivatives(outputs, inputs):
    """The outputs, the gradients of a loss on them, and those of a loss on these gradients."""
    found = [[each.detach() for each in outputs]]
    for order in (1, 2):
        terms = [each.asinh().sum() for each in outputs if each is not None and each.requires_grad]
        if not terms:
            break
        # A backward that makes no graph takes other routes, so the first order is found both ways.
        grads = torch.autograd.grad(sum(terms), inputs, retain_graph=True, allow_unused=True)
        found.append(_dense(grads, inputs))
        if order == 1:
            outputs = torch.autograd.grad(sum(terms), inputs, create_graph=True, allow_unused=True)
            found.append(_dense(outputs, inputs))
    return found + [[torch.zeros_like(x) for x in inputs]] * (4 - len(found))


def _dense(grads, inputs):
    pairs = zip(grads, inputs, strict=True)
    return [torch.zeros_like(x) if grad is None else grad.detach() for grad, x in pairs]


def assert_same_unfused(program, **tolerance):
    """Runs `program()` with and without fusion. Gives the trace of the first."""
    switch.differentiated_twice.clear()
    torch.manual_seed(0)
    with edgewise.trace() as trace:
        found = program(), torch.rand(1)
    torch.manual_seed(0)
    with unfused():
        expected = program(), torch.rand(1)
    torch.testing.assert_close(found, expected, equal_nan=True, **tolerance)
    return trace


def outcomes(trace):
    return {note.outcome for note in trace.fusion}


def lower_thresholds(monkeypatch, has_tiles):
    """No graph is too small to fuse. With tiles, rows of 4 numbers go 6 edges at a time."""
    monkeypatch.setattr(switch, "differentiated_twice", set())
    if has_tiles:
        monkeypatch.setattr(switch, "LEAST_TILED_ELEMENTS", 150)
        monkeypatch.setattr(switch, "TILE_ELEMENTS", 24 // torch.get_num_threads())
        monkeypatch.setattr(switch, "LEAST_TILED_ELEMENTS_ON_GPU", 150)
        monkeypatch.setattr(switch, "TILE_ELEMENTS_ON_GPU", 24)
        monkeypatch.setattr(switch, "STORED_SHARE_OF_GPU", 0)
        monkeypatch.setattr(linear, "_LEAST_ROWS", 0)
        monkeypatch.setattr(linear, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(switch, "LEAST_ELEMENTS", 0)
    monkeypatch.setattr(switch, "LEAST_FOLLOWED_ELEMENTS", 1)
    monkeypatch.setattr(switch, "GPU_BYTES_FOR_A_CPU", 1 << 62)
    monkeypatch.setattr(switch, "FEW_DEGREES", 0)
    monkeypatch.setattr(switch, "LEAST_EDGES_PER_NODE", 0)
    monkeypatch.setattr(switch, "LEAST_MAILBOX_EDGES", 0)
    monkeypatch.setattr(switch, "LEAST_EDGES_TO_CATCH", 0)
    monkeypatch.setattr(lookups, "_LEAST_MATRIX_SIZE", 0)
    monkeypatch.setattr(switch, "LEAST_EDGES_FOR_LOOKUPS", 1)
