import io
import json
import re
from pathlib import Path

import pytest

import edgewise


def test_the_version_is_the_package_s(run):
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert re.search(r'(?m)^version = "(.*)"', project)[1] == edgewise.__version__
    assert run("--version") == (0, f"edgewise {edgewise.__version__}\n", "")


def test_no_arguments_show_the_commands(run):
    status, out, _ = run()
    assert status == 0
    assert all(command in out for command in ("train", "predict", "info", "doctor"))


def test_the_cmake_package_is_beside_the_extension(run):
    folder = Path(edgewise._core.__file__).parent / "share" / "cmake" / "edgewise"
    assert run("--cmake-dir") == (0, f"{folder}\n", "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fly"], "fly"),
        (["train", "--fast"], "--fast"),
        (["train", "--model", "mlp"], "'gcn', 'sage', 'gat'"),
        (["train", "--dtype", "int8"], "--dtype"),
        (["train", "--seed", "-1"], "--seed"),
        (["train", "--epochs", "0"], "--epochs"),
        (["train", "--data-dir", __file__], "is a file"),
        (["train", "--device", "gpu"], "'gpu' is not a device"),
        (["train", "--device", "cuda:99"], "edgewise doctor"),
        (["train", "--device", "meta"], "no data"),
        (["train", "--edges", "e.csv"], "all of --edges, --nodes and --label"),
        (["train", "--directed", "--dataset", "cora"], "not both"),
        (["info", "no such file"], "does not exist"),
        (["info", __file__, "--separator", "::"], "--separator"),
        (["info", __file__, "--encoding", "hex"], "--encoding"),
        (["predict", __file__, "--edges", "e.csv"], "not from `edgewise train`"),
        (["doctor", "--explain", "no such file"], "No such file"),
        (["doctor", "--binary", __file__], "not a Linux program"),
        (["doctor", "--timeout", "nan"], "timeout"),
    ],
)
def test_bad_input_gives_one_line(run, arguments, words):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    [line] = err.splitlines()
    assert words in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_explain_reads_a_file(run, tmp_path, encoding):
    (tmp_path / "log").write_text("Zoë: Device API cuda is not enabled", encoding=encoding)
    status, out, _ = run("doctor", "--explain", tmp_path / "log")
    assert status == 0
    assert "pip uninstall dgl" in out


def test_explain_reads_standard_input_and_fails_on_an_unknown_error(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"KeyError: 'x'")))
    status, out, _ = run("doctor", "--explain", "-", "--json")
    assert status == 1
    assert json.loads(out)["findings"][0]["code"] == "unknown-error"


def test_explain_refuses_a_huge_log(run, tmp_path):
    (tmp_path / "log").write_bytes(b"x" * 5 * 2**20)
    status, _, err = run("doctor", "--explain", tmp_path / "log")
    assert status == 2
    assert "4 MiB" in err
