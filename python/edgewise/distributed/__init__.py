"""Training on a graph that is partitioned over several processes, which torchrun starts."""

from edgewise.distributed import kvstore, optim, role, rpc
from edgewise.distributed.constants import DEFAULT_ETYPE, DEFAULT_NTYPE
from edgewise.distributed.dist_context import (
    bytes_sent,
    client_barrier,
    exit_client,
    get_num_client,
    get_rank,
    initialize,
)
from edgewise.distributed.dist_dataloader import (
    DistDataLoader,
    DistEdgeDataLoader,
    DistNodeDataLoader,
    EdgeCollator,
    NodeCollator,
)
from edgewise.distributed.dist_graph import DistGraph
from edgewise.distributed.dist_tensor import DistTensor
from edgewise.distributed.graph_partition_book import (
    GraphPartitionBook,
    PartitionPolicy,
    RangePartitionBook,
)
from edgewise.distributed.graph_services import (
    find_edges,
    in_subgraph,
    sample_etype_neighbors,
    sample_neighbors,
)
from edgewise.distributed.graphbolt_parts import dgl_partition_to_graphbolt
from edgewise.distributed.loading import (
    load_original_ids,
    load_partition,
    load_partition_book,
    load_partition_feats,
)
from edgewise.distributed.partition import partition_graph
from edgewise.distributed.rpc import (
    Request,
    Response,
    get_machine_id,
    get_num_machines,
    recv_response,
    register_service,
    remote_call,
    remote_call_to_machine,
    send_request,
    send_request_to_machine,
)
from edgewise.distributed.server import DistGraphServer
from edgewise.distributed.sparse_emb import DistEmbedding
from edgewise.distributed.splits import edge_split, node_split
from edgewise.distributed.user_services import ServerState

__all__ = [
    "DEFAULT_ETYPE",
    "DEFAULT_NTYPE",
    "DistDataLoader",
    "DistEdgeDataLoader",
    "DistEmbedding",
    "DistGraph",
    "DistGraphServer",
    "DistNodeDataLoader",
    "DistTensor",
    "EdgeCollator",
    "GraphPartitionBook",
    "NodeCollator",
    "PartitionPolicy",
    "RangePartitionBook",
    "Request",
    "Response",
    "ServerState",
    "bytes_sent",
    "client_barrier",
    "dgl_partition_to_graphbolt",
    "edge_split",
    "exit_client",
    "find_edges",
    "get_machine_id",
    "get_num_client",
    "get_num_machines",
    "get_rank",
    "in_subgraph",
    "initialize",
    "kvstore",
    "load_original_ids",
    "load_partition",
    "load_partition_book",
    "load_partition_feats",
    "node_split",
    "optim",
    "partition_graph",
    "recv_response",
    "register_service",
    "remote_call",
    "remote_call_to_machine",
    "role",
    "rpc",
    "sample_etype_neighbors",
    "sample_neighbors",
    "send_request",
    "send_request_to_machine",
]
