import pytest
import torch

import dgl


@pytest.fixture(params=[torch.int64, torch.int32], ids=["int64", "int32"])
def idtype(request):
    return request.param


@pytest.fixture
def g():
    """Edge e + 400 is the reverse of edge e. Each feature is a known function of the id."""
    src, dst = torch.randint(60, (2, 400))
    g = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])), num_nodes=60)
    g.ndata["x"] = torch.arange(60.0).unsqueeze(1).repeat(1, 4)
    g.ndata["y"] = -torch.arange(60)
    g.edata["w"] = torch.arange(800.0)
    return g


@pytest.fixture
def shop():
    users, items = torch.randint(30, (200,)), torch.randint(12, (200,))
    shop = dgl.heterograph(
        {
            ("user", "buys", "item"): (users, items),
            ("item", "sold", "user"): (items, users),
            ("user", "knows", "user"): (users[:50], users[50:100]),
            ("tag", "marks", "item"): ([0, 1], [0, 0]),
        },
        {"user": 30, "item": 12, "tag": 2},
    )
    shop.nodes["user"].data["x"] = torch.arange(30.0)
    shop.nodes["item"].data["x"] = torch.arange(12.0) + 100
    shop.edges["buys"].data["w"] = torch.arange(200.0)
    return shop
