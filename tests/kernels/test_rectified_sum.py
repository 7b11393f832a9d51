import pytest
import torch
from torch.testing import assert_close as close

import dgl
from edgewise._kernels.rectified_sum import rectified_sum
from edgewise.structure.topology import topology_of


@pytest.fixture
def relation():
    return topology_of(dgl.rand_graph(6, 20)).relations[0]


def test_values_and_derivatives(relation):
    src, dst = relation.coo()
    x, own = (torch.randn(rows, 2, 3).double().requires_grad_() for rows in (6, 20))
    expected = torch.zeros_like(x).index_add(0, dst, (x[src] + own).relu())
    close(rectified_sum(relation, x, own), expected)

    def squared(x, own):
        return rectified_sum(relation, x, own).square()

    assert torch.autograd.gradcheck(squared, (x, own), check_batched_grad=True)
    assert torch.autograd.gradgradcheck(squared, (x, own))


@pytest.mark.parametrize(
    "own", [torch.ones(20, 1), torch.ones(19, 3), torch.ones(20, 3).double(), None]
)
def test_other_operands_are_left_to_the_plain_path(relation, own):
    assert rectified_sum(relation, torch.ones(6, 3), own) is None
