"""`edgewise pin`, against the real pip in an environment of its own, with no index."""

import os
import subprocess
import sys
import venv
import zipfile
from importlib import metadata

from edgewise.cli import main


def write_wheel(folder, name, version, *requires):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        wheel.writestr(f"{info}/METADATA", "\n".join([*lines, *requires]))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_pip_refuses_to_replace_edgewise_until_that_is_undone(tmp_path, monkeypatch):
    prefix = tmp_path / "my env"
    venv.create(prefix, symlinks=True)
    (tmp_path / "path").mkdir()
    # Importing pip would switch off the distutils of setuptools, which later compilers need.
    (tmp_path / "path" / "pip").symlink_to(metadata.distribution("pip").locate_file("pip"))
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", str(prefix / "bin" / "python"))
    write_wheel(tmp_path, "dgl", "2.4.0+edgewise")
    write_wheel(tmp_path, "dgl", "1.1.3")
    write_wheel(tmp_path, "old", "1", "Requires-Dist: dgl<2")
    write_wheel(tmp_path, "new", "1", "Requires-Dist: dgl>=1")

    def dgl_after_installing(name):
        command = [sys.executable, "-m", "pip", "install", "--no-index", "-f", tmp_path, name]
        status = subprocess.run(command, capture_output=True).returncode
        return status, [each.name for each in prefix.glob("lib/*/site-packages/dgl-*")]

    assert main(["pin"]) == 0
    assert dgl_after_installing("new") == (0, ["dgl-2.4.0+edgewise.dist-info"])
    assert dgl_after_installing("old") == (1, ["dgl-2.4.0+edgewise.dist-info"])
    assert main(["pin", "--undo"]) == 0
    assert dgl_after_installing("old") == (0, ["dgl-1.1.3.dist-info"])
