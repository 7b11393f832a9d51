import pickle
from functools import partial

import pytest
import torch

import dgl
from dgl import DGLError, DGLWarning
from dgl.data.csv_dataset import CSVDataset
from dgl.data.csv_dataset_base import DefaultDataParser

META = "dataset_name: d\nnode_data:\n- file_name: nodes.csv\nedge_data:\n- file_name: edges.csv\n"
WITH_GRAPHS = META + "graph_data:\n  file_name: graphs.csv\n"
SEVERAL = {
    "meta": WITH_GRAPHS,
    "nodes": "graph_id,node_id,a\nx,1,1\ny,0,3\nx,0,2\ny,2,4\n",
    "edges": "graph_id,src_id,dst_id,w\nx,0,1,5\nx,1,1,6\n",
    "graphs": "graph_id,label\ny,7\nx,8\nempty,9\n",
}


@pytest.fixture
def load(tmp_path):
    def dataset(meta=META, options=None, **tables):
        (tmp_path / "meta.yaml").write_text(meta)
        for name, text in (
            {"nodes": "node_id\n0\n1\n", "edges": "src_id,dst_id\n"} | tables
        ).items():
            (tmp_path / f"{name}.csv").write_text(text, "utf-8")
        return CSVDataset(tmp_path, **{"force_reload": True} | (options or {}))

    return dataset


def pairs(g, etype=None):
    return torch.stack(g.edges(etype=etype), 1).tolist()


@pytest.mark.parametrize(
    ("ids", "edge", "order", "pair"),
    [
        (["10", "2", "7"], "10,2", [1, 2, 0], [2, 0]),
        (["7", "hub", "10"], "7,hub", [2, 0, 1], [1, 2]),
        (["b", "NA", "7"], "7,7", [2, 1, 0], [0, 0]),
        (["007", "7", "1"], "7,007", [2, 0, 1], [2, 1]),
        (["\u00e9", "u\u0308", "a"], "e\u0301,\u00fc", [2, 1, 0], [2, 1]),
        (["010", "7", "8"], "10,7.0", [1, 2, 0], [2, 0]),
        ([str(2**62 + i) for i in (2, 1, 0)], f"{2**62 + 1},{2**62}", [2, 1, 0], [1, 0]),
    ],
)
def test_nodes_are_in_the_order_of_their_ids(load, ids, edge, order, pair):
    nodes = "node_id,row\n" + "".join(f"{name},{i}\n" for i, name in enumerate(ids))
    [g] = load(nodes=nodes, edges=f"src_id,dst_id\n{edge}\n")
    assert (g.ndata["row"].tolist(), pairs(g), g.ntypes) == (order, [pair], ["_V"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2"], [1, 2]),
        (["1.5", ""], [1.5, float("nan")]),
        (["True", "FALSE"], [True, False]),
        (["1,2", "3,4"], [[1, 2], [3, 4]]),
        (["100,200,300", "1,100,100"], [[100, 200, 300], [1, 100, 100]]),
        (["1,2", "3.5, 4"], [[1, 2], [3.5, 4]]),
        (["[1]", "[2]"], [[1], [2]]),
        (["[1. 2.\n 3.]", "[4. 5. nan]"], [[1, 2, 3], [4, 5, float("nan")]]),
        (["[[1,2]]", "[[3,4]]"], [[[1, 2]], [[3, 4]]]),
        (["True,False", "True,True"], [[True, False], [True, True]]),
        (["0,05", "2"], [0.05, 2]),
        (["1,2"], [[1, 2]]),
        (["3"], [3]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*'100,200,300'")
def test_cells_become_tensors(load, cells, expected):
    [g] = load(nodes="node_id,x\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells)))
    torch.testing.assert_close(g.ndata["x"], torch.tensor(expected), equal_nan=True)


def test_several_graphs_with_and_without_edges(load):
    graphs, labels = zip(*load(**SEVERAL), strict=True)
    assert [label.tolist() for label in labels] == [[7], [8], [9]]
    assert [g.ndata["a"].tolist() for g in graphs] == [[3, 4], [2, 1], []]
    assert [pairs(g) for g in graphs] == [[], [[0, 1], [1, 1]], []]
    assert dgl.batch(graphs).edata["w"].tolist() == [5, 6]

    _, data = load(**SEVERAL | {"graphs": 'graph_id,a,b\nx,1,"1,2"\ny,2,"3,4"\n'})[1]
    assert {name: value.tolist() for name, value in data.items()} == {"a": [2], "b": [3, 4]}
    assert [g.num_edges() for g in load(**SEVERAL | {"meta": META})] == [2, 0]


def test_types_with_their_own_columns_and_parsers(load):
    meta = """
    dataset_name: 2024
    separator: "|"
    node_data:
    - {file_name: nodes.csv, ntype: user, node_id_field: name}
    - {file_name: b.csv, ntype: on}
    edge_data:
    - {file_name: edges.csv, etype: [user, likes, on], src_id_field: who, dst_id_field: what}
    """

    def parse(df):
        assert df.index.tolist() == [0, 1]
        return DefaultDataParser()(df[["age"]]) | {"len": [len(text) / 2 for text in df["text"]]}

    [g] = load(
        meta,
        {"ndata_parser": {"user": parse}, "edata_parser": lambda df: {}, "transform": dgl.reverse},
        nodes="name|text|age\nbo|1,5|30\nal|long|40\n",
        b="node_id|size\nal|1\n",
        edges="who|what|note\nbo|al|text\n",
    )
    assert pairs(g, ("on", "likes", "user")) == [[0, 1]]
    assert {k: v.tolist() for k, v in g.nodes["user"].data.items()} == {
        "age": [40, 30],
        "len": [2, 1.5],
    }
    assert g.nodes["on"].data["size"].tolist() == [1]


def test_a_comma_between_two_numbers(load):
    tables = {"nodes": "Node ID;x\n0;1,5\n1;2,5\n", "edges": "src_id;dst_id\n0;1\n"}
    with pytest.raises(DGLError, match=r"row 2: '1,5' .* `decimal"):
        load(**tables)
    assert load(META + 'decimal: ","', **tables)[0].ndata["x"].tolist() == [1.5, 2.5]
    assert load(META + 'decimal: "."', **tables)[0].ndata["x"].tolist() == [[1, 5], [2, 5]]
    with pytest.warns(DGLWarning, match="read as a vector"):  # as in DGL
        assert load(META + 'separator: ";"', **tables)[0].ndata["x"].shape == (2, 2)


def test_a_pair_that_looks_like_grouped_digits(load):
    nodes = 'node_id,x\n0,"35,175.5"\n1,"4,110.25"\n'
    with pytest.warns(DGLWarning, match="row 2: '35,175.5' .* read as a vector"):  # as in DGL
        assert load(nodes=nodes)[0].ndata["x"].tolist() == [[35, 175.5], [4, 110.25]]
    assert load(META + 'decimal: "."', nodes=nodes)[0].ndata["x"].tolist() == [35175.5, 4110.25]
    assert load(nodes=nodes + "2,0.5\n")[0].ndata["x"].tolist() == [35175.5, 4110.25, 0.5]


def test_an_unnamed_column_is_left_out(load):
    with pytest.warns(DGLWarning, match="without a name"):
        [g] = load(nodes=",node_id,x\n0,5,1\n")
    assert list(g.ndata) == ["x"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"edges": "src_id,dst_id\n0,1\n\n1,x9\n"}, "edges.csv, row 4: 'x9' .* in nodes.csv"),
        ({"nodes": "node_id\n0\n1\n0\n"}, "nodes.csv, row 4: '0' .* unique"),
        ({"nodes": "id\n0\n"}, "nodes.csv has no column 'node_id'"),
        ({"nodes": "node_id,x\n0,1\n1,tall\n"}, "row 3: 'tall' in the column 'x' .* parser"),
        ({"nodes": 'node_id,x\n0,"[1,2]"\n1,"[1]"\n'}, r"row 3: .* shape \(1,\)"),
        ({"nodes": 'node_id,x\n0,"1.5,2"\n1,\n'}, "row 3: '' in the column 'x'"),
        ({"nodes": "node_id,x\n0,1\n1,(2)\n"}, "row 3: .* negative"),
        ({"nodes": "```\nnode_id\n0\n1\n```\n"}, "row 5: .* footer"),
        (SEVERAL | {"graphs": "graph_id\nx\n"}, "nodes.csv, row 3: 'y' .* graphs.csv"),
        (SEVERAL | {"edges": "graph_id,src_id,dst_id\ny,0,1\n"}, "row 2: '1' .* row's graph"),
        (SEVERAL | {"edges": "src_id,dst_id\n0,1\n"}, "edges.csv needs a column"),
        ({"options": {"ndata_parser": lambda df: {"x": [1]}}}, r"2 rows, .* shape \(1,\)"),
        ({"options": {"ndata_parser": lambda df: {"x": ["a", "b"]}}}, "not an array of numbers"),
        ({"meta": META.replace("nodes.csv", "gone.csv")}, "gone.csv cannot be read"),
        ({"meta": "node_data: ["}, "meta.yaml: while parsing"),
        ({"meta": ""}, "meta.yaml: .* 'key: value'"),
        ({"meta": META.replace("dataset_name", "name")}, "no dataset_name"),
        ({"meta": META + "separator: '\"'"}, "cannot be a quote"),
        ({"nodes": 'node_id,x\n0,"1,05"\n1,"2,15"\n'}, "row 2: '1,05' .* `decimal"),
        ({"nodes": "node_id,x\n0,1\n1,2\nTotal,3\n"}, "nodes.csv, row 4: .* totals"),
        ({"edges": "src_id,dst_id,w\n0,1,1\n1,0,2\nSum,Sum,3\n"}, "edges.csv, row 4: .* totals"),
        ({"nodes": "node_id,x\n0,0,5\n1,1,5\n"}, "row 2: there are more cells .* row names"),
        ({"nodes": "node_id,x\n0,1\n1"}, "row 3: the file is cut off"),
        ({"meta": META + "version: 2.0.0"}, "'2.0.0'"),
        ({"meta": META + "  etype: likes"}, "etype is 'likes'"),
        ({"meta": META + "  etype: [a, b, c]"}, "needs the ntype 'a'"),
        ({"meta": META + "- file_name: edges.csv"}, "only one file"),
    ],
)
def test_the_cause_is_named(load, files, words):
    with pytest.raises(DGLError, match=words):
        load(**files)


def test_the_cache_serves_until_something_changes(load, tmp_path):
    calls = []

    def parse(df):
        calls.append(df)
        return {"big": df["a"] > 2}

    load(**SEVERAL, options={"ndata_parser": parse})
    cached = pickle.loads(pickle.dumps(CSVDataset(tmp_path, ndata_parser=parse)[0]))
    assert (len(calls), cached[0].ndata["big"].dtype, cached[1].tolist()) == (1, torch.bool, [7])
    CSVDataset(tmp_path, force_reload=True, ndata_parser=parse)
    assert len(calls) == 2
    assert list(CSVDataset(tmp_path)[0][0].ndata) == ["a"]
    (tmp_path / "graphs.csv").write_text("graph_id,label\ny,70\nx,80\n")
    assert CSVDataset(tmp_path).labels.tolist() == [[70], [80]]
    for table in tmp_path.glob("*.csv"):
        table.unlink()
    assert len(CSVDataset(tmp_path)) == 2


def test_a_folder_that_cannot_take_the_cache(load, tmp_path):
    (tmp_path / "d").touch()
    with pytest.warns(DGLWarning, match="no cache"):
        assert load()[0].num_nodes() == 2


def test_the_cache_of_one_lambda_does_not_serve_another(load, tmp_path):
    load(options={"ndata_parser": lambda table: {"a": [1, 2]}})
    g = CSVDataset(tmp_path, ndata_parser=lambda table: {"b": [3, 4]})[0]
    assert list(g.ndata) == ["b"]


@pytest.mark.parametrize(("name", "cache"), [("./d", "d"), ("../up/d", "d"), (".", "cache")])
def test_a_name_that_is_a_path_keeps_the_cache_in_the_folder(load, tmp_path, name, cache):
    assert load(META.replace(": d", f": {name}")).name == name
    assert (tmp_path / cache / f"{cache}.bin").is_file()


def test_a_column_like_the_graph_id_is_one_only_if_all_files_have_it(load):
    nodes = "node_id,GraphID\n0,7\n1,8\n"
    assert load(nodes=nodes)[0].ndata["GraphID"].tolist() == [7, 8]
    assert len(load(nodes=nodes, edges="src_id,dst_id,Graph ID\n")) == 2


def test_a_node_with_edges_may_be_called_total(load):
    nodes, edges = "node_id,x\na,1\nb,2\ntotal,3\n", "src_id,dst_id,w\na,b,1\nb,a,1\nb,total,2\n"
    assert pairs(load(nodes=nodes, edges=edges)[0]) == [[0, 1], [1, 0], [1, 2]]


def test_the_ids_may_be_the_unnamed_index_of_pandas(load):
    meta = META.replace("nodes.csv", "nodes.csv\n  node_id_field: 'Unnamed: 0'")
    assert load(meta, nodes=",x\n1,5\n0,6\n")[0].ndata["x"].tolist() == [6, 5]


def test_a_graph_id_field_of_null_leaves_that_column_a_feature(load):
    meta = META.replace("nodes.csv", "nodes.csv\n  graph_id_field: null")
    [g] = load(meta, nodes="node_id,graph_id\n0,4\n1,5\n")
    assert g.ndata["graph_id"].tolist() == [4, 5]


@pytest.mark.filterwarnings("ignore:.* read as a vector")
@pytest.mark.parametrize("cell", ["1.23,5", "1.234,5", "+1,5", "1,2e3"])
def test_no_spelling_makes_one_number_of_a_pair(load, cell):
    [g] = load(nodes=f'node_id,x\n0,"{cell}"\n1,"2,5"\n')
    assert g.ndata["x"][0].tolist() == pytest.approx([*map(float, cell.split(","))])


def test_a_graph_may_be_listed_twice(load):
    dataset = load(**SEVERAL | {"graphs": "graph_id,label\nx,1\ny,2\nx,3\n"})
    assert [(g.num_edges(), label.item()) for g, label in dataset] == [(2, 1), (0, 2), (2, 3)]


def test_entries_may_be_merged_from_others(load):
    meta = META.replace("- file_name: nodes.csv", "- <<: *n")
    assert load("n: &n {file_name: nodes.csv}\n" + meta)[0].num_nodes() == 2


def test_names_that_differ_only_in_their_spaces_are_other_nodes(load):
    nodes = "node_id,x\nApple,1\nApple ,2\n Apple,3\n"
    g = load(nodes=nodes, edges="src_id,dst_id\nApple , Apple\nApple,Apple \n")[0]
    assert g.ndata["x"].tolist() == [3, 1, 2]
    assert pairs(g) == [[2, 0], [1, 2]]


@pytest.mark.parametrize("ids", ["a\nb \na\n", "1\n2\n 1\n"])
def test_spaces_excuse_no_other_repeated_id(load, ids):
    with pytest.raises(DGLError, match=r"row 4: .* unique"):
        load(nodes=f"node_id\n{ids}")


def test_two_single_spaces_are_an_empty_cell(load):
    [g] = load(META + 'separator: " "', nodes="node_id x y\n0  2\n1 3 4\n", edges="src_id dst_id\n")
    assert (g.ndata["x"].isnan().tolist(), g.ndata["y"].tolist()) == ([True, False], [2, 4])


@pytest.mark.parametrize("cell", ["2,105.5", "2,005.5"])
def test_one_digit_does_not_change_the_shape(load, cell):
    nodes = f'node_id,x\n0,"1,234.5"\n1,"{cell}"\n'
    with pytest.warns(DGLWarning, match="read as a vector"):
        assert load(nodes=nodes)[0].ndata["x"].shape == (2, 2)
    assert load(META + 'decimal: "."', nodes=nodes)[0].ndata["x"].shape == (2,)


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, frame):
        return {"x": frame["x"] * self.factor}


def scale(frame, factor):
    return {"x": frame["x"] * factor}


def edited(factor):
    """Functions of one name, as a file holds before and after an edit."""
    exec(f"def parse(frame): return {{'x': frame['x'] * {factor}}}", scope := {})
    return scope["parse"]


@pytest.mark.parametrize(
    "make",
    [
        Scaled,
        edited,
        lambda factor: partial(scale, factor=factor),
        lambda factor: lambda frame: scale(frame, factor),
        lambda factor: {"_V": Scaled(factor).__call__},
        lambda factor: eval("lambda frame: {'x': frame['x'] * FACTOR}", {"FACTOR": factor}),
    ],
)
def test_the_cache_serves_only_the_same_parser(load, tmp_path, monkeypatch, make):
    load(nodes="node_id,x\n0,1\n", options={"ndata_parser": make(1)})
    assert CSVDataset(tmp_path, ndata_parser=make(100))[0].ndata["x"].tolist() == [100]
    monkeypatch.delattr(CSVDataset, "process")
    assert CSVDataset(tmp_path, ndata_parser=make(100))[0].ndata["x"].tolist() == [100]


@pytest.mark.parametrize("name", ["d.bin", "d.stamp"])
def test_the_cache_goes_beside_a_file_of_someone_else(load, tmp_path, name):
    (tmp_path / "d").mkdir()
    (mine := tmp_path / "d" / name).write_text("mine")
    assert load().has_cache()
    assert mine.read_text() == "mine"


def test_a_file_saved_over_the_cache_is_kept(load, tmp_path):
    load()
    dgl.save_graphs(tmp_path / "d/d.bin", dgl.graph(([0], [9])))
    assert CSVDataset(tmp_path)[0].num_nodes() == 2
    assert dgl.load_graphs(tmp_path / "d/d.bin")[0][0].num_nodes() == 10


@pytest.mark.parametrize(
    ("setting", "separator"),
    [
        ('"::"', "::"),
        ('"||"', "||"),
        ('"~"', "~"),
        (r'"\xa7"', "\xa7"),
        (r"'\s+'", " \t "),
        (r"'\t'", "\t"),
    ],
)
def test_the_named_separator_is_used(load, setting, separator):
    nodes = f'node_id@x@v\nb@2@"[3, 4]"\n\n"a{separator}a"@@"[1, 2]"\n'
    nodes = nodes.replace("@@", "@NA@").replace("@", separator)
    [g] = load(
        f"{META}separator: {setting}", nodes=nodes, edges=f"src_id{separator}dst_id\nb{separator}b"
    )
    assert (g.ndata["x"][1], g.ndata["v"].tolist(), pairs(g)) == (2, [[1, 2], [3, 4]], [[1, 1]])


@pytest.mark.parametrize("suffix", ["xls", "xlsx", "json", "parquet", "gml"])
def test_csv_may_have_the_suffix_of_another_format(load, tmp_path, suffix):
    meta = META.replace("nodes.csv", f"nodes.{suffix}")
    (tmp_path / f"nodes.{suffix}").write_text("node_id,x\n1,5\n0,7\n")
    assert load(meta)[0].ndata["x"].tolist() == [7, 5]
    (tmp_path / f"nodes.{suffix}").write_text("neither,that\nnor,this\n")
    with pytest.raises(DGLError, match=f"nodes.{suffix}"):
        load(meta)


def test_the_named_decimal_mark_is_used(load):
    rows = "node_id;x\n" + "".join(f"{i};1\n" for i in range(1500))
    meta = META + 'separator: ";"\ndecimal: ","'
    assert load(meta, nodes=rows + "1500;1.234")[0].ndata["x"][-1] == 1234
    with pytest.raises(DGLError, match=r"row 1502: '1\.5' .* decimal mark ','"):
        load(meta, nodes=rows + "1500;1.5")
    [g] = load(META + 'decimal: "."', nodes='node_id,x\n0,"1.234,5"\n')
    assert g.ndata["x"].shape == (1, 2)


def test_an_empty_cell_does_not_round_large_integers(load):
    [g] = load(nodes="node_id,t,n\n0,1700000001,1\n1,,\n")
    assert (g.ndata["t"][0].item(), g.ndata["n"].dtype) == (1700000001, torch.float32)


def test_a_parser_for_an_unknown_type_is_refused(load):
    with pytest.raises(DGLError, match="edata_parser names '_E'"):
        load(options={"edata_parser": {"_E": DefaultDataParser()}})
