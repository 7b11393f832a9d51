"""A small force field on periodic structures, which the tests of exporting share."""

import subprocess

import torch

import dgl

CUTOFF = 3.0


class ForceField(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(10, 4)
        self.filter = torch.nn.Linear(1, 4)

    def forward(self, numbers, positions, cell):
        positions, cell = positions.detach().requires_grad_(), cell.detach().requires_grad_()
        g, lengths = dgl.radius_graph(positions, CUTOFF, get_distances=True, cell=cell)
        # As in matgl, the number of rows here is known only when the program runs.
        depth = torch.repeat_interleave(cell[None, 0], g.batch_num_nodes(), 0) * positions
        weights = self.filter(lengths).tanh() * (CUTOFF - lengths)
        energy = dgl.ops.u_mul_e_sum(g, self.embedding(numbers), weights).sin().sum()
        energy = energy + depth.mean()
        by_positions, by_cell = torch.autograd.grad(energy, [positions, cell])
        virial = positions.T @ by_positions + cell.T @ by_cell
        return {"energy": energy, "forces": -by_positions, "virial": virial}


def structure(atoms, volume=8):
    """Atomic numbers, positions and a triclinic cell, with this volume for each atom."""
    cell = (torch.eye(3) + torch.rand(3, 3) / 4) * (atoms * volume) ** (1 / 3)
    return torch.randint(10, (atoms,)), torch.rand(atoms, 3) @ cell, cell


def described(numbers, positions, cell):
    """A structure as examples/cpp/forces.cpp reads it."""
    rows = [*cell.tolist(), *torch.column_stack([numbers, positions]).tolist()]
    return "\n".join(" ".join(map(str, row)) for row in rows)


def results_of(program, package, given, like):
    """What that program prints for a structure, as tensors of the shapes in `like`."""
    printed = subprocess.check_output([program, package], input=described(*given), text=True)
    lines = [line.split() for line in printed.splitlines()]
    return {
        name: torch.tensor([float(x) for key, *row in lines if key == name for x in row]).view_as(t)
        for name, t in like.items()
    }
