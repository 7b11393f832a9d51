"""`--binary` on real programs, linked to stand-ins for libtorch."""

import pytest

from edgewise.doctor import doctor, judge
from edgewise.errors import DGLError

MAIN = "int tensor(void); int main(void) { return tensor(); }"
TENSOR = "int tensor(void) { return 0; }"


@pytest.fixture
def link(compile_c, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    folder = tmp_path / "my libtorch"
    compile_c(folder / "libtorch_cpu.so", TENSOR)
    search = [f"-L{folder}", f"-Wl,--enable-new-dtags,-rpath,{folder}"]

    def program(*flags, cuda=True):
        if cuda:
            cudnn = compile_c(folder / "libcudnn.so.9.5.1", "int cudnn;")
            (folder / "libcudnn.so.9").symlink_to(cudnn)
            compile_c(
                folder / "libtorch_cuda.so", "int cuda;", "-Wl,--no-as-needed", cudnn, *search
            )
        return compile_c("app", MAIN, *search, "-ltorch_cpu", *flags)

    return program


def problems(program):
    return [f.code for f in doctor(binary=program).findings if f.level != "note"]


def test_a_sound_program_passes(link, healthy):
    facts = doctor(binary=link("-Wl,--no-as-needed", "-ltorch_cuda")).facts
    assert facts["loads"]["libtorch_cuda.so"].endswith("my libtorch/libtorch_cuda.so")
    assert judge.program(facts | {"driver": healthy["driver"]}) == []

    facts["loads"]["libcudart.so.13"] = "/lib/libcudart.so.13"
    findings = judge.program(facts | {"driver": healthy["driver"] | {"cuda": 12040}})
    assert [finding.code for finding in findings] == ["driver-too-old"]


def test_as_needed_drops_the_cuda_library(link):
    assert problems(link("-Wl,--as-needed", "-ltorch_cuda")) == ["libtorch-cuda-not-linked"]


def test_a_cpu_libtorch_is_an_error_only_beside_a_gpu(link, healthy):
    facts = doctor(binary=link(cuda=False)).facts
    for driver, level in (
        (healthy["driver"], "error"),
        (healthy["driver"] | {"visible": []}, "note"),
    ):
        findings = judge.program(facts | {"driver": driver})
        assert [(finding.level, finding.code) for finding in findings] == [(level, "cpu-libtorch")]


def test_a_stale_cudnn_in_the_cuda_folder_is_found(link, compile_c, monkeypatch):
    program = link("-Wl,--no-as-needed", "-ltorch_cuda")
    stale = compile_c("cuda/lib64/libcudnn.so.9.0.0", "int cudnn;")
    stale.with_name("libcudnn.so.9").symlink_to(stale)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stale.parent))
    assert f"cudnn 9.0.0 in {stale.parent} (LD_LIBRARY_PATH) is loaded" in str(
        doctor(binary=program)
    )


def test_a_missing_library_is_named(link, tmp_path):
    program = link(cuda=False)
    (tmp_path / "my libtorch/libtorch_cpu.so").unlink()
    report = doctor(binary=program)
    assert [finding.code for finding in report.findings] == ["missing-library"]
    assert "libtorch_cpu.so" in report.findings[0].cause


def test_another_libtorch_on_the_path_is_found(link, compile_c, monkeypatch):
    program = link("-Wl,--no-as-needed", "-ltorch_cuda")
    other = compile_c("other/libtorch_cpu.so", "int renamed;")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(other.parent))
    assert problems(program)[:2] == ["unresolved-symbol", "mixed-libtorch"]


def test_a_program_without_libtorch_is_inspected_but_not_run(compile_c, tmp_path):
    source = f'#include <stdio.h>\nint main(void) {{ return !fopen("{tmp_path}/ran", "w"); }}'
    report = doctor(binary=compile_c("app", source))
    assert [finding.code for finding in report.findings] == ["no-libtorch"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "not a file"), (b"#!/bin/sh", "not a Linux program"), (b"\x7fELF..", "damaged")],
)
def test_what_is_no_program_is_refused(tmp_path, content, words):
    if content:
        (tmp_path / "app").write_bytes(content)
    with pytest.raises(DGLError, match=words):
        doctor(binary=tmp_path / "app")
