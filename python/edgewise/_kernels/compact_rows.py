"""A large relation's CSR and CSC, in the least memory that the CPU's kernels can read.

The formats that users see have the graph's id type and an id for each edge, which mostly takes 16
bytes an edge. Kernels read int32 as well, and many never ask for an edge's id, which takes 4.
"""

from typing import Any

import torch

from edgewise._kernels import tracing
from edgewise._kernels.backend import FORMAT_CODES, context, core
from edgewise._kernels.layouts import CompactRows, Layouts

# With fewer edges there is little to save, and a second sort for their ids would be a loss.
LEAST_EDGES = 1 << 20


def is_compacted(layouts: Layouts) -> bool:
    """Whether kernels make compact rows of this relation, in place of the formats that it lacks."""
    return (
        layouts.num_edges >= LEAST_EDGES
        and layouts.device.type == "cpu"
        and max(layouts.sizes) < 2**31
    )


def grouped(layouts: Layouts, name: str, reads_edge_ids: bool) -> tuple[Any, ...]:
    """Like `layouts.native(name)`, for a kernel that takes the rows in any order.

    Without `reads_edge_ids`, the result may lack the ids although the edges are out of order.
    """
    if name in layouts.formats or name == "coo":
        return layouts.native(name)
    if not (is_compacted(layouts) and name in layouts.allowed):
        return layouts.native(name)
    rows = layouts.compact.get(name)
    if rows is None or (reads_edge_ids and rows.edge_ids is None):
        rows = _sorted(layouts, name, reads_edge_ids)
        if rows is None:
            return layouts.native(name)
        layouts.compact = {**layouts.compact, name: rows}
    return as_adjacency(layouts, name, rows)


def as_adjacency(layouts: Layouts, name: str, rows: CompactRows) -> tuple[Any, ...]:
    """The `rows` of the format `name` as the extension takes them."""
    if tracing.active:
        tracing.note_format(name)
    return (FORMAT_CODES[name], *rows[:3], layouts.num_src, layouts.num_dst, rows.order)


def empty_rows(layouts: Layouts, name: str, with_edge_ids: bool) -> CompactRows:
    """Room for the format `name`, in the order of the nodes."""
    count = layouts.count("u" if name == "csr" else "v")
    with torch.inference_mode(False):
        indptr = torch.empty(count + 1, dtype=torch.int32, device="cpu")
        indices = indptr.new_empty(layouts.num_edges)
        return CompactRows(indptr, indices, torch.empty_like(indices) if with_edge_ids else None)


def _sorted(layouts: Layouts, name: str, with_edge_ids: bool) -> CompactRows | None:
    """None if the edges are in order already. The format then shares their memory."""
    src, dst = layouts.ends_for_now()
    coo = (FORMAT_CODES["coo"], src, dst, None, layouts.num_src, layouts.num_dst)
    rows = empty_rows(layouts, name, with_edge_ids)
    if not core.compress(context(src), coo, as_adjacency(layouts, name, rows)):
        return None
    tracing.note_conversion(f"{layouts.origin} -> {name}")
    return rows
