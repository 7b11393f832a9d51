from edgewise.graph.frame import Frame, Scheme, zero_initializer

__all__ = ["Frame", "Scheme", "zero_initializer"]
