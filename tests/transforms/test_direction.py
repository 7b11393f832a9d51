import pytest
import torch

import dgl
from transform_cases import dense, pairs, shapes, typed


@pytest.mark.parametrize("exclude_self", [False, True])
def test_reverse_edges_follow_the_originals(exclude_self):
    for g in shapes():
        both = dgl.add_reverse_edges(g, copy_edata=True, exclude_self=exclude_self)
        turned = [i for i, (u, v) in enumerate(pairs(g)) if u != v or not exclude_self]
        assert pairs(both) == pairs(g) + [pairs(g)[i][::-1] for i in turned]
        assert both.edata[dgl.EID].tolist() == [*range(g.num_edges()), *turned]
        assert both.edata["w"].equal(g.edata["w"][both.edata[dgl.EID]])
        assert (both.idtype, list(both.ndata)) == (g.idtype, ["x"])


def test_to_bidirected_has_each_pair_once(backend):
    for g in shapes():
        both = dgl.to_bidirected(g.to(backend))
        assert pairs(both) == list(map(tuple, (dense(g) + dense(g).T).nonzero().tolist()))
        assert (both.idtype, both.num_nodes(), dict(both.ndata)) == (g.idtype, g.num_nodes(), {})


def test_bipartite_relations_are_refused_or_left_alone():
    g = typed(idtype=torch.int32)
    for transform in (dgl.to_bidirected, dgl.add_reverse_edges):
        with pytest.raises(dgl.DGLError, match="bipartite"):
            transform(g)
    both = dgl.add_reverse_edges(g, ignore_bipartite=True, exclude_self=False)
    assert pairs(both, "buys") == pairs(g, "buys")
    assert dense(both, etype="knows").equal(dense(g, etype="knows") + dense(g, etype="knows").T)
