"""Parts of graph transformers. They take dense tensors, padded to the batch's largest graph."""

from edgewise.nn.gt.biased_mha import BiasedMHA
from edgewise.nn.gt.degree_encoder import DegreeEncoder
from edgewise.nn.gt.egt import EGTLayer
from edgewise.nn.gt.graphormer import GraphormerLayer
from edgewise.nn.gt.lap_pos_encoder import LapPosEncoder
from edgewise.nn.gt.path_encoder import PathEncoder
from edgewise.nn.gt.spatial_encoder import SpatialEncoder, SpatialEncoder3d

__all__ = [
    "BiasedMHA",
    "DegreeEncoder",
    "EGTLayer",
    "GraphormerLayer",
    "LapPosEncoder",
    "PathEncoder",
    "SpatialEncoder",
    "SpatialEncoder3d",
]
