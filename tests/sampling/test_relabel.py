import contextlib

import pytest
import torch

import dgl
from edgewise._kernels.backend import portable_only
from edgewise._kernels.sampling.relabel import locate, relabel


@pytest.mark.parametrize("path", [contextlib.nullcontext, portable_only])
@pytest.mark.parametrize(
    ("stride", "idtype"), [(1, torch.int32), (2**20, torch.int32), (2**32, torch.int64)]
)
@pytest.mark.parametrize(("num_known", "num_ids"), [(0, 0), (0, 50), (30, 0), (90, 3000)])
def test_ids_are_numbered_as_they_first_appear(path, stride, idtype, num_known, num_ids):
    known, ids = (torch.randint(200, (n,), dtype=idtype) * stride for n in (num_known, num_ids))
    order = known.tolist()
    order += [each for each in dict.fromkeys(ids.tolist()) if each not in order]
    places = [order.index(each) for each in ids.tolist()]
    with path():
        unique, labels = relabel(known, ids, 200 * stride)
        found = locate(known, ids, 200 * stride)
    assert (unique.tolist(), labels.tolist()) == (order, places)
    assert found.tolist() == [place if place < num_known else -1 for place in places]
    assert unique.dtype == labels.dtype == found.dtype == idtype


@pytest.mark.parametrize("bad", [-1, 5])
def test_an_id_out_of_range_is_refused(bad):
    with pytest.raises(dgl.DGLError, match="out of range"):
        relabel(torch.tensor([1]), torch.tensor([0, bad]), 5)
