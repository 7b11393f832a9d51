"""A small graph that gains from community order, for the tests of compact rows."""

import torch

from edgewise._kernels import plan

NODES, EDGES = 243, 1920


def communities():
    generator = torch.Generator().manual_seed(0)
    dst = torch.randint(240, (EDGES,), generator=generator)
    src = dst // 20 * 20 + torch.randint(20, dst.shape, generator=generator)
    ids = torch.randperm(NODES, generator=generator)
    return ids[src], ids[dst]


def reorder_at_once(monkeypatch):
    monkeypatch.setattr(plan, "LEAST_PLANNED_EDGES", 0)
    monkeypatch.setattr(plan, "LEAST_REORDERED_BYTES", 0)
    monkeypatch.setattr(plan, "USES_BEFORE_REORDERING", 0)
    monkeypatch.setattr(plan, "_size", lambda features: (len(features), 1 << 40))
