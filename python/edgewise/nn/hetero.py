"""Modules that hold one submodule for each node type or relation."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from edgewise.errors import DGLError
from edgewise.fusion.dropouts import before_dropout
from edgewise.graph.dglgraph import DGLGraph
from edgewise.nn._relations import ByType, Call, run_layers
from edgewise.nn._summed_means import summed_means
from edgewise.ops.arguments import check_choice
from edgewise.structure.topology import Topology, topology_of
from edgewise.utils import expand_as_pair

__all__ = ["HeteroEmbedding", "HeteroGraphConv", "HeteroLinear", "get_aggregate_fn"]

Aggregate = Callable[[list[Tensor], str], Any]
TypeName = str | tuple[str, str, str]
_Key = TypeVar("_Key")


class HeteroGraphConv(nn.Module):
    r"""Runs a layer on each relation r, and joins the results that reach the same node type t.

    .. math::

        h'_t = \operatorname{aggregate}_{r: s \to t} \text{mods}_r(g_r, (h_s, h_t))

    Stock `GraphConv`, `SAGEConv` and `GATConv` layers of one shape run together, in a few kernel
    calls for all their relations.

    Paper: Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks", 2018.

    Args:
        mods: The layer of each relation, by name or by triple. All are set to allow nodes without
            incoming edges.
        aggregate: A name that `get_aggregate_fn` knows, or a function of a list of tensors and
            their node type. Default: "sum".

    >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
    >>> conv = dgl.nn.HeteroGraphConv({"plays": dgl.nn.SAGEConv((4, 5), 2, "mean")})
    >>> conv(g, {"user": torch.ones(2, 4), "game": torch.ones(1, 5)})["game"].shape
    torch.Size([1, 2])
    """

    def __init__(self, mods: Mapping[Any, nn.Module], aggregate: str | Aggregate = "sum") -> None:
        super().__init__()
        self.mod_dict = mods
        self.mods = nn.ModuleDict({str(key): module for key, module in mods.items()})
        # After `mods`: an optimizer's checkpoint names parameters by their order.
        self.agg_fn = get_aggregate_fn(aggregate) if isinstance(aggregate, str) else aggregate
        for module in self.mods.values():
            if callable(allow := getattr(module, "set_allow_zero_in_degree", None)):
                allow(True)

    def _get_module(self, etype: TypeName) -> nn.Module:
        mods = self.mods
        for key in (str(etype), etype[1]) if isinstance(etype, tuple) else (etype,):
            if key in mods:
                return mods[key]
        raise KeyError(f"HeteroGraphConv has no layer for {etype}, only for {list(self.mods)}.")

    def forward(
        self,
        g: DGLGraph,
        inputs: ByType | tuple[ByType, ByType],
        mod_args: Mapping[Any, Sequence[object]] | None = None,
        mod_kwargs: Mapping[Any, Mapping[str, object]] | None = None,
    ) -> dict[str, Any]:
        """Apply the layer.

        Args:
            g: A heterograph or block.
            inputs: Features by node type, or a pair of such dictionaries for the sources and the
                destinations. A relation is skipped if either end has no input.
            mod_args: Further arguments for each relation's layer, by name or by triple. By default
                there are none.
            mod_kwargs: Further keyword arguments, likewise. By default there are none.

        Returns:
            The new features by node type. A type that no relation reaches is left out.
        """
        for side in inputs if isinstance(inputs, tuple) else (inputs,):
            if not hasattr(side, "keys"):
                raise DGLError(
                    "HeteroGraphConv: the input must map node types to features, "
                    f"but is {type(side).__name__}."
                )
        topology = topology_of(g, "HeteroGraphConv")
        src, dst = inputs if isinstance(inputs, tuple) else (inputs, None)
        layers = {
            type_id: self._get_module(etype)
            for type_id, etype in enumerate(topology.schema.canonical_etypes)
            if etype[0] in src and etype[2] in (src if dst is None else dst)
        }
        join = _join_of(self.agg_fn)
        may_add = join in (_sum_reduce_func, _mean_reduce_func)
        parts = None
        if may_add and not (mod_args or mod_kwargs):
            parts = summed_means(topology, layers, src, dst)
        if parts is None:
            # A ParameterDict is no Mapping.
            pair = expand_as_pair(dict(src), g) if dst is None else (src, dst)
            calls = _calls(topology, layers, pair, mod_args or {}, mod_kwargs or {})
            parts = run_layers(g, calls, may_add)
        results = {}
        for ntype, type_id in topology.schema.dst_ids.items():
            tensors, count, are_ours = parts.get(type_id, ([], 0, False))
            if are_ours:
                total = tensors[0] if len(tensors) == 1 else _sum(tensors, ntype)
                results[ntype] = total if join is _sum_reduce_func else total / count
            elif tensors:
                results[ntype] = self.agg_fn(tensors, ntype)
        return {ntype: before_dropout(out) for ntype, out in results.items()}


def _calls(
    topology: Topology,
    layers: Mapping[int, nn.Module],
    inputs: tuple[ByType, ByType],
    args: Mapping[Any, Sequence[object]],
    kwargs: Mapping[Any, Mapping[str, object]],
) -> dict[int, Call]:
    """Each of the `layers` with its own arguments."""
    calls = {}
    for type_id, layer in layers.items():
        source, name, target = etype = topology.schema.canonical_etypes[type_id]
        calls[type_id] = Call(
            layer,
            inputs[0][source],
            inputs[1][target],
            args.get(etype, args.get(name, ())),
            kwargs.get(etype, kwargs.get(name, {})),
        )
    return calls


def _sum(parts: list[Tensor], ntype: str) -> Tensor:
    _check_shapes(parts, ntype)
    return _sum_reduce_func(parts)


def _check_shapes(parts: list[Tensor], ntype: str) -> None:
    if any(part.shape != parts[0].shape for part in parts):
        raise DGLError(
            f"HeteroGraphConv: the results for {ntype!r} must have one shape, "
            f"but have {[tuple(part.shape) for part in parts]}."
        )


def _join_of(aggregate: Aggregate) -> object:
    """The function that joins the tensors, if `get_aggregate_fn` made `aggregate`."""
    if isinstance(aggregate, functools.partial) and aggregate.func is _agg_func:
        return aggregate.keywords["fn"]
    return None


def get_aggregate_fn(agg: str) -> Aggregate:
    """Look up a way to join the results of several relations.

    Args:
        agg: "sum", "max", "min", "mean", or "stack" to stack them along dimension 1.

    Returns:
        A function of (tensors, node type), which returns None if it is given no tensors.

    >>> join = dgl.nn.get_aggregate_fn("max")
    >>> join([torch.tensor([1, 5]), torch.tensor([3, 2])], "user")
    tensor([3, 5])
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


def _agg_func(
    inputs: list[Tensor], dsttype: str, fn: Callable[[list[Tensor]], Tensor]
) -> Tensor | None:
    _check_shapes(inputs, dsttype)
    return fn(inputs) if inputs else None


def _stack_agg_func(inputs: list[Tensor], dsttype: str) -> Tensor | None:
    return _agg_func(inputs, dsttype, lambda parts: torch.stack(parts, 1))


def _sum_reduce_func(parts: list[Tensor]) -> Tensor:
    if len(parts) == 1:
        return parts[0].clone()  # Callers change it in place, and its layer may need it.
    if _rounds_coarsely(parts):
        return torch.stack(parts).sum(0)
    return functools.reduce(torch.add, parts)


def _mean_reduce_func(parts: list[Tensor]) -> Tensor:
    if _rounds_coarsely(parts):
        return torch.stack(parts).mean(0)
    return functools.reduce(torch.add, parts) / len(parts)


def _rounds_coarsely(parts: list[Tensor]) -> bool:
    """Adding such parts one by one would lose the later ones. Torch's reductions add in 32 bits."""
    return parts[0].dtype in (torch.float16, torch.bfloat16)


def _max_reduce_func(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).max(0).values


def _min_reduce_func(parts: list[Tensor]) -> Tensor:
    return torch.stack(parts).min(0).values


class HeteroLinear(nn.Module):
    """A linear map for each type.

    Args:
        in_size: The features of each type's input.
        out_size: The features of every result.
        bias: Whether the maps have biases. Default: True.

    >>> dgl.nn.HeteroLinear({"user": 4, "game": 5}, 2)({"user": torch.ones(3, 4)})["user"].shape
    torch.Size([3, 2])
    """

    def __init__(self, in_size: Mapping[Any, int], out_size: int, bias: bool = True) -> None:
        super().__init__()
        self.linears = nn.ModuleDict(
            {str(key): nn.Linear(size, out_size, bias=bias) for key, size in in_size.items()}
        )

    def forward(self, feat: Mapping[_Key, Tensor]) -> dict[_Key, Tensor]:
        """Apply each type's map.

        Args:
            feat: The features of some types, each as (rows, its in_size).

        Returns:
            For the same types, (rows, out_size).
        """
        return {key: self.linears[str(key)](x) for key, x in feat.items()}


class HeteroEmbedding(nn.Module):
    """A table of learnt rows for each type.

    Args:
        num_embeddings: The number of rows of each type.
        embedding_dim: The size of a row.

    >>> layer = dgl.nn.HeteroEmbedding({"user": 9, "game": 5}, 2)
    >>> layer({"user": torch.tensor([0, 8])})["user"].shape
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

    def forward(self, input_ids: Mapping[_Key, Tensor]) -> dict[_Key, Tensor]:
        """Look up rows.

        Args:
            input_ids: The ids of some types.

        Returns:
            For the same types, (ids, embedding_dim).
        """
        return {key: self.embeds[str(key)](ids) for key, ids in input_ids.items()}
