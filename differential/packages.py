"""What the tests of published packages share.

differential/install-packages DIR
PACKAGES=DIR EDGEWISE_TEST_DATA=DATA differential/run PEERS -k packages
"""

import importlib
import os
import pkgutil
import sys

import pytest

if "PACKAGES" not in os.environ:
    pytest.skip("PACKAGES does not name a folder from install-packages", allow_module_level=True)
sys.path.append(os.environ["PACKAGES"])

# Whole networks in float32, on two versions of torch.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-4}


def importable(name, leaving_out=()):
    """The modules of a package that import. Some need programs that neither environment has."""
    found = [name]
    for module in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", [])):
        if not module.name.endswith(leaving_out):
            try:
                found += importable(f"{name}.{module.name}", leaving_out)
            except ImportError:
                continue
    return found
