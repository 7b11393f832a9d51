"""Message passing on plain tensors. Every op has gradients of any order."""

from edgewise.ops.fused import attention as attention
from edgewise.ops.generalized import gsddmm as gsddmm
from edgewise.ops.generalized import gspmm as gspmm
from edgewise.ops.named import *  # noqa: F403
from edgewise.ops.segment import segment_reduce as segment_reduce
from edgewise.ops.segment import segment_softmax as segment_softmax
from edgewise.ops.softmax import edge_softmax as edge_softmax
from edgewise.ops.typed import gather_mm as gather_mm
from edgewise.ops.typed import segment_mm as segment_mm
