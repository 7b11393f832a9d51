import pytest
import torch

import dgl
from transform_cases import dense, multigraph, pairs, shapes, typed


@pytest.mark.parametrize("backtracking", [False, True])
def test_line_graph_joins_consecutive_edges(backtracking, backend):
    for g in shapes():
        lines, edges = (
            g.to(backend).line_graph(backtracking, shared=True).cpu(),
            list(enumerate(pairs(g))),
        )
        assert pairs(lines) == [
            (i, j)
            for i, (u, v) in edges
            for j, (start, end) in edges
            if i != j and v == start and (backtracking or end != u)
        ]
        assert (lines.ndata["w"].equal(g.edata["w"]), lines.idtype) == (True, g.idtype)


@pytest.mark.parametrize("k", [0, 1, 3])
def test_khop_counts_walks(k):
    for g in shapes():
        walks = torch.linalg.matrix_power(dense(g), k)
        assert dgl.khop_adj(g, k).equal(walks.float())
        assert dense(dgl.khop_graph(g, k)).equal(walks)


def test_too_many_walks_are_refused_before_they_are_listed():
    for idtype, k in ((torch.int32, 40), (torch.int64, 100), (torch.int64, 5000)):
        with pytest.raises(dgl.DGLError, match="overflow"):
            dgl.khop_graph(multigraph(3, 30, idtype), k)


@pytest.mark.parametrize(
    "path", [["buys", "suits"], ["suits", "knows", "knows"], ["buys", "needs"]]
)
def test_metapath_joins_what_a_walk_joins(path):
    g = typed(idtype=torch.int32)
    walks = torch.linalg.multi_dot([dense(g, etype=etype) for etype in path])
    reached = dgl.metapath_reachable_graph(g, path)
    assert pairs(reached) == list(map(tuple, walks.nonzero().tolist()))
    assert all(reached.nodes[t].data["x"].equal(g.nodes[t].data["x"]) for t in reached.ntypes)


@pytest.mark.parametrize(
    ("path", "cause"), [([], "one or more"), (["buys", "buys"], "does not start")]
)
def test_broken_metapaths_are_refused(path, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        dgl.metapath_reachable_graph(typed(), path)
