"""Images with common properties."""

from edgewise.data._graphsaint import GraphSaintDataset

__all__ = ["FlickrDataset"]


class FlickrDataset(GraphSaintDataset):
    """One graph of images with "feat", three masks, and as "label" one of 7 classes."""

    _NAME, _num_classes = "flickr", 7
