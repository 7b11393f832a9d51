from edgewise.graph.frame import Frame, LazyFeature, Scheme, zero_initializer

__all__ = ["Frame", "LazyFeature", "Scheme", "zero_initializer"]
