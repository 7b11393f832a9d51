from xml.etree import ElementTree

import torch

import dgl


def shown(g):
    page = ElementTree.fromstring(g._repr_html_())
    rows = [[cell.text for cell in row] for row in page.iter("tr")]
    return "".join(page.find("p").itertext()), rows


def test_names_stay_text():
    name = '<script>alert("&")</script>'
    g = dgl.heterograph({(name, name, "b"): ([0], [1999])})
    g.nodes[name].data[name] = torch.ones(1, 3)
    headline, rows = shown(g)
    assert headline == "Graph: 2,001 nodes, 1 edge; int64 ids; stored as coo on cpu; 28 bytes"
    assert [name, name, "b", "1"] in rows
    assert [name, f"nodes {name}", "(3,)", "float32"] in rows
    assert "<script" not in g._repr_html_()


def test_batches_and_blocks():
    g = dgl.graph(([0, 1], [1, 2]))
    assert shown(dgl.batch([g, g]))[0].startswith("Batch of 2 graphs: 6 nodes, 4 edges")
    headline, rows = shown(dgl.to_block(g))
    assert headline.startswith("Block")
    assert rows[1:3] == [["_N (source)", "3"], ["_N (destination)", "2"]]


def test_showing_is_short_and_computes_nothing():
    g = dgl.heterograph({("a", f"e{i}", "a"): ([0], [1]) for i in range(100)})
    g.ndata["x"] = torch.ones(2, 1000)
    part = g.subgraph([0])
    before = part.memory_usage().parts
    assert ["and 70 more"] in shown(part)[1]
    assert part.memory_usage().parts == before
