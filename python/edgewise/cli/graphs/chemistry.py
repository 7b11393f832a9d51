"""Molecules as graphs, descriptors and fingerprints, by RDKit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from rich.console import Console
from rich.progress import track

from edgewise.cli.graphs.collection import FINGERPRINT_SIZE, Graphs
from edgewise.errors import DGLError

try:
    from rdkit import Chem, rdBase
    from rdkit.Chem import Descriptors, rdFingerprintGenerator
    from rdkit.Chem.Scaffolds import MurckoScaffold
except ImportError as error:
    raise ImportError("--molecules needs RDKit: pip install 'edgewise[molecules]'") from error

MOST_ATOMS = 1000  # Some descriptors take time by the cube of the size.
FINGERPRINT_KINDS = 4  # that a new model uses
_SLOW = ("qed", "BCUT2D", "Ipc", "AvgIpc")  # They would take as long as all the others.
_ELEMENTS = [1, 5, 6, 7, 8, 9, 14, 15, 16, 17, 35, 53]
_HYBRIDS = [Chem.HybridizationType.SP, Chem.HybridizationType.SP2, Chem.HybridizationType.SP3]
_BONDS = [Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE, Chem.BondType.AROMATIC]
# The values that each of `_atom` and `_bond` may give. Any other sets none of the features.
_ATOM_VALUES = [_ELEMENTS, range(5), range(4), (-1, 1), _HYBRIDS, [1], [1], [1], [1], [1], [1]]
_BOND_VALUES = [_BONDS, [1], [1], (Chem.BondStereo.STEREOZ, Chem.BondStereo.STEREOE)]


def parse(smiles: str) -> Any:
    """The molecule, or None if the text is none or has too many atoms."""
    options: Any = Chem.SmilesParserParams()
    options.parseName = False  # or "CC O" would be ethane, called O
    if not smiles.isascii() or len(smiles) > 20 * MOST_ATOMS:
        return None
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles, options)
    return molecule if molecule and 0 < molecule.GetNumAtoms() <= MOST_ATOMS else None


def identify(smiles: str) -> tuple[str, str]:
    """The molecule and its scaffold in their canonical spellings, or "" if it is unreadable.

    The scaffold is the rings and what links them (Bemis and Murcko, 1996).
    """
    if (molecule := parse(smiles)) is None:
        return "", ""
    canonical = Chem.MolToSmiles(molecule)
    Chem.RemoveStereochemistry(molecule)
    with rdBase.BlockLogs():
        scaffold = MurckoScaffold.GetScaffoldForMol(molecule)
    return canonical, Chem.MolToSmiles(scaffold, isomericSmiles=False)


def descriptor_names() -> list[str]:
    """The descriptors that a new model uses."""
    return [name for name, _ in Descriptors.descList if not name.startswith(_SLOW)]


def describe(smiles: Sequence[str], names: Sequence[str], kind_count: int) -> Graphs:
    """A graph for each of `smiles`. Unreadable ones are empty.

    It has the descriptors `names`, and the first `kind_count` kinds of fingerprint.
    """
    functions = dict(Descriptors.descList)
    if lacking := [name for name in names if name not in functions]:
        raise DGLError(f"The model needs the descriptor {lacking[0]}, which this RDKit lacks.")
    kinds = _fingerprint_generators()[:kind_count]
    counts = np.zeros((2, len(smiles)), np.int64)
    descriptors = np.full((len(smiles), len(names)), np.nan)
    fingerprints = np.zeros((len(smiles), len(kinds) * FINGERPRINT_SIZE), np.uint8)
    atoms: list[tuple[int, ...]] = []
    bonds: list[tuple[int, ...]] = []
    console = Console(stderr=True)
    for row, text in enumerate(track(smiles, "Molecules", console=console, transient=True)):
        if (molecule := parse(text)) is None:
            continue
        # Some descriptors depend on the order of the atoms, and so on the spelling.
        molecule = parse(Chem.MolToSmiles(molecule)) or molecule
        counts[:, row] = molecule.GetNumAtoms(), molecule.GetNumBonds()
        atoms += map(_atom, molecule.GetAtoms())
        bonds += map(_bond, molecule.GetBonds())
        found = np.concatenate([kind.GetCountFingerprintAsNumPy(molecule) for kind in kinds])
        fingerprints[row] = found.clip(max=255)
        with rdBase.BlockLogs():
            descriptors[row] = [_value(functions[name], molecule) for name in names]

    listed = np.array(bonds, np.int64).reshape(-1, 2 + len(_BOND_VALUES))
    both_ways = listed[:, [0, 1, 1, 0]].reshape(-1, 2)
    return Graphs(
        counts[0],
        2 * counts[1],
        both_ways,
        _one_hot(np.array(atoms, np.int16).reshape(-1, len(_ATOM_VALUES)), _ATOM_VALUES),
        _one_hot(listed[:, 2:], _BOND_VALUES).repeat(2, axis=0),
        np.where(np.abs(descriptors) < 1e30, descriptors, np.nan),
        scipy.sparse.csr_array(fingerprints).astype(np.float32),
    )


def _fingerprint_generators() -> list[Any]:
    """Stored models rely on their order."""
    size, roles = FINGERPRINT_SIZE, rdFingerprintGenerator.GetMorganFeatureAtomInvGen()
    return [
        rdFingerprintGenerator.GetMorganGenerator(2, fpSize=size),
        rdFingerprintGenerator.GetAtomPairGenerator(fpSize=size),
        rdFingerprintGenerator.GetMorganGenerator(2, fpSize=size, atomInvariantsGenerator=roles),
        rdFingerprintGenerator.GetTopologicalTorsionGenerator(fpSize=size),
    ]


def _value(descriptor: Any, molecule: Any) -> float:
    try:
        return float(descriptor(molecule))
    except (ArithmeticError, LookupError, RuntimeError, ValueError):  # as for some metals
        return np.nan


def _atom(atom: Any) -> tuple[int, ...]:
    return (
        atom.GetAtomicNum(),
        atom.GetDegree(),
        atom.GetTotalNumHs(),
        atom.GetFormalCharge(),
        int(atom.GetHybridization()),
        atom.GetIsAromatic(),
        atom.IsInRing(),
        atom.IsInRingSize(3) or atom.IsInRingSize(4),
        atom.IsInRingSize(5),
        atom.IsInRingSize(6),
        atom.GetChiralTag() != Chem.ChiralType.CHI_UNSPECIFIED,
    )


def _bond(bond: Any) -> tuple[int, ...]:
    """Its ends, then its properties."""
    return (
        bond.GetBeginAtomIdx(),
        bond.GetEndAtomIdx(),
        int(bond.GetBondType()),
        bond.GetIsConjugated(),
        bond.IsInRing(),
        int(bond.GetStereo()),
    )


def _one_hot(properties: np.ndarray, values: Sequence[Any]) -> np.ndarray:
    pairs = zip(properties.T, values, strict=True)
    return np.hstack([column[:, None] == [*map(int, known)] for column, known in pairs])
