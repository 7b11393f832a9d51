"""Tables of edges and of nodes in the layouts that people publish."""

import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from edgewise import DGLError
from edgewise.cli.edge_table import KnownNodes, read_edges
from edgewise.cli.node_table import NodeTable
from edgewise.data._tables import Dialect

RNG = random.Random(0)
PAIRS = [(RNG.randrange(30), RNG.randrange(30)) for _ in range(80)]


@pytest.fixture
def edges(tmp_path):
    def read(contents, src=None, dst=None, name="e.csv", **options):
        (tmp_path / name).write_text(contents)
        return read_edges(tmp_path / name, Dialect(), src, dst, **options)

    return read


def pairs(listed):
    return list(zip(listed.ids[listed.src], listed.dst_ids[listed.dst], strict=True))


def table(header, row):
    """`i` counts the rows, `r` is one of a few numbers, and `x` is any."""
    lines = [
        row.format(u=u, v=v, i=i, r=i % 3, x=i * 7919 % 1000) for i, (u, v) in enumerate(PAIRS)
    ]
    return "\n".join([header] * bool(header) + lines) + "\n"


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("~id,~from,~to,~label", "{i},{u},{v},road", {}),
        ("~id,~from,~to,~label", "{i},{u},{v},road", {"src": "from"}),
        (":TYPE,:END_ID(City),key:START_ID(City),km:int", "road,{v},{u},{x}", {}),
        ("subject,predicate,object", "{u},r{r},{v}", {}),
        ("edge_id,a,b", "{i},{u},{v}", {}),
        ("a,b,from,to", "{u},{v},2024-01-01,2024-02-01", {}),
        ("a,b,count,time", "{u},{v},{r},17000{x}", {}),
        ("a,b,kind of a,kind of b", "{u},{v},k{r},k{r}", {}),
        ("", "{u} {v} 1 17000{x}", {}),
        ("", "{u};{v};0,{x}", {}),
        ("", "{u}.0,{v}", {}),
        ("", "{u}\tr{r}\t{v}", {"relation": "2"}),
        ("", "{i},{u},{v}", {"ignore": ["1"]}),
        ("movie_id,person", "{v},{u}", {"usual_ends": ["userId", "movieId"]}),
        ("item,customer", "{v},{u}", {"usual_ends": ["userId", "movieId"]}),
        ("Shop ID,payer", "{v},{u}", {"usual_ends": ["account", "shop"]}),
        ("when,a,b", "17000{x},{u},{v}", {"time": "when"}),
        ("", "{u}\tr{r}\t{v}", {"usual_ends": ["1", "3"]}),
    ],
)
def test_the_ends_are_found(edges, header, row, options):
    assert pairs(edges(table(header, row), **options)) == [(str(u), str(v)) for u, v in PAIRS]


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        ("", "/m/{u}\t/rel/{r}\t/m/{v}", "'1' to '2', or from '1' to '3'"),
        ("", "{u} {r} {v}", "or from '1' to '3'"),
        ("drug,effect,illness", "d{u},r{r},i{v}", "or from 'drug' to 'illness'"),
        ("id,a,b", "{i},{u},{v}", "or from 'a' to 'b'"),
        ("payment,payer,payee,sum", "p{x},c{u},c{v},1.5", "or from 'payer' to 'payee'"),
        ("kind,a,b", "r{r},n{u},n{v}", "or from 'a' to 'b'"),
        ("day,a,b", "2024-01-0{r},{u},{v}", "or from 'a' to 'b'"),
        ("w,a,b", "0.{x},{u},{v}", "or from 'a' to 'b'"),
    ],
)
def test_ends_in_doubt_are_asked_for(edges, header, row, words):
    with pytest.raises(DGLError, match=f"{words}.* --src and --dst"):
        edges(table(header, row))
    assert len(edges(table(header, row), "1", "2").src) == len(PAIRS)


@pytest.mark.parametrize("size", [3, 12])
@pytest.mark.parametrize("names", [None, "numbers", "words"])
@pytest.mark.parametrize("scale", [1, 2.5])
def test_a_matrix_is_no_list_of_edges(edges, size, names, scale):
    labels = [f"n{i}" for i in range(size)] if names == "words" else None
    matrix = pd.DataFrame(
        nx.to_numpy_array(nx.cycle_graph(size), dtype=int) * scale, labels, labels
    )
    with pytest.raises(DGLError, match=r"looks like a matrix.* --src"):
        edges(matrix.to_csv(header=bool(names), index=bool(names)))


@pytest.mark.parametrize("text", ["al bo 3\ncy di 4\n", "u1,i1\nu2,i2\n", "al,bo,x\ncy,di,x\n"])
def test_a_first_edge_is_no_header_though_its_ids_never_return(edges, text):
    assert len(edges(text).src) == 2


def test_each_end_may_have_ids_of_its_own(edges):
    listed = edges("user,film\n5,5\n6,5\n5.0,7\n", bipartite=True)
    assert (listed.ids.tolist(), listed.dst_ids.tolist()) == (["5", "6"], ["5", "7"])
    assert (listed.src.tolist(), listed.g.num_nodes()) == ([0, 1, 0], 4)
    films = KnownNodes(pd.Index(["7", "5"]), "films.csv", may_add=False)
    assert edges("user,film\n6,5\n", dst_nodes=films).dst.tolist() == [1]
    with pytest.raises(DGLError, match=r"row 2: '6' in the column 'film' is not in films\.csv"):
        edges("user,film\n5,6\n", dst_nodes=films)


def test_a_no_break_space_makes_no_other_node(edges):
    assert edges("src,dst\nAnn Lee,Bo\nBo,Ann\u00a0Lee\n").dst.tolist() == [1, 0]


def test_more_columns(edges):
    text = "src;dst;Kind;t;w;y;x;z\na;b;01;1970-01-02;0,5;007;3;0\nb;c;1;1970-01-01;2;1;4;0\n"
    columns = {"relation": "kind", "time": "t", "weight": "w", "text": ["y"], "ignore": ["z"]}
    listed = edges(text, **columns, others=True)
    assert listed.relations[listed.relation].tolist() == ["01", "1"]
    assert (listed.time.tolist(), listed.weight.tolist()) == ([86400, 0], [0.5, 2])
    assert (listed.values["y"].tolist(), listed.others) == (["007", "1"], ["x"])
    with pytest.raises(DGLError, match="row 3: the column 'w' has no value"):
        edges(text.replace(";2;", ";;"), **columns)
    with pytest.raises(DGLError, match="row 3: 'much' in the column 'w' is not a number"):
        edges(text.replace(";2;", ";much;"), **columns)


def test_matrix_market(edges):
    def matrix(kind, body, **options):
        return edges(f"%%MatrixMarket matrix {kind}\n% note\n{body}", name="m.mtx", **options)

    listed = matrix("coordinate real symmetric", "5 5 2\n2 1 0.5\n3 2 4\n", weight="weight")
    assert (pairs(listed), listed.weight.tolist()) == ([("2", "1"), ("3", "2")], [0.5, 4])
    assert len(listed.ids) == 5
    assert pairs(matrix("array integer general", "2 2\n0\n1\n0\n0\n")) == [("2", "1")]
    assert matrix("coordinate pattern general", "2 3 1\n1 1\n", bipartite=True).g.num_nodes() == 5
    for body, words in (
        ("2 3 1\n1 1\n", "--bipartite"),
        ("2 2 2\n1 1\n", "as Matrix Market"),
        (f"{10**12} {10**12} 1\n1 1\n", "the limit"),
    ):
        with pytest.raises(DGLError, match=words):
            matrix("coordinate pattern general", body)


@pytest.mark.parametrize("suffix", ["gml", "graphml"])
def test_a_graph_file_is_both_tables(tmp_path, suffix):
    g = nx.DiGraph([("007", "Zoë", {"w": 0.5}), ("Zoë", "007", {"w": 2.0})])
    g.add_node("alone", club="chess")
    getattr(nx, f"write_{suffix}")(g, path := tmp_path / f"g.{suffix}")
    listed = read_edges(path, Dialect(), None, None, weight="w")
    assert (pairs(listed), listed.weight.tolist()) == (list(g.edges), [0.5, 2])
    nodes = NodeTable(path, Dialect(), ["club"], None)
    nodes.load(["club"], ["club"])
    assert nodes.ids.tolist() == listed.ids.tolist() == list(g)
    np.testing.assert_equal(nodes.values["club"].tolist(), [np.nan, np.nan, "chess"])


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("0 2\n1 8\n", "2"),
        ("# node label\n0 2\n1 8\n", "2"),
        ("id,y\n0,2\n1,8\n", "2"),
        ("name,2020\n0,2\n1,8\n", "2020"),
        ("~label,~id,y:Int\nuser,0,2\nuser,1,8\n", "y"),
        ("y:int,key:ID(User)\n2,0\n8,1\n", "y"),
    ],
)
def test_tables_of_nodes(tmp_path, text, label):
    (tmp_path / "n.txt").write_text(text)
    nodes = NodeTable(tmp_path / "n.txt", Dialect(), [label], None)
    nodes.load([column := nodes.require(label)], [])
    assert (nodes.ids.tolist(), nodes.values[column].tolist()) == (["0", "1"], [2, 8])
