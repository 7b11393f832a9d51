"""Li et al., "Training Graph Neural Networks with 1000 Layers", 2021."""

import copy
import functools
from typing import Any

import torch
from torch import Tensor, nn

from edgewise._kernels.torch_private import is_transformed
from edgewise.errors import DGLError
from edgewise.nn.conv._shared import check_one_node_set


class GroupRevRes(nn.Module):
    """A reversible residual connection over equal groups x[1], ..., x[C] of the features:

        y[0] = x[2] + ... + x[C]
        y[i] = x[i] + gnn_modules[i](g, y[i - 1])

    The result is y[1] to y[C], side by side. Each group has its own copy of `gnn_module`. Only
    the input is kept for the backward pass, which computes the modules' activations again.

    >>> conv = GroupRevRes(dgl.nn.SAGEConv(5, 5, "mean"), groups=2)
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.ones(3, 10)).shape
    torch.Size([3, 10])
    """

    def __init__(self, gnn_module: nn.Module, groups: int = 2) -> None:
        super().__init__()
        if groups < 2:
            raise DGLError(f"GroupRevRes: groups must be at least 2, but is {groups}.")
        copies = (copy.deepcopy(gnn_module) for _ in range(groups - 1))
        self.gnn_modules = nn.ModuleList([gnn_module, *copies])
        self.groups = groups

    def forward(self, g: Any, x: Tensor, *args: Tensor) -> Tensor:
        """Maps (nodes, size) to the same shape. `args` are split like x, and passed on."""
        if getattr(g, "is_block", False) and g.num_src_nodes() != g.num_dst_nodes():
            check_one_node_set(self, g)
        for tensor in (x, *args):
            if tensor.shape[-1] % self.groups:
                raise DGLError(
                    f"GroupRevRes: {self.groups} groups do not divide the last size of an input "
                    f"of shape {tuple(tensor.shape)}."
                )
        if not torch.is_grad_enabled() or is_transformed():
            return self._forward(g, x, *args)
        from torch.utils.checkpoint import checkpoint  # slow to import on torch 2.4

        return checkpoint(self._forward, g, x, *args, use_reentrant=False)

    def _forward(self, g: Any, x: Tensor, *args: Tensor) -> Tensor:
        parts, *extras = (tensor.chunk(self.groups, -1) for tensor in (x, *args))
        outputs = [functools.reduce(torch.add, parts[1:])]
        for module, part, *extra in zip(self.gnn_modules, parts, *extras, strict=True):
            outputs.append(part + module(g, outputs[-1], *extra))
        return torch.cat(outputs[1:], -1)
