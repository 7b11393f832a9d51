"""Transforms as objects, to compose and to hand to data sets."""

from edgewise.transforms.module.augmentation import (
    AddEdge,
    DropEdge,
    DropNode,
    FeatMask,
    NodeShuffle,
)
from edgewise.transforms.module.base import BaseTransform, Compose
from edgewise.transforms.module.diffusion import GDC, PPR, HeatKernel
from edgewise.transforms.module.encodings import SVDPE, LaplacianPE, LapPE, RandomWalkPE
from edgewise.transforms.module.features import GCNNorm, RowFeatNormalizer, SIGNDiffusion
from edgewise.transforms.module.structure import (
    AddMetaPaths,
    AddReverse,
    AddSelfLoop,
    KHopGraph,
    LineGraph,
    RemoveSelfLoop,
    ToLevi,
    ToSimple,
)

__all__ = [
    "GDC",
    "PPR",
    "SVDPE",
    "AddEdge",
    "AddMetaPaths",
    "AddReverse",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "DropEdge",
    "DropNode",
    "FeatMask",
    "GCNNorm",
    "HeatKernel",
    "KHopGraph",
    "LapPE",
    "LaplacianPE",
    "LineGraph",
    "NodeShuffle",
    "RandomWalkPE",
    "RemoveSelfLoop",
    "RowFeatNormalizer",
    "SIGNDiffusion",
    "ToLevi",
    "ToSimple",
]
