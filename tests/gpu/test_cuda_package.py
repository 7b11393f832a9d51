import collections
import random

import pytest
import torch

import dgl
from dgl.cuda import GPUCache
from dgl.partition import NDArrayPartition


def test_the_cache_forgets_the_least_recently_used(gpu):
    cache, model = GPUCache(4, 2), collections.OrderedDict()
    for step in range(40):
        key = random.randrange(-1, 7)
        rows, places, missing = cache.query(torch.tensor([key], device=gpu))
        assert (places.tolist(), missing.tolist()) == (([], []) if key in model else ([0], [key]))
        assert rows.tolist() == [model.get(key, [0, 0])]
        if key not in model or step % 3 == 0:
            cache.replace([key], torch.tensor([[key, step]]))
            model[key] = [key, step]
        model.move_to_end(key)
        if len(model) > 4:
            model.popitem(last=False)
    assert 0 < cache.miss_rate < 1


def test_the_cache_takes_repeats_and_more_rows_than_fit(gpu):
    cache = GPUCache(3, 1, torch.int32)
    cache.replace([5, 1, 5], torch.tensor([[1.0], [2], [3]]))
    assert cache.query([5, 1, 5])[0].tolist() == [[3], [2], [3]]
    cache.replace(range(10), torch.arange(10.0).unsqueeze(1))
    rows, _, missing = cache.query(range(10))
    assert missing.tolist() == [2, 3, 4, 6, 7, 8, 9] and rows.sum() == 0 + 1 + 5


@pytest.mark.parametrize("options", [{}, {"mode": "range", "part_ranges": [0, 4, 4, 11]}])
def test_a_partition_maps_rows_both_ways(options):
    partition = NDArrayPartition(11, 3, **options)
    parts = [partition.get_local_indices(part, "cpu") for part in range(3)]
    order, counts = partition.generate_permutation(torch.arange(11))
    assert order.equal(torch.cat(parts)) and counts.tolist() == list(map(len, parts))
    for rows in parts:
        assert partition.map_to_local(rows).tolist() == list(range(len(rows)))
    with pytest.raises(dgl.DGLError, match="out of range"):
        partition.map_to_local(torch.tensor([11]))


def test_a_table_is_sent_from_its_own_gpu(monkeypatch):
    from edgewise.cuda.replicas import _wire_device

    table = collections.namedtuple("Table", "device")(torch.device("cuda", 3))
    for config, wanted in [("cuda:nccl", "cuda:3"), ("cpu:gloo,cuda:gloo", "cpu")]:
        monkeypatch.setattr(torch.distributed, "get_backend_config", lambda config=config: config)
        assert _wire_device(table) == torch.device(wanted)
