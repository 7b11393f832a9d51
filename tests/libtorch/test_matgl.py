"""matgl's potentials, through examples/export_matgl.py and examples/cpp/forces.cpp.

differential/install-packages DIR
PACKAGES=DIR tests/libtorch/run -k matgl
"""

import os
import runpy
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import dgl
from force_field_cases import results_of, structure

if "PACKAGES" not in os.environ:
    pytest.skip("PACKAGES does not name a folder from install-packages", allow_module_level=True)
sys.path.append(os.environ["PACKAGES"])

from matgl import models
from matgl.apps.pes import Potential
from matgl.graph.compute import compute_pair_vector_and_distance, create_line_graph

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples/export_matgl.py")
ELEMENTS = ("H", "C", "O")
SMALL = {"element_types": ELEMENTS, "is_intensive": False, "units": 8, "nblocks": 1}
MODELS = {
    "TensorNet": lambda: models.TensorNet(**SMALL, num_rbf=8),
    "M3GNet": lambda: models.M3GNet(**SMALL, dim_node_embedding=8, dim_edge_embedding=8),
    "CHGNet": lambda: models.CHGNet(ELEMENTS, 8, 8, 8, num_blocks=2),
    "SO3Net": lambda: models.SO3Net(**SMALL, dim_node_embedding=8, lmax=2),
}


def in_eager_mode(potential, types, positions, cell):
    """With matgl's own line graphs."""
    g, angles = dgl.radius_graph(positions, potential.model.cutoff, cell=cell), None
    g.edata["pbc_offset"] = g.edata.pop("shift")
    g.ndata.update(node_type=types, frac_coords=positions @ cell.inverse())
    if isinstance(potential.model, models.CHGNet):
        # Given none, it makes one that passes no gradients on.
        g.ndata["pos"], g.edata["pbc_offshift"] = positions, g.edata["pbc_offset"] @ cell
        g.edata["bond_vec"], g.edata["bond_dist"] = compute_pair_vector_and_distance(g)
        angles = create_line_graph(g, potential.model.three_body_cutoff, directed=True)
    energy, forces, stress, _ = potential(g, cell.unsqueeze(0), None, angles)
    return {"energy": energy, "forces": forces, "stress": stress}


@pytest.mark.filterwarnings("ignore:force_field")
@pytest.mark.parametrize("name", MODELS)
def test_a_potential_gives_the_forces_of_eager_mode(build, package, name):
    potential = Potential(MODELS[name](), element_refs=torch.tensor([0.1, 0.2, 0.3])).eval()
    calculator = EXAMPLE["Calculator"](potential)
    path = package(dgl.export.force_field(calculator, *EXAMPLE["example"](potential)))
    for atoms, volume in [(23, 12), (9, 50), (1, 12)]:
        numbers, positions, cell = structure(atoms, volume)
        want = in_eager_mode(potential, numbers % 3, positions, cell)
        given = torch.tensor([1, 6, 8])[numbers % 3], positions, cell
        for key, got in results_of(build / "example/forces", path, given, like=want).items():
            # An untrained network's results are small, so each is compared on its own scale.
            scale = float(want[key].detach().abs().max())
            print(name, atoms, key, float((got - want[key].detach()).abs().max()), scale)
            assert_close(got, want[key], rtol=0, atol=1e-4 * scale + 1e-8)
