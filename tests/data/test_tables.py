import csv
import gzip
import lzma
import random

import numpy as np
import pandas as pd
import pytest

from edgewise import DGLError
from edgewise.data._tables import Dialect, Table, cells, numbering, positions, table

CLEAN = "id,x,n\n007,1.5,1\n7,-2000.25,2\nNA,3,3\nZoë,0.5,4\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def contents(data, name="t.csv", **dialect):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        file = Table(tmp_path / name, Dialect(**dialect), ["id"])
        ids = file.require("id")
        rows = file.read([ids], [c for c in file.columns if c != ids and not table.is_unnamed(c)])
        numbers = {name.lower(): file.numbers(column) for name, column in rows.values.items()}
        return rows.ids[rows.codes[ids]].tolist(), numbers

    return contents


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("edgewise.data._tables.rows._CHUNK_BYTES", 100)
    monkeypatch.setattr(table, "_SAMPLE_CHARACTERS", 16)


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("id,x,n", "ID,X,N"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": 'People, by id\n"Exported\ntoday",,\nID,,\n\n' + CLEAN,
    "comment": "# columns: id,x,n\n# id,x,n\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n").replace("n,", "n"),
    "quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.splitlines()),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped by points": SEMICOLONS.replace(".", ",").replace("2000", "2.000"),
    "grouped by spaces": SEMICOLONS.replace(".", ",").replace("-2000", "\u22122\u00a0000"),
    "grouped by commas": CLEAN.replace("-2000.25", '"-2,000.25"'),
    "no last line end": CLEAN.strip(),
    "row names of R": 'id,x,n\n"1",007,1.5,1\n"2",7,-2000.25,2\n"3",NA,3,3\n"4",Zoë,0.5,4\n',
    "Neo4j": CLEAN.replace("id,x", "id:ID(Person),x"),
    "named rows": 'id,x,n\n"a",007,1.5,1\n"b",7,-2000.25,2\n"c",NA,3,3\n"d",Zoë,0.5,4\n',
    "t.tar.csv": CLEAN,
    "t.csv.gz": gzip.compress(CLEAN.encode()),
    "t.XZ": lzma.compress(SEMICOLONS.encode("utf-8-sig")),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_read_like_the_clean_one(read, way):
    ids, numbers = read(SAVED[way], way)
    assert ids == ["007", "7", "NA", "Zoë"]
    assert numbers["x"].tolist() == [1.5, -2000.25, 3, 0.5]
    assert (numbers["n"].tolist(), numbers["n"].dtype) == ([1, 2, 3, 4], np.int64)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("id;x\na;1.234\nb;5\n", ".", [1.234, 5]),
        ("id;x\na;1.234\nb;5\n", ",", [1234, 5]),
        ("id;x\na;1.234\nb;0,5\n", None, [1234, 0.5]),
        ("id;x\na;1.234\nb;0.123\n", None, [1.234, 0.123]),
        ('id,x\na,"1,234"\nb,0.5\n', None, [1234, 0.5]),
        ('id,x,y\na,1.234,"1,2"\nb,5,"3,4"\n', None, [1.234, 5]),
        ("id;x\na;1,234\nb;5\n", ",", [1.234, 5]),
        ("id,x\na,1.234\nb,5\n", None, [1.234, 5]),
    ],
)
def test_the_decimal_mark_comes_from_the_column_or_the_user(read, text, decimal, expected):
    assert read(text, decimal=decimal)[1]["x"].tolist() == expected


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "is empty"),
        (b"PK\3\4\x14\0\0\0", "not a text table"),
        (CLEAN.encode("cp1252"), "not utf-8 text.*--encoding cp1252"),
        ("name,x\na,1\n", "no column 'id'. Row 1 .* 'name', 'x'"),
        ("id,id\na,1\n", "several columns called 'id'"),
        ("Title\n\nid,x\na,1\n\n,2\n", "row 6: the column 'id' is empty"),
        ("id,x\na,1\nb,2,5\n", "row 3: there are more cells"),
        ("id,x\na,1,,,9\nb,2\n", "row 2: there are more cells"),
        ('id,x\na,1\nb,"2\nc,3\n', "row 3: a quote is never closed"),
        ("id;x\na;5\nb;1,234\n", "row 3: '1,234' in the column 'x' .* --decimal"),
        ("id;x\na;5\nb;1.234\n", "row 3: '1.234' in the column 'x' .* --decimal"),
        ("id\tx\ty\na\t1.234\t0,5\n", "row 2: '1.234' in the column 'x' .* --decimal"),
        ("a,b;c\nd,e;f\n", "both ';' and ',' .* --separator"),
        ("id,x,y\na,1,2\n\nb,3", "row 4: the file is cut off, after 2 of this row's 3"),
        ('id,x,y\na,1,2\n"b,c",3', "row 3: the file is cut off"),
        ('{"id": 1, "x": 2}\n', "no CSV. If it is a .jsonl file"),
        ("id,x\na,1\nb,2\nTotal,3\n", "row 4: 'Total' .* totals"),
        ('id,x\n"a,1\n' + "b,2\n" * 2000 + 'c",3\n', "row 2: the id .* Is a quote left open"),
    ],
    ids=range(18),
)
def test_the_cause_is_named(read, data, words):
    with pytest.raises(DGLError, match=f"t.csv.* {words}"):
        read(data)


@pytest.mark.parametrize("length", [4095, 4096, 5000, 200_000])
@pytest.mark.parametrize("last", ["\n", ""])
def test_ids_may_be_long(read, small_chunks, length, last):
    ids = ["NA", "007", "M" * length + "é", "NA", "M" * length + "è"]
    text = "id,x\n" + "\n\n".join(f"{name},{i}" for i, name in enumerate(ids)) + last
    found, numbers = read(text)
    assert found == ids
    assert numbers["x"].tolist() == [0, 1, 2, 3, 4]


def test_an_empty_id_among_long_ones_is_refused(read):
    with pytest.raises(DGLError, match="row 3: the column 'id' is empty"):
        read("id,x\n" + "M" * 5000 + ",1\n,2\n")


def test_a_cell_that_reads_like_the_header_is_data(read):
    assert read(",id,x\n0,a,1\n1,ID,2\n")[0] == ["a", "ID"]


def test_a_cut_archive_is_refused(read):
    with pytest.raises(DGLError, match="cannot be read"):
        read(gzip.compress(CLEAN.encode())[:-12], "t.gz")


def test_another_encoding_can_be_named(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252")[0][-1] == "Zoë"


def test_later_chunks_may_differ_from_the_first_lines(read, small_chunks):
    rng = random.Random(0)
    ids = ["".join(rng.choices("aé", k=rng.randint(1, 1 + i))) for i in range(40)]
    rows = [f"{name};{i};{i}" + "\n" * (i % 5 == 0) for i, name in enumerate(ids)]
    found, numbers = read("id;x;n\n" + "\n".join(rows) + "\nz;0,5;40\n")
    assert found == [*ids, "z"]
    assert numbers["x"].tolist() == [*range(40), 0.5]
    assert (numbers["n"].tolist(), numbers["n"].dtype) == ([*range(41)], np.int64)


@pytest.mark.parametrize("row", range(5, 12))
@pytest.mark.parametrize("excess", [",3", ",3,4"])
def test_too_many_cells_are_noticed_anywhere_in_a_chunk(read, small_chunks, row, excess):
    with pytest.raises(DGLError, match=f"row {row}: there are more cells"):
        read("id,x\n" + "aaa,1\n" * (row - 2) + f"b,2{excess}\nc,1\n")


def test_ids_with_the_same_hash_stay_apart(read, monkeypatch):
    real, calls = numbering.Numbering._hash, []

    def poor_at_first(self, cells):
        calls.append(self)
        return real(self, cells) % 2 if self is calls[0] else real(self, cells)

    monkeypatch.setattr(numbering.Numbering, "_hash", poor_at_first)
    assert read(CLEAN)[0] == ["007", "7", "NA", "Zoë"]


def test_words_for_missing_numbers(read):
    numbers = read("id,x,y\na,1,1\nb,n/a,one\nc,,2\n")[1]
    assert (pd.isna(numbers["x"]).tolist(), numbers["y"]) == ([False, True, True], None)


@pytest.mark.parametrize(
    "text", ["id,x,y\na,1,2\nb,3\n", "id,x,y\na,1\nb,3", 'id,x,y\na,1,2\nb,3,"c\nd"']
)
def test_a_last_row_that_is_not_cut_off(read, text):
    assert read(text)[1]["x"].tolist() == [1, 3]


def test_a_mark_that_only_cells_have_is_no_separator(tmp_path):
    (path := tmp_path / "t.csv").write_text("film,genres\n1,a|b\n2,c|d\n")
    assert Table(path, Dialect()).columns == ["film", "genres"]


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("title", ["", "Payments\n", "Payments,2024\n\n", "# a, b; c\n"])
def test_the_separator_is_found_without_known_names(tmp_path, separator, title):
    rows = [["who's", "whom's", "why"], ["a", "b", "rent, or; 'tax' | fee"], ["b", "c", "1,5"]]
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        file.write(title)
        csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    found = Table(path, Dialect())
    assert [found.columns, *found.sample] == rows


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("1;2;0,5\n2;3;1,5\n", ["1", "2", "0,5"]),
        ("1\t0,1,1\n2\t1,0,1\n", ["1", "0,1,1"]),
        ("Node ID\nAnn Lee\nBo Li\n", ["Node ID"]),
        ("CCO ethanol\nClCCCl 1,2-dichloroethane\nC methane\n", ["CCO", "ethanol"]),
        ("node_id;price, net\na;1,5\n", ["node_id", "price, net"]),
    ],
)
def test_commas_and_spaces_within_cells_are_no_separators(tmp_path, text, first):
    (path := tmp_path / "t.csv").write_text(text)
    assert Table(path, Dialect(), ["node_id"]).header == first


def test_equal_numbers_have_one_spelling():
    typed = pd.Series(["1.0", "1", "2.50", "007", "10", "100.00", "v1.0", None])
    assert cells.canonical(typed).tolist() == ["1", "1", "2.5", "007", "10", "100", "v1.0", ""]
    known, wanted = pd.Index(["7", "8.0", "1.1", "07"]), pd.Index(["7.0", "8", "1.10", "07.0"])
    assert positions(known, wanted).tolist() == [0, 1, -1, -1]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["5", "7.5"], [5, 7.5]),
        (["1970-01-02", "1970-01-01T02:00:30+02:00"], [86400, 30]),
        (["02/01/1970", "13/01/1970"], [86400, 12 * 86400]),
        (["01/02/1970", "01/13/1970"], [86400, 12 * 86400]),
        (["01/02/1970", "01/03/1970"], "row 2: .* the day or with the month"),
        (["1970-01-02", "soon"], "row 3: 'soon'"),
    ],
)
def test_times(tmp_path, typed, expected):
    (path := tmp_path / "t.csv").write_text("\n".join(["t", *typed]))
    file = Table(path, Dialect(), ["t"])
    column = file.read(values=["t"]).values["t"]
    if isinstance(expected, str):
        with pytest.raises(DGLError, match=expected):
            file.times(column)
    else:
        assert file.times(column).tolist() == expected
