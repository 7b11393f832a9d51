"""How good a ranking of links is. A mean over no queries is NaN."""

from edgewise.metrics.ranks import filtered_ranks, hits_at_k, mean_reciprocal_rank
from edgewise.metrics.top_lists import (
    hit_rate_at_k,
    map_at_k,
    ndcg_at_k,
    precision_at_k,
    recall_at_k,
    top_k,
)

__all__ = [
    "filtered_ranks",
    "hit_rate_at_k",
    "hits_at_k",
    "map_at_k",
    "mean_reciprocal_rank",
    "ndcg_at_k",
    "precision_at_k",
    "recall_at_k",
    "top_k",
]
