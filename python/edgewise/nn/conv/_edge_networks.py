"""A layer's networks on the edges, by way of the same lowering as users' functions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgewise.fusion import lowering, starts
from edgewise.fusion.deferred import Deferred, gather
from edgewise.fusion.expression import Concat, Term
from edgewise.fusion.linear_maps import Product, split, with_products
from edgewise.fusion.switch import is_worth_deferring
from edgewise.nn._networks import apply_network
from edgewise.nn._stock import is_stock, is_stock_linear
from edgewise.nn.conv._messages import Messages
from edgewise.ops.arguments import check_features


class EdgeNetworks(Messages):
    """`Messages`, with modules that run on each edge."""

    def network(
        self, module: nn.Module, src: Tensor, dst: Tensor, extra: Sequence[Tensor]
    ) -> Tensor:
        """`module(cat(src[u], dst[v], *extra))` for each edge. The result may be deferred."""
        relation = self.relation
        if is_worth_deferring(relation, src, "u") and is_worth_deferring(relation, dst, "v"):
            ends = gather(relation, src, "u"), gather(relation, dst, "v")
            return module(torch.cat([*ends, *extra], -1))
        # On a small graph, and when compiled, the first linear map is lowered without deferring.
        first, *rest = module if is_stock(module, nn.Sequential) and len(module) else [module]
        if is_stock_linear(first):
            (u, v), products = _split(first, src, dst, extra)
            rows = with_products(relation, self.combine(u.rows, "u", "add", v.rows, "v"), products)
        else:
            rows = first(torch.cat([self.gather(src, "u"), self.gather(dst, "v"), *extra], -1))
        for each in rest:
            rows = apply_network(each, rows)
        return rows

    def split_network(
        self, module: nn.Module, src: Tensor, dst: Tensor, extra: Sequence[Tensor]
    ) -> tuple[Tensor, str, Tensor | None]:
        """The same as (values, where they belong, a term to add that belongs to destinations)."""
        if not is_stock_linear(module):
            return self.network(module, src, dst, extra), "e", None
        (u, v), products = _split(module, src, dst, extra)
        if not products:
            return u.rows, "u", v.rows
        return with_products(self.relation, self.gather(u.rows, "u"), products), "e", v.rows

    def sum_of_ends(self, src: Tensor, dst: Tensor, module: nn.Module, own: Tensor) -> Tensor:
        """`src[u] + dst[v] + module(own)` for each edge."""
        if not is_stock_linear(module):
            return self.combine(src, "u", "add", dst, "v") + module(own)
        total = self.combine(
            src, "u", "add", dst if module.bias is None else dst + module.bias.to(dst.dtype), "v"
        )
        return with_products(self.relation, total, [Product(Term("e", own), module.weight)])

    def filtered_sum(self, values: Tensor, network: nn.Module, own: Tensor) -> Tensor:
        """The sum of `values[u] * network(own)` for each destination, in tiles if that is large."""
        relation = self.relation
        if not (starts.may_start(relation) and is_worth_deferring(relation, values, "u")):
            return self.reduce("sum", values, "u", apply_network(network, own))
        with starts.watching(relation, [own]):
            filters = network(own)
        if (
            type(filters) is not Deferred
            or filters.shape[1:] != values.shape[1:]
            or filters.dtype != values.dtype
        ):
            return self.reduce("sum", values, "u", filters)
        check_features(relation, values, "u", self.caller)
        messages = Term("e", gather(relation, values, "u") * filters)
        return lowering.reduced(relation, messages, "sum", self.caller, is_last_use=True)


def _split(
    module: nn.Linear, src: Tensor, dst: Tensor, extra: Sequence[Tensor]
) -> tuple[list[Term], list[Product]]:
    parts = [Term("u", src), Term("v", dst)]
    if extra:
        parts.append(Term("e", torch.cat([*extra], -1) if len(extra) > 1 else extra[0]))
    return split(Concat(tuple(parts)), module.weight, module.bias)
