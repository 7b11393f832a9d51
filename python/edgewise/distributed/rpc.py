"""Sends requests of the user's own to servers. A server is the first rank of a part."""

from collections.abc import Iterable

from edgewise.distributed import routing
from edgewise.distributed.dist_context import client_barrier, current, get_num_client, get_rank
from edgewise.distributed.user_services import (
    Request,
    Response,
    packed_request,
    register_service,
    unpacked_response,
)
from edgewise.errors import DGLError

__all__ = [
    "Request",
    "Response",
    "client_barrier",
    "get_machine_id",
    "get_num_client",
    "get_num_machines",
    "get_num_server",
    "get_rank",
    "recv_response",
    "register_service",
    "remote_call",
    "remote_call_to_machine",
    "send_request",
    "send_request_to_machine",
]


def get_num_server() -> int:
    """The number of parts of the latest DistGraph, or before there is one, of ranks.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.rpc.get_num_server()
    1
    """
    session = current()
    return session.cluster.size if session.book is None else session.book.num_partitions()


def get_machine_id() -> int:
    """The number of this rank's part. DGL has one part for each machine.

    >>> dgl.distributed.initialize()
    >>> dgl.distributed.rpc.get_machine_id()
    0
    """
    return get_rank() // current().ranks_per_part(get_num_server())


def send_request(target: int, request: Request) -> None:
    """Have a server process a request. Its response, if any, waits for `recv_response`.

    Args:
        target: The server's number.
        request: An instance of a class that `register_service` was given.

    >>> from dgl.distributed import rpc
    >>> class Count(rpc.Response):
    ...     def __init__(self, value):
    ...         self.value = value
    >>> class Ask(rpc.Request):
    ...     def process_request(self, server_state):
    ...         return Count(7)
    >>> dgl.distributed.initialize()
    >>> rpc.register_service(1000, Ask, Count)
    >>> rpc.send_request(0, Ask())
    >>> rpc.recv_response().value
    7
    """
    if (response := _call(target, request)) is not None:
        current().responses.append(response)


def recv_response(timeout: int = 0) -> Response | None:
    """The oldest response that has not been read.

    Args:
        timeout: In milliseconds. Responses arrive within `send_request`, so none is waited for:
            without one, the result is None, or with 0, which DGL takes for no limit, an error.
            Default: 0.

    Returns:
        The response, or None.

    >>> from dgl.distributed import rpc
    >>> class Count(rpc.Response):
    ...     def __init__(self, value):
    ...         self.value = value
    >>> class Ask(rpc.Request):
    ...     def process_request(self, server_state):
    ...         return Count(7)
    >>> dgl.distributed.initialize()
    >>> rpc.register_service(1000, Ask, Count)
    >>> rpc.send_request(0, Ask())
    >>> rpc.recv_response().value
    7
    """
    if responses := current().responses:
        return responses.popleft()
    if timeout == 0:
        raise DGLError("recv_response: every response has been read, so none would ever come.")
    return None


def remote_call(
    target_and_requests: Iterable[tuple[int, Request]], timeout: int = 0
) -> list[Response | None]:
    """The responses to several requests, in their order.

    Args:
        target_and_requests: Pairs of a server's number and a request.
        timeout: A hint of how often to look for responses, in milliseconds. Default: 0.

    Returns:
        A list with a response, or None, for each request.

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
    return [_call(target, request) for target, request in target_and_requests]


get_num_machines = get_num_server
send_request_to_machine = send_request
remote_call_to_machine = remote_call


def _call(target: int, request: Request) -> Response | None:
    session = current()
    servers = routing.owners(session, get_num_server())
    if not 0 <= target < len(servers):
        raise DGLError(f"Server {target} does not exist among {len(servers)}.")
    (reply,) = session.cluster.call("user", {servers[target]: packed_request(request)}).values()
    return unpacked_response(reply)
