"""What torch's compiler can trace depends on its version. docs/ops.md says what users see."""

import torch

# Older ones break the graph at `local_var`, and the oldest at `local_scope` too.
TRACES_SCOPES = torch.__version__ >= (2, 8)
