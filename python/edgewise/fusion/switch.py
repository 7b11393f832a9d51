"""Whether to fuse: the user's switch, and the conditions under which it is safe and pays."""

import math
import os

import torch
from torch import Tensor

from edgewise._kernels import torch_private as private
from edgewise._kernels import tracing
from edgewise._kernels.backend import FLOATS
from edgewise._kernels.layouts import Layouts
from edgewise.fusion import checkpoints
from edgewise.fusion.extensions import extension_of_callers
from edgewise.structure.capacity import total_memory

# Deferring a call costs about as much as a simple op on this many numbers, so it must spare more.
LEAST_ELEMENTS = 1 << 18
# From this size on, leaner second derivatives save more than following a value costs.
LEAST_FOLLOWED_ELEMENTS = 1 << 16
# Work on the nodes must be clearly less than the same work on the edges.
LEAST_EDGES_PER_NODE = 1.5
# On so many edges, the private copy of the ids would outweigh what narrower rows spare.
MANY_EDGES, LEAST_ROW_BYTES = 1 << 22, 32
# Below this, examining a reduce function takes longer than running it for each degree.
LEAST_MAILBOX_EDGES = 256
# With so few distinct degrees, as in a graph of nearest neighbours, buckets cost little.
FEW_DEGREES = 4
# With fewer edges, few features are wide enough to repay what marked ids cost each call on them.
LEAST_EDGES_TO_CATCH = 4096
# Following a layer's result costs a few percent of what the faster dropout spares at this size.
LEAST_ELEMENTS_BEFORE_DROPOUT = 1 << 18
# Indexing with fewer ids takes torch about as long as following them would.
LEAST_INPUT_NODES = 1 << 12
# Torch clears the gradient of a smaller or narrower table sooner than our sum visits its rows.
LEAST_ELEMENTS_OF_TABLE, LEAST_WIDTH_OF_TABLE = 1 << 23, 16
# With fewer edges, watching their integer features costs more than a matrix for each would.
LEAST_EDGES_FOR_LOOKUPS = 256
# A GPU does that work so much sooner, while deferring costs the same. GPUs of all sizes read their
# memory in about the same time, so one with so many bytes counts as one CPU. See `speed_of`.
GPU_BYTES_FOR_A_CPU = 1 << 31
# A smaller tensor fits the last cache, and the allocator recycles its memory.
LEAST_TILED_ELEMENTS = 1 << 23
# Of a tile's widest tensor, for each thread.
TILE_ELEMENTS = 1 << 18
# Second derivatives in tiles take twice the products, so they must spare more memory.
LEAST_TILED_TWICE_ELEMENTS = 1 << 25
# On a GPU tiles save only memory, and each must outlast the launch of its kernels.
LEAST_TILED_ELEMENTS_ON_GPU = 1 << 27
TILE_ELEMENTS_ON_GPU = 1 << 24
# They take longer there, so a network on the edges is stored while it fits in this share of memory.
STORED_SHARE_OF_GPU = 0.5
# What one such network keeps for backward, and its gradients, for each number of one tensor.
STORED_BYTES_FOR_ELEMENT = 32

# The name and row shape of calls in tiles whose gradient was to be differentiated again.
differentiated_twice: set[tuple[object, ...]] = set()

_enabled = os.environ.get("EDGEWISE_FUSION") != "0"
_ignores_extensions = os.environ.get("EDGEWISE_FUSION") == "always"


def is_enabled() -> bool:
    """Whether users' message and reduce functions are fused. See `set_enabled`."""
    return _enabled


def set_enabled(enabled: bool) -> None:
    """Turn fusion on or off for the whole process. `EDGEWISE_FUSION=0` starts with it off.

    Args:
        enabled: With False, edge functions get gathered rows and reduce functions get one bucket
            for each degree. The results are the same, up to rounding.

    >>> edgewise.fusion.set_enabled(False)
    """
    global _enabled
    _enabled = bool(enabled)


def may_fuse(relation: Layouts) -> bool:
    """Whether fusion is on, and ops run eagerly with nothing recording or transforming them."""
    if not (
        relation.is_plain()
        and relation.device.type in ("cpu", "cuda")
        and not private.in_forward_mode()
        and private.overrides_apply()
        and not (relation.device.type == "cuda" and torch.cuda.is_current_stream_capturing())
    ):
        return False
    run = checkpoints.current_run()
    if run is None:
        return _enabled
    return run is not checkpoints.UNKNOWN and run.decisions.setdefault("enabled", _enabled)


def callers_take_deferred() -> bool:
    """Whether the running code can take a tensor that has no memory."""
    extension = (
        None if _ignores_extensions else checkpoints.remembered("extension", extension_of_callers)
    )
    if extension is not None and tracing.active:
        tracing.note_fusion("stored", f"a gather, since the extension {extension} may read it")
    return extension is None


def speed_of(device: torch.device) -> int:
    """How many times larger than on the CPU a tensor must be for fusion to pay."""
    return max(total_memory(device) // GPU_BYTES_FOR_A_CPU, 1) if device.type == "cuda" else 1


def has_edges(relation: Layouts, least: int) -> bool:
    """Whether there are so many edges. A tracer's symbol for their number is not compared."""
    return type(relation.num_edges) is int and relation.num_edges >= least


def may_watch(relation: Layouts, least: int) -> bool:
    """Whether features may change class in an edge function, if `relation` has `least` edges."""
    return (
        not private.is_dynamo_tracing()
        and has_edges(relation, least)
        and may_fuse(relation)
        # A checkpoint may find the feature in another state when it runs again.
        and not private.has_saved_tensor_hooks()
    )


def is_worth_deferring(relation: Layouts, rows: Tensor, side: str) -> bool:
    """Whether to defer the gather of `rows`, the features of the end `side`, onto the edges."""
    return is_worth_gathering_later(relation, rows, relation.count(side))


def is_worth_gathering_later(relation: Layouts, rows: Tensor, nodes: int) -> bool:
    """The same for rows like these, one for each of so many `nodes` or types of edges."""
    if private.is_dynamo_tracing() or type(rows) not in (Tensor, torch.nn.Parameter):
        return False  # Comparing sizes would tie a compiled program to them.
    edges, width = relation.num_edges, math.prod(rows.shape[1:])
    return (
        type(edges) is type(nodes) is type(width) is int
        and (edges - nodes) * width >= (LEAST_ELEMENTS * speed_of(relation.device) or 1)
        and edges >= LEAST_EDGES_PER_NODE * nodes
        and nodes > 1  # A single row would broadcast, and be squeezed away.
        and (edges < MANY_EDGES or width * rows.itemsize >= LEAST_ROW_BYTES)
        and private.is_plain(rows)
        and rows.dtype in FLOATS
        and rows.layout == torch.strided
        and rows.device == relation.device
        and may_fuse(relation)
        and callers_take_deferred()
    )


def is_in_order(tensor: Tensor) -> bool:
    """Whether it is not transposed. Torch's results would be too, but never deferred ones."""
    strides = [s for size, s in zip(tensor.shape, tensor.stride(), strict=True) if size > 1 and s]
    return strides == sorted(strides, reverse=True)


def tile_elements(relation: Layouts) -> int:
    """How many numbers the widest tensor of a tile should have."""
    is_cpu = relation.device.type == "cpu"
    return TILE_ELEMENTS * torch.get_num_threads() if is_cpu else TILE_ELEMENTS_ON_GPU
