"""The logic of scripts/check-gpu, in a made-up checkout with a stand-in for Python."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check-gpu"
FILES = """CMakeLists.txt LICENSE NOTICE README.md pyproject.toml bindings/a cmake/a examples/cpp/a
    include/a python/a src/a.cu src/b.cu tests/gpu/test_a.py tests/gpu/test_b.py
    tests/kernels/test_op_table.py tests/ops/test_a.py"""
# Notes its arguments, and runs ACTION if they match the pattern WHEN.
STAND_IN = """#!/bin/bash
echo "$*" | tee -a calls
if [[ $* == $WHEN ]]; then eval "$ACTION"; fi
"""


@pytest.fixture
def checkout(tmp_path):
    for name in FILES.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("one")
    (tmp_path / "scripts").mkdir()
    shutil.copy(SCRIPT, tmp_path / "scripts")
    (tmp_path / "bin").mkdir()
    for name in ("python3", "compute-sanitizer"):
        (tmp_path / "bin" / name).write_text(STAND_IN)
        (tmp_path / "bin" / name).chmod(0o755)
    return tmp_path


def check(checkout, *arguments, when="", action="", **variables):
    """The exit status, the verdict on each step and part, and the stand-in's calls."""
    (checkout / "calls").write_text("")
    path = f"{checkout / 'bin'}:{os.defpath}"
    done = subprocess.run(
        [checkout / "scripts/check-gpu", *arguments],
        env={"PATH": path, "WHEN": when, "ACTION": action, **variables},
        cwd=checkout,
        capture_output=True,
        text=True,
    )
    verdicts = dict(re.findall(r"^ *(\S+) +\d+ s  (.*)$", done.stdout, re.MULTILINE))
    return done.returncode, verdicts, (checkout / "calls").read_text()


def test_each_step_has_a_log_in_the_named_folder(checkout):
    status, verdicts, _ = check(checkout, "doctor", "memcheck", OUT="out")
    assert (status, set(verdicts.values())) == (0, {"passed"})
    assert sorted(os.listdir(checkout / "out")) == ["build.log", "doctor.log", "memcheck.log"]
    assert "--tool memcheck" in (checkout / "out/memcheck.log").read_text()
    check(checkout, "--logs", "my logs", "tests", OUT="out")
    assert sorted(os.listdir(checkout / "my logs")) == ["build.log", "tests.log"]


@pytest.mark.parametrize("crash", ["exit 1", "exit 3", "exit 5", "kill -KILL $$"])
def test_a_crash_costs_only_its_own_file(checkout, crash):
    status, verdicts, _ = check(checkout, "tests", "doctor", when="*gpu/test_a.py", action=crash)
    assert status == 1
    assert verdicts["tests"] == verdicts["tests/gpu/test_a.py"] == "FAILED"
    assert verdicts["doctor"] == verdicts["tests/gpu/test_b.py"] == "passed"


def test_a_hang_is_stopped_and_the_rest_still_runs(checkout):
    arguments = "--cap", "6", "tests", "memcheck"
    status, verdicts, calls = check(checkout, *arguments, when="*test_a.py", action="sleep 600")
    assert (status, verdicts["tests/gpu/test_a.py"]) == (4, "OUT OF TIME")
    assert "test_b.py" in calls and "--tool memcheck" in calls


def test_nothing_starts_after_the_total(checkout):
    arguments = "--total", "2", "doctor", "tests"
    status, _, calls = check(checkout, *arguments, when="*doctor", action="sleep 600")
    assert status == 4
    assert "-m pytest" not in calls


def test_a_missed_target_is_no_wrong_result(checkout):
    status, verdicts, _ = check(checkout, "benchmark", when="*--only sddmm", action="exit 3")
    assert (status, verdicts["benchmark"], verdicts["GATConv"]) == (3, "TARGET MISSED", "passed")
    both = "[[ $* == *sddmm ]] && exit 1 || exit 3"
    status, verdicts, _ = check(checkout, "benchmark", when="*--only*", action=both)
    assert (status, verdicts["benchmark"], verdicts["spmm"]) == (1, "FAILED", "TARGET MISSED")


def test_the_op_table_needs_some_file_with_gpu_cases(checkout):
    assert check(checkout, "op-table", when="*ops/test_a.py", action="exit 5")[0] == 0
    assert check(checkout, "op-table", when="*pytest*", action="exit 5")[0] == 1


def test_the_build_goes_by_bytes_and_not_by_times(checkout):
    assert "pip install" in check(checkout, "build")[2]
    (mirror,) = checkout.glob("build/gpu/*/source/src")
    before = (mirror / "b.cu").stat().st_mtime_ns
    (checkout / "src/b.cu").touch()
    assert "pip install" not in check(checkout, "build")[2]

    (checkout / "src/a.cu").write_text("two")
    os.utime(checkout / "src/a.cu", (0, 0))
    assert "pip install" in check(checkout, "build")[2]
    assert (mirror / "a.cu").read_text() == "two"
    assert (mirror / "a.cu").stat().st_mtime_ns > before == (mirror / "b.cu").stat().st_mtime_ns

    (checkout / "src/b.cu").unlink()
    assert "pip install" in check(checkout, "build")[2]
    assert os.listdir(mirror) == ["a.cu"]


def test_other_architectures_get_their_own_build(checkout):
    check(checkout, "build")
    assert "pip install" in check(checkout, "build", CUDAARCHS="80")[2]
    assert "pip install" not in check(checkout, "build")[2]


def test_a_failed_build_stops_the_run_and_is_tried_again(checkout):
    check(checkout, "build")
    (checkout / "src/a.cu").write_text("two")
    status, verdicts, calls = check(checkout, "doctor", when="*pip install*", action="exit 1")
    assert (status, verdicts["build"]) == (1, "FAILED")
    assert "edgewise doctor" not in calls
    assert "pip install" in check(checkout, "doctor")[2]


@pytest.mark.parametrize("arguments", [["docter"], [""], ["--cap", "soon"], ["--fast"]])
def test_wrong_arguments_are_refused(checkout, arguments):
    assert check(checkout, *arguments) == (2, {}, "")
