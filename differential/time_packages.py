"""Prints the CPU time of a training step in each published package, on one thread.

Run it with each environment's Python, with PACKAGES set as for the tests. Names select steps.
"""

import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import test_packages_dgllife as chemistry
import test_packages_materials as materials
import torch

import dgl


def molecules(make):
    table = pd.read_csv(Path(os.environ["EDGEWISE_TEST_DATA"], "moleculenet/delaney-processed.csv"))
    graphs, net = [chemistry.to_graph(smiles) for smiles in table.smiles[:64]], make()
    return lambda: chemistry.predict(net, dgl.batch(graphs)).square().mean().backward()


def potential(make):
    net, converter = materials.Potential(make()), materials.Structure2Graph(materials.ELEMENTS, 5.0)
    graphs, lattices, _ = zip(*map(converter.get_graph, materials.crystals() * 3), strict=True)
    return lambda: net(dgl.batch(graphs), torch.cat(lattices))[1].square().mean().backward()


def alignn():
    config = materials.ALIGNNAtomWiseConfig(
        name="alignn_atomwise", hidden_features=64, gradwise_weight=1, lg_on_fly=True
    )
    net, parts = materials.ALIGNNAtomWise(config), [*map(dgl.unbatch, materials.line_graphs())]
    return lambda: (
        net([dgl.batch(graphs * 3) for graphs in parts])["grad"].square().mean().backward()
    )


STEPS = {
    **{name: partial(molecules, make) for name, make in chemistry.TRAINED.items()},
    **{name: partial(potential, make) for name, make in materials.POTENTIALS.items()},
    "ALIGNN": alignn,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or STEPS:
        step, times = STEPS[name](), []
        for _ in range(7):
            start = time.process_time()
            step()
            times.append(time.process_time() - start)
        print(f"{name:12} {1e3 * statistics.median(times):8.1f} ms", flush=True)
