"""Numbers the ids of a table without making a Python string of every cell, and finds them."""

import numpy as np
import pandas as pd


class Numbering:
    """Gives each distinct byte string a code, in order of appearance. The empty one has code 0."""

    def __init__(self, width: int) -> None:
        self._salts = np.random.default_rng().integers(2**63, size=width // 8, dtype=np.uint64)
        self._cells = np.zeros(1, f"S{width}")
        self._hashes = pd.Index(self._hash(self._cells))

    def codes(self, cells: np.ndarray) -> np.ndarray | None:
        """None if two ids have the same hash. Another `Numbering` hashes differently."""
        hashes = self._hash(cells)
        codes = self._hashes.get_indexer(hashes)
        if len(new := np.flatnonzero(codes < 0)):
            among_new, distinct = pd.factorize(hashes[new])
            codes[new] = among_new + len(self._cells)
            added = np.empty(len(distinct), cells.dtype)
            added[among_new] = cells[new]
            self._cells = np.concatenate([self._cells, added])
            self._hashes = self._hashes.append(pd.Index(distinct))
        if not np.array_equal(_words(self._cells).take(codes, axis=0), _words(cells)):
            return None
        return codes.astype(np.int32 if len(self._cells) < 2**31 else np.int64)

    def texts(self) -> list[str]:
        """The id of each code."""
        return [cell.decode() for cell in self._cells.tolist()]

    def _hash(self, cells: np.ndarray) -> np.ndarray:
        hashes = np.zeros(len(cells), np.uint64)
        for word, salt in zip(_words(cells).T, self._salts, strict=True):
            hashes ^= word
            hashes *= salt * np.uint64(2) + np.uint64(1)
            hashes ^= hashes >> np.uint64(32)
        return hashes


def positions(known: pd.Index, wanted: pd.Index) -> np.ndarray:
    """Where each id is among the distinct `known`, or -1. Either may have its accents apart."""
    found = known.get_indexer(wanted)
    for form in ("NFC", "NFD"):
        if (lost := found < 0).any():
            found[lost] = known.get_indexer(wanted[lost].str.normalize(form).astype(object))
    return found


def _words(cells: np.ndarray) -> np.ndarray:
    return cells.view(np.uint64).reshape(len(cells), cells.itemsize // 8)
