"""DGL-LifeSci: featurising, caching and training on ESOL, and each model of its zoo."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from packages import TOLERANCE, importable

import dgl

# isort: split
from dgllife import data, model, utils
from dgllife.model.model_zoo.gatv2_predictor import GATv2Predictor
from rdkit import Chem
from rdkit.Chem import AllChem

SMILES = ["CCO", "c1ccccc1O", "CC(=O)Nc1ccc(Cl)cc1", "C/C=C/C(=O)O", "C[C@H](N)C(=O)O"]
ATOMS, BONDS = 74, 13
LABEL = "measured log solubility in mols per litre"

FEATURIZERS = {
    "node_featurizer": utils.CanonicalAtomFeaturizer(),
    "edge_featurizer": utils.CanonicalBondFeaturizer(self_loop=True),
}
to_graph = partial(utils.smiles_to_bigraph, add_self_loop=True, **FEATURIZERS)


def test_every_module_imports(original):
    original.agrees(importable("dgllife"))


@pytest.fixture(scope="module")
def esol(tmp_path_factory):
    """The data set as it comes back from its cache file."""
    table = pd.read_csv(Path(os.environ["EDGEWISE_TEST_DATA"], "moleculenet/delaney-processed.csv"))
    cache = str(tmp_path_factory.mktemp("esol") / "graphs.bin")
    options = {"smiles_column": "smiles", "cache_file_path": cache, "task_names": [LABEL]}
    data.MoleculeCSVDataset(table, to_graph, **FEATURIZERS, **options)
    return data.MoleculeCSVDataset(table, load=True, **options)


def test_esol_is_featurised_alike(original, esol):
    original.agrees([dgl.batch(esol.graphs), esol.labels])


def collate(samples):
    _, graphs, labels, _ = zip(*samples, strict=True)
    return dgl.batch(graphs), torch.stack(labels)


def predict(net, g):
    takes_bonds = net.forward.__code__.co_varnames[3:4] == ("edge_feats",)
    return net(g, g.ndata["h"], g.edata["e"]) if takes_bonds else net(g, g.ndata["h"])


TRAINED = {
    "AttentiveFP": lambda: model.AttentiveFPPredictor(ATOMS, BONDS, graph_feat_size=64),
    "MPNN": lambda: model.MPNNPredictor(ATOMS, BONDS, 16, 16, 1, 3, 3, 2),
    "GCN": lambda: model.GCNPredictor(ATOMS),
}


@pytest.mark.parametrize("name", TRAINED)
def test_training_on_esol(original, esol, name):
    """In float64, since Adam would magnify the rounding of float32 from step to step."""
    net = original.weights(TRAINED[name]()).double()
    optimizer = torch.optim.Adam(net.parameters(), 3e-3)
    order = original.take(torch.randperm(len(esol))).tolist()
    loader = torch.utils.data.DataLoader(esol, 64, sampler=order, collate_fn=collate)
    losses = []
    for _ in range(3):
        for g, labels in loader:
            g.ndata["h"], g.edata["e"] = g.ndata["h"].double(), g.edata["e"].double()
            loss = (predict(net, g) - labels).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    by_epoch = torch.stack(losses).view(3, -1)
    original.agrees(by_epoch, rtol=1e-5, atol=0)
    assert by_epoch[-1].mean() < 0.6 * by_epoch[0].mean()


def molecules(make=to_graph, **options):
    return dgl.batch([make(smiles, **options) for smiles in SMILES])


def featured(bonds):
    g = molecules()
    return (g, g.ndata["h"], g.edata["e"]) if bonds else (g, g.ndata["h"])


def categorical():
    g = molecules(
        node_featurizer=utils.PretrainAtomFeaturizer(),
        edge_featurizer=utils.PretrainBondFeaturizer(),
    )
    nodes = [g.ndata["atomic_number"], g.ndata["chirality_type"]]
    return g, nodes, [g.edata["bond_type"], g.edata["bond_direction_type"]]


def typed_atoms():
    g = molecules()
    return g, g.ndata["h"][:, :43].argmax(1), g.edata["e"]


def spatial():
    g = molecules(utils.smiles_to_complete_graph)
    return g, torch.arange(g.num_nodes()) % 7, torch.linspace(1, 4, g.num_edges())[:, None]


def complete(edge_size):
    g = molecules(utils.smiles_to_complete_graph, add_self_loop=True)
    return g, featured(False)[1], torch.rand(g.num_edges(), edge_size)


def reaction_centre():
    (g, atoms, bonds), (pairs, _, pair_features) = featured(True), complete(5)
    return g, pairs, atoms, bonds, pair_features


def reaction_ranking():
    g = to_graph(SMILES[2])
    products = dgl.batch([g] * 3)
    sides = [(x, x.ndata["h"] + torch.rand(x.num_nodes(), 1), x.edata["e"]) for x in (g, products)]
    return *sides[0], *sides[1], torch.rand(3, 1), [3]


def complexes(build, **options):
    placed = []
    for smiles in SMILES[1:]:
        mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
        AllChem.EmbedMolecule(mol, randomSeed=1)
        mol = Chem.RemoveHs(mol)
        # Its neighbour search needs each atom's distance from itself to come out as exactly 0.
        placed.append((mol, mol.GetConformer().GetPositions().round(0)))
    return [
        build(a, b, x, y + 0.5, **options)
        for (a, x), (b, y) in zip(placed[::2], placed[1::2], strict=True)
    ]


def acnn_input():
    sizes = {"max_num_ligand_atoms": 12, "max_num_protein_atoms": 12}
    return (dgl.batch(complexes(utils.ACNN_graph_construction_and_featurization, **sizes)),)


def potential_input():
    built = complexes(utils.PN_graph_construction_and_featurization)
    return [dgl.batch(graphs) for graphs in zip(*built, strict=True)]


ZOO = {
    **{name: (make, partial(featured, name != "GCN")) for name, make in TRAINED.items()},
    "GAT": (lambda: model.GATPredictor(ATOMS), partial(featured, False)),
    "GATv2": (lambda: GATv2Predictor(ATOMS, [8], agg_modes=["mean"]), partial(featured, False)),
    "NF": (lambda: model.NFPredictor(ATOMS), partial(featured, False)),
    "GraphSAGE": (lambda: model.GraphSAGE(ATOMS), partial(featured, False)),
    "Weave": (lambda: model.WeavePredictor(ATOMS, BONDS), partial(complete, BONDS)),
    "PAGTN": (lambda: model.PAGTNPredictor(ATOMS, 8, 8, 6, 2, 2), partial(complete, 6)),
    "SchNet": (model.SchNetPredictor, spatial),
    "MGCN": (lambda: model.MGCNPredictor(16, 2), spatial),
    "WLNCenter": (lambda: model.WLNReactionCenter(ATOMS, BONDS, 5, 16), reaction_centre),
    "WLNRanking": (lambda: model.WLNReactionRanking(ATOMS, BONDS, 16), reaction_ranking),
    "ACNN": (lambda: model.ACNN(features_to_use=torch.tensor([6.0, 7, 8])), acnn_input),
    "PotentialNet": (
        lambda: model.PotentialNet(44, 48, 48, 48, 9, 2, 1, [16, 8], [0.0] * 3),
        potential_input,
    ),
    **{
        f"GIN-{readout}": (
            partial(model.GINPredictor, [120, 3], [6, 3], 2, 16, readout=readout),
            categorical,
        )
        for readout in ("sum", "mean", "max", "attention")
    },
    **{
        f"OGB-{kind}": (
            partial(model.GNNOGBPredictor, BONDS, 43, 16, 2, gnn_type=kind),
            typed_atoms,
        )
        for kind in ("gcn", "gin")
    },
}


@pytest.mark.parametrize("name", ZOO)
def test_zoo(original, name, monkeypatch):
    monkeypatch.setattr(np, "long", np.int64, raising=False)  # PotentialNet's; numpy 1.26 lacks it.
    make, make_inputs = ZOO[name]
    inputs = make_inputs()
    original.agrees(inputs)
    net = original.weights(make()).eval()
    original.agrees_with_gradients(net(*inputs), net, **TOLERANCE)


def test_dgmg_scores_the_steps_that_build_a_molecule(original):
    kinds = Chem.rdchem.BondType
    net = model.DGMG(["C", "O", "N"], [kinds.SINGLE, kinds.DOUBLE], 16, dropout=0.0)
    net = original.weights(net).eval()
    steps = net.env.get_decision_sequence(Chem.MolFromSmiles("CC(=O)N"), [0, 1, 2, 3])
    original.agrees_with_gradients(net(actions=steps, compute_log_prob=True), net, **TOLERANCE)


def test_jtvae_loss(original, tmp_path):
    (tmp_path / "train.txt").write_text("\n".join(SMILES))
    vocab = utils.JTVAEVocab(tmp_path / "train.txt")
    # The vocabulary is in the order of a set of strings, which differs from process to process.
    words = original.take(vocab.vocab)
    vocab.slots = [vocab.slots[vocab.get_index(word)] for word in words]
    vocab.vocab, vocab.vmap = words, {word: i for i, word in enumerate(words)}
    dataset = data.JTVAEDataset(tmp_path / "train.txt", vocab)
    inputs = data.JTVAECollator(training=True)([dataset[i] for i in range(len(dataset))])
    net = original.weights(model.JTNNVAE(vocab, 16, 8, 2))
    torch.manual_seed(0)
    original.agrees_with_gradients(net(*inputs, beta=0.1)[0], net, **TOLERANCE)
