"""The base of the transform objects, and their composition."""

from collections.abc import Callable, Sequence

from edgewise.graph.dglgraph import DGLGraph


class BaseTransform:
    """A function from a graph to a graph, as data sets take for their `transform`."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """The transformed graph."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Compose(BaseTransform):
    """Applies several transforms in turn."""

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
