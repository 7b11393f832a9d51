import numpy as np
import pytest
import torch

from edgewise.errors import DGLError
from edgewise.structure.ids import as_count, as_ids, check_range, pair_up


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    "data",
    [
        [2, 1, 0],
        (2.0, 1.0, 0.0),
        range(2, -1, -1),
        np.arange(3)[::-1],
        np.array([2, 1, 0], dtype=np.uint64),
        np.array([2, 1, 0], dtype=object),
        np.array([2, 1, 0], dtype=">i4"),
        torch.tensor([2, 9, 1, 9, 0])[::2],
        torch.tensor([2, 1, 0], dtype=torch.uint8),
        list(torch.tensor([2, 1, 0])),
    ],
)
def test_every_kind_of_sequence_gives_the_same_ids(data, idtype):
    ids = as_ids(data, idtype, None, "ids", "test")
    assert (ids.tolist(), ids.dtype, ids.is_contiguous()) == ([2, 1, 0], idtype, True)


@pytest.mark.parametrize("data", [7, np.int32(7), torch.tensor(7)])
def test_a_scalar_is_one_id(data):
    assert as_ids(data, torch.int64, None, "ids", "test").tolist() == [7]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([0.5], "fractional"),
        (torch.tensor([float("nan")]), "fractional"),
        (torch.tensor([float("inf")]), "fractional"),
        ([True, False], "mask"),
        (["0"], "integer"),
        (None, "integer"),
        ({1, 2}, "integer"),
        ([[0, 1], [2, 3]], "one dimension"),
        ([[0], [1, 2]], "flat"),
        ([torch.zeros(2), torch.zeros(2)], "flat"),
        ([2**31], "overflows torch.int32"),
        (torch.tensor([-(2**32)]), "overflows torch.int32"),
        ([2**63], "overflows int64"),
        ([2**70], "overflows int64"),
    ],
)
def test_what_is_no_id_is_refused(data, cause):
    with pytest.raises(DGLError, match=f"test: ids .*{cause}"):
        as_ids(data, torch.int32, None, "ids", "test")


@pytest.mark.parametrize(("bad", "cause"), [(-1, "negative id -1"), (3, "id 3.*out of range")])
def test_ids_outside_the_range_are_named(bad, cause):
    with pytest.raises(DGLError, match=cause):
        check_range(torch.tensor([0, bad, 2]), 3, "ids", "test")


def test_counts():
    assert [as_count(n, "n", "test") for n in (3, np.int8(3), torch.tensor(3))] == [3, 3, 3]
    for bad, cause in ((-1, "negative"), (2.5, "integer"), (None, "integer")):
        with pytest.raises(DGLError, match=cause):
            as_count(bad, "n", "test")


def test_a_single_id_pairs_with_many():
    u, v = pair_up(torch.tensor([4]), torch.tensor([1, 2]), "test")
    assert (u.tolist(), v.tolist()) == ([4, 4], [1, 2])
    with pytest.raises(DGLError, match="length 3 and v has length 2"):
        pair_up(torch.arange(3), v, "test")
