"""Small graphs of eight familiar shapes, for a first graph classifier."""

from typing import TYPE_CHECKING

import numpy as np

from edgewise.data._builtin import LabelledGraphs
from edgewise.data._files import longs
from edgewise.data._splits import Random
from edgewise.data.dgl_dataset import Transform
from edgewise.errors import DGLError
from edgewise.graph import from_networkx
from edgewise.transforms import add_self_loop

if TYPE_CHECKING:
    import networkx

__all__ = ["MiniGCDataset"]


class MiniGCDataset(LabelledGraphs):
    """Pairs of a graph with self-loops and its shape.

    The shapes 0 to 7 are cycle, star, wheel, lollipop, hypercube, grid, clique and circular
    ladder. Sizes are drawn from `min_num_v` to below `max_num_v`, and rounded down where the shape
    needs it.

    Args:
        num_graphs: How many graphs to make.
        min_num_v: The least number of nodes.
        max_num_v: One more than the greatest.
        seed: Decides the graphs. With None they are drawn from `np.random`. Default: 0.
        save_graph: A hint; nothing is stored. Default: True.
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> dataset = dgl.data.MiniGCDataset(16, 8, 12)
    >>> graph, label = dataset[0]
    >>> len(dataset), label
    (16, tensor(0))
    """

    num_classes = 8

    def __init__(
        self,
        num_graphs: int,
        min_num_v: int,
        max_num_v: int,
        seed: int | None = 0,
        save_graph: bool = True,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        if not 2 <= min_num_v < max_num_v:
            raise DGLError(f"MiniGCDataset: 2 <= {min_num_v=} < {max_num_v=} must hold.")
        self.num_graphs, self.min_num_v, self.max_num_v = num_graphs, min_num_v, max_num_v
        self.seed, self.save_graph = seed, save_graph
        key = num_graphs, min_num_v, max_num_v, seed
        super().__init__("minigc", None, None, key, force_reload, verbose, transform)

    def process(self) -> None:
        random = np.random if self.seed is None else np.random.RandomState(self.seed)
        labels = np.repeat(range(8), self.num_graphs // 8).tolist() + [7] * (self.num_graphs % 8)
        shapes = (_shape(i, random.randint(self.min_num_v, self.max_num_v), random) for i in labels)
        self._adopt([add_self_loop(from_networkx(g)) for g in shapes], {"labels": longs(labels)})


def _shape(label: int, size: int, random: Random) -> "networkx.Graph":
    import networkx as nx

    side = random.randint(2, max(size // 2, 3)) if label in (3, 5) else 0
    makers = (
        lambda: nx.cycle_graph(size),
        lambda: nx.star_graph(size - 1),
        lambda: nx.wheel_graph(size),
        lambda: nx.lollipop_graph(max(size - side, 2), side),
        lambda: nx.hypercube_graph(size.bit_length() - 1),
        lambda: nx.grid_graph([side, size // side]),
        lambda: nx.complete_graph(size),
        lambda: nx.circular_ladder_graph(size // 2),
    )
    return nx.convert_node_labels_to_integers(makers[label]())
