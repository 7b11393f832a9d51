"""The installed CMake package, and the binary interface of its library."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """A copy of the package, in another place and with no torch beside it."""
    folders = Path(os.environ["edgewise_DIR"]).parents  # noqa: SIM112
    root = next(folder for folder in folders if (folder / "include/edgewise").is_dir())
    moved = tmp_path_factory.mktemp("moved here") / root.name
    for pattern in ("include/edgewise", "*/edgewise", "**/cmake/edgewise"):
        for part in root.glob(pattern):
            shutil.copytree(part, moved / part.relative_to(root), dirs_exist_ok=True)
    library = next(root.glob("lib*/**/libedgewise_core.so"))
    (moved / library.relative_to(root)).parent.mkdir(exist_ok=True)
    shutil.copy(library, moved / library.relative_to(root))
    return moved


def configure(prefix, source, build, *options):
    package = next(prefix.glob("**/cmake/edgewise"))
    return ["cmake", "-S", source, "-B", build, "-GNinja", f"-Dedgewise_DIR={package}", *options]


def test_the_core_serves_a_program_of_the_old_string_abi_without_torch(prefix, tmp_path):
    output(*configure(prefix, HERE / "core_only", tmp_path))
    output("cmake", "--build", tmp_path)
    sums, refusal = output(tmp_path / "core_only").splitlines()
    assert sums == "11 1"
    assert "absent.bin" in refusal
    loaded = output("ldd", tmp_path / "core_only")
    assert str(prefix) in loaded
    assert "libtorch" not in loaded and "libcuda" not in loaded


def test_a_missing_libtorch_is_explained(prefix, tmp_path):
    without = "-DCMAKE_DISABLE_FIND_PACKAGE_Torch=ON"
    command = configure(prefix, HERE.parents[1] / "examples/cpp", tmp_path, without)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "needs libtorch 2.4 or newer" in done.stderr


def test_nothing_in_the_interface_depends_on_the_string_abi(prefix):
    headers = [p for p in (prefix / "include/edgewise").glob("*.h") if p.name != "torch.h"]
    code = re.sub(r"//.*", "", "".join(header.read_text() for header in headers))
    assert not re.search(r"std::(w?string|list|\w*stringstream|filesystem|locale)\b", code)

    library = next(prefix.glob("**/libedgewise_core.so"))
    symbols = [
        line.split()[-1] for line in output("nm", "-D", "--defined-only", library).splitlines()
    ]
    assert [s for s in symbols if not re.match(r"_Z(T[ISV])?NK?8edgewise", s)] == []
    # The library's internal functions have names that no public header holds.
    words = set(re.findall(r"\w+", code))
    public = [
        signature
        for signature in output("c++filt", *symbols).splitlines()
        if words.issuperset(re.findall(r"\w+", re.split(r"[(<\[]", signature)[0]))
    ]
    assert any(signature.startswith("edgewise::spmm(") for signature in public)
    assert [signature for signature in public if "cxx11" in signature] == []
