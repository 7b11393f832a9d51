"""Optimizers for `nn.NodeEmbedding`, whose steps cost only as much as the rows that were used."""

from edgewise.optim.sparse_optim import SparseAdagrad, SparseAdam, SparseGradOptimizer

__all__ = ["SparseAdagrad", "SparseAdam", "SparseGradOptimizer"]
