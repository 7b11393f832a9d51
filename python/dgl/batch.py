from edgewise.graph import slice_batch, unbatch
from edgewise.legacy import batch

__all__ = ["batch", "slice_batch", "unbatch"]
