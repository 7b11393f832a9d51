import pytest

import dgl


@pytest.fixture
def g(backend):
    """Edges 0-1, 0-2, 1-3, 2-3, 1-2 in that order, on each back end; nothing enters node 0."""
    return dgl.graph(([0, 0, 1, 2, 1], [1, 2, 3, 3, 2]), device=backend)
