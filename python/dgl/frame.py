from edgewise.graph.dgl_pickles import Column, scheme_from_pickle
from edgewise.graph.frame import Frame, LazyFeature, Scheme, zero_initializer

__all__ = ["Column", "Frame", "LazyFeature", "Scheme", "zero_initializer"]

# DGL's pickles look this name up.
Scheme._reconstruct_scheme = staticmethod(scheme_from_pickle)  # type: ignore[attr-defined]
