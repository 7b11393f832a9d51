import pytest
import torch

import dgl
from transform_cases import dense, hops, multigraph, pairs


@pytest.mark.parametrize("reach", [0, 1, 2])
@pytest.mark.parametrize("reshuffle", [False, True])
def test_parts_hold_their_nodes_and_those_within_reach(reach, reshuffle):
    g, owners = multigraph(16, 24, torch.int32), torch.tensor([3, 0, 1, 0] * 4)
    parts, old_nodes, old_edges = dgl.partition_graph_with_halo(g, owners, reach, reshuffle)
    assert list(parts) == [0, 1, 3]
    for number, part in parts.items():
        nodes, edges = (
            data["orig_id" if reshuffle else "_ID"] for data in (part.ndata, part.edata)
        )
        assert [(nodes[u], nodes[v]) for u, v in pairs(part)] == [pairs(g)[i] for i in edges]
        assert len(edges.unique()) == len(edges)
        assert part.ndata["part_id"].equal(owners[nodes])
        assert part.ndata["inner_node"].bool().equal(owners[nodes] == number)
        to_part, is_own = hops(dense(g))[:, owners == number], owners == number
        wanted = ((to_part >= 0) & (to_part <= reach)).any(1) | (reach > 0) & dense(g)[is_own].any(
            0
        )
        assert sorted(nodes.tolist()) == wanted.nonzero().flatten().tolist()
        src, dst = g.edges()
        owned = is_own[dst] & (is_own[src] | (reach > 0))
        assert (
            edges[part.edata["inner_edge"].bool()]
            .sort()
            .values.long()
            .equal(owned.nonzero().flatten())
        )
        if reshuffle:
            assert old_nodes[part.ndata[dgl.NID]].equal(nodes)
            assert old_edges[part.edata[dgl.EID]].equal(edges)
            assert (part.ndata[dgl.NID][: is_own.sum()].diff() == 1).all()


def test_metis_partition_separates_components():
    ring = dgl.graph((torch.arange(10), torch.arange(10).roll(1)))
    parts = dgl.metis_partition(dgl.batch([ring, ring]), 2, extra_cached_hops=1)
    assert [(part.num_nodes(), part.num_edges()) for part in parts.values()] == [(10, 10)] * 2
    with pytest.raises(dgl.DGLError, match="length 2"):
        dgl.partition_graph_with_halo(ring, [0, 1], 0)
