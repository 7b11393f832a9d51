"""What torch's compiler can trace depends on its version. docs/ops.md says what users see."""

import torch

# Older ones enter no context manager that has state, and so break the graph at `local_scope`.
TRACES_SCOPES = torch.__version__ >= (2, 7)
