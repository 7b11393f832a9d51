import contextlib
import importlib.util
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

# Another build of the extension to test in place of the installed one, such as the CUDA shim's.
OTHER_CORE = os.environ.get("EDGEWISE_TEST_CORE")
if OTHER_CORE:
    spec = importlib.util.spec_from_file_location("edgewise._core", OTHER_CORE)
    # The extension imports this while it loads, which must not start the package's own import.
    package = importlib.util.find_spec("edgewise")
    sys.modules["edgewise"] = importlib.util.module_from_spec(package)
    sys.modules["edgewise"]._core = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    package.loader.exec_module(sys.modules["edgewise"])

if os.environ.get("EDGEWISE_TEST_GPU") == "stand-in":
    import stand_in_gpu

    stand_in_gpu.install()

from edgewise._kernels.backend import core, portable_only  # noqa: E402
from edgewise.random import seed  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if "stand_in_gpu" in sys.modules:
    BACKENDS = ["cuda"]
elif OTHER_CORE:
    BACKENDS = [core.isa()]
else:
    BACKENDS = [*core.supported_isas(), "portable", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Runs the test on each instruction set, the portable path and a GPU. Gives the device."""
    with contextlib.ExitStack() as stack:
        if request.param == "portable":
            stack.enter_context(portable_only())
        elif request.param != "cuda":
            core.set_isa(request.param)
        yield torch.device("cuda" if request.param == "cuda" else "cpu")


@pytest.fixture(params=core.supported_isas())
def _every_isa(request):
    core.set_isa(request.param)


@pytest.fixture(autouse=True)
def _threads_and_isa_restored():
    """So a test may set them as it likes."""
    threads, isa = torch.get_num_threads(), core.isa()
    yield
    core.set_isa(isa)
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@pytest.fixture
def data_dir():
    """The folder of real data sets."""
    folder = os.environ.get("EDGEWISE_TEST_DATA")
    if not folder:
        pytest.skip("EDGEWISE_TEST_DATA does not name a folder of real data sets")
    return Path(folder)


def seed_every_generator():
    for set_seed in (random.seed, np.random.seed, torch.manual_seed, seed):
        set_seed(0)


def pytest_collectstart():
    """Tables of cases draw their layers' weights when their module is imported."""
    seed_every_generator()


@pytest.fixture(autouse=True)
def _seeded():
    seed_every_generator()
