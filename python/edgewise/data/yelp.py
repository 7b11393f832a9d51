"""Reviewers and their friends."""

from edgewise.data._graphsaint import GraphSaintDataset

__all__ = ["YelpDataset"]


class YelpDataset(GraphSaintDataset):
    """One graph of reviewers with "feat", three masks, and as "label" 100 zeros and ones."""

    _NAME, _num_classes = "yelp", 100
