import pytest
import torch

from edgewise.fusion import switch


@pytest.fixture(params=["whole", "tiles"])
def fuses_everything(request, monkeypatch):
    """No graph is too small to fuse. With "tiles", rows of 4 numbers go 6 edges at a time."""
    monkeypatch.setattr(switch, "differentiated_twice", set())
    if request.param == "tiles":
        monkeypatch.setattr(switch, "LEAST_TILED_ELEMENTS", 150)
        monkeypatch.setattr(switch, "TILE_ELEMENTS", 24 // torch.get_num_threads())
        monkeypatch.setattr(switch, "LEAST_TILED_ELEMENTS_ON_GPU", 150)
        monkeypatch.setattr(switch, "TILE_ELEMENTS_ON_GPU", 24)
    monkeypatch.setattr(switch, "LEAST_ELEMENTS", 0)
    monkeypatch.setattr(switch, "LEAST_FOLLOWED_ELEMENTS", 1)
    monkeypatch.setattr(switch, "FEW_DEGREES", 0)
    monkeypatch.setattr(switch, "LEAST_EDGES_PER_NODE", 0)
    monkeypatch.setattr(switch, "LEAST_MAILBOX_EDGES", 0)
    monkeypatch.setattr(switch, "LEAST_EDGES_TO_CATCH", 0)
