"""Small modules that layers and models are made of."""

from edgewise.nn.utils.containers import Identity, Sequential
from edgewise.nn.utils.jumping_knowledge import JumpingKnowledge
from edgewise.nn.utils.label_propagation import LabelPropagation
from edgewise.nn.utils.products import bmm_maybe_select, matmul_maybe_select
from edgewise.nn.utils.weight_basis import WeightBasis

__all__ = [
    "Identity",
    "JumpingKnowledge",
    "LabelPropagation",
    "Sequential",
    "WeightBasis",
    "bmm_maybe_select",
    "matmul_maybe_select",
]
