"""The native calls behind sampling and subgraphs, over plain tensors. None is differentiable."""
