"""Transform objects that store positional encodings in the graph that they are given."""

import warnings

from edgewise.errors import DGLWarning
from edgewise.graph.dglgraph import DGLGraph
from edgewise.structure.topology import topology_of
from edgewise.transforms.module.base import BaseTransform
from edgewise.transforms.returns import random_walk_pe
from edgewise.transforms.spectral import lap_pe, svd_pe


class RandomWalkPE(BaseTransform):
    """Stores `random_walk_pe` as a node feature.

    Args:
        k: The number of steps.
        feat_name: The node feature that gets the encoding. Default: "PE".
        eweight_name: The edge feature with the weights. By default they are 1.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.RandomWalkPE(k=2)(ring).ndata["PE"].shape
    torch.Size([4, 2])
    """

    def __init__(self, k: int, feat_name: str = "PE", eweight_name: str | None = None) -> None:
        self.k = k
        self.feat_name = feat_name
        self.eweight_name = eweight_name

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """`g`, with the encoding."""
        g.ndata[self.feat_name] = random_walk_pe(g, self.k, self.eweight_name)
        return g


class LapPE(BaseTransform):
    """Stores `lap_pe` as a node feature.

    Args:
        k: The number of eigenvectors.
        feat_name: The feature that gets them. Default: "PE".
        eigval_name: The feature in which each node gets the eigenvalues of its graph. By default
            they are not stored.
        padding: False refuses a graph with too few nodes. By default it is padded.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.LapPE(k=2)(ring).ndata["PE"].shape
    torch.Size([4, 2])
    """

    def __init__(
        self,
        k: int,
        feat_name: str = "PE",
        eigval_name: str | None = None,
        padding: bool | None = None,
    ) -> None:
        self.k = k
        self.feat_name = feat_name
        self.eigval_name = eigval_name
        self.padding = padding

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "version": 2}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if vars(self).pop("version", 1) == 1:  # There False was the default, and it padded.
            self.padding = self.padding or None

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """`g`, with the encoding."""
        vectors, values = lap_pe(g, self.k, self.padding, return_eigval=True)
        if self.eigval_name and values.dim() == 1:
            g.ndata[self.eigval_name] = values.repeat(g.num_nodes(), 1)
        elif self.eigval_name:
            g.ndata[self.eigval_name] = values[topology_of(g).members_of_nodes(0).owners()]
        g.ndata[self.feat_name] = vectors
        return g


class LaplacianPE(LapPE):
    """The older name of `LapPE`.

    Args:
        k: The number of eigenvectors.
        feat_name: The feature that gets them. Default: "PE".
        eigval_name: The feature in which each node gets the eigenvalues of its graph. By default
            they are not stored.
        padding: False refuses a graph with too few nodes. By default it is padded.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.LaplacianPE(k=2)(ring).ndata["PE"].shape
    torch.Size([4, 2])
    """

    def __init__(
        self,
        k: int,
        feat_name: str = "PE",
        eigval_name: str | None = None,
        padding: bool | None = None,
    ) -> None:
        warnings.warn("LaplacianPE is now named LapPE.", DGLWarning, stacklevel=2)
        super().__init__(k, feat_name, eigval_name, padding)


class SVDPE(BaseTransform):
    """Stores `svd_pe` as a node feature.

    Args:
        k: The number of vectors on each side.
        feat_name: The node feature that gets the encoding. Default: "svd_pe".
        padding: Whether zeros follow in a graph with fewer than `k` nodes, which is else refused.
            Default: False.
        random_flip: Whether each row gets a random sign. Default: True.

    >>> ring = dgl.to_bidirected(dgl.graph(([0, 1, 2, 3], [1, 2, 3, 0])))
    >>> dgl.SVDPE(k=2)(ring).ndata["svd_pe"].shape
    torch.Size([4, 4])
    """

    def __init__(
        self, k: int, feat_name: str = "svd_pe", padding: bool = False, random_flip: bool = True
    ) -> None:
        self.k = k
        self.feat_name = feat_name
        self.padding = padding
        self.random_flip = random_flip

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """`g`, with the encoding."""
        g.ndata[self.feat_name] = svd_pe(g, self.k, self.padding, self.random_flip)
        return g
