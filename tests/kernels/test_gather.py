import pytest
import torch

from edgewise._kernels.sampling.gather import gather_rows


@pytest.mark.parametrize("learnt", [False, True])
def test_a_large_gather_gives_the_rows_and_keeps_their_gradient(learnt):
    source, ids = torch.randn(50, 512, requires_grad=learnt), torch.randint(50, (4096,))
    rows = gather_rows(source, ids)
    assert torch.equal(rows, source[ids])
    assert rows.requires_grad == learnt
