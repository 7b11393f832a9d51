"""Gomes et al., "Atomic Convolutional Networks for Predicting Protein-Ligand Binding Affinity",
2017."""

import math

import torch
from torch import Tensor, nn

from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn.conv._messages import Messages
from edgewise.nn.conv._shared import layer_inputs


class RadialPooling(nn.Module):
    """K learnt filters of a distance d, each 0 beyond its cutoff:

    f(d) = exp(-scaling * (d - mean) ** 2) * (cos(pi * d / cutoff) + 1) / 2

    Args:
        interaction_cutoffs: Each filter's cutoff.
        rbf_kernel_means: Each filter's mean.
        rbf_kernel_scaling: Each filter's scaling.
    """

    def __init__(
        self, interaction_cutoffs: Tensor, rbf_kernel_means: Tensor, rbf_kernel_scaling: Tensor
    ) -> None:
        super().__init__()
        self.interaction_cutoffs, self.rbf_kernel_means, self.rbf_kernel_scaling = (
            nn.Parameter(values.detach().reshape(-1, 1, 1).clone())
            for values in (interaction_cutoffs, rbf_kernel_means, rbf_kernel_scaling)
        )

    def forward(self, distances: Tensor) -> Tensor:
        """Maps (edges, 1) to (K, edges, 1).

        Args:
            distances: The length of each edge.
        """
        cutoffs = self.interaction_cutoffs
        bell = (-self.rbf_kernel_scaling * (distances - self.rbf_kernel_means).square()).exp()
        window = (torch.cos(math.pi * distances / cutoffs) + 1) / 2
        return bell * torch.where(distances <= cutoffs, window, 0)


class AtomicConv(nn.Module):
    r"""For each of T atom types and K radial filters f, the filter's sum over such neighbours.

    .. math::

        h'_v[t, k] = \sum_{e: u \to v} [h_u = t] f_k(d_e)

    Here d is an edge's length, and the brackets are 1 if the source has the type. Without
    `features_to_use`, the source's own feature t takes their place.

    Paper: Gomes et al., "Atomic Convolutional Networks for Predicting Protein-Ligand Binding
    Affinity", 2017.

    Args:
        interaction_cutoffs: Each filter's cutoff.
        rbf_kernel_means: Each filter's mean.
        rbf_kernel_scaling: Each filter's scaling.
        features_to_use: The T atom types to tell apart. By default the features are used as they
            are.

    >>> ones = torch.ones(4)
    >>> conv = dgl.nn.AtomicConv(ones, ones, ones, features_to_use=torch.tensor([6.0, 8.0]))
    >>> conv(dgl.graph(([0, 1], [1, 2])), torch.full((3, 1), 6.0), torch.rand(2, 1)).shape
    torch.Size([3, 8])
    """

    def __init__(
        self,
        interaction_cutoffs: Tensor,
        rbf_kernel_means: Tensor,
        rbf_kernel_scaling: Tensor,
        features_to_use: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.radial_pooling = RadialPooling(
            interaction_cutoffs, rbf_kernel_means, rbf_kernel_scaling
        )
        self.num_channels, self.features_to_use = 1, None
        if features_to_use is not None:
            self.num_channels = len(features_to_use)
            self.features_to_use = nn.Parameter(features_to_use, requires_grad=False)

    def forward(self, graph: DGLGraph, feat: Tensor, distances: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            graph: A graph or block with one relation.
            feat: The atom type of each source, as (sources, 1).
            distances: The length of each edge, as (edges, 1).

        Returns:
            The new features, as (destinations, T * K).
        """
        relation, src, _ = layer_inputs(self, graph, feat)
        filters = self.radial_pooling(distances.reshape(-1, 1)).permute(1, 2, 0)
        src = src.unsqueeze(-1).flatten(1)
        if self.features_to_use is not None:
            src = src == self.features_to_use
        channels = src.to(filters.dtype).unsqueeze(2)
        return Messages(self, relation).reduce("sum", channels, "u", filters).flatten(1)
