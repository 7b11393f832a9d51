"""Modules that only pass features on."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph


class Identity(nn.Module):
    """Returns its input.

    >>> dgl.nn.Identity()(torch.ones(2))
    tensor([1., 1.])
    """

    def forward(self, x: Tensor) -> Tensor:
        """Do nothing.

        Args:
            x: Any tensor.

        Returns:
            `x` itself.
        """
        return x


class Sequential(nn.Sequential):
    """Chains modules that take a graph first: `feats = module(graph, *feats)` for each in turn.

    >>> model = dgl.nn.Sequential(dgl.nn.SAGEConv(4, 8, "mean"), dgl.nn.SumPooling())
    >>> model(dgl.rand_graph(5, 9), torch.ones(5, 4)).shape
    torch.Size([1, 8])
    """

    def forward(self, graph: DGLGraph | Sequence[DGLGraph], *feats: Any) -> Any:
        """Run the modules in turn.

        Args:
            graph: One graph for all the modules, or a list with a graph or block for each.
            feats: The further inputs of the first module.

        Returns:
            What the last one returns.
        """
        graphs = graph if isinstance(graph, list | tuple) else [graph] * len(self)
        if len(graphs) != len(self):
            raise DGLError(f"Sequential: there are {len(self)} modules but {len(graphs)} graphs.")
        out = feats
        for module, g in zip(self, graphs, strict=True):
            out = module(g, *out) if isinstance(out, tuple) else module(g, out)
        return out
