"""`GATConv` in another order: each head sums the neighbours' inputs, and then maps that sum.

A sampled block has many times more sources than destinations. In this order no source is mapped,
except to its scores.
"""

import torch
from torch import Tensor

from edgewise._kernels.backend import WIDE_FLOATS
from edgewise._kernels.block_products import block_mm
from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import linear
from edgewise._kernels.messages import spmm
from edgewise._kernels.torch_private import is_plain
from edgewise.nn.conv._heads import scoring_matrix

# Costs of one pass, in the multiply-adds of a dense product.
_COST_OF_A_STORED_NUMBER = 48
_COST_OF_A_GATHERED_NUMBER = 4
_COST_OF_AN_EDGE = 768  # for each head, which gets a copy of it and a weight
_COST_OF_A_WEIGHT = 128  # which is rearranged, and multiplied by the vectors
_COST_OF_THE_CALLS = 1 << 24


def has_many_sources(relation: Layouts) -> bool:
    """Whether `sums_first` is worth asking. Comparing traced sizes would tie a program to them."""
    return is_plain() and relation.num_src >= 2 * relation.num_dst


def sums_first(relation: Layouts, src: Tensor, weight: Tensor, heads: int) -> bool:
    """Whether this order takes these operands, and should take less time."""
    num_src, num_dst, num_edges = relation.sizes
    width, in_size = weight.shape
    mapping = width * (
        num_src * (in_size + _COST_OF_A_STORED_NUMBER) + num_edges * _COST_OF_A_GATHERED_NUMBER
    )
    summing = (
        (num_dst + _COST_OF_A_WEIGHT) * width * in_size
        + ((num_src + heads * num_dst) * in_size + num_dst * width) * _COST_OF_A_STORED_NUMBER
        + num_edges * heads * (in_size * _COST_OF_A_GATHERED_NUMBER + _COST_OF_AN_EDGE)
    )
    return (
        summing + _COST_OF_THE_CALLS < mapping
        and relation.is_plain(src, weight)
        and src.ndim == 2
        and src.is_cpu
        and weight.is_cpu
        and src.dtype == weight.dtype
        and src.dtype in WIDE_FLOATS
        and not torch.is_autocast_enabled("cpu")
    )


def input_scores(x: Tensor, weight: Tensor, *vectors: Tensor) -> list[Tensor]:
    """`head_scores` of `x @ weight.T`, without that product."""
    scoring = scoring_matrix(weight, torch.cat(vectors)).mT.flatten(0, 1)
    return list(linear(x, scoring).unsqueeze(2).chunk(len(vectors), 1))


def mapped_sums(relation: Layouts, src: Tensor, attention: Tensor, weight: Tensor) -> Tensor:
    """Each head's sum of `src @ weight.T` by its `attention`, which is (edges, heads, 1)."""
    (num_src, num_dst, _), heads = relation.sizes, attention.shape[1]
    # With a destination for each head, the sources' gradient is one sum over all heads.
    sources, destinations = relation.ends_for_now()
    each_head = torch.arange(heads, device=src.device)
    by_head = Layouts(
        "coo",
        sources.long().unsqueeze(1).expand(-1, heads).flatten().contiguous(),
        (destinations.long().unsqueeze(1) * heads + each_head).flatten(),
        None,
        num_src,
        num_dst * heads,
    )
    sums = spmm(by_head, src, attention.reshape(-1, 1), "mul", "u", "e", "sum", "v")
    rows = torch.arange(num_dst, device=src.device)
    of_one_type = Layouts("csc", rows.new_tensor([0, num_dst]), rows, None, num_dst, 1)
    blocks = weight.unflatten(0, (1, heads, -1)).mT
    return block_mm(of_one_type, sums.unflatten(0, (num_dst, heads)), blocks)
