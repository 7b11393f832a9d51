"""Helpers for those who write their own layers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeGuard, TypeVar, overload

import torch
from torch import Tensor

from edgewise._arrays import Index, toindex
from edgewise._kernels.devices import Device, require_device
from edgewise._shared_arrays import create_shared_mem_array, get_shared_mem_array
from edgewise.base import EID, NID
from edgewise.errors import DGLError
from edgewise.features.frame import Frame
from edgewise.features.lazy import moved, rows_of
from edgewise.features.pinned import (
    gather_pinned_tensor_rows,
    pin_memory_inplace,
    scatter_pinned_tensor_rows,
)
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import edge_frames_of, node_frames_of, set_parts
from edgewise.structure.ids import Ids, as_count
from edgewise.structure.topology import topology_of

__all__ = [
    "Index",
    "apply_each",
    "check_eq_shape",
    "create_shared_mem_array",
    "expand_as_pair",
    "extract_edge_subframes",
    "extract_node_subframes",
    "gather_pinned_tensor_rows",
    "get_num_threads",
    "get_shared_mem_array",
    "pin_memory_inplace",
    "prepare_tensor",
    "prepare_tensor_dict",
    "prepare_tensor_or_dict",
    "recursive_apply",
    "scatter_pinned_tensor_rows",
    "set_new_frames",
    "set_num_threads",
    "toindex",
]

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@overload
def expand_as_pair(input_: int | tuple[int, int], g: None = None) -> tuple[int, int]: ...
@overload
def expand_as_pair(
    input_: Tensor | tuple[Tensor, Tensor], g: DGLGraph | None = None
) -> tuple[Tensor, Tensor]: ...
@overload
def expand_as_pair(input_: object, g: DGLGraph | None = None) -> tuple[Any, Any]: ...
def expand_as_pair(input_: Any, g: DGLGraph | None = None) -> tuple[Any, Any]:
    """Return (source, destination) features or sizes.

    Args:
        input_: A tensor, a dict of them by type, or a size. A tuple is a pair already.
        g: In a block the destinations come first among the sources, so they get the first rows. By
            default both get the same.

    Returns:
        (that of the sources, that of the destinations).

    >>> dgl.utils.expand_as_pair(16)
    (16, 16)
    """
    if isinstance(input_, tuple):
        return input_
    if g is None or not g.is_block:
        return input_, input_
    if isinstance(input_, Mapping):
        return input_, {ntype: value[: g.num_dst_nodes(ntype)] for ntype, value in input_.items()}
    return input_, input_[: g.num_dst_nodes()]


def check_eq_shape(input_: Tensor | tuple[Tensor, Tensor]) -> None:
    """Refuse source and destination features whose rows differ in shape.

    Args:
        input_: A pair of tensors, or one for both.

    >>> dgl.utils.check_eq_shape((torch.ones(5, 4), torch.ones(2, 4)))
    """
    src, dst = expand_as_pair(input_)
    if src.shape[1:] != dst.shape[1:]:
        raise DGLError(
            f"Source rows have shape {tuple(src.shape[1:])} and destination rows "
            f"{tuple(dst.shape[1:])}, but they must match."
        )


def prepare_tensor(g: DGLGraph, data: Ids, name: str) -> Tensor:
    """Return ids as a vector of a graph's id type on its device.

    Args:
        g: The graph.
        data: The ids.
        name: What errors call them.

    Returns:
        The ids as tensors, in the form that they were given in.

    >>> dgl.utils.prepare_tensor(dgl.graph(([0], [1])).int(), [0, 1], "nodes")
    tensor([0, 1], dtype=torch.int32)
    """
    return topology_of(g).ids(data, None, name, "prepare_tensor")


def prepare_tensor_dict(g: DGLGraph, data: Mapping[_Key, Ids], name: str) -> dict[_Key, Tensor]:
    """`prepare_tensor` for the ids of each type.

    Args:
        g: The graph.
        data: The ids by type.
        name: What errors call them.

    Returns:
        A vector for each key.

    >>> dgl.utils.prepare_tensor_dict(dgl.graph(([0], [1])), {"_N": [0, 1]}, "nodes")
    {'_N': tensor([0, 1])}
    """
    return {key: prepare_tensor(g, ids, f"{name}[{key!r}]") for key, ids in data.items()}


@overload
def prepare_tensor_or_dict(g: DGLGraph, data: Ids, name: str) -> Tensor: ...
@overload
def prepare_tensor_or_dict(
    g: DGLGraph, data: Mapping[_Key, Ids], name: str
) -> dict[_Key, Tensor]: ...
def prepare_tensor_or_dict(
    g: DGLGraph, data: Ids | Mapping[_Key, Ids], name: str
) -> Tensor | dict[_Key, Tensor]:
    """`prepare_tensor` for ids, or for a dict of them by type.

    Args:
        g: The graph.
        data: The ids, or a dict of them.
        name: What errors call them.

    Returns:
        The ids as tensors, in the form that they were given in.

    >>> dgl.utils.prepare_tensor_or_dict(dgl.graph(([0], [1])).int(), [0, 1], "nodes")
    tensor([0, 1], dtype=torch.int32)
    """
    if isinstance(data, Mapping):
        return prepare_tensor_dict(g, data, name)
    return prepare_tensor(g, data, name)


@overload
def apply_each(
    data: Mapping[_Key, object], fn: Callable[..., _Value], *args: object, **kwargs: object
) -> dict[_Key, _Value]: ...
@overload
def apply_each(
    data: Tensor, fn: Callable[..., _Value], *args: object, **kwargs: object
) -> _Value: ...
@overload
def apply_each(
    data: Sequence[object], fn: Callable[..., _Value], *args: object, **kwargs: object
) -> list[_Value]: ...
def apply_each(data: object, fn: Callable[..., _Value], *args: object, **kwargs: object) -> object:
    """Call a function on each value of a dict or item of a sequence, or on `data` itself.

    `apply_each(h, F.relu)` serves a heterograph's features and a plain tensor alike.

    Args:
        data: The items.
        fn: The function.
        args: Its further positional arguments.
        kwargs: Its keyword arguments.

    Returns:
        The results, as a dict, a list or one value.

    >>> dgl.apply_each({"user": torch.tensor([-1, 2])}, torch.relu)
    {'user': tensor([0, 2])}
    """
    if isinstance(data, Mapping):
        return {key: fn(item, *args, **kwargs) for key, item in data.items()}
    if _is_sequence(data):
        return [fn(item, *args, **kwargs) for item in data]
    return fn(data, *args, **kwargs)


def recursive_apply(
    data: object, fn: Callable[..., object], *args: object, **kwargs: object
) -> Any:
    """Like `apply_each`, through any depth of dicts and sequences. Tuples stay tuples.

    Args:
        data: The items.
        fn: The function.
        args: Its further positional arguments.
        kwargs: Its keyword arguments.

    Returns:
        The results, nested as `data` is.

    >>> dgl.utils.recursive_apply({"a": [-1, (-2, 3)]}, abs)
    {'a': [1, (2, 3)]}
    """
    if not (isinstance(data, Mapping) or _is_sequence(data)):
        return fn(data, *args, **kwargs)
    items = apply_each(data, lambda item: recursive_apply(item, fn, *args, **kwargs))
    return tuple(items) if isinstance(data, tuple) else items


def extract_node_subframes(
    graph: DGLGraph, nodes_or_device: Sequence[Ids] | Device | None, store_ids: bool = True
) -> list[Frame]:
    """The lazy features of some nodes of each type.

    Args:
        graph: The graph.
        nodes_or_device: Ids for each type. A device, or None for the graph's, stands for all nodes.
        store_ids: Whether to add the ids as `NID`. Default: True.

    Returns:
        A frame for each node type.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> dgl.utils.extract_node_subframes(g, [torch.tensor([3])])[0]["x"]
    tensor([4.])
    """
    id_name = NID if store_ids else None
    return _subframes(
        graph, node_frames_of(graph), nodes_or_device, id_name, "extract_node_subframes"
    )


def extract_edge_subframes(
    graph: DGLGraph, edges_or_device: Sequence[Ids] | Device | None, store_ids: bool = True
) -> list[Frame]:
    """The lazy features of some edges of each type.

    Args:
        graph: The graph.
        edges_or_device: Ids for each type. A device, or None for the graph's, stands for all edges.
        store_ids: Whether to add the ids as `EID`. Default: True.

    Returns:
        A frame for each edge type.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.utils.extract_edge_subframes(g, [torch.tensor([2])])[0][dgl.EID]
    tensor([2])
    """
    id_name = EID if store_ids else None
    return _subframes(
        graph, edge_frames_of(graph), edges_or_device, id_name, "extract_edge_subframes"
    )


def set_new_frames(
    graph: DGLGraph,
    *,
    node_frames: Sequence[Frame] | None = None,
    edge_frames: Sequence[Frame] | None = None,
) -> None:
    """Replace the features of all node types, or all edge types, with one frame for each.

    Args:
        graph: The graph to change.
        node_frames: A frame for each node type. By default the nodes keep their features.
        edge_frames: A frame for each edge type. By default the edges keep their features.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> g.ndata["x"] = torch.tensor([1.0, 2.0, 3.0, 4.0])
    >>> small = dgl.graph(([0], [1]))
    >>> frames = dgl.utils.extract_node_subframes(g, [torch.tensor([2, 3])])
    >>> dgl.utils.set_new_frames(small, node_frames=frames)
    >>> small.ndata["x"]
    tensor([3., 4.])
    """
    set_parts(
        graph,
        None,
        _fitting(node_frames, node_frames_of(graph)),
        _fitting(edge_frames, edge_frames_of(graph)),
    )


def get_num_threads() -> int:
    """The number of threads that CPU kernels use, which is torch's.

    >>> dgl.utils.get_num_threads() == torch.get_num_threads()
    True
    """
    return torch.get_num_threads()


def set_num_threads(num_threads: int) -> None:
    """Set the number of threads of CPU kernels, and of torch with them.

    Args:
        num_threads: How many, from 1.

    >>> dgl.utils.set_num_threads(torch.get_num_threads())
    """
    if as_count(num_threads, "num_threads", "set_num_threads") == 0:
        raise DGLError("set_num_threads: num_threads must be at least 1.")
    torch.set_num_threads(num_threads)


def _is_sequence(data: object) -> TypeGuard[Sequence[object]]:
    return isinstance(data, Sequence) and not isinstance(data, (str, bytes))


def _subframes(
    g: DGLGraph,
    frames: list[Frame],
    wanted: Sequence[Ids] | Device | None,
    id_name: str | None,
    caller: str,
) -> list[Frame]:
    if wanted is None:
        return [frame.clone() for frame in frames]
    if isinstance(wanted, Device):
        return [moved(frame, require_device(wanted, caller)) for frame in frames]
    if len(wanted) != len(frames):
        raise DGLError(
            f"{caller}: the graph has {len(frames)} types, but there are ids for {len(wanted)}."
        )
    return [
        rows_of(frame, topology_of(g).ids(ids, frame.num_rows, "the ids", caller), id_name)
        for frame, ids in zip(frames, wanted, strict=True)
    ]


def _fitting(new: Sequence[Frame] | None, old: list[Frame]) -> list[Frame]:
    if new is None:
        return old
    given, needed = ([(f.num_rows, str(f.device)) for f in frames] for frames in (new, old))
    if given != needed:
        raise DGLError(
            f"set_new_frames: the frames' numbers of rows and devices are {given}, "
            f"but must match the graph's {needed}."
        )
    return list(new)
