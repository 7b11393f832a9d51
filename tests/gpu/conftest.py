import pytest
import torch

import dgl
from edgewise._kernels.devices import has_native_kernels
from op_cases import random_edges


@pytest.fixture
def gpu():
    """The first GPU, on which our own kernels run."""
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    device = torch.device("cuda", 0)
    assert has_native_kernels(device)
    return device


@pytest.fixture
def hub_graph():
    """A graph on the CPU whose largest rows span many chunks."""
    edges = random_edges(500, 500, 40_000, skew=4)
    return dgl.add_self_loop(dgl.graph((edges.src, edges.dst), num_nodes=500))
