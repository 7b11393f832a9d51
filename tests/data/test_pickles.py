import pickle

import pytest
import torch

from edgewise import DGLError
from edgewise.data._pickles import read_pickle

TYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.bfloat16, torch.float64]


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_tensors_keep_their_types_and_views(tmp_path, protocol):
    whole = torch.arange(12).view(3, 4)
    tensors = [*(whole.to(dtype).T[1:] for dtype in TYPES), torch.empty(0, 3), torch.tensor(2.5)]
    (tmp_path / "file").write_bytes(pickle.dumps(tensors, protocol))
    torch.testing.assert_close(read_pickle(tmp_path / "file"), tensors, rtol=0, atol=0)


class Cut:
    """Pickles as a storage that lacks its last number."""

    def __reduce__(self):
        storage = torch.ones(3).__reduce_ex__(2)[1][0]
        load, (data,) = storage.__reduce__()
        return load, (data[:-4],)


def test_a_tensor_without_all_its_data_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(pickle.dumps(Cut()))
    with pytest.raises(DGLError, match="stated length"):
        read_pickle(tmp_path / "file")
