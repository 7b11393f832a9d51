"""Tables in other formats than CSV, read and written."""

import io
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from edgewise import DGLError
from edgewise.data._tables import Dialect, Table, cells, check_writable, table_bytes

FRAME = pd.DataFrame({"id": ["007", "NA", "Zoë,\nM."], "x": [1.234, np.nan, -2.0], "n": [1, 2, 3]})
NAMES = "t.csv t.TSV t.parquet t.xlsx t.jsonl t.json t.csv.gz t.jsonl.xz t.zip t.tsv.zip t"


def read(path, names=("id",), **dialect):
    table = Table(path, Dialect(**dialect), names)
    rows = table.read(table.columns[:1], table.columns[1:])
    return rows.ids[rows.codes[table.columns[0]]].tolist(), rows.values, table


@pytest.mark.parametrize("name", NAMES.split())
def test_what_is_written_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(table_bytes(FRAME, name))
    ids, values, table = read(tmp_path / name)
    assert (ids, table.columns) == (FRAME["id"].tolist(), ["id", "x", "n"])
    np.testing.assert_equal(table.quantities(values["x"]), FRAME["x"].to_numpy())
    assert (values["n"].tolist(), values["n"].dtype) == ([1, 2, 3], np.int64)


def test_the_suffix_says_what_is_written():
    def written(name):
        return io.BytesIO(table_bytes(FRAME, name))

    assert pd.read_parquet(written("t.parquet")).equals(FRAME)
    assert pd.read_json(written("t.jsonl"), lines=True)["n"].tolist() == [1, 2, 3]
    assert written("t.tsv").read().startswith("id\tx\tn\n".encode("utf-8-sig"))
    assert zipfile.ZipFile(written("a/t.zip")).namelist() == ["t.csv"]
    for name in ("t.xls", "t.graphml", "t.parquet.gz"):
        with pytest.raises(DGLError, match="tables are written as"):
            check_writable(name)


def test_text_stays_text():
    frame = pd.DataFrame({"=a": ["=1+1", "-5", "#N/A"], "b": [-1.5, 0, 1]})
    assert table_bytes(frame) == b"'=a,b\n'=1+1,-1.5\n-5,0.0\n#N/A,1.0\n"
    sheet = openpyxl.load_workbook(io.BytesIO(table_bytes(frame, "t.xlsx"))).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(t, "s") for t in ["=a", *frame["=a"]]]
    with pytest.raises(DGLError, match="a sheet cannot hold"):
        table_bytes(pd.DataFrame({"a": ["\x07"]}), "t.xlsx")


def test_parquet_keeps_its_index_large_integers_and_lists(tmp_path):
    ids = pd.Index([2**62 + 1, 2**62 + 2], name="id")
    pd.DataFrame({"v": [np.arange(2000.0), np.ones(2000)]}, ids).to_parquet(tmp_path / "t.parquet")
    found, values, _ = read(tmp_path / "t.parquet")
    assert found == [str(i) for i in ids]
    np.testing.assert_equal(cells.vectors("", values["v"]), [np.arange(2000), np.ones(2000)])


def test_json_lines_may_lack_keys_and_errors_name_the_line(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"id": 1, "x": [1, 2]}\n\n{"id": "a"}\n')
    ids, values, _ = read(path)
    assert (ids, values.index.tolist(), values["x"][1]) == (["1", "a"], [1, 3], "[1, 2]")
    path.write_text('{"id": 1}\n{"id": 2, "x')
    with pytest.raises(DGLError, match="as JSON Lines: row 2"):
        read(path)


def test_the_sheet_with_the_names_is_read_below_its_title(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"src": [1], "dst": [2]}).to_excel(book, sheet_name="links", index=False)
        FRAME.to_excel(book, sheet_name="people", index=False, startrow=2)
        book.sheets["people"]["A1"] = "Our people"
    _, values, table = read(path, decimal=",")
    assert (values.index.tolist(), table.quantities(values["x"])[0]) == ([4, 5, 6], 1.234)
    with pytest.raises(DGLError, match=r"the sheets \['links', 'people'"):
        read(path, ["other"])


def test_of_several_fitting_sheets_the_one_called_edges_is_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for name in ("old", "Edges", "nodes"):
            pd.DataFrame({"id": [name]}).to_excel(book, sheet_name=name, index=False)
    assert read(path)[0] == ["Edges"]


@pytest.mark.parametrize("write", ["to_parquet", "openpyxl"])
def test_a_duration_is_its_seconds(tmp_path, write):
    frame = pd.DataFrame({"id": [*"abc"], "x": pd.to_timedelta(["1.5s", None, "2 days"])})
    if write == "to_parquet":
        frame.to_parquet(path := tmp_path / "t.parquet")
    else:
        book = openpyxl.Workbook()
        for row in (["id", "x"], ["a", frame.x[0]], ["b"], ["c", frame.x[2]]):
            book.active.append(row)
        book.save(path := tmp_path / "t.xlsx")
    _, values, table = read(path)
    np.testing.assert_equal(table.quantities(values["x"]), [1.5, np.nan, 172800])


def times(tmp_path, cells):
    pd.DataFrame({"id": [*"abc"], "x": [*cells, None]}).to_csv(tmp_path / "t.csv", index=False)
    _, values, table = read(tmp_path / "t.csv")
    return table.times(values["x"])


@pytest.mark.parametrize(
    "cells",
    [
        ["1/2/1970 3:00 PM", "1/31/1970 12:00:00 AM"],
        ["2.1.70 15:00", "31.1.70"],
        ["Fri 02/01/1970 3:00 pm", "Sat 31/01/1970"],
        ["1970-01-02 03:00:00 PM", "1970-01-31T02:00+02:00"],
        ["2 Jan 1970 3:00 PM", "January 31, 1970"],
    ],
)
def test_times_as_people_write_them(tmp_path, cells):
    np.testing.assert_equal(times(tmp_path, cells) / 3600, [39, 720, np.nan])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/1/2024 3:00 PM", "1/2/2024 3:00 PM"], "row 3.*with the day or with the month"),
        (["13/01/2024 3:00 PM", "01/14/2024 3:00 PM"], "no date like the others"),
        (["Jan-24", "Feb-23"], "no date like the others"),
    ],
)
def test_times_that_leave_the_day_open_are_refused(tmp_path, cells, message):
    with pytest.raises(DGLError, match=message):
        times(tmp_path, cells)


@pytest.mark.skipif(pd.__version__ < "3", reason="earlier dates end in 2262, and these are refused")
def test_the_first_and_last_dates_of_a_database_are_dates(tmp_path):
    days = times(tmp_path, ["0001-01-01", "9999-12-31"]) / 86400
    np.testing.assert_equal(days, [-719162, 2932896, np.nan])


def test_an_archive_holds_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("a/t.parquet", table_bytes(FRAME, "t.parquet"))
        archive.writestr("__MACOSX/a/._t.parquet", "")
    assert read(path)[0][0] == "007"
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", "")
    with pytest.raises(DGLError, match="must hold one file"):
        read(path)
    FRAME.to_csv(path := tmp_path / "t.csv.tar.gz", index=False)
    assert (tarfile.is_tarfile(path), read(path)[0][0]) == (True, "007")


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "mtx", "gml", "graphml", "json", "zip"])
def test_a_damaged_file_is_not_blamed_on_its_encoding(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").write_bytes(b"PAR1 is all")
    with pytest.raises(DGLError, match="cannot be read") as raised:
        read(path)
    assert "cp1252" not in str(raised.value)
