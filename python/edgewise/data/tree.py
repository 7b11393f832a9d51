"""The Stanford Sentiment Treebank (Socher et al. 2013)."""

import re
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import torch
from torch import Tensor

from edgewise.data._builtin import BuiltinDataset, one_of
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import longs, read_lines, reading
from edgewise.data._graphs import make
from edgewise.data._pickles import read_pickle
from edgewise.data._removed import removed
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.graph import DGLGraph

__all__ = ["SST", "SSTDataset"]

_TOKEN = re.compile(r"[()]|[^() \t]+")  # a word may hold a no-break space


class SSTDataset(BuiltinDataset):
    """The parse trees of "train", "dev", "test" or "tiny", with edges from children to parents.

    `ndata` holds "x" (a leaf's word, or `PAD_WORD`), "y" (the sentiment, 0 to 4) and "mask" (1 for
    leaves).

    Args:
        mode: Which trees to read. Default: "train".
        glove_embed_file: GloVe's text file. `pretrained_emb` gets each word's vector from it, or a
            small random one. By default there are no vectors.
        vocab_file: A word on each line. By default, the data set's own list.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl.
        force_reload: Whether to pass over DGL's cache. Default: False.
        verbose: A hint; nothing is printed. Default: False.
        transform: Is applied to a copy of a tree on each access. By default there is none.

    >>> tree = dgl.data.SSTDataset("tiny")[0]  # doctest: +SKIP
    """

    PAD_WORD = UNK_WORD = -1
    num_classes = 5

    def __init__(
        self,
        mode: str = "train",
        glove_embed_file: Folder | None = None,
        vocab_file: Folder | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self.mode = one_of(mode, ("train", "dev", "test", "tiny"), "mode", self)
        self._vocab_file = vocab_file
        self.pretrained_emb: Tensor | None = None
        url = _get_dgl_url("dataset/sst.zip")
        super().__init__("sst", url, raw_dir, (), force_reload, verbose, transform)
        # Where DGL's folder holds the vectors made ready, programs name no file.
        ready = Path(self.raw_path, "emb.pkl")
        if glove_embed_file is not None:
            self.pretrained_emb = _read_vectors(Path(glove_embed_file), self.vocab)
        elif vocab_file is None and ready.is_file():
            self.pretrained_emb = torch.as_tensor(read_pickle(ready)["embed"])

    def _files(self) -> list[str]:
        return [f"{self.mode}.txt", *["vocab.txt"] * (self._vocab_file is None)]

    def _dgl_cache(self) -> Path | None:
        return None if self._vocab_file else Path(self.save_path, f"{self.mode}_dgl_graph.bin")

    def _read_dgl_cache(self, path: Path) -> Stored:
        self.vocab = read_pickle(path.with_name("vocab.pkl"))["vocab"]
        return read_graphs(path)

    def _read(self, folder: Path) -> Stored:
        words = read_lines(Path(self._vocab_file or folder / "vocab.txt"))
        self.vocab = OrderedDict((word, i) for i, word in enumerate(dict.fromkeys(words)))
        with reading(path := folder / f"{self.mode}.txt"):
            return [self._tree(line) for line in read_lines(path)], {}

    def _tree(self, line: str) -> DGLGraph:
        """From "(LABEL CHILD CHILD)", where a leaf is "(LABEL WORD)". Parents come first."""
        labels: list[int] = []
        parents, words, leaves, open_nodes = [], [], [], [-1]
        tokens = iter(_TOKEN.findall(line))
        for token in tokens:
            if token == "(":
                parents.append(open_nodes[-1])
                open_nodes.append(len(labels))
                labels.append(int(next(tokens, "")))
                words.append(self.PAD_WORD)
                leaves.append(0)
            elif len(open_nodes) == 1:
                raise ValueError(f"{line[:40]!r} has {token!r} outside its brackets")
            elif token == ")":
                open_nodes.pop()
            else:
                words[open_nodes[-1]] = self.vocab.get(token.lower(), self.UNK_WORD)
                leaves[open_nodes[-1]] = 1
        if len(open_nodes) > 1 or parents.count(-1) != 1:
            raise ValueError(f"{line[:40]!r} is not one whole tree")
        ndata = {"x": longs(words), "y": longs(labels), "mask": longs(leaves)}
        return make(range(1, len(labels)), parents[1:], len(labels), ndata)

    @property
    def vocab_size(self) -> int:
        """The number of distinct words."""
        return len(self.vocab)

    @removed("vocab_size")
    def num_vocabs(self) -> int:
        return self.vocab_size

    @removed("list(dataset)")
    def trees(self) -> list[DGLGraph]:
        return self._graphs

    def __getitem__(self, idx: SupportsIndex) -> DGLGraph:
        return self._graph_at(idx)


def _read_vectors(path: Path, vocab: Mapping[str, int]) -> Tensor:
    """From GloVe's lines "WORD NUMBER NUMBER ...". Of two spellings, the last counts."""
    found = {}
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for line in file:
            word, _, numbers = line.partition(" ")
            if word.lower() in vocab:
                found[word.lower()] = numbers
        if not found:
            raise ValueError("it has none of the vocabulary's words")
        known = np.loadtxt(list(found.values()), ndmin=2)
    vectors = np.random.uniform(-0.05, 0.05, (len(vocab), known.shape[1]))
    vectors[[vocab[word] for word in found]] = known
    return torch.from_numpy(vectors)


SST = SSTDataset
