"""Groups each node's edges by tag, for `sample_neighbors_biased`."""

import torch

from edgewise._kernels.convert import compress
from edgewise._kernels.sampling.gather import gather_rows
from edgewise.errors import DGLError
from edgewise.graph.dglgraph import DGLGraph
from edgewise.graph.parts import node_frames_of, set_parts
from edgewise.structure.ids import IdArray, id_bound
from edgewise.structure.relation import FORMATS, Relation
from edgewise.structure.topology import topology_of


def sort_csr_by_tag(
    g: DGLGraph, tag: IdArray, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node"
) -> DGLGraph:
    """A copy in whose CSR the edges of each source ascend by tag. Edge ids stay as they are.

    Args:
        g: A graph with one edge type.
        tag: A small integer for each destination, or for each edge.
        tag_offset_name: The node feature that says where each tag starts in a row, and where the
            last ends. Default: "_TAG_OFFSET".
        tag_type: Whether there is a tag for each "node" or each "edge". Default: "node".

    Returns:
        A new graph, for `dgl.sampling.sample_neighbors_biased`.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.sort_csr_by_tag(g, torch.tensor([0, 0, 1, 0])).ndata["_TAG_OFFSET"][1]
    tensor([0, 1, 2])
    """
    return _sorted_by_tag(g, tag, tag_offset_name, tag_type, "csr")


def sort_csc_by_tag(
    g: DGLGraph, tag: IdArray, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node"
) -> DGLGraph:
    """Like `sort_csr_by_tag`, for the edges that enter each node.

    Args:
        g: A graph with one edge type.
        tag: A small integer for each source, or for each edge.
        tag_offset_name: The node feature that says where each tag starts in a row, and where the
            last ends. Default: "_TAG_OFFSET".
        tag_type: Whether there is a tag for each "node" or each "edge". Default: "node".

    Returns:
        A new graph, for `dgl.sampling.sample_neighbors_biased`.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.sort_csc_by_tag(g, torch.tensor([0, 0, 1, 0])).ndata["_TAG_OFFSET"][1]
    tensor([0, 1, 1])
    """
    return _sorted_by_tag(g, tag, tag_offset_name, tag_type, "csc")


def _sorted_by_tag(g: DGLGraph, tag: IdArray, feature: str, tag_type: str, name: str) -> DGLGraph:
    caller = f"sort_{name}_by_tag"
    if len(g.etypes) != 1:
        raise DGLError(f"{caller}: the graph must have one edge type, but has {g.etypes}.")
    if tag_type not in ("node", "edge"):
        raise DGLError(f"{caller}: tag_type must be 'node' or 'edge', not {tag_type!r}.")
    topology = topology_of(g)
    old, tags = topology.relations[0], topology.ids(tag, None, "tag", caller)
    needed = old.count("e" if tag_type == "edge" else "v" if name == "csr" else "u")
    if tags.shape[0] != needed:
        raise DGLError(f"{caller}: tag has length {tags.shape[0]}, but must have {needed}.")
    indptr, indices, ids = old.stored(name)
    num_rows, num_tags = indptr.shape[0] - 1, id_bound(tags, "tag", caller)
    offsets = indptr.new_zeros(num_rows, num_tags + 1)
    # Each tag of each row becomes a row of its own, in a matrix that is then compressed.
    keys = torch.repeat_interleave(indptr.diff().long(), output_size=old.num_edges).mul_(num_tags)
    keys += gather_rows(tags, ids if tag_type == "edge" else indices)
    width = old.num_dst if name == "csr" else old.num_src
    starts, indices, order = compress("csr", keys, indices.long(), num_rows * num_tags, width)
    offsets[:, 1:] = starts[1:].view(num_rows, num_tags) - indptr[:-1, None]
    ids = ids if order is None else gather_rows(ids, order)

    result = g.local_var()
    allowed = tuple(each for each in FORMATS if each == name or each in old.allowed)
    relations = [
        Relation(name, indptr, indices.to(old.idtype), ids, old.num_src, old.num_dst, allowed)
    ]
    set_parts(result, topology.with_relations(relations))
    node_frames_of(result)[topology.schema.ends[0][name == "csc"]][feature] = offsets
    return result
