"""Modules that hold one submodule for each node type or relation."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.ops.arguments import check_choice
from edgewise.utils import expand_as_pair

__all__ = ["HeteroEmbedding", "HeteroGraphConv", "HeteroLinear", "get_aggregate_fn"]

Aggregate = Callable[[list[Tensor], str], Any]


class HeteroGraphConv(nn.Module):
    """Runs a layer on each relation, and joins the results that reach the same node type:

        h'[t] = aggregate over relations r = (s, name, t) of mods[r](g[r], (h[s], h[t]))

    `mods` maps relations, by name or as triples, to layers, which are all set to allow nodes
    without incoming edges. `aggregate` is a name that `get_aggregate_fn` knows, or a function of
    a list of tensors and their node type.

    >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
    >>> conv = HeteroGraphConv({"plays": dgl.nn.SAGEConv((4, 5), 2, "mean")})
    >>> conv(g, {"user": torch.ones(2, 4), "game": torch.ones(1, 5)})["game"].shape
    torch.Size([1, 2])
    """

    def __init__(self, mods: Mapping[Any, nn.Module], aggregate: str | Aggregate = "sum") -> None:
        super().__init__()
        self.agg_fn = get_aggregate_fn(aggregate) if isinstance(aggregate, str) else aggregate
        self.mod_dict = mods
        self.mods = nn.ModuleDict({str(key): module for key, module in mods.items()})
        for module in self.mods.values():
            if callable(allow := getattr(module, "set_allow_zero_in_degree", None)):
                allow(True)

    def _get_module(self, etype: Any) -> nn.Module:
        for key in (etype, etype[1]) if isinstance(etype, tuple) else (etype,):
            if str(key) in self.mods:
                return self.mods[str(key)]
        raise KeyError(f"HeteroGraphConv has no layer for {etype}, only for {list(self.mods)}.")

    def forward(
        self,
        g: Any,
        inputs: Any,
        mod_args: Mapping[Any, Sequence[Any]] | None = None,
        mod_kwargs: Mapping[Any, Mapping[str, Any]] | None = None,
    ) -> dict[str, Any]:
        """Maps features by node type, or a pair of such dictionaries, to features by node type.

        A relation is skipped if either end has no input, and a type that no relation reaches is
        left out. `mod_args` and `mod_kwargs` hold further arguments for each relation's layer.
        """
        for side in inputs if isinstance(inputs, tuple) else (inputs,):
            if not hasattr(side, "keys"):
                raise DGLError(
                    "HeteroGraphConv: the input must map node types to features, "
                    f"but is {type(side).__name__}."
                )
        # A ParameterDict is no Mapping.
        src, dst = inputs if isinstance(inputs, tuple) else expand_as_pair(dict(inputs), g)
        mod_args, mod_kwargs = mod_args or {}, mod_kwargs or {}
        results: dict[str, list[Tensor]] = {ntype: [] for ntype in g.dsttypes}
        for etype in g.canonical_etypes:
            source, name, target = etype
            if source in src and target in dst:
                args = mod_args.get(etype, mod_args.get(name, ()))
                kwargs = mod_kwargs.get(etype, mod_kwargs.get(name, {}))
                layer = self._get_module(etype)
                results[target].append(layer(g[etype], (src[source], dst[target]), *args, **kwargs))
        return {ntype: self.agg_fn(parts, ntype) for ntype, parts in results.items() if parts}


def get_aggregate_fn(agg: str) -> Aggregate:
    """The function of (tensors, node type) that takes their "sum", "max", "min" or "mean", or
    makes a "stack" of them along dimension 1. It returns None for an empty list.
    """
    joins = {
        "sum": _sum_reduce_func,
        "max": _max_reduce_func,
        "min": _min_reduce_func,
        "mean": _mean_reduce_func,
    }
    check_choice(agg, (*joins, "stack"), "aggregate", "HeteroGraphConv")
    return _stack_agg_func if agg == "stack" else functools.partial(_agg_func, fn=joins[agg])


# Models that DGL pickled refer to the next six functions by name.


def _agg_func(inputs: list[Tensor], dsttype: str, fn: Callable[[list[Tensor]], Tensor]) -> Any:
    if any(part.shape != inputs[0].shape for part in inputs):
        raise DGLError(
            f"HeteroGraphConv: the results for {dsttype!r} must have one shape, "
            f"but have {[tuple(part.shape) for part in inputs]}."
        )
    return fn(inputs) if inputs else None


def _stack_agg_func(inputs: list[Tensor], dsttype: str) -> Any:
    return _agg_func(inputs, dsttype, lambda parts: torch.stack(parts, 1))


def _sum_reduce_func(parts: list[Tensor]) -> Tensor:
    # A lone result is copied too: callers change it in place, and its layer may need it.
    return functools.reduce(torch.add, parts) if len(parts) > 1 else parts[0].clone()


def _mean_reduce_func(parts: list[Tensor]) -> Tensor:
    return functools.reduce(torch.add, parts) / len(parts)


def _max_reduce_func(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).max(0).values


def _min_reduce_func(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).min(0).values


class HeteroLinear(nn.Module):
    """A linear map for each type, from `in_size[type]` to `out_size` features.

    >>> HeteroLinear({"user": 4, "game": 5}, 2)({"user": torch.ones(3, 4)})["user"].shape
    torch.Size([3, 2])
    """

    def __init__(self, in_size: Mapping[Any, int], out_size: int, bias: bool = True) -> None:
        super().__init__()
        self.linears = nn.ModuleDict(
            {str(key): nn.Linear(size, out_size, bias=bias) for key, size in in_size.items()}
        )

    def forward(self, feat: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        """The mapped features of the types that are given."""
        return {key: self.linears[str(key)](x) for key, x in feat.items()}


class HeteroEmbedding(nn.Module):
    """A table of `num_embeddings[type]` learnt rows for each type.

    >>> HeteroEmbedding({"user": 9, "game": 5}, 2)({"user": torch.tensor([0, 8])})["user"].shape
    torch.Size([2, 2])
    """

    def __init__(self, num_embeddings: Mapping[Any, int], embedding_dim: int) -> None:
        super().__init__()
        self.embeds = nn.ModuleDict(
            {str(key): nn.Embedding(rows, embedding_dim) for key, rows in num_embeddings.items()}
        )
        self.raw_keys = {str(key): key for key in num_embeddings}

    @property
    def weight(self) -> dict[Any, Any]:
        """Each type's whole table."""
        return {self.raw_keys[name]: table.weight for name, table in self.embeds.items()}

    def reset_parameters(self) -> None:
        """Glorot's uniform distribution. A new module has the standard normal one instead."""
        for table in self.weight.values():
            nn.init.xavier_uniform_(table)

    def forward(self, input_ids: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        """The rows with these ids, by type."""
        return {key: self.embeds[str(key)](ids) for key, ids in input_ids.items()}
