"""What torch's compiler can trace depends on its version. docs/ops.md says what users see."""

import pytest
import torch

# Older ones may break the graph at `local_scope`.
TRACES_SCOPES = torch.__version__ >= (2, 8)
# Older ones break it where a graph is copied, as in `local_var`.
TRACES_COPIES = torch.__version__ >= (2, 12)
# Torch 2.16 has neither `jit.trace` nor `jit.script`, and PyG 2.8 does not import without them.
HAS_TORCHSCRIPT = hasattr(torch.jit, "trace")


def require_torchscript():
    if not HAS_TORCHSCRIPT:
        pytest.skip("this torch has no TorchScript", allow_module_level=True)


def jit_trace(*args, **options):
    require_torchscript()
    return torch.jit.trace(*args, **options)


def jit_script(function):
    """Without TorchScript, the function as it is."""
    return torch.jit.script(function) if HAS_TORCHSCRIPT else function
