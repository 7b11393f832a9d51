"""Graphs with planted motifs, for testing explainers (Ying et al. 2019; Luo et al. 2020)."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from edgewise.data._builtin import LabelledGraphs
from edgewise.data._cache import Stored, read_graphs
from edgewise.data._files import longs
from edgewise.data._graphs import make, reordered
from edgewise.data._pickles import read_pickle
from edgewise.data._single_graph import SingleGraphDataset
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph

if TYPE_CHECKING:
    import networkx

__all__ = [
    "BA2MotifDataset",
    "BACommunityDataset",
    "BAShapeDataset",
    "TreeCycleDataset",
    "TreeGridDataset",
]

Edges = list[tuple[int, int]]
_PUBLISHER = "https://github.com/flyingdoog/PGExplainer/raw/master/dataset/"
_HOUSE = [(0, 1), (1, 2), (2, 3), (3, 0), (4, 0), (4, 1)]
_HOUSE_ROLES = [1, 1, 2, 2, 3]  # middle, bottom, top


class _Planted(SingleGraphDataset):
    """A base graph, whose nodes have the label 0, with motifs attached at even distances.

    Without a seed the graph is stored, since a model is explained on the graph it learnt from.
    """

    _SIZES: tuple[str, ...]  # the names of the attributes that shape the graph
    _SECOND_TIES = False  # whether half of the motifs, at random, are attached twice

    def _start(
        self,
        name: str,
        num_motifs: int,
        perturb_ratio: float,
        seed: int | None,
        raw_dir: Folder | None,
        force_reload: bool,
        verbose: bool,
        transform: Transform | None,
    ) -> None:
        if num_motifs < 1 or perturb_ratio < 0:
            raise DGLError(f"{name}: num_motifs must be at least 1, and perturb_ratio at least 0.")
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        self._SLOW = seed is None
        super().__init__(name, None, raw_dir, (), force_reload, verbose, transform)

    def _settings(self) -> tuple[object, ...]:
        return self.num_motifs, self.perturb_ratio, *(getattr(self, name) for name in self._SIZES)

    def _dgl_cache(self) -> Path | None:
        return Path(self.save_path, f"{self.save_name}.bin") if self.seed is None else None

    def _read_dgl_cache(self, path: Path) -> Stored:
        graphs, fields = read_graphs(path)
        theirs, ours = graphs[0], self._generate(np.random.RandomState(0))
        slack = (self.num_motifs * (1 + self.perturb_ratio) + 1) * self._SECOND_TIES
        if (
            theirs.num_nodes() != ours.num_nodes()
            or abs(theirs.num_edges() - ours.num_edges()) > slack
        ):
            raise DGLError(f"{path} was made with other sizes")
        return graphs, fields

    def process(self) -> None:
        seed = np.random.randint(2**31) if self.seed is None else self.seed
        self._keep([self._generate(np.random.RandomState(seed))], {})

    def _generate(self, random: np.random.RandomState) -> DGLGraph:
        raise NotImplementedError

    def _plant(
        self,
        base: "networkx.Graph",
        motif: Edges,
        roles: list[int],
        random: np.random.RandomState,
    ) -> DGLGraph:
        edges, labels = list(base.edges), [0] * len(base)
        for anchor in np.arange(self.num_motifs) * (len(base) // self.num_motifs):
            first = len(labels)
            labels += roles
            edges += [(first + u, first + v) for u, v in motif]
            edges.append((first, anchor))
            if self._SECOND_TIES and random.random_sample() > 0.5:
                u, v = random.randint(1, 4), random.randint(1, 4)
                edges.append((first + u % len(roles), anchor + v))
        count, extra = len(labels), int(len(edges) * self.perturb_ratio)
        taken = set(edges)
        if extra > (count * (count - 1) - 2 * len(taken)) // 2:
            raise DGLError(f"{self.name}: {count} nodes have no room for {extra} random edges.")
        while extra:
            u, v = random.randint(count), random.randint(count)
            if u != v and (u, v) not in taken and (v, u) not in taken:
                taken.add((u, v))
                edges.append((u, v))
                extra -= 1
        ndata = {"label": longs(labels), "feat": torch.ones(count, 1)}
        src, dst = np.transpose(edges)
        return reordered(make(src, dst, count, ndata))


class BAShapeDataset(_Planted):
    """A Barabási-Albert graph with houses of five nodes, labelled by their place in the house.

    "feat" is constant.

    Args:
        num_base_nodes: The size of the Barabási-Albert graph. Default: 300.
        num_base_edges_per_node: The edges that each of its nodes brings. Default: 5.
        num_motifs: How many motifs are attached. Default: 80.
        perturb_ratio: Random edges are added, as this share of the others. Default: 0.01.
        seed: Decides the graph. By default it is drawn from `np.random`, and stored for later runs.
        raw_dir: The folder in which the graph is stored; by default $DGL_DOWNLOAD_DIR, or else
            ~/.dgl.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.BAShapeDataset(num_motifs=10, seed=0)
    >>> dataset[0].num_nodes(), dataset.num_classes
    (350, 4)
    """

    _SIZES: tuple[str, ...] = ("num_base_nodes", "num_base_edges_per_node")
    _NAME, _num_classes = "BA-SHAPES", 4

    def __init__(
        self,
        num_base_nodes: int = 300,
        num_base_edges_per_node: int = 5,
        num_motifs: int = 80,
        perturb_ratio: float = 0.01,
        seed: int | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.num_base_nodes, self.num_base_edges_per_node = num_base_nodes, num_base_edges_per_node
        options = raw_dir, force_reload, verbose, transform
        self._start(self._NAME, num_motifs, perturb_ratio, seed, *options)

    def _generate(self, random: np.random.RandomState) -> DGLGraph:
        return self._shapes(random, random if self.seed is None else self.seed)

    def _shapes(self, random: np.random.RandomState, seed: np.random.RandomState | int) -> DGLGraph:
        """`seed` is for the base graph."""
        from networkx import barabasi_albert_graph

        base = barabasi_albert_graph(self.num_base_nodes, self.num_base_edges_per_node, seed)
        return self._plant(base, _HOUSE, _HOUSE_ROLES, random)


class BACommunityDataset(BAShapeDataset):
    """Two `BAShapeDataset` graphs joined by `num_inter_edges` random edges, in 8 classes.

    Of the 10 normally distributed features, the first two tell the communities apart.

    Args:
        num_base_nodes: The size of the Barabási-Albert graph. Default: 300.
        num_base_edges_per_node: The edges that each of its nodes brings. Default: 4.
        num_motifs: How many motifs are attached. Default: 80.
        perturb_ratio: Random edges are added, as this share of the others. Default: 0.01.
        num_inter_edges: How many edges join the communities. Default: 350.
        seed: Decides the graph. By default it is drawn from `np.random`, and stored for later runs.
        raw_dir: The folder in which the graph is stored; by default $DGL_DOWNLOAD_DIR, or else
            ~/.dgl.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.BACommunityDataset(num_motifs=10, seed=0)
    >>> dataset[0].num_nodes(), dataset.num_classes
    (700, 8)
    """

    _SIZES = ("num_base_nodes", "num_base_edges_per_node", "num_inter_edges")
    _NAME, _num_classes = "BA-COMMUNITY", 8

    def __init__(
        self,
        num_base_nodes: int = 300,
        num_base_edges_per_node: int = 4,
        num_motifs: int = 80,
        perturb_ratio: float = 0.01,
        num_inter_edges: int = 350,
        seed: int | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.num_inter_edges = num_inter_edges
        sizes = num_base_nodes, num_base_edges_per_node, num_motifs, perturb_ratio
        super().__init__(*sizes, seed, raw_dir, force_reload, verbose, transform)

    def _generate(self, random: np.random.RandomState) -> DGLGraph:
        one, other = super()._generate(random), self._shapes(random, random)
        half = one.num_nodes()
        bridges = longs(random.randint(half, size=(2, self.num_inter_edges)) + np.c_[[0, half]])
        src, dst = torch.cat(
            [torch.stack(one.edges()), torch.stack(other.edges()) + half, bridges], 1
        )
        features = random.standard_normal((2 * half, 10))
        features[:, :2] = features[:, :2] * 0.5**0.5 + np.repeat([-1, 1], half)[:, None]
        labels = torch.cat([one.ndata["label"], other.ndata["label"] + 4])
        ndata = {"label": labels, "feat": torch.from_numpy(features)}
        return reordered(make(src, dst, 2 * half, ndata))


class TreeCycleDataset(_Planted):
    """A binary tree with cycles, whose nodes have the label 1.

    Args:
        tree_height: The height of the tree. Default: 8.
        num_motifs: How many motifs are attached. Default: 60.
        cycle_size: The nodes of each cycle. Default: 6.
        perturb_ratio: Random edges are added, as this share of the others. Default: 0.01.
        seed: Decides the graph. By default it is drawn from `np.random`, and stored for later runs.
        raw_dir: The folder in which the graph is stored; by default $DGL_DOWNLOAD_DIR, or else
            ~/.dgl.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.TreeCycleDataset(num_motifs=10, seed=0)
    >>> dataset[0].num_nodes(), dataset.num_classes
    (571, 2)
    """

    _SIZES, _num_classes = ("tree_height", "cycle_size"), 2
    _SECOND_TIES = True

    def __init__(
        self,
        tree_height: int = 8,
        num_motifs: int = 60,
        cycle_size: int = 6,
        perturb_ratio: float = 0.01,
        seed: int | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.tree_height, self.cycle_size = tree_height, cycle_size
        options = raw_dir, force_reload, verbose, transform
        self._start("TREE-CYCLES", num_motifs, perturb_ratio, seed, *options)

    def _generate(self, random: np.random.RandomState) -> DGLGraph:
        from networkx import balanced_tree

        size = self.cycle_size
        cycle = [(i, (i + 1) % size) for i in range(size)]
        return self._plant(balanced_tree(2, self.tree_height), cycle, [1] * size, random)


class TreeGridDataset(_Planted):
    """A binary tree with square grids, whose nodes have the label 1.

    Args:
        tree_height: The height of the tree. Default: 8.
        num_motifs: How many motifs are attached. Default: 80.
        grid_size: The nodes along each side of a grid. Default: 3.
        perturb_ratio: Random edges are added, as this share of the others. Default: 0.1.
        seed: Decides the graph. By default it is drawn from `np.random`, and stored for later runs.
        raw_dir: The folder in which the graph is stored; by default $DGL_DOWNLOAD_DIR, or else
            ~/.dgl.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.TreeGridDataset(num_motifs=10, seed=0)
    >>> dataset[0].num_nodes(), dataset.num_classes
    (601, 2)
    """

    _SIZES, _num_classes = ("tree_height", "grid_size"), 2

    def __init__(
        self,
        tree_height: int = 8,
        num_motifs: int = 80,
        grid_size: int = 3,
        perturb_ratio: float = 0.1,
        seed: int | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        self.tree_height, self.grid_size = tree_height, grid_size
        options = raw_dir, force_reload, verbose, transform
        self._start("TREE-GRIDS", num_motifs, perturb_ratio, seed, *options)

    def _generate(self, random: np.random.RandomState) -> DGLGraph:
        from networkx import balanced_tree, convert_node_labels_to_integers, grid_graph

        grid = convert_node_labels_to_integers(grid_graph([self.grid_size] * 2))
        return self._plant(balanced_tree(2, self.tree_height), grid.edges, [1] * len(grid), random)


class BA2MotifDataset(LabelledGraphs):
    """1,000 graphs with "feat", each with a one-hot label: whether it has a house or a cycle.

    Args:
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: True.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> graph, label = dgl.data.BA2MotifDataset()[0]  # doctest: +SKIP
    """

    num_classes = 2

    def __init__(
        self,
        raw_dir: Folder | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform | None = None,
    ) -> None:
        url = _get_dgl_url("dataset/BA-2motif.pkl")
        super().__init__("BA-2motifs", url, raw_dir, (), force_reload, verbose, transform)

    def _files(self) -> list[str]:
        return [f"{self.name}.pkl"]

    def _published(self) -> dict[str, str]:
        return {self._files()[0]: f"{_PUBLISHER}BA-2motif.pkl"}

    def _dgl_cache(self) -> Path:
        return Path(self.save_path, f"{self.save_name}.bin")

    def _read(self, folder: Path) -> Stored:
        matrices, features, labels = read_pickle(folder / self._files()[0])
        graphs = []
        for matrix, rows in zip(matrices, features, strict=True):
            src, dst = np.nonzero(matrix)
            graphs.append(make(src, dst, len(matrix), {"feat": torch.tensor(rows)}))
        return graphs, {"labels": longs(labels)}
