import warnings

import pytest
import torch


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.fixture(autouse=True)
def _without_torchs_notices():
    """It calls TorchScript deprecated, and warns of each size that its tracer compares."""
    warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
    warnings.filterwarnings("ignore", category=DeprecationWarning)
