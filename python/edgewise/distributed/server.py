"""DGL's graph server, whose work the ranks do themselves."""

from collections.abc import Sequence

from edgewise.distributed.loading import Config, FileName
from edgewise.structure.ids import as_count


class DistGraphServer:
    """For programs that start servers beside their trainers. It checks its part, and that is all.

    Each trainer maps its own part, which it finds by `part_config`, `DGL_CONF_PATH` or `gpb`.

    Args:
        server_id: The server's number, from which its part follows.
        ip_config: A hint of the servers' addresses. None listens.
        num_servers: How many servers each part has.
        num_clients: A hint of the number of trainers.
        part_config: The JSON file that `partition_graph` wrote.
        disable_shared_mem: A hint not to share the part. A mapped file needs no sharing. Default:
            False.
        graph_format: A hint of the formats to make. Default: ("csc", "coo").
        use_graphbolt: A hint of which sampler to use. There is one. Default: False.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> server = dgl.distributed.DistGraphServer(0, "ip_config.txt", 1, 1, "parts/ring.json")
    """

    def __init__(
        self,
        server_id: int,
        ip_config: str,
        num_servers: int,
        num_clients: int,
        part_config: FileName,
        disable_shared_mem: bool = False,
        graph_format: str | Sequence[str] = ("csc", "coo"),
        use_graphbolt: bool = False,
    ) -> None:
        self.server_id = as_count(server_id, "server_id", "DistGraphServer")
        self.part_id = server_id // max(as_count(num_servers, "num_servers", "DistGraphServer"), 1)
        self._config = Config(part_config)
        self.gpb = self._config.book(self.part_id)

    def start(self) -> None:
        """Check the files of the part, and return, since no trainer will ask for anything."""
        self._config.part(self.part_id)
