"""The short native steps of a minibatch, against torch."""

import pytest
import torch
from scipy.stats import chisquare

import dgl
from edgewise._kernels.backend import context, core, portable_only
from edgewise._kernels.rows import repeat_ids
from edgewise.sampling.arguments import excluded_by_row
from edgewise.structure.membership import Membership, runs_relation
from edgewise.structure.topology import topology_of

both_id_types = pytest.mark.parametrize("idtype", [torch.int32, torch.int64], ids=str)


@both_id_types
@pytest.mark.parametrize("lengths", [[], [0], [3, 0, 0, 2], [70_000, 1, 90_000]])
def test_runs(idtype, lengths):
    given = torch.tensor(lengths, dtype=idtype), sum(lengths)
    with portable_only():
        expected = runs_relation(*given).csc()
    torch.testing.assert_close(runs_relation(*given).csc(), expected)


@pytest.mark.parametrize("lengths", [[2, 2], [2, 4], [-1, 6], [2**63 - 1, 2**63 - 1, 7]])
def test_runs_that_do_not_add_up_are_refused(lengths):
    with pytest.raises(dgl.DGLError, match="do not add up to its 5 rows"):
        runs_relation(torch.tensor(lengths), 5)


@both_id_types
def test_excluded_edges_by_row(idtype):
    relation = topology_of(dgl.rand_graph(20, 300, idtype=idtype)).relations[0]
    ids = torch.randint(300, (400,), dtype=idtype)[::2]
    with portable_only():
        expected = excluded_by_row(relation, ids, "csc")
    torch.testing.assert_close(excluded_by_row(relation, ids, "csc"), expected)


@both_id_types
def test_draws_are_uniform_whatever_the_threads(idtype):
    one, several = torch.empty(2, 300_000, dtype=idtype)
    core.draw_ids((-1, 1), 5, 100, one)
    core.draw_ids((-1, 4), 5, 100, several)
    assert one.equal(several)
    counts = torch.bincount(one)
    assert len(counts) == 100 and chisquare(counts).pvalue > 0.001
    with pytest.raises(dgl.DGLError, match="no ids to draw from"):
        core.draw_ids(context(one), 5, 0, one)


@both_id_types
@pytest.mark.parametrize("lengths", [[], [0], [3, 0, 0, 2], [70_000, 1, 90_000]])
def test_repeated_ids(idtype, lengths):
    counts = torch.tensor(lengths, dtype=idtype)
    ids, indptr = torch.randint_like(counts, 99), torch.tensor([0, *lengths]).cumsum(0)
    assert repeat_ids(ids, indptr, sum(lengths)).equal(ids.repeat_interleave(counts))


@pytest.mark.parametrize("indptr", [[1, 2, 5], [0, 2, 4], [0, 6, 5], [0, -1, 5], [0, 5]])
def test_offsets_that_do_not_fit_the_repeats_are_refused(indptr):
    with pytest.raises(dgl.DGLError, match="offsets"):
        repeat_ids(torch.arange(2), torch.tensor(indptr), 5)


@both_id_types
def test_rows_are_counted_by_graph(idtype):
    members = Membership(torch.tensor([0, 4, 1, 0, 7, 0], dtype=idtype), 12)
    for count in range(40):
        ids = torch.randint(12, (count % 5,), dtype=idtype)
        with portable_only():
            expected = members.take(ids)
        found = members.take_in_order(ids)
        assert found is None if expected.is_interleaved else found.counts.equal(expected.counts)
