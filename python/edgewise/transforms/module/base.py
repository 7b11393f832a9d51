"""The base of the transform objects, and their composition."""

from collections.abc import Callable, Sequence

from edgewise.graph.dglgraph import DGLGraph


class BaseTransform:
    """A function from a graph to a graph, as data sets take for their `transform`.

    >>> class Reverse(dgl.BaseTransform):
    ...     def __call__(self, g):
    ...         return dgl.reverse(g)
    >>> Reverse()(dgl.graph(([0], [1]))).edges()
    (tensor([1]), tensor([0]))
    """

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The transformed graph."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Compose(BaseTransform):
    """Applies several transforms in turn.

    Args:
        transforms: Functions from a graph to a graph, in the order in which they run.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.Compose([dgl.AddReverse(), dgl.AddSelfLoop()])(g).num_edges()
    10
    """

    def __init__(self, transforms: Sequence[Callable[[DGLGraph], DGLGraph]]) -> None:
        self.transforms = transforms

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The result of the last transform."""
        for transform in self.transforms:
            g = transform(g)
        return g

    def __repr__(self) -> str:
        lines = ",\n".join(f"  {transform}" for transform in self.transforms)
        return f"{type(self).__name__}([\n{lines}\n])"
