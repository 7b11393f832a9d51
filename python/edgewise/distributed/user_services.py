"""Requests of the user's own, and how they travel: as JSON and tensors, never as pickles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from edgewise.distributed.wire import Message
from edgewise.errors import DGLError

if TYPE_CHECKING:
    from edgewise.distributed.dist_graph import DistGraph
    from edgewise.distributed.graph_partition_book import RangePartitionBook
    from edgewise.graph import DGLGraph

_Travelling = TypeVar("_Travelling", bound="_Stateful")
_COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set}


class ServerState(NamedTuple):
    """What a request may use on the rank that answers it.

    Args:
        dist_graph: The latest `DistGraph` there, or None.

    >>> class CountNodes(dgl.distributed.rpc.Request):
    ...     def process_request(self, server_state):
    ...         print(server_state.dist_graph.num_nodes())
    """

    dist_graph: DistGraph | None

    @property
    def graph(self) -> DGLGraph | None:
        """That rank's part, with its halo."""
        return None if self.dist_graph is None else self.dist_graph.local_partition

    @property
    def partition_book(self) -> RangePartitionBook | None:
        """Which part owns each node and edge."""
        return None if self.dist_graph is None else self.dist_graph.get_partition_book()


class _Stateful:
    def __getstate__(self) -> object:
        """What travels: tensors, arrays, numbers, text and None, in tuples, lists and dicts."""
        return vars(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)


class Response(_Stateful):
    """What a `Request` gives back. Its attributes travel, or else what `__getstate__` gives.

    >>> from dgl.distributed import rpc
    >>> class Count(rpc.Response):
    ...     def __init__(self, value):
    ...         self.value = value
    >>> class Ask(rpc.Request):
    ...     def process_request(self, server_state):
    ...         return Count(7)
    >>> dgl.distributed.initialize()
    >>> rpc.register_service(1000, Ask, Count)
    >>> rpc.remote_call([(0, Ask())])[0].value
    7
    """


class Request(_Stateful):
    """Work for another rank. A subclass defines `process_request`, and travels as a `Response`.

    >>> from dgl.distributed import rpc
    >>> class Count(rpc.Response):
    ...     def __init__(self, value):
    ...         self.value = value
    >>> class Ask(rpc.Request):
    ...     def process_request(self, server_state):
    ...         return Count(7)
    >>> dgl.distributed.initialize()
    >>> rpc.register_service(1000, Ask, Count)
    >>> rpc.remote_call([(0, Ask())])[0].value
    7
    """

    def process_request(self, server_state: ServerState) -> Response | None:
        """Do the work, in a thread of the rank that was asked.

        Args:
            server_state: That rank's graph.

        Returns:
            The response, or None if there is none.
        """
        raise NotImplementedError(f"{type(self).__name__} must define process_request.")


_services: dict[int, tuple[type[Request], type[Response] | None]] = {}


def register_service(
    service_id: int, req_cls: type[Request], res_cls: type[Response] | None = None
) -> None:
    """Allow a kind of request. Every rank must do so before any sends one.

    Args:
        service_id: A number for it, which is the same on all ranks.
        req_cls: The class of the requests.
        res_cls: That of their responses, if they have any. By default they have none.

    >>> from dgl.distributed import rpc
    >>> class Count(rpc.Response):
    ...     def __init__(self, value):
    ...         self.value = value
    >>> class Ask(rpc.Request):
    ...     def process_request(self, server_state):
    ...         return Count(7)
    >>> dgl.distributed.initialize()
    >>> rpc.register_service(1000, Ask, Count)
    >>> rpc.remote_call([(0, Ask())])[0].value
    7
    """
    _services[service_id] = req_cls, res_cls


def packed_request(request: Request) -> Message:
    """The `request`, with the number of its service."""
    for service_id, (kind, _) in _services.items():
        if type(request) is kind:
            return _packed(service_id, request)
    raise DGLError(f"{type(request).__name__} is not known. Call register_service first.")


def answer(message: Message, state: ServerState) -> Message:
    """The packed response to the packed request `message`."""
    if (service_id := message.note[0]) not in _services:
        raise DGLError(f"The service {service_id} is not known. Call register_service first.")
    request_kind, response_kind = _services[service_id]
    response = _unpacked(request_kind, message).process_request(state)
    if response is None:
        return Message()
    if type(response) is not response_kind:
        raise DGLError(f"The service {service_id} is not registered with {type(response)}.")
    return _packed(service_id, response)


def unpacked_response(message: Message) -> Response | None:
    """The response in what `answer` gave, if there is one."""
    kind = None if message.note is None else _services[message.note[0]][1]
    return None if kind is None else _unpacked(kind, message)


def _packed(service_id: int, value: _Stateful) -> Message:
    tensors: list[Tensor] = []
    return Message([service_id, _encoded(value.__getstate__(), tensors)], tensors)


def _unpacked(kind: type[_Travelling], message: Message) -> _Travelling:
    value = object.__new__(kind)
    if (state := _decoded(message.note[1], message.tensors)) is not None:
        value.__setstate__(state)  # type: ignore[arg-type]
    return value


def _encoded(value: object, tensors: list[Tensor]) -> object:
    """`value` for JSON. All but numbers, text and None becomes a list that names its kind."""
    if value is None or isinstance(value, (int, float, str)):
        return value
    if isinstance(value, np.generic):
        return _encoded(value.item(), tensors)
    if isinstance(value, (Tensor, np.ndarray)):
        tensors.append(torch.asarray(value, device="cpu", copy=True, requires_grad=False))
        return ["tensor" if isinstance(value, Tensor) else "array", len(tensors) - 1]
    if isinstance(value, dict):
        return ["dict", *(_encoded(pair, tensors) for pair in value.items())]
    if type(value) in _COLLECTIONS.values():
        return [type(value).__name__, *(_encoded(each, tensors) for each in value)]  # type: ignore[attr-defined]
    raise DGLError(
        f"A request or response cannot hold a {type(value).__name__}, since ranks exchange no "
        "pickles. Have __getstate__ give tensors, numbers and text, in tuples, lists and dicts."
    )


def _decoded(encoded: object, tensors: Sequence[Tensor]) -> object:
    if not isinstance(encoded, list):
        return encoded
    kind, *parts = encoded
    if kind in ("tensor", "array"):
        return tensors[parts[0]] if kind == "tensor" else tensors[parts[0]].numpy()
    return {**_COLLECTIONS, "dict": dict}[kind](_decoded(each, tensors) for each in parts)
