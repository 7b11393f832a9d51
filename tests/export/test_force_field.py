"""Models that take derivatives in `forward`, exported as one program."""

import pytest
import torch
from torch.testing import assert_close

import dgl
from compilers import jit_script
from force_field_cases import ForceField, structure

pytestmark = pytest.mark.skipif(torch.__version__ < (2, 8), reason="force_field needs torch 2.8")


class Forces(torch.nn.Module):
    """The forces of an energy that is a function of the edges' lengths."""

    def __init__(self, energy):
        super().__init__()
        self.energy = energy
        self.register_buffer("scale", torch.tensor(1.5))

    def forward(self, x):
        x = x.detach().requires_grad_()
        lengths = dgl.radius_graph(x, 1.0, get_distances=True)[1][:, 0]
        return -torch.autograd.grad(self.energy(lengths, x) * self.scale.item(), x)[0]


def test_a_saved_program_serves_structures_of_any_size(tmp_path):
    model = ForceField().eval()
    torch.export.save(dgl.export.force_field(model, *structure(3)), tmp_path / "model.pt2")
    program = torch.export.load(tmp_path / "model.pt2").module()
    for given in (structure(17), structure(1), structure(2, volume=10_000)):
        with torch.inference_mode():
            got = program(*given)
        assert_close(got, model(*given))
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


def test_a_graph_may_be_an_argument():
    class OnGraph(torch.nn.Module):
        def forward(self, g):
            x = g.ndata["x"].detach().requires_grad_()
            g.edata["e"] = dgl.ops.u_sub_v(g, x, x).square().sum(1).cos()
            energies = dgl.sum_edges(g, "e")
            return energies, torch.autograd.grad(energies.sum(), x)[0]

    def batch(*sizes):
        g = dgl.batch([dgl.rand_graph(size, 2 * size) for size in sizes])
        g.ndata["x"] = torch.randn(sum(sizes), 3)
        return g

    program, g = dgl.export.force_field(OnGraph(), batch(4, 5)).module(), batch(7, 3, 9)
    assert_close(program(g.local_var()), OnGraph()(g))


@jit_script
def padded(lengths: torch.Tensor) -> torch.Tensor:
    return torch.ones(lengths.shape[0]) + lengths


def test_scripts_and_pythons_sum_follow_the_number_of_edges():
    model, x = Forces(lambda lengths, _: sum(padded(lengths).square())), torch.rand(12, 3)
    assert_close(dgl.export.force_field(model, torch.rand(5, 3) / 2).module()(x), model(x))
    assert sum.__module__ == "builtins"


def test_branches_are_named_and_checked():
    def energy(lengths, x):
        if (lengths < 0.01).any():
            return lengths.sum()
        if x.shape[0] > 20:
            return lengths.exp().sum()
        return lengths.square().sum()

    model, line = Forces(energy), torch.arange(30.0).unsqueeze(1) / 3
    if torch.__version__ < (2, 12):  # which would take the example's branch unchecked
        with pytest.raises(dgl.DGLError, match=r"(?s)cannot check.*lengths < 0.01"):
            dgl.export.force_field(model, line[:5])
        return
    with pytest.warns(dgl.DGLWarning, match=r"(?s)lengths < 0.01.*x.shape\[0\] > 20"):
        program = dgl.export.force_field(model, line[:5]).module()
    assert_close(program(line[:9]), model(line[:9]))
    for other in (line, line[:9] / 100):
        with pytest.raises((RuntimeError, AssertionError), match=r"<= 20|assertion failed"):
            program(other)


@pytest.mark.parametrize(
    "energy",
    [
        lambda lengths, x: lengths.sum() / len(x),
        lambda lengths, x: lengths.sum() / len(lengths),
    ],
)
def test_a_program_for_one_size_is_refused(energy):
    with pytest.raises(dgl.DGLError, match=r"(?s)example's size.*/ len\("):
        dgl.export.force_field(Forces(energy), torch.rand(5, 3) / 2)


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(dgl.DGLError, match="Module"):
        dgl.export.force_field(torch.sin, torch.rand(2))
    with pytest.raises(dgl.DGLError, match="tensors and graphs"):
        dgl.export.force_field(ForceField(), 3)
    with pytest.raises(dgl.DGLError, match="result of"):
        dgl.export.save_package(ForceField(), tmp_path / "model.pt2")
    program = torch.export.export(torch.nn.Identity(), (torch.rand(2, 3).T,))
    with pytest.raises(dgl.DGLError, match=r"\.pt2 file"):
        dgl.export.save_package(program, tmp_path / "model.so")
    with pytest.raises(dgl.DGLError, match="contiguous"):
        dgl.export.save_package(program, tmp_path / "model.pt2")
    assert not list(tmp_path.iterdir())
