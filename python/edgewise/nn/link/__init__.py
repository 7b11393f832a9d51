"""Scores for pairs of nodes."""

from edgewise.nn.link.edgepred import EdgePredictor
from edgewise.nn.link.transe import TransE
from edgewise.nn.link.transr import TransR

__all__ = ["EdgePredictor", "TransE", "TransR"]
