"""The primitives in plain torch: for integer features, and for devices without native kernels."""
