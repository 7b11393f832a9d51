"""Scores for pairs of nodes, and a loss to learn them by."""

from edgewise.nn.link.bpr import BPRLoss
from edgewise.nn.link.edgepred import EdgePredictor
from edgewise.nn.link.lightgcn import LightGCN
from edgewise.nn.link.transe import TransE
from edgewise.nn.link.transr import TransR

__all__ = ["BPRLoss", "EdgePredictor", "LightGCN", "TransE", "TransR"]
