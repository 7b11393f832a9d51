"""Changes the direction of edges."""

from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.schema import Schema


def reverse(
    g: DGLGraph,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    *,
    share_ndata: bool | None = None,
    share_edata: bool | None = None,
) -> DGLGraph:
    """Turn every edge round, keeping its id. `share_*` are older names for `copy_*`."""
    if g.is_block:
        raise DGLError("reverse: a block cannot be reversed. Convert it with block_to_graph.")
    turned = g.local_var()
    if not g.is_homogeneous:
        turned._schema = Schema(g.ntypes, [(v, name, u) for u, name, v in g.canonical_etypes])
    turned._adjacencies = [adjacency.reversed() for adjacency in g._adjacencies]
    if not (copy_ndata if share_ndata is None else share_ndata):
        turned._node_frames = [frame.blank() for frame in g._node_frames]
    if not (copy_edata if share_edata is None else share_edata):
        turned._edge_frames = [frame.blank() for frame in g._edge_frames]
    return turned
