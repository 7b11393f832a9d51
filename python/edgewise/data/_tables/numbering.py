"""Numbers the ids of a table without making a Python string of every cell, and finds them."""

import re
import unicodedata

import numpy as np
import pandas as pd

_WHOLE = re.compile(r"\A(0|-?[1-9]\d*)\.0+\Z")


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


class LongNumbering:
    """`Numbering` for ids of any length, which come as Python's bytes."""

    def __init__(self) -> None:
        self._codes = {b"": 0}

    def codes(self, cells: np.ndarray) -> np.ndarray:
        """The code of each cell."""
        known = self._codes
        return np.array([known.setdefault(cell, len(known)) for cell in cells], np.int64)

    def texts(self) -> list[str]:
        """The id of each code."""
        return [cell.decode() for cell in self._codes]


def positions(known: pd.Index, wanted: pd.Index) -> np.ndarray:
    """Where each id is among the distinct `known`, or -1. Either may spell it another way."""
    found = known.get_indexer(wanted)
    if (lost := found < 0).any():
        spelt = canonical_ids(known)
        first = np.flatnonzero(~spelt.duplicated())
        found[lost] = np.append(first, -1)[spelt[first].get_indexer(canonical_ids(wanted[lost]))]
    return found


def canonical_ids(ids: pd.Index) -> pd.Index:
    """One spelling for each of `ids`: 7.0, as pandas writes it beside a gap, is 7.

    Other zeros stay, since 007 and 1.10 are names, and not the numbers 7 and 1.1. Accents are
    composed, and a no-break space is a space.
    """
    typed = ids.tolist()
    together = "".join(typed)
    if ".0" not in together and _as_it_looks(together) == together:
        return ids
    return pd.Index([_as_it_looks(_WHOLE.sub(r"\1", name)) for name in typed], dtype=object)


def _as_it_looks(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _words(cells: np.ndarray) -> np.ndarray:
    return cells.view(np.uint64).reshape(len(cells), cells.itemsize // 8)
