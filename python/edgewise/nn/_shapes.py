"""Changes of shape in the forms that torch's older ONNX exporter translates for every size."""

from collections.abc import Sequence

from torch import Tensor


def unflattened(x: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """`x.unflatten(dim, sizes)`, without a size of -1, which means nothing where there are no rows.

    That exporter's own `unflatten` also declares the example's number of rows.
    """
    shape = list(x.shape)
    shape[dim : dim + 1 or None] = sizes
    return x.view(shape)
