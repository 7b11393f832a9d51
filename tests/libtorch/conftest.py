"""These tests need the programs that tests/libtorch/run builds, and run only from there."""

import os
from pathlib import Path

import pytest
import torch

import dgl
from edgewise._kernels.backend import FORMAT_CODES

BUILD = os.environ.get("EDGEWISE_CPP_BUILD")
collect_ignore_glob = [] if BUILD else ["test_*.py"]


@pytest.fixture(scope="session")
def build():
    return Path(BUILD)


@pytest.fixture(scope="session")
def cpp_ops(build):
    """The front end's ops under the dispatcher."""
    torch.ops.load_library(build / "libbridge.so")
    return torch.ops.edgewise_cpp


@pytest.fixture(scope="session")
def cpp(cpp_ops):
    """Calls a function of bridge.cpp, which takes the tensors and the numbers each in order."""

    def call(what, layouts=None, tensors=(), numbers=(), words=(), block=True):
        if layouts is not None:
            only = FORMAT_CODES[layouts.allowed[0]] if len(layouts.allowed) == 1 else -1
            tensors = [*layouts.coo(), *tensors]
            numbers = [layouts.num_src, layouts.num_dst, block, only, *numbers]
        return cpp_ops.call(what, list(tensors), list(map(float, numbers)), list(map(str, words)))

    return call


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """Compiles an exported program, and gives the package's path."""
    # These shorten the compilation, and leave the calls of our ops as they are.
    quick = {
        "compile_threads": 1,
        "cpp.vec_isa_ok": False,
        "aot_inductor.compile_wrapper_opt_level": "O0",
        "aot_inductor.precompile_headers": False,
    }

    def compiled(program):
        folder = tmp_path_factory.mktemp("package")
        with pytest.MonkeyPatch.context() as patch, torch.no_grad():
            patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(folder / "cache"))
            dgl.export.save_package(program, folder / "model.pt2", quick)
        return folder / "model.pt2"

    return compiled


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    return torch.device(request.param)
