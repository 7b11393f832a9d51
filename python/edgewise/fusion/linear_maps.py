"""A linear map of a concatenation, without the concatenation.

linear(cat(x[u], y[v], z)) = linear(x)[u] + linear(y)[v] + linear(z), by slices of the weight.
The rule for deferred tensors comes here. So do the stock layers, at any size and when compiled.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.layouts import Layouts
from edgewise._kernels.linear import add_linear_, linear
from edgewise._kernels.torch_private import in_forward_mode, is_plain
from edgewise.fusion.expression import Concat, Pair, Term


class Product(NamedTuple):
    """`linear(rows, weight)`, which has to run on the edges."""

    rows: Term | Pair
    weight: Tensor


def split(joined: Concat, weight: Tensor, bias: Tensor | None) -> tuple[list[Term], list[Product]]:
    """The map's terms on each end, of which the last has the bias; and those on the edges.

    A difference among the parts stays on the edges, since its terms may be far larger than it is.
    """
    on_nodes: dict[str, list[tuple[Tensor, Tensor]]] = {}
    on_edges = []
    for part, block in zip(joined.parts, weight.split(joined.widths, 1), strict=True):
        if isinstance(part, Term) and part.side != "e":
            on_nodes.setdefault(part.side, []).append((part.rows, block))
        else:
            on_edges.append(Product(part, block))
    ends: list[Term] = []
    for side, products in on_nodes.items():
        total = bias if len(ends) == len(on_nodes) - 1 else None
        for rows, block in products:
            total = linear(rows, block, total)
        assert total is not None
        ends.append(Term(side, total))
    return ends, on_edges


def with_products(relation: Layouts, total: Tensor, products: Sequence[Product]) -> Tensor:
    """`total` plus the products. It has a row for each edge, and may be overwritten."""
    for part, weight in products:
        rows = part.compute(relation)
        is_usual = rows.ndim == total.ndim == 2 and is_plain(total, rows, weight)
        is_usual = is_usual and total.dtype == rows.dtype and total.shape[1] == len(weight)
        if is_usual and not (torch.is_autocast_enabled(rows.device.type) or in_forward_mode()):
            add_linear_(total, rows, weight)
        else:
            total = total + linear(rows, weight)
    return total
