"""Compiles a matgl potential, unchanged, into one program for energy, forces and stress.

    python examples/export_matgl.py MODEL_FOLDER model.pt2
    build/example/forces model.pt2 < structure.txt        # examples/cpp/forces.cpp

It takes the TensorNet, SO3Net, M3GNet and CHGNet of matgl 1.3, as `Potential.save` stored them.
"""

import argparse

import matgl
import torch
from matgl.graph.compute import compute_pair_vector_and_distance
from pymatgen.core import Element
from torch import Tensor

import dgl


class Calculator(torch.nn.Module):
    """Does in torch what matgl does in pymatgen and numpy before it calls a potential."""

    def __init__(self, potential: torch.nn.Module) -> None:
        super().__init__()
        self.potential = potential
        elements = potential.model.element_types
        # An element that the model does not know gets a type that is out of range.
        types = torch.full((119,), len(elements))
        types[[Element(symbol).Z for symbol in elements]] = torch.arange(len(elements))
        self.register_buffer("types", types)

    def forward(self, numbers: Tensor, positions: Tensor, cell: Tensor) -> dict[str, Tensor]:
        model = self.potential.model
        g = dgl.radius_graph(positions, model.cutoff, cell=cell)
        g.edata["pbc_offset"] = g.edata.pop("shift")
        g.ndata["node_type"] = self.types.index_select(0, numbers)
        g.ndata["frac_coords"] = positions @ cell.inverse()
        angles = None
        if isinstance(model, matgl.models.M3GNet):
            angles = m3gnet_angles(short_bonds(g, cell, model.threebody_cutoff))
        elif isinstance(model, matgl.models.CHGNet) and model.use_bond_graph:
            angles = chgnet_angles(short_bonds(g, cell, model.three_body_cutoff))
        energy, forces, stress, *_ = self.potential(g, cell.unsqueeze(0), None, angles)
        return {"energy": energy, "forces": forces, "stress": stress}


def short_bonds(g: dgl.DGLGraph, cell: Tensor, cutoff: float) -> dgl.DGLGraph:
    """The bonds within `cutoff`, measured with the rounding that the potential will have."""
    g = g.local_var()
    g.ndata["pos"] = (g.ndata["frac_coords"].unsqueeze(2) * cell).sum(1)
    g.edata["pbc_offshift"] = (g.edata["pbc_offset"].unsqueeze(2) * cell).sum(1)
    kept = (compute_pair_vector_and_distance(g)[1] <= cutoff).nonzero()[:, 0]
    src, dst = g.edges()
    bonds = dgl.graph((src[kept], dst[kept]), num_nodes=g.num_nodes())
    bonds.edata["shift"] = g.edata["pbc_offset"][kept]
    return bonds


def meetings(atoms: Tensor, others: Tensor, degrees: Tensor) -> tuple[Tensor, Tensor]:
    """All (a, b) with `atoms[a] == others[b]`. `degrees` counts each atom among `others`."""
    counts = degrees[atoms]
    a = torch.repeat_interleave(counts)
    place = torch.arange(a.shape[0], device=a.device) - (counts.cumsum(0) - counts)[a]
    return a, others.argsort(stable=True)[(degrees.cumsum(0) - degrees)[atoms[a]] + place]


def m3gnet_angles(bonds: dgl.DGLGraph) -> dgl.DGLGraph:
    """M3GNet's line graph, which joins the bonds that leave one atom."""
    src, degrees = bonds.edges()[0], bonds.out_degrees()
    a, b = meetings(src, src, degrees)
    kept = (a != b).nonzero()[:, 0]
    angles = dgl.graph((a[kept], b[kept]), num_nodes=bonds.num_edges())
    # matgl fails if the last bonds have no angles, so the last run of angles moves to the end.
    ends = (degrees[src] - 1).cumsum(0)
    total = ends.max()
    last_start = torch.where(ends < total, ends, 0).max()
    is_last = torch.arange(ends.shape[0], device=ends.device) == ends.shape[0] - 1
    ends = torch.where(is_last, total, ends.minimum(last_start))
    angles.ndata["n_triple_ij"] = ends.diff(prepend=ends.new_zeros(1))
    return angles


def chgnet_angles(bonds: dgl.DGLGraph) -> dgl.DGLGraph:
    """CHGNet's line graph, which joins each bond into an atom to each bond out of it."""
    (src, dst), shift = bonds.edges(), bonds.edata["shift"]
    out, into = meetings(src, dst, bonds.in_degrees())
    turns_back = (src[into] == dst[out]) & (shift[into] == -shift[out]).all(1)
    kept = (~torch.where(src[out] == dst[out], into == out, turns_back)).nonzero()[:, 0]
    return dgl.graph((into[kept], out[kept]), num_nodes=bonds.num_edges())


def example(potential: torch.nn.Module) -> tuple[Tensor, Tensor, Tensor]:
    """Any structure will do that has bonds, and angles between them."""
    number = Element(potential.model.element_types[0]).Z
    positions = torch.tensor([[0.0, 0, 0], [1.8, 1.7, 0], [1.9, 0, 1.8], [0, 1.8, 1.7]])
    return torch.full((4,), number), positions, 3.6 * torch.eye(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder from Potential.save")
    parser.add_argument("package", help="the .pt2 file to write")
    args = parser.parse_args()
    potential = matgl.load_model(args.model).eval()
    program = dgl.export.force_field(Calculator(potential), *example(potential))
    dgl.export.save_package(program, args.package)


if __name__ == "__main__":
    main()
