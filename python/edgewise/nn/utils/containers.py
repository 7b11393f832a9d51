"""Modules that only pass features on."""

from typing import Any

from torch import Tensor, nn

from edgewise.errors import DGLError


class Identity(nn.Module):
    """Returns its input."""

    def forward(self, x: Tensor) -> Tensor:
        return x


class Sequential(nn.Sequential):
    """Chains modules that take a graph first: `feats = module(graph, *feats)` for each in turn.

    >>> model = Sequential(dgl.nn.SAGEConv(4, 8, "mean"), dgl.nn.SumPooling())
    >>> model(dgl.rand_graph(5, 9), torch.ones(5, 4)).shape
    torch.Size([1, 8])
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)

    def forward(self, graph: Any, *feats: Any) -> Any:
        """`graph` is one graph for all the modules, or a list with a graph or block for each."""
        graphs = graph if isinstance(graph, list | tuple) else [graph] * len(self)
        if len(graphs) != len(self):
            raise DGLError(f"Sequential: there are {len(self)} modules but {len(graphs)} graphs.")
        out: Any = feats
        for module, g in zip(self, graphs, strict=True):
            out = module(g, *out) if isinstance(out, tuple) else module(g, out)
        return out
