"""The centrality encoding of Graphormer (Ying et al., 2021)."""

from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.ops.arguments import check_choice


class DegreeEncoder(nn.Module):
    r"""Graphormer's centrality encoding: a learnt vector for each degree.

    .. math::

        x_v = z^{in}[\deg^{in}(v)] + z^{out}[\deg^{out}(v)]

    The direction "in" or "out" has only one of the two terms. Degrees above `max_degree` count as
    that. Degree 0, which also pads, gives zeros.

    Paper: Ying et al., "Do Transformers Really Perform Bad for Graph Representation?", 2021.

    Args:
        max_degree: The largest degree with a row of its own.
        embedding_dim: The size of each vector.
        direction: "in", "out" or "both". Default: "both".

    >>> dgl.nn.DegreeEncoder(5, embedding_dim=16)(torch.ones(2, 3, 4, dtype=torch.int64)).shape
    torch.Size([3, 4, 16])
    """

    def __init__(self, max_degree: int, embedding_dim: int, direction: str = "both") -> None:
        super().__init__()
        check_choice(direction, ("in", "out", "both"), "direction", "DegreeEncoder")
        self.direction, self.max_degree = direction, max_degree
        if direction == "both":
            self.encoder1 = nn.Embedding(max_degree + 1, embedding_dim, padding_idx=0)
            self.encoder2 = nn.Embedding(max_degree + 1, embedding_dim, padding_idx=0)
        else:
            self.encoder = nn.Embedding(max_degree + 1, embedding_dim, padding_idx=0)

    def forward(self, degrees: Tensor) -> Tensor:
        """Encode the degrees.

        Args:
            degrees: The degrees of the nodes, padded with 0, as (graphs, N), or (2, graphs, N) for
                "both".

        Returns:
            The encodings, as (graphs, N, embedding_dim).
        """
        degrees = degrees.clamp(0, self.max_degree)
        if self.direction != "both":
            return self.encoder(degrees)
        if len(degrees) != 2:
            raise DGLError(
                "DegreeEncoder: the direction 'both' takes in-degrees and out-degrees stacked as "
                f"(2, graphs, N), but the shape is {tuple(degrees.shape)}."
            )
        return self.encoder1(degrees[0]) + self.encoder2(degrees[1])
