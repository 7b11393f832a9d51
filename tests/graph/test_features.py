import gc
import weakref

import numpy as np
import pytest
import torch

import dgl
import dgl.function as fn


def test_features_act_like_a_dict(diamond):
    data = diamond.ndata
    data.update({"y": torch.zeros(4)}, z=torch.ones(4))
    assert (list(data), len(data), "y" in data, data.get("none")) == (
        ["x", "y", "z"],
        3,
        True,
        None,
    )
    assert (data.pop("z").tolist(), data.pop("z", 7)) == ([1, 1, 1, 1], 7)
    with pytest.raises(KeyError, match=r"'z'.*\['x', 'y'\]"):
        data["z"]
    for name in data:
        del data[name]
    assert not diamond.ndata


def test_features_of_several_types(shop):
    shop.edata["w"] = {"buys": torch.ones(3)}
    assert list(shop.edata["w"]) == [("user", "buys", "item")]
    assert shop.edges["buys"].data["w"] is shop.edges["user", "buys", "item"].data["w"]
    assert (shop.ndata["none"], "none" in shop.ndata, list(shop.ndata)) == ({}, False, ["x"])
    assert shop.ndata.pop("x")["item"].tolist() == [10, 20]
    assert len(shop.ndata) == 0
    with pytest.raises(dgl.DGLError, match="dict from type"):
        shop.ndata["y"] = torch.ones(6)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (torch.ones(3), "number of rows"),
        (torch.tensor(1.0), "number of rows"),
        (np.ones(4), "must be a tensor"),
        (torch.ones(4, device="meta"), "is on meta"),
    ],
)
def test_a_refused_feature_changes_nothing(diamond, shop, value, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        diamond.ndata.update({"good": torch.ones(4), "bad": value})
    with pytest.raises(dgl.DGLError):
        shop.ndata["y"] = {"user": torch.ones(3), "item": value}
    assert (list(diamond.ndata), list(shop.ndata)) == (["x"], ["x"])


def test_writing_some_rows_replaces_the_tensor_and_passes_gradients(diamond):
    before, rows = diamond.ndata["x"], torch.tensor([5.0, 6.0], requires_grad=True)
    diamond.nodes[[3, 0]].data["x"] = rows
    diamond.edges[[1], [2]].data["new"] = torch.ones(1)
    assert (diamond.ndata["x"].tolist(), before.tolist()) == ([6, 2, 4, 5], [1, 2, 4, 8])
    assert diamond.edata["new"].tolist() == [0, 0, 0, 0, 1]
    diamond.nodes[3].data["x"].sum().backward()
    assert rows.grad.tolist() == [1, 0]
    with pytest.raises(dgl.DGLError, match="cannot take rows"):
        diamond.nodes[0].data["x"] = torch.ones(1, dtype=torch.float64)


def test_initializers_fill_unset_rows(diamond):
    diamond.set_n_initializer(lambda shape, dtype, device, ids: torch.full(shape, ids.start))
    diamond.set_e_initializer(lambda shape, dtype, device, ids: -torch.ones(shape), "w")
    diamond.add_edges(5, 0, {"other": torch.ones(1)})
    assert diamond.ndata["x"].tolist() == [1, 2, 4, 8, 4, 4]
    assert (diamond.edata["w"][-1], diamond.edata["other"][0]) == (-1, 0)


def test_local_scope_restores_features_even_after_an_error(diamond):
    x, view = diamond.ndata["x"], diamond.ndata
    with pytest.raises(ZeroDivisionError), diamond.local_scope():
        view["x"] = view["y"] = x * 2
        with diamond.local_scope():
            del diamond.edata["w"]
            diamond.add_edges(9, 9)
        assert (list(diamond.edata), diamond.num_nodes(), diamond.num_edges()) == (["w"], 4, 5)
        raise ZeroDivisionError
    assert (list(view), view["x"] is x) == (["x"], True)


@pytest.mark.parametrize("copy", ["local_var", "clone"])
def test_copies_change_on_their_own(diamond, copy):
    twin = getattr(diamond, copy)()
    twin.ndata["y"] = twin.ndata.pop("x")
    twin.add_nodes(1)
    assert (list(diamond.ndata), diamond.num_nodes()) == (["x"], 4)


def test_a_slice_shares_features_with_its_parent(shop):
    buys = shop["buys"]
    buys.dstdata["y"] = torch.ones(2)
    assert (buys.ntypes, shop["follows"].is_homogeneous) == (["user", "item"], True)
    assert shop.nodes["item"].data["y"] is buys.dstdata["y"]
    buys.add_nodes(1, ntype="item")
    assert shop.num_nodes("item") == 2


def test_a_slice_of_several_relations_joins_them(shop):
    g = shop[:, :, "item"]
    assert g.canonical_etypes == [("brand+user", "buys+makes", "item")]
    assert [ids.tolist() for ids in g.edges()] == [[0, 1, 2, 2], [1, 0, 0, 1]]
    assert g.srcdata["x"].tolist() == [100, 1, 2, 4]
    assert (g.edata[dgl.ETYPE].tolist(), g.edata[dgl.EID].tolist()) == ([0, 1, 1, 1], [0, 0, 1, 2])
    for key in ("sells", ("item", slice(None), slice(None)), 0, slice(1, 2)):
        with pytest.raises(dgl.DGLError, match=r"does not exist|Invalid key"):
            shop[key]


def test_features_are_freed_without_the_cycle_collector():
    def step():
        g = dgl.heterograph({("a", "ab", "b"): ([0], [1]), ("b", "ba", "a"): ([1], [0])})
        g = dgl.batch([g])
        hidden = torch.ones(1, 4, requires_grad=True) * 2
        g.edges["ab"].data["w"] = g.edges["ba"].data["w"] = hidden
        with g.local_scope():
            g["ab"].update_all(lambda e: {"m": e.data["w"]}, lambda n: {"y": n.mailbox["m"][:, 0]})
        g.update_all(fn.copy_e("w", "m"), fn.sum("m", "y"))
        dgl.sum_nodes(g, "y", ntype="b").sum().backward()
        return weakref.ref(hidden), weakref.ref(g)

    step()  # first calls import modules, whose tracebacks hold frames
    gc.disable()
    try:
        assert [ref() for ref in step()] == [None, None]
    finally:
        gc.enable()


def test_expand_as_pair_takes_a_blocks_destinations_from_the_front():
    x = torch.arange(3)
    src, dst = dgl.utils.expand_as_pair(x, dgl.create_block(([2], [1])))
    assert (src is x, dst.tolist(), dgl.utils.expand_as_pair(5)) == (True, [0, 1], (5, 5))
